"""The rules behind a result are those that lead to it, and no others."""

from rewriting import Saturated

from egxla.extract.selection import lightest_trees, needed
from egxla.rewrite.provenance import rules_behind

RULES = """
- {rule: twice, match: negate(negate(x)), to: x}
- {rule: add-negation, match: 'add(x, negate(y))', to: 'subtract(x, y)'}
- {rule: minus-self, match: 'subtract(x, x)', to: splat(0)}
- {rule: times-one, match: 'multiply(x, splat(1))', to: x}
- {rule: minus-one, match: 'multiply(x, splat(-1))', to: negate(x)}
- {rule: detour, match: not(x), to: 'subtract(negate(x), splat(1))'}
- {rule: through, match: sign(sign(x)), to: 'sign(multiply(x, splat(1)))'}
"""


def behind(body):
    result = Saturated(RULES, f"x = s32[2] parameter(0); y = s32[2] parameter(1); {body}")
    choice = lightest_trees(result.egraph.classes, lambda node: 1)
    return rules_behind(result.egraph, {eclass: choice[eclass] for eclass in needed(choice, [result.root])})


def splat(value):
    return f"k = s32[] constant({value}); c = s32[2] broadcast(k), dimensions={{}};"


def test_a_rule_that_fired_in_vain_is_left_out():
    assert behind("z = s32[2] not(x)") == set()


def test_each_step_of_a_chain_counts():
    assert behind("n = s32[2] negate(x); z = s32[2] add(x, n)") == {"add-negation", "minus-self"}


def test_a_rule_counts_if_another_matched_what_it_made():
    assert behind(splat(-1) + "m = s32[2] multiply(y, c); z = s32[2] add(x, m)") == {"minus-one", "add-negation"}


def test_a_rule_counts_if_it_simplified_what_another_made():
    assert behind("s = s32[2] sign(x); z = s32[2] sign(s)") == {"through", "times-one"}


def test_a_rule_counts_if_it_made_two_operands_one():
    assert behind("n = s32[2] negate(x); m = s32[2] negate(n); z = s32[2] subtract(m, x)") == {"twice", "minus-self"}


def test_folding_counts_unless_it_only_spells_a_splat():
    assert behind(splat(1) + "z = s32[2] multiply(x, c)") == {"times-one"}
    assert behind(splat(-1) + "d = s32[2] abs(c); z = s32[2] multiply(x, d)") == {"times-one", "fold-constants"}
