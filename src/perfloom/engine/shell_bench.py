"""Compares shell commands or git revisions, as a bench study that leaves nothing behind."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from perfloom.builds.commits import Commits
from perfloom.core.answers import Answer
from perfloom.core.errors import UserError
from perfloom.core.events import Reader, read_by
from perfloom.measure.tools import RUNNER, compiled
from perfloom.store.entries import Store
from perfloom.store.paths import Paths
from perfloom.system.temporary import remove_abandoned, temporary_folder

MOST_REVISIONS = 100


@dataclass(frozen=True)
class Request:
    """The options of `perfloom bench`."""

    commands: Sequence[str]
    revs: Sequence[str]
    serve: Sequence[str]
    build: str | None
    ready: str | None
    stop: str | None
    threshold: float | None
    budget: float
    turns: bool | None
    warmup: int
    prepare: str | None
    exit_codes: Sequence[int]
    same_output: bool

    @property
    def labels(self) -> Sequence[str]:
        """What tells the variants apart."""
        return self.revs or (self.serve if self.serve[1:] else self.commands)


def spelled_out(revs: Sequence[str]) -> Iterator[str]:
    """`A..B` stands for A and each commit from there to B."""
    commits = Commits(Path())
    for rev in revs:
        first, is_range, last = rev.partition("..")
        if not is_range:
            yield rev
            continue
        if last.startswith("."):
            raise UserError(f"{rev}: write a range with two dots, as in main..HEAD.")
        path = commits.path(*(commits.resolve(each or "HEAD") for each in (first, last)))
        if len(path) > MOST_REVISIONS:
            raise UserError(
                f"{rev} has {len(path):,} commits, and {MOST_REVISIONS} can be compared. "
                "`perfloom bisect` finds a slowdown among any number."
            )
        yield from (each[:10] for each in path)


def bench(request: Request, reader: Reader) -> tuple[Answer, dict[str, str]]:
    """Also gives the subject of each revision."""
    remove_abandoned()
    with temporary_folder() as scratch, read_by(reader):
        # Each takes some tenths of a second. A failure to compile recurs, and is told, below.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(compiled, "cc", Store(Paths(scratch).store), [RUNNER])
            from perfloom.analysis.summary import summarise
            from perfloom.engine import typed
            from perfloom.engine.kinds import study_of
            from perfloom.engine.preflight import checked_config
            from perfloom.study.folder import fit_to_pass_on
            from perfloom.study.study_data import study_data
        names, commits = _told_apart(request.labels, bool(request.revs)), Commits(Path())
        revs = dict(zip(names, request.revs, strict=False))
        known = {n: commits.resolve(r) for n, r in revs.items() if r != typed.WORKING_TREE}
        subjects = {name: commits.subject(commit) for name, commit in known.items()}
        shell = typed.Shell(scratch, bool(revs), request.prepare)
        runs, serves = ([*each] * len(names) for each in (request.commands, request.serve or [""]))
        own = (shell.commands(*pair) for pair in zip(runs, serves, strict=False))
        program = shell.program(runs[0], serves[0], request.ready, request.stop) | {
            "check": "stdout" if request.same_output else "exit",
            "exit_codes": [0, *request.exit_codes],
        }
        study = {
            "kind": "bench",
            "program": "sh",
            "variants": dict(zip(names, own, strict=False)),
            "warm_up": request.warmup,
            "functions": bool(revs),
            "threshold": request.threshold,
            "budget": request.budget,
            # Without copies, two servers would share this folder.
            "turns": request.turns if revs else bool(request.turns),
        }
        raw = {"programs": {"sh": program}, "studies": {"bench": study}, "results": str(scratch)}
        plan = checked_config(raw).plans["bench"]
        copies = partial(typed.Copies, shell=shell, command=request.build, revs=revs | known)
        with typed.in_our_words(names[0], bool(revs)):
            running = study_of(plan, workspace=copies) if revs else study_of(plan)
            # First, as the budget is for the samples.
            running.build(0)
            data = study_data(running.kind, running.workspace.prepared, running.confirm())
    for name, subject in subjects.items():
        data.info.details["variants"][name]["subject"] = subject
    found = summarise(fit_to_pass_on(data)).answer
    if (data.points["status"].iloc[1:] == "build_failed").all():
        raise UserError(f"{names[1]} does not build:\n{data.points['reason'].iloc[1]}")
    warnings = [typed.reworded(each, names[0]) for each in found.warnings]
    return found.but(answer=typed.reworded(found.answer, names[0]), warnings=warnings), subjects


def _told_apart(names: Sequence[str], are_revisions: bool) -> list[str]:
    shown = [" ".join(name.split()) for name in names]
    shown = ["the working tree" if are_revisions and name == "." else name for name in shown]
    return [name + f" (#{n})" * (shown.count(name) > 1) for n, name in enumerate(shown, 1)]
