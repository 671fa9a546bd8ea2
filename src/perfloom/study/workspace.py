"""What a study works with: its source, datasets, builder and target."""

import copy
import shutil
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from perfloom.builds import compilers, datasets, failures, testing
from perfloom.builds.builder import Builder
from perfloom.builds.data import leaves
from perfloom.builds.features import features_of
from perfloom.builds.folders import SourceFile
from perfloom.builds.recipes import Recipe, recipe_of
from perfloom.builds.testing import Tested
from perfloom.builds.toolchains import Toolchain, toolchain_of
from perfloom.builds.winner import write_winner
from perfloom.config.model import Plan
from perfloom.config.programs import Language
from perfloom.core.errors import UserError, about
from perfloom.core.records import Build, Input, digest
from perfloom.measure.sampler import Sampler
from perfloom.store.entries import Store, StoredTree
from perfloom.store.paths import WINNER, Paths
from perfloom.study import signs
from perfloom.study.inputs import sifting
from perfloom.study.inputs.needs import needs_of, points_of, telling
from perfloom.study.inputs.rehearsal import Needs
from perfloom.study.inputs.sifting import Sifted
from perfloom.study.levers import Lever
from perfloom.study.rows import Proposal
from perfloom.study.signs import Signs
from perfloom.study.training import Trainer

Member = TypeVar("Member")
Result = TypeVar("Result")


