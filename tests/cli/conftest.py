import pytest
from click.testing import CliRunner

from perfloom.cli import perfloom


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in this process, in the test's folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(perfloom, [*map(str, words)], catch_exceptions=False)
