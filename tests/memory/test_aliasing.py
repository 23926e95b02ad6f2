from fused_modules import arguments_for, random_module
from hypothesis import given, settings
from hypothesis import strategies as st
from thunk_interpreter import run_checked


@settings(max_examples=max(300, settings().max_examples), derandomize=True)
@given(st.randoms(use_true_random=True))
def test_random_programs_run_on_bytes_as_the_reference_says(random):
    module = random_module(random)
    run_checked(module, arguments_for(module))
