"""Checking a compiled module against the reference: inputs worth running it on, and what counts as agreeing."""

from egxla.check.agreement import Agreement, compare
from egxla.check.inputs import random_arguments

__all__ = ["Agreement", "compare", "random_arguments"]
