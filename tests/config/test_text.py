import re

import pytest
from click.testing import CliRunner

from perfloom.cli import perfloom
from perfloom.config.load import read_file
from perfloom.core.errors import UserError
from perfloom.engine.preflight import checked_config

SOUND = "studies:\n  s:\n    kind: sweep\n    program: cg\n    space: {size: [8]}\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "c.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_file(tmp_path / "c.yaml")

    return read


def doubling(first, rest):
    return "\n".join([f"a0: &a0 {first}", *(f"a{n + 1}: &a{n + 1} {rest(n)}" for n in range(30))])


REFUSED = {
    "mappings": (doubling("{x: 1}", lambda n: f"{{x: *a{n}, y: *a{n}}}"), "limit of 100,000"),
    "lists": (doubling("[1]", lambda n: f"[*a{n}, *a{n}]"), "limit of 100,000"),
    "merges": (doubling("{x: 1}", lambda n: f"{{<<: [*a{n}, *a{n}]}}"), "limit of 100,000"),
    "long text": (doubling("x" * 9999, lambda n: f"[*a{n}, *a{n}]"), "limit of 8 MiB"),
    "itself": ("x: &a {b: *a}", r"line 1: \*a stands inside what it names"),
    "depth": ("x: " + "[" * 100_000, "limit of 50 levels"),
    "tab": (SOUND.replace("    program", "\tprogram"), "line 4: .* tab"),
    "first tab": (SOUND.replace("  s:", "\ts:"), "line 2: .* tab"),
    "fence": (f"```yaml\n{SOUND}```\n", "line 1: .* code fence"),
    "last fence": (f"{SOUND}```\n", "line 6: .* code fence"),
    "odd indent": (SOUND.replace("  ", "\u00a0\u00a0"), "line 2: .* no-break space"),
    "odd gap": (SOUND.replace(": cg", ":\u00a0cg"), "line 4: .* no-break space"),
    "odd end": (SOUND.replace("cg", "cg\u00a0"), "line 4: .* no-break space"),
    "empty": ("", "is empty"),
    "comments": ("# later\n", "is empty"),
    "prose": ("hello", "holds no keys"),
    "bracket": (SOUND.replace("]}", "}"), "line 5: not valid YAML"),
    "two documents": (f"{SOUND}---\n{SOUND}", "line 6: not valid YAML"),
    "date": ("seed: 2024-13-45", "a date or a number"),
    "latin": ("seed: 1\n# größe".encode("cp1252"), "line 2: .* UTF-8"),
    "control": ("seed: 1\n\x1b[0m", "line 2: .* control character"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_file_that_is_no_config_is_refused_with_its_line_and_cause(read, name):
    text, message = REFUSED[name]
    with pytest.raises(UserError, match=rf"c\.yaml.*{message}"):
        read(text)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "c.yaml").open("wb") as file:
        file.truncate(200 * 2**20)
    with pytest.raises(UserError, match="limit of 8 MiB"):
        read_file(tmp_path / "c.yaml")


def test_aliases_json_and_odd_spaces_that_are_meant_are_read(read):
    assert read("\ufeffa: &a {x: 1}\r\nb: {<<: *a, y: 2}")["b"] == {"x": 1, "y": 2}
    assert read('{\n\t"a": 1e-6\n}') == {"a": 1e-6}
    assert read('{"a": "\\ud83d\\ude80"}') == {"a": "🚀"}
    text = "# a\u00a0note\ndescription: 5\u00a0ms\nrun: 'a\u00a0b'"
    assert read(text) == {"description": "5\u00a0ms", "run": "a\u00a0b"}


def test_a_key_with_nothing_after_it_is_empty_where_it_may_be(read):
    raw = read(f"programs:\n  p:\n    description:\n    datasets:\n    run: 'true'\n{SOUND}")
    assert checked_config(raw).programs["p"].description == ""


def test_a_file_that_snakemake_read_gets_the_same_checks(tmp_path):
    (tmp_path / "c.yaml").write_text("studies:\n\u00a0\u00a0s: 1")
    with pytest.raises(UserError, match=r"line 2: .* no-break space"):
        checked_config({"studies": None, "\u00a0\u00a0s": 1}, [tmp_path / "c.yaml"])


@pytest.mark.parametrize("name", ["mappings", "itself", "tab", "empty"])
def test_the_run_command_refuses_it_before_snakemake_reads_it(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    text, message = REFUSED[name]
    (tmp_path / "c.yaml").write_text(text)
    result = CliRunner().invoke(perfloom, ["run", "c.yaml"], catch_exceptions=False)
    assert result.exit_code == 1 and re.search(message, result.stderr)
    assert not (tmp_path / ".snakemake").exists()
