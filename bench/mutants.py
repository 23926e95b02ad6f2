"""How many wrong rules `egxla check` catches: break each built-in rewrite in small ways, and check the result.

    python -m bench.mutants [--rule GLOB] [--examples N] [--seed N] [--verbose]

A mutant that is still a sound rule cannot be caught. It is left out of the rate only for a reason. Either its form
shows one: it swaps equal operands or those of a commutative op, or drops a tag that another covers. Or else
equivalent_mutants.yaml gives one. Mutants that do not load or that never match are counted apart.
"""

from __future__ import annotations

import argparse
import ast
import copy
import fnmatch
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from egxla.check.rewrites import Examination
from egxla.errors import RuleError
from egxla.hlo.attributes import DimLabels, Padding, Range, WindowDim
from egxla.hlo.ops import GROUPS, OPS
from egxla.plugins import find_rules
from egxla.rewrite.pattern import parse_term
from egxla.rewrite.rule import Rewrite

GOAL = 0.95
LABELS = Path(__file__).with_name("equivalent_mutants.yaml")

WRONG, RAISED, MISSED = "caught: wrong result", "caught: raised", "missed"
PLAINLY_EQUAL, LABELLED, UNMATCHED, UNLOADED = "equivalent: by form", "equivalent: labelled", "never matched", "no load"

Entry = dict[str, Any]


class Mutant(NamedTuple):
    kind: str
    change: str
    entry: Entry
    equivalent: bool = False  # by its form

    @property
    def name(self) -> str:
        return f"{self.entry['rule']}: {self.change}"


def shifted(value: Any) -> Any:
    """An attribute that is off by one, and if possible leaves the shape as it was. Mutants call this helper."""
    match value:
        case bool():
            return not value
        case int():
            return value + 1
        case "EQ" | "NE" | "LT" | "LE" | "GT" | "GE":
            return {"EQ": "LE", "LE": "LT", "LT": "NE", "NE": "GT", "GT": "GE", "GE": "EQ"}[value]
        case DimLabels():
            return value._replace(input_batch=value.input_feature, input_feature=value.input_batch)
        case (Padding() | WindowDim() as first, *rest):
            return (first._replace(low=first.low + 1, high=first.high - 1), *rest)
        case (Range() as first, *rest):
            return (first._replace(start=first.start + 1, limit=first.limit + 1), *rest)
        case (int(), _, *_) if sorted(value) == list(range(len(value))):
            return (*value[1:], value[0])
        case (int() as first, *rest):
            return (first + 1, *rest)
    return value


def _can_shift(keyword: ast.keyword) -> bool:
    """Not what is no attribute, has no neighbour, or is a hint that changes no result; nor an empty list."""
    fixed = None, "shape", "dtype", "type", "to_apply", "operand_precision", "is_associative"
    return keyword.arg not in fixed and ast.unparse(keyword.value) not in ("[]", "()")


_NORMAL_FORMS = {"slice": "as_ranges", "padding": "as_padding", "window": "as_window"}


def as_ranges(value: Any) -> Any:
    return OPS["slice"].attribute("slice").syntax.normalize(value)


def as_padding(value: Any) -> Any:
    return OPS["pad"].attribute("padding").syntax.normalize(value)


def as_window(value: Any) -> Any:
    return OPS["convolution"].attribute("window").syntax.normalize(value)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _ops(entry: Entry, node: ast.AST) -> list[str]:
    """The ops that a call may stand for. None, if it calls a helper."""
    if not isinstance(node, ast.Call):
        return []
    name = ast.unparse(node.func)
    words = [str(word).rstrip("_").replace("_", "-") for word in _listed(entry.get("for", {}).get(name, name))]
    return [
        op
        for word in words
        for op in (GROUPS.get(word, ()) if name in entry.get("for", {}) else ()) or [word]
        if op in OPS
    ]


def _terms(entry: Entry, keys: tuple[str, ...]) -> Iterator[tuple[str, Entry, Any, Any]]:
    """For each text under these keys: its name, a copy of the entry, and where in the copy the text stands."""
    for key in keys:
        value = entry.get(key, [])
        for at in value if isinstance(value, dict) else range(len(_listed(value))):
            copied = copy.deepcopy(entry)
            copied[key] = copied[key] if isinstance(value, dict) else _listed(copied[key])
            yield str(at) if isinstance(value, dict) else key, copied, copied[key], at


def _edits(entry: Entry, keys: tuple[str, ...]) -> Iterator[tuple[str, ast.AST, Any]]:
    """Each node of each text, in a tree of its own, with the function that makes an entry of the tree once changed."""
    for place, copied, holder, at in _terms(entry, keys):
        text = str(holder[at])
        for number in range(len(list(ast.walk(parse_term(text))))):
            tree = copy.deepcopy(parse_term(text))  # The loader shares the trees of equal texts.

            def finish(tree: ast.expr = tree, holder: Any = holder, at: Any = at, copied: Entry = copied) -> Entry:
                holder[at] = ast.unparse(tree)
                return copy.deepcopy(copied)

            yield place, list(ast.walk(tree))[number], finish


def _swaps(entry: Entry) -> Iterator[Mutant]:
    for place, call, finish in _edits(entry, ("match", "let", "to")):
        if isinstance(call, ast.Call) and (ops := _ops(entry, call)):
            for n in range(len(call.args) - 1):
                a, b = call.args[n : n + 2]
                if ops != ["concatenate"] and ast.Starred in (type(a), type(b)):
                    continue  # Elsewhere `*xs` is a list of another sort, such as start indices.
                call.args[n : n + 2] = b, a
                is_equal = ast.unparse(a) == ast.unparse(b) or set(ops) <= set(GROUPS["commutative"])
                change = f"swap operands {n} and {n + 1} of {ast.unparse(call.func).rstrip('_')} in {place}"
                yield Mutant("swap operands", change, finish(), is_equal)
                call.args[n : n + 2] = a, b


