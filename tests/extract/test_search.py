"""Extraction finds the cheapest of the programs that the rules allow, or nearly."""

import itertools
import statistics

import pytest
from optimizing import optimized
from programs import Family, generate

from egxla.extract.pricing import Pricer
from egxla.extract.search import Search
from egxla.extract.selection import makes_cycle
from egxla.options import resolve
from egxla.passes import PREPARE, run_pipeline
from egxla.rewrite.rule import Share
from egxla.rewrite.saturate import BUDGETS, saturate


def chain(sizes):
    """The product of len(sizes) - 1 matrices, from the left."""
    lines = [f"m{n} = f32[{a},{b}] parameter({n})" for n, (a, b) in enumerate(itertools.pairwise(sizes))]
    for n in range(1, len(sizes) - 1):
        left = "m0" if n == 1 else f"p{n - 1}"
        lines.append(f"p{n} = f32[{sizes[0]},{sizes[n + 1]}] dot({left}, m{n}), {PLAIN}")
    return "ENTRY main {\n" + "\n".join(lines[:-1]) + "\nROOT " + lines[-1] + "\n}"


PLAIN = "lhs_contracting_dims={1}, rhs_contracting_dims={0}"


def multiplications(result):
    dots = [i for kernel in result.kernels for i in kernel.attrs.calls.instructions if i.op == "dot"]
    return sum(dot.array.size * dot.operands[0].array.dims[dot.attrs.lhs_contracting_dims[0]] for dot in dots)


def orders(sizes):
    """The multiplications of each way to parenthesize a chain."""
    if len(sizes) == 2:
        return [0]
    return [
        left + right + sizes[0] * sizes[cut] * sizes[-1]
        for cut in range(1, len(sizes) - 1)
        for left, right in itertools.product(orders(sizes[: cut + 1]), orders(sizes[cut:]))
    ]


@pytest.mark.parametrize(
    "sizes",
    [
        (32, 1024, 1024, 1024, 1024, 1024, 1024),
        (1024, 1024, 1024, 1024, 1024, 1024, 32),
        (1024, 1024, 512, 32, 512, 1024, 768),
        (2048, 64, 2048, 128, 2048, 32, 2048),
        (960, 1120, 480, 160, 320, 640, 800),
    ],
)
def test_a_chain_of_five_dots_gets_its_best_order(sizes):
    assert multiplications(optimized(chain(sizes))) == min(orders(sizes))


def test_a_low_rank_update_is_never_formed():
    result = optimized(f"""
    ENTRY main {{
      x = f32[16,2048] parameter(0)
      w = f32[2048,2048] parameter(1)
      a = f32[2048,16] parameter(2)
      b = f32[16,2048] parameter(3)
      ab = f32[2048,2048] dot(a, b), {PLAIN}
      two = f32[] constant(2)
      twos = f32[2048,2048] broadcast(two), dimensions={{}}
      scaled = f32[2048,2048] multiply(twos, ab)
      sum = f32[2048,2048] add(w, scaled)
      ROOT y = f32[16,2048] dot(x, sum), {PLAIN}
    }}""")
    computed = [i for kernel in result.kernels for i in kernel.attrs.calls.instructions if i.op != "parameter"]
    assert max(i.array.size for i in computed) == 16 * 2048


def every_choice(classes, choice, pending):
    """Each way to extend `choice` to the classes in `pending`, and to all that those then need."""
    pending = [eclass for eclass in pending if eclass not in choice]
    if not pending:
        yield choice
        return
    for node in classes[pending[0]]:
        if not makes_cycle(choice, pending[0], node, settled=set(range(len(classes))) - set(choice)):
            yield from every_choice(classes, choice | {pending[0]: node}, [*node.operands, *pending[1:]])


def test_the_default_search_is_within_two_percent_of_an_exhaustive_one():
    options = resolve("cpu", {"device": "avx512", "threads": 2})
    sharing = [rule for rule in options.rules if isinstance(rule, Share)]
    excess = []
    for seed in itertools.count():
        module, _ = run_pipeline(generate(Family.EXACT, seed, range(3)).module, PREPARE)
        if any(i.op in ("while", "conditional") for i in module.entry.instructions):
            continue
        egraph = saturate(module.entry.instructions, options.rules, "default", BUDGETS[2])
        pricer = Pricer(options.backend, options.cost_model, options.device)
        search = Search(egraph, module.entry, pricer, sharing, called_seconds=lambda _: 0)
        root = egraph.inputs[module.entry.root][0]
        choices = list(itertools.islice(every_choice(search.weights.classes, {}, [root]), 100))
        if 4 <= len(choices) < 100 and (best := min(search.fuse(choice).seconds for choice in choices)):
            excess.append(search.run(effort=2).seconds / best - 1)
            if len(excess) == 30:
                break
    assert min(excess) >= 0
    assert statistics.mean(excess) <= 0.02, excess


def test_more_effort_never_costs_more():
    text = chain((64, 512, 32, 256, 48))
    seconds = [optimized(text, effort=effort).seconds for effort in range(4)]
    assert seconds == sorted(seconds, reverse=True)
    assert seconds[-1] < seconds[0]
