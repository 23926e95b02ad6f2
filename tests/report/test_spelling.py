from rewriting import load

from egxla.plugins import find_rules
from egxla.report.spelling import as_egglog
from egxla.rewrite.forms import commands
from egxla.rewrite.rule import Share


def test_a_rule_is_a_question_and_a_union():
    (rule,) = load("- {rule: r, for: {op: add}, match: 'op(x, negate(y))', let: {d: 'subtract(x, y)'}, to: 'op(d, d)'}")
    text = as_egglog(rule)
    assert "(= c0 (Add-2 k1 c1 c2))" in text and "(Ask k0" in text
    assert "(let n0 (Subtract-2 v0 c1 c3))" in text and "(let n2 (Add-2 v2 n0 n0))" in text and "(union c0 n2)" in text


def test_every_built_in_rule_can_be_shown():
    for rule in find_rules([], []):
        assert len(list(commands(rule.name, as_egglog(rule)))) == (0 if isinstance(rule, Share) else 2)