def _shifts(entry: Entry) -> Iterator[Mutant]:
    for place, call, finish in _edits(entry, ("let", "to")):
        if isinstance(call, ast.Call) and _ops(entry, call):
            for keyword in (keyword for keyword in call.keywords if _can_shift(keyword)):
                old = keyword.value
                keyword.value = parse_term(f"shifted({_NORMAL_FORMS.get(str(keyword.arg), '')}({ast.unparse(old)}))")
                yield Mutant(
                    "shift an attribute", f"shift {keyword.arg} of {ast.unparse(call.func)} in {place}", finish()
                )
                keyword.value = old
        elif isinstance(call, ast.Call) and ast.unparse(call.func) == "splat":
            call.args[0] = parse_term(f"({ast.unparse(call.args[0])}) + 1")
            yield Mutant("shift a constant", f"add 1 to a splat in {place}", finish())


def _drops(entry: Entry) -> Iterator[Mutant]:
    trees = [parse_term(str(text)) for text in _listed(entry.get("when"))]
    chains = [
        tree.values if isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And) else [tree] for tree in trees
    ]
    guards = [ast.unparse(conjunct) for chain in chains for conjunct in chain]
    for guard in guards:
        yield Mutant("drop a guard", f"drop {guard}", entry | {"when": [other for other in guards if other != guard]})
    for tag in (tags := _listed(entry.get("inexact"))):
        others = [other for other in tags if other != tag]
        # Every other tag bounds a distance, and the two zeros are no distance apart.
        yield Mutant(
            "drop a tag", f"drop the tag {tag}", entry | {"inexact": others}, tag == "signed-zero" and bool(others)
        )


def _mutants(glob: str) -> Iterator[Mutant]:
    seen = Counter[str]()
    for path in sorted(Path(str(files("egxla.rules"))).rglob("*.yaml")):
        for entry in (entry for document in yaml.load_all(path.read_text(), yaml.BaseLoader) for entry in document):
            if "match" in entry and fnmatch.fnmatch(entry["rule"], glob):
                for mutant in (*_swaps(entry), *_drops(entry), *_shifts(entry)):
                    seen[mutant.name] += 1
                    count = seen[mutant.name]
                    yield mutant if count == 1 else mutant._replace(change=f"{mutant.change} ({count})")


def _fate(mutant: Mutant, file: Path, examples: int, seed: int) -> str:
    if mutant.equivalent:
        return PLAINLY_EQUAL
    file.write_text(yaml.safe_dump([mutant.entry | {"rule": "mutant"}], sort_keys=False))
    try:
        rules = find_rules([file], [__file__] if mutant.kind == "shift an attribute" else [])
    except RuleError as error:
        print(error, file=sys.stderr)
        return UNLOADED
    try:
        examination = Examination([x for x in rules if isinstance(x, Rewrite) and x.name == "mutant"], examples, seed)
    except RuleError:
        return RAISED
    if examination.failure:
        return RAISED if examination.failure.error else WRONG
    return MISSED if examination.examples else UNMATCHED


def _show(counts: Counter[tuple[str, str]]) -> None:
    kinds = list(dict.fromkeys(kind for kind, _ in counts))
    print(f"\n{'':22}" + "".join(f"{kind:>20}" for kind in (*kinds, "all")))
    for fate in WRONG, RAISED, MISSED, PLAINLY_EQUAL, LABELLED, UNMATCHED, UNLOADED:
        row = [counts[kind, fate] for kind in kinds]
        print(f"{fate:22}" + "".join(f"{count:20}" for count in (*row, sum(row))))


def _main() -> int:
    parser = argparse.ArgumentParser(description="Count the mutants of the built-in rules that the checker catches.")
    parser.add_argument("--rule", default="*", metavar="GLOB")
    parser.add_argument("--examples", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="list every mutant, not only those that got through")
    options = parser.parse_args()

    labelled = {name for group in yaml.safe_load(LABELS.read_text()) for name in group["mutants"]}
    counts, mislabelled = Counter[tuple[str, str]](), []
    with tempfile.TemporaryDirectory() as folder:
        for mutant in _mutants(options.rule):
            fate = _fate(mutant, Path(folder, "mutant.yaml"), options.examples, options.seed)
            if mutant.name in labelled and fate in (WRONG, RAISED):
                mislabelled.append(mutant.name)
            fate = LABELLED if mutant.name in labelled and fate == MISSED else fate
            counts[mutant.kind, fate] += 1
            if options.verbose or fate in (MISSED, UNMATCHED, UNLOADED):
                print(f"{fate:22}{mutant.name}", flush=True)
    _show(counts)
    for name in mislabelled:
        print(f"labelled equivalent, but caught: {name}")
    caught, missed = (
        sum(n for (_, fate), n in counts.items() if fate in fates) for fates in ((WRONG, RAISED), (MISSED,))
    )
    rate = caught / max(caught + missed, 1)
    print(
        f"\ncaught {caught} of {caught + missed}: {rate:.1%} (goal {GOAL:.0%}), in {time.process_time():.0f} s of CPU"
    )
    return int(rate < GOAL or bool(mislabelled))


if __name__ == "__main__":
    sys.exit(_main())
