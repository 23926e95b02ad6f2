"""What an expression computes, and that it can neither get out nor run on."""

import numpy as np
import pytest

from egxla.errors import RuleError
from egxla.hlo.attributes import Attributes, Literal, Range
from egxla.hlo.shape import DType, Shape
from egxla.hlo.tensor import Tensor
from egxla.rewrite.expression import Bindings, Scope, parse_expression
from egxla.rewrite.work import Overwork

ONE = Literal.of(np.float32(1))
VALUES = {
    "x": Tensor(Shape(DType.f32, (2, 3)), ONE, "slice", Attributes(slice=(Range(0, 2), Range(1, 4)))),
    "huge": Tensor(Shape(DType.f32, (10**6, 10**6)), ONE),
    "p": (2, 0, 1),
}


def evaluate(text, **lets):
    scope = Scope({"twice": lambda n: 2 * n, "lazily": lambda items: (x for x in items)}, {*VALUES, *lets})
    compiled = {name: scope.compile(parse_expression(value)) for name, value in lets.items()}
    return scope.compile(parse_expression(text))(Bindings(VALUES, compiled))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 + 2 * 3 - 7 // 2 + 7 % 4 + 1 / 2", 7.5),
        ("0 < x.rank <= 2 and not x.size == 5", True),
        ("x.dtype == f32 and x.dtype.bytes == 4 and x.splat is not None and true", True),
        ("[*p[1:], p[-1]] + [7] * 2", (0, 1, 1, 7, 7)),
        ("[twice(n) + d for n, d in enumerate(p) if d != 0]", (2, 5)),
        ("[r.limit for r in x.slice]", (2, 4)),
        ("sorted(p) == range(3) and reversed(p) == [1, 0, 2] and prod(x.dims) == 6", True),
        ("p[0] if 5 in p else -inf", -np.inf),
        ("x.rank > 5 and x.dims[5] == 1", False),
        ("x.value[1, 2]", 1),
    ],
)
def test_it_is_python_with_lists_as_tuples(text, value):
    assert evaluate(text) == value


def test_a_let_does_not_see_the_variable_of_a_comprehension():
    assert evaluate("[first for p in [[9], [8]]]", first="p[0]") == (2, 2)


@pytest.mark.parametrize(
    "text",
    [
        *("open('f')", "eval('1')", "__import__('os')", "getattr(x, 'rank')", "x.__class__", "x._private"),
        *("x.value.tofile('f')", "(lambda: 1)()", "f'{x}'", "{1: 2}", "(y := 1)", "max(p, key=twice)", "twice"),
        *("9 ** 9", "1 << 9", "[0 for x.a in p]", "[a for a in p for b in p]"),
    ],
)
def test_it_cannot_name_other_code(text):
    with pytest.raises(RuleError):
        evaluate(text)


@pytest.mark.parametrize(
    "text", ["x.value.ctypes", "lazily(p).gi_frame", "x.attrs.replace", "'%9999999999d' % 1", "huge.value[[0, 0], [0]]"]
)
def test_it_reads_only_the_fields_of_records(text):
    with pytest.raises(TypeError):
        evaluate(text)


@pytest.mark.parametrize(
    "text",
    [
        "range(999999999999999)",
        "[0] * 999999999999",
        "[[0 for a in big] for b in big]",
        "[big] * 9999 == [big] * 9999",
        "[a in big for a in big]",
        "sum(huge.value)",
        "[*huge.value]",
        "huge.value + 1",
    ],
)
def test_its_work_is_bounded(text):
    with pytest.raises(Overwork):
        evaluate(text, big="range(9999)")


@pytest.mark.parametrize("step", ["{0} * {0}", "[{0}, {0}]"])
def test_lets_cannot_double_without_end(step):
    lets = {"a0": "3"} | {f"a{n + 1}": step.format(f"a{n}") for n in range(60)}
    with pytest.raises(Overwork):
        evaluate("a60 == 0", **lets)
