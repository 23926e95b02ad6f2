"""One choice from the e-graph, as a graph of nodes that may be fused."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from egxla.hlo.fusion import UPDATES
from egxla.hlo.module import Instruction
from egxla.hlo.ops import OPS
from egxla.hlo.shape import Shape, TupleShape
from egxla.rewrite.egraph import EGraph, ENode, Fusibility, Head
from egxla.rewrite.schema import Numbering

Form = tuple[Head, Head | None, tuple[Fusibility, ...]]


@dataclass(eq=False, slots=True)
class Node:
    """An op applied to other nodes.

    One result of a variadic op, such as a reduce, is a single node: `head` picks it from `inner`, and the operands
    are `inner`'s. So whatever a kernel reads or writes is an array.
    """

    number: int  # its place in a topological order
    head: Head
    inner: Head | None
    operands: tuple[Node, ...]
    fusibility: tuple[Fusibility, ...]
    form: int  # equal for nodes that differ only in their operands
    origin: Instruction | None  # an instruction of the input that has its value

    def __hash__(self) -> int:
        return self.number  # so that the order of a set is the same on each run

    @property
    def array(self) -> Shape:
        assert isinstance(self.head.shape, Shape)
        return self.head.shape

    @property
    def is_computed(self) -> bool:
        """Whether it takes a kernel, or a part of one."""
        return self.inner is not None or is_computed(self.head)

    @property
    def updates(self) -> bool:
        return self.head.op in UPDATES


def is_computed(head: Head) -> bool:
    if head.op == "constant":
        return not head.attrs.literal.shape.dims
    return head.op != "parameter" and not OPS[head.op].takes_tuples


class Nodes:
    """Makes the nodes of the choices from one e-graph."""

    def __init__(self, egraph: EGraph, forms: Numbering[Form]) -> None:
        self._egraph, self._forms = egraph, forms
        self._known: dict[tuple[ENode, ENode], tuple[Form, int]] = {}
        self.origins = {eclass: instruction for instruction, (eclass, _) in reversed(list(egraph.inputs.items()))}

    def make(self, number: int, enode: ENode, source: ENode, operands: tuple[Node, ...], eclass: int = -1) -> Node:
        """The node for `enode`, which is `source` itself or picks one of its results."""
        if (enode, source) not in self._known:
            heads = self._egraph.heads
            inner = None if source is enode else heads[source.head]
            form = heads[enode.head], inner, tuple(self._egraph.fusibility.get(source, ()))
            self._known[enode, source] = form, self._forms(form)
        (head, inner, fusibility), form_number = self._known[enode, source]
        return Node(number, head, inner, operands, fusibility, form_number, self.origins.get(eclass))

    def graph(self, choice: Mapping[int, ENode], order: Sequence[int]) -> list[Node]:
        """The nodes of the classes in `order`, which has operands first."""
        heads, nodes = self._egraph.heads, dict[int, Node]()
        variadic = {c for c in order if isinstance((h := heads[choice[c].head]).shape, TupleShape) and is_computed(h)}
        for eclass in order:
            if eclass not in variadic:
                enode = source = choice[eclass]
                if enode.operands and enode.operands[0] in variadic:
                    source = choice[enode.operands[0]]
                nodes[eclass] = self.make(len(nodes), enode, source, tuple([nodes[x] for x in source.operands]), eclass)
        return list(nodes.values())
