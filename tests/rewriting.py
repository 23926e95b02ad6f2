"""Saturate a few lines of HLO under a few rules, and none of the built-in ones but folding."""

import ast
import textwrap

import egxla
from egxla.plugins import find_helpers
from egxla.rewrite.folding import FOLDS
from egxla.rewrite.loader import load_rules
from egxla.rewrite.saturate import BUDGETS, saturate


def load(text, file="mine.yaml", **helpers):
    content = text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode()
    return load_rules([(file, content)], find_helpers([]) | helpers)


def module(body):
    """A module of the instructions in `body`, which `;` may part. The last is the root."""
    lines = [line.strip() for line in body.replace(";", "\n").splitlines() if line.strip()]
    return egxla.parse("\n".join(["HloModule m", "ENTRY main {", *lines[:-1], f"ROOT {lines[-1]}", "}"]))


class Saturated:
    def __init__(self, rules, body, numerics="default", budget=BUDGETS[2], file="mine.yaml", **helpers):
        entry = module(body).entry
        self.egraph = saturate(entry.instructions, [*FOLDS, *load(rules, file, **helpers)], numerics, budget)
        self.activity = self.egraph.activity
        self.classes = {instruction.name: eclass for instruction, (eclass, _) in self.egraph.inputs.items()}
        self.root = self.egraph.inputs[entry.root][0]

    def equals(self, term, name=None):
        """Whether the root, or `name`, is known to be a term such as `add(x, 2)`, in which a number is a splat."""
        return self._holds(self.classes[name] if name else self.root, ast.parse(term, mode="eval").body)

    def heads(self, op):
        return [
            self.egraph.heads[node.head]
            for node in self.egraph.classes[self.root]
            if self.egraph.heads[node.head].op == op
        ]

    def _holds(self, eclass, term):
        if isinstance(term, ast.Name):
            return self.classes[term.id] == eclass
        for node in self.egraph.classes[eclass]:
            head = self.egraph.heads[node.head]
            if not isinstance(term, ast.Call):
                if head.op == "constant" and head.attrs.literal.array.tolist() == ast.literal_eval(term):
                    return True
            elif (head.op, len(node.operands)) == (term.func.id.strip("_").replace("_", "-"), len(term.args)) and all(
                map(self._holds, node.operands, term.args)
            ):
                return True
        return False
