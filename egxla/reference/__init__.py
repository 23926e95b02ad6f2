"""What each op means, in NumPy: the oracle that compiled code is held to, and the constant folder."""

from egxla.reference.interpreter import apply, evaluate
from egxla.reference.value import Value, flatten

__all__ = ["Value", "apply", "evaluate", "flatten"]
