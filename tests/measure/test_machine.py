import os
import subprocess

import pandas as pd
import pytest

from perfloom.core.errors import MissingTool
from perfloom.measure.inspection import STATE, read_state


def reading(user, idle, own):
    stat = f"7 (a b) c) S {'0 ' * 10}1 1 {own} 0 20 0"
    return f"ticks cpu  {user} 0 0 {idle} 0 0 0 0 0 0\nours {stat}"


def test_a_runs_own_work_does_not_count_as_another_programs():
    assert read_state(reading(50, 50, 5), reading(250, 50, 205))["others"] == 0
    assert read_state(reading(50, 50, 5), reading(250, 50, 105))["others"] == 0.5
    assert "others" not in read_state("", "")


@pytest.mark.parametrize(
    "shell", ["sh", pytest.param("busybox sh", marks=pytest.mark.needs("busybox"))]
)
@pytest.mark.parametrize(
    ("path", "calm", "throttled"),
    [
        ("devices/platform/soc/soc:firmware/get_throttled", "50000", "50005"),
        ("devices/platform/soc@107c000000/soc@107c000000:firmware/get_throttled", "0", "e0008"),
        ("class/hwmon/hwmon2/in0_lcrit_alarm", "0", "1"),
    ],
)
def test_each_raspberry_pis_throttling_is_read(tmp_path, shell, path, calm, throttled):
    (file := tmp_path / path).parent.mkdir(parents=True)
    file.with_name("name").write_text("rpi_volt\n")
    for text in (calm, throttled):
        file.write_text(f"{text}\n")
        command = [*shell.split(), "-c", f"PERFLOOM_SYSFS={tmp_path} core=0\n{STATE}"]
        said = subprocess.check_output(command, text=True)
        assert read_state(said, said)["throttled"] == (text == throttled)


@pytest.fixture
def on_gpu(run_study, tmp_path, monkeypatch):
    """Runs a shell command as a program that needs a GPU, beside a stand-in for nvidia-smi."""

    def run(nvidia_smi, command):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{nvidia_smi}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
        program = {"run": command, "requires": "gpu", "metrics": {"ran_on": r"(\d+)"}}
        study = {"kind": "sweep", "program": "p", "samples": 1}
        return run_study({"programs": {"p": program}, "studies": {"s": study}})

    return run


@pytest.mark.parametrize(("visible", "model"), [("0", 100), ("1,0", 900)])
@pytest.mark.parametrize("order", ["", "FASTEST_FIRST"])
def test_the_gpu_that_is_described_is_the_one_that_ran(on_gpu, monkeypatch, visible, model, order):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    monkeypatch.setenv("CUDA_DEVICE_ORDER", order)
    by_bus = 'case "$*" in *"-i 0") echo Model 100, 7.5;; *"-i 1") echo Model 900, 9.0;; esac'
    cuda = """[ "$CUDA_DEVICE_ORDER" = PCI_BUS_ID ] && set -- 100 900 || set -- 900 100
        shift ${CUDA_VISIBLE_DEVICES%%,*}; echo $1"""
    folder = on_gpu(by_bus, cuda)
    assert list(pd.read_csv(folder / "points.csv").ran_on) == [model]
    assert f'"gpu": "Model {model}"' in (folder / "study.json").read_text()


def test_an_old_driver_is_told_the_version_that_is_needed(on_gpu):
    old = """case "$*" in *compute_cap*) echo 'Field "compute_cap" is not a valid field to query.'
        exit 2;; *) echo 470.57.02;; esac"""
    with pytest.raises(MissingTool, match=r"driver 470\.57\.02.*520 or newer.*CUDA 11\.8"):
        on_gpu(old, "echo 1")
