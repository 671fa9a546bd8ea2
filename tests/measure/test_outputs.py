import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perfloom.config.programs import Metric
from perfloom.errors import UserError
from perfloom.measure import outputs
from perfloom.store import Store

RATE = {"rate": Metric(pattern=r"rate: (\S+)$")}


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
def test_metric_lines_are_left_out_of_the_comparison(tmp_path_factory, lines, rate):
    plain, timed = (tmp_path_factory.mktemp("output") / "stdout" for _ in range(2))
    text = b"".join(line + b"\n" for line in lines)
    plain.write_bytes(text + text)
    timed.write_bytes(text + f"rate: {rate}\n".encode() + text)
    assert outputs.condense([timed], RATE, None) == outputs.condense([plain], RATE, None)
    assert outputs.read_metrics(timed, RATE) == ({"rate": rate}, "")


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
