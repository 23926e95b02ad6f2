"""The pass that does the optimizing: saturate each computation's e-graph, and extract its cheapest program."""

from __future__ import annotations

from egxla.extract.pricing import Pricer
from egxla.extract.search import Extracted, Search
from egxla.hlo.module import Computation, Instruction, Module, post_order
from egxla.hlo.ops import GROUPS
from egxla.hlo.rebuild import redirect
from egxla.options import Options
from egxla.passes.trip_count import trip_count
from egxla.rewrite.provenance import rules_behind
from egxla.rewrite.rule import Share
from egxla.rewrite.saturate import BUDGETS, saturate

_UNKNOWN_TRIPS = 10
"""What a loop counts as, if its trip count is not known."""


def _branches(computation: Computation) -> list[Computation]:
    """The computations that its loops and conditionals run. Its other callees are scalar code inside kernels."""
    return [callee for step in computation.instructions if step.op in GROUPS["control"] for callee in step.called()]


class Optimizer:
    """Turns a prepared module into one of fusions, and then knows its `seconds` and the `rules` behind it."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._pricer = Pricer(options.backend, options.cost_model, options.device)
        self._extracted: dict[Computation, Extracted] = {}
        self.seconds = 0.0
        self.rules: tuple[str, ...] = ()

    def __call__(self, module: Module) -> Module:
        for computation in post_order([module.entry], _branches):
            self._extracted[computation] = self._optimize(computation)
        self.seconds = self._extracted[module.entry].seconds
        return Module(module.name, self._linked(module.entry))

    def _optimize(self, computation: Computation) -> Extracted:
        options = self._options
        egraph = saturate(computation.instructions, options.rules, options.numerics, BUDGETS[options.effort])
        sharing = [rule for rule in options.rules if isinstance(rule, Share)]
        best = Search(egraph, computation, self._pricer, sharing, self._called_seconds).run(options.effort)
        self.rules = tuple(sorted({*self.rules, *best.fusion_rules, *rules_behind(egraph, best.program)}))
        return best

    def _called_seconds(self, step: Instruction) -> float:
        times = [self._extracted[callee].seconds for callee in step.called()]
        if step.op != "while":
            return max(times, default=0.0)
        trips = trip_count(step)
        return sum(times) * (_UNKNOWN_TRIPS if trips is None else trips)

    def _linked(self, entry: Computation) -> Computation:
        """The optimized entry, calling optimized bodies and branches."""
        linked: dict[Computation, Computation] = {}
        for source, extracted in self._extracted.items():
            linked[source] = redirect(extracted.computation, linked, GROUPS["control"])
        return linked[entry]
