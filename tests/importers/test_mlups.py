import pytest

from perfloom.core.errors import UserError


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ("(64, (32, 1), 'single', True)", {"size": 64, "block": 32, "cse": True}),
        ("(64,(8,4),'double',False,True)", {"block_y": 4, "precision": "double", "align": True}),
        ("(16, (16, 1, 1), 'symbolic.D3Q27', 'single', False)", {"lattice": "D3Q27", "cse": False}),
    ],
)
def test_each_form_is_found_inside_other_text(load_text, values, result, expected):
    data = load_text("mlups", f"MLUPS so far\n@@ -1 @@ -{result}: ~60 MLUPS +{result}: ~61 MLUPS |")
    assert data.points.iloc[0][list(expected)].to_dict() == expected
    assert values(data, "mlups") == [[60], [61]]


@pytest.mark.parametrize(
    "damaged",
    [
        "(64, (32, 1), 'single', True): ~6",
        "(64, (32, 1), 'sin",
        "'single', True): ~60 MLUPS",
        "(64, (32, 1), 'single', __import__('os')): ~60 MLUPS",
    ],
)
def test_a_damaged_result_is_an_error_with_its_line(load_text, damaged):
    with pytest.raises(UserError, match="line 2"):
        load_text("mlups", f"(64, (32, 1), 'single', True): ~60 MLUPS\n{damaged}")


def test_a_run_without_a_throughput_has_failed(load_text):
    data = load_text("mlups", "(64, (32, 1), 'single', True): ~nan MLUPS", bandwidth=100)
    assert (data.points["status"].tolist(), len(data.samples)) == (["crashed"], 0)


def test_the_p100_has_a_share_of_its_bandwidth_only_where_memory_is_the_limit(load, bundled):
    data = load("mlups", bundled / "lbm-p100.txt", bandwidth=732)
    wide = data.samples.pivot(index="point", columns="metric", values="value")
    table = data.points.join(wide, on="point")
    best = table.groupby("precision")[["mlups", "roofline_share"]].max().round(2)
    assert best.to_numpy().tolist() == [[3572, 0.70], [6910, 0.68]]
    small, large = table[table["size"] <= 256], table[table["size"] >= 1024]
    assert small["launch_bound"].all() and small["roofline_share"].isna().all()
    assert not large["launch_bound"].any() and large["roofline_share"].notna().all()
    assert data.info.per == ["size", "precision"]


@pytest.mark.parametrize(
    ("keys", "share"),
    [({"bandwidth": 304}, [0.5]), ({"bandwidth": 304, "cache": 40}, []), ({"bandwidth": 100}, [])],
)
def test_a_grid_in_cache_gets_no_share(load_text, values, keys, share):
    data = load_text("mlups", "(64, (64, 1, 1), 'D3Q19', 'single', True): ~1000 MLUPS", **keys)
    assert values(data, "roofline_share") == [share]
    assert bool(data.info.warnings) == (keys["bandwidth"] == 100)


def test_every_line_of_the_published_logs_is_a_row(load, reference_data):
    logs = list((reference_data / "lbm").glob("*.log"))
    assert len(logs) == 3
    for log in logs:
        figures = [float(line.split("~")[1].split()[0]) for line in log.read_text().splitlines()]
        assert load("mlups", log).samples["value"].tolist() == figures
