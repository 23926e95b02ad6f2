"""Which rewrites lead from a computation to the program that was chosen for it."""

from __future__ import annotations

from collections.abc import Mapping

from egxla.rewrite.egraph import EGraph, ENode


def rules_behind(egraph: EGraph, program: Mapping[int, ENode]) -> set[str]:
    """The rules that lead, in each class of `program`, to the node that it uses."""
    rules, given = set(), {node for _, node in egraph.inputs.values()}
    for eclass, node in program.items():
        derivations = egraph.derivations.get(eclass, ())
        steps = [d for d in derivations if d.target is None or (d.target == node.head and node not in given)]
        for step in steps:
            rules.add(step.rule)
            steps += [d for d in derivations if d.target == step.source and d not in steps]
    return rules
