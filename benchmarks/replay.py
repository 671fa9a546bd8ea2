"""Replays the search on a fully measured space, and prints last the mean of optimum ÷ best found.

TABLE has a column for each parameter and the objective last, lower being better. An empty
objective is a point that failed, and a combination without a row is not in the space.
"""

import argparse
import math
from pathlib import Path
from statistics import fmean

import pandas as pd

from perfloom.config.search import Strategy
from perfloom.core.records import Point
from perfloom.search.propose import Trial, propose
from perfloom.search.space import Space

POINTS_A_ROUND = 10


class MeasuredSpace(Space):
    """A space whose constraint is having a row in the table."""

    def __init__(self, table: pd.DataFrame) -> None:
        points = table.iloc[:, :-1].fillna("")
        columns = {str(name): values.tolist() for name, values in points.items()}
        super().__init__({name: sorted({*values}, key=_order) for name, values in columns.items()})
        rows = zip(*columns.values(), strict=True)
        cells = [self.cell(dict(zip(columns, row, strict=True))) for row in rows]
        objective = pd.to_numeric(table.iloc[:, -1], errors="coerce")
        self.costs = dict(zip(cells, objective.tolist(), strict=True))
        self.listed = sorted(cell for cell in self.costs if cell is not None)

    def allows(self, point: Point) -> bool:
        return self.cell(point) in self.costs


def _order(value: object) -> tuple[bool, object]:
    return isinstance(value, str), value


def replay(space: MeasuredSpace, budget: int, seed: int, strategy: Strategy) -> float:
    trials: list[Trial] = []
    for spent in range(0, budget, POINTS_A_ROUND):
        for point in propose(space, trials, min(POINTS_A_ROUND, budget - spent), seed, strategy):
            cost = space.costs[space.cell(point)]
            trials.append(Trial(point, None if math.isnan(cost) else (cost,)))
    best = min((trial.costs[0] for trial in trials if trial.costs), default=math.inf)
    return min(cost for cost in space.costs.values() if not math.isnan(cost)) / best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--budget", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--strategy", choices=["model", "random"], default="model")
    arguments = parser.parse_args()
    if min(arguments.budget, arguments.seeds) < 1:
        parser.error("--budget and --seeds must be at least 1")
    try:
        table = pd.read_csv(arguments.table)
    except (OSError, ValueError) as error:
        parser.error(f"cannot read {arguments.table}: {error}")
    if table.shape[1] < 2 or not pd.to_numeric(table.iloc[:, -1], errors="coerce").min() > 0:
        parser.error("the table needs comma-separated parameters, then a positive objective")
    space = MeasuredSpace(table)
    shares = []
    for seed in range(arguments.seeds):
        shares.append(replay(space, arguments.budget, seed, arguments.strategy))
        print(f"seed {seed}: {shares[-1]:.4f}", flush=True)
    print(f"{fmean(shares):.4f}")


if __name__ == "__main__":
    main()
