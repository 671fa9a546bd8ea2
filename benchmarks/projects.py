"""`tune --test`, `export` and a build from the export, on Debian sources with their own builds.

Each project becomes a git repository. Its export is committed and built in a clone, which must
have the instructions of the study's build, and print what the baseline does on a third input.
Debian: bison nasm zlib1g-dev tcl, beside what .ci/run installs.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from perfloom.builds import debian
from perfloom.builds.projects import study_name
from perfloom.core.records import Build
from perfloom.store import usage
from perfloom.store.entries import Store
from perfloom.store.paths import ANSWER, POINTS, Paths
from perfloom.system import archives

CASES = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())["projects"]
PERFLOOM = str(Path(sys.executable).with_name("perfloom"))
COMMIT = "git -c user.name=benchmark -c user.email=benchmark@example.org commit -qm"
INPUTS = {"train": 1, "measure": 2, "judge": 3}


def shell(command: str, folder: Path, **variables: str) -> bytes:
    values = os.environ | variables
    return subprocess.check_output(["sh", "-ec", command], cwd=folder, env=values)


def fetch(name: str, case: dict[str, Any], folder: Path) -> Path:
    with tempfile.TemporaryDirectory() as scratch:
        tarball = debian.download(name, Path(scratch, "apt"))
        shutil.move(archives.unpack(tarball, Path(scratch, "source")), source := folder / name)
    shell(f"git init -q; git add -Af; {COMMIT} source", source)
    for role, seed in INPUTS.items():
        (folder / role).write_bytes(shell(case["input"], source, SEED=str(seed), LC_ALL="C"))
    return source


def stored_build(store: Store, binary: str) -> Build:
    """By the `binary` column of a study's table."""
    entries = (entry for entry in usage.stored(store.root) if entry.shelf == "builds")
    builds = (store.get(*entry, Build) for entry in entries)
    return next(each for each in builds if each and each.binary.startswith(binary[1:]))


def instructions(path: Path) -> list[bytes]:
    """Without their addresses, which a folder's name in a RUNPATH moves."""
    hidden = path.parent / ".libs" / path.name
    real = hidden if hidden.exists() else path
    listing = subprocess.check_output(["objdump", "-d", "--no-show-raw-insn", real])
    return re.findall(rb"(?m)^ *[0-9a-f]+:\t(\S+)", listing)


def exported(case: dict[str, Any], source: Path, answer: dict[str, Any]) -> str:
    """What came of the export. Without a winner, that of the closest recipe is tried."""
    results, name = Paths(source / "results"), answer["study"]
    is_won = answer["verdict"] == "better" or not answer["finalists"]
    point = answer["point"] if is_won else answer["finalists"][0]["point"]
    words = f"{PERFLOOM} export {name} --to make {f'--point {point}' * (not is_won)} --json"
    command = json.loads(shell(words, source))["command"]
    clone = source.with_name("a clone" if case.get("takes_spaces", True) else "clone")
    # git writes files in any order, which would make autotools run again.
    same_time = "find . -type f -exec touch -r .git/HEAD {} +"
    shell(
        f"git add -A; {COMMIT} export; git clone -q . '{clone}'; cd '{clone}'; {same_time}", source
    )
    shell(f"exec >../export.log 2>&1\n{command}", clone)

    store, table = Store(results.store), pd.read_parquet(results.study(name) / POINTS)
    binaries = table.drop_duplicates("point").set_index("point")["binary"]
    own, baseline = (stored_build(store, binaries[p]) for p in (point, answer["baseline"]["point"]))
    for file in (case["binary"], *own.libraries):
        if instructions(clone / file) != instructions(store.path(own.tree) / file):
            return f"other code in {file}"
    outputs = set()
    for top in (clone, shutil.copytree(store.path(baseline.tree), source.with_name("baseline"))):
        libraries = ":".join(str(top / each) for each in baseline.library_folders)
        program = {"PROGRAM": f"./{case['binary']}", "LD_LIBRARY_PATH": libraries}
        outputs.add(shell(case["run"], top, DATASET="../judge", **program))
    return "same code" if len(outputs) == 1 else "other output"


def tried(name: str, folder: Path, budget: str) -> dict[str, Any]:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    source = fetch(name, case := CASES[name], folder)
    words = [
        f"--{key}={case[key]}" for key in ("setup", "build", "binary", "run", "test") if key in case
    ]
    words += ["--train=../train", "--dataset=../measure", f"--budget={case.get('budget', budget)}"]
    start = time.perf_counter()
    with (folder / "tune.log").open("w") as log:
        done = subprocess.run([PERFLOOM, "tune", *words], cwd=source, stdout=log, stderr=log)
    found: dict[str, Any] = {"seconds": time.perf_counter() - start, "export": ""}
    if done.returncode:
        return found | {"verdict": f"stopped: see {name}/tune.log"}
    study = Paths(source / "results").study(study_name(case["binary"]))
    answer, table = json.loads((study / ANSWER).read_bytes()), pd.read_parquet(study / POINTS)
    recipes = table[table["role"] == "lever"].drop_duplicates("point")
    found |= answer | {"build": float(table["compile_time"].iloc[0])}
    found["recipes"] = recipes["status"].value_counts().to_dict()
    try:
        return found | {"export": exported(case, source, answer)}
    except subprocess.CalledProcessError:
        return found | {"export": f"failed: see {name}/export.log"}


def row(name: str, found: dict[str, Any]) -> list[str]:
    is_won = found["verdict"] == "better"
    gain = "{gain:.2f} ({gain_low:.2f}–{gain_high:.2f})".format(**found) if is_won else ""
    recipes = ", ".join(f"{count} {status}" for status, count in found.get("recipes", {}).items())
    seconds = [f"{found.get('build', 0):.0f}", f"{found['seconds']:.0f}"]
    return [name, CASES[name]["kind"], *seconds, recipes, gain or found["verdict"], found["export"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, required=True, help="a folder to resume from")
    parser.add_argument("--projects", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--budget", default="60s", help="for those that name none")
    given = parser.parse_args()
    headings = ["Project", "Built with", "Build, s", "Study, s", "Recipes", "Gain", "Export"]
    print(f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    for name in given.projects:
        if not (kept := given.keep.resolve() / f"{name}.json").exists():
            kept.write_text(json.dumps(tried(name, kept.with_name(name), given.budget)))
        print(f"| {' | '.join(row(name, json.loads(kept.read_bytes())))} |", flush=True)


if __name__ == "__main__":
    main()
