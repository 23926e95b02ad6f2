"""How far a rule got, on the way from its file to the result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from egxla.errors import OptionError, suggestion
from egxla.hlo.module import Module
from egxla.options import Options
from egxla.report.absence import has_op, smallest_absent
from egxla.report.forcing import Forced, forced_programs
from egxla.report.study import Study
from egxla.rewrite.egraph import Activity
from egxla.rewrite.expression import Bindings
from egxla.rewrite.pattern import Match, outline
from egxla.rewrite.rule import ALLOWED_TAGS, Egg, Fuse, Rewrite, Rule, Share, false_guard
from egxla.rewrite.saturate import BUDGETS


class Finding(NamedTuple):
    """A stage at which a rule ended, and what happened there. If it lost on price, `forced` has the times."""

    stage: str
    text: str
    forced: Forced | None = None


def why_not(module: Module, options: Options, name: str) -> list[Finding]:
    """What became of the rule `name`. It may end differently in different places: the furthest stage comes first."""
    variants = [rule for rule in options.rules if rule.name == name]
    if not variants:
        known = {rule.name for rule in (*options.rules, *options.unused)}
        if name not in known:
            raise OptionError(f"there is no rule {name!r}{suggestion(name, sorted(known))}")
        return [Finding("disabled", "the option 'disable' names it" if options.effort else "effort 0 runs no rules")]
    if isinstance(variants[0], Share):
        return [_sharing(module, options, variants[0])]
    study = Study.of(module, options)
    activity = study.activity(name)
    return list(_stages(study, variants[0], activity) if activity else ()) or [_no_match(study, variants)]


def _stages(study: Study, rule: Rule, activity: Activity) -> Iterator[Finding]:
    if rule.name in study.optimized.rules:
        yield Finding("used", "it is behind the result")
    elif activity.fired and isinstance(rule, Fuse):
        yield Finding("not chosen", "no kernel that needs it was both possible for the back end and cheaper")
    elif activity.fired and not (activity.stopped and not _derived(study, rule)):
        yield _priced(study, rule)
    if activity.stopped:
        yield Finding("stopped", activity.stopped)
    if activity.gated and isinstance(rule, Rewrite):
        tags = " and ".join(sorted(rule.inexact - ALLOWED_TAGS[study.options.numerics]))
        mode = next(mode for mode, allowed in ALLOWED_TAGS.items() if rule.inexact <= allowed)
        yield Finding(
            "gated", f"it is tagged {tags}, which numerics {study.options.numerics!r} forbids and {mode!r} allows"
        )
    if activity.refused:
        yield Finding("guard false", activity.refusal[1])
    if activity.mismatched:
        yield Finding("mismatch", activity.mismatch)


def _derived(study: Study, rule: Rule) -> bool:
    found = (ds for solved in study.computations for ds in solved.egraph.derivations.values())
    return any(derivation.rule == rule.name for derivations in found for derivation in derivations)


def _priced(study: Study, rule: Rule) -> Finding:
    if isinstance(rule, Egg) and not rule.roots:
        return Finding("fired", "it only adds to its file's tables, which provenance does not follow")
    trials = (forced for solved in study.computations for forced in forced_programs(solved, rule.name))
    best = min(trials, key=lambda forced: forced.added, default=None)
    if best is None:
        return Finding("not needed", "it fired, but what it found is there without it, or no program can use it")
    where = f" at {best.place.place}" if best.place else ""
    if best.added < 0:
        return Finding("missed", f"using it{where} is cheaper, and a higher effort may find that", best)
    return Finding("dearer" if best.added else "no cheaper", f"it fired{where}, but the cost model sees no gain", best)


def _no_match(study: Study, variants: Sequence[Rule]) -> Finding:
    egraphs, rule = [solved.egraph for solved in study.computations], variants[0]
    if isinstance(rule, Egg):
        ops = [constructor.op for constructor, _ in rule.nodes if not has_op(constructor.op, egraphs)]
        return Finding("no match", f"the program has no {ops[0]}" if ops else "its facts never hold together")
    absent = [smallest_absent(each.patterns, egraphs) for each in variants if isinstance(each, Rewrite | Fuse)]
    if all(absent):
        ops = [part.op for part in absent if isinstance(part, Match) and not has_op(part.op, egraphs)]
        nested = [outline(part) for part in absent if part and not (isinstance(part, Match) and part.op in ops)]
        lacks = list(dict.fromkeys(nested or ops))
        return Finding("no match", f"the program has no {' or '.join(lacks[:4])}{' or the like' * (len(lacks) > 4)}")
    if isinstance(rule, Rewrite) and rule.grows and not BUDGETS[study.options.effort].growing_rounds:
        return Finding("not run", f"it grows the graph, and no such rule runs at effort {study.options.effort}")
    if study.activity(rule.name) is None:
        return Finding("not run", "the budget ended before its turn came")
    text = "its ops are there, but not with one value wherever it repeats a variable"
    late = isinstance(rule, Rewrite) and rule.grows
    return Finding("no match", f"{text}, or only at constants{', or only after its rounds' * bool(late)}")


def _sharing(module: Module, options: Options, rule: Share) -> Finding:
    """Extraction keeps no record of a sharing rule, so it is given one whose guard does."""
    answers: list[tuple[int, str] | None] = []

    def noting(bindings: Bindings) -> bool:
        answers.append(false_guard(rule, bindings))
        return answers[-1] is None

    rules = [replace(rule, guards=(noting,)) if each is rule else each for each in options.rules]
    if rule.name in Study.of(module, replace(options, rules=rules)).optimized.rules:
        return Finding("used", "it is behind the result")
    if None in answers:
        return Finding("not chosen", "no merge that it allows was both possible and cheaper")
    if answers:
        return Finding("guard false", max(filter(None, answers))[1])
    return Finding("no match", "no two kernels of its contexts touch one array, or an earlier rule spoke for them")
