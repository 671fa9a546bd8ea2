import json

import pytest

MACHINE = {"node": "lab", "machine": "x86_64", "cpu": {"brand_raw": "Xeon", "count": 8}}


def entry(test, param=None, params=None, group=None, extra=None, **stats):
    name = f"{test}[{param}]" if param else test
    return {
        "group": group,
        "name": name,
        "fullname": f"test_x.py::{name}",
        "params": params,
        "param": param,
        "extra_info": extra or {},
        "stats": {"median": 2e-6, "mean": 9e-6, "rounds": 3, "iterations": 10} | stats,
    }


@pytest.fixture
def read(load_text):
    def read(*entries):
        document = {"machine_info": MACHINE, "commit_info": {"id": "c0ffee"}, "benchmarks": entries}
        return load_text(None, json.dumps(document))

    return read


def test_rounds_are_samples_beside_the_parameters_and_the_machine(read, values):
    times = [1e-6, 2e-6, 3e-6]
    functions = {"sorted": "<built-in function sorted>", "own": "<function own at 0x7f00aa>"}
    data = read(
        *(
            entry("t", f"{name}-{n}", {"f": f"UNSERIALIZABLE[{text}]", "n": n}, data=times)
            for n in (10, 20)
            for name, text in functions.items()
        )
    )
    assert values(data, "time") == [times] * 4
    assert data.points[["f", "n"]].to_numpy().tolist() == [
        [f, n] for n in (10, 20) for f in functions
    ]
    assert (data.info.per, data.info.warnings, data.info.details["commit"]) == (["n"], [], "c0ffee")
    assert data.info.machines == [
        {"name": "lab", "cpu": "Xeon", "cpus": 8, "architecture": "x86_64"}
    ]


def test_only_tests_of_one_group_are_rivals_and_a_summary_gives_its_median(read, values):
    data = read(entry("a", group="join"), entry("b", group="join", extra={"rows": 5}), entry("c"))
    assert list(data.points["group"]) == ["join", "join", "test_x.py::c"]
    assert (data.info.per, values(data, "rows")) == (["group"], [[], [5], []])
    assert values(data, "time") == [[2e-6]] * 3
    assert "--benchmark-save-data" in data.info.warnings[0]


def test_two_lambdas_are_two_points(read):
    lambdas = [f"UNSERIALIZABLE[<function <lambda> at 0x7f0{n}>]" for n in range(2)]
    data = read(*(entry("t", f"<lambda>{n}", {"f": f}) for n, f in enumerate(lambdas)))
    assert list(data.points["case"]) == ["<lambda>0", "<lambda>1"]
    assert "case" in data.info.parameters
