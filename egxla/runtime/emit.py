"""From an optimized module to the thunks that run it."""

from __future__ import annotations

from collections.abc import Mapping

from egxla.hlo.module import Module
from egxla.hlo.shape import leaves
from egxla.memory.assignment import assign_buffers
from egxla.memory.buffers import Slice
from egxla.memory.steps import Conditional, Copy, Kernel, Loop, Region, Value
from egxla.runtime.thunks import ConditionalThunk, CopyThunk, KernelThunk, Program, Thunk, WhileThunk


def emit_program(module: Module) -> Program:
    """Schedule a module whose arithmetic is all inside fusions, and give each of its arrays a place."""
    assignment = assign_buffers(module)
    return Program(
        thunks=_thunks(assignment.entry, assignment.slices),
        parameters=tuple(leaf for parameter in module.entry.parameters for leaf in leaves(parameter.shape)),
        result=module.entry.root.shape,
        outputs=tuple(assignment.slices[value] for value in assignment.entry.results),
        constants=assignment.constants,
        output_bytes=assignment.output_bytes,
        arena_bytes=assignment.arena_bytes,
    )


def _thunks(region: Region, slices: Mapping[Value, Slice]) -> tuple[Thunk, ...]:
    thunks: list[Thunk] = []
    for step in region.steps:
        inputs, outputs = tuple([slices[v] for v in step.inputs]), tuple([slices[v] for v in step.outputs])
        match step:
            case Kernel():
                thunks.append(KernelThunk(step.fusion, inputs, outputs))
            case Copy() if inputs[0].size:
                thunks.append(CopyThunk(inputs[0], outputs[0]))
            case Loop():
                condition, body = step.regions
                predicate = slices[condition.results[0]]
                thunks.append(WhileThunk(_thunks(condition, slices), predicate, _thunks(body, slices)))
            case Conditional():
                thunks.append(ConditionalThunk(inputs[0], tuple(_thunks(branch, slices) for branch in step.regions)))
    return tuple(thunks)
