"""Turns recipes into builds, in parallel and through the store."""

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from perfloom import events
from perfloom.builds import compilers
from perfloom.builds.binaries import inspect
from perfloom.builds.recipes import Recipe
from perfloom.commands import identity, local_cpu, run_command, variables
from perfloom.config.model import Plan
from perfloom.errors import UserError
from perfloom.events import Event, emit
from perfloom.records import Build, digest
from perfloom.store import Store, StoredTree, tree_digest

_FLAG_VARIABLES = ("CFLAGS", "CXXFLAGS", "FFLAGS", "FCFLAGS", "LDFLAGS")
_KILLED = re.compile(r"Killed|Terminated|out of memory|exited with status (-9|-15|137|143)")


@dataclass(frozen=True)
class Builder:
    plan: Plan
    store: Store
    source: Path
    compiler: str
    jobs: int
    # What builds are told of the target, such as its GPU's architecture.
    target: Mapping[str, str] = field(default_factory=dict)
    # The keys of the builds that were asked for.
    used: set[str] = field(default_factory=set)

    def variables(self, recipe: Recipe | None) -> dict[str, str]:
        """The environment of a recipe's build, or with None that of the setup."""
        plan = self.plan
        flags = f"{plan.toolchain.flags} {recipe.flags if recipe else ''}".strip()
        return {
            **plan.toolchain.compilers(),
            **({"NVCC": plan.toolchain.cc} if plan.toolchain.is_nvcc else {}),
            **dict.fromkeys(_FLAG_VARIABLES, flags),
            # Keeps __DATE__ and __TIME__ from making equal builds differ.
            "SOURCE_DATE_EPOCH": "0",
            **self.target,
            **variables(recipe.parameters if recipe else {}),
        }

    def key(self, recipe: Recipe | None) -> str:
        program = self.plan.program
        made = None if recipe is None else [program.build, program.binary, program.files]
        return digest(self.source.name, program.setup, made, self.variables(recipe), self._tools)

    @cached_property
    def _tools(self) -> list[object]:
        used = dict.fromkeys([self.compiler, self.plan.toolchain.cc])
        # The CPU counts because of -march=native, which a build command can add by itself.
        return [*map(identity, used), local_cpu()]

    def build_all(self, recipes: Sequence[Recipe]) -> list[Build]:
        keys = [self.key(recipe) for recipe in recipes]
        self.used.update(keys)
        builds = {key: self._stored(key) for key in dict.fromkeys(keys)}
        todo = {key: recipe for key, recipe in zip(keys, recipes, strict=True) if not builds[key]}
        if todo:
            configured = self.configured

            def build_and_store(key: str, alone: bool = False) -> None:
                build = self.build(todo[key], configured)
                if not alone and _KILLED.search(build.error or ""):
                    return
                builds[key] = build
                self.store.put("builds", self._shelf_key(key, build), build)
                emit(Event("built", todo[key].flags))

            emit(Event("began", "building", len(todo)))
            pool = events.threads(self.jobs)
            try:
                list(pool.map(build_and_store, todo))
                # The builds beside it may have taken the memory that a killed one lacked.
                for key in [key for key in todo if not builds[key]]:
                    build_and_store(key, alone=True)
            finally:
                pool.shutdown(cancel_futures=True)
        return [self._told_apart(build) for key in keys if (build := builds[key])]

    def _told_apart(self, build: Build) -> Build:
        """Symbols do not change what runs, but they count when the file's size is an objective."""
        if build.error or all(each.metric != "binary_size" for each in self.plan.objectives):
            return build
        return build.model_copy(
            update={"binary": digest(build.binary, build.metrics.get("binary_size"))}
        )

    def _shelf_key(self, key: str, build: Build | None) -> str:
        # A build that failed gets another try when it is given more time.
        return digest(key, self.plan.program.build_timeout) if not build or build.error else key

    def _stored(self, key: str) -> Build | None:
        build = self.store.get("builds", key, Build)
        if build and self.store.tree(build.tree):
            return build
        return self.store.get("builds", self._shelf_key(key, None), Build)

    def forget_failure(self, recipe: Recipe) -> None:
        self.store.discard("builds", self._shelf_key(self.key(recipe), None))

    @cached_property
    def configured(self) -> Path:
        """The source after `setup`."""
        program = self.plan.program
        if not program.setup:
            return self.source
        known = self.store.get("setups", self.key(None), StoredTree)
        if known and (tree := self.store.tree(known.tree)):
            return tree
        with scratch_copy(self.source) as folder, self.store.staging() as staged:
            done = run_command(program.setup, folder, self.variables(None), program.build_timeout)
            if done.status:
                raise UserError(f"the program's `setup` failed:\n{done.message}")
            shutil.copytree(folder, staged, symlinks=True, dirs_exist_ok=True)
            known = StoredTree(tree=self.store.add_tree(staged))
        self.store.put("setups", self.key(None), known)
        return self.store.root / "trees" / known.tree

    def build(self, recipe: Recipe, configured: Path) -> Build:
        """Builds afresh, whatever the store holds."""
        program = self.plan.program
        if not program.build:
            return self._describe(configured, {}, configured.name)
        with scratch_copy(configured) as folder, self.store.staging() as staged:
            values = self.variables(recipe)
            mapping = f"-ffile-prefix-map={folder}=."
            if compilers.maps_paths(self.compiler) and shlex.quote(mapping) == mapping:
                values |= {name: f"{values[name]} {mapping}" for name in _FLAG_VARIABLES}
            done = run_command(program.build, folder, values, program.build_timeout)
            if done.status:
                reason = done.message or f"the build exited with status {done.status}."
                return Build(error=reason.replace(f" {mapping}", "").replace(str(folder), "."))
            for name in (program.binary, *program.files):
                if not (folder / name).exists():
                    return Build(error=_not_made(name, folder, configured))
                (staged / name).parent.mkdir(parents=True, exist_ok=True)
                if (folder / name).is_dir():
                    shutil.copytree(folder / name, staged / name, dirs_exist_ok=True)
                else:
                    shutil.copy(folder / name, staged / name)
            return self._describe(
                folder, {"compile_time": done.seconds}, self.store.add_tree(staged)
            )

    def _describe(self, folder: Path, metrics: dict[str, float], tree: str) -> Build:
        program = self.plan.program
        if not program.runs_binary:
            return Build(tree=tree, binary=tree)
        path = folder / program.binary_name
        if not path.is_file():
            return Build(error=f'there is no file "{program.binary}". Check `binary` and `build`.')
        binary = inspect(path)
        metrics["binary_size"] = path.stat().st_size
        if binary.code_size is not None:
            metrics["code_size"] = binary.code_size
        others = [tree_digest(folder / name) for name in program.files] if program.build else tree
        return Build(
            tree=tree,
            binary=digest(binary.code, others),
            architecture=binary.architecture,
            metrics=metrics,
        )

    def script(self, recipe: Recipe) -> str:
        """The commands that make a recipe's binary, to be run in a copy of the source."""
        program = self.plan.program
        lines = ["#!/bin/sh", "# Run this in a copy of the source.", "set -eu"]
        for command, at in ((program.setup, None), (program.build, recipe)):
            if command:
                pairs = (f"{k}={shlex.quote(v)}" for k, v in self.variables(at).items())
                lines += [f"export {' '.join(pairs)}", f"(\n{command}\n)"]
        return "\n".join(lines) + "\n"


def _not_made(name: str, folder: Path, source: Path) -> str:
    made = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    programs = [
        str(p) for p in made if os.access(folder / p, os.X_OK) and not (source / p).exists()
    ]
    return (
        f'the build made no "{name}". Set `binary` (by default "program") and `files` to what it '
        f"makes. New executables: {', '.join(programs[:10]) or 'none'}."
    )


@contextmanager
def scratch_copy(tree: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="perfloom-") as scratch:
        yield shutil.copytree(tree, Path(scratch).resolve() / "build", symlinks=True)
