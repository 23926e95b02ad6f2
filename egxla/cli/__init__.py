"""The egxla command. Each subcommand is a function in a file of its name, listed in `app.py`.

Those files import the compiler and NumPy only when their command runs, so that `--help` need not wait for them.
"""

from egxla.cli.app import main

__all__ = ["main"]
