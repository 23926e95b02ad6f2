"""Read rule files. Every mistake is reported with its file, line and rule, before any rule runs."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager

import yaml

from egxla.errors import RuleError, suggestion
from egxla.hlo.ops import GROUPS
from egxla.rewrite.egraph import CONTEXTS, MEMORY, SAME
from egxla.rewrite.expression import Expression, Helpers, Scope, parse_expression
from egxla.rewrite.pattern import Match, Rest, Variable, compile_pattern, op_named, parse_term
from egxla.rewrite.rule import ALLOWED_TAGS, Fuse, Rewrite, Rule, Share
from egxla.rewrite.template import compile_template, is_template

_KEYS = {
    "match": ("rule", "for", "match", "let", "when", "to", "inexact", "grows"),
    "fuse": ("rule", "for", "fuse", "let", "when", "starts", "into", "operands"),
    "share": ("rule", "share", "with", "let", "when"),
}
"""The keys of each kind of rule, under the key that tells the kind."""

_ROUNDS = {"true": sys.maxsize, "false": None}


def load_rules(files: Iterable[tuple[str, bytes]], helpers: Helpers, known: Iterable[Rule] = ()) -> list[Rule]:
    """The rules in some files, each given as its name and content. No name may repeat, nor be among `known`."""
    rules: list[Rule] = []
    first = {rule.name: f"{rule.file}:{rule.line}" for rule in known}
    for file, content in files:
        for entry in _entries(file, content):
            if entry.name in first:
                with entry.reading("rule"):
                    raise RuleError(f"that name is taken by the rule at {first[entry.name]}")
            first[entry.name] = f"{file}:{entry.line}"
            rules += entry.rules(helpers)
    return rules


def _entries(file: str, content: bytes) -> Iterator[_Entry]:
    try:
        documents = list(yaml.compose_all(content, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{file}:{mark.line + 1}" if mark else file
        raise RuleError(f"{place}: not valid YAML: {getattr(error, 'problem', error)}") from None
    for document in documents:
        if document.value and not isinstance(document, yaml.SequenceNode):
            raise RuleError(f"{file}:{_line(document)}: a rule file is a list, whose items begin with '- rule: NAME'")
        for node in document.value:
            yield _Entry(file, node)


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def _text(node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise RuleError("expected text here, not a list or mapping; quote text that begins with [ or {")
    return str(node.value)


def _items(node: yaml.Node) -> list[str]:
    """A list of texts, or one text as such a list."""
    return [_text(item) for item in (node.value if isinstance(node, yaml.SequenceNode) else [node])]


def _mapping(node: yaml.Node) -> dict[str, yaml.Node]:
    if not isinstance(node, yaml.MappingNode):
        raise RuleError("expected 'key: value' pairs here")
    mapping: dict[str, yaml.Node] = {}
    for key, value in node.value:
        if mapping.setdefault(_text(key), value) is not value:
            raise RuleError(f"the key {key.value!r} is given twice")
    return mapping


def _one_of(word: str, choices: Collection[str], what: str) -> str:
    if word not in choices:
        hint = suggestion(word, choices) or f" (choose from {', '.join(sorted(choices))})"
        raise RuleError(f"unknown {what} {word!r}{hint}")
    return word


def _let(text: str, scope: Scope, chosen: Mapping[str, str]) -> Expression:
    if not is_template(term := parse_term(text), scope, chosen):
        return scope.compile(parse_expression(text))
    template = compile_template(term, scope, chosen)
    return lambda bindings: template(bindings, bindings["root"].shape)


class _Entry:
    """One item of a rule file."""

    def __init__(self, file: str, node: yaml.Node) -> None:
        self.file, self.line, self.name = file, _line(node), ""
        self.fields: dict[str, yaml.Node] = {}
        with self.reading():
            self.fields = _mapping(node)
        with self.reading("rule"):
            self.name = _text(self.fields["rule"])

    @contextmanager
    def reading(self, key: str | None = None) -> Iterator[None]:
        """Give the errors in the block the place of `key`, which must be there."""
        line = _line(self.fields[key]) if key in self.fields else self.line
        try:
            if key is not None and key not in self.fields:
                raise RuleError(f"the key {key!r} is missing")
            yield
        except RuleError as error:
            raise RuleError(f"{self.file}:{line}: {f'rule {self.name!r}: ' if self.name else ''}{error}") from None

    def words(self, key: str, choices: Collection[str], what: str) -> tuple[str, ...]:
        if key not in self.fields:
            return ()
        with self.reading(key):
            return tuple(_one_of(word, choices, what) for word in _items(self.fields[key]))

    def rules(self, helpers: Helpers) -> Iterator[Rule]:
        kind = next((kind for kind in _KEYS if kind in self.fields), "match")
        for key in self.fields:
            with self.reading(key):
                _one_of(key, _KEYS[kind], "key")
        read = {"match": self._rewrite, "fuse": self._fuse, "share": self._share}[kind]
        for chosen in self._choices():
            yield read(Scope(helpers), chosen)

    def _choices(self) -> Iterator[dict[str, str]]:
        """Each way to choose the ops under `for`."""
        options: dict[str, list[str]] = {}
        if "for" in self.fields:
            with self.reading("for"):
                for variable, node in _mapping(self.fields["for"]).items():
                    words = _items(node)
                    options[variable] = [op for word in words for op in GROUPS.get(word) or [op_named(word, {}).name]]
        for ops in itertools.product(*options.values()):
            yield dict(zip(options, ops, strict=True))

    def _patterns(self, key: str, scope: Scope, chosen: Mapping[str, str]) -> tuple[Match, ...]:
        with self.reading(key):
            found = [compile_pattern(parse_term(text), scope, chosen) for text in _items(self.fields[key])]
            patterns = tuple(pattern for pattern in found if isinstance(pattern, Match))
            if not patterns or len(patterns) < len(found):
                raise RuleError("a pattern must begin with an op")
            if key == "fuse" and len(patterns) > 1:
                raise RuleError("a fusion rule has one pattern")
        scope.variables.add("root")
        return patterns

    def _common(
        self, scope: Scope, chosen: Mapping[str, str]
    ) -> tuple[str, str, int, dict[str, Expression], tuple[Expression, ...]]:
        """The fields of `Rule`. A `let` sees those before it."""
        lets, guards = {}, []
        if "let" in self.fields:
            with self.reading("let"):
                for name, node in _mapping(self.fields["let"]).items():
                    if name in scope.variables:
                        raise RuleError(f"{name!r} is already bound")
                    lets[name] = _let(_text(node), scope, chosen)
                    scope.variables.add(name)
        if "when" in self.fields:
            with self.reading("when"):
                guards = [scope.compile(parse_expression(text)) for text in _items(self.fields["when"])]
        return self.name, self.file, self.line, lets, tuple(guards)

    def _rewrite(self, scope: Scope, chosen: Mapping[str, str]) -> Rewrite:
        patterns = self._patterns("match", scope, chosen)
        common = self._common(scope, chosen)
        with self.reading("to"):
            templates = tuple(compile_template(parse_term(text), scope, chosen) for text in _items(self.fields["to"]))
            if len(templates) != len(patterns):
                raise RuleError(f"'to' needs a result for each of the {len(patterns)} patterns, not {len(templates)}")
        inexact = frozenset(self.words("inexact", ALLOWED_TAGS["fast"], "tag"))
        return Rewrite(*common, patterns=patterns, templates=templates, inexact=inexact, grows=self._rounds())

    def _rounds(self) -> int | None:
        if "grows" not in self.fields:
            return None
        with self.reading("grows"):
            word = _text(self.fields["grows"]).lower()
            if word not in _ROUNDS and not (word.isdecimal() and int(word)):
                raise RuleError(f"'grows' is true, false or a number of rounds, not {word!r}")
        return _ROUNDS[word] if word in _ROUNDS else int(word)

    def _fuse(self, scope: Scope, chosen: Mapping[str, str]) -> Fuse:
        (pattern,) = self._patterns("fuse", scope, chosen)
        into = self.words("into", CONTEXTS, "context")
        starts = self.words("starts", CONTEXTS, "context")
        with self.reading():
            if not into and not starts:
                raise RuleError("a fusion rule needs 'starts', 'into' or both")
        operands = {}
        if "operands" in self.fields:
            names = [x.name if isinstance(x, Variable | Rest) else x.alias or "" for x in pattern.operands]
            with self.reading("operands"):
                for name, node in _mapping(self.fields["operands"]).items():
                    operands[_one_of(name, names, "operand")] = _one_of(
                        _text(node), (*CONTEXTS, MEMORY, SAME), "context"
                    )
        return Fuse(*self._common(scope, chosen), pattern=pattern, starts=starts, into=into, operands=operands)

    def _share(self, scope: Scope, chosen: Mapping[str, str]) -> Share:
        scope.variables.update(("a", "b"))
        first = self.words("share", CONTEXTS, "context")
        return Share(*self._common(scope, chosen), first=first, second=self.words("with", CONTEXTS, "context") or first)
