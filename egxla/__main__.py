"""`python -m egxla` is the `egxla` command."""

from egxla.cli import main

if __name__ == "__main__":
    main()
