"""Finds the data that a program needs beside it, by running it in its whole build folder.

A run's own folder holds only that, as it is laid out for each run and stored for each build.
"""

import os
import re
import shutil
import signal
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel

from perfloom.builds import data, folders, products
from perfloom.builds.builder import Builder, Workshop
from perfloom.builds.folders import SourceFile
from perfloom.measure.watching import Watched
from perfloom.system.temporary import temporary_folder

# A larger file is rehearsed with only once the program names it or has opened its stand-in.
_SMALL = 2**16
# Of a project with more files of code, it is rehearsed only with those that the program names.
_MOST_CODE = 2000

# Runs the program in a folder, which has these libraries.
Run = Callable[[Path, list[str]], Watched]


class Needs(BaseModel, frozen=True):
    # The files, links and empty folders that a run needs besides the binary and `files`.
    data: list[str] = []
    # The private and the ignored files among them that it reads, and the state that they were in.
    unstored: list[str] = []
    stamp: str = ""


def is_called_for(builder: Builder, ignored: Sequence[SourceFile]) -> bool:
    """Whether the project holds anything that could be data, and that a run does not get anyway."""
    program = builder.plan.program
    if not program.build:
        return bool(builder.withheld)
    given = list(map(Path, program.files))
    names = [n for n in data.leaves(builder.source) if not any(map(n.is_relative_to, given))]
    names += [each.name for each in (*builder.withheld, *ignored) if each.path.is_file()]
    words = data.words_of(program.run_commands)
    patterns = [
        word
        for word in re.findall(r"[\w.*?-]+", program.run_commands)
        if re.search(r"\*.*\w", word)
    ]
    return data.may_be_data(names, program) or any(
        not words.isdisjoint(name.parts) or any(map(name.match, patterns)) for name in names
    )


