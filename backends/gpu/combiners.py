"""A reduction's combiner as a Triton function, and what a reduction puts in the lanes that it must skip."""

from __future__ import annotations

from egxla.hlo.attributes import Literal

from ..kernel.block import Apply, Argument, Combiner, Constant, Reduce, Value
from .arithmetic import elementwise, literal
from .source import Function


def padding(reduce: Reduce) -> Value | None:
    """A value that can be combined in any number of times without changing the result, if one is known."""
    init, dtype = reduce.inits[0], reduce.dtype
    match reduce.combiner.op:
        case "maximum" | "minimum" | "and" | "or":
            return init
        case "add" if isinstance(init, Constant) and not init.literal.array:
            return init
        case "add" | "xor":
            return Constant(dtype, Literal.scalar(-0.0, dtype))  # -0 + +0 is +0, so +0 would not do.
        case "multiply":
            return Constant(dtype, Literal.scalar(1, dtype))
    return None


def combiner_function(combiner: Combiner, name: str, flagged: bool) -> Function:
    """The function that `tl.reduce` takes.

    If `flagged`, each side ends with a flag that says whether it holds anything, which stands in for padding.
    """
    count = len(combiner.results)
    a, b = ([f"{side}{n}" for n in range(count)] for side in "ab")
    f = Function(name, [*a, "has_a", *b, "has_b"] if flagged else [*a, *b])
    names: dict[Value, str] = {}
    for value in combiner.values:
        match value:
            case Argument():
                names[value] = (a + b)[value.position]
            case Constant():
                names[value] = f.let("constant", literal(value.literal))
            case Apply():
                names[value] = f.let(value.op, elementwise(value, [names[x] for x in value.operands]))
    results = [names[result] for result in combiner.results]
    if flagged:
        sides = zip(results, a, b, strict=True)
        results = [f.let("kept", f"tl.where(has_a, tl.where(has_b, {both}, {x}), {y})") for both, x, y in sides]
        results.append("has_a | has_b")
    f.line(f"return {', '.join(results)}")
    return f
