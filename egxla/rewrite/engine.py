"""Run rules on an egglog e-graph.

A rule becomes two in egglog. The first records each key of its query in an `Ask` relation. Python answers each new
key once: it evaluates the guards and builds the result, whose heads go into an `Answer` relation. The second rule
joins the query with the answers, and makes the union. Rules are compiled only when the ops that they match are in
the graph, and the second one only when there is an answer, so a large library costs a small program little.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from egxla.errors import RuleError
from egxla.hlo.module import Instruction
from egxla.hlo.shape import leaves
from egxla.hlo.tensor import Tensor
from egxla.rewrite.database import Database
from egxla.rewrite.egraph import MEMORY, Derivation, EGraph, ENode, Fusibility, Head
from egxla.rewrite.expression import Bindings
from egxla.rewrite.folding import NAME as FOLD
from egxla.rewrite.pattern import Match, operand_orders
from egxla.rewrite.query import Arities, Query, arities
from egxla.rewrite.rule import Fuse, Rewrite
from egxla.rewrite.schema import KNOWN, PRELUDE, Constructor, Interned, Numbering
from egxla.rewrite.template import Built, Term


@dataclass
class _Instance:
    """A rule for one order and number of operands."""

    rule: Rewrite | Fuse
    query: Query
    condition: str  # the facts of both its egglog rules
    seen: set[tuple[int, ...]] = field(default_factory=set)
    answers: dict[str, str] = field(default_factory=dict)  # the Answer relation of each form of action


class Engine:
    """An e-graph of some instructions, on which phases, each a set of rules, can be run a step at a time."""

    def __init__(self, database: Database, instructions: Sequence[Instruction], tolerated: frozenset[str]) -> None:
        self._db, self._instructions, self._tolerated = database, instructions, tolerated
        self._interned = Interned()
        self._constructors: dict[Constructor, None] = {}
        self._present: dict[str, list[int]] = defaultdict(list)
        self._compiled: set[tuple[Rewrite | Fuse, Arities]] = set()
        self._phases: dict[str, int] = {}  # how many constructors there were when each was last compiled
        self._instances: dict[str, _Instance] = {}
        self._rule_names = Numbering[str]()
        self._fusibilities = Numbering[Fusibility]()
        self._fused_arities: set[int] = set()
        self._input_heads: list[int] = []
        self._db.declare(PRELUDE)
        self._load()

    def _constructor(self, op: str, arity: int) -> Constructor:
        constructor = Constructor(op, arity)
        if constructor not in self._constructors:
            self._constructors[constructor] = None
            self._present[op].append(arity)
            self._db.declare(constructor.declaration())
        return constructor

    def _load(self) -> None:
        """Instruction i becomes the class `(Id i)`."""
        numbers = {instruction: number for number, instruction in enumerate(self._instructions)}
        rows: dict[Constructor, list[tuple[int, ...]]] = defaultdict(list)
        for instruction, number in numbers.items():
            head, fact = self._interned.head_and_fact(Head.of(instruction))
            self._input_heads.append(head)
            constructor = self._constructor(instruction.op, len(instruction.operands))
            rows[constructor].append((number, head, fact, *[numbers[operand] for operand in instruction.operands]))
        self._db.declare("(ruleset load)")
        for constructor in rows:
            names = [f"x{n}" for n in range(constructor.arity)]
            node = f"({constructor} h {' '.join(f'(Id {name})' for name in names)})"
            self._db.declare(f"(relation Input{constructor} (i64 i64 i64{' i64' * constructor.arity}))")
            self._db.declare(
                f"(rule ((Input{constructor} i h f {' '.join(names)})) ((union (Id i) {node}) (set (fact (Id i)) f))"
                " :ruleset load)"
            )
        for constructor, table in rows.items():
            self._db.insert(f"Input{constructor}", table)
        self._db.step("load")

    @property
    def size(self) -> int:
        """The number of e-nodes."""
        return self._db.size(map(str, self._constructors))

    def step(self, phase: str, rules: Sequence[Rewrite | Fuse]) -> bool:
        """Apply `rules`, which are the same on each step of a phase, once. Return whether the graph changed."""
        if phase not in self._phases:
            self._db.declare(f"(ruleset ask-{phase}) (ruleset apply-{phase})")
        if self._phases.get(phase) != len(self._constructors):
            self._phases[phase] = len(self._constructors)
            self._compile(phase, rules)
        asking = set(self._db.step(f"ask-{phase}")[1])
        for name in [name for name in self._instances if name in asking]:
            self._answer(phase, name)
        return self._db.step(f"apply-{phase}")[0]

    def _compile(self, phase: str, rules: Iterable[Rewrite | Fuse]) -> None:
        for rule in rules:
            if rule.pattern.op not in self._present:
                continue
            for order, pattern in enumerate(
                operand_orders(rule.pattern) if isinstance(rule, Rewrite) else [rule.pattern]
            ):
                assert isinstance(pattern, Match)
                for counts in arities(pattern, self._present):
                    if (rule, (order, *counts)) not in self._compiled:
                        self._compiled.add((rule, (order, *counts)))
                        self._add_instance(phase, rule, Query(pattern, counts))

    def _add_instance(self, phase: str, rule: Rewrite | Fuse, query: Query) -> None:
        condition = str(query)
        if isinstance(rule, Rewrite):  # A constant needs no rewriting, and an inexact rule there could merge two.
            condition += f" {query.root_is_unknown}"
        if rule.name == FOLD:
            condition += "".join(f" (>= {fact} {KNOWN})" for fact in query.key[2:])
        name = f"Ask{len(self._instances)}"
        self._instances[name] = _Instance(rule, query, condition)
        self._db.declare(f"(relation {name} ({'i64 ' * len(query.key)}))")
        self._db.declare(f'(rule ({condition}) (({name} {" ".join(query.key)})) :ruleset ask-{phase} :name "{name}")')

    def _answer(self, phase: str, name: str) -> None:
        instance = self._instances[name]
        rule, query = instance.rule, instance.query
        answers: dict[str, list[tuple[int, ...]]] = defaultdict(list)
        with rule.blamed():
            for key in sorted(set(self._db.rows(name)) - instance.seen):
                instance.seen.add(key)
                bindings = query.bind(key, self._interned, rule.lets)
                if bindings is None or self._is_gated(rule, bindings) or not rule.holds(bindings):
                    continue
                values: list[int] = []
                action = (
                    self._fuse(rule, query) if isinstance(rule, Fuse) else self._union(rule, query, bindings, values)
                )
                answers[action].append((*key, *values))
        for action, rows in answers.items():
            if action not in instance.answers:
                relation = instance.answers[action] = f"{name}Answer{len(instance.answers)}"
                columns = [*query.key, *(f"v{n}" for n in range(len(rows[0]) - len(query.key)))]
                self._db.declare(f"(relation {relation} ({'i64 ' * len(columns)}))")
                self._db.declare(
                    f"(rule ({instance.condition} ({relation} {' '.join(columns)})) ({action}) :ruleset apply-{phase})"
                )
            self._db.insert(instance.answers[action], rows)

    def _is_gated(self, rule: Rewrite | Fuse, bindings: Bindings) -> bool:
        """Whether the numerics forbid this match. Tags concern only floats."""
        if not isinstance(rule, Rewrite) or rule.inexact <= self._tolerated:
            return False
        values = [item for value in bindings.values() for item in (value if isinstance(value, tuple) else [value])]
        return any(leaf.dtype.is_float for x in values if isinstance(x, Tensor) for leaf in leaves(x.shape))

    def _union(self, rule: Rewrite, query: Query, bindings: Bindings, values: list[int]) -> str:
        """The action that builds a rule's result. The heads and facts that it needs are added to `values`."""
        root = bindings["root"]
        result = rule.template(bindings, root.shape)
        if result.shape != root.shape:
            raise RuleError(f"it turns a {root.op} of shape {root.shape} into a value of shape {result.shape}")
        actions: list[str] = []

        def spell(term: Term) -> str:
            if not isinstance(term, Built):
                return term.variable
            operands = " ".join(map(spell, term.operands))
            at = len(values)
            values.extend(self._interned.head_and_fact(term.head))
            node = f"({self._constructor(term.head.op, len(term.operands))} v{at} {operands})"
            actions.append(f"(let n{at} {node}) (set (fact n{at}) v{at + 1})")
            return f"n{at}"

        made = spell(result)
        target = f"v{len(values) - 2}" if isinstance(result, Built) else "-1"
        why = f"(Why {query.root} {self._rule_names(rule.name)} {query.head} {target})"
        return f"{' '.join(actions)} (union {query.root} {made}) {why}"

    def _fuse(self, rule: Fuse, query: Query) -> str:
        """The action that records what a fusion rule allows the matched node."""
        contexts = tuple(rule.operands.get(name, MEMORY) for name, _ in query.operands)
        if len(contexts) not in self._fused_arities:
            self._fused_arities.add(len(contexts))
            self._db.declare(f"(relation Fuses-{len(contexts)} (i64 i64{' T' * len(contexts)}))")
        number = self._fusibilities(Fusibility(rule.name, rule.starts, rule.into, contexts))
        return f"(Fuses-{len(contexts)} {number} {query.head} {' '.join(operand for _, operand in query.operands)})"

    def result(self) -> EGraph:
        """The e-graph as plain values."""
        fuses = [f"Fuses-{arity}" for arity in sorted(self._fused_arities)]
        tables = self._db.freeze(["Id", "Why", *fuses, *map(str, self._constructors)])
        number = Numbering[Any]()
        by_id = [number(token) for _, token in sorted(tables["Id"], key=lambda row: row[0])]
        class_of = dict(zip(self._instructions, by_id, strict=True))
        nodes: dict[int, list[ENode]] = defaultdict(list)
        for constructor in self._constructors:
            for head, *operands, token in tables[str(constructor)]:
                nodes[number(token)].append(ENode(head, tuple(map(number, operands))))
        fusibility: dict[ENode, list[Fusibility]] = defaultdict(list)
        for table in fuses:
            for allowed, head, *operands, _ in sorted(tables[table], key=lambda row: row[0]):
                fusibility[ENode(head, tuple(map(number, operands)))].append(self._fusibilities.values[allowed])
        derivations: dict[int, list[Derivation]] = defaultdict(list)
        for token, rule, source, target, _ in tables["Why"]:
            derivation = Derivation(self._rule_names.values[rule], source, None if target < 0 else target)
            derivations[number(token)].append(derivation)
        inputs = {
            instruction: (class_of[instruction], ENode(head, tuple([class_of[x] for x in instruction.operands])))
            for instruction, head in zip(self._instructions, self._input_heads, strict=True)
        }
        classes = [sorted(nodes[eclass]) for eclass in range(len(number.values))]
        return EGraph(self._interned.heads.values, classes, inputs, dict(fusibility), dict(derivations))
