"""How far apart two runs of one binary come out: one after the other, and in turns on one core.

It takes the first study of CONFIG, and runs its baseline against itself.
"""

import argparse
import math
import statistics
import tempfile
from pathlib import Path

import yaml

from perfloom.core.records import TURN_RATIO
from perfloom.engine.kinds import study_of
from perfloom.engine.preflight import checked_config
from perfloom.measure import runs, turns
from perfloom.study.rows import Round


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path)
    parser.add_argument("--pairs", type=int, default=30)
    arguments = parser.parse_args()
    raw = yaml.safe_load(arguments.config.read_text())
    whole, in_turns = [], []
    with tempfile.TemporaryDirectory() as scratch:
        plan = checked_config(raw | {"results": scratch}).plan(next(iter(raw["studies"])))
        study = study_of(plan)
        assert study.kind.baseline
        with study.trials(Round()) as trials:
            subject = trials.establish(study.kind.baseline)[0]
            board = trials.sampler.machines[0]
            for _ in range(arguments.pairs):
                first, second = (runs.run(board, subject)[0].metrics["time"] for _ in range(2))
                whole.append(first / second)
                in_turns.append(turns.run(board, subject, subject, True).metrics[TURN_RATIO])
    errors = [statistics.fmean(math.log(r) ** 2 for r in each) ** 0.5 for each in (whole, in_turns)]
    print(
        f"{plan.name}: a ratio's root-mean-square error is {errors[0]:.2%} for whole runs and "
        f"{errors[1]:.2%} in turns, {errors[0] / errors[1]:.0f} times less"
    )


if __name__ == "__main__":
    main()
