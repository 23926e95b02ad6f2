"""Test a rewrite: find examples, and compare its two sides on each."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from egxla.check.example import Example
from egxla.check.failure import Failure
from egxla.check.search import Broken, Search
from egxla.check.tags import Verdict, judge, styles
from egxla.errors import RuleError
from egxla.rewrite.rule import Rewrite

PATIENCE = 6000


@dataclass
class Tally:
    examples: int = 0
    attempts: int = 0
    refused: int = 0
    failure: Failure | None = None


def test_example(example: Example, rng: np.random.Generator, rounds: int = 1) -> Failure | None:
    try:
        after = example.after
    except RuleError as error:
        return Failure(example, error=str(error))
    for style in styles(example.tags) * rounds:
        arguments = example.arguments(rng, style)
        if judge(example.before.entry, after.entry, arguments, example.tags) is Verdict.DIFFER:
            return Failure(example, arguments)
    return None


def test_rewrites(rules: Sequence[Rewrite], count: int, seed: int) -> Tally:
    tally, rng = Tally(), np.random.default_rng(seed)
    for rule in rules:
        search = Search(rule, random.Random(seed))
        try:
            for example in search.examples(max(count // len(rules), 10), PATIENCE // min(len(rules), 10)):
                tally.examples += 1
                if failure := test_example(example, rng):
                    tally.failure = failure
                    return tally
        except Broken as broken:
            tally.failure = Failure(broken.example, error=str(broken.error))
            return tally
        tally.attempts += search.attempts
        tally.refused += search.refused
    return tally
