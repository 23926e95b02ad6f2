"""Run the preparing passes as tests need them, checking on the way what must hold of any prepared module."""

import numpy as np

from egxla.hlo.parser import parse
from egxla.hlo.shape import Shape, TupleShape
from egxla.passes import PREPARE, run_pipeline
from egxla.reference import evaluate


def prepare(text):
    """Prepare a module, and check all that must hold whatever it is."""
    original = parse(text)
    prepared, _ = run_pipeline(original, PREPARE)
    assert run_pipeline(prepared, PREPARE)[0] is prepared
    assert_tuples_are_flat(prepared)
    for start in (0, 1):
        arguments = [counting(p.shape, start) for p in original.entry.parameters]
        np.testing.assert_equal(evaluate(prepared, arguments), evaluate(original, arguments))
    return prepared


def counting(shape, start):
    if isinstance(shape, TupleShape):
        return tuple(counting(element, start + i) for i, element in enumerate(shape.elements))
    return np.arange(start, start + shape.size).astype(shape.dtype.numpy).reshape(shape.dims)


def assert_tuples_are_flat(module):
    def is_flat_tuple(value):
        return value.op == "tuple" and all(isinstance(operand.shape, Shape) for operand in value.operands)

    for computation in module.computations:
        assert computation.root.op == "tuple" or isinstance(computation.root.shape, Shape)
        for user in computation.instructions:
            for operand in user.operands:
                if isinstance(operand.shape, TupleShape):
                    assert (user.op == "get-tuple-element") == (operand.op != "tuple")
            if user.op in ("while", "conditional", "opt-barrier"):
                assert all(map(is_flat_tuple, user.operands[user.op == "conditional" :]))
                assert all(is_flat_tuple(c.root) for c in user.called() if c is not user.attrs.get("condition"))


def ops(computation):
    return [i.op for i in computation.instructions if i.op != "parameter"]


def find(module, op):
    return [i for computation in module.computations for i in computation.instructions if i.op == op]
