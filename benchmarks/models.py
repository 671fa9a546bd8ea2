"""How well, how honestly and how cheaply the models train.

python benchmarks/models.py accuracy DATA   held-out errors on the reference data in folder DATA
python benchmarks/models.py fewer DATA      power from a quarter of the workloads, and by suite
python benchmarks/models.py unseen DATA     power on data that no family was designed with
python benchmarks/models.py shuffle DATA    how often shuffled responses are found to have no skill
python benchmarks/models.py scale           time and memory at ten times the rows
"""

import argparse
import re
import tempfile
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from perfloom.analysis.models.auto import Auto, percent_errors
from perfloom.analysis.models.problem import pose
from perfloom.analysis.models.saved import load
from perfloom.analysis.models.table import gather
from perfloom.analysis.models.training import train
from perfloom.config.imports import ImportStudy
from perfloom.config.models import Model
from perfloom.importers.read import read_import
from perfloom.store.tables import StudyData

FILES = {
    "powmon": ("csv", "power/powmon-a15.csv"),
    "armpm": ("csv", "power/armpm-cbench.csv"),
    "nekbone": ("mummi", "published/mummi-nekbone.txt"),
    "p100": ("mlups", "published/lbm-p100.txt"),
    "amd-ep": ("csv", "scaling/amd-ep.csv"),
    "xeon-bt": ("csv", "scaling/xeon-bt.csv"),
}
POWMON = {"study": "powmon", "predict": "Power A15", "hold_out": "Workload Name"}
POWMON_CLOCK = {"frequency": "Frequency A15", "voltage": "Voltage A15"}
POWMON_EVENTS = {"features": ["Average A15 CycleCount", "Average A15 Event *"]}
ARMPM = {"study": "armpm", "predict": "A15 Power(W)", "hold_out": "Benchmark"}
ARMPM_CLOCK = {"frequency": "CPU(4) Frequency(MHz)", "voltage": "A15 Voltage(V)"}
ARMPM_EVENTS = {"features": ["CPU_CYCLES", "INST_RETIRED", "L1*", "EXCEPTION*", "BRANCH*"]}
MODELS: dict[str, dict[str, Any]] = {
    "powmon": POWMON,
    "powmon, A15 events": POWMON | POWMON_EVENTS | POWMON_CLOCK,
    "powmon, A15 events, no voltage": POWMON | POWMON_EVENTS | {"frequency": "Frequency A15"},
    "powmon, A15 events alone": POWMON | POWMON_EVENTS,
    "armpm": ARMPM,
    "armpm, named events": ARMPM | ARMPM_EVENTS | ARMPM_CLOCK,
    "armpm, named events alone": ARMPM | ARMPM_EVENTS,
    "nekbone": {"study": "nekbone", "predict": ["runtime", "power_sys"], "hold_out": "num_mpi"},
    "p100": {"study": "p100", "predict": "mlups", "hold_out": "size"},
}
SHUFFLED: dict[str, dict[str, Any]] = {
    "nekbone": MODELS["nekbone"] | {"predict": "runtime"},
    "amd-ep": {"study": "amd-ep", "predict": "Time[s]"},
    "p100": MODELS["p100"],
}

# Powmon's suites: lmbench, Roy Longbottom's, MediaBench, the authors' own, and else MiBench.
SUITES = [
    r"bw_|lat_|par_|cache|line|tlb",
    r"mp_|openmp_|dhrystone",
    r"h264|mpeg4|jpg2000",
    r"cstm_|neon_|idle|gcc|tar",
    r"",
]
QUARTERS = 5

# Other rails of the Powmon board, and two servers' power by their cores.
UNSEEN: dict[str, dict[str, Any]] = {
    "powmon A7": POWMON | {"predict": "Power A7"},
    "powmon memory": POWMON | {"predict": "Power Memory"},
    "amd-ep": {"study": "amd-ep", "predict": "AvgPower[W]"},
    "xeon-bt": {"study": "xeon-bt", "predict": "AvgPower[W]"},
}
GPUS = "v2.0_TPDS2019/local_examples/Files_used of github.com/hpc-ulisboa/gpupowermodel"


