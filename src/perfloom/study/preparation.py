"""A study's first step: finds its tools, and fixes its source and datasets."""

import platform
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from perfloom.builds import compilers, run_files
from perfloom.builds.data import is_code
from perfloom.builds.folders import ignored_files, stamp
from perfloom.builds.toolchains import package_of
from perfloom.config.model import Plan
from perfloom.config.studies import FlagsStudy
from perfloom.core.errors import MissingTool
from perfloom.core.events import Event, emit
from perfloom.core.records import digest
from perfloom.measure import system_libraries
from perfloom.measure.cpus import emulated_cpu
from perfloom.measure.habitat import locale_of
from perfloom.measure.inspection import NATIVE_CPU
from perfloom.measure.machines import Seen
from perfloom.store.entries import tree_digest
from perfloom.store.paths import POINTS
from perfloom.study.inputs import sifting
from perfloom.study.inputs.rehearsal import is_called_for
from perfloom.study.inputs.sifting import Sifted
from perfloom.study.levers import Lever
from perfloom.study.workspace import Prepared, Workspace, for_each
from perfloom.system.commands import exported_flags, identity, local_cpu, thread_settings

# What stored keys hold in place of the stamps, for a kind of study that has no levers.
_NO_LEVERS: list[object] = [[], ""]


def prepare(
    plan: Plan,
    seen: Sequence[Seen] = (),
    levers: Sequence[Lever] = (),
    clock: Callable[[], float] = time.monotonic,
) -> Prepared:
    """`seen` stands in for its boards."""
    if plan.fleet:
        return _of_fleet(for_each(plan.members, lambda own: prepare(own, seen, levers, clock)))
    workspace = Workspace(plan, Prepared(), levers=levers, clock=clock)
    began, prepared = workspace.clock(), _prepare(workspace, seen)
    _find_data(plan, prepared, may_run=not seen)
    if _may_share_builds(fixed := Workspace(plan, prepared)):
        run_files.remember(plan.program, fixed.builder.tree.stored, fixed.store)
    prepared.seconds = round(workspace.clock() - began, 3)
    return prepared


def _of_fleet(members: dict[str, Prepared]) -> Prepared:
    held = {name: [own.source, own.datasets, own.surroundings] for name, own in members.items()}
    whole = {
        "members": members,
        "surroundings": digest(held),
        "warnings": [f"{name}: {text}" for name, own in members.items() for text in own.warnings],
        "seconds": sum(own.seconds for own in members.values()),
    }
    return next(iter(members.values())).model_copy(update=whole)


def add_variant(workspace: Workspace, name: str, plan: Plan) -> None:
    """For a study that learns only as it goes which revisions it needs."""
    if name not in workspace.variants:
        prepared = _prepare(Workspace(plan, Prepared()), ())
        workspace.variants[name] = Workspace(plan, prepared, workspace.jobs)
        _find_own_data(workspace, name, may_run=True)
        workspace.variants[name] = Workspace(plan, prepared, workspace.jobs)


def _find_data(plan: Plan, prepared: Prepared, may_run: bool) -> None:
    workspace, found = Workspace(plan, prepared), {}
    for name, own in (workspace.variants or {"": workspace}).items():
        if data := _find_own_data(workspace, name, may_run):
            found[name] = [own.prepared.source, data]
    if found:
        prepared.surroundings = digest(prepared.surroundings, found)


def _find_own_data(workspace: Workspace, variant: str, may_run: bool) -> list[str]:
    """A private or ignored file that a run reads becomes a part of the source."""
    own = workspace.variants.get(variant, workspace)
    ignored = ignored_files(own.plan.program, Path(workspace.plan.results))
    if not is_called_for(own.builder, ignored):
        return []
    needs = workspace.needs(variant, ignored, may_run)
    own.prepared.data, sifted = needs.data, own.prepared.sifted
    if needs.unstored:
        own.prepared.sifted = Sifted(read=[*sifted.read, *needs.unstored], stale=sifted.stale)
        _fix_source(own)
    return needs.data


def _fix_source(workspace: Workspace) -> None:
    fetched, prepared = workspace.fetch(), workspace.prepared
    prepared.source, prepared.source_version = fetched.tree, fetched.version
    program, prepared.built_as = workspace.plan.program, ""
    prepared.withholds = bool(sifting.withheld(program, prepared.sifted, workspace.store))
    if _may_share_builds(workspace):
        prepared.built_as = Workspace(workspace.plan, prepared).builder.tree.shared_key()


def _may_share_builds(workspace: Workspace) -> bool:
    program = workspace.plan.program
    return bool(program.build and program.source and program.source.folder)


