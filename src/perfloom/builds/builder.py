"""Turns recipes into builds, in parallel and through the store."""

import re
import shlex
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from threading import Lock

from pydantic import BaseModel

from perfloom.builds import (
    allocators,
    changes,
    compilers,
    data,
    failures,
    folders,
    hints,
    products,
    protections,
    wrapper,
)
from perfloom.builds.binaries import inspect
from perfloom.builds.changes import Changes
from perfloom.builds.folders import SourceFile
from perfloom.builds.objects import Pool, pool_for
from perfloom.builds.recipes import AfterLink, Recipe
from perfloom.builds.scratch import Scratch, root_length, scratch_of
from perfloom.builds.source_tree import SourceTree
from perfloom.builds.steps import BuildSteps, readers_of_flags, steps_for
from perfloom.config.machines import Compilers
from perfloom.config.model import Plan
from perfloom.config.programs import Language
from perfloom.config.studies import FlagsStudy
from perfloom.core.events import Event, emit
from perfloom.core.records import CARRIED, Build, digest
from perfloom.store.entries import Store, tree_digest
from perfloom.system.commands import Finished, local_cpu, run_command, side_by_side
from perfloom.system.files import State

# What a shell, make or a compiler says of a process that the kernel ended, and the statuses of one.
_KILLED = re.compile(r"Killed|Terminated|out of memory")
_SIGNALLED = (-9, -15, 137, 143)
# A build's folder is kept for later rehearsals without its objects, if the rest is this small.
_OBJECTS, _MOST_KEPT = (".o", ".lo", ".d", ".gch", ".pch"), 2**28
_NOT_WRAPPED = (
    "no compile went through the compiler wrapper, so the flags reached nothing. The build may "
    'name its compiler by a full path (pass `CC="$CC"` to it), find its work done already (start '
    "it with a clean), or compile only `exempt` files. If it needs no flags, set `wrapper: false`."
)


class _Leftovers(BaseModel):
    """A build of this source left files behind that its program may want."""


@dataclass(frozen=True)
class Workshop:
    """A build's folder, as the build left it."""

    scratch: Scratch
    # The build's environment.
    values: dict[str, str]
    build: Build
    # Then its failure says nothing of the recipe.
    was_killed: bool = False
    # If not, it is a stored copy without the objects.
    is_fresh: bool = True


