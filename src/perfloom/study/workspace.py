"""What a study works with: its source, datasets, builder and target."""

import copy
import platform
import shutil
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from pydantic import BaseModel

from perfloom.builds import bolt, compilers, datasets, testing
from perfloom.builds.builder import Builder
from perfloom.builds.data import is_code, leaves
from perfloom.builds.features import features_of
from perfloom.builds.folders import SourceFile, ignored_files, stamp
from perfloom.builds.recipes import Recipe, recipe_of
from perfloom.builds.steps import LAYOUT
from perfloom.builds.testing import Tested
from perfloom.builds.toolchains import Toolchain, package_of, toolchain_of
from perfloom.config.model import Plan
from perfloom.config.programs import Language
from perfloom.core.errors import MissingTool, UserError, about
from perfloom.core.events import Event, emit
from perfloom.core.records import Build, Input, digest
from perfloom.measure.habitat import locale_of
from perfloom.measure.machines import Seen
from perfloom.measure.sampler import Sampler
from perfloom.store.entries import Store, StoredTree, tree_digest
from perfloom.study.inputs import sifting
from perfloom.study.inputs.needs import needs_of, points_of, telling
from perfloom.study.inputs.rehearsal import Needs, is_called_for
from perfloom.study.inputs.sifting import Sifted
from perfloom.study.levers import Lever
from perfloom.study.profiling import Made, Trainer
from perfloom.study.rows import Proposal
from perfloom.system.commands import exported_flags, identity, local_cpu, thread_settings


class Prepared(BaseModel):
    """What a study's first step found. Later steps hold to it, so all rounds are alike."""

    skipped: str | None = None
    source: str = ""
    source_version: str = ""
    sifted: Sifted = Sifted()
    # Whether the folder has private files that are not in the stored source.
    withholds: bool = False
    # What a run needs besides the binary and `files`. None if the source showed no sign of any.
    data: list[str] | None = None
    datasets: dict[str, str] = {}
    language: Language = "c"
    compiler: str = ""
    compiler_version: str = ""
    build_variables: dict[str, str] = {}
    warnings: list[str] = []
    # The toolchains that are installed, those among them that can use a profile, and BOLT's path.
    toolchains: list[str] = []
    profiled: list[str] = []
    bolt: str = ""
    seconds: float = 0
    # A hash of the compilers, how flags reach them, the machines, and what the study learns from.
    surroundings: str = ""
    variants: dict[str, "Prepared"] = {}
    members: dict[str, "Prepared"] = {}
    # The study had all its samples, so the boards were taken to be as they were last seen.
    boards_are_off: bool = False


