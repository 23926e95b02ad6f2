"""Run rules on an egglog e-graph.

A rule becomes two in egglog. The first records each key of its query in an `Ask` relation. Python answers each new
key once: it evaluates the guards and builds the result, whose heads go into an `Answer` relation. The second rule
joins the query with the answers, and makes the union. Rules are compiled only when the ops that they match are in
the graph, and the second one only when there is an answer, so a large library costs a small program little.
"""

from __future__ import annotations

import itertools
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from egxla.rewrite.egraph import MEMORY, Activity, Fusibility
from egxla.rewrite.folding import NAME as FOLD
from egxla.rewrite.pattern import operand_orders
from egxla.rewrite.query import Arities, EggQuery, Mismatch, Query, arities
from egxla.rewrite.rule import Egg, Fuse, Rewrite, false_guard, touches_floats
from egxla.rewrite.schema import KNOWN, Spelled
from egxla.rewrite.store import Firing, Store
from egxla.rewrite.template import Built, Term
from egxla.rewrite.work import Overwork

Runnable = Rewrite | Egg | Fuse


@dataclass
class _Instance:
    """A rule for one order and number of operands."""

    rule: Runnable
    query: Query | EggQuery
    condition: str  # the facts of both its egglog rules
    asks: bool  # if not, its structure alone decides, and it is a single egglog rule
    seen: set[tuple[int, ...]] = field(default_factory=set)
    answers: dict[str, str] = field(default_factory=dict)  # the Answer relation of each form of action


