"""The items of a YAML rule file, with the line of each part. Values stay text: YAML's own types play no part."""

from __future__ import annotations

import textwrap
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import yaml

from egxla.errors import RuleError, suggestion

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_DEEPEST = 32


def entries(file: str, source: str) -> Iterator[Entry]:
    """The items of every document in a file."""
    try:
        _check_depth(file, source)
        documents = list(yaml.compose_all(source, _LOADER))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{file}:{mark.line + 1}" if mark else file
        problem = getattr(error, "problem", None) or getattr(error, "reason", error)
        advice = "indent with spaces, and quote a value that begins with [, { or * or that holds ': '"
        raise RuleError(f"{place}: not valid YAML: {problem} ({advice})") from None
    lines = source.splitlines()
    for document in documents:
        if isinstance(document, yaml.SequenceNode):
            yield from (Entry(file, node, lines) for node in document.value)
        elif document.tag != "tag:yaml.org,2002:null":
            raise RuleError(f"{file}:{_line(document)}: a rule file is a list, whose items begin with '- rule: NAME'")


def _check_depth(file: str, source: str) -> None:
    """The composer recurses in C, where too deep a file would overflow the stack."""
    depth = 0
    for event in yaml.parse(source, _LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > _DEEPEST:
            raise RuleError(f"{file}:{_line(event)}: this is nested too deeply")


def _line(part: yaml.Node | yaml.Event) -> int:
    return int(part.start_mark.line) + 1 if part.start_mark else 0


def text(node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise RuleError("expected text here, not a list or mapping; quote text that begins with [ or {")
    return str(node.value)


def items(node: yaml.Node) -> list[yaml.Node]:
    """A list, or one value as such a list."""
    return list(node.value) if isinstance(node, yaml.SequenceNode) else [node]


def one_of(word: str, choices: Collection[str], what: str) -> str:
    if word not in choices:
        hint = suggestion(word, choices) or f" (choose from {', '.join(sorted(filter(None, choices))) or 'none'})"
        raise RuleError(f"unknown {what} {word!r}{hint}")
    return word


class Entry:
    """One item of a rule file."""

    def __init__(self, file: str, node: yaml.Node, lines: Sequence[str]) -> None:
        self.file, self.line, self.name = file, _line(node), ""
        with self.at():
            if not isinstance(node, yaml.MappingNode):
                raise RuleError("expected 'key: value' pairs here, beginning with 'rule: NAME'")
        self.name = next((str(v.value) for k, v in node.value if k.value == "rule" and isinstance(v.value, str)), "")
        self.fields = self._mapping(node)
        self.keys = {str(key.value): key for key, _ in node.value}
        own = list(lines[self.line - 1 : max(node.end_mark.line + bool(node.end_mark.column > 2), self.line)])
        while len(own) > 1 and own[-1].strip()[:1] in ("", "#"):  # They lead up to the next rule.
            own.pop()
        self.text = textwrap.dedent("\n".join(own))

    @contextmanager
    def at(self, node: yaml.Node | None = None) -> Iterator[None]:
        """Give the errors in the block the place of `node`, or else that of the whole entry."""
        try:
            yield
        except (RuleError, RecursionError, MemoryError) as error:  # Python's parser gives the last for deep nesting.
            place = f"{self.file}:{_line(node) if node else self.line}: " + f"rule {self.name!r}: " * bool(self.name)
            raise RuleError(f"{place}{error if isinstance(error, RuleError) else 'this is too long'}") from None

    def required(self, key: str) -> yaml.Node:
        with self.at():
            if key not in self.fields:
                raise RuleError(f"the key {key!r} is missing")
        return self.fields[key]

    def each(self, key: str) -> list[yaml.Node]:
        """The values under a key that may be left out."""
        return items(self.fields[key]) if key in self.fields else []

    def pairs(self, key: str) -> dict[str, yaml.Node]:
        """The mapping under a key that may be left out."""
        return self._mapping(self.fields[key]) if key in self.fields else {}

    def words(self, key: str, choices: Collection[str], what: str) -> tuple[str, ...]:
        words = []
        for node in self.each(key):
            with self.at(node):
                words.append(one_of(text(node), choices, what))
        return tuple(words)

    def _mapping(self, node: yaml.Node) -> dict[str, yaml.Node]:
        with self.at(node):
            if not isinstance(node, yaml.MappingNode):
                raise RuleError("expected 'key: value' pairs here")
        mapping: dict[str, yaml.Node] = {}
        for key, value in node.value:
            with self.at(key):
                if text(key) in mapping:
                    raise RuleError(f"the key {key.value!r} is given twice")
            mapping[key.value] = value
        return mapping
