"""The CUDA solver without a GPU: compiled by nvcc, and run on the host through host_cuda/."""

import itertools
import json
import re
import runpy
import shutil
import subprocess
import time
from pathlib import Path

import pandas as pd
import pytest
import yaml

import perfloom
from perfloom.engine.preflight import checked_config

HOST_CUDA = Path(__file__).parent / "host_cuda"
LATTICES = ["D2Q9", "D3Q19", "D3Q27"]
PRECISIONS = ["half", "single", "double"]
SANITIZED = "-O1 -fsanitize=address,undefined -fno-sanitize-recover=all"


@pytest.fixture
def on_host(build):
    def on_host(flags=SANITIZED, **variant):
        return build("cuda", NVCC=HOST_CUDA / "nvcc", arch="sm_90", CXXFLAGS=flags, **variant)

    return on_host


@pytest.mark.needs("nvcc")
@pytest.mark.parametrize(("lattice", "precision"), list(itertools.product(LATTICES, PRECISIONS)))
def test_every_variant_compiles_for_sm_75_and_sm_90_without_spills(build, lattice, precision):
    flags = "-I. -fatbin -Xptxas -v -Werror all-warnings -gencode arch=compute_75,code=sm_75"
    # Parsing the host's code would take most of the time.
    kernels_only = ("build.sh", "$here/cuda/main.cu", str(HOST_CUDA.parent / "kernels_only.cu"))
    # The textbook's form needs most registers where it has most directions or the widest numbers.
    code, forms = set(), (0, 1) if lattice == "D3Q27" or precision == "double" else (1,)
    for cse in forms:
        variant = {"lattice": lattice, "precision": precision, "cse": cse}
        built = build("cuda", arch="sm_90", CXXFLAGS=flags, edit=kernels_only, **variant)
        compiled = re.findall(r"take_step\w+' for '(\w+)'", built.log)
        assert sorted(compiled) == ["sm_75", "sm_75", "sm_90", "sm_90"]
        assert set(re.findall(r"(\d+) bytes (?:spill|stack)", built.log)) == {"0"}
        code.add((built.folder / "program").read_bytes())
    assert len(code) == len(forms)


@pytest.mark.needs("nvcc")
def test_a_real_build_that_sees_no_gpu_fails_with_no_speed(build):
    solver = build("cuda", precision="half", arch=90, CXXFLAGS="-O1 -Werror all-warnings")
    done = solver.attempt({"CUDA_VISIBLE_DEVICES": ""}, size=64)
    assert (done.returncode, done.stdout) == (1, "")
    assert "needs an NVIDIA GPU" in done.stderr


@pytest.mark.needs("nvcc")
@pytest.mark.parametrize("variables", [{"arch": "sm_30"}, {"CUDA_ARCH": "sm_30"}])
def test_an_architecture_that_nvcc_has_dropped_is_refused_by_name(build, variables):
    assert "arch=sm_30: this nvcc builds only for" in build("cuda", succeeds=False, **variables).log


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ("exit 9", "finds no GPU on the machine that builds. Set arch"),
        ("echo No devices were found", "finds no GPU on the machine that builds. Set arch"),
        ("echo 6.0", "arch=sm_60: this nvcc builds only for sm_90"),
    ],
)
def test_the_default_architecture_is_the_gpus_or_an_error(build, tmp_path, reply, message):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{reply}\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    path = f"{tmp_path}:/usr/bin:/bin"
    assert message in build("cuda", NVCC=HOST_CUDA / "nvcc", PATH=path, succeeds=False).log


@pytest.mark.parametrize(
    ("lattice", "precision", "cse"),
    [
        *[("D2Q9", precision, 1) for precision in PRECISIONS],
        ("D3Q19", "single", 1),
        ("D3Q19", "double", 0),
        ("D3Q27", "half", 0),
    ],
)
def test_the_kernels_agree_with_the_reference_and_stay_inside_their_array(
    on_host, allowed_error, lattice, precision, cse
):
    # The check for undefined behaviour doubles a build's time, and the variants share their code.
    flags = SANITIZED if (lattice, precision) == ("D2Q9", "single") else "-O1 -fsanitize=address"
    solver = on_host(flags, lattice=lattice, precision=precision, cse=cse)
    shapes = [(2, 32), (5, 1), (16, 24), (17, 256), (48 if precision == "half" else 27, 64)]
    if lattice == "D2Q9":
        shapes += [(64, 1024), (101, 96)]
    for size, block in shapes:
        assert solver(size=size, block=block, steps=2)["reference_error"] < allowed_error[precision]


def test_graphs_and_single_launches_reach_the_cpus_steady_flow(on_host, build):
    problem = {"mode": "validate", "size": 19, "reynolds": 100}
    gpu, cpu = on_host()(**problem), build()(threads=1, **problem)
    assert gpu["ghia_error"] == pytest.approx(cpu["ghia_error"], abs=1e-5)


def test_whichever_cuda_call_fails_the_run_fails(on_host, tmp_path):
    solver = on_host()
    solver({"COUNT_CALLS": tmp_path / "calls"}, size=4, steps=66)
    messages = set()
    for call in range(1, int((tmp_path / "calls").read_text()) + 1):
        variables = {"FAIL_CALL": str(call), "ASAN_OPTIONS": "detect_leaks=0"}
        done = solver.attempt(variables, size=4, steps=66)
        assert done.returncode == 1
        assert re.match(r"cuda\w+ failed: ", done.stderr)
        messages.add(done.stderr.strip())
    assert "cudaLaunchKernelEx failed: unknown error." in messages
    assert "cudaMalloc failed: out of memory. Lower size or precision, or free the GPU." in messages


