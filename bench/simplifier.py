"""How often XLA's simplifier alone ends cheaper than our rules, on the yardstick and a corpus rich in redundancy.

Both results are fused by our fusion rules and priced by our cost model for one fixed device, XLA's with no algebra or
layout rule. XLA wins where its result is over 1% cheaper, unless hostile inputs show that result to be wrong.
"""

from __future__ import annotations

import argparse
import enum
import os
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import egxla
from egxla.compiler import optimize_recorded
from egxla.hlo.builder import build
from egxla.hlo.module import Computation, Module
from egxla.passes.inlining import inline_calls
from egxla.passes.sharing import share_computations

from . import corpus, xla
from .soundness import refutation
from .workers import Failure, isolated_map, positive, seed_range

MARGIN = 0.01
LIMIT = 0.02
TIMEOUT = 600


class Outcome(enum.Enum):
    XLA = "XLA cheaper"
    UNSOUND = "XLA cheaper, but unsound"
    OURS = "ours cheaper"
    TIE = "tie"
    UNCHANGED = "XLA changed nothing"
    XLA_FAILED = "XLA failed"
    UNREADABLE = "XLA's result unreadable"
    WE_FAILED = "egxla failed"


NOT_COMPARED = (Outcome.XLA_FAILED, Outcome.UNREADABLE, Outcome.WE_FAILED)


@dataclass(frozen=True)
class Contest:
    """One program, which gains XLA's result and then its outcome. The yardstick's programs have no `steps`."""

    name: str
    original: str
    steps: tuple[corpus.Step, ...] = ()
    simplified: str = ""
    outcome: Outcome | None = None
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.name} [{'; '.join(step.motif for step in self.steps) or 'yardstick'}]: {self.detail}"


def from_steps(name: str, steps: tuple[corpus.Step, ...]) -> Contest:
    return Contest(name, str(corpus.assemble(steps)), steps)


def yardstick() -> Iterator[Contest]:
    import jax  # Here, so that the processes that price need not load it.

    from .programs import KERNELS, MODELS, Draw

    jax.config.update("jax_platforms", "cpu")
    for name, builder in (MODELS | KERNELS).items():
        function, arguments = builder(Draw(0))
        text = jax.jit(function, keep_unused=True).lower(*arguments).as_text("hlo")
        yield Contest(name, str(inline_calls(egxla.parse(text))))


def hold(contests: Sequence[Contest], jobs: int) -> list[Contest]:
    """Decide each contest. XLA and egxla get processes of their own, so that a crash is laid at the right door."""
    simplified, decided = [], []
    for contest, text in zip(contests, xla.simplify([contest.original for contest in contests], jobs), strict=True):
        if isinstance(text, Failure):
            decided.append(replace(contest, outcome=Outcome.XLA_FAILED, detail=text.reason))
        else:
            simplified.append(replace(contest, simplified=text))
    for contest, result in isolated_map(decide, simplified, jobs, TIMEOUT):
        if isinstance(result, Failure):
            result = replace(contest, outcome=Outcome.WE_FAILED, detail=result.reason)
        decided.append(result)
    return sorted(decided, key=lambda contest: (len(contest.name), contest.name))


def decide(contest: Contest) -> Contest:
    original = egxla.parse(contest.original)
    try:
        simplified = egxla.parse(contest.simplified)
    except egxla.Error as error:
        return replace(contest, outcome=Outcome.UNREADABLE, detail=str(error))
    if are_alike(original, simplified):  # Extraction never ends dearer than its input, so XLA cannot have won.
        return replace(contest, outcome=Outcome.UNCHANGED)
    ours, theirs = price(original), price(simplified, disable=["algebra/*", "layout/*"])
    detail = f"ours {ours * 1e6:.2f} us, XLA's {theirs * 1e6:.2f} us"
    if theirs >= ours * (1 - MARGIN):
        return replace(contest, outcome=Outcome.OURS if ours < theirs * (1 - MARGIN) else Outcome.TIE, detail=detail)
    # A deep model amplifies rounding on hostile inputs, so that no difference there would prove anything.
    if contest.steps and (difference := refutation(original, simplified)):
        return replace(contest, outcome=Outcome.UNSOUND, detail=f"{detail}; {difference}")
    return replace(contest, outcome=Outcome.XLA, detail=detail)


def price(module: Module, disable: Sequence[str] = ()) -> float:
    return optimize_recorded(module, "cpu", device="avx512", threads=2, disable=disable).seconds


