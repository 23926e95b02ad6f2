"""Hypothesis strategies: for the checker's own first examples, and for other people's tests.

Hypothesis is imported on first use, since compiling never needs it.
"""

from __future__ import annotations

import functools
import random
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from egxla.check.choices import Recorder, Tape
from egxla.check.example import Example, draft
from egxla.check.inputs import random_arguments
from egxla.check.library import Library
from egxla.check.search import Search
from egxla.check.values import Style, draw_array
from egxla.errors import OptionError
from egxla.hlo.module import Module
from egxla.hlo.shape import Array, DType, Shape
from egxla.plugins import File
from egxla.reference import Value
from egxla.rewrite.rule import Fuse, Rewrite

if TYPE_CHECKING:
    from hypothesis.strategies import DrawFn, SearchStrategy

Item = TypeVar("Item")

_PATIENCE = 3000


@functools.cache
def _below(count: int) -> SearchStrategy[int]:
    from hypothesis import strategies as st

    return st.integers(0, count - 1)


def seeds() -> SearchStrategy[int]:
    return _below(2**32)


def tapes(rule: Rewrite | Fuse) -> SearchStrategy[Tape]:
    """Ranks, sizes, types, attributes and constants for a rule's patterns, with no regard yet for its guards."""
    from hypothesis import strategies as st

    @st.composite
    def decisions(draw: DrawFn) -> Tape:
        return draft(rule, Recorder({}, lambda options: options[draw(_below(len(options)))])).recorder.tape

    return decisions()


def sample(strategy: SearchStrategy[Item], count: int, seed: int) -> list[Item]:
    """Up to `count` values of a strategy, the simplest first."""
    import hypothesis

    drawn: list[Item] = []
    quietly: dict[str, Any] = {"database": None, "deadline": None, "suppress_health_check": hypothesis.HealthCheck}

    @hypothesis.seed(seed)
    @hypothesis.settings(max_examples=count, phases=[hypothesis.Phase.generate], derandomize=False, **quietly)
    @hypothesis.given(strategy)
    def keep(value: Item) -> None:
        drawn.append(value)

    keep()
    return drawn


def rule_examples(name: str, *files: File, helpers: Sequence[File] = ()) -> SearchStrategy[Example]:
    """Examples to which the rule called `name` applies. It is a built-in rule, or one in `files`.

    An example has the modules `before` and, for a rewrite, `after`.
    """
    from hypothesis import reject
    from hypothesis import strategies as st

    library = Library.of(files, helpers)
    rules = [x for found in library.names([name]) for x in library.variants[found] if isinstance(x, Rewrite | Fuse)]
    if not rules:
        raise OptionError(f"the rule {name!r} has no pattern to draw examples of")

    @st.composite
    def examples(draw: DrawFn) -> Example:
        rule = draw(st.sampled_from(rules))
        search = Search(rule, random.Random(draw(seeds())), [draw(tapes(rule))])
        return next(search.examples(1, _PATIENCE), None) or reject()

    return examples()


def arguments(module: Module) -> SearchStrategy[list[Value]]:
    """Arguments on which a module's result means something: indices in range, short loops, no overflow."""
    return seeds().map(lambda seed: random_arguments(module, seed))


def hostile_arrays(dtype: str, dims: Sequence[int] = ()) -> SearchStrategy[Array]:
    """Arrays of an HLO type such as "bf16", with NaN, infinities, signed zeros, subnormals and the type's limits."""
    from hypothesis import strategies as st

    if dtype not in DType.__members__:
        raise OptionError(f"unknown element type {dtype!r} (choose from {', '.join(DType.__members__)})")
    shape, styles = Shape(DType[dtype], tuple(dims)), st.sampled_from([*Style, Style.HOSTILE, Style.HOSTILE])
    return st.builds(lambda seed, style: draw_array(np.random.default_rng(seed), shape, style), seeds(), styles)
