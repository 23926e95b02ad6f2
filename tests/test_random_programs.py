"""Whatever the program, the optimizer and the CPU back end keep its meaning."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from programs import Family, programs

import egxla
from egxla.reference import evaluate

NUMERICS = st.sampled_from(["default", "strict"])

pytestmark = pytest.mark.parametrize("family", Family, ids=lambda family: family.value)


@given(data=st.data(), numerics=NUMERICS)
def test_optimized_modules_equal_the_reference(family, data, numerics):
    program = data.draw(programs(family))
    optimized = egxla.optimize(program.module, numerics=numerics)
    program.check(evaluate(optimized, program.inputs), numerics)


@given(data=st.data(), numerics=NUMERICS)
def test_compiled_code_equals_the_reference(family, data, numerics):
    program = data.draw(programs(family))
    executable = egxla.compile(program.module, backend="cpu", numerics=numerics, cache=False)
    inputs = [array.copy() for array in program.inputs]
    program.check(executable(*inputs), numerics)
    assert [array.tobytes() for array in inputs] == [array.tobytes() for array in program.inputs]
