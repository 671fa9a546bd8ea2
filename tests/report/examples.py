"""A made-up study of each kind for one report, with hostile text throughout."""

import json
from itertools import product

import numpy as np

from perfloom import ROOT
from perfloom.config.imports import ImportStudy
from perfloom.core.records import Objective
from perfloom.importers.read import read_import

from ..analysis.studies import SIZE, TIME, confirmation, flags_study, loose, passes, study

TAG = "<b>x</b>&lt;"
HOSTILE = f'{TAG}</script><!--<img src=x onerror="window.broken=1"><a href="x">%{{y}}{{{{7*7}}}}'
FORMULA = '=HYPERLINK("x"),\n1'
QUIET = {"noise": 0.005, "drift": 0, "outliers": 0}


def tuned(rng):
    """`lucky` looks best in the search, which ran while the machine was three times as fast."""
    points = {
        "a": {"flags": f"-O2 -D{HOSTILE}", "round": 1},
        "lucky": {"flags": "-Os", "round": 2},
        "less": {"flags": "-O2", "role": "without", "dropped": TAG},
        "bug": {"flags": HOSTILE, "role": "failure", "status": "crashed", "reason": HOSTILE},
        "sum": {"flags": "-Ofast", "status": "wrong_output", "reason": FORMULA},
    }
    samples = [
        passes(rng, {"base": 1, "a": 0.8, "lucky": 0.65}, 4, **QUIET),
        confirmation(rng, {"base": 3, "a": 2.4}),
        passes(rng, {"a": 0.8, "less": 0.9}, 10, "effect"),
        loose({"base": 900, "a": 1000, "lucky": 80, "less": 950}, "code_size"),
    ]
    details = {"reproduce": "again {point}", HOSTILE: HOSTILE}
    facts = {"warnings": [HOSTILE], "machines": [{"cpu": HOSTILE}], "details": details}
    return flags_study(points, *samples, name="tuned", objectives=[TIME, SIZE], **facts)


def recipes(rng):
    """LTO gains 1.1×, and the profile 1.21× more: a third and two thirds of the whole."""
    plain = {"toolchain": "gcc", "profile": False, "bolt": False, "role": "lever"}
    points = {
        "base": plain | {"flags": "-O3", "role": "baseline"},
        "lto": plain | {"flags": "-O3 -flto"},
        "all": plain | {"flags": "-O3 -flto", "profile": True},
    }
    truth = {"base": 1.331, "lto": 1.21, "all": 1}
    samples = [
        passes(rng, truth, 3, dataset="text", **QUIET),
        confirmation(rng, {"base": 1.331, "all": 1}, dataset="text", **QUIET),
        passes(rng, truth, 12, "effect", dataset="text", noise=0.001, drift=0, outliers=0),
        passes(rng, {"base": 1, "all": 1.2}, 10, "hold_out", dataset="photos", **QUIET),
        loose({"base": 10e6, "all": 12e6}, "max_rss", dataset="text"),
    ]
    details = {
        "toolchain": "gcc",
        "ladder": [["", "base"], ["LTO", "lto"], ["the profile", "all"]],
        "without": {"a profile": "lto"},
        "hold_out": ["photos"],
        "tested": True,
        "needs": ["lld"],
        "export": "perfloom export results/studies/recipes --to cmake",
    }
    shape = {"parameters": ["toolchain", "flags", "profile", "bolt"], "details": details}
    return flags_study(points, *samples, name="recipes", datasets=["text", "photos"], **shape)


def swept(rng):
    """The bundled solver, at 2.6 times the roofline where its grid is not in cache."""
    grid = product([64, 512, 4096], [32, 64, 128], [TAG, "single"])
    names = ["size", "tile", "precision"]
    points = {f"p{i}": dict(zip(names, values, strict=True)) for i, values in enumerate(grid)}
    rates = {point: 1000.37 + row["tile"] for point, row in points.items()}
    shares = {point: 2.6 for point, row in points.items() if row["size"] > 64}
    samples = [passes(rng, rates, 5, metric="mlups"), loose(shares, "roofline_share")]
    shape = {"parameters": names, "per": names[::2], "machines": [{"cores": 8}]}
    shape["units"] = {"mlups": "MLUPS"}
    goals = [Objective(metric="mlups", maximize=True)]
    return study(points, *samples, name="swept", program="lbm_cpu", objectives=goals, **shape)