class Prepared(BaseModel):
    """What a study's first step found. Later steps hold to it, so all rounds are alike."""

    skipped: str | None = None
    source: str = ""
    source_version: str = ""
    sifted: Sifted = Sifted()
    # What its builds are stored under, which an earlier source may share.
    built_as: str = ""
    # Whether the folder has private files that are not in the stored source.
    withholds: bool = False
    # What a run needs besides the binary and `files`. None if the source showed no sign of any.
    data: list[str] | None = None
    datasets: dict[str, str] = {}
    language: Language = "c"
    compiler: str = ""
    compiler_version: str = ""
    build_variables: dict[str, str] = {}
    # What a compiler calls the target's CPU, or nothing if that is not known.
    native_cpu: str = "native"
    warnings: list[str] = []
    # Those that are installed, and for each lever with steps those among them that can use it.
    toolchains: list[str] = []
    levers: dict[str, list[str]] = {}
    seconds: float = 0
    # A hash of the compilers, how flags reach them, the machines, and what the study learns from.
    surroundings: str = ""
    # A hash of the libraries that levers may link in, and of those that have been replaced.
    libraries: str = ""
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
        self.store = Store(Paths(Path(plan.results)).store)
        # The points whose builds were asked for.
        self.asked: set[str] = set()
        self._data = prepared.data

    def connect(self) -> Sampler:
        return Sampler(self.plan, self.store)

    def tools(self, name: object = None) -> Toolchain:
        """The study's toolchain of that name, or else its first."""
        config = self.plan.others.get(str(name), self.plan.toolchain)
        return toolchain_of(config, self.prepared.language, self.prepared.native_cpu)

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
            prepared.built_as,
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
            name: Workspace(self.plan.members[name], own, self.jobs, self.levers, self.clock)
            for name, own in found
        }

    def of_members(self, names: Iterable[str]) -> "Workspace":
        """The fleet's workspace, as if it had only these programs."""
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
    def _training_inputs(self) -> list[Input]:
        return self.inputs(self.plan.training or [])

    @cached_property
    def signs(self) -> Signs:
        if self.members:
            return signs.of_all([own.signs for own in self.members.values()])
        return signs.stored(*self._baseline_and_inputs())

    def take_signs(self, sampler: Sampler) -> None:
        if not self.members:
            signs.take(*self._baseline_and_inputs(), sampler)

    def _baseline_and_inputs(self) -> tuple[Builder, Build, list[Input]]:
        (build,) = self.build([Proposal(parameters=dict(self.plan.start), role="baseline")])
        trained = self._training_inputs if self.plan.training else []
        return self.builder, build, [*dict.fromkeys([*self.datasets[:1], *trained, *self.datasets])]

    def installed_for(self, proposal: Proposal) -> list[str]:
        """What a machine needs for this build and not for the baseline, in a user's words."""
        own = next(iter(self.members.values()), self)
        (recipe,), name = own._recipes([proposal]), proposal.parameters.get("toolchain")
        compiler = [compilers.portable(own.tools(name).command)] * bool(name)
        return compiler + own.builder.steps(recipe).needs

    def _recipes(self, proposals: Sequence[Proposal]) -> list[Recipe]:
        """After their levers' steps, which may take builds and training runs."""
        trainer = Trainer(self.builder, lambda: self._training_inputs)
        return trainer.recipes([each.parameters for each in proposals], self.levers)

    def build(self, proposals: Sequence[Proposal]) -> list[Build]:
        """A failure is a point's result, unless it is the baseline's."""
        self.asked |= {each.point for each in proposals}
        if self.members:
            made = for_each(self.members, lambda own: own.build(proposals))
            return [_as_one({n: made[n][at] for n in made}) for at in range(len(proposals))]
        self._follow_leftovers()
        builds = self._build(proposals)
        if self._follow_leftovers():
            builds = self._build(proposals)
        for proposal, build in zip(proposals, builds, strict=True):
            if build.error and proposal.role == "baseline":
                self.forget_failures([proposal])
                raise failures.of_baseline(build, self.store)
        return [*map(self._as_it_runs, proposals, builds)]

    def _as_it_runs(self, proposal: Proposal, build: Build) -> Build:
        """One program that is run in two ways counts as two, each to be measured and ranked."""
        own = {name: value for name, value in proposal.levers.items() if name in self.plan.tuned}
        if build.error or not own:
            return build
        return build.model_copy(update={"binary": digest(build.binary, own)})

    def _build(self, proposals: Sequence[Proposal]) -> list[Build]:
        if self.variants:
            return [builder.build(recipe) for builder, recipe in map(self._maker, proposals)]
        return self.builder.build_all(self._recipes(proposals))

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
        return lacking

    def test(self, proposal: Proposal) -> Tested:
        """A failure is a point's result, unless it is the baseline's."""
        if self.members:
            return testing.as_one(for_each(self.members, lambda own: own.test(proposal)))
        self._follow_leftovers()
        builder, recipe = self._maker(proposal)
        if not builder.plan.program.test:
            return Tested()
        is_baseline = proposal.role == "baseline"
        if not (is_baseline or self.variants):
            (recipe,) = self._recipes([proposal])
        return testing.test(builder, recipe, must_pass=is_baseline)

    def features(self, proposal: Proposal) -> dict[str, float]:
        (build,) = self.build([proposal])
        tree, names = self.store.path(build.tree), [self.plan.program.binary_name]
        return features_of([tree / n for n in names + build.libraries], self.prepared.compiler)

    def write_winner(self, winner: Proposal, member: str = "") -> None:
        shutil.rmtree(folder := self.plan.folder / WINNER / member, ignore_errors=True)
        for name, own in self.members.items():
            own.write_winner(winner, name)
        if self.members:
            return
        self._follow_leftovers()
        write_winner(self.builder, self._recipes([winner])[0], folder)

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


def for_each(fleet: Mapping[str, Member], work: Callable[[Member], Result]) -> dict[str, Result]:
    """An error names the program that it is about."""
    results = {}
    for name, member in fleet.items():
        with about(name):
            results[name] = work(member)
    return results


def _as_one(builds: dict[str, Build]) -> Build:
    """A flag set's builds of all the programs of a fleet."""
    if failed := next((name for name, build in builds.items() if build.error), None):
        return Build(error=f"{failed}: {builds[failed].error}", log=builds[failed].log)
    return Build(binary=digest({name: build.binary for name, build in builds.items()}))
