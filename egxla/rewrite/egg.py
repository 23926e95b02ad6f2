"""Rules written in egglog, over the constructors of schema.py.

A file may declare relations and functions of its own, and write rules over them; it can run nothing. Every name is
checked and given a prefix, so that it cannot reach the engine's tables or egglog's other commands and primitives.
New nodes are built in Python, as a YAML rule's are: that is where they get their shapes and facts.
"""

from __future__ import annotations

import itertools
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from egxla.errors import RuleError, suggestion
from egxla.hlo.ops import OPS
from egxla.rewrite.database import Database
from egxla.rewrite.expression import Bindings
from egxla.rewrite.forms import Command, Form, atoms, commands, write
from egxla.rewrite.pattern import are_connected
from egxla.rewrite.rule import Egg
from egxla.rewrite.schema import PRELUDE, Constructor, Spelled
from egxla.rewrite.template import Built, Template, Term, check_buildable

_PRIMITIVES = ("=", "!=", "<", "<=", ">", ">=", "+", "-", "*", "/", "%", "min", "max")
_COMMANDS = ("relation", "function", "rewrite", "birewrite", "rule")
_OPS = {str(Constructor(op, 0))[:-2]: op for op in OPS}
_NAME, _INTEGER = re.compile(r"[A-Za-z_?][A-Za-z0-9_?-]*"), re.compile(r"-?[0-9]{1,18}")
_VARIABLE, _TABLE = "user-", re.compile(r"File[0-9]+-")
_LONGEST = 500  # atoms in a rule, or in what a `let` stands for


def egg_rules(file: str, source: str) -> Iterator[Sequence[Egg]]:
    """The rules of each command that has any."""
    with Database() as database:
        reader = _File(file, database)
        for command in commands(file, source):
            if rules := reader.read(command):
                yield rules


def _constructor(form: Form) -> Constructor | None:
    """The constructor that `form` applies, if it does."""
    if isinstance(form, str) or not form or not isinstance(form[0], str):
        return None
    stem, _, count = form[0].rpartition("-")
    if stem not in _OPS or not re.fullmatch("[0-9]{1,4}", count):
        return None
    op, arity = OPS[_OPS[stem]], int(count)
    if arity < op.fewest_operands or op.arity not in (None, arity):
        raise RuleError(f"unknown constructor {form[0]!r} (did you mean '{stem}-{op.fewest_operands}'?)")
    if len(form) != arity + 2:
        raise RuleError(f"{form[0]} takes a head and then its operands: {arity + 1} arguments, not {len(form) - 1}")
    return Constructor(op.name, arity)


