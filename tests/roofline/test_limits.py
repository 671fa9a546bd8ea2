import json
from pathlib import Path

import pytest

import perfloom
from perfloom.core.errors import UserError
from perfloom.engine.preflight import checked_config
from perfloom.measure.sampler import Sampler
from perfloom.roofline import ceilings
from perfloom.store.tables import read_info


def config(**roofline):
    program = {"run": "echo took 0.5", "metrics": {"took": r"took (\S+)"}}
    usual = {"operations": "2 * size", "bytes": "24 * size", "seconds": "took", "footprint": 1e12}
    study = {"kind": "sweep", "program": "k", "space": {"size": [1e6, 1e15]}, "per": "size"}
    program["roofline"] = usual | {"threads": 1} | roofline
    return {"programs": {"k": program}, "studies": {"s": study | {"minimize": "took"}}}


@pytest.mark.slow
def test_stated_work_is_held_to_ceilings_that_are_measured_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = perfloom.run(config()).studies["s"]
    limits = found.info.details["ceilings"]["1"]
    assert limits["memory_in_place"] >= limits["memory"] > 0 < limits["double"]
    real, absurd = found.answer.groups
    assert (real.roofline_limit, real.limit_ceiling) == ("memory", limits["memory"])
    assert real.limit_share == pytest.approx(24e6 / 0.5 / 1e9 / limits["memory"])
    assert "of the memory bandwidth" in real.answer and absurd.limit_share is None
    assert "1 point has no place on the roofline" in " ".join(found.answer.warnings)
    assert found.points["operations_per_second"][0] == pytest.approx(0.004)
    page = Path("results/report.html").read_text()
    assert "Roofline" in page and "peak double-precision arithmetic" in page

    monkeypatch.setattr(Sampler, "take", None)
    again = perfloom.run(config(operations="100 * size", bytes=None, precision="half"))
    group = json.loads((again.studies["s"].folder / "best.json").read_text())["groups"][0]
    assert (group["roofline_limit"], group["limit_ceiling"]) == ("single", limits["single"])
    divided = perfloom.run(config(bytes="1 / (size - size)")).studies["s"].answer
    assert "cannot be evaluated" in " ".join(divided.warnings) and divided.groups[0].value == 0.5


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"bytes": "8 * sise"}, 'roofline.bytes: "sise" is no parameter or metric'),
        ({"bytes": "8 *"}, "is not an expression"),
        ({"precision": "quad"}, 'roofline.precision: "quad"'),
        ({"bytes": None, "operations": None}, "give `operations`, `bytes` or both"),
        ({"tile_bytes": 1}, "go together"),
    ],
)
def test_mistakes_are_named_before_anything_runs(keys, said):
    with pytest.raises(UserError, match=said):
        checked_config(config(**keys))


def test_a_ceiling_from_a_slow_moment_gives_way_to_the_best_seen(run_study, monkeypatch):
    programs = ceilings.bundled_programs()
    told = "printf '%s: '$SPEED'\\n' memory memory_in_place single double"
    programs["ceilings_cpu"] = programs["ceilings_cpu"].model_copy(
        update={"build": None, "run": told}
    )
    monkeypatch.setattr(ceilings, "bundled_programs", lambda: programs)
    found = []
    for size, speed in enumerate(["5", "10", "7"], 1):
        monkeypatch.setenv("SPEED", speed)
        (raw := config())["studies"]["s"]["space"] = {"size": size}
        found.append(read_info(run_study(raw)).details["ceilings"]["1"]["memory"])
    assert found == [5, 10, 10]