@dataclass(frozen=True)
class Builder:
    plan: Plan
    store: Store
    source: Path
    language: Language
    jobs: int
    # What builds are told of the target, such as its GPU's architecture.
    target: Mapping[str, str] = field(default_factory=dict)
    # What a run needs of the build's folder besides the binary and `files`.
    data: Sequence[str] = ()
    # The user's private files that are not in the stored source. Each build gets them anyway.
    withheld: Sequence[SourceFile] = ()
    # The key of an earlier source whose builds serve this one too.
    built_as: str = ""
    _fingerprints: dict[Compilers, str] = field(default_factory=dict)
    _setups: dict[str, Lock] = field(default_factory=dict)
    _renewed: dict[str, Build] = field(default_factory=dict, init=False)

    def steps(self, recipe: Recipe) -> BuildSteps:
        readers = self._readers if recipe.wrapper else []
        return steps_for(self.plan, recipe, self.language, self.target, readers)

    @cached_property
    def _readers(self) -> list[str]:
        return readers_of_flags(self.plan.program, self.source)

    @cached_property
    def tree(self) -> SourceTree:
        program = self.plan.program
        return SourceTree(self.source, program, self.store, self.data, self.withheld, self.built_as)

    @property
    def has_leftovers(self) -> bool:
        return self.store.get("leftovers", self._leftovers_key, _Leftovers) is not None

    @property
    def _leftovers_key(self) -> str:
        return digest(self.tree.stored.key, self.plan.program.commands)

    def _inputs(self, toolchain: Compilers) -> list[str]:
        if toolchain not in self._fingerprints:
            self._fingerprints[toolchain] = compilers.fingerprint(toolchain)
        # The CPU counts because of -march=native, which a build command can add by itself.
        tools = [toolchain.model_dump_json(), self._fingerprints[toolchain], local_cpu()]
        return [self.tree.stored.key, *tools]

    def key(self, recipe: Recipe) -> str:
        """Of the build up to its link."""
        program, steps = self.plan.program, self.steps(recipe).for_key()
        taken = sorted({*program.files, *self.data} - {*self.tree.for_runs})
        # Only a point of a flags study has its other libraries looked at.
        looks = ["other libraries"] * (self.plan.study.tunes_flags and not recipe.counts)
        looks += [CARRIED] * self._carries(recipe)
        return digest(self._inputs(recipe.toolchain), steps, program.binary, taken, *looks)

    def _carries(self, recipe: Recipe) -> bool:
        return bool(self.plan.target.ssh and recipe.linked and recipe.linked.is_shared)

    def binaries(self, build: Build) -> list[str]:
        return [self.plan.program.binary, *build.libraries]

    def build(self, recipe: Recipe) -> Build:
        return self.build_all([recipe])[0]

    def build_all(self, recipes: Sequence[Recipe]) -> list[Build]:
        linked = iter(self._link_all([each for each in recipes if not each.error]))
        builds = [
            Build(error=each.error, log=each.log) if each.error else next(linked)
            for each in recipes
        ]
        pairs = zip(builds, (each.after_link for each in recipes), strict=True)
        return side_by_side(lambda pair: self.after_link(*pair), pairs, self.jobs)

    def after_link(self, linked: Build, step: AfterLink | None) -> Build:
        if linked.error or not step:
            return linked
        store, key = self.store, digest(linked.tree, step.files, step.script, step.stamp)
        known = store.get("builds", key, Build)
        if known and (known.error or store.tree(known.tree)):
            return known
        with store.staging() as staged:
            shutil.copytree(store.path(linked.tree), staged, symlinks=True, dirs_exist_ok=True)
            if (done := self.rewrite(staged, step)).status:
                known = Build(error=done.message or f"it exited with status {done.status}.")
            else:
                seconds = {"compile_time": linked.metrics["compile_time"] + done.seconds}
                known = self.describe(store.add_tree(staged), linked.libraries, seconds)
                known = known.model_copy(update={"other_libraries": linked.other_libraries})
        store.put("builds", key, known)
        return known

    def rewrite(self, folder: Path, step: AfterLink) -> Finished:
        script = f"set -- {shlex.quote(str(self.store.path(step.files)))}\n{step.script}"
        return run_command(script, folder, step.variables, self.plan.program.build_timeout)

    def _link_all(self, recipes: Sequence[Recipe]) -> list[Build]:
        keys = [self.key(recipe) for recipe in recipes]
        builds = {key: self._stored(key) for key in dict.fromkeys(keys)}
        todo = {key: recipe for key, recipe in zip(keys, recipes, strict=True) if not builds[key]}
        if todo:

            def build_and_store(key: str, alone: bool = False) -> None:
                if self.plan.program.commands.strip() or self.data:
                    with self._workshop(todo[key]) as workshop:
                        if workshop.was_killed and not alone:
                            return
                        build = workshop.build
                else:
                    build = self.describe(self.source.name, [], {})
                builds[key] = build
                self.store.put("builds", self._shelf_key(key, build), build)
                emit(Event("built", todo[key].flags))

            emit(Event("began", "building", len(todo)))
            side_by_side(build_and_store, todo, self.jobs)
            # The builds beside it may have taken the memory that a killed one lacked.
            for key in [key for key in todo if not builds[key]]:
                build_and_store(key, alone=True)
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

    def stored(self, recipe: Recipe) -> Build | None:
        return self._stored(self.key(recipe))

    def _stored(self, key: str) -> Build | None:
        build = self.store.get("builds", key, Build)
        if build and self.store.tree(build.tree):
            if build.tree not in self._renewed:
                self._renewed[build.tree] = self._with_todays_files(build)
            renewed = self._renewed[build.tree]
            return build.model_copy(update={"tree": renewed.tree, "binary": renewed.binary})
        return self.store.get("builds", self._shelf_key(key, None), Build)

    def _with_todays_files(self, build: Build) -> Build:
        """It may be from a source with another run script, or from a run that needed less."""
        if not self.tree.for_runs:
            return build
        return self.describe(self.tree.renewed(build.tree), build.libraries, {})

    def forget_failure(self, recipe: Recipe) -> None:
        self.store.discard("builds", self._shelf_key(self.key(recipe), None))

    def _configured(self, recipe: Recipe) -> Changes | Build:
        """What `setup` changes, which runs once for each toolchain, or how it fails."""
        program, steps = self.plan.program, self.steps(recipe)
        key = digest(self._inputs(recipe.toolchain), steps.setup.model_dump(), root_length())
        with self._setups.setdefault(key, Lock()):
            known = self.store.get("setups", key, Changes)
            if known and self.store.tree(known.tree):
                return known
            with scratch_of(self.source) as scratch:
                folders.lay(self.withheld, scratch.folder)
                values = steps.environment(steps.setup, scratch)
                done = self.tree.run(steps.setup.command, scratch, values, program.build_timeout)
                if done.status:
                    return self._failure(done, scratch, recipe, "the program's `setup` failed: ")
                known = self.tree.capture(scratch).model_copy(update={"seconds": done.seconds})
            self.store.put("setups", key, known)
            return known

    @contextmanager
    def workshop(self, recipe: Recipe) -> Iterator[Workshop]:
        """Builds afresh and keeps the folder open. The build is stored, unless it is already."""
        with self._workshop(recipe) as workshop:
            key, build = self.key(recipe), workshop.build
            if not (self._stored(key) or workshop.was_killed):
                self.store.put("builds", self._shelf_key(key, build), build)
            yield workshop

    @contextmanager
    def revisit(self, recipe: Recipe) -> Iterator[Workshop]:
        """As `workshop`, for runs alone. So the folder that an earlier call left will do."""
        key, store = digest(self.key(recipe), root_length()), self.store
        kept, build = store.get("folders", key, Changes), self.stored(recipe)
        if kept and store.tree(kept.tree) and build and not build.error:
            with scratch_of(self.source) as scratch:
                changes.apply(kept, scratch, store)
                folders.lay(self.withheld, scratch.folder)
                build = self._finish(recipe, scratch, build, is_fresh=False)
                yield Workshop(scratch, {}, build, is_fresh=False)
            return
        with self.workshop(recipe) as workshop:
            made = self.tree.changed_in(workshop.scratch)
            size = sum(each.size for name, each in made.items() if not name.endswith(_OBJECTS))
            if size < _MOST_KEPT and not workshop.build.error:
                store.put("folders", key, self.tree.capture(workshop.scratch, _OBJECTS))
            yield workshop

    def keep(self, recipe: Recipe, workshop: Workshop) -> None:
        """Stores as this builder's a build that was made before its `data` was known."""
        build = self._finish(recipe, workshop.scratch, workshop.build, is_fresh=False)
        if not build.error:
            self.store.put("builds", self.key(recipe), build)

    @contextmanager
    def _workshop(self, recipe: Recipe) -> Iterator[Workshop]:
        configured = self._configured(recipe) if self.plan.program.setup else None
        steps, began = self.steps(recipe), time.monotonic()
        with scratch_of(self.source) as scratch:
            if isinstance(configured, Build):
                yield Workshop(scratch, {}, configured)
                return
            if configured:
                changes.apply(configured, scratch, self.store)
            folders.lay(self.withheld, scratch.folder)
            if recipe.profile:
                shutil.copytree(self.store.path(recipe.profile), scratch.tools / wrapper.PROFILE)
            pool = self._pool(recipe)
            values = steps.environment(steps.build, scratch, pool.folder if pool else None)
            workshop = self._make(recipe, scratch, values, pool)
            extra = time.monotonic() - began - workshop.build.metrics.get("compile_time", 0)
            costs = {
                "extra_seconds": max(0, extra),
                "setup_seconds": configured.seconds if configured else 0,
            }
            yield replace(workshop, build=workshop.build.model_copy(update=costs))

    def _pool(self, recipe: Recipe) -> Pool | None:
        """Only a study with levers links the same objects again."""
        study = self.plan.study
        is_timed = any(each.metric == "compile_time" for each in self.plan.objectives)
        if recipe.counts or is_timed or not (isinstance(study, FlagsStudy) and study.has_recipes):
            return None
        return pool_for(self.key(recipe.up_to_the_link))

    def _make(
        self, recipe: Recipe, scratch: Scratch, values: dict[str, str], pool: Pool | None
    ) -> Workshop:
        program = self.plan.program
        if not program.build:
            return Workshop(scratch, values, self._finish(recipe, scratch, Build()))
        limit = min(recipe.limit, program.build_timeout)
        done = self.tree.run(program.build, scratch, values, limit)
        if done.status and done.seconds >= recipe.limit:
            reason = f"its build was ended after {limit:.0f} s, many times the baseline's time."
            return Workshop(scratch, values, Build(error=reason))
        if done.status:
            is_silent = done.status in _SIGNALLED and not done.message
            was_killed = is_silent or bool(_KILLED.search(done.message))
            return Workshop(scratch, values, self._failure(done, scratch, recipe), was_killed)
        if pool:
            pool.seconds = pool.seconds or done.seconds
        # A recipe's `compile_time` is that of a whole build.
        metrics = {"compile_time": max(done.seconds, pool.seconds if pool else 0)}
        known = Build(metrics=metrics, cores=max(1, done.cpu_seconds / done.seconds))
        build = self._finish(recipe, scratch, known)
        is_open, kept = not (build.error or self.has_leftovers), self.store.path(build.tree)
        if is_open and data.is_any_left(scratch.folder, kept, program):
            self.store.put("leftovers", self._leftovers_key, _Leftovers())
        return Workshop(scratch, values, build)

    def _failure(self, done: Finished, scratch: Scratch, recipe: Recipe, start: str = "") -> Build:
        log, end = scratch.tidy(done.log), scratch.tidy(done.message)
        reason = failures.explained(log, end) or f"the build exited with status {done.status}."
        reason += hints.hint(self.plan.program, reason, scratch.folder)
        kept = failures.keep(log, self.steps(recipe), self.source, self.store)
        return Build(error=start + reason, log=kept)

    def gather(self, scratch: Scratch, made: Mapping[str, State], into: Path) -> list[str]:
        """Fills a run's folder from a build's, and returns the libraries in it."""
        program = self.plan.program
        if program.build:
            return products.gather(program, scratch, made, into, self.data, self.tree.private)
        shutil.copytree(scratch.folder, into, symlinks=True, dirs_exist_ok=True)
        products.take_data(scratch.folder, into, self.data, self.tree.private)
        return []

    def _finish(
        self, recipe: Recipe, scratch: Scratch, known: Build, is_fresh: bool = True
    ) -> Build:
        """Adds what the folder holds to what is `known` of its build."""
        changed = self.tree.changed_in(scratch)
        with self.store.staging() as staged:
            try:
                libraries = self.gather(scratch, changed, staged)
            except products.Unusable as error:
                return Build(error=str(error))
            linked = None if recipe.counts else recipe.linked
            if why := allocators.fault(staged / self.plan.program.binary, linked):
                return Build(error=why)
            if linked and self._carries(recipe):
                program = staged / self.plan.program.binary
                allocators.carry(program, linked, recipe.toolchain, staged / CARRIED)
            if is_fresh and recipe.wrapper and not scratch.log.exists():
                return Build(error=_NOT_WRAPPED)
            made = self.store.add_tree(staged)
        found = self.describe(made, libraries, dict(known.metrics)).model_dump(exclude_unset=True)
        if is_fresh and recipe.wrapper:
            found |= wrapper.seen(scratch.log.read_text(errors="replace"))
        if self.plan.study.tunes_flags and not recipe.counts:
            every = products.made_libraries(scratch.folder, changed)
            found["other_libraries"] = protections.keep(
                scratch.folder, {*every} - {*libraries}, self.store
            )
        return Build(**found) if "error" in found else known.model_copy(update=found)

    def describe(self, tree: str, libraries: list[str], metrics: dict[str, float]) -> Build:
        program, folder = self.plan.program, self.store.path(tree)
        if not program.runs_binary:
            return Build(tree=tree, binary=tree)
        if not (folder / program.binary_name).is_file():
            return Build(error=f'there is no file "{program.binary}". Check `binary` and `build`.')
        paths = [folder / name for name in (program.binary_name, *libraries)]
        binary, *parts = map(inspect, paths)
        metrics["binary_size"] = sum(path.stat().st_size for path in paths)
        if sizes := [each.code_size for each in (binary, *parts) if each.code_size is not None]:
            metrics["code_size"] = sum(sizes)
        others: list[object] = [tree_digest(folder / name) for name in program.files]
        others += [[n, tree_digest(folder / n)] for n in self.data if (folder / n).exists()]
        return Build(
            tree=tree,
            binary=digest(
                binary.code, others if program.build else tree, *(part.code for part in parts)
            ),
            architecture=binary.architecture,
            metrics=metrics,
            libraries=libraries,
        )