@pytest.mark.parametrize(
    ("machine", "in_cache", "launch_bound"),
    [({"CACHE_BYTES": "200000"}, 1, 0), ({"LAUNCH_SECONDS": "1e-4"}, 0, 1)],
)
def test_a_grid_that_memory_does_not_limit_claims_no_share_of_bandwidth(
    on_host, machine, in_cache, launch_bound
):
    metrics = on_host()({"LAUNCH_SECONDS": "1e-7"} | machine, size=64)
    assert (metrics["in_cache"], metrics["launch_bound"]) == (in_cache, launch_bound)
    assert "roofline_share" not in metrics


def test_speed_and_share_follow_from_the_devices_clock(on_host):
    metrics = on_host()({"LAUNCH_SECONDS": "0"}, size=64, block=64, seconds=1e-4)
    # The model takes a nanosecond for a thread, which has two cells.
    assert metrics["mlups"] == pytest.approx(2000, rel=1e-4)
    assert metrics["bandwidth"] == pytest.approx(100, rel=1e-4)
    assert metrics["roofline_share"] == pytest.approx(2000e6 * 72 / 100e9, rel=1e-3)


def test_energy_comes_from_nvml_and_is_left_out_of_a_run_too_short_for_it(on_host, tmp_path):
    library = tmp_path / "libnvidia-ml.so.1"
    subprocess.run(["gcc", "-shared", "-fPIC", HOST_CUDA / "nvml.c", "-o", library], check=True)
    variables = {"LD_LIBRARY_PATH": tmp_path, "LAUNCH_SECONDS": "1e-3"}
    metrics = on_host()(variables, size=4, steps=100, seconds=2)
    assert metrics["power"] == pytest.approx(100, rel=0.3)
    assert metrics["energy"] == pytest.approx(metrics["power"] * 0.1, rel=1e-3)
    assert metrics["energy_per_update"] == pytest.approx(metrics["energy"] / 1600 * 1e9, rel=1e-3)
    assert "energy" not in on_host()(variables, size=4)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"block": 2048}, "block=2048: must be auto or a number from 1 to 1024"),
        ({"size": 40000}, "the kernel can address 34.4 GB"),
    ],
)
def test_what_the_kernel_cannot_do_is_refused_before_it_runs(on_host, parameters, message):
    done = on_host().attempt(**parameters)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr


@pytest.mark.needs("nvcc")
def test_the_example_kernel_builds_with_its_own_command(tmp_path):
    examples = Path(__file__).parents[3] / "config" / "examples"
    program = yaml.safe_load((examples / "cuda-kernel.yaml").read_text())["programs"]["transpose"]
    shutil.copytree(examples / "cuda-kernel", tmp_path, dirs_exist_ok=True)
    variables = "NVCC=nvcc CFLAGS=-O1 CUDA_ARCH=sm_75 tile=64 rows=16 padding=1"
    subprocess.run(["sh", "-euc", f"{variables}; {program['build']}"], cwd=tmp_path, check=True)
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([tmp_path / "program", "9"], env=hidden, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("CUDA: ")


@pytest.mark.needs("nvcc")
def test_the_ceilings_build_and_give_no_figure_without_a_gpu(tmp_path):
    source = perfloom.ROOT / "workflow/programs/ceilings/ceilings.cu"
    command = ["nvcc", "-O2", "-std=c++17", "-arch=sm_75", "-Werror", "all-warnings", source]
    subprocess.run(command, cwd=tmp_path, check=True)
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(tmp_path / "a.out", env=hidden, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("ceilings: ")


@pytest.fixture
def stand_in_gpu(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho Stand-in, 9.0\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{HOST_CUDA}", prepend=":")


def test_a_sweep_builds_for_the_targets_gpu_and_goes_on_past_a_failed_point(
    run_study, stand_in_gpu
):
    space = {"size": [20], "block": [32, 2048], "seconds": [0]}
    study = {"kind": "sweep", "program": "lbm_cuda", "space": space, "flags": "-O0", "samples": 1}
    folder = run_study({"studies": {"cavity": study | {"maximize": ["mlups"]}}})
    points = pd.read_csv(folder / "points.csv").set_index("block")
    assert points["status"].to_dict() == {32: "ok", 2048: "crashed"}
    assert points.loc[32, "launch_bound"] == 1
    ceilings = json.loads((folder / "study.json").read_text())["details"]["ceilings"]["1"]
    # The stand-in copies 100 GB/s, and its kernels are slower.
    assert ceilings["memory"] == pytest.approx(100, rel=1e-3)
    assert 0 < points.loc[32, "limit_share"] <= 1


def test_the_one_gpu_command_has_every_point_and_stops_a_study_at_its_deadline(
    stand_in_gpu, tmp_path
):
    script = runpy.run_path(perfloom.ROOT / "benchmarks/gpu_all.py")
    config = script["brief_config"](tmp_path / "results")
    assert list(checked_config(config).studies) == ["transpose", "cavity", "published"]
    assert script["finished_by"](config, time.monotonic()) == ["published"]


@pytest.mark.parametrize("release", ["9.2", "10.1", "11.7"])
def test_an_old_cuda_is_told_the_version_that_is_needed(build, tmp_path, release):
    (nvcc := tmp_path / "nvcc").write_text(
        f"#!/bin/sh\n[ $1 = --version ] && echo 'Cuda compilation tools, release {release}, V1'\n"
    )
    nvcc.chmod(0o755)
    log = build("cuda", NVCC=nvcc, succeeds=False).log
    assert f"from CUDA {release}" in log and "CUDA 11.8 or newer" in log