@dataclass
class Rehearsal:
    """Of one build. It adds to `data` and `unstored` with each way to run it."""

    builder: Builder
    workshop: Workshop
    ignored: Sequence[SourceFile]
    data: set[Path] = field(default_factory=set)
    unstored: set[Path] = field(default_factory=set)

    def __post_init__(self) -> None:
        folder = self.workshop.scratch.folder
        self._paths = {name: folder / name for name in data.leaves(folder)}
        if len(code := [*filter(data.is_code, self._paths)]) > _MOST_CODE:
            for name in (name for name in code if not data.is_named(name, self._words)):
                del self._paths[name]
        extra = [each for each in self.ignored if not os.path.lexists(folder / each.name)]
        self._ignored = {each.name: each for each in extra}
        self._paths |= {each.name: each.path for each in extra}
        self._private = {each.name for each in (*self.builder.withheld, *extra) if each.private}
        self._folders = {parent for name in self._paths for parent in name.parents}
        self._filled = set[Path]()

    @cached_property
    def _words(self) -> set[str]:
        program, build = self.builder.plan.program, self.workshop.build
        made = (self.workshop.scratch.folder / n for n in (program.binary, *build.libraries))
        return data.words_of(program.run_commands).union(*map(data.words_in, made))

    @cached_property
    def _given(self) -> set[Path]:
        tree = self.builder.store.path(self.workshop.build.tree)
        return {path.relative_to(tree) for path in tree.rglob("*")}

    def rehearse(self, run: Run) -> None:
        whole = self._in_whole_folder(run)
        if whole.status == -signal.SIGKILL or self._paths.keys() <= self.data | self._given:
            return
        slim = self._attempt(run, self.data, only=True)
        if not _differences(whole, slim):
            return
        # What an earlier run of the user's left is no input, and may be in the program's way.
        if outputs := (slim.written & self._paths.keys()) - whole.read - self._given:
            self._paths = {n: path for n, path in self._paths.items() if n not in outputs}
        again = self._attempt(run, self.data)
        unsteady = set() if outputs else _differences(whole, again)
        fine = (0, *self.builder.plan.program.exit_codes)
        if again.status not in fine or _differences(again, slim) <= unsteady:
            return
        for more in self._guesses(again):
            tried = self._attempt(run, self.data | more, only=True)
            if _differences(again, tried) <= unsteady:
                self._take(more)
                return
        self._take(self._paths.keys() - self._ignored.keys())

    def _in_whole_folder(self, run: Run) -> Watched:
        """Takes what the program opens, and goes again while that may change what it does."""
        while True:
            seen = self._attempt(run, self.data)
            read = (seen.read & self._paths.keys()) - self._given
            new = {name for name in read - self.data if self._paths[name].is_file()}
            stand_ins = {name for name in read if self._stands_in(name)}
            self._filled |= stand_ins
            self.unstored |= {n for n in stand_ins if n in self._private}
            # One of a kind is seldom alone, and each would cost a run.
            kinds = {(name.parent, name.suffix) for name in stand_ins}
            self._filled |= {n for n in self._paths if (n.parent, n.suffix) in kinds}
            entered = {n.parent for n in (*seen.written, *read)} | seen.listed | seen.read
            there = self._folders | {n for n in entered & self._paths.keys() if n not in new}
            self.unstored |= new & self._private
            self._take(read | ((entered & there) - self._given - {Path()}))
            # A helper program finds its libraries and data only once it has been taken.
            if not (stand_ins or any(os.access(self._paths[name], os.X_OK) for name in new)):
                return seen

    def _take(self, names: set[Path]) -> None:
        """With the links through which they may have been reached."""
        top = self.workshop.scratch.folder
        reached = {top / each for name in names for each in (name, *name.parents[:-1])}
        links = {n for n, p in self._paths.items() if p.is_symlink() and p.resolve() in reached}
        self.data |= (names | links) - self._given
        self.unstored |= (names & self._ignored.keys()) - self._private

    def _guesses(self, seen: Watched) -> Iterator[set[Path]]:
        """What it may need without opening it, as `stat` and `chdir` cannot be watched."""
        names = (self._paths.keys() | self._folders) - self._given - self.data - seen.written
        listed = {name for name in names if name.parent in seen.listed} - {Path()}
        scripts = (self._paths[n] for n in seen.read & self._paths.keys() if not self._is_large(n))
        words = self._words.union(*map(data.words_in, scripts))
        named = {name for name in names if data.is_named(name, words)}
        plain = {name for name in named if not data.is_code(name)}
        hinted = {name for name in names if name.parent in plain and not data.is_code(name)}
        guesses = (listed, plain, listed | named | hinted)
        yield from map(set, dict.fromkeys(frozenset(each) for each in guesses if each))

    def _is_large(self, name: Path) -> bool:
        return self._paths[name].is_file() and self._paths[name].stat().st_size > _SMALL

    def _stands_in(self, name: Path) -> bool:
        if name in self._filled or self._paths[name].is_symlink():
            return False
        if name in self._private:
            return self._paths[name].is_file()
        return self._is_large(name) and not data.is_named(name, self._words)

    def _attempt(self, run: Run, names: set[Path], only: bool = False) -> Watched:
        """Runs it in a folder made as a build's is, and unless `only` with all the rest too."""
        scratch, unread = self.workshop.scratch, self._private - self.unstored
        withheld = [each for each in self.builder.withheld if each.name in unread]
        folders.lay(
            [self._ignored[n] for n in (names & self._ignored.keys()) - unread], scratch.folder
        )
        builder = replace(self.builder, data=sorted(map(str, names)), withheld=withheld)
        made = self.builder.tree.changed_in(scratch)
        with temporary_folder() as folder:
            try:
                libraries = builder.gather(scratch, made, folder)
            except products.Unusable:
                libraries = replace(builder, data=[]).gather(scratch, made, folder)
            for name, path in () if only else self._paths.items():
                if name in unread and name in names:
                    (folder / name).unlink(missing_ok=True)
                if not os.path.lexists(folder / name):
                    self._add(name, path, folder / name)
            return run(folder, libraries)

    def _add(self, name: Path, path: Path, to: Path) -> None:
        to.parent.mkdir(parents=True, exist_ok=True)
        if path.is_symlink() and name not in self._ignored:
            products.copy_link(path, to, self.workshop.scratch.folder)
        elif path.is_dir():
            to.mkdir()
        elif self._stands_in(name):
            # Reading an empty file leaves no trace.
            to.write_bytes(b"\n")
            shutil.copymode(path, to)
        elif name in self._ignored:
            shutil.copy2(path, to)
        else:
            # The target runs in a copy of this folder.
            to.hardlink_to(path)


def _differences(one: Watched, other: Watched) -> set[str]:
    """The names of the results that differ. Those of files start with "./"."""
    first, second = (each.sums | {"status": str(each.status)} for each in (one, other))
    differing = {name for name, _ in first.items() ^ second.items()}
    # Files with a new name in each run, such as a process's id, are one result.
    return {name if name in first and name in second else "names" for name in differing}
