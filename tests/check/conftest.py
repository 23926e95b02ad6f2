import textwrap

import pytest

from egxla.check import check_rules


@pytest.fixture
def rule_file(tmp_path):
    """Writes one rule, called "mine", from the lines after its name."""

    def write(*lines):
        path = tmp_path / "mine.yaml"
        path.write_text("- rule: mine\n" + textwrap.indent("\n".join(lines), "  "))
        return path

    return write


@pytest.fixture
def checked(rule_file):
    def check(*lines, **options):
        (report,) = check_rules(rule_file(*lines), **options)
        return report

    return check
