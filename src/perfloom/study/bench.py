"""What a study works with: its source, datasets, builder and target."""

import copy
import platform
import shutil
import time
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from pathlib import Path

from pydantic import BaseModel

from perfloom.builds import bolt, compilers, datasets, profiles, sources, testing
from perfloom.builds.builder import Builder
from perfloom.builds.features import features_of
from perfloom.builds.procedure import LAYOUT
from perfloom.builds.recipes import Recipe, recipe_of
from perfloom.builds.testing import Tested
from perfloom.commands import exported_flags, identity, local_cpu, thread_settings
from perfloom.config.model import Plan
from perfloom.config.programs import Language
from perfloom.errors import MissingTool, UserError, about
from perfloom.events import Event, emit
from perfloom.measure.boards import Seen
from perfloom.measure.sampler import Sampler
from perfloom.records import Build, Input, digest
from perfloom.store import Store, tree_digest
from perfloom.study.profiling import Made, Trainer
from perfloom.study.rows import Proposal


class Prepared(BaseModel):
    """What a study's first step found. Later steps hold to it, so all rounds are alike."""

    skipped: str | None = None
    source: str = ""
    source_version: str = ""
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


class Bench:
    def __init__(self, plan: Plan, prepared: Prepared, jobs: int = 1) -> None:
        self.plan, self.prepared, self.jobs = plan, prepared, jobs
        self.store = Store(Path(plan.results) / "store")
        # The points whose builds were asked for.
        self.asked: set[str] = set()

    def connect(self) -> Sampler:
        return Sampler(self.plan, self.store)

    @cached_property
    def source(self) -> Path:
        tree = self.store.tree(self.prepared.source)
        if (
            tree is None
            and sources.fetch(self.plan.program, self.store).tree != self.prepared.source
        ):
            raise UserError("the source changed during the run. Run the same command again.")
        return self.store.root / "trees" / self.prepared.source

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
        )

    @cached_property
    def variants(self) -> dict[str, "Bench"]:
        """Each has a source and a builder of its own."""
        found = self.prepared.variants.items()
        return {name: Bench(self.plan.variants[name], own, self.jobs) for name, own in found}

    @cached_property
    def members(self) -> dict[str, "Bench"]:
        """One for each program of a fleet."""
        found = self.prepared.members.items()
        return {name: Bench(self.plan.members[name], own, self.jobs) for name, own in found}

    def of_members(self, names: Iterable[str]) -> "Bench":
        """The fleet's bench, as if it had only these programs."""
        fewer = copy.copy(self)
        fewer.members = {name: self.members[name] for name in names}
        return fewer

    @cached_property
    def datasets(self) -> list[Input]:
        return self.inputs(self.plan.datasets)

    def inputs(self, names: Iterable[str]) -> list[Input]:
        found = [datasets.find(self.plan, each, self.source, self.store) for each in names]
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
        if self.variants:
            builds = [builder.build_all([r])[0] for builder, r in map(self._maker, proposals)]
        else:
            builds = [made.build for made in self._trainer.build(proposals)]
        for proposal, build in zip(proposals, builds, strict=True):
            if build.error and proposal.role == "baseline":
                self.forget_failures([proposal])
                raise UserError(f"the baseline does not build:\n{build.error}")
        return builds

    def test(self, proposal: Proposal) -> Tested:
        """A failure is a point's result, unless it is the baseline's."""
        if self.members:
            results = {}
            for name, own in self.members.items():
                with about(name):
                    results[name] = own.test(proposal)
            return testing.as_one(results)
        builder, recipe = self._maker(proposal)
        if not builder.plan.program.test:
            return Tested()
        layout = None
        if not self.variants and any(map(proposal.parameters.get, ("profile", "bolt"))):
            (made,) = self._trainer.build([proposal])
            if made.build.error:
                return Tested(error=made.build.error)
            recipe, layout = made.recipe, self._layout(made)
        return testing.test(builder, recipe, layout, must_pass=proposal.role == "baseline")

    def _layout(self, made: Made) -> testing.Layout | None:
        if not made.layout:
            return None
        counts = self.store.root / "trees" / made.layout
        files = bolt.files_of(self.builder, made.build)
        return testing.Layout(bolt.script(self.prepared.bolt, files, counts), counts)

    def features(self, proposal: Proposal) -> dict[str, float]:
        (build,) = self.build([proposal])
        tree, names = self.store.root / "trees" / build.tree, [self.plan.program.binary_name]
        return features_of([tree / n for n in names + build.libraries], self.prepared.compiler)

    def write_winner(self, winner: Proposal, member: str = "") -> None:
        shutil.rmtree(folder := self.plan.folder / "winner" / member, ignore_errors=True)
        for name, own in self.members.items():
            own.write_winner(winner, name)
        if self.members:
            return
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


