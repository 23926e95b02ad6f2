"""Testing against the reference: rules from their patterns alone, two modules, or a compiled one.

The names here are public, for use in other projects' tests. docs/checking.md describes them.
"""

from egxla.check.agreement import Agreement, compare
from egxla.check.inputs import random_arguments
from egxla.check.modules import assert_equivalent, check_equivalence
from egxla.check.report import Outcome, Report
from egxla.check.rules import assert_sound, check_rules
from egxla.check.strategies import arguments, hostile_arrays, rule_examples

__all__ = [
    "Agreement",
    "Outcome",
    "Report",
    "arguments",
    "assert_equivalent",
    "assert_sound",
    "check_equivalence",
    "check_rules",
    "compare",
    "hostile_arrays",
    "random_arguments",
    "rule_examples",
]
