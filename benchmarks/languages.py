"""Runs a config of real programs under Snakemake, and judges each winner on its unseen input.

There the winner meets the project's own build, and that build with -O3, in fresh shuffled passes.
Run again with the same --keep, it goes on where it stopped.
"""

import argparse
import json
import math
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import yaml

from perfloom.config.load import read_file
from perfloom.config.model import Plan
from perfloom.engine.kinds import study_of
from perfloom.engine.preflight import checked_config
from perfloom.store.paths import ANSWER, POINTS
from perfloom.study import rows, standings
from perfloom.study.rows import Round, flag_set

PERFLOOM = Path(sys.executable).with_name("perfloom")


def judged(plan: Plan, passes: int) -> list[str]:
    answer = json.loads((plan.folder / ANSWER).read_bytes())
    study, table = study_of(plan, jobs=2), pd.read_parquet(plan.folder / POINTS)
    winner = study.kind.proposal_of(table[table["point"] == answer["point"]].iloc[0].to_dict())
    rivals = [flag_set("as-built", "baseline"), flag_set("as-built -O3", "listed")]
    with study.trials(Round()) as trials:
        trials.datasets = study.workspace.inputs(plan.checked)
        trials.establish(rivals[0])
        taken = rows.by_point(trials.run_afresh([*rivals, winner], "judging", passes))
    cells = [
        plan.name,
        answer["as_built"],
        answer["answer"].partition("The recipe: ")[2].split("\n")[0],
    ]
    for rival in rivals:
        ratio = standings.ratio(taken[winner.point], taken[rival.point], plan.objectives[0])
        assert ratio, taken[rival.point][0].reason
        gain, low, high = (math.exp(side * ratio.margin() - ratio.centre) for side in (0, -1, 1))
        cells.append(f"{gain:.2f} ({low:.2f}–{high:.2f})")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path, help="languages.yaml or board.yaml")
    parser.add_argument("--keep", type=Path, required=True)
    parser.add_argument("--studies", nargs="+", help="default: all")
    parser.add_argument("--ssh-config", type=Path, help="a file for ssh's -F")
    parser.add_argument("--passes", type=int, default=60)
    given = parser.parse_args()
    raw = read_file(given.config)
    for target in raw.get("targets", {}).values() if given.ssh_config else ():
        target["ssh_options"] = ["-F", str(given.ssh_config.resolve())]
    given.keep.mkdir(parents=True, exist_ok=True)
    os.chdir(given.keep)
    print("| Study | Own flags | Winner | Over own flags | Over -O3 |\n|---|---|---|--:|--:|")
    for name in given.studies or raw["studies"]:
        # One at a time, so that none builds while another measures.
        own = raw | {"studies": {name: raw["studies"][name]}}
        Path("config.yaml").write_text(yaml.safe_dump(own, sort_keys=False))
        subprocess.run([PERFLOOM, "run", "config.yaml"], check=True, stdout=sys.stderr)
        print(f"| {' | '.join(judged(checked_config(own).plan(name), given.passes))} |", flush=True)


if __name__ == "__main__":
    main()
