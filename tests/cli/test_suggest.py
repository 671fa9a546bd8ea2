import json
from pathlib import Path

import pytest

from perfloom.builds.features import features_of
from perfloom.system.commands import run_tool
from perfloom.tune import teachers

SPEEDUPS = [("-O2 -fno-plt", lambda n: 1.1), ("-O2 -funroll-loops", lambda n: 0.8 + 0.6 * (n > 9))]


@pytest.fixture
def tables(tmp_path):
    rows = [f"w{n},{flags},{gain(n)}" for n in range(16) for flags, gain in SPEEDUPS]
    (tmp_path / "speedups.csv").write_text("\n".join(["workload,flags,speedup", *rows]))
    features = ["Workload;FT1", *(f"w{n};{n},5" for n in range(16)), "Toy;15"]
    (tmp_path / "features.csv").write_text("\r\n".join(features))
    return ["speedups.csv", "features.csv"]


@pytest.mark.slow
def test_flags_are_suggested_from_one_build_and_no_run(cli, toy, logged, monkeypatch):
    monkeypatch.chdir("toy")
    build = toy["build"].replace("$CC $CFLAGS", "cc -O2")
    said = cli("suggest", "--build", build, "--binary", "program", "--size").stdout.splitlines()
    assert said[0].startswith("Unconfirmed") and "-flto" in said[1].split()
    assert "held-out programs" in said[-1]
    assert (len(logged("builds.log")), logged()) == (1, [])
    assert [path.name for path in Path().iterdir()] == ["toy.c"]


@pytest.mark.slow
def test_a_tables_own_features_need_no_build(cli, tables):
    learning = [word for name in tables for word in ("--learn-from", name)]
    found = json.loads(cli("suggest", *learning, "--workload", "toy", "--json").stdout)
    assert (found["sets"][0], found["by_model"]) == ("-O2 -funroll-loops", True)
    assert found["confirmed"] is False
    assert "no table has features" in cli("suggest", *learning, "--workload", "x").stderr
    assert "Give --build and --binary" in cli("suggest").stderr


@pytest.mark.slow
def test_a_study_says_what_chose_its_first_tries_and_keeps_its_features(run_study, toy, tables):
    study = {"kind": "flags", "program": "toy", "minimize": "code_size", "search": {"rounds": 0}}
    study |= {"learn_from": tables, "learn_sets": 1}
    folder = run_study({"programs": {"toy": toy}, "studies": {"s": study}})
    assert "chosen by a model" in json.loads((folder / "best.json").read_text())["answer"]
    assert "-O2 -funroll-loops" in list(teachers.speedups(folder)["flags"])
    assert teachers.features([folder])["constant_bytes"].iloc[0] > 4000
    (lesson,) = teachers.lessons_of([folder], "size")
    assert lesson["-O3"] == 0 and teachers.lessons_of([folder], "speed") == []


@pytest.mark.parametrize("compiler", ["gcc", "arm-linux-gnueabihf-gcc"])
@pytest.mark.needs("arm-linux-gnueabihf-gcc")
def test_features_tell_floating_point_loops_from_bit_fiddling(tmp_path, compiler):
    bodies = {"double": "x = x * 1.5 + y[i]", "unsigned": "x = (x << 3 ^ y[i]) & (y[i] | x >> 2)"}
    found = {}
    for kind, body in bodies.items():
        loop = f"{kind} f({kind} x, {kind} *y, int n) {{ for (int i = 0; i < n; i++) {body}; "
        (tmp_path / "f.c").write_text(loop + "return x; }")
        run_tool([compiler, "-O1", "-shared", "-nostdlib", "f.c", "-o", kind], tmp_path)
        found[kind] = features_of([tmp_path / kind], compiler)
    assert found["double"]["floating_per_1000"] > found["unsigned"]["floating_per_1000"] == 0
    assert found["unsigned"]["logic_per_1000"] > found["double"]["logic_per_1000"]
    assert all(each["loops_per_1000"] > 0 for each in found.values())
    assert features_of([tmp_path / "f.c"], compiler) == {}
