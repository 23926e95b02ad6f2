"""Seeded programs of about 5 to 20 ops, rich in the redundancy that an algebraic simplifier removes.

A program is a few steps. Each applies a motif, such as a slice of a pad, to the result of the step before, or to a new
parameter if that does not suit it. The motifs come from the mathematics of the ops, and not from our rules.
"""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import NamedTuple

from egxla.hlo.builder import build
from egxla.hlo.module import Computation, Instruction, Module
from egxla.hlo.shape import Shape

from . import elementwise, indexing, movement, products, reductions
from .sketch import Sketch

MOST_STEPS = 3
FEWEST_OPS = 5
ENOUGH_OPS = 10

MOTIFS = {
    motif.name: motif for topic in (elementwise, movement, indexing, reductions, products) for motif in topic.MOTIFS
}
TOPICS = list(dict.fromkeys(motif.topic for motif in MOTIFS.values()))


class Step(NamedTuple):
    """A motif, the shape that it is applied to, and the seed of its choices. Any steps make a program."""

    motif: str
    shape: Shape
    seed: int


def draw(seed: int, topic: str | None = None) -> tuple[Step, ...]:
    """The program for `seed`. Each topic is as likely as any other, however many motifs it has."""
    rng = random.Random(seed)
    steps: list[Step] = []
    ops, last = 0, None
    while ops < FEWEST_OPS or (ops < ENOUGH_OPS and len(steps) < MOST_STEPS and rng.random() < 0.6):
        chosen = topic or rng.choice(TOPICS)
        motif = rng.choice([motif for motif in MOTIFS.values() if motif.topic == chosen])
        shape = last if last is not None and motif.suits(last) else motif.draw_shape(rng)
        steps.append(Step(motif.name, shape, rng.getrandbits(32)))
        entry = assemble(steps).entry
        ops = sum(i.op not in ("parameter", "constant", "tuple") for i in entry.instructions)
        last = entry.results[-1].array
    return tuple(steps)


def assemble(steps: Sequence[Step]) -> Module:
    """The outputs are the results that no later step takes. A parameter that a motif made in vain stays, unused."""
    sketch = Sketch()
    outputs: list[Instruction] = []
    for step in steps:
        sketch.rng.seed(step.seed)
        x = outputs.pop() if outputs and outputs[-1].shape == step.shape else sketch.parameter(step.shape)
        outputs.append(MOTIFS[step.motif].apply(sketch, x))
    root = outputs[0] if len(outputs) == 1 else build("tuple", *outputs)
    return Module("redundant", Computation("main", tuple(sketch.parameters), root))
