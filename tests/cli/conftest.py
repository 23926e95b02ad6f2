"""The command, called in this process from an empty folder that holds a few modules."""

import shlex
from typing import NamedTuple

import pytest

from egxla.cli.app import dispatch

MODULES = {
    "minus.hlo": "x = f32[3] parameter(0)\n y = f32[3] parameter(1)\n ROOT z = f32[3] subtract(x, y)",
    "twice.hlo": "x = f32[3] parameter(0)\n y = f32[3] negate(x)\n ROOT z = f32[3] negate(y)",
    "narrow.hlo": "x = bf16[3] parameter(0)\n ROOT y = bf16[3] negate(x)",
    "pair.hlo": """
        state = (s32[], f32[3]) parameter(0)
        n = s32[] get-tuple-element(state), index=0
        x = f32[3] get-tuple-element(state), index=1
        m = s32[] add(n, n)
        ROOT out = (s32[], f32[3]) tuple(m, x)""",
    "typo.hlo": "x = f32[3] parameter(0)\n ROOT y = f32[3] negat(x)",
    "mismatch.hlo": "x = f32[3] parameter(0)\n ROOT y = f32[4] negate(x)",
}


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def refusal(self):
        """The one line that bad input must give."""
        assert (self.status, self.out, self.err.count("\n")) == (2, "", 1), self
        return self.err


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "20")  # Whatever could be wrapped would be.
    for variable in "FORCE_COLOR", "TTY_COMPATIBLE":
        monkeypatch.delenv(variable, raising=False)
    for name, body in MODULES.items():
        (tmp_path / name).write_text(f"HloModule m\nENTRY main {{\n{body}\n}}\n")
    return tmp_path


@pytest.fixture
def cli(capsys):
    return lambda line: Outcome(dispatch(shlex.split(line)), *capsys.readouterr())
