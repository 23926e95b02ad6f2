"""The named passes: changes to a module that are no equations between tensors, and so are not rules."""

from egxla.passes.broadcasts import broadcast_scalars
from egxla.passes.carries import remove_dead_carries
from egxla.passes.flattening import flatten_tuples
from egxla.passes.forwarding import forward_tuple_elements
from egxla.passes.inlining import inline_calls
from egxla.passes.layouts import drop_layouts
from egxla.passes.pipeline import Pass, PassRecord, run_pipeline
from egxla.passes.sharing import share_computations

__all__ = ["PREPARE", "Pass", "PassRecord", "run_pipeline"]

PREPARE: tuple[Pass, ...] = (
    Pass("drop-layouts", drop_layouts),  # First, while each bitcast still has the operand that it was written for.
    Pass("inline-calls", inline_calls),
    Pass("broadcast-scalars", broadcast_scalars),
    Pass("forward-tuple-elements", forward_tuple_elements),
    Pass("flatten-tuples", flatten_tuples),
    Pass("remove-dead-carries", remove_dead_carries),
    Pass("share-computations", share_computations),
)
"""Brings any valid module into the form that the optimizer expects."""
