"""Every built-in rule passes `egxla check`: on few examples, or on many with `--hypothesis-profile=long`."""

import pytest
from hypothesis import settings

from egxla.check import assert_sound
from egxla.check.library import Library


@pytest.mark.parametrize("name", Library.of([]).variants)
def test_rule_is_sound(name):
    assert_sound(rules=[name], examples=settings().max_examples // 3)