class _File:
    """Reads the commands of one file in order. `database` is scratch, in which egglog checks their types."""

    def __init__(self, name: str, database: Database) -> None:
        self._name, self._database = name, database
        self._tables: dict[str, str] = {}  # egglog's name for each of the file's relations and functions
        self._declarations: list[str] = []
        self._constructors: set[Constructor] = set()
        database.declare(PRELUDE)

    def read(self, command: Command) -> list[Egg]:
        form, name = command.form, f"{PurePath(self._name).stem}:{command.line}"
        place = f"{self._name}:{command.line}: "
        try:
            if form[:1] in (("rewrite",), ("birewrite",), ("rule",)):
                form, given = _without(form, ":name")
                name = name if given is None else write(given).strip('"')
                place += f"rule {name!r}: "
                if given is not None and not re.fullmatch(r"\S+", name):
                    raise RuleError("a rule's name is one word, such as add-zero")
            if len(list(atoms(form))) > _LONGEST:
                raise RuleError("this is too long")
            return [self._rule(name, command, *sides) for sides in self._sides(form)]
        except RuleError as error:
            raise RuleError(place + _TABLE.sub("", str(error)).replace(_VARIABLE, "")) from None

    def _sides(self, form: tuple[Form, ...]) -> Iterator[tuple[Sequence[Form], Sequence[Form]]]:
        """The facts and the actions of each rule that a command makes."""
        form, when = _without(form, ":when")
        match form, when:
            case ("relation", str(name), tuple(sorts)), None:
                self._declare("relation", name, f"({_sorts(sorts)})")
            case ("function", str(name), tuple(sorts), "i64", *merge), None if merge == [":no-merge"]:
                self._declare("function", name, f"({_sorts(sorts)}) i64 :no-merge")
            case ("function", str(name), tuple(sorts), "i64", ":merge", merge), None:
                merged = write(self.expression(merge)).replace(_VARIABLE, "")
                if set(re.findall("[^ ()]*[A-Za-z_?][^ ()]*", merged)) - {"old", "new", "min", "max"}:
                    raise RuleError("a :merge may use only old, new, numbers and arithmetic")
                self._declare("function", name, f"({_sorts(sorts)}) i64 :merge {merged}")
            case ("rewrite" | "birewrite" as kind, left, right), None | tuple():
                for a, b in [(left, right), (right, left)][: 1 + (kind == "birewrite")]:
                    if not _constructor(a):
                        self.expression(a)
                        raise RuleError(f"a {kind} must match an op, not {write(a)}")
                    yield [("=", "?root", a), *(when or ())], [("union", "?root", b)]
            case ("rule", tuple(facts), tuple(actions)), None:
                yield facts, actions
            case (str(kind), *_), _ if kind in _COMMANDS:
                raise RuleError(f"this {kind} is not of the form {_USAGE[kind]}")
            case _:
                hint = suggestion(write(form[:1])[1:-1], _COMMANDS)
                raise RuleError(f"a rule file may hold only {', '.join(_COMMANDS)}, not {write(form[:1])}{hint}")

    def _declare(self, kind: str, name: str, rest: str) -> None:
        taken = (*self._tables, *_PRIMITIVES, "fact", "let", "set", "union")
        if not _NAME.fullmatch(name) or name in taken or name.rpartition("-")[0] in _OPS:
            raise RuleError(f"{name!r} cannot name a new {kind}")
        self._tables[name] = f"File{zlib.crc32(ascii(self._name).encode())}-{name}"
        self._declarations.append(f"({kind} {self._tables[name]} {rest})")
        self._database.declare(self._declarations[-1])
        self._database.flush()

    def _rule(self, name: str, command: Command, facts: Sequence[Form], actions: Sequence[Form]) -> Egg:
        query = _Query([self.expression(fact) for fact in facts])
        unions, effects = self._actions(actions)
        results = [query.template(term) for _, term in unions]
        for root, _ in unions:
            query.template(root)
        for effect in effects:
            query.check_bound(effect)
        text = " ".join(map(write, query.facts))
        self._check_types(
            query, f"(rule ({text} {' '.join(f'(fact {x})' for x in query.classes)}) ({write(effects)[1:-1]}))"
        )
        return Egg(
            *(name, self._name, command.line, {}, ()),
            text=command.text,
            declarations=tuple(self._declarations),
            facts=text,
            nodes=tuple(query.nodes),
            classes=tuple(query.classes),
            roots=tuple(root for root, _ in unions),
            templates=tuple(results),
            effects=write(effects)[1:-1],
        )

    def _actions(self, actions: Sequence[Form]) -> tuple[list[tuple[str, Form]], tuple[Form, ...]]:
        """The unions, each of a variable with a term, and the actions on the file's own tables."""
        lets: dict[Form, Form] = {}

        def expand(form: Form) -> Form:
            return lets.get(form, form) if isinstance(form, str) else tuple(map(expand, form))

        unions, effects = [], list[Form]()
        for action in actions:
            match action:
                case ("let", str(name), value):
                    lets[self.expression(name)] = expanded = expand(self.expression(value))
                    if next(itertools.islice(atoms(expanded), _LONGEST, None), None):
                        raise RuleError("this is too long")
                case ("union", a, b):
                    sides = (expand(self.expression(side)) for side in (a, b))
                    root, term = sorted(sides, key=lambda side: not isinstance(side, str))
                    if not isinstance(root, str):
                        raise RuleError("one side of a union must be a variable that the rule matched")
                    unions.append((root, term))
                case ("set", (str(table), *_) as call, value) if table in self._tables:
                    effects.append(("set", expand(self.expression(call)), expand(self.expression(value))))
                case (str(table), *_) if table in self._tables:
                    effects.append(expand(self.expression(action)))
                case _:
                    raise RuleError(f"{write(action)} is not a let, a union, or a row for one of the file's tables")
        if not unions and not effects:
            raise RuleError("it does nothing")
        if any(atom.rpartition("-")[0] in _OPS for atom in atoms(tuple(effects))):
            raise RuleError("only a union can make a node")
        return unions, tuple(effects)

    def expression(self, form: Form) -> Form:
        """`form` with its names checked, and spelled as egglog is to see them."""
        match form:
            case str() if _INTEGER.fullmatch(form):
                return form
            case str() if _NAME.fullmatch(form):
                return _VARIABLE + form
            case (str(name), *arguments) if name in (*self._tables, *_PRIMITIVES, "fact") or _constructor(form):
                return self._tables.get(name) or str(_constructor(form) or name), *map(self.expression, arguments)
            case (str(name), *_):
                known = [*self._tables, *(str(Constructor(op.name, op.fewest_operands)) for op in OPS.values())]
                raise RuleError(f"unknown name {name!r}{suggestion(name, known)}")
        raise RuleError(f"{write(form)} is not a variable, an integer or a call")

    def _check_types(self, query: _Query, rule: str) -> None:
        for constructor, _ in query.nodes:
            if constructor not in self._constructors:
                self._constructors.add(constructor)
                self._database.declare(constructor.declaration())
        self._database.declare(f"(push) {rule} (pop)")
        self._database.flush()


