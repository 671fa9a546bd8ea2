"""What the compiler wrapper adds to Lua's build. Run it on an idle machine."""

import argparse
import statistics
import tempfile
from dataclasses import replace
from pathlib import Path

import yaml

from perfloom import ROOT
from perfloom.builds.builder import Builder
from perfloom.builds.recipes import Recipe, recipe_of
from perfloom.builds.sources import fetch
from perfloom.config.load import load
from perfloom.config.model import AS_BUILT
from perfloom.core.records import Build
from perfloom.store.entries import Store


def built(builder: Builder, recipe: Recipe, number: int) -> Build:
    # A variable that nothing reads keeps the store from answering.
    (build,) = builder.build_all([replace(recipe, parameters={"repetition": number})])
    assert not build.error, build.error
    return build


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=10)
    pairs = parser.parse_args().pairs
    config, _ = load(yaml.safe_load((ROOT / "config/examples/projects/lua.yaml").read_bytes()))
    plan = config.plan("lua")
    wrapped = recipe_of(plan, {"flags": AS_BUILT})
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder, "store"))
        source = store.root / "trees" / fetch(plan.program, store).tree
        builder = Builder(plan, store, source, "c", jobs=1)
        for number in range(pairs):
            # Each goes first in turn, so that a drift in the machine's speed cancels.
            order = (False, True) if number % 2 else (True, False)
            builds = {on: built(builder, replace(wrapped, wrapper=on), number) for on in order}
            assert builds[True].binary == builds[False].binary, "the two made other code"
            ours, plain = (builds[on].metrics["compile_time"] for on in (True, False))
            ratios.append(ours / plain)
            print(f"{ours:.2f} s with the wrapper, {plain:.2f} s without", flush=True)
    print(
        f"with ÷ without: {statistics.median(ratios):.3f} at the median of {pairs} pairs "
        f"({min(ratios):.3f} to {max(ratios):.3f})"
    )


if __name__ == "__main__":
    main()
