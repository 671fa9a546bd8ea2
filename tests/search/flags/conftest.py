import pytest

from perfloom.search.flags.probe import probe_flags


@pytest.fixture(scope="session")
def probed(compiled_tools):
    """Shares its probes with the studies of other tests."""

    def probe(compiler, language="c", fixed=""):
        if (key := (compiler, language, fixed, 2)) not in compiled_tools:
            compiled_tools[key] = probe_flags([compiler], language, fixed, jobs=2)
        return compiled_tools[key]

    return probe
