"""A builder of one Triton function, with loops as `with` blocks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

_INDENT = "    "


def tuple_of(items: Iterable[object]) -> str:
    """The text of a Python tuple."""
    texts = [str(item) for item in items]
    return f"({', '.join(texts)}{',' * (len(texts) == 1)})"


class Function:
    """The text of a `@triton.jit` function.

    A loop joins the code around it only when it closes. Until then, what is written further out lands before it.
    """

    def __init__(self, name: str, parameters: Sequence[str]) -> None:
        self.name = name
        self._parameters = parameters
        self._bodies: list[list[str]] = [[]]  # of the function, and then of each open loop
        self._uses: Counter[str] = Counter()

    def fresh(self, stem: str) -> str:
        """A name that is not in use. Triton takes a name that a loop assigns again for one that the loop carries."""
        self._uses[stem] += 1
        return f"{stem.replace('-', '_')}{self._uses[stem] - 1}"

    def line(self, text: str) -> None:
        self._bodies[-1].append(text)

    def let(self, stem: str, expression: str) -> str:
        """Give `expression` a fresh name."""
        name = self.fresh(stem)
        self.line(f"{name} = {expression}")
        return name

    def let_all(self, stem: str, count: int, expression: str) -> list[str]:
        """Give fresh names to the `count` results of `expression`."""
        names = [self.fresh(stem) for _ in range(count)]
        self.line(f"{', '.join(names)} = {expression}")
        return names

    @contextmanager
    def loop(self, extent: int, step: int) -> Iterator[str]:
        """Loop over range(0, extent, step), giving the counter's name."""
        counter = self.fresh("start")
        self._bodies.append([])
        yield counter
        body = self._bodies.pop()
        self._bodies[-1] += [f"for {counter} in range(0, {extent}, {step}):", *(_INDENT + line for line in body)]

    @contextmanager
    def hoisted(self, loops: int) -> Iterator[None]:
        """Write inside only the outermost `loops` of the open loops."""
        inner = self._bodies[loops + 1 :]
        del self._bodies[loops + 1 :]
        yield
        self._bodies += inner

    def __str__(self) -> str:
        body = [_INDENT + line for line in self._bodies[0] or ["pass"]]
        return "\n".join(["@triton.jit", f"def {self.name}({', '.join(self._parameters)}):", *body])