def read(form: str, path: Path) -> StudyData:
    spec = ImportStudy.model_validate({"kind": "import", "format": form, "path": str(path)})
    return read_import(path.stem, spec)


def reference(data: Path, name: str) -> StudyData:
    form, path = FILES[name]
    return read(form, data / path)


def accuracy(data: Path, seed: int, only: str, scratch: Path) -> None:
    for name, config in MODELS.items():
        if not name.startswith(only):
            continue
        study, start = reference(data, config["study"]), time.process_time()
        summary = train(name, Model(**config), [study], scratch, seed)
        seconds = time.process_time() - start
        for response in summary["responses"]:
            scores = [row for row in summary["scores"] if row["response"] == response["name"]]
            errors = ", ".join(f"{row['family']} {row['mape']:.2f}" for row in scores)
            print(f"{name}: {response['name']} is {response['verdict']}: {errors}", flush=True)
        print(f"{name}: {seconds:.1f} s of CPU")

    study = reference(data, "amd-ep")
    rows = gather([study]).rows
    half = rows["Cores"].median()
    lower = replace(study, points=study.points[study.points["Cores"] <= half])
    train("amd-ep", Model(**SHUFFLED["amd-ep"]), [lower], scratch, seed)
    upper = rows[rows["Cores"] > half]
    found, measured = load(scratch)["Time[s]"].intervals(upper), upper["Time[s]"]
    missed = percent_errors(measured.to_numpy(), found["predicted"].to_numpy())
    covered = measured.between(found["low"], found["high"]).sum()
    print(
        f"amd-ep, upper half: off by {missed.mean():.2f}% on average and {missed.max():.2f}% at "
        f"most; {covered} of {len(upper)} within their intervals"
    )


def gpu_study(path: Path, scratch: Path) -> StudyData:
    """Each row is a kernel: its power, two clocks, and how busy each unit was."""
    units = [f"{name} utilisation" for name in path.read_text().splitlines()[3].split(",")]
    rows = pd.read_csv(path, skiprows=4, names=["power", "core", "memory", *units])
    rows = rows.assign(kernel=[f"k{number}" for number in rows.index])
    rows[["kernel", *units, "power"]].to_csv(scratch / "gpu.csv", index=False)
    return read("csv", scratch / "gpu.csv")


def unseen(data: Path, gpus: Path | None, seed: int, only: str, scratch: Path) -> None:
    cases = {n: (reference(data, each["study"]), each) for n, each in UNSEEN.items()}
    for path in sorted(gpus.glob("*/micros_fixed.csv")) if gpus else ():
        config = {"study": "gpu", "predict": "power", "hold_out": "kernel"}
        cases[path.parent.name] = gpu_study(path, scratch), config
    for name, (study, config) in cases.items():
        if name.startswith(only):
            scores = train(name, Model(**config), [study], scratch, seed)["scores"]
            errors = ", ".join(f"{row['family']} {row['mape']:.2f}" for row in scores)
            print(f"{name}: {errors}", flush=True)


def suite(study: str, workload: str) -> str:
    if study == "armpm":
        return workload.partition("_")[0].rstrip("de")
    return next(pattern for pattern in SUITES if re.match(pattern, workload))


