"""The answers in a results folder, as the lines that end a run."""

import json
import os
import shlex
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from perfloom.builds.export.scripts import system_of
from perfloom.builds.steps import BuildSteps
from perfloom.builds.winner import PROCEDURE
from perfloom.config.model import Config
from perfloom.core.answers import CHANGES, MOST_LINES, Answer
from perfloom.core.errors import UserError
from perfloom.core.records import Value, flags_in_words
from perfloom.engine.kinds import LEVER_WORDS
from perfloom.store import paths
from perfloom.store.answers import read_answer
from perfloom.store.paths import Paths


@dataclass(frozen=True)
class Answers:
    folder: Path
    studies: dict[str, Answer]
    # The best points so far of the studies that were interrupted.
    unfinished: dict[str, list[dict[str, Value]]]
    models: dict[str, dict[str, Any]]
    report: Path | None

    def text(self) -> str:
        lines = []
        for name, found in self.studies.items():
            use = _how_to_use(Paths(self.folder).study(name), found)
            lines += _lines(name, [*study_lines(found), *use], found.warnings)
        lines += [
            f"{name}: unfinished, and the same command goes on. Unconfirmed best: {leader(best)}"
            for name, points in self.unfinished.items()
            for best in points[:8]
        ]
        for name, model in self.models.items():
            cautions = [" ".join(each.values()) for each in model["warnings"]]
            responses = _at_most(model["answer"].splitlines(), "responses")
            predicted = model.get("predicted", [])
            lines += _lines(f"model {name}", responses + predicted, cautions)
        return "\n".join(lines + [f"Report: {self.report}"] * bool(self.report))

    def as_json(self) -> dict[str, Any]:
        studies = {name: found.as_json() for name, found in self.studies.items()}
        return {"studies": studies, "unfinished": self.unfinished, "models": self.models}


def finished(results: Paths) -> tuple[list[str], list[str]]:
    """The names of the studies and of the models that a results folder holds."""
    if not (studies := results.studies(paths.ANSWER)):
        raise UserError(
            f"{results.root.absolute()} holds no finished study. Give the folder that a config's "
            "`results` names, after `perfloom run`."
        )
    return studies, results.models(paths.MODEL)


def failed(config: Config) -> list[str]:
    """The measured studies in which no point gave a result."""
    done = (name for name in config.plans if (config.folder(name) / paths.ANSWER).exists())
    return [name for name in done if read_answer(config.folder(name)).verdict == "failed"]


def gather(
    results: Paths, studies: Iterable[str], models: Iterable[str], since: float = 0
) -> Answers:
    """After a failure, only files written `since` the start are known to be of this config."""

    def is_current(path: Path) -> bool:
        return path.exists() and path.stat().st_mtime >= since

    def read(folder: Callable[[str], Path], names: Iterable[str], file: str) -> dict[str, Any]:
        files = {name: folder(name) / file for name in names}
        return {name: json.loads(at.read_bytes()) for name, at in files.items() if is_current(at)}

    try:
        done = read(results.study, studies := list(studies), paths.ANSWER)
        going = read(results.study, (name for name in studies if name not in done), paths.PROGRESS)
        return Answers(
            results.root,
            {name: Answer.model_validate(content) for name, content in done.items()},
            {name: content["best"] for name, content in going.items()},
            read(results.model, models, paths.MODEL),
            results.report.absolute() if is_current(results.report) else None,
        )
    except ValueError:
        raise UserError(
            f"An answer in {results.root} is damaged. `perfloom run --forceall` writes them again "
            "from the store."
        ) from None


def is_regression(found: Answer) -> bool:
    return found.kind == "bench" and found.verdict in ("worse", "now_fails")


def study_lines(found: Answer) -> list[str]:
    if len(found.comparisons) > MOST_LINES:
        said = zip(found.comparisons, found.answer.splitlines(), strict=False)
        gravest_first = sorted(said, key=lambda each: CHANGES.index(each[0].verdict))
        return _at_most([line for _, line in gravest_first], "comparisons")
    others = (each for each in found.groups if each.answer and not each.is_headline)
    groups = [each.answer for each in others if found.origin != "imported"]
    lines = [*found.answer.splitlines(), *groups]
    if any(each.functions for each in found.comparisons):
        # Loads pandas, which no other answer needs for its lines.
        from perfloom.analysis.variants import function_lines

        return lines + function_lines(found)
    return lines if found.kind in ("flags", "bisect") else _at_most(lines, "groups")


def leader(best: dict[str, Value]) -> str:
    """A point of a `leader` event, in a few words."""
    shown = {name: value for name, value in best.items() if name != "point"}
    if "apparent_gain" not in shown:
        return ", ".join(
            f"{k}={v:.4g}" if isinstance(v, float) else f"{k}={v}" for k, v in shown.items()
        )
    words = ", ".join(flags_in_words(str(shown[n])) for n in ("toolchain", "flags") if n in shown)
    extras = "".join(
        f", {label or shown[name]}" for name, label in LEVER_WORDS.items() if shown.get(name)
    )
    return f"about {shown['apparent_gain']:.2f}× from {words}{extras}"


def _at_most(lines: list[str], what: str) -> list[str]:
    if len(lines) <= MOST_LINES:
        return lines
    kept = MOST_LINES - 1
    return [*lines[:kept], f"and {len(lines) - kept} more {what}, in the report"]


def _how_to_use(folder: Path, found: Answer) -> list[str]:
    """For a project with a build of its own."""
    procedure = folder / paths.WINNER / PROCEDURE
    if found.verdict != "better" or found.as_built is None or not procedure.exists():
        return []
    system = system_of(BuildSteps.model_validate_json(procedure.read_bytes()))
    return [f"To use it: perfloom export {shlex.quote(os.path.relpath(folder))} --to {system}"]


def _lines(name: str, answer: list[str], warnings: list[str]) -> list[str]:
    more = answer[1:]
    for text in warnings:
        first, *rest = (textwrap.shorten(line, 400) for line in text.splitlines()[:3])
        more += [f"warning: {first}", *(f"  {line}" for line in rest)]
    first = answer[0] if answer[0].startswith(f"{name} ") else f"{name}: {answer[0]}"
    return [first, *(f"    {line}" for line in more)]
