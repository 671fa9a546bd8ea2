"""How well do flag sets chosen on other programs serve a new one?

TABLE has the columns workload, family, flags and speedup. Each family is held out in turn; the
figure is the geometric mean over all workloads of the best speed-up among the suggested sets. With
--features it is that of the first set that `perfloom suggest` names, even where that is a loss.
"""

import argparse
from pathlib import Path
from statistics import geometric_mean

import pandas as pd
from tqdm import tqdm

from perfloom.search.portfolio import choose_flag_sets
from perfloom.search.suggestions import suggester
from perfloom.tune import teachers


def best_speedups(rows: pd.DataFrame, sets: list[str]) -> list[float]:
    """A study always measures its baseline too, so no workload ends below 1."""
    tried = rows["speedup"].where(rows["flags"].isin(sets))
    return tried.groupby(rows["workload"]).max().fillna(1).clip(lower=1).tolist()


def first_suggestions(table: pd.DataFrame, features: pd.DataFrame, seed: int) -> None:
    """On the workloads that have features. A set that was not measured counts as no gain."""
    speedups = table.pivot_table("speedup", "workload", "flags").fillna(1)
    found = []
    for family, own in tqdm(table.groupby("family"), leave=False, disable=None):
        others = table[table["family"] != family]
        (single,) = choose_flag_sets(others, 1)
        suggest = suggester(others, features, 1, seed)
        for workload in features.index[features.index.isin(own["workload"])]:
            gains, each = speedups.loc[workload], suggest(teachers.row_of(features, workload))
            found.append((gains[each.sets[0]], gains[single], max(gains.max(), 1), each.by_model))
    first, one, best, by_model = zip(*found, strict=True)
    print(f"{len(found)} workloads, {sum(by_model)} by the model")
    for label, each in {"first suggestion": first, "one set": one, "best possible": best}.items():
        floored = geometric_mean(max(gain, 1) for gain in each)
        print(f"{label}: {geometric_mean(each):.3f}, or {floored:.3f} with the baseline to keep")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--sets", type=int, nargs="+", default=[1, 3])
    parser.add_argument("--features", type=Path, help="a table of each workload's features")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    table = pd.read_csv(arguments.table)
    table["flags"] = table["flags"].str.split().str.join(" ")
    if arguments.features:
        first_suggestions(table, teachers.features([arguments.features]), arguments.seed)
        return
    everything = best_speedups(table, table["flags"].tolist())
    print(f"best of all {table['flags'].nunique()} sets: {geometric_mean(everything):.3f}")
    for count in arguments.sets:
        speedups = []
        for family, held_out in tqdm(table.groupby("family"), leave=False, disable=None):
            sets = choose_flag_sets(table[table["family"] != family], count)
            speedups += best_speedups(held_out, sets)
        print(f"best of {count} suggested: {geometric_mean(speedups):.3f}")


if __name__ == "__main__":
    main()
