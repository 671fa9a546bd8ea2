"""The answers in a results folder, as the lines that end a run."""

import json
import os
import shlex
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from perfloom.builds.export.scripts import system_of
from perfloom.builds.steps import BuildSteps
from perfloom.builds.winner import PROCEDURE
from perfloom.core.answers import CHANGES, MOST_LINES, Answer, read_answer
from perfloom.core.errors import UserError
from perfloom.core.records import Value
from perfloom.engine.progress import leader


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
            use = _how_to_use(self.folder / "studies" / name, found)
            lines += _lines(name, [*study_lines(found), *use], found.warnings)
        lines += [
            f"{name}: unfinished, and the same command goes on. Unconfirmed best: {leader(best)}"
            for name, points in self.unfinished.items()
            for best in points[:8]
        ]
        for name, model in self.models.items():
            cautions = [" ".join(each.values()) for each in model["warnings"]]
            responses = _at_most(model["answer"].splitlines(), "responses")
            # An earlier release's file has none.
            predicted = model.get("predicted", [])
            lines += _lines(f"model {name}", responses + predicted, cautions)
        return "\n".join(lines + [f"Report: {self.report}"] * bool(self.report))

    def as_json(self) -> dict[str, Any]:
        studies = {name: found.as_json() for name, found in self.studies.items()}
        return {"studies": studies, "unfinished": self.unfinished, "models": self.models}


def finished(results: Path) -> tuple[list[str], list[str]]:
    """The names of the studies and of the models that a results folder holds."""
    studies, models = (
        [path.parent.name for path in sorted(results.glob(pattern))]
        for pattern in ("studies/*/best.json", "models/*/model.json")
    )
    return studies, models


def gather(
    results: Path, studies: Iterable[str], models: Iterable[str], since: float = 0
) -> Answers:
    """After a failure, only files written `since` the start are known to be of this config."""

    def current(section: str, names: Iterable[str], file: str) -> dict[str, Path]:
        paths = {name: results / section / name / file for name in names}
        return {n: at for n, at in paths.items() if at.exists() and at.stat().st_mtime >= since}

    studies, report = list(studies), current("", [""], "report.html").get("")
    done = current("studies", studies, "best.json")
    going = current("studies", (name for name in studies if name not in done), "progress.json")
    try:
        return Answers(
            results,
            {name: read_answer(path.parent) for name, path in done.items()},
            {name: json.loads(path.read_bytes())["best"] for name, path in going.items()},
            {
                n: json.loads(at.read_bytes())
                for n, at in current("models", models, "model.json").items()
            },
            report and report.absolute(),
        )
    except ValueError:
        raise UserError(
            f"An answer in {results} is damaged. `perfloom run --forceall` writes them again from "
            "the store."
        ) from None


def is_regression(found: Answer) -> bool:
    return found.kind == "bench" and found.verdict in ("worse", "now_fails")


def study_lines(found: Answer) -> list[str]:
    if len(found.comparisons) > MOST_LINES:
        said = zip(found.comparisons, found.answer.splitlines(), strict=False)
        gravest_first = sorted(said, key=lambda each: CHANGES.index(each[0].verdict))
        return _at_most([line for _, line in gravest_first], "comparisons")
    groups = [each.answer for each in found.groups if each.answer and found.origin != "imported"]
    # The headline has told of one group already.
    groups = [line for line in groups if f"for {line.partition(': ')[0]} (" not in found.answer]
    lines = [*found.answer.splitlines(), *groups]
    return lines if found.kind == "flags" else _at_most(lines, "groups")


def _at_most(lines: list[str], what: str) -> list[str]:
    if len(lines) <= MOST_LINES:
        return lines
    kept = MOST_LINES - 1
    return [*lines[:kept], f"and {len(lines) - kept} more {what}, in the report"]


def _how_to_use(folder: Path, found: Answer) -> list[str]:
    """For a project with a build of its own."""
    procedure = folder / "winner" / PROCEDURE
    if found.verdict != "better" or found.as_built is None or not procedure.exists():
        return []
    system = system_of(BuildSteps.model_validate_json(procedure.read_bytes()))
    return [f"To use it: perfloom export {shlex.quote(os.path.relpath(folder))} --to {system}"]


def _lines(name: str, answer: list[str], warnings: list[str]) -> list[str]:
    more = [*answer[1:], *(f"warning: {textwrap.shorten(text, 300)}" for text in warnings)]
    return [f"{name}: {answer[0]}", *(f"    {line}" for line in more)]
