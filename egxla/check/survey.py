"""Spread a number of examples over a rule's variants, one for each choice of ops under its `for`."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence

from egxla.check.choices import Tape
from egxla.check.example import Example
from egxla.check.report import Outcome, Report
from egxla.check.search import Search
from egxla.check.strategies import sample, tapes
from egxla.rewrite.rule import Fuse, Rewrite

_PATIENCE = 5000  # attempts, before a rule is said never to match


class Survey:
    """Hypothesis draws the first attempts. Each variant sets out from those, and from the others' examples."""

    def __init__(self, variants: Sequence[Rewrite | Fuse], count: int, seed: int) -> None:
        self._count, self._rng = count, random.Random(seed)
        self._share = max(count // len(variants), count // 20, 2)
        self._openings = sample(tapes(variants[0]), max(self._share // 5, 2), seed)
        self._searches = [Search(rule, self._rng) for rule in variants]
        self.found: dict[Rewrite | Fuse, list[Tape]] = {}

    def __iter__(self) -> Iterator[Example]:
        """Some variants never match, so all get a short try first, and a long one only while none has matched."""
        short = 10 * self._share + 200 // len(self._searches)
        for patience in short, max(_PATIENCE, 25 * self._count) // len(self._searches):
            for search in self._searches:
                if search.rule not in self.found:
                    yield from self._examples(search, short if self.found else patience)

    def _examples(self, search: Search, patience: int) -> Iterator[Example]:
        borrowed = [self._rng.choice(found) for found in self.found.values()]
        search.openings += self._rng.sample(self._openings, len(self._openings)) + borrowed[-self._share // 2 :]
        for example in search.examples(self._share, patience):
            self.found.setdefault(search.rule, []).append(example.tape)
            yield example

    def never_matched(self) -> Report:
        rule = self._searches[0].rule
        attempts, refused = (
            sum(counts) for counts in zip(*((s.attempts, s.refused) for s in self._searches), strict=True)
        )
        why = f"its guards refused all {refused:,} that fitted its pattern" if refused else "none fitted its pattern"
        advice = "Either it cannot fire, or what it needs is rare: try more --examples."
        return Report(rule.name, Outcome.NEVER_MATCHED, f"{rule.place}: of {attempts:,} attempts, {why}", advice)
