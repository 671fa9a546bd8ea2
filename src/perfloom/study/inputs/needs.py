"""Rehearses a study's builds on each input that may change what they read, through the store."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from perfloom.builds import data, folders, testing
from perfloom.builds.builder import Builder
from perfloom.builds.folders import SourceFile
from perfloom.builds.recipes import Recipe
from perfloom.config.model import Plan
from perfloom.core.errors import UserError
from perfloom.core.events import Event, emit
from perfloom.core.records import Build, Input, Point, digest
from perfloom.measure.collectors.setups import in_each_rank
from perfloom.measure.sampler import Sampler
from perfloom.measure.samples import Instrument
from perfloom.measure.watching import Watched, watch_run
from perfloom.search.space import Space
from perfloom.study.inputs.rehearsal import Needs, Rehearsal


def points_of(plan: Plan) -> Iterator[Point]:
    if plan.study.tunes_flags:
        yield plan.start
        return
    space = Space(plan.study.choices, getattr(plan.study, "where", None))
    try:
        yield from space.grid()
    except UserError:
        # Too many to list, so each parameter changes by itself.
        first = {name: values[0] for name, values in space.parameters.items()}
        varied = [first | {n: each} for n, values in space.parameters.items() for each in values]
        yield from [each for each in varied if space.allows(each)] or [first]


def telling(points: Iterator[Point], names: Sequence[Path]) -> list[Point]:
    """One with each value that is text, and with each combination of those in files' names."""
    words = set(
        re.findall(r"[^\W\d_]+|\d+", " ".join(str(n) for n in names if not data.is_code(n)))
    )
    chosen, seen = [], set[object]()
    for point in points:
        texts = {item for item in point.items() if isinstance(item[1], str | bool)}
        traits = {*texts, tuple(item for item in point.items() if str(item[1]) in words)}
        if not traits <= seen:
            chosen.append(point)
            seen |= traits
    return chosen


def needs_of(
    plan: Plan,
    builder: Builder,
    points: Sequence[tuple[Point, Recipe]],
    inputs: Sequence[Input],
    ignored: Sequence[SourceFile],
    connect: Callable[[], Sampler] | None,
) -> Needs:
    """`plan` is the study's. With no `connect`, only what is stored is known."""
    store, spare = builder.store, [*builder.withheld, *ignored]
    key = digest(
        [[builder.key(recipe), plan.parameters(point)] for point, recipe in points],
        [plan.program.run_commands, builder.source.name],
        [[each.content for each in inputs], [str(each.name) for each in spare]],
    )

    def stamp(names: Sequence[str]) -> str:
        wanted = set(map(Path, names))
        return folders.stamp(each for each in spare if each.name in wanted)

    known = store.get("needs", key, Needs)
    if not connect or (known and known.stamp == stamp(known.unstored)):
        return known or Needs()
    emit(Event("began", "looking for the program's data"))
    found, unstored, is_whole = set[Path](), set[Path](), True
    by_build = {builder.key(recipe): recipe for _, recipe in points}
    with connect() as sampler:
        for name, recipe in by_build.items():
            with builder.revisit(recipe) as workshop:
                if workshop.build.error:
                    # The study reports it, and the user may mend its cause.
                    is_whole = False
                    continue
                rehearsal = Rehearsal(builder, workshop, ignored, found, unstored)
                for point in (point for point, own in points if builder.key(own) == name):
                    for dataset in inputs:
                        rehearsal.rehearse(partial(_run, sampler, point, workshop.build, dataset))
                if not unstored:
                    # This build serves the study too.
                    final = replace(builder, data=sorted(map(str, found)))
                    final.keep(recipe, workshop)
                    if plan.study.tunes_flags and plan.program.test and workshop.is_fresh:
                        testing.require_passing(final, recipe, workshop)
    read = sorted(map(str, unstored))
    needs = Needs(data=sorted(map(str, found)), unstored=read, stamp=stamp(read))
    if is_whole or found:
        store.put("needs", key, needs)
    return needs


def _run(
    sampler: Sampler, point: Point, build: Build, dataset: Input, folder: Path, libraries: list[str]
) -> Watched:
    build = build.model_copy(update={"libraries": libraries})
    machine = sampler.machines[0]
    subject = sampler.subject(point, build, dataset, in_each_rank(machine, Instrument()), "")
    return watch_run(machine, subject, folder)
