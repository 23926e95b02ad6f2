"""What all commands share: their options, their messages and their exit statuses."""

import dataclasses
import os
import shutil
import signal
import subprocess
import sys
from importlib.metadata import version

import pytest

from egxla.cli.options import Flags
from egxla.options import Keywords

COMMAND = [sys.executable, "-m", "egxla"]


def test_there_is_an_option_for_each_keyword():
    assert {field.name for field in dataclasses.fields(Flags)} == {"backend", *Keywords.__annotations__}


def test_the_version(cli):
    assert cli("--version") == (0, f"egxla {version('egxla')}\n", "")


@pytest.mark.parametrize("line", ["", "--help", "run -h", "opt --help"])
def test_help(cli, line):
    status, out, _ = cli(line)
    assert status == 0
    assert "Usage" in out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("opt typo.hlo", "typo.hlo:4"),
        ("run mismatch.hlo", "mismatch.hlo:4"),
        ("opt '[bold]:smile:[/x] gone.hlo'", "egxla: [bold]:smile:[/x] gone.hlo: cannot read this file"),
        ("opt minus.hlo --effort 9", "effort must be one of 0, 1, 2, 3"),
        ("opt minus.hlo --numerics '[/x]'", "not '[/x]'"),
        ("opt minus.hlo --backend gpus", "did you mean 'gpu'?"),
        ("opt minus.hlo --efort 1", "--efort"),
        ("run minus.hlo --seed -1", "--seed"),
        ("run", "see 'egxla run --help'"),
        ("walk", "walk"),
    ],
)
def test_bad_input_gives_one_line(cli, line, message):
    assert message in cli(line).refusal


def test_file_names_are_not_markup(cli):
    cli("run twice.hlo -o x.npy")
    name = shutil.move("x.npy", "[red] a long\tname :smile:.npy")
    assert name in cli(f"run twice.hlo '{name}'").out


def test_a_closed_pipe_ends_the_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as pipe:
        done = subprocess.run([*COMMAND, "opt", "minus.hlo"], stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (-signal.SIGPIPE, b"")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_gives_one_line():
    with open("/dev/full", "w") as full:
        done = subprocess.run([*COMMAND, "opt", "minus.hlo"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (2, "egxla: cannot write to stdout: No space left on device\n")
