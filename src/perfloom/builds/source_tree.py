"""A stored source as its builds see it: its key, and what a command makes of a copy of it."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from perfloom.builds import changes, data, folders, run_files, sources
from perfloom.builds.changes import Changes
from perfloom.builds.folders import SourceFile
from perfloom.builds.scratch import Scratch
from perfloom.config.programs import Program
from perfloom.core.records import digest
from perfloom.store.entries import Store, tree_digest
from perfloom.system.commands import Finished, run_command
from perfloom.system.files import State, states_in, stored_states


@dataclass(frozen=True)
class SourceTree:
    """The last three fields are a `Builder`'s."""

    path: Path
    program: Program
    store: Store
    data: Sequence[str]
    withheld: Sequence[SourceFile]
    built_as: str

    @cached_property
    def _states(self) -> Mapping[str, State]:
        return stored_states(self.path)

    @cached_property
    def _plain(self) -> list[str]:
        """Its files that are no code."""
        return [n for n, each in self._states.items() if each.is_file and not data.is_code(n)]

    @cached_property
    def private(self) -> set[Path]:
        return {each.name for each in self.withheld if each.path.is_file()}

    @cached_property
    def stored(self) -> run_files.Stored:
        private = folders.stamp(self.withheld)
        own = digest(self.path.name, sources.order_of_times(self._states), private)
        return run_files.Stored(
            tree=self.path.name,
            key=self.built_as or own,
            own_key=own,
            private=private,
            data=[*self.data],
            times={name: each.time for name, each in self._states.items() if each.is_file},
        )

    def shared_key(self) -> str:
        """For `built_as`."""
        return run_files.key_for(self.program, self.stored, self._plain, self.store)

    @cached_property
    def for_runs(self) -> list[str]:
        """Its files that a build holds for its runs."""
        tops, named = self.program.files, {*self.data}
        return [name for name in self._plain if name in named or run_files.is_among(name, tops)]

    @cached_property
    def key_for_runs(self) -> str:
        return digest({name: tree_digest(self.path / name) for name in self.for_runs})

    def renewed(self, build: str) -> str:
        """A build's stored folder, with those files as they are today."""
        tree = self.store.path(build)
        names = [name for name in self.for_runs if not os.path.lexists(tree / name)]
        unread = run_files.unread({*self.for_runs} - {*names}, self.stored.key, self.store)
        names += (
            each for each in unread if tree_digest(tree / each) != tree_digest(self.path / each)
        )
        if not names:
            return build
        with self.store.staging() as staged:
            shutil.copytree(tree, staged, symlinks=True, dirs_exist_ok=True)
            for name in names:
                (staged / name).unlink(missing_ok=True)
                (staged / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(self.path / name, staged / name)
            return self.store.add_tree(staged)

    def run(self, command: str, scratch: Scratch, values: dict[str, str], limit: float) -> Finished:
        with run_files.noting_reads(scratch, self._plain, self.stored.key, self.store):
            return run_command(command, scratch.folder, values, limit)

    def changed_in(self, scratch: Scratch) -> dict[str, State]:
        found = states_in(scratch.folder).items()
        return {name: state for name, state in found if self._states.get(name) != state}

    def capture(self, scratch: Scratch, without: Sequence[str] = ()) -> Changes:
        """Never with a private file, nor with one that has such a suffix."""
        found = states_in(scratch.folder)
        changed = (Path(name) for name, state in found.items() if self._states.get(name) != state)
        names = [
            each for each in changed if each not in self.private and each.suffix not in without
        ]
        removed = sorted(self._states.keys() - found.keys())
        return changes.capture(scratch, names, removed, self.store)
