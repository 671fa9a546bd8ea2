"""Measures what flags do to the programs of corpus.yaml, and writes the search's prior.

Size: each flag is switched alone in a set that is small already. A flag that shrinks none of the
first programs is not tried on the rest. Time: a build has several flags, as moving code about
changes a timing by more than most single flags do, and a regression tells them apart.
"""

import argparse
import json
import math
import random
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

import perfloom
from perfloom.config.search import FlagChoices
from perfloom.core.records import Objective
from perfloom.search.flags import prior
from perfloom.search.flags.probe import probe_flags
from perfloom.search.flags.space import FlagSpace

PROGRAMS = yaml.safe_load(Path(__file__).with_name("corpus.yaml").read_bytes())["programs"]
SMALL = "-Oz -flto -Wl,--gc-sections -fno-asynchronous-unwind-tables"
SCREENING = ["jbigkit", "yajl", "tinyxml2", "divsufsort"]
WORTH_GOING_ON = 0.0007
TIMED_BUILDS, FLAGS_A_BUILD = 14, 6
# The spreads that the regression expects, as log ratios: of a flag's effect on all programs, of its
# further effect on one, and of one build's timing.
SHARED, OWN, NOISE = 0.015, 0.015, 0.02
REFITS = 30

# By flag string, the log of its size or time over the baseline's.
Costs = dict[str, float]


def measure(keep: Path, program: str, compiler: str, goal: str, sets: list[str]) -> Costs:
    """The first set is the baseline. A set that fails, or changes the output, is left out."""
    record = keep / f"{compiler}-{goal}-{program}.json"
    if record.exists():
        return dict(json.loads(record.read_bytes()))
    study: dict[str, Any] = {"kind": "flags", "program": program, "toolchain": compiler}
    study |= {"baseline": sets[0], "candidates": sets[1:], "search": {"rounds": 0}}
    study |= {"minimize": "code_size" if goal == "size" else "time"}
    if goal == "speed":
        variants = {f"v{number}": {"flags": flags} for number, flags in enumerate(sets)}
        study = {key: study[key] for key in ("program", "toolchain")}
        study |= {"kind": "bench", "variants": variants, "turns": True, "samples": 3}
    config = {"programs": {program: PROGRAMS[program]}, "studies": {"s": study}}
    found = perfloom.run(config | {"results": str(keep / "results")}).studies["s"]
    points = found.points[found.points["status"] == "ok"]
    if goal == "size":
        ratios = dict(zip(points["flags"], 1 / points["gain"], strict=True))
    else:
        named = zip(points["variant"], points["ratio"].fillna(1), strict=True)
        ratios = {variants[name]["flags"]: ratio for name, ratio in named}
    costs = {flags: math.log(ratio) for flags, ratio in ratios.items()}
    record.write_text(json.dumps(costs, indent=0))
    print(
        compiler,
        goal,
        program,
        f"{len(costs)} of {len(sets)} builds",
        *found.info.warnings,
        flush=True,
    )
    return costs


def space_of(compiler: str, baseline: str, metric: str) -> FlagSpace:
    known = probe_flags([compiler], "c", "", 2)
    return FlagSpace(known, FlagChoices(), baseline, [Objective(metric=metric)])


def sizes(keep: Path, compiler: str) -> dict[str, Costs]:
    space = space_of(compiler, SMALL, "code_size")
    settled = [space.settle(move.flags) for move in space.moves]
    added = list(dict.fromkeys(space.text(changes) for changes in settled if changes))
    words = SMALL.split()
    always = [SMALL, *(" ".join(w for w in words if w != flag) for flag in words[1:])]
    always += [text for text in added if space.level(space.changes(text)) == "-Os"]
    added = [text for text in added if text not in always]
    found = {name: measure(keep, name, compiler, "size", always + added) for name in SCREENING}
    added = [t for t in added if min(c.get(t, 0) for c in found.values()) < -WORTH_GOING_ON]
    rest = [name for name in PROGRAMS if name not in found]
    return found | {name: measure(keep, name, compiler, "size", always + added) for name in rest}


