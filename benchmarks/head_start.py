"""What the prior saves in a search for code size, on programs that it has not seen.

Each program of corpus.yaml is left out of the prior in turn, and searched from -Os. A share is of
the bytes that 100 points without the prior take off. A size has no noise, so the machine need not
be idle.
"""

import argparse
import json
import statistics
from pathlib import Path
from typing import Any
from unittest import mock

import yaml

import perfloom
from perfloom.search.flags import prior

SEARCHES: dict[str, dict[str, Any]] = {
    "100 without": {"rounds": 10, "points": 10, "prior": False},
    "10": {"rounds": 1, "points": 10},
    "25": {"rounds": 5, "points": 5},
}


def search(keep: Path, name: str, program: Any, how: dict[str, Any], seed: int) -> list[float]:
    """The gain, and the builds that reduction added."""
    study = {"kind": "flags", "program": name, "baseline": "-Os", "minimize": "code_size"}
    config = {"seed": seed, "results": str(keep / "results"), "programs": {name: program}}
    whole = prior.shipped

    def others(family: str, goal: Any) -> dict[str, prior.Effects]:
        return {each: effects for each, effects in whole(family, goal).items() if each != name}

    with mock.patch.object(prior, "shipped", others):
        found = perfloom.run(config | {"studies": {"s": study | {"search": how}}}).studies["s"]
    return [found.answer.gain or 1, found.info.details["extra_builds"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, required=True, help="a folder to resume from")
    parser.add_argument("--programs", type=Path, default=Path(__file__).with_name("corpus.yaml"))
    parser.add_argument("--only", nargs="+", help="the names of some of them")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    programs = yaml.safe_load(given.programs.read_bytes())["programs"]
    given.keep.mkdir(parents=True, exist_ok=True)
    shares: dict[str, list[float]] = {label: [] for label in SEARCHES}
    for name in given.only or programs:
        found, cells = {}, []
        for label, how in SEARCHES.items():
            record = given.keep / f"head-start-{name}-{how['rounds']}-{given.seed}.json"
            if not record.exists():
                result = search(given.keep, name, programs[name], how, given.seed)
                record.write_text(json.dumps(result))
            found[label], builds = json.loads(record.read_bytes())
            shares[label].append((1 - 1 / found[label]) / (1 - 1 / found["100 without"]))
            cells.append(f"{label}: {found[label]:.3f}, {shares[label][-1]:.1%}, +{builds} builds")
        print(f"{name:11}", " | ".join(cells), flush=True)
    for label, each in list(shares.items())[1:]:
        print(f"{label} points: {statistics.fmean(each):.1%} on average, {min(each):.1%} at least")


if __name__ == "__main__":
    main()