def counted(rng):
    """Times span four decades. For each instruction, misses triple and loads stay as they are."""
    points = {f"p{n}": {"size": 2**n} for n in range(13)}
    work = {point: 1e6 * row["size"] for point, row in points.items()}
    counts = {
        "PAPI_TOT_INS": work,
        "PAPI_LD_INS": {point: n / 4 for point, n in work.items()},
        "PAPI_L1_DCM": {point: n / 100 * (1 + int(point[1:]) / 6) for point, n in work.items()},
        TAG: work,
    }
    samples = [passes(rng, {point: n / 1e9 for point, n in work.items()}, 3, **QUIET)]
    samples += [loose(values, name, origin="simulated") for name, values in counts.items()]
    shape = {"kind": "counters", "parameters": ["size"], "counters": [*counts], "objectives": []}
    return study(points, *samples, name="counted", **shape)


def modelled(rng):
    """Time is the misses' cost. The loads hardly vary, so no cut of them was ever seen."""
    points = {f"p{n}": {"case": n} for n in range(20)}
    misses = dict(zip(points, np.linspace(0.1, 1, 20), strict=True))
    loads = dict(zip(points, rng.uniform(0.5, 0.51, 20), strict=True))
    samples = [loose(misses, "misses"), loose(loads, "loads")]
    samples.append(loose({point: 1 + 10 * n for point, n in misses.items()}))
    shape = {"kind": "counters", "parameters": ["case"], "counters": ["misses", "loads"]}
    return study(points, *samples, name="modelled", objectives=[], **shape)


def benched(rng):
    """Against `old`: 20% slower, 20% faster, the same, too noisy to tell, and broken."""
    truth = {"old": 1, "slow": 1.2, TAG: 0.8, "twin": 1, "jumpy": 1.05}
    points = {name: {"variant": name} for name in truth}
    points["broken"] = {"variant": "broken", "status": "build_failed", "reason": HOSTILE}
    samples = passes(rng, truth, 8, **QUIET)
    samples.loc[samples["point"] == "jumpy", "value"] *= [0.9, 1.1] * 4
    variants = {name: {} for name in points} | {"old": {"rev": "v1"}, "slow": {"run": FORMULA}}
    details = {"threshold": 5, "variants": variants, "reproduce": "again {point}"}
    shape = {"kind": "bench", "parameters": ["variant"], "details": details}
    return study(points, samples, name="benched", **shape)


def bisected(rng):
    """Commit 50 of 200 costs 5%, and commit 100 does not build."""
    ratios = {0: 1, 49: 1.001, 50: 1.05, 100: None, 200: 1.052}
    levels = {
        at: {"commit": f"{at:02}" * 20, "subject": HOSTILE, "position": at}
        | ({"ratio": ratio, "low": ratio - 0.01, "high": ratio + 0.01} if ratio else {})
        for at, ratio in ratios.items()
    }
    culprit = {"parent": "49" * 20, "pairs": 9, "functions": [{"name": TAG, "share": 0.96}]}
    found = {"good": "0" * 40, "commits": 200, "ends": levels[200], "ends_verdict": "worse"}
    found |= {"in_turns": True, "levels": [*levels.values()], "culprits": [levels[50] | culprit]}
    details = {"threshold": 1.5, "bisection": found, "profiler": "perf"}
    shape = {"kind": "bisect", "parameters": ["variant"], "details": details}
    shape["warnings"] = [f"error: no such file\n{HOSTILE}"]
    return study({"a": {"variant": "a"}}, passes(rng, {"a": 1}, 3), name="bisected", **shape)


def bounded(rng):
    """One point under the memory's ceiling, and one under that of arithmetic."""
    most = {"memory": 20, "memory_in_place": 30, "level3": 60, "level2": 160, "level1": 400}
    rates = ["operations_per_second", "bytes_per_second", "roofline_limit", "limit_share"]
    points = {
        "a": {"precision": "double", "limit_ceiling": 20}
        | dict(zip(rates, [9, 15, "memory", 0.75], strict=True)),
        "b": {"precision": "single", "limit_ceiling": 200}
        | dict(zip(rates, [80, 4, "single", 0.4], strict=True)),
    }
    details = {"ceilings": {"2": most | {"single": 200, "double": 100}}}
    shape = {"parameters": ["precision"], "details": details}
    return study(points, passes(rng, {"a": 2, "b": 1}, 5), name="bounded", **shape)


def p100():
    path = str(ROOT / "workflow/data/lbm-p100.txt")
    return read_import("p100", ImportStudy(kind="import", format="mlups", path=path, bandwidth=732))


def write_flow(folder):
    line = {"position": [0.25, 0.5, 0.75], "velocity": [-0.1, 0, 0.5]}
    field = np.arange(9).reshape(3, 3).tolist()
    flow = {"lattice": "D2Q9", "size": 3, "reynolds": 100, "position": line["position"]}
    names = ["u_vertical", "v_horizontal", "ghia_u_vertical", "ghia_v_horizontal"]
    folder.mkdir(parents=True)
    (folder / "flow.json").write_text(
        json.dumps(flow | {"u": field, "v": field} | dict.fromkeys(names, line))
    )
