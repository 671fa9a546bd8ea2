import itertools
import platform
import random
import subprocess

import numpy as np
import pandas as pd
import pytest

PRECISIONS = ["half", "single", "double"]
ARM = {"CXX": "arm-linux-gnueabihf-g++", "launcher": ["qemu-arm"]}


@pytest.mark.parametrize(
    ("lattice", "precision", "cse"),
    [
        *itertools.product(["D2Q9"], PRECISIONS, [1]),
        ("D2Q9", "single", 0),
        *[("D3Q19", "half", 0), ("D3Q19", "double", 1)],
        *[("D3Q27", "single", 1), ("D3Q27", "double", 0)],
    ],
)
def test_the_variants_agree_with_the_reference_at_odd_sizes(
    build, allowed_error, lattice, precision, cse
):
    solver = build(lattice=lattice, precision=precision, cse=cse)
    for size, threads in [(3, 1), (131 if lattice == "D2Q9" else 51, 3)]:
        assert solver(size=size, threads=threads)["reference_error"] < allowed_error[precision]


def test_cse_changes_the_code(build):
    programs = [(build(cse=cse).folder / "program").read_bytes() for cse in (0, 1)]
    assert programs[0] != programs[1]


@pytest.mark.parametrize(("lattice", "largest"), [("D2Q9", 150), ("D3Q19", 26)])
def test_no_blocking_changes_the_result(build, allowed_error, lattice, largest):
    solver, draw = build(lattice=lattice, precision="double"), random.Random(1)
    for _ in range(15):
        shape = {
            "size": draw.randint(2, largest),
            "threads": draw.randint(1, 5),
            "depth": draw.choice([2, 4, 6, 10, 32]),
            "tile": draw.randint(1, largest // 2),
            "width": draw.choice(["auto", draw.randint(1, largest)]),
        }
        assert solver(steps=6, **shape)["reference_error"] < allowed_error["double"]


def test_a_large_cube_measures_its_blocking_once_and_keeps_a_given_one(build, tmp_path):
    solver = build(lattice="D3Q27", precision="single")
    cache, kept = {"XDG_CACHE_HOME": str(tmp_path)}, tmp_path / "perfloom/lbm-blocking"
    size = next(n for n in range(64, 999, 32) if not solver(size=n, depth=2)["in_cache"])
    assert solver(cache, size=size, depth=2)["depth_used"] == 2
    assert not kept.exists()
    first = solver(cache, size=size)
    ((key, chosen),) = (line.split(": ") for line in kept.read_text().splitlines())
    assert chosen.split()[::2] == [f"{first[name]:g}" for name in ("depth_used", "tile_used")]
    kept.write_text(text := f"{key}: 7 0 -1\n{key}: {chosen}\n")
    assert solver(cache, size=size)["tile_used"] == first["tile_used"]
    assert kept.read_text() == text


def test_fewer_threads_than_asked_for_give_the_same_result(build):
    assert build()({"OMP_THREAD_LIMIT": "2"}, size=90, threads=5)["reference_error"] < 1e-7


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86 processor")
@pytest.mark.parametrize("flags", ["-O2 -march=x86-64", "-O1 -march=x86-64-v3 -fsanitize=address"])
def test_narrower_vectors_agree_too(build, allowed_error, flags):
    solver = build(precision="half", CXXFLAGS=flags)
    for size in (7, 64, 99):
        assert solver(size=size, threads=2, tile=24)["reference_error"] < allowed_error["half"]


@pytest.mark.needs("clang++")
def test_clang_builds_it(build):
    solver = build(CXX="clang++", CXXFLAGS="-O2 -Wall -Wextra -Werror")
    assert solver(size=75, threads=2)["reference_error"] < 1e-7


@pytest.mark.needs("arm-linux-gnueabihf-g++", "qemu-arm")
@pytest.mark.parametrize(
    ("precision", "flags"),
    [("half", ""), ("single", "-mfpu=neon-vfpv4 -funsafe-math-optimizations")],
)
def test_it_runs_on_32_bit_arm(build, allowed_error, precision, flags):
    solver = build(precision=precision, CXXFLAGS=f"-O2 -static {flags}", **ARM)
    assert solver(size=21, threads=2)["reference_error"] < allowed_error[precision]


def test_halves_in_software_round_as_ieee_754_says(build, tmp_path):
    (tmp_path / "halves.cpp").write_text("""
        #include <cstdio>
        #include "common/precision.h"
        int main() {
            for (float value; fread(&value, 4, 1, stdin); fwrite(&value, 4, 1, stdout))
                value = decode(encode(value));
        }""")
    variant = ["-DLBM_DIMENSIONS=2", "-DLBM_DIRECTIONS=9", "-DLBM_BITS=16"]
    compiler = ["g++", "-std=c++17", f"-I{build().folder}", *variant]
    subprocess.run([*compiler, "halves.cpp"], cwd=tmp_path, check=True)
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    between = [halves[:-1] + share * np.diff(halves) for share in (0, 0.49, 0.5, 0.51)]
    values = np.concatenate([*between, [65504, np.inf]], dtype=np.float32)
    values = np.concatenate([values, -values])
    done = subprocess.run(tmp_path / "a.out", input=values.tobytes(), capture_output=True)
    assert np.array_equal(np.frombuffer(done.stdout, np.float32), values.astype(np.float16))


@pytest.mark.parametrize(
    "fault",
    [
        ("cpu/schedule.h", "std::max(step, start - step)", "std::max(step, start - step + 1)"),
        ("cpu/kernel.h", "slot.under_lid, read,", "false, read,"),
    ],
    ids=["a gap between tiles", "no lid on the edge columns"],
)
def test_a_faulty_kernel_reports_no_speed_on_a_grid_too_large_to_check_whole(build, fault):
    done = build(edit=fault, CXXFLAGS="-O1").attempt(size=700, tile=128, threads=1)
    assert (done.returncode, done.stdout) == (1, "")
    assert "differs from the reference" in done.stderr


def test_a_grid_in_cache_claims_no_share_of_bandwidth(build):
    metrics = build()(size=32, threads=1)
    assert metrics["in_cache"] == 1
    assert "roofline_share" not in metrics
    assert metrics["mlups"] == pytest.approx(32**2 / metrics["step_time"] / 1e6, rel=1e-4)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"size": "1e9"}, "size=1e9: must be auto or a number from 2 to"),
        ({"size": "big"}, "size=big: must be auto or a number"),
        ({"size": 64.5}, "must be a whole number"),
        ({"size": 131072}, "GB and the host has"),
        ({"depth": 3}, "depth=3: must be a multiple of 2"),
        ({"mode": "check"}, "must be benchmark or validate"),
        ({"block": 32}, "block=32: not a parameter"),
        ({"mode": "validate", "size": 16, "reynolds": 50000}, "too coarse for reynolds=50000"),
    ],
)
def test_a_mistake_is_named_and_gives_no_speed(build, parameters, message):
    done = build(precision="double").attempt(threads=1, **parameters)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr


