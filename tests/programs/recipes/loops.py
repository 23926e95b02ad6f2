"""Loops with something for the loop passes to find, and near misses that they must leave alone."""

from egxla.hlo.shape import DType

from .control import grow, nested
from .elementwise import chain

COUNTERS = [
    # type, first, step, the test of the counter against the bound, bound
    *((DType.s32, 0, 1, "LT", trips) for trips in (0, 1, 2, 3, 3, 4)),
    (DType.s32, 3, -1, "GE", 1),
    (DType.s64, -2, 2, "NE", 4),
    (DType.s32, 5, 1, "EQ", 5),
    (DType.u32, 3, -1, "GT", 0),
    (DType.s8, 125, 1, "GT", 0),  # These end only by wrapping around.
    (DType.u8, 200, 100, "LT", 240),
    (DType.u8, 1, -1, "LE", 1),
]


def counted_loop(draft):
    """As a `fori_loop`, it counts twice. Its `twin` starts as `x` does, and may or may not go on to."""
    dtype, first, step, direction, bound = draft.rng.choice(COUNTERS)
    x = draft.pick()
    fixed = draft.splat(draft.rng.randint(0, 2), x.array) if draft.chance(3) else draft.like(x.array)
    limit = draft.scalar(bound, dtype)
    if draft.chance(3):
        limit = draft.emit("opt-barrier", limit)
    state = draft.emit("tuple", draft.scalar(first, dtype), draft.scalar(first, dtype), limit, fixed, x, x)

    test = nested(draft, state)
    counter, _, limit, *_ = test.elements(test.parameters[0])
    limit = test.emit("maximum", limit, limit) if draft.chance(2) else limit
    condition = test.computation(test.emit("compare", counter, limit, direction=direction))

    body = nested(draft, state)
    counter, index, limit, fixed, value, twin = body.elements(body.parameters[0])
    invariant = body.fit(grow(body, [fixed]), x.array)
    varying = body.emit("broadcast", body.convert(index, x.array.dtype), shape=x.shape, dimensions=())
    term = body.emit("minimum", invariant, varying) if draft.chance(3) else invariant
    value, twin = (body.emit("add", carry, term) for carry in (value, twin))
    twin = chain(body, twin) if draft.chance(3) else twin
    counters = [body.emit("add", carry, body.scalar(step, dtype)) for carry in (counter, index)]
    root = body.emit("tuple", *counters, limit, fixed, value, twin)

    results = draft.elements(draft.emit("while", state, condition=condition, body=body.computation(root)))
    return [*draft.subset(results[1:5]), results[5]]


WEIGHTS = {counted_loop: 5}
