"""Whatever the program, the optimizer and the CPU back end keep its meaning."""

import pytest
from hypothesis import given, settings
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


class FuseEverything:
    """Under this model any fusion pays, so kernels form that a sane one would never ask the back end for."""

    def seconds(self, kernel, plan, device):
        return 1 + 1e-3 / plan.threads


@settings(max_examples=settings().max_examples // 3)
@given(data=st.data())
def test_the_cost_model_cannot_change_the_answer(family, data):
    program = data.draw(programs(family))
    program.check(egxla.compile(program.module, cost_model=FuseEverything(), threads=3)(*program.inputs))
