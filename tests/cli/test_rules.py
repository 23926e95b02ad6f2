"""`egxla rules`."""

import json
import re

MINE = """\
- rule: my-rule  # [bold] stays
  for: {op: transcendental}
  match: negate(op(*xs))
  to: root
  inexact: real
"""


def names(outcome):
    return [line.split()[0] for line in outcome.out.splitlines()[1:]]


def test_it_lists_each_rule_once_with_the_users_own(cli, folder):
    (folder / "mine.yaml").write_text(MINE)
    listed = cli("rules --rules mine.yaml")
    assert len(names(listed)) == len(set(names(listed))) and "fold-constants" in names(listed)
    assert re.search(r"^my-rule +mine.yaml:1 +real$", listed.out, re.M)


def test_it_picks_by_glob_and_searches_text_and_groups(cli, folder):
    (folder / "mine.yaml").write_text(MINE)
    assert all(name.startswith("share-") for name in names(cli("rules fusion/siblings")))
    assert names(cli("rules --rules mine.yaml -s LOG_PLUS_ONE -s stays")) == ["my-rule"]


def test_it_shows_one_rule_as_written_and_as_egglog(cli, folder):
    (folder / "mine.yaml").write_text(MINE)
    assert cli("rules my-rule --rules mine.yaml").out == f"# mine.yaml:1\n{MINE}"
    assert "(Negate-1 " in cli("rules my-rule --rules mine.yaml --egglog").out


def test_it_lists_helpers(cli, folder):
    (folder / "mine.py").write_text('def my_test(x, *rest):\n    """Whether it suits."""')
    assert "my_test(x, *rest)  Whether it suits." in cli("rules --functions --helpers mine.py -s suits").out


def test_it_prints_the_schema(cli):
    assert json.loads(cli("rules --schema").out)["title"] == "egxla rule file"


def test_finding_nothing_is_a_mistake(cli):
    assert "did you mean 'add-zero'" in cli("rules add-zeor").refusal
    assert "no rule mentions 'zzz'" in cli("rules -s zzz").refusal