def _prepare(workspace: Workspace, seen: Sequence[Seen]) -> Prepared:
    plan, prepared, program = workspace.plan, workspace.prepared, workspace.plan.program
    for tool in program.requires:
        if tool != "gpu" and not shutil.which(tool):
            raise MissingTool(f'the program requires "{tool}", which is not on the PATH.')
    for name, own in plan.variants.items():
        prepared.variants[name] = _prepare(Workspace(own, Prepared()), seen)
    if program.build:
        _require(compilers.compiler_for(plan.toolchain, program.language or "c"))
    # Reaching the target now spares the builds for one that is not there.
    if not seen:
        with workspace.connect() as sampler:
            seen = sampler.seen
    facts = seen[0].facts
    if plan.target.emulator:
        prepared.native_cpu = emulated_cpu(plan.target.emulator)
    elif plan.target.ssh:
        names = {str(each.facts.get(NATIVE_CPU, "")) for each in seen}
        prepared.native_cpu = "" if len(names) > 1 else names.pop()
    if plan.needs_gpu:
        prepared.build_variables = {"CUDA_ARCH": str(facts.get("gpu_architecture"))}
    prepared.sifted = sifting.sift(plan, prepared.build_variables, workspace.store)
    _fix_source(workspace)
    prepared.language = compilers.language_of(program, workspace.source)
    prepared.compiler = workspace.tools().command
    if program.build:
        _require(prepared.compiler)
        prepared.compiler_version = compilers.version(prepared.compiler)
    inputs = dict.fromkeys(
        [*plan.datasets, *(plan.training or []), *getattr(plan.study, "hold_out", [])]
    )
    prepared.datasets = {each.name: each.content for each in workspace.inputs(inputs) if each.path}
    is_this_architecture = facts["architecture"] == platform.machine() and not plan.target.emulator
    # A missing tool costs only the recipes that need it.
    prepared.warnings += [
        *_find_toolchains(workspace),
        *_find_levers(workspace, is_this_architecture),
    ]
    for line in prepared.warnings:
        emit(Event("warning", line))
    prepared.surroundings = _surroundings(workspace, [each.key for each in seen])
    replaced = system_libraries.replaced_in(plan, workspace.store)
    if stamps := [*_stamps(workspace, trains=False), *sorted(replaced.items())]:
        prepared.libraries = digest(stamps)
    return prepared


def _surroundings(workspace: Workspace, machines: list[str]) -> str:
    plan, prepared, program = workspace.plan, workspace.prepared, workspace.plan.program
    lessons = [path / POINTS if path.is_dir() else path for path in plan.teachers]
    learned = [tree_digest(path) for path in lessons if path.exists()]
    tools = (
        [*map(compilers.fingerprint, plan.toolchains.values()), local_cpu()]
        if program.build
        else []
    )
    ways: list[object] = [plan.uses_wrapper, plan.names_flags, thread_settings()]
    ways += _stamps(workspace, trains=True) or _NO_LEVERS
    # Only those that are set, so that a stored study without them keeps its key.
    ways += filter(None, [program.build and exported_flags(), locale_of(plan)])
    # A recipe other than the baseline may compile private files that the baseline does not.
    if code := [each for each in workspace.withheld if is_code(each.name)]:
        ways.append(stamp(code))
    variants = [[own.source, own.surroundings] for own in prepared.variants.values()]
    if plan.study.kind == "bisect":
        # The same two ends may have another history between them.
        variants += [[own.source_version] for own in prepared.variants.values()]
    return digest(tools, ways, machines, learned, *variants)


def _stamps(workspace: Workspace, trains: bool) -> list[object]:
    usable = workspace.prepared.levers
    levers = (lever for lever in workspace.levers if lever.has_steps and lever.trains == trains)
    stamps = (each.stamp({n: workspace.tools(n) for n in usable[each.name]}) for each in levers)
    return [each for each in stamps if each is not None]


def _require(compiler: str) -> None:
    if not identity(compiler):
        raise MissingTool(f'the compiler "{compiler}" is not on the PATH.')


def _find_toolchains(workspace: Workspace) -> Iterator[str]:
    """Yields a warning for each that is missing."""
    for name in workspace.plan.toolchains:
        command = workspace.tools(name).command
        if name in workspace.plan.others and not identity(command):
            package = package_of(command)
            yield f"No recipes with {name}: {command} is missing (Debian's package: {package})."
        else:
            workspace.prepared.toolchains.append(name)


def _find_levers(workspace: Workspace, is_this_architecture: bool) -> list[str]:
    """Returns a warning for each obstacle."""
    plan, prepared, warnings = workspace.plan, workspace.prepared, []
    is_open = getattr(plan.study, "has_recipes", False) and plan.uses_wrapper
    excluded = plan.study.space.exclude if isinstance(plan.study, FlagsStudy) else []
    for lever in (each for each in workspace.levers if each.has_steps):
        usable = prepared.levers[lever.name] = []
        if not is_open or (lever.trains and plan.training is None):
            continue
        for name in prepared.toolchains:
            if why := lever.obstacle(workspace.tools(name), is_this_architecture):
                whose = f" for {name}" if lever.depends_on_compiler else ""
                is_wanted = lever.name not in map(str.lower, excluded)
                warnings += [f"No recipes with {lever.words}{whose}: {why}."] * is_wanted
            else:
                usable.append(name)
    return list(dict.fromkeys(warnings))
