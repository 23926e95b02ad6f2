"""Small changes to a tape, each of a kind that tends to satisfy a guard or to reach its edge."""

from __future__ import annotations

import random
import re
from collections.abc import Iterable

from egxla.check.choices import Key, Tape

_ODDS = {
    **{"redraw": 6, "twins": 3, "kin": 2, "place": 1, "retype": 2},
    **{"nudge": 3, "copy": 2, "mirror": 2, "square": 2, "borrow": 2, "blend": 4},
}
_FAMILIAR = range(-2, 7)  # These are drawn often enough without being borrowed.
_QUANTITIES = ("value", "size", "lowest", "highest")


class Mutator:
    """Varies tapes with what it has learnt: the numbers that a rule mentions, and the decisions that have passed."""

    def __init__(self, rng: random.Random, text: str) -> None:
        self._rng = rng
        self._written: dict[float, None] = {}
        self._computed: dict[float, None] = {}
        self._passing: dict[Key, dict[float, None]] = {}
        self.note_numbers(map(float, re.findall(r"\b\d+\.?\d*(?:e-?\d+)?", re.sub("#.*", "", text))), ())

    def note_numbers(self, written: Iterable[float], computed: Iterable[float]) -> None:
        for pool, numbers in (self._written, written), (self._computed, computed):
            pool.update((number, None) for number in numbers if number not in _FAMILIAR)

    def note_success(self, tape: Tape) -> None:
        for key, value in tape.items():
            self._passing.setdefault(key, {})[value] = None

    def vary(self, tape: Tape) -> Tape:
        varied = dict(tape)
        for change in self._rng.choices(list(_ODDS), list(_ODDS.values()), k=self._rng.choice((1, 1, 2, 2, 3, 5))):
            if varied:
                self._change(varied, change)
        return varied

    def _change(self, tape: dict[Key, float], change: str) -> None:
        """A decision that is deleted is drawn anew."""
        rng, keys = self._rng, list(tape)
        key = rng.choice(keys)
        kin = [other for other in keys if other.kind == key.kind]
        twins = [other for other in kin if other.position == key.position]
        match change:
            case "nudge":
                tape.update(dict.fromkeys(rng.choice(([key], twins)), tape[key] + rng.choice((-1, 1, 1))))
            case "copy":
                value = tape[rng.choice(rng.choice((kin, keys)))]
                tape[key] = -value if key.kind == "value" and rng.random() < 0.3 else value
            case "mirror":  # Every op decides this kind of thing as this one does.
                model = {other.position: tape[other] for other in kin if other.place == key.place}
                tape.update((other, model[other.position]) for other in kin if other.position in model)
            case "square":  # With all sizes equal, shapes give no mistake away, and only the elements can.
                tape.update(dict.fromkeys((other for other in keys if other.kind == "size"), rng.choice((2, 2, 3))))
            case "borrow" if numbers := list(rng.choice((self._written, self._computed)) or self._written):
                key = rng.choice([other for other in keys if other.kind in _QUANTITIES] or keys)
                tape[key] = rng.choice(numbers) + rng.choice((0, 0, 0, 1, -1))
            case "blend" if self._passing:  # Edges that have been reached one at a time, now together.
                for key in rng.sample(keys, rng.randint(1, len(keys)) // 2):
                    tape[key] = rng.choice(list(self._passing.get(key) or [tape[key]]))
            case _:
                groups = {
                    "twins": twins,
                    "kin": kin,
                    "place": [other for other in keys if other.place == key.place],
                    "retype": [other for other in keys if other.kind == "type"],
                }
                for forgotten in groups.get(change, [key]):
                    del tape[forgotten]
