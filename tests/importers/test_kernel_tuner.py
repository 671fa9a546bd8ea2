import gzip
import json

import pytest

from perfloom.core.errors import UserError
from perfloom.core.records import Objective

HEAD = '{"kernel_name": "k", "tune_params_keys": ["block"], "objective": "GB/s",\n"cache": {\n'
RESULTS = [
    {"block": 32, "time": 2.0, "times": [1.0, 3.0], "GB/s": 50, "compile_time": 500},
    {"block": 64, "time": "CompilationFailedConfig"},
    {"block": 96, "GB/s": "RuntimeFailedConfig"},
    {"block": [8, 8], "time": 4.0, "GB/s": 25, "timestamp": "today"},
]
LINES = [f'"{result["block"]}": {json.dumps(result)}' for result in RESULTS]
CACHE = HEAD + ",\n".join(LINES) + "}\n}"


def test_a_gzipped_cache_gives_seconds_failures_and_its_objective(load, tmp_path, values):
    (tmp_path / "cache.json.gz").write_bytes(gzip.compress(CACHE.encode()))
    data = load("kernel_tuner", tmp_path / "cache.json.gz")
    assert data.points["status"].tolist() == ["ok", "build_failed", "crashed", "ok"]
    assert data.points["block"].tolist() == ["32", "64", "96", "[8, 8]"]
    assert values(data, "time") == [[0.001, 0.003], [], [], [0.004]]
    assert values(data, "compile_time")[0] == [0.5]
    assert data.info.objectives == [Objective(metric="GB/s", maximize=True)]


def test_a_cache_that_is_cut_off_anywhere_keeps_its_whole_results(load_text):
    third = CACHE.index(LINES[2]) + len(LINES[2])
    for end in [*range(third, len(CACHE), 3), len(CACHE) - 1]:
        data = load_text("kernel_tuner", CACHE[:end])
        assert len(data.points) == sum(line in CACHE[:end] for line in LINES)
        assert "cut off" in data.info.warnings[0]
    assert "line 6 is left out" in load_text("kernel_tuner", CACHE[:-9]).info.warnings[0]


@pytest.mark.parametrize("damage", ['"time" "C', '"time": "c", "x": "C'])
def test_damage_before_the_end_is_an_error_with_its_line(load_text, damage):
    with pytest.raises(UserError, match="line 4"):
        load_text("kernel_tuner", CACHE.replace('"time": "C', damage))
