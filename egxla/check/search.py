"""Find examples that pass a rule's guards, and are as unlike each other as the guards allow.

An attempt leaves marks: how much of the pattern it built, which tests in the guards held, and, once they all do, each
decision that it made. The next attempt mostly varies one that left a rare mark. So the search climbs through a
guard conjunct by conjunct, and then spreads along its edges, which is where a missing condition shows.
"""

from __future__ import annotations

import math
import random
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator

from egxla.check.choices import Key, Recorder, Tape
from egxla.check.example import Example, draft
from egxla.check.trail import Trail
from egxla.errors import RuleError
from egxla.hlo.shape import leaves
from egxla.rewrite.rule import Fuse, Rewrite

_GRACE, _REWARD = 10, 6  # attempts for each example that is wanted, and for each that is found


class Broken(Exception):
    """A rule raised `error` when asked whether it applies to `example`."""

    def __init__(self, example: Example, error: RuleError) -> None:
        self.example, self.error = example, error


def _applies(example: Example) -> bool:
    try:
        with example.rule.blamed():
            return example.rule.holds(example.bindings)
    except RuleError as error:
        raise Broken(example, error) from error


def replay(rule: Rewrite | Fuse, tape: Tape) -> Example | None:
    """The example that a tape stands for, if the rule applies to it."""
    example = Example.of(rule, draft(rule, Recorder(tape)))
    return example if example and _applies(example) else None


class _Corpus:
    """For each mark, the latest tape to leave it, and how often it has been left."""

    def __init__(self) -> None:
        self.tapes: dict[Hashable, Tape] = {}
        self._marks: list[Hashable] = []
        self._hits = Counter[Hashable]()

    def add(self, tape: Tape, marks: list[Hashable]) -> None:
        self._marks += [mark for mark in marks if mark not in self.tapes]
        self.tapes.update(dict.fromkeys(marks, tape))
        self._hits.update(marks)

    def rare(self, rng: random.Random) -> Tape:
        mark = min(rng.choices(self._marks, k=6), key=self._hits.__getitem__)
        self._hits[mark] += 1  # A dead end does not stay rare.
        return self.tapes[mark]


class Search:
    """The search for one rule's examples, which sets out from the tapes in `openings`."""

    def __init__(self, rule: Rewrite | Fuse, rng: random.Random, openings: Iterable[Tape] = ()) -> None:
        self.rule, self._rng, self.openings = rule, rng, list(openings)
        self._misses, self._hollow, self._found = _Corpus(), _Corpus(), _Corpus()
        self._numbers: dict[float, None] = {}
        self._seen: set[Hashable] = set()
        self.attempts = 0
        self.refused = 0  # the attempts that fitted the pattern, but not the guards

    def examples(self, count: int, patience: int) -> Iterator[Example]:
        """Up to `count` examples with elements in them, and no more than that of the empty ones met on the way.

        The first may take `patience` attempts. From there on the search has to earn its attempts by finding more.
        """
        found, limit = Counter[bool](), self.attempts + patience
        while found[False] < count and self.attempts < limit:
            if example := self._attempt():
                found[is_hollow := _is_hollow(example)] += 1
                if found[is_hollow] == 1:
                    limit = self.attempts + _GRACE * count
                limit += 0 if is_hollow else _REWARD
                if found[is_hollow] <= count:
                    yield example

    def _attempt(self) -> Example | None:
        self.attempts += 1
        recorder = Recorder(self.openings.pop() if self.openings else self._next_tape(), self._rng.choice)
        made = draft(self.rule, recorder)
        tape = recorder.tape
        if (decisions := frozenset((key, repr(value)) for key, value in tape.items())) in self._seen:
            return None
        self._seen.add(decisions)
        example = Example.of(self.rule, made)
        if example is None:
            self._misses.add(tape, [len(made.facts)])
            return None
        trail, is_hollow = Trail(), _is_hollow(example)
        with trail.watching():
            holds = _applies(example)
        self._numbers |= trail.numbers
        if not holds:
            self.refused += 1
            self._misses.add(tape, [(is_hollow, mark) for mark in ("refused", *trail.marks)])
            return None
        marks: list[Hashable] = [(key, _coarse(value)) for key, value in tape.items() if key.kind != "seed"]
        spread = [len({*leaf.dims} - {1}) for x in example.matched for leaf in leaves(x.shape)]
        (self._hollow if is_hollow else self._found).add(tape, [*marks, *trail.marks, *enumerate(spread), "found"])
        return example

    def _next_tape(self) -> Tape:
        odds = (12 * bool(self._found.tapes), bool(self._hollow.tapes), 3 * bool(self._misses.tapes), 2)
        (corpus,) = self._rng.choices((self._found, self._hollow, self._misses, None), odds)
        tape = dict(corpus.rare(self._rng)) if corpus else {}
        for _ in range(self._rng.choice((1, 1, 2, 2, 3, 5))):
            if tape:
                self._mutate(tape)
        return tape

    def _mutate(self, tape: dict[Key, float]) -> None:
        rng = self._rng
        keys = list(tape)
        key = rng.choice(keys)
        kin = [other for other in keys if other.kind == key.kind]
        twins = [other for other in kin if other.position == key.position]
        match rng.choices(("redraw", "nudge", "copy", "borrow", "twins", "kin", "place"), (6, 3, 2, 1, 3, 2, 1))[0]:
            case "nudge":
                value = tape[key] + rng.choice((-1, 1, 1))
                tape.update(dict.fromkeys(rng.choice(([key], twins)), value))
            case "copy":
                value = tape[rng.choice(rng.choice((kin, keys)))]
                tape[key] = -value if key.kind == "value" and rng.random() < 0.3 else value
            case "borrow" if self._numbers:
                numeric = [other for other in keys if other.kind in ("value", "size", "lowest", "highest")]
                tape[rng.choice(numeric or keys)] = rng.choice(list(self._numbers)) + rng.choice((0, 0, 0, 1, -1))
            case "twins":
                _forget(tape, twins)
            case "kin":
                _forget(tape, kin)
            case "place":
                _forget(tape, [other for other in keys if other.place == key.place])
            case _:
                _forget(tape, [key])


def _forget(tape: dict[Key, float], keys: list[Key]) -> None:
    for key in keys:
        del tape[key]


def _coarse(value: float) -> Hashable:
    """Large numbers and fractions are too many to count as news one by one."""
    return value if value in range(-16, 17) else (value > 0, value < 0, math.isfinite(value), abs(value) < 1)


def _is_hollow(example: Example) -> bool:
    """Whether some array in it is empty. Such examples matter, but most pass guards and tests too easily."""
    return any(not leaf.size for x in example.matched for leaf in leaves(x.shape))