class Workspace:
    def __init__(
        self,
        plan: Plan,
        prepared: Prepared,
        jobs: int = 1,
        levers: Sequence[Lever] = (),
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.plan, self.prepared, self.jobs = plan, prepared, jobs
        self.levers, self.clock = levers, clock
        self.store = Store(Path(plan.results) / "store")
        # The points whose builds were asked for.
        self.asked: set[str] = set()
        self._data = prepared.data

    def connect(self) -> Sampler:
        return Sampler(self.plan, self.store)

    def tools(self, name: object = None) -> Toolchain:
        """The study's toolchain of that name, or else its first."""
        config = self.plan.others.get(str(name), self.plan.toolchain)
        return toolchain_of(config, self.prepared.language)

    @cached_property
    def source(self) -> Path:
        tree = self.store.tree(self.prepared.source)
        if tree is None and self.fetch().tree != self.prepared.source:
            raise UserError("the source changed during the run. Run the same command again.")
        return self.store.path(self.prepared.source)

    def fetch(self) -> StoredTree:
        return sifting.fetch(self.plan.program, self.prepared.sifted, self.store)

    @cached_property
    def withheld(self) -> list[SourceFile]:
        if not self.prepared.withholds:
            return []
        return sifting.withheld(self.plan.program, self.prepared.sifted, self.store)

    @cached_property
    def builder(self) -> Builder:
        prepared = self.prepared
        return Builder(
            self.plan,
            self.store,
            self.source,
            prepared.language,
            self.jobs,
            prepared.build_variables,
            self._data or [],
            self.withheld,
        )

    @cached_property
    def variants(self) -> dict[str, "Workspace"]:
        """Each has a source and a builder of its own."""
        found = self.prepared.variants.items()
        return {name: Workspace(self.plan.variants[name], own, self.jobs) for name, own in found}

    @cached_property
    def members(self) -> dict[str, "Workspace"]:
        """One for each program of a fleet."""
        found = self.prepared.members.items()
        return {
            name: Workspace(self.plan.members[name], own, self.jobs, self.levers)
            for name, own in found
        }

    def of_members(self, names: Iterable[str]) -> "Workspace":
        """The fleet's bench, as if it had only these programs."""
        fewer = copy.copy(self)
        fewer.members = {name: self.members[name] for name in names}
        return fewer

    @cached_property
    def datasets(self) -> list[Input]:
        return self.inputs(self.plan.datasets)

    def inputs(self, names: Iterable[str]) -> list[Input]:
        found = [
            datasets.find(self.plan, each, self.source, self.store, self.withheld) for each in names
        ]
        for each in found:
            if self.prepared.datasets.get(each.name, each.content) != each.content:
                raise UserError(
                    f'the dataset "{each.name}" changed during the run. Run the same command again.'
                )
        return found or [Input()]

    @cached_property
    def _trainer(self) -> Trainer:
        inputs = cache(lambda: self.inputs(self.plan.training or []))
        return Trainer(self.builder, inputs, self.prepared.bolt)

    def build(self, proposals: Sequence[Proposal]) -> list[Build]:
        """A failure is a point's result, unless it is the baseline's."""
        self.asked |= {each.point for each in proposals}
        if self.members:
            made = {}
            for name, own in self.members.items():
                with about(name):
                    made[name] = own.build(proposals)
            return [_as_one({n: made[n][at] for n in made}) for at in range(len(proposals))]
        self._follow_leftovers()
        builds = self._build(proposals)
        if self._follow_leftovers():
            builds = self._build(proposals)
        for proposal, build in zip(proposals, builds, strict=True):
            if build.error and proposal.role == "baseline":
                self.forget_failures([proposal])
                raise UserError(f"the baseline does not build:\n{build.error}")
        return builds

    def _build(self, proposals: Sequence[Proposal]) -> list[Build]:
        if self.variants:
            return [builder.build_all([r])[0] for builder, r in map(self._maker, proposals)]
        return [made.build for made in self._trainer.build(proposals)]

    def needs(self, variant: str, ignored: Sequence[SourceFile], may_run: bool = True) -> Needs:
        """Of a variant's runs, or with no name of the study's."""
        own = self.variants.get(variant, self)
        names = [*leaves(own.source), *(each.name for each in (*own.withheld, *ignored))]
        points = [{"variant": variant}] if variant else telling(points_of(self.plan), names)
        made = [(each, self._maker(Proposal(parameters=dict(each)))[1]) for each in points]
        inputs, connect = self.inputs(self.prepared.datasets), self.connect if may_run else None
        return needs_of(self.plan, own.builder, made, inputs, ignored, connect)

    def _follow_leftovers(self) -> bool:
        """Only a build shows data that it generates. True if the builds so far lack some."""
        lacking = False
        for name, own in (self.variants or {"": self}).items():
            if own._data is None and own.builder.has_leftovers:
                own._data = self.needs(name, [], not self.prepared.boards_are_off).data
                if own._data:
                    lacking, own.builder = True, replace(own.builder, data=own._data)
                    vars(own).pop("_trainer", None)
        return lacking

    def test(self, proposal: Proposal) -> Tested:
        """A failure is a point's result, unless it is the baseline's."""
        if self.members:
            results = {}
            for name, own in self.members.items():
                with about(name):
                    results[name] = own.test(proposal)
            return testing.as_one(results)
        self._follow_leftovers()
        builder, recipe = self._maker(proposal)
        if not builder.plan.program.test:
            return Tested()
        layout = None
        # Their recipes depend on other builds.
        is_staged = recipe.chooses_cpu or any(map(proposal.parameters.get, ("profile", "bolt")))
        if is_staged and not self.variants and proposal.role != "baseline":
            (made,) = self._trainer.build([proposal])
            if made.build.error:
                return Tested(error=made.build.error)
            recipe, layout = made.recipe, self._layout(made)
        return testing.test(builder, recipe, layout, must_pass=proposal.role == "baseline")

    def _layout(self, made: Made) -> testing.Layout | None:
        if not made.layout:
            return None
        counts = self.store.path(made.layout)
        files = bolt.files_of(self.builder, made.build)
        tool = self.prepared.bolt
        return testing.Layout(bolt.script(tool, files, counts), counts, tool)

    def features(self, proposal: Proposal) -> dict[str, float]:
        (build,) = self.build([proposal])
        tree, names = self.store.path(build.tree), [self.plan.program.binary_name]
        return features_of([tree / n for n in names + build.libraries], self.prepared.compiler)

    def write_winner(self, winner: Proposal, member: str = "") -> None:
        shutil.rmtree(folder := self.plan.folder / "winner" / member, ignore_errors=True)
        for name, own in self.members.items():
            own.write_winner(winner, name)
        if self.members:
            return
        self._follow_leftovers()
        (made,) = self._trainer.build([winner])
        layout = self._layout(made)
        self.builder.write_winner(made.recipe, made.build, folder, layout.script if layout else "")
        if layout:
            shutil.copytree(layout.counts, folder / LAYOUT)

    def forget_failures(self, proposals: Sequence[Proposal]) -> None:
        """The user will mend the machine or the config, and expects another try."""
        for own in self.members.values() or [self]:
            for builder, recipe in map(own._maker, proposals):
                builder.forget_failure(recipe)

    def _maker(self, proposal: Proposal) -> tuple[Builder, Recipe]:
        if not self.variants:
            return self.builder, recipe_of(self.plan, proposal.parameters)
        own = self.variants[str(proposal.parameters["variant"])]
        return own.builder, recipe_of(own.plan, self.plan.parameters(proposal.parameters))


def _as_one(builds: dict[str, Build]) -> Build:
    """A flag set's builds of all the programs of a fleet."""
    if failed := next((name for name, build in builds.items() if build.error), None):
        return Build(error=f"{failed}: {builds[failed].error}")
    return Build(binary=digest({name: build.binary for name, build in builds.items()}))


def _prepare_fleet(plan: Plan, seen: Sequence[Seen]) -> Prepared:
    members = {}
    for name, own in plan.members.items():
        with about(name):
            members[name] = prepare(own, seen)
    held = {name: [own.source, own.datasets, own.surroundings] for name, own in members.items()}
    whole = {
        "members": members,
        "surroundings": digest(held),
        "warnings": [f"{name}: {text}" for name, own in members.items() for text in own.warnings],
        "seconds": sum(own.seconds for own in members.values()),
    }
    return next(iter(members.values())).model_copy(update=whole)


def prepare(plan: Plan, seen: Sequence[Seen] = (), levers: Sequence[Lever] = ()) -> Prepared:
    """Finds a study's tools, and fixes its source and datasets. `seen` stands in for its boards."""
    if plan.fleet:
        return _prepare_fleet(plan, seen)
    began, prepared = time.monotonic(), _prepare(plan, seen)
    _find_data(plan, prepared, may_run=not seen)
    prepared.seconds = round(time.monotonic() - began, 3)
    return prepared


def _find_data(plan: Plan, prepared: Prepared, may_run: bool) -> None:
    """A private or ignored file that a run reads becomes a part of the source."""
    workspace, found = Workspace(plan, prepared), {}
    for name, own in (workspace.variants or {"": workspace}).items():
        ignored = ignored_files(own.plan.program, Path(plan.results))
        if not is_called_for(own.builder, ignored):
            continue
        needs = workspace.needs(name, ignored, may_run)
        own.prepared.data, sifted = needs.data, own.prepared.sifted
        if needs.unstored:
            own.prepared.sifted = Sifted(read=[*sifted.read, *needs.unstored], stale=sifted.stale)
            _fix_source(own)
        if needs.data:
            found[name] = [own.prepared.source, needs.data]
    if found:
        prepared.surroundings = digest(prepared.surroundings, found)


def _fix_source(workspace: Workspace) -> None:
    fetched, prepared = workspace.fetch(), workspace.prepared
    prepared.source, prepared.source_version = fetched.tree, fetched.version
    prepared.withholds = bool(
        sifting.withheld(workspace.plan.program, prepared.sifted, workspace.store)
    )


def _prepare(plan: Plan, seen: Sequence[Seen]) -> Prepared:
    program, prepared = plan.program, Prepared()
    for tool in program.requires:
        if tool != "gpu" and not shutil.which(tool):
            raise MissingTool(f'the program requires "{tool}", which is not on the PATH.')
    prepared.variants = {name: _prepare(own, seen) for name, own in plan.variants.items()}
    workspace = Workspace(plan, prepared)
    if program.build:
        _require(compilers.compiler_for(plan.toolchain, program.language or "c"))
    # Reaching the target now spares the builds for one that is not there.
    if not seen:
        with workspace.connect() as sampler:
            seen = [Seen(key=machine.key, facts=machine.facts) for machine in sampler.machines]
    machines, facts = [each.key for each in seen], seen[0].facts
    if plan.needs_gpu:
        prepared.build_variables = {"CUDA_ARCH": str(facts.get("gpu_architecture"))}
    prepared.sifted = sifting.sift(plan, prepared.build_variables, workspace.store)
    _fix_source(workspace)
    prepared.language = compilers.language_of(program, workspace.source)
    prepared.compiler = compilers.compiler_for(plan.toolchain, prepared.language)
    if program.build:
        _require(prepared.compiler)
        prepared.compiler_version = compilers.version(prepared.compiler)
    names = dict.fromkeys(
        [*plan.datasets, *(plan.training or []), *getattr(plan.study, "hold_out", [])]
    )
    prepared.datasets = {each.name: each.content for each in workspace.inputs(names) if each.path}
    _find_levers(
        plan, prepared, facts["architecture"] == platform.machine() and not plan.target.emulator
    )
    lessons = [path / "points.parquet" if path.is_dir() else path for path in plan.teachers]
    learned = [tree_digest(path) for path in lessons if path.exists()]
    tools = (
        [*map(compilers.fingerprint, plan.toolchains.values()), local_cpu()]
        if program.build
        else []
    )
    ways = [
        plan.uses_wrapper,
        plan.names_flags,
        thread_settings(),
        prepared.profiled,
        prepared.bolt,
    ]
    # Only those that are set, so that a stored study without them keeps its key.
    ways += filter(None, [program.build and exported_flags(), locale_of(plan)])
    # A recipe other than the baseline may compile private files that the baseline does not.
    if code := [each for each in workspace.withheld if is_code(each.name)]:
        ways.append(stamp(code))
    variants = [[own.source, own.surroundings] for own in prepared.variants.values()]
    prepared.surroundings = digest(tools, ways, machines, learned, *variants)
    return prepared


def _require(compiler: str) -> None:
    if not identity(compiler):
        raise MissingTool(f'the compiler "{compiler}" is not on the PATH.')


def _find_levers(plan: Plan, prepared: Prepared, runs_our_code: bool) -> None:
    """A missing tool costs only the recipes that need it."""
    lacking, trains = [], plan.training is not None
    for name, toolchain in plan.toolchains.items():
        compiler = compilers.compiler_for(toolchain, prepared.language)
        if name in plan.others and not identity(compiler):
            package = package_of(compiler)
            lacking.append(
                f"No recipes with {name}: {compiler} is missing (Debian's package: {package})."
            )
            continue
        prepared.toolchains.append(name)
        if trains and (why := toolchain_of(toolchain, prepared.language).profile_obstacle()):
            lacking.append(f"No recipes with a profile for {name}: {why}.")
        elif trains:
            prepared.profiled.append(name)
    if trains:
        prepared.bolt = bolt.find() if runs_our_code else ""
        why = bolt.MISSING if runs_our_code else "it counts only on this machine's architecture"
        lacking += [f"No recipes with BOLT: {why}."] * (not prepared.bolt)
    for line in lacking:
        emit(Event("warning", line))
    prepared.warnings += lacking
