"""What the checks that go through the compiler share: its options, and comparing its work with the reference."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from egxla.check.agreement import compare
from egxla.check.example import Example
from egxla.check.library import Library
from egxla.check.report import describe_run
from egxla.check.values import Style, draw_value
from egxla.hlo.module import Module
from egxla.options import Options, resolve
from egxla.reference import Value, evaluate
from egxla.rewrite.folding import NAME as FOLD
from egxla.rewrite.rule import Rewrite

SHRINKING_STEPS = 60
"""Each costs a compilation."""


def undisturbed(library: Library) -> Options:
    """Options under which no rewrite takes what is being tested out of a program. Legalization has to stay."""
    options = resolve("cpu", {"numerics": "strict", "threads": 1, "cache": False})
    rules = [
        x for x in library.loaded if not isinstance(x, Rewrite) or x.name == FOLD or x.file.startswith("legalize/")
    ]
    return replace(options, rules=rules)


def disagreement(
    example: Example, module: Module, optimized: Module, run: Callable[..., Value], styles: Sequence[Style]
) -> str | None:
    """A counterexample, if `run` does not give what `module` does. Its first parameters are those of `example`."""
    rng = np.random.default_rng(0)
    for style in styles:
        arguments = example.arguments(rng, style)
        arguments += [draw_value(rng, x.shape, style) for x in module.entry.parameters[len(arguments) :]]
        want, got = evaluate(module, arguments), run(*arguments)
        if not all(agreement.ok for agreement in compare(got, want)):
            return f"{module}\n{optimized}\n{describe_run(module, arguments, {'before': want, 'after': got})}"
    return None
