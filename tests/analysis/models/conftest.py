import itertools

import numpy as np
import pandas as pd
import pytest

from perfloom.config.models import Model
from perfloom.core.records import StudyInfo
from perfloom.engine.train import train_model
from perfloom.store.tables import StudyData, write_study


@pytest.fixture
def study():
    """A study from a frame with a row a point: `parameters` were set, other numbers measured."""

    def make(frame, parameters, name="s", kind="sweep", origin="measured", **info):
        frame = frame.reset_index(drop=True)
        own = {"point": [f"p{i}" for i in frame.index], "dataset": "", "status": "ok", "round": 0}
        metrics = [c for c in frame.select_dtypes("number") if c not in parameters]
        points = pd.DataFrame(own).assign(**frame.drop(columns=metrics), reason="", origin=origin)
        samples = (
            points[["point", "dataset"]]
            .join(frame[metrics])
            .melt(["point", "dataset"], var_name="metric")
            .dropna()
            .assign(round=0, phase="search", block="", machine="m", origin=origin)
        )
        about = StudyInfo(name=name, kind=kind, origin=origin, parameters=parameters, **info)
        return StudyData(about, points, samples)

    return make


@pytest.fixture
def trained(tmp_path):
    """Runs the train stage on studies. Its files are then in `tmp_path / "models" / "m"`."""

    def run(*studies, **config):
        for data in studies:
            write_study(tmp_path / "studies" / data.info.name, data)
        spec = Model(study=[data.info.name for data in studies], **config)
        return train_model("m", spec, tmp_path, seed=1)

    return run


@pytest.fixture
def scaling():
    """Amdahl's law with a twentieth serial, and a power that grows with the ranks."""
    frame = pd.DataFrame(
        itertools.product([1, 2, 3, 4, 6, 8, 12, 16], [100, 200]), columns=["ranks", "size"]
    )
    noise = np.random.default_rng(0).normal(1, 0.003, (2, len(frame)))
    return frame.assign(
        time=frame["size"] * (0.05 + 0.95 / frame["ranks"]) * noise[0],
        power=(20 + 10 * frame["ranks"]) * noise[1],
    )


@pytest.fixture
def chip():
    """Twelve workloads at three frequencies. Loads cost power, and branches cost none."""
    rng = np.random.default_rng(0)
    workload, step = np.divmod(np.arange(36), 3)
    frequency, voltage = 1e9 + 5e8 * step, np.array([0.9, 1.0, 1.2])[step]
    loads, branches = rng.uniform(0.1, 1, (2, 12))[:, workload] * frequency
    power = (0.2 * voltage + 1e-9 * loads * voltage**2) * rng.normal(1, 0.003, 36)
    return pd.DataFrame(
        {
            "Workload": [f"w{i}" for i in workload],
            "Frequency": frequency,
            "Voltage (V)": voltage,
            "Current (A)": power / voltage,
            "Power (W)": power,
            "loads": loads,
            "branches": branches,
        }
    )