def are_alike(first: Module, second: Module) -> bool:
    """Whether two modules differ only in names: then sharing makes one callee of their entries."""
    calls = [build("call", *first.entry.parameters, to_apply=module.entry) for module in (first, second)]
    both = share_computations(Module("both", Computation("both", first.entry.parameters, build("tuple", *calls))))
    return len({call.attrs.to_apply for call in both.entry.results}) == 1


def take_apart(contests: Sequence[Contest], jobs: int) -> dict[corpus.Step, Contest]:
    """The contest over each step alone, of the programs on which XLA was cheaper."""
    losses = [contest for contest in contests if contest.outcome in (Outcome.XLA, Outcome.UNSOUND)]
    parts = [from_steps(loss.name, (step,)) for loss in losses if len(loss.steps) > 1 for step in loss.steps]
    return {part.steps[0]: part for part in hold(parts, jobs)}


def appeal(contests: Sequence[Contest], parts: Mapping[corpus.Step, Contest], jobs: int) -> list[Contest]:
    """Where XLA wins a step unsoundly, it wins the program only if it also does without that step.

    Otherwise a later step could hide the error from hostile inputs, or the error could excuse a sound win beside it.
    """
    unsound = {step: part for step, part in parts.items() if part.outcome is Outcome.UNSOUND}
    mixed = [contest for contest in contests if not unsound.keys().isdisjoint(contest.steps)]
    sound = {contest.name: tuple(step for step in contest.steps if step not in unsound) for contest in mixed}
    retrials = hold([from_steps(name, steps) for name, steps in sound.items() if steps], jobs)
    verdicts = {part.name: part for part in unsound.values()}
    verdicts |= {retrial.name: retrial for retrial in retrials if retrial.outcome in (Outcome.XLA, *NOT_COMPARED)}
    return [verdicts.get(contest.name, contest) for contest in contests]


def shrunk(loss: Contest, parts: Mapping[corpus.Step, Contest]) -> Contest:
    """The first step of `loss` that loses alone, or else the whole."""
    return next((parts[step] for step in loss.steps if step in parts and parts[step].outcome is Outcome.XLA), loss)


def show(loss: Contest) -> None:
    print(f"==== {loss}")
    if loss.steps:
        print(loss.original, "---- XLA's result", egxla.parse(loss.simplified), sep="\n")


def report(contests: Sequence[Contest]) -> bool:
    """Print the rates, and say whether they pass."""
    for outcome in (Outcome.UNSOUND, *NOT_COMPARED, Outcome.XLA):
        for contest in contests:
            if contest.outcome is outcome:
                print(f"{outcome.value}: {contest}".splitlines()[0][:240])
    counts = Counter(contest.outcome for contest in contests)
    print()
    for outcome in Outcome:
        print(f"{outcome.value:26}{counts[outcome]:6}{counts[outcome] / len(contests):8.1%}")
    compared = len(contests) - sum(counts[outcome] for outcome in NOT_COMPARED)
    rate = counts[Outcome.XLA] / compared if compared else 1.0
    print(f"\nXLA wins {rate:.2%} of the {compared} programs compared; the limit is {LIMIT:.0%}.")
    return rate < LIMIT and not counts[Outcome.WE_FAILED]


def main() -> int:
    parser = argparse.ArgumentParser("python -m bench.simplifier", description=__doc__)
    parser.add_argument("seeds", nargs="?", type=seed_range, default="2000", help="COUNT or START:STOP (default 2000)")
    parser.add_argument("--jobs", type=positive, default=os.cpu_count())
    parser.add_argument("--no-yardstick", action="store_true", help="leave out the models and kernels")
    parser.add_argument("--topic", choices=corpus.TOPICS, help="draw every step of every program from this topic")
    parser.add_argument("--show", action="store_true", help="print each program that XLA wins, shrunk, and its result")
    options = parser.parse_args()

    contests = [from_steps(f"seed {seed}", corpus.draw(seed, options.topic)) for seed in options.seeds]
    if not options.no_yardstick:
        contests += yardstick()
    contests = hold(contests, options.jobs)
    parts = take_apart(contests, options.jobs)
    contests = appeal(contests, parts, options.jobs)
    contests = [shrunk(contest, parts) if contest.outcome is Outcome.XLA else contest for contest in contests]
    for contest in contests:
        if options.show and contest.outcome is Outcome.XLA:
            show(contest)
    return 0 if report(contests) else 1


if __name__ == "__main__":
    sys.exit(main())
