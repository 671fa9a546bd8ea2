"""The model search beside `strategy: random`, for code size, at an equal number of points.

It takes the first study of CONFIG. A size has no noise, so the machine need not be idle.
"""

import argparse
import statistics
from pathlib import Path

import yaml

import perfloom


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path, help="such as config/examples/zlib-size.yaml")
    parser.add_argument("--keep", required=True, help="a results folder, to resume from")
    parser.add_argument("--rounds", type=int, default=5, help="of 10 points")
    parser.add_argument("--seeds", type=int, default=5)
    given = parser.parse_args()
    raw = yaml.safe_load(given.config.read_bytes())
    study = next(iter(raw["studies"].values())) | {"reduce": False}
    gains: dict[str, list[float]] = {"model": [], "random": []}
    for seed in range(1, given.seeds + 1):
        for strategy, found in gains.items():
            search = {"strategy": strategy, "rounds": given.rounds, "points": 10}
            studies = {"s": study | {"search": search}}
            config = raw | {"seed": seed, "results": given.keep, "studies": studies}
            found.append(perfloom.run(config).studies["s"].answer.gain or 1)
        print(
            f"seed {seed}: " + ", ".join(f"{k} {v[-1]:.3f}" for k, v in gains.items()), flush=True
        )
    print(", ".join(f"{k} {statistics.geometric_mean(v):.3f}" for k, v in gains.items()))


if __name__ == "__main__":
    main()
