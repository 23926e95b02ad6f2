"""Which rules a check is about, among all that are loaded."""

from __future__ import annotations

import fnmatch
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import entry_points
from pathlib import Path

from egxla.errors import OptionError, suggestion
from egxla.plugins import File, find_rules
from egxla.rewrite.folding import NAME as FOLD
from egxla.rewrite.rule import Egg, Fuse, Rewrite, Rule, Share


@dataclass(frozen=True)
class Library:
    """The rules in some files and folders, which may be installed ones, or without any all that are installed."""

    files: tuple[str, ...]
    helpers: tuple[str, ...]

    @staticmethod
    def of(files: Iterable[File], helpers: Iterable[File] = ()) -> Library:
        return Library(tuple(map(str, files)), tuple(map(str, helpers)))

    @cached_property
    def _homes(self) -> list[Path]:
        return [Path(point.load().__file__).resolve().parent for point in entry_points(group="egxla.rules")]

    @cached_property
    def added(self) -> list[str]:
        """The files that the compiler has to be given, since they are not installed."""
        paths = {file: Path(file).resolve() for file in self.files}
        return [
            file for file, path in paths.items() if not (path.exists() and any(map(path.is_relative_to, self._homes)))
        ]

    @cached_property
    def loaded(self) -> list[Rule]:
        return find_rules(self.added, self.helpers)

    @cached_property
    def egg_files(self) -> list[str]:
        """Raw egglog files, which are checked whole."""
        return list(dict.fromkeys(rule.file for rule in self.loaded if isinstance(rule, Egg) and not rule.installed))

    @cached_property
    def variants(self) -> dict[str, list[Rule]]:
        """Its rules by name. One with a `for` has a variant for each choice of ops."""
        named = [Path(file).resolve() for file in self.files if file not in self.added]
        folders = [path.relative_to(home) for path in named for home in self._homes if path.is_relative_to(home)]
        variants: dict[str, list[Rule]] = {}
        for rule in self.loaded:
            has_text = isinstance(rule, Rewrite | Fuse | Share) and rule.name != FOLD
            if has_text and (not self.files or not rule.installed or any(map(Path(rule.file).is_relative_to, folders))):
                variants.setdefault(rule.name, []).append(rule)
        return variants

    def names(self, globs: Sequence[str]) -> list[str]:
        """The names of the rules that some glob matches, or of all if there is no glob."""
        for glob in globs:
            if not fnmatch.filter(self.variants, glob):
                raise OptionError(f"{glob!r} matches no rule{suggestion(glob, self.variants)}")
        return [name for name in self.variants if any(fnmatch.fnmatch(name, glob) for glob in globs or ["*"])]