def fewer(data: Path, seed: int, only: str) -> None:
    for name in (name for name in ("powmon", "armpm") if name.startswith(only)):
        spec = Model(**MODELS[name])
        problem = pose(gather([reference(data, name)]), spec.predict[0], spec)
        x, y, groups = problem.x, problem.y, problem.groups
        rng, count = np.random.default_rng(seed), groups.max() + 1
        suites = problem.rows[problem.hold_out[0]].map(lambda w, name=name: suite(name, w))
        trainings = {
            "a quarter": [
                np.isin(groups, rng.permutation(count)[: round(count / 4)]) for _ in range(QUARTERS)
            ],
            "other suites": [(suites != each).to_numpy() for each in suites.unique()],
        }
        for label, masks in trainings.items():
            errors = []
            for seen in masks:
                model = Auto(problem.layout, seed).fit(x[seen], y[seen], groups[seen])
                errors.append(percent_errors(y[~seen], model.predict(x[~seen])))
            each = ", ".join(f"{own.mean():.1f}" for own in errors)
            print(f"{name}, from {label}: {np.concatenate(errors).mean():.2f} ({each})", flush=True)


def shuffle(data: Path, trials: int, only: str) -> None:
    for name, config in SHUFFLED.items():
        if not name.startswith(only):
            continue
        spec = Model(**config)
        problem = pose(gather([reference(data, name)]), spec.predict[0], spec)
        fooled = 0
        for seed in range(trials):
            y = np.random.default_rng(seed).permutation(problem.y)
            fooled += Auto(problem.layout, seed).fit(problem.x, y, problem.groups).useful_["auto"]
        print(f"{name}: no_skill in {trials - fooled} of {trials} trials", flush=True)


def simulated_power(rows: int, seed: int) -> pd.DataFrame:
    """Workloads at ten frequencies each, whose power follows their eight event rates."""
    rng = np.random.default_rng(seed)
    workload, step = np.divmod(np.arange(rows), 10)
    frequency, voltage = 2e8 * (1 + step), 0.9 + 0.003 * step**2
    rates = rng.lognormal(-2, 1, (workload[-1] + 1, 8))[workload] * frequency[:, None]
    power = (0.1 + rates @ rng.uniform(0, 1e-9, 8)) * voltage**2 * rng.normal(1, 0.02, rows)
    return pd.DataFrame({f"event {i}": rates[:, i] for i in range(8)}).assign(
        workload=[f"w{i}" for i in workload], frequency=frequency, voltage=voltage, power=power
    )


def scale(rows: int, seed: int, scratch: Path) -> None:
    spec = Model(study=["simulated"], predict=["power"], hold_out=["workload"])
    costs = []
    for count in (rows, 10 * rows):
        simulated_power(count, seed).to_csv(scratch / "simulated.csv", index=False)
        study, start = read("csv", scratch / "simulated.csv"), time.process_time()
        train("simulated", spec, [study], scratch, seed)
        seconds = time.process_time() - start
        # Tracing slows the training, so memory gets a run of its own.
        tracemalloc.start()
        train("simulated", spec, [study], scratch, seed)
        costs.append((seconds, tracemalloc.get_traced_memory()[1] / 1e6))
        tracemalloc.stop()
        print(f"{count:,} rows: {seconds:.1f} s of CPU, {costs[-1][1]:.0f} MB at the peak")
    times, memory = np.divide(costs[1], costs[0])
    print(f"Ten times the rows: {times:.1f} times the time, {memory:.1f} times the memory")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["accuracy", "fewer", "unseen", "shuffle", "scale"])
    parser.add_argument("data", type=Path, nargs="?", default=Path())
    parser.add_argument("--only", default="", help="the cases whose names start with this")
    parser.add_argument("--gpus", type=Path, help=f"the folder {GPUS}")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--rows", type=int, default=2000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.what == "accuracy":
            accuracy(arguments.data, arguments.seed, arguments.only, Path(scratch))
        elif arguments.what == "fewer":
            fewer(arguments.data, arguments.seed, arguments.only)
        elif arguments.what == "unseen":
            unseen(arguments.data, arguments.gpus, arguments.seed, arguments.only, Path(scratch))
        elif arguments.what == "shuffle":
            shuffle(arguments.data, arguments.trials, arguments.only)
        else:
            scale(arguments.rows, arguments.seed, Path(scratch))


if __name__ == "__main__":
    main()
