"""The parts of a study's folder that depend on where it is, and on nothing that was measured."""

import shlex
import shutil
from pathlib import Path

from perfloom.builds.export import system_of
from perfloom.builds.procedure import Procedure
from perfloom.builds.winner import PROCEDURE
from perfloom.files import write_text
from perfloom.records import StudyInfo
from perfloom.study.bench import Bench

# By program, what its baseline build is like. Other studies learn from it.
FEATURES = "features.json"


def clear(folder: Path) -> None:
    """Removes what an earlier config wrote and this one may not."""
    for name in ("files", "winner", "raw"):
        shutil.rmtree(folder / name, ignore_errors=True)
    for name in ("progress.json", "t4.json", "mummi.tsv", "extra-p.jsonl", FEATURES):
        (folder / name).unlink(missing_ok=True)


def enable_reproduction(bench: Bench) -> None:
    folder = bench.plan.folder
    info = StudyInfo.model_validate_json((folder / "study.json").read_bytes())
    if info.skipped:
        return
    info.details["reproduce"] = f"perfloom reproduce {shlex.quote(str(folder))} {{point}}"
    if (procedure := folder / "winner" / PROCEDURE).exists():
        system = system_of(Procedure.model_validate_json(procedure.read_bytes()))
        info.details["export"] = f"perfloom export {shlex.quote(str(folder))} --to {system}"
    write_text(folder / "study.json", info.model_dump_json(indent=2) + "\n")
    write_text(folder / "raw/plan.json", bench.plan.model_dump_json(exclude_unset=True))
    write_text(folder / "raw/prepared.json", bench.prepared.model_dump_json())
