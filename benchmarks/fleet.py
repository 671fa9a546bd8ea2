"""One flag set for several programs, beside each program's own winner used for them all.

It takes the first study of CONFIG, and gives each program the same search alone.
"""

import argparse
from pathlib import Path
from statistics import geometric_mean

import yaml

import perfloom


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", type=Path, help="such as config/examples/fleet.yaml")
    parser.add_argument("--keep", required=True, help="a results folder, to resume from")
    given = parser.parse_args()
    raw = yaml.safe_load(given.config.read_bytes()) | {"results": given.keep}
    study = next(iter(raw["studies"].values()))
    alone = {name: study | {"program": name, "max_loss": None} for name in study["program"]}
    found = perfloom.run(raw | {"studies": {"all": study} | alone}).studies
    winners = {name: each.answer.flags for name, each in found.items()}
    listed = study | {"candidates": list(winners.values()), "search": {"rounds": 0}}
    points = perfloom.run(raw | {"studies": {"listed": listed}}).studies["listed"].points
    for name, flags in winners.items():
        gains = points[points["flags"] == flags].set_index("dataset")["gain"]
        each = ", ".join(f"{program} {gain:.4f}" for program, gain in gains.items())
        print(f"the winner for {name}: {geometric_mean(gains):.4f} ({each})\n  {flags}")
    searched = found["all"].points.query("role == 'proposed'")
    whole = searched["point"].nunique() * len(alone)
    print(f"The race built {len(searched)} of {whole} pairs of a flag set and a program.")


if __name__ == "__main__":
    main()
