import json
from pathlib import Path

import pytest

import perfloom
from perfloom.core.errors import UserError
from perfloom.engine.preflight import checked_config
from perfloom.measure.sampler import Sampler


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
    ceilings = found.info.details["ceilings"]["1"]
    assert ceilings["memory_in_place"] >= ceilings["memory"] > 0 < ceilings["double"]
    real, absurd = found.answer.groups
    assert (real.roofline_limit, real.limit_ceiling) == ("memory", ceilings["memory"])
    assert real.limit_share == pytest.approx(24e6 / 0.5 / 1e9 / ceilings["memory"])
    assert "of the memory bandwidth" in real.answer and absurd.limit_share is None
    assert "1 point has no place on the roofline" in " ".join(found.answer.warnings)
    assert found.points["operations_per_second"][0] == pytest.approx(0.004)
    page = Path("results/report.html").read_text()
    assert "Roofline" in page and "peak double-precision arithmetic" in page

    monkeypatch.setattr(Sampler, "take", None)
    again = perfloom.run(config(operations="100 * size", bytes=None, precision="half"))
    group = json.loads((again.studies["s"].folder / "best.json").read_text())["groups"][0]
    assert (group["roofline_limit"], group["limit_ceiling"]) == ("single", ceilings["single"])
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
