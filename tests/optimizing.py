"""Run the optimizer as tests need it: for one fixed machine, whichever the host is, and with no code generated."""

from collections import Counter
from typing import NamedTuple

import egxla
from egxla.compiler import optimize_recorded

_NOT_WORK = ("parameter", "tuple", "get-tuple-element", "fusion")


class Optimized(NamedTuple):
    module: egxla.Module
    seconds: float
    rules: tuple

    @property
    def kernels(self):
        return [i for c in self.module.computations for i in c.instructions if i.op == "fusion"]

    @property
    def counts(self):
        """How often each op occurs, in kernels or outside them. Reducers are left out."""
        outside = [c for c in self.module.computations if any(i.op == "fusion" for i in c.instructions)]
        computations = [*dict.fromkeys([self.module.entry, *outside]), *(kernel.attrs.calls for kernel in self.kernels)]
        return Counter(i.op for c in computations for i in c.instructions if i.op not in _NOT_WORK)

    @property
    def ops(self):
        return self.counts.total()


def optimized(module, backend="cpu", **keywords):
    defaults = {"device": "avx512", "threads": 2} if backend == "cpu" else {}
    result = optimize_recorded(
        egxla.parse(module) if isinstance(module, str) else module, backend, **defaults | keywords
    )
    return Optimized(result.module, result.seconds, result.rules)
