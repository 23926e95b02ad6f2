"""Every built-in rule passes `egxla check`: on few examples, or on many with `--hypothesis-profile=long`."""

import pytest
from hypothesis import settings

from egxla.check import assert_sound
from egxla.check.library import Library


@pytest.mark.parametrize("name", Library.of([]).variants)
def test_rule_is_sound(name):
    assert_sound(rules=[name], examples=settings().max_examples // 3)


def test_a_constant_that_is_no_real_number_does_not_refute_a_real_rule():
    assert_sound(rules=["log-of-power"], examples=200, seed=1)  # This draws log(1 ** inf), which is not inf * log(1).
