import warnings

import pytest

from egxla.hlo.parser import parse
from egxla.reference import evaluate

COMPUTATIONS = """
add { a = s32[] parameter(0)  b = s32[] parameter(1)  ROOT r = s32[] add(a, b) }
ge { a = s32[] parameter(0)  b = s32[] parameter(1)  ROOT r = pred[] compare(a, b), direction=GE }
"""


@pytest.fixture
def run():
    """Evaluate the lines of an entry computation, with any NumPy warning an error."""

    def run(entry, *arguments, computations=""):
        module = parse(f"HloModule test\n{COMPUTATIONS}\n{computations}\nENTRY main {{\n{entry}\n}}")
        with warnings.catch_warnings(action="error"):
            return evaluate(module, arguments)

    return run
