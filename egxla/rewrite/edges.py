"""Which ops feed which, somewhere in the e-graph. A pattern that needs any other edge cannot match yet."""

from __future__ import annotations

from egxla.rewrite.egraph import Numbering
from egxla.rewrite.store import Store

_SCHEMA = """
(relation Is (T i64))
(relation Feeds (T i64))
(relation Edge (i64 i64))
(ruleset nodes)
(ruleset edges)
(rule ((Feeds class user) (Is class operand)) ((Edge user operand)) :ruleset edges)
"""


class Edges:
    """Keeps `found`, the pairs of a user's op and its operand's, by having egglog join each class's uses and nodes."""

    def __init__(self, store: Store) -> None:
        self._store, self._ops, self._watched = store, Numbering[str](), 0
        self.found: set[tuple[str, str]] = set()
        store.database.declare(_SCHEMA)

    def update(self) -> None:
        database, constructors = self._store.database, list(self._store.constructors)
        for constructor in constructors[self._watched :]:
            op, operands = self._ops(constructor.op), [f"x{n}" for n in range(constructor.arity)]
            actions = " ".join([f"(Is class {op})", *(f"(Feeds {x} {op})" for x in operands)])
            database.declare(f"(rule ((= class ({constructor} h {' '.join(operands)}))) ({actions}) :ruleset nodes)")
        self._watched = len(constructors)
        database.step("nodes")
        if database.step("edges").changed:
            self.found = {(self._ops.values[user], self._ops.values[x]) for user, x in database.rows("Edge")}