def prepare(plan: Plan, seen: Sequence[Seen] = ()) -> Prepared:
    """Finds a study's tools, and fixes its source and datasets. `seen` stands in for its boards."""
    if plan.fleet:
        return _prepare_fleet(plan, seen)
    program, prepared, began = plan.program, Prepared(), time.monotonic()
    for tool in program.requires:
        if tool != "gpu" and not shutil.which(tool):
            raise MissingTool(f'the program requires "{tool}", which is not on the PATH.')
    prepared.variants = {name: prepare(own, seen) for name, own in plan.variants.items()}
    bench = Bench(plan, prepared)
    fetched = sources.fetch(program, bench.store)
    prepared.source, prepared.source_version = fetched.tree, fetched.version
    prepared.language = compilers.language_of(program, bench.source)
    prepared.compiler = compilers.compiler_for(plan.toolchain, prepared.language)
    if program.build:
        if not identity(prepared.compiler):
            raise MissingTool(f'the compiler "{prepared.compiler}" is not on the PATH.')
        prepared.warnings = [
            f"The source holds the built library {path.name}. If the build keeps it, the flags "
            "do not reach it: remove it, or start `build` with a clean."
            for path in sorted([*bench.source.rglob("*.a"), *bench.source.rglob("*.so")])[:1]
        ]
        prepared.compiler_version = compilers.version(prepared.compiler)
    # Reaching the target now spares the builds for one that is not there.
    if not seen:
        with bench.connect() as sampler:
            seen = [Seen(key=board.key, facts=board.facts) for board in sampler.boards]
    machines, facts = [each.key for each in seen], seen[0].facts
    if plan.needs_gpu:
        prepared.build_variables = {"CUDA_ARCH": str(facts.get("gpu_architecture"))}
    names = dict.fromkeys(
        [*plan.datasets, *(plan.training or []), *getattr(plan.study, "hold_out", [])]
    )
    prepared.datasets = {each.name: each.content for each in bench.inputs(names) if each.path}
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
    if program.build and exported_flags():
        ways.append(exported_flags())
    variants = [[own.source, own.surroundings] for own in prepared.variants.values()]
    prepared.surroundings = digest(tools, ways, machines, learned, *variants)
    prepared.seconds = round(time.monotonic() - began, 3)
    return prepared


def _find_levers(plan: Plan, prepared: Prepared, runs_our_code: bool) -> None:
    """A missing tool costs only the recipes that need it."""
    lacking, trains = [], plan.training is not None
    for name, toolchain in plan.toolchains.items():
        compiler = compilers.compiler_for(toolchain, prepared.language)
        if name in plan.others and not identity(compiler):
            package = compilers.name_of(compiler).replace("clang++", "clang")
            lacking.append(
                f"No recipes with {name}: {compiler} is missing (Debian's package: {package})."
            )
            continue
        prepared.toolchains.append(name)
        if trains and (why := profiles.obstacle(toolchain, compiler)):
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
