"""What the baseline's files and one run of it show of the levers that could pay."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from perfloom.builds import allocators
from perfloom.builds.binaries import defined_symbols, linkage
from perfloom.builds.builder import Builder
from perfloom.core.records import Build, Input, digest
from perfloom.measure.sampler import Sampler
from perfloom.measure.samples import Instrument, Reading
from perfloom.study.training import run_once
from perfloom.system.commands import run_tool, run_variables
from perfloom.system.temporary import temporary_folder

# About what glibc takes to give a small block out and take it back.
_SECONDS_A_CALL = 20e-9
# A run for each would take a large part of a budget.
_MOST_INPUTS = 4
_OF_RUNS = ("allocator_share", "page_faults")
# C++'s operators new and delete, which a program may replace.
_REPLACEABLE = re.compile(r"_Z(n[wa]|d[la]).*|malloc")


class Signs(BaseModel, frozen=True):
    # Whether it takes its memory from a shared libc, and from no allocator of its own.
    may_change_heap: bool = False
    # Whether it loads libraries of its own, and none of its files overrides a function of another.
    may_bind_locally: bool = False
    # Whether it is linked statically with glibc's allocator, whose place an archive can take.
    has_static_heap: bool = False
    code_size: float = 0
    is_static: bool = False
    # The most of any input, or None if no run could tell: the estimated share of the CPU time that
    # is spent in the allocator, and the page faults.
    allocator_share: float | None = None
    page_faults: float | None = None


def of_build(builder: Builder, build: Build) -> Signs:
    if not builder.plan.program.runs_binary:
        return Signs()
    top = builder.store.path(build.tree)
    program, *libraries = (top / name for name in builder.binaries(build))
    return Signs(
        may_change_heap=not allocators.has_its_own(program, libraries),
        has_static_heap=allocators.has_static_heap(program),
        may_bind_locally=_may_bind_locally(program, libraries),
        code_size=build.metrics.get("code_size", 0),
        is_static=not ((found := linkage(program)) and found.needed),
    )


def _may_bind_locally(program: Path, libraries: Sequence[Path]) -> bool:
    # In a program that is no PIE, a library's function has a second address.
    if not (libraries and (found := linkage(program)) and found.is_pie):
        return False
    own, *theirs = (defined_symbols(path, "SHT_DYNSYM") for path in (program, *libraries))
    files = Counter(name for each in (own, *theirs) for name in each)
    for each in (own, *theirs):
        for name, binding in each.items():
            # Such copies of an inline function or a template must be equal.
            is_inline = binding == "STB_WEAK" and name.startswith("_Z")
            is_hook = _REPLACEABLE.fullmatch(name) or (binding == "STB_WEAK" and not is_inline)
            is_overridden = files[name] > 1 and not is_inline and name not in ("_init", "_fini")
            if is_overridden or (is_hook and each is not own):
                return False
    return True


def stored(builder: Builder, build: Build, inputs: Sequence[Input]) -> Signs:
    """With what `take` found, if it has run."""
    if not (found := builder.store.get("signs", key := _key(builder, build, inputs), Signs)):
        builder.store.put("signs", key, found := of_build(builder, build))
    return found


def take(builder: Builder, build: Build, inputs: Sequence[Input], sampler: Sampler) -> None:
    """Runs the baseline once on each input, with a library that counts its calls for memory."""
    plan, found = builder.plan, stored(builder, build, inputs)
    is_here = not (plan.target.ssh or plan.target.emulator)
    if not (found.may_change_heap and is_here and plan.program.starts_by_variable):
        return
    with temporary_folder() as folder:
        source, library = Path(__file__).with_suffix(".c"), folder / "signs.so"
        compiler = shlex.split(plan.toolchain.cc)
        run_tool([*compiler, "-O2", "-fPIC", "-shared", source, "-o", library], check=False)
        way = Instrument("signs", inner=("env", f"LD_PRELOAD={library}"), read=_read, slowdown=4)
        taken = [run_once(sampler, build, each, way).metrics for each in inputs[:_MOST_INPUTS]]
    # A program that ends by _exit() tells nothing.
    if all("page_faults" in each for each in taken):
        most = {name: max(each[name] for each in taken) for name in _OF_RUNS}
        builder.store.put("signs", _key(builder, build, inputs), found.model_copy(update=most))


def _key(builder: Builder, build: Build, inputs: Sequence[Input]) -> str:
    plan, contents = builder.plan, [each.content for each in inputs[:_MOST_INPUTS]]
    run = [bool(plan.budget), plan.target.model_dump(), plan.program.run_commands]
    return digest(
        build.tree, plan.program.binary, contents, run, run_variables(plan.parameters({}))
    )


def _read(folder: Path) -> Reading:
    text = "".join(path.read_text() for path in folder.rglob("signs"))
    if not (lines := [[*map(int, line.split())] for line in text.splitlines()]):
        return Reading()
    calls, faults, microseconds = zip(*lines, strict=True)
    share = sum(calls) * _SECONDS_A_CALL / max(sum(microseconds) / 1e6, 1e-6)
    return Reading(metrics={"allocator_share": share, "page_faults": max(faults)})


def of_all(each: Sequence[Signs]) -> Signs:
    """For one recipe that serves several programs."""
    return Signs(
        may_change_heap=all(own.may_change_heap for own in each),
        has_static_heap=all(own.has_static_heap for own in each),
        may_bind_locally=all(own.may_bind_locally for own in each),
        code_size=max(own.code_size for own in each),
        is_static=any(own.is_static for own in each),
    )
