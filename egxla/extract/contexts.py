"""Whether the fusion rules let some nodes form one kernel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from egxla.extract.graph import Node, is_one_op
from egxla.rewrite.egraph import CONTEXTS, SAME, Fusibility


class Legality(NamedTuple):
    """Why a kernel is allowed."""

    contexts: tuple[str, ...]  # of each result; none for a lone op that no rule speaks of
    rules: frozenset[str]  # the rules that join its ops


NO_RULE = Legality((), frozenset())
"""Every op may be a kernel of its own."""


def check_contexts(results: Sequence[Node], members: Sequence[Node]) -> Legality | None:
    """Find a context for each result in which every member, given operands first, may be computed."""
    within: dict[Node, dict[str, Fusibility]] = {}  # the contexts in which each may be computed for a user, and why

    def fits(node: Node, rule: Fusibility, context: str) -> bool:
        wanted = zip(node.operands, rule.operands, strict=True)
        return all(x not in within or (context if want == SAME else want) in within[x] for x, want in wanted)

    for node in members:
        within[node] = {c: rule for rule in reversed(node.fusibility) for c in rule.into if fits(node, rule, c)}

    pending: list[tuple[Node, Fusibility, str]] = []
    for node in results:
        starts = (
            (node, rule, c) for c in CONTEXTS for rule in node.fusibility if c in rule.starts and fits(node, rule, c)
        )
        if (start := next(starts, None)) is None:
            return NO_RULE if is_one_op(members) else None
        pending.append(start)
    contexts = tuple(context for _, _, context in pending)

    seen = set(pending)
    while pending:
        node, rule, context = pending.pop()
        for x, want in zip(node.operands, rule.operands, strict=True):
            inner = context if want == SAME else want
            if x in within and (step := (x, within[x][inner], inner)) not in seen:
                seen.add(step)
                pending.append(step)
    return Legality(contexts, frozenset(rule.rule for _, rule, _ in seen if len(members) > 1))