def times(keep: Path, compiler: str) -> dict[str, Costs]:
    space = space_of(compiler, "-O3", "time")
    moves = [m.flags for m in space.moves if m.tiers[0] != "long_shot" or m.flags == ("-O2",)]
    # The levers are likely to matter most, so they are in more of the builds.
    moves += [m.flags for m in space.moves if m.tiers[0] == "likely"] * 2
    found, rng, deck = {}, random.Random(1), list[tuple[str, ...]]()
    for name in PROGRAMS:
        sets = ["-O3"]
        while len(sets) <= TIMED_BUILDS:
            deck += rng.sample(moves, len(moves)) if len(deck) < FLAGS_A_BUILD else []
            changes = space.settle(flag for _ in range(FLAGS_A_BUILD) for flag in deck.pop())
            sets += [space.text(changes)] if changes else []
        found[name] = measure(keep, name, compiler, "speed", sets)
    return found


def effects_of(found: dict[str, Costs], goal: str) -> dict[str, dict[str, float]]:
    """By program and flag. Levels are relative to the baseline's.

    A size is exact, so its effects are those that fit each program. A timing's are an effect that
    all programs share plus one of the program's own, both shrunk towards none.
    """
    rows = [(name, text, cost) for name, costs in found.items() for text, cost in costs.items()]
    level = "-Oz" if goal == "size" else "-O3"
    flags = sorted({flag for _, text, _ in rows for flag in text.split()} - {level})
    x = np.array([[flag in text.split() for flag in flags] for _, text, _ in rows], dtype=float)
    y, owner = np.array([cost for *_, cost in rows]), np.array([name for name, *_ in rows])
    effects = {}
    if goal == "speed":
        same = owner[:, None] == owner
        common = x @ x.T * SHARED**2 + same + NOISE**2 * np.eye(len(y))
        further = np.zeros_like(x)
        # A large effect widens its own spread. Else one flag that makes a program five times
        # slower would be blamed on all that were in its builds.
        for _ in range(REFITS):
            spread = np.hypot(OWN, further)
            weights = np.linalg.solve(common + same * ((x * spread) @ (x * spread).T), y)
            further = same @ (weights[:, None] * x) * spread**2
    for name in found:
        own = owner == name
        if goal == "speed":
            values = SHARED**2 * weights @ x + further[own][0]
        else:
            values = np.linalg.lstsq(x[own] - x[own][0], y[own] - y[own][0])[0]
        seen = np.ptp(x[own], axis=0) + (goal == "speed")
        effects[name] = {f: v for f, v, has in zip(flags, values, seen, strict=True) if has}
    return {name: own | {level: 0.0} for name, own in effects.items()}


def features(keep: Path) -> pd.DataFrame:
    """At -O2, as most projects are built."""
    study = {"kind": "flags", "baseline": "-O2", "minimize": "code_size", "search": {"rounds": 0}}
    studies = {name: study | {"program": name} for name in PROGRAMS}
    config = {"programs": PROGRAMS, "studies": studies, "results": str(keep / "results")}
    folders = {name: each.folder for name, each in perfloom.run(config).studies.items()}
    rows = {n: json.loads((at / "features.json").read_bytes())[n] for n, at in folders.items()}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("workload")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, required=True, help="a folder to resume from")
    parser.add_argument("--goals", nargs="+", default=["size", "speed"])
    given = parser.parse_args()
    given.keep.mkdir(parents=True, exist_ok=True)
    # The rows of a goal that is not measured now stay as they are.
    shipped = pd.read_csv(prior.TABLE, index_col="flag").groupby(["compiler", "goal"], sort=False)
    parts = {key: rows[list(PROGRAMS)] for key, rows in shipped}
    for goal in given.goals:
        for compiler in ("gcc", "clang"):
            found = (sizes if goal == "size" else times)(given.keep, compiler)
            table = pd.DataFrame(effects_of(found, goal))[list(PROGRAMS)].sort_index()
            parts[compiler, goal] = (100 * np.expm1(table)).round(2) + 0.0
    pd.concat(parts, names=["compiler", "goal", "flag"]).to_csv(prior.TABLE)
    features(given.keep).to_csv(prior.FEATURES)


if __name__ == "__main__":
    main()
