"""Search an e-graph for its cheapest program.

A program costs the sum of its kernels, and a kernel's price is not the sum of its ops'. So the search first chooses
among equal expressions by a weight that does add up, then fuses that choice under the true cost, and then tries
other choices under the true cost for as long as its budget lasts.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from egxla.errors import UnsupportedError
from egxla.extract.fusing import fuse_producers
from egxla.extract.graph import build_graph, is_computed
from egxla.extract.merging import merge_siblings
from egxla.extract.output import write_computation
from egxla.extract.partition import Partition
from egxla.extract.pricing import Pricer
from egxla.extract.selection import Choice, lighten, lightest_trees, makes_cycle, needed
from egxla.hlo.module import Computation, Instruction
from egxla.hlo.shape import AnyShape
from egxla.rewrite.egraph import EGraph, ENode, Head
from egxla.rewrite.rule import Share
from egxla.rewrite.schema import Numbering

_TICKS = 1e13  # Weights are integers, this many to the second, so that a small one is never lost beside a large one.
_FUSED_SHARE = 0.2  # An op that can be fused weighs this much of its price as a kernel of its own.
_TRIAL_BUDGETS = (0, 0, 1500, 100_000)  # At each effort, how many nodes may be fused in all, to try other choices.
_PRODUCTS_AND_LAYOUT = frozenset({"dot", "convolution", "transpose", "scatter", "gather"})


@dataclass(frozen=True)
class Extracted:
    computation: Computation
    seconds: float  # of its own kernels and copies, and what `called_seconds` said of its loops and conditionals
    fusion_rules: frozenset[str]
    choice: Choice  # of every class that can be computed
    program: Choice  # of the classes that it needs


class _Candidate(NamedTuple):
    seconds: float
    choice: Choice
    partition: Partition


class Search:
    """Extraction from the e-graph of `computation`. `called_seconds` prices an instruction's loop or branches."""

    def __init__(
        self,
        egraph: EGraph,
        computation: Computation,
        pricer: Pricer,
        sharing: Sequence[Share],
        called_seconds: Callable[[Instruction], float],
    ) -> None:
        self._egraph, self._computation, self._pricer = egraph, computation, pricer
        self._sharing, self._called_seconds = sharing, called_seconds
        self._root = egraph.inputs[computation.root][0]
        shapes = Numbering[AnyShape]()
        shape_of = [shapes(egraph.heads[nodes[0].head].shape) for nodes in egraph.classes]

        @functools.cache
        def weigh(head: int, operands: tuple[int, ...], fusible: bool) -> int | None:
            return self._weigh(egraph.heads[head], [shapes.values[x] for x in operands], fusible)

        self._weights: dict[ENode, int] = {}
        for nodes in egraph.classes:
            for node in nodes:
                weight = weigh(node.head, tuple([shape_of[x] for x in node.operands]), node in egraph.fusibility)
                if weight is not None:
                    self._weights[node] = weight
        self._classes = [[node for node in nodes if node in self._weights] for nodes in egraph.classes]

    def run(self, effort: int) -> Extracted:
        choice = lightest_trees(self._classes, self._weights.__getitem__)
        given = self._input_choice(choice)
        lighten(choice, self._classes, self._root, self._weights.__getitem__)
        best = self._fuse(choice)
        # Whatever the weights said, the result is never dearer than the input.
        if any(given[eclass] != choice[eclass] for eclass in needed(given, [self._root])):
            best = min(best, self._fuse(given), key=lambda candidate: candidate.seconds)
        budget, tried = _TRIAL_BUDGETS[effort], set[Hashable]()
        while (budget := budget - len(best.partition.nodes)) >= 0:
            trial = next(self._trials(best.choice, tried, every=effort >= 3), None)
            if trial is None:
                break
            best = min(best, self._fuse(trial), key=lambda candidate: candidate.seconds)
        return self._extracted(best)

    def forced(self, best: Extracted, swaps: Sequence[tuple[int, ENode]]) -> Extracted:
        """The program `best`, fused anew after those of `swaps` that can be computed and make no cycle."""
        usable = [(c, n) for c, n in swaps if n in self._weights and all(x in best.choice for x in n.operands)]
        return self._extracted(self._fuse(self._swapped(best.choice, usable)))

    def _weigh(self, head: Head, operands: Sequence[AnyShape], fusible: bool) -> int | None:
        """The weight of an op, from its price as a kernel of its own. None if the back end cannot run it."""
        if head.op == "constant" or not is_computed(head):
            return 1
        price = self._pricer.alone(head, operands)
        if price is None:
            return None
        return 2 + round(_TICKS * price.seconds * (_FUSED_SHARE if fusible and not price.reduces else 1))

    def _input_choice(self, lightest: Choice) -> Choice:
        """The program as it was given, or as near as the back end can run."""
        choice: Choice = {}
        for source, (eclass, node) in self._egraph.inputs.items():
            if eclass not in lightest:
                if node not in self._weights and self._root not in lightest:
                    raise UnsupportedError(f"{source.place}: the back end does not support this {source.op}")
            elif eclass not in choice and node in self._weights and all(x in choice for x in node.operands):
                choice[eclass] = node
            elif eclass not in choice:
                choice = {c: lightest[c] for c in needed(lightest, [eclass])} | choice
        return lightest | choice

    def _fuse(self, choice: Choice) -> _Candidate:
        nodes = build_graph(self._egraph, choice, needed(choice, [self._root]), self._pricer.forms)
        partition = Partition(nodes, self._pricer)
        fuse_producers(partition)
        merge_siblings(partition, self._sharing)
        seconds = sum(group.seconds for group in partition.groups)
        for node in partition.nodes:
            if node.updated and node in partition.writer:
                target = node.updated[node.head.attrs.get("index", 0)]
                # It is copied first, if it is not ours to overwrite or must outlive this.
                if target in partition.pinned or (
                    target.head.op in ("parameter", "constant") and not target.is_computed
                ):
                    seconds += self._pricer.copy_seconds(node.array)
            elif node.origin and node.origin.op == node.head.op and not node.is_computed:
                seconds += self._called_seconds(node.origin)
        return _Candidate(seconds, choice, partition)

    def _trials(self, choice: Choice, tried: set[Hashable], every: bool) -> Iterator[Choice]:
        """Other choices. Each makes one kind of swap wherever it can be made, since models repeat their layers."""
        heads = self._egraph.heads
        swaps: dict[tuple[tuple[int, ...], ...], list[tuple[int, ENode]]] = defaultdict(list)
        for eclass in needed(choice, [self._root]):
            old = choice[eclass]
            for new in self._classes[eclass]:
                if new != old and all(x in choice for x in new.operands):
                    kind = tuple((node.head, *[choice[x].head for x in node.operands]) for node in (old, new))
                    ops = {heads[head].op for side in kind for head in side}
                    if every or (not ops.isdisjoint(_PRODUCTS_AND_LAYOUT) and heads[new.head].op != "reshape"):
                        swaps[kind].append((eclass, new))
        for kind, places in swaps.items():
            if kind not in tried:
                tried.add(kind)
                trial = self._swapped(choice, places)
                if trial != choice:
                    yield trial

    def _swapped(self, choice: Choice, swaps: Sequence[tuple[int, ENode]]) -> Choice:
        """Make `swaps`. What they newly compute, as a merged dot, is then used by every other class that can use it."""
        trial, before = dict(choice), needed(choice, [self._root])
        for eclass, new in swaps:
            if not makes_cycle(trial, eclass, new):
                trial[eclass] = new
        fresh = set(needed(trial, [self._root])).difference(before)
        for eclass in before:
            for node in self._classes[eclass] if trial[eclass] == choice[eclass] else ():
                usable = not fresh.isdisjoint(node.operands) and all(x in trial for x in node.operands)
                if usable and not makes_cycle(trial, eclass, node):
                    trial[eclass] = node
                    break
        return trial

    def _extracted(self, best: _Candidate) -> Extracted:
        rules = best.partition.sharing_rules.union(*(group.price.legality.rules for group in best.partition.groups))
        program = {eclass: best.choice[eclass] for eclass in needed(best.choice, [self._root])}
        computation = write_computation(best.partition, self._computation)
        return Extracted(computation, best.seconds, frozenset(rules), best.choice, program)
