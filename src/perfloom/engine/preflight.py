"""Checks the config's entries against each other, before any job starts."""

import re
from collections.abc import Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from perfloom.config.imports import ImportStudy
from perfloom.config.load import load, repeated_keys
from perfloom.config.machines import is_compiler
from perfloom.config.model import Config, Plan
from perfloom.config.names import missing
from perfloom.config.studies import Spaced
from perfloom.core.errors import ConfigMistakes, UserError, suggest
from perfloom.core.records import INSTRUCTIONS, UNITS
from perfloom.engine.kinds import kind_of
from perfloom.roofline import workload
from perfloom.search.space import Space

_ALWAYS_MEASURED = [name for name in UNITS if name != "mlups"]


def checked_config(raw: Mapping[str, Any], files: Iterable[str | Path] = ()) -> Config:
    """`files` are those that `raw` was read from."""
    config, mistakes = load(raw)
    mistakes += (mistake for file in files for mistake in repeated_keys(Path(file)))
    # An entry that is itself invalid is still a name that others may use.
    given = raw["studies"] if isinstance(raw.get("studies"), dict) else {}
    studies = [*map(str, given)]
    for name, entry in given.items():
        mistakes += (f"studies.{name}.{mistake}" for mistake in _space(entry))
    mistakes += _programs(config)
    for name in config.studies:
        mistakes += (f"studies.{name}.{mistake}" for mistake in _study(config, name, studies))
    mistakes += _models(config, studies)
    mistakes += _learning_cycle(config)
    if not studies and not mistakes:
        mistakes.append("studies: there is none. Add one; config/README.md has the keys.")
    if mistakes:
        raise ConfigMistakes(mistakes)
    return config


def _programs(config: Config) -> Iterator[str]:
    for name, program in config.programs.items():
        binary = Path(program.binary).expanduser()
        if program.source is None and program.runs_binary and not binary.is_file():
            yield f"programs.{name}.binary: {missing(program.binary)} Give it, or a `source`."


def _space(entry: Any) -> Iterator[str]:
    """Reads the raw study, so that a mistake in another of its keys does not hide these."""
    if not isinstance(entry, dict) or str(entry.get("kind")).lower() not in ("sweep", "counters"):
        return
    key = "where"
    try:
        given = Spaced(space=entry.get("space", {}), where=entry.get("where"))
        space = Space(given.space, given.where)
        space.check()
        key = "space"
        if entry.get("search") is None:
            space.grid()
    except UserError as error:
        yield f"{key}: {error}"
    except ValidationError:
        return  # The loader has reported it.


def _study(config: Config, name: str, studies: list[str]) -> Iterator[str]:
    study = config.studies[name]
    if isinstance(study, ImportStudy):
        if not study.optional and not Path(study.path).exists():
            yield f"path: {missing(study.path)}"
        return
    for source in getattr(study, "learn_from", []):
        if source not in studies and not Path(source).exists():
            yield f"learn_from: it is no study, and {missing(source)}"
    if any(each not in config.programs for each in study.programs):
        return
    given = study.toolchain or config.programs[study.programs[0]].toolchain
    names = [*given] if isinstance(given, list) else [given]
    names += [each.toolchain for each in getattr(study, "variants", {}).values() if each.toolchain]
    if isinstance(given, list) and not study.tunes_flags:
        yield "toolchain: only a flags study takes a list. To compare some, use `kind: bench`."
    elif (
        all(each in config.toolchains or is_compiler(each) for each in names)
        and study.target in config.targets
    ):
        plan = config.plan(name)
        found = [*(kind_of(plan).mistakes() if plan.fleet else _against_program(plan))]
        yield from found
        for member, alone in () if found else plan.members.items():
            yield from (f"{mistake} ({member})" for mistake in _against_program(alone))


def _against_program(plan: Plan) -> Iterator[str]:
    study, program = plan.study, plan.program
    for key in ("datasets", "train", "hold_out"):
        named = getattr(study, key, [])
        for dataset in named if isinstance(named, list) else []:
            if dataset not in program.datasets:
                known = suggest(dataset, program.datasets, "datasets")
                yield f'{key}: the program has no dataset named "{dataset}". {known}'
    kind = kind_of(plan)
    given, key = study.choices, kind.choices_key
    for parameter in program.build_parameters:
        if parameter not in given and parameter not in program.defaults:
            yield f'{key}: the program\'s build needs "{parameter}". Give it a value.'
    for parameter in {*given, *program.defaults} - {*program.build_parameters}:
        if re.search(rf"\$\{{?{parameter}\b", program.build or ""):
            yield f"{key}: the build uses ${parameter}. Add it to the program's `build_parameters`."
    if clashes := [parameter for parameter in given if parameter in program.metrics]:
        yield f'{key}: "{clashes[0]}" is also the name of a metric. Rename one.'
    yield from kind.mistakes()
    metrics = {*_ALWAYS_MEASURED, *program.metrics, *plan.target.sensor_units}
    metrics |= {INSTRUCTIONS} if study.kind in ("bench", "bisect") else set()
    if program.roofline and study.kind in ("sweep", "counters"):
        usable = {*metrics, *given, *program.defaults} if study.kind == "sweep" else None
        yield from (f"program: {each}" for each in workload.mistakes(program.roofline, usable))
    for key in ("at_most", "at_least"):
        for metric in sorted(getattr(study, key, {}).keys() - metrics):
            yield f'{key}: no metric named "{metric}". {suggest(metric, metrics, "metrics")}'
    names = [objective.metric for objective in plan.objectives]
    if (lead := getattr(study, "lead", None)) and lead not in names:
        yield f'lead: "{lead}" is not under `minimize` or `maximize`.'
    for objective in plan.objectives:
        key, metric = "maximize" if objective.maximize else "minimize", objective.metric
        if metric not in metrics:
            yield f'{key}: no metric named "{metric}". {suggest(metric, metrics, "metrics")}'
        elif objective.maximize and names.count(metric) > 1:
            yield f'{key}: "{metric}" is an objective twice. Keep one.'


def _models(config: Config, studies: list[str]) -> Iterator[str]:
    for name, model in config.models.items():
        for study in model.study:
            if study not in studies:
                known = suggest(study, studies, "studies")
                yield f'models.{name}.study: no study named "{study}". {known}'
        for path in model.input_files():
            if not Path(path).exists():
                yield f"models.{name}: {missing(path)}"


def _learning_cycle(config: Config) -> Iterator[str]:
    needs = {name: getattr(study, "learn_from", []) for name, study in config.studies.items()}
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        cycle = error.args[1]
        yield f"studies.{cycle[0]}.learn_from: it leads back to itself ({' → '.join(cycle)})."
