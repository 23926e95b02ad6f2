import textwrap
from dataclasses import replace

import pytest

from egxla.options import resolve


@pytest.fixture
def options(tmp_path):
    """Options with the given rules, and of the built-in ones only folding and those that `keep` begins the file of."""

    def resolved(text, file="mine.yaml", keep=("folding", "fusion"), backend="cpu", **keywords):
        (tmp_path / file).write_text(textwrap.dedent(text))
        found = resolve(backend, {"rules": [tmp_path / file], **keywords})
        return replace(found, rules=[rule for rule in found.rules if not rule.installed or rule.file.startswith(keep)])

    return resolved
