import json

import pytest

from perfloom.core.errors import UserError
from perfloom.importers.formats import detect

HYPERFINE = json.dumps({"results": [{"command": "a", "times": [1, 2]}]}, indent=2)
JSON = {
    "hyperfine": HYPERFINE,
    "google_benchmark": '{"context": {}, "benchmarks": []}',
    "pytest_benchmark": '{"machine_info": {}, "benchmarks": []}',
    "reframe": '{"session_info": {}, "runs": []}',
    "kernel_tuner": '{"tune_params_keys": ["x"], "cache": {',
    "t4": '{"results": [{"configuration": {}, "invalidity": "correct"}]}',
    "papi": '{"threads": {"0": {"regions": {}}}}',
}


@pytest.mark.parametrize("format", JSON)
def test_json_given_as_csv_is_refused_with_its_format(load_text, format):
    with pytest.raises(UserError, match=f"is in the format {format}. Set `format` to {format}"):
        load_text("csv", JSON[format])


@pytest.mark.parametrize(
    ("format", "text", "message"),
    [
        ("t4", HYPERFINE, "is in the format hyperfine"),
        ("csv", '[{"threads": 1, "time": 2}]', "is JSON, not a table"),
        (None, '{"threads": 1}', "nothing in .* tells which tool wrote it. Set `format` to one of"),
        (None, "It took a while.\n", "nothing in .* tells which tool wrote it"),
        (None, "\n", "is empty"),
        (None, HYPERFINE[:-9], "line 9: not valid JSON"),
    ],
)
def test_what_cannot_be_read_says_why(load_text, format, text, message):
    with pytest.raises(UserError, match=message):
        load_text(format, text)


@pytest.mark.parametrize("around", ["```json\n{}\n```\n", "Benchmark 1: a\n{}\nDone\n", "\ufeff{}"])
def test_json_is_found_among_what_was_printed_or_pasted_with_it(load_text, values, around):
    text = around.format(HYPERFINE).replace("\n", "\r\n")
    assert values(load_text(None, text), "time") == [[1, 2]]


def test_the_bundled_tables_are_known_by_their_content(bundled):
    found = [detect(file) for file in sorted(bundled.glob("*.txt"))]
    assert found == ["ck", "ck", "mlups", "mummi", "mummi"]


def test_real_output_is_known_by_its_content(reference_data):
    for path in (reference_data / "tool-output").iterdir():
        assert detect(path) == path.name[:4]


def test_a_key_of_another_format_is_refused_once_the_format_is_known(load_text):
    with pytest.raises(UserError, match="`ignore` is for the format csv, not hyperfine"):
        load_text(None, HYPERFINE, ignore="command")
