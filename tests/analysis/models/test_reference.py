"""The figures on other people's data, through the importers and with the plainest configs."""

from dataclasses import replace

import pytest

from perfloom.analysis.models.saved import load
from perfloom.analysis.models.table import gather
from perfloom.config.imports import ImportStudy
from perfloom.importers.read import read_import

# Each trains on a whole published table.
pytestmark = pytest.mark.slow


@pytest.fixture
def imported(reference_data):
    def read(form, path):
        spec = ImportStudy(kind="import", format=form, path=str(reference_data / path))
        return read_import("s", spec)

    return read


@pytest.mark.parametrize(
    ("path", "config"),
    [
        ("power/armpm-cbench.csv", {"predict": "A15 Power(W)", "hold_out": "Benchmark"}),
        (
            "power/powmon-a15.csv",
            {
                "predict": "Power A15",
                "hold_out": "Workload Name",
                "features": ["Average A15 *", "Frequency A15", "Voltage A15"],
                # benchmarks/models.py tries every family, which takes several times as long.
                "families": ["physical", "hybrid"],
            },
        ),
    ],
)
def test_power_on_unseen_workloads(imported, trained, path, config):
    assert trained(imported("csv", path), **config)["responses"][0]["mape"] <= 3.3


def test_nekbone_s_runtime_is_predictable_and_its_power_is_not(imported, trained):
    data = imported("mummi", "published/mummi-nekbone.txt")
    summary = trained(data, predict=["runtime", "power_sys"], hold_out="num_mpi")
    runtime, power = summary["responses"]
    assert runtime["verdict"] == "useful" and runtime["mape"] <= 1.0
    assert power["verdict"] == "no_skill"
    assert {"nruntime", "scaling_factor"} <= set(runtime["left_out"])
    assert any("cannot be trusted" in warning["message"] for warning in summary["warnings"])


def test_the_p100_sweep_is_predicted_at_unseen_sizes(imported, trained):
    summary = trained(imported("mlups", "published/lbm-p100.txt"), predict="mlups", hold_out="size")
    assert summary["responses"][0]["verdict"] == "useful"


def test_the_lower_core_counts_predict_the_upper(imported, trained, tmp_path):
    data = imported("csv", "scaling/amd-ep.csv")
    trained(replace(data, points=data.points.query("Cores <= 24")), predict="time")
    upper = gather([data]).rows.query("Cores > 24")
    predicted = load(tmp_path / "models" / "m")["Time[s]"].predict(upper)
    assert predicted == pytest.approx(upper["Time[s]"].to_numpy(), rel=0.05)