_USAGE = {
    "relation": "(relation Name (sort ...))",
    "function": "(function name (sort ...) i64 :merge (max old new))",
    "rewrite": '(rewrite left right :when (fact ...) :name "name")',
    "birewrite": '(birewrite left right :when (fact ...) :name "name")',
    "rule": '(rule (fact ...) (action ...) :name "name")',
}


def _without(form: tuple[Form, ...], keyword: str) -> tuple[tuple[Form, ...], Form | None]:
    """A command without one of its options, and that option's value."""
    if keyword not in form[:-1]:
        return form, None
    at = form.index(keyword)
    return form[:at] + form[at + 2 :], form[at + 1]


def _sorts(sorts: Sequence[Form]) -> str:
    if unknown := [sort for sort in sorts if sort not in ("T", "i64")]:
        raise RuleError(f"unknown sort {write(unknown[0])!r} (choose from T, i64)")
    return " ".join(map(write, sorts))


class _Query:
    """A rule's facts, flattened so that each matched node has variables for its class, head and operands."""

    def __init__(self, facts: Sequence[Form]) -> None:
        self.facts: list[Form] = []
        self.nodes: list[tuple[Constructor, Spelled]] = []
        self.classes: dict[str, None] = {}  # those that its unions use
        self._fresh = (f"c{n}" for n in itertools.count())
        for fact in facts:
            match fact:
                case ("=", str(name), node) | ("=", node, str(name)) if _constructor(node):
                    self._flatten(node, name)
                case _ if _constructor(fact):
                    self._flatten(fact)
                case _:
                    self.facts.append(self._flatten(fact))
        self._bound = {atom for atom in atoms(tuple(self.facts)) if atom.startswith(_VARIABLE)}
        variables = [{x for x in atoms(fact) if re.match(f"{_VARIABLE}|c[0-9]", x)} for fact in self.facts]
        tests = [fact[0] in _PRIMITIVES[1:] for fact in self.facts]
        if not are_connected([names for names, is_test in zip(variables, tests, strict=True) if not is_test]):
            raise RuleError("its facts must share variables, or else every pair of places would match")

    def _flatten(self, form: Form, eclass: str = "") -> Form:
        if isinstance(form, str):
            return form
        arguments = [self._flatten(argument) for argument in form[1:]]
        if (constructor := _constructor(form)) is None:
            return form[0], *arguments
        names = [x for x in arguments if isinstance(x, str) and not _INTEGER.fullmatch(x)]
        if len(names) < len(arguments):
            raise RuleError(f"the head of {form[0]} must be a variable, and its operands variables or ops")
        self.nodes.append((constructor, node := Spelled(eclass or next(self._fresh), names[0], tuple(names[1:]))))
        self.facts.append(("=", node.eclass, (form[0], *names)))
        return node.eclass

    def check_bound(self, form: Form) -> None:
        for atom in atoms(form):
            if atom.startswith(_VARIABLE) and atom not in self._bound:
                known = [name.removeprefix(_VARIABLE) for name in self._bound]
                raise RuleError(f"unbound variable {atom!r}{suggestion(atom.removeprefix(_VARIABLE), sorted(known))}")

    def template(self, form: Form) -> Template:
        """A new node has its constructor's op. The head that it reuses lends attributes, and what is not inferred."""
        self.check_bound(form)
        heads = {node.head for _, node in self.nodes}
        if isinstance(form, str) and form in self._bound - heads:
            self.classes[form] = None
            return lambda bindings, _: bindings[form]
        if (constructor := _constructor(form)) is None:
            raise RuleError(f"{write(form)} is not a tensor")
        if (head := form[1]) not in heads:
            raise RuleError(f"a new {constructor} must reuse the head of an op that the rule matched")
        op, operands = OPS[constructor.op], [self.template(operand) for operand in form[2:]]
        check_buildable(op)

        def build(bindings: Bindings, wanted: object) -> Term:
            lender = bindings[write(head)]
            attrs = op.make_attrs(**{a.name: lender.attrs[a.name] for a in op.attributes if a.name in lender.attrs})
            if op.name == "constant":
                return Built.of(lender)
            return Built.inferred(op, tuple(x(bindings, lender.shape) for x in operands), attrs, lender.shape)

        return build
