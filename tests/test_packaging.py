"""The wheel, built by way of the sdist, holds every file of the source and runs without the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from importlib.metadata import distributions
from pathlib import Path

ROOT = Path(__file__).parent.parent
FOLDERS = {"egxla": "egxla", "backends": "egxla/backends", "costmodels": "egxla/costmodels", "rules": "egxla/rules"}

WITHOUT_EXTRAS = """
import sys
sys.modules.update(jax=None, jaxlib=None, triton=None, cuda=None, mpi4py=None)
from egxla.cli import main
main()
"""


def copy_source(to):
    """A copy to build from, since what an earlier build left in the checkout would hide a missing file."""
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, to / folder, ignore=shutil.ignore_patterns("__pycache__", ".*", "*~"))
    for file in "pyproject.toml", "README.md":
        shutil.copy(ROOT / file, to)


def build_wheel(source):
    """Fetches nothing, unless the setuptools at hand is too old to make wheels."""
    at_hand = any(int(found.version.split(".")[0]) > 70 for found in distributions(name="setuptools"))
    subprocess.run([sys.executable, "-m", "build", *["--no-isolation"] * at_hand], cwd=source, check=True)
    (wheel,) = source.glob("dist/*.whl")
    return wheel


def test_the_wheel_is_whole_and_runs_elsewhere(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    copy_source(source)
    expected = {
        f"{installed}/{path.relative_to(source / folder).as_posix()}"
        for folder, installed in FOLDERS.items()
        for path in (source / folder).rglob("*")
        if path.is_file()
    }
    with zipfile.ZipFile(build_wheel(source)) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
        wheel.extractall(site)
    assert "egxla/py.typed" in packed
    assert packed == expected, "bring `packages` and `package-data` in pyproject.toml up to date"

    # With -S, Python reads no .pth file, so the editable install cannot stand in for a file that the wheel lacks.
    path = os.pathsep.join([str(site), sysconfig.get_path("purelib"), sysconfig.get_path("platlib")])
    module = shutil.copy(ROOT / "bench/transformer_block.hlo", tmp_path)
    for arguments in ["run", module, "--check"], ["opt", module, "--backend", "gpu"]:
        command = [sys.executable, "-S", "-c", WITHOUT_EXTRAS, *arguments]
        subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, check=True)