class Engine:
    """Runs phases, each a set of rules, a step at a time. Only rules whose tags are all `tolerated` touch floats."""

    def __init__(self, store: Store, tolerated: frozenset[str], most_matches: int) -> None:
        self._store, self._db, self._tolerated, self._most_matches = store, store.database, tolerated, most_matches
        self.activity: dict[str, Activity] = defaultdict(Activity)
        self._compiled: set[tuple[Runnable, int, Arities]] = set()
        self._declared: set[str] = set()
        self._phases: dict[str, int] = {}  # how many constructors there were when each was last compiled
        self._instances: dict[str, _Instance] = {}
        self._retired: set[str] = set()

    def step(self, phase: str, rules: Sequence[Runnable]) -> Counter[str]:
        """Apply `rules`, the same on each step of a phase. If the graph changed, return how often each one fired."""
        if phase not in self._phases:
            self._db.declare(f"(ruleset ask-{phase}) (ruleset apply-{phase})")
        if self._phases.get(phase) != len(self._store.constructors):
            self._phases[phase] = len(self._store.constructors)
            self._compile(phase, rules)
        asked = self._db.step(f"ask-{phase}")
        for name, instance in list(self._instances.items()):
            activity, start = self.activity[instance.rule.name], time.perf_counter()
            activity.matches += (matches := asked.matches.get(name, 0))
            if matches > self._most_matches and not isinstance(instance.rule, Fuse):
                self.stop(instance.rule.name, f"it matched in over {self._most_matches} places at once")
            elif not instance.asks:
                activity.fired += matches > 0
            elif matches and instance.rule.name not in self._retired:
                self._answer(phase, name)
                activity.seconds += time.perf_counter() - start
            activity.seconds += asked.seconds.get(name, 0)
        if not asked.matches:
            return Counter()
        applied = self._db.step(f"apply-{phase}")
        fired = Counter[str]()
        for name, count in sorted(applied.matches.items()):
            fired[rule := self._instances[name.partition("-")[0]].rule.name] += count
            self.activity[rule].seconds += applied.seconds.get(name, 0)
        return fired if applied.changed else Counter()

    def retire(self, name: str) -> None:
        """Let a rule fire no more."""
        self._retired.add(name)
        self._db.declare(f"(delete (Running {self._store.rule_names(name)}))")

    def stop(self, name: str, reason: str) -> None:
        """Retire a rule that has outgrown the budget."""
        self.retire(name)
        self.activity[name].stopped = self.activity[name].stopped or reason

    def _compile(self, phase: str, rules: Iterable[Runnable]) -> None:
        started = set(self.activity)
        for rule in rules:
            for query in () if rule.name in self._retired else self._new_queries(rule):
                self._add_instance(phase, rule, query)
        if starting := [[self._store.rule_names(name)] for name in self.activity if name not in started]:
            self._db.insert("Running", starting)

    def _new_queries(self, rule: Runnable) -> Iterator[Query | EggQuery]:
        """The ways in which `rule` could match the ops in the graph, other than those compiled before."""
        present = self._store.present
        if isinstance(rule, Egg):
            if (rule, 0, ()) not in self._compiled and all(c in self._store.constructors for c, _ in rule.nodes):
                self._compiled.add((rule, 0, ()))
                self._db.declare(" ".join(text for text in rule.declarations if text not in self._declared))
                self._declared.update(rule.declarations)
                yield EggQuery(rule)
        elif all(pattern.op in present for pattern in rule.patterns):
            orders = [operand_orders(p) if isinstance(rule, Rewrite) else [p] for p in rule.patterns]
            for order, patterns in enumerate(itertools.product(*orders)):
                for counts in arities(patterns, present):
                    if (rule, order, counts) not in self._compiled:
                        self._compiled.add((rule, order, counts))
                        if (query := Query(patterns, counts)).is_possible:
                            yield query

    def _add_instance(self, phase: str, rule: Runnable, query: Query | EggQuery) -> None:
        condition = str(query)
        if not isinstance(rule, Fuse):  # A constant needs no rewriting, and an inexact rule there could merge two.
            condition += f" {query.roots_are_unknown} (Running {self._store.rule_names(rule.name)})"
        if rule.name == FOLD:
            condition += "".join(f" (>= {fact} {KNOWN})" for fact in query.key[2:])
        name = f"Ask{len(self._instances)}"
        if isinstance(rule, Fuse) and isinstance(query, Query) and not rule.guards and not query.tests_values:
            action, asks = self._fuses(rule, query), False
        else:
            action, asks = f"({name} {' '.join(query.key)})", True
            self._db.declare(f"(relation {name} ({'i64 ' * len(query.key)}))")
        self._instances[name] = _Instance(rule, query, condition, asks)
        self.activity.setdefault(rule.name, Activity())
        self._db.declare(f'(rule ({condition}) ({action}) :ruleset ask-{phase} :name "{name}")')

    def _answer(self, phase: str, name: str) -> None:
        instance = self._instances[name]
        answers: dict[str, list[tuple[int, ...]]] = defaultdict(list)
        keys = sorted(set(self._db.rows(name)) - instance.seen)
        instance.seen.update(keys)
        with instance.rule.blamed():
            try:
                for key in keys:
                    values: list[int] = []
                    if action := self._action(instance.rule, instance.query, key, values):
                        answers[action].append((*key, *values))
            except Overwork as error:
                self.stop(instance.rule.name, str(error))
        for action, rows in answers.items():
            if action not in instance.answers:
                relation = instance.answers[action] = f"{name}-answer{len(instance.answers)}"
                columns = [*instance.query.key, *(f"v{n}" for n in range(len(rows[0]) - len(instance.query.key)))]
                self._db.declare(
                    f"(relation {relation} ({'i64 ' * len(columns)}))"
                    f"(rule ({instance.condition} ({relation} {' '.join(columns)})) ({action})"
                    f' :ruleset apply-{phase} :name "{relation}")'
                )
            self._db.insert(instance.answers[action], rows)

    def _action(self, rule: Runnable, query: Query | EggQuery, key: Sequence[int], values: list[int]) -> str | None:
        """What egglog is to do where a rule matches with `key`, if anything. It may use `values` as v0, v1, ..."""
        activity, bindings = self.activity[rule.name], query.examine(key, self._store.interned, rule.lets)
        if isinstance(bindings, Mismatch):
            activity.mismatched += 1
            activity.mismatch = activity.mismatch or str(bindings)
        elif refusal := false_guard(rule, bindings, beyond=activity.refusal[0]):
            activity.refused += 1
            activity.refusal = max(activity.refusal, refusal)
        elif isinstance(rule, Rewrite) and not rule.inexact <= self._tolerated and touches_floats(bindings):
            activity.gated += 1
        else:
            activity.fired += 1
            if isinstance(rule, Fuse):
                assert isinstance(query, Query)
                return self._fuses(rule, query)
            results = rule.results(bindings, query.root_tensors(key, self._store.interned))
            return self._unions(rule.name, query, results, values) + (rule.effects if isinstance(rule, Egg) else "")
        return None

    def _fuses(self, rule: Fuse, query: Query) -> str:
        contexts = tuple(rule.operands.get(name, MEMORY) for name, _ in query.operands)
        allowed = Fusibility(rule.name, rule.starts, rule.into, contexts)
        return self._store.fuses(allowed, query.nodes[-1].head, query.nodes[-1].operands)

    def _unions(self, rule: str, query: Query | EggQuery, results: Sequence[Term], values: list[int]) -> str:
        actions: list[str] = []
        made: dict[int, Spelled] = {}

        def spell(term: Term) -> str:
            if not isinstance(term, Built):
                return term.variable
            if id(term) not in made:
                operands, at = tuple(map(spell, term.operands)), len(values)
                made[id(term)] = Spelled(f"n{at}", f"v{at}", operands)
                values.extend((self._store.interned.heads(term.head), self._store.interned.fact(term)))
                node = f"({self._store.constructor(term.head.op, len(operands))} v{at} {' '.join(operands)})"
                actions.append(f"(let n{at} {node}) (set (fact n{at}) v{at + 1})")
            return made[id(term)].eclass

        pairs = list(zip(query.roots, results, strict=True))
        for root, result in pairs:
            actions.append(f"(union {root} {spell(result)})")
        if unions := tuple((root, made.get(id(result))) for root, result in pairs):
            actions.append(self._store.records(Firing(rule, tuple(query.nodes), tuple(made.values()), unions)))
        return " ".join(actions)