@pytest.mark.parametrize("variant", [{"lattice": "D2Q5"}, {"precision": "quad"}, {"cse": "maybe"}])
def test_an_unknown_variant_is_refused_with_the_choices(build, variant):
    [(name, value)] = variant.items()
    assert build(succeeds=False, **variant).log.startswith(f"{name}={value}: must be ")


def test_a_sweep_keeps_the_flow_and_goes_on_past_a_failed_point(run_study):
    space = {"mode": ["validate"], "size": [1, 24], "threads": [1]}
    study = {"kind": "sweep", "program": "lbm_cpu", "space": space, "samples": 1}
    folder = run_study({"studies": {"flow": study | {"minimize": ["ghia_error"]}}})
    points = pd.read_csv(folder / "points.csv").set_index("size")
    assert points["status"].to_dict() == {1: "crashed", 24: "ok"}
    assert points.loc[24, "ghia_error"] < 0.03
    assert (folder / "files" / points.loc[24, "point"] / "flow.json").is_file()


@pytest.mark.parametrize(
    ("parameters", "steps"),
    [({"depth": 8}, 8), ({"depth": 32, "threads": 2}, 16), ({"depth": 8, "steps": 10}, 5)],
    ids=["as asked", "cut to half of a thread's rows", "with a short last pass"],
)
def test_it_reports_the_steps_that_really_share_a_pass(build, parameters, steps):
    metrics = build()(**{"size": 64, "threads": 1} | parameters)
    assert metrics["steps_a_pass"] == steps
    assert metrics["step_bytes"] == 64**2 * 9 * 4 * 2
