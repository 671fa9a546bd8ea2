import tracemalloc

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfloom.config.programs import Metric
from perfloom.core.errors import UserError
from perfloom.measure import outputs
from perfloom.measure.samples import Output
from perfloom.store.entries import Store

RATE = {"rate": Metric(pattern=r"rate: (\S+)$")}


@pytest.mark.slow
def test_gigabytes_that_are_not_text_are_checked_in_bounded_memory(tmp_path):
    path = tmp_path / "stdout"
    with path.open("wb") as file:
        file.write(b"\xff\xfe")
        file.seek(2**31)
        file.write(b"\nrate: 5\r\n")
    tracemalloc.start()
    found = outputs.read_metrics(path, RATE)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found == ({"rate": 5}, "")
    assert peak < 20 * 2**20


@given(st.lists(st.binary(max_size=20).map(lambda line: line.replace(b"\r", b""))), st.floats(0, 9))
@pytest.mark.slow
def test_metric_lines_are_left_out_of_the_comparison(tmp_path_factory, lines, rate):
    plain, timed = (tmp_path_factory.mktemp("output") / "stdout" for _ in range(2))
    text = b"".join(line + b"\n" for line in lines)
    plain.write_bytes(text + text)
    timed.write_bytes(text + f"rate: {rate}\n".encode() + text)
    assert outputs.condense([timed], RATE, None) == outputs.condense([plain], RATE, None)
    assert outputs.read_metrics(timed, RATE) == ({"rate": rate}, "")


@pytest.mark.slow
def test_a_tolerance_holds_over_a_long_output_with_other_digits(tmp_path):
    store = Store(tmp_path / "store")

    def condensed(form, last):
        (tmp_path / "out").write_text(" ".join(form % x for x in [*range(200_000), last]))
        return outputs.condense([tmp_path / "out"], {}, store)

    expected = condensed("%.3f", 7)
    assert outputs.difference(condensed("%.9e", 7.000001), expected, 1e-6, store) == ""
    assert "7.1 for 7.0" in outputs.difference(condensed("%.3f", 7.1), expected, 1e-6, store)


def test_a_store_of_a_later_format_is_refused_and_left_alone(tmp_path):
    Store(tmp_path)
    assert (tmp_path / "format").read_text() == "1\n"
    (tmp_path / "format").write_text("2\n")
    with pytest.raises(UserError, match="Upgrade perfloom"):
        Store(tmp_path)
    assert (tmp_path / "format").read_text() == "2\n"


@pytest.fixture
def reasons(run_study, tmp_path):
    """Why each candidate fails, where the flags name a file that the program prints."""

    def run(baseline, *candidates, **keys):
        (tmp_path / "texts").mkdir()
        for number, text in enumerate([baseline, *candidates]):
            (tmp_path / f"texts/-D{number}").write_text(text)
        program = {"source": "texts", "run": "cat program"}
        study = {"kind": "flags", "program": "p", "baseline": "-D0", "minimize": "binary_size"}
        study["candidates"] = [f"-D{number + 1}" for number in range(len(candidates))]
        # Only the first word: the others are for a compiler.
        program["build"] = "set -- $CFLAGS; cp ./$1 program"
        config = {"programs": {"p": program | keys}, "studies": {"s": study}}
        study["search"] = {"rounds": 0}
        table = pd.read_parquet(run_study(config) / "points.parquet").set_index("flags")
        return list(table.reason.fillna("")[study["candidates"]])

    return run


@pytest.mark.slow
def test_a_wrong_output_shows_where_it_differs(reasons):
    start = "same\n" * 5000
    rounded, counted, short, long, binary = reasons(
        f"{start}rate: 1\nsum 0.1234567891 of 1000000\n",
        f"{start}rate: 2\nsum 0.1234567892 of 1000000\n",
        f"{start}rate: 3\nsum 0.1234567891 of 1000001\n",
        f"{start}rate: 4",
        f"{start}rate: 5\nsum 0.1234567891 of 1000000{'x' * 9000}\n",
        f"sa\0{start}rate: 6\n",
        metrics={"rate": r"rate: (\S+)"},
    )
    assert '5002 is "sum 0.1234567892 of 1000000", not "sum 0.1234567891 of 1000000"' in rounded
    assert "tolerance" in rounded and "-ffp-contract=off" in rounded
    assert "1000001" in counted and "tolerance" not in counted
    assert "Line 5002 is absent" in short
    assert "1000000xxx" in long and len(long) < 300
    assert "byte 3" in binary


@pytest.mark.slow
def test_under_a_tolerance_only_the_lines_beyond_it_are_shown(reasons):
    check = {"files": "program", "tolerance": 1e-3}
    near, far = reasons("1.0\n2.0\n", "1.0001\n2.0\n", "1.0001\n2.5\n", check=check)
    assert not near
    assert 'Line 2 of program is "2.5", not "2.0"' in far and "Line 1" not in far


@pytest.mark.parametrize("check", ["stdout", "exit"])
@pytest.mark.slow
def test_the_exit_status_must_be_the_baselines(reasons, check):
    keys = {"run": "sh program", "exit_codes": [10, 20], "check": check}
    same, other = reasons("exit 10", "exit  10", "exit 20", **keys)
    assert (same, other) == ("", "the exit status is 20, and that of the baseline is 10.")


def test_what_an_earlier_release_did_not_store_is_no_difference(tmp_path):
    store, old = Store(tmp_path), Output(checksum="a")
    assert outputs.difference(Output(checksum="a", status="10"), old, None, store) == ""
    assert outputs.difference(Output(checksum="b"), old, None, store) == (
        "the output differs from that of the baseline."
    )


@pytest.mark.slow
def test_exported_thread_counts_reach_the_program_unless_a_parameter_does(run_study, monkeypatch):
    def seen(space):
        program = {"run": "echo count $OMP_NUM_THREADS", "metrics": {"count": r"count (\d+)"}}
        study = {"kind": "sweep", "program": "p", "space": space, "samples": 1}
        folder = run_study({"programs": {"p": program}, "studies": {"s": study}})
        return list(pd.read_parquet(folder / "points.parquet")["count"])

    monkeypatch.setenv("OMP_NUM_THREADS", "5")
    assert (seen({}), seen({"threads": [1]})) == ([5], [1])
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    assert seen({}) == [7]
    # As in a job, where Snakemake has put its own count in the user's place.
    monkeypatch.setenv("PERFLOOM_THREAD_SETTINGS", '{"OMP_NUM_THREADS": "3"}')
    assert seen({}) == [3]
