import os
import random
import subprocess

import pytest

from perfloom.engine.kinds import study_of
from perfloom.engine.preflight import checked_config
from perfloom.measure import runs
from perfloom.measure.samples import Instrument
from perfloom.study.rows import Proposal


@pytest.fixture
def repeat(tmp_path, monkeypatch):
    """The samples of some runs of a program that the runner repeats by itself."""
    monkeypatch.chdir(tmp_path)

    def take(count, **program):
        study = {"kind": "sweep", "program": "p"}
        plan = checked_config({"programs": {"p": program}, "studies": {"s": study}}).plan("s")
        workspace = study_of(plan).workspace
        (build,) = workspace.build([Proposal(parameters={})])
        with workspace.connect() as sampler:
            subject = sampler.subject({}, build, workspace.datasets[0], Instrument(), "")
            return runs.run(sampler.machines[0], subject, count)

    return take


@pytest.mark.parametrize("size", [0, 7, 70_001])
def test_an_output_has_the_checksum_that_stored_samples_got_from_cksum(repeat, tmp_path, size):
    (tmp_path / "stdout").write_bytes(random.Random(size).randbytes(size))
    (sample,) = repeat(1, run="cat $DATASET", datasets={"d": "stdout"}, check="stdout")
    assert sample.output.checksum == subprocess.getoutput("cksum stdout")


def test_each_repeat_has_a_new_folder_and_its_own_time(repeat, tmp_path):
    (tmp_path / "data/inner").mkdir(parents=True)
    (tmp_path / "data/inner/file").write_text("x")
    os.utime(tmp_path / "data/inner/file", (1e9, 1e9))
    run = "[ $(stat -c %Y $DATASET/inner/file) = 1000000000 ]; rm -r $DATASET; mkdir -m 500 made"
    samples = repeat(4, run=run, datasets={"d": "data"})
    assert [each.status for each in samples] == ["ok"] * 4
    assert len({each.metrics["time"] for each in samples}) == 4


def test_one_odd_repeat_keeps_its_own_output_or_failure(repeat, tmp_path):
    count = f"echo >>{tmp_path}/count; n=$(wc -l <{tmp_path}/count)"
    samples = repeat(3, run=f"{count}; [ $n != 2 ] || echo odd", check="stdout")
    first, odd, last = (each.output for each in samples)
    assert first == last != odd
    samples = repeat(5, run=f"{count}; [ $n != 5 ] || {{ printf 'trace\\nnext\\n' >&2; exit 3; }}")
    assert [each.status for each in samples] == ["ok", "crashed"]
    assert samples[1].reason == "it exited with status 3: trace\nnext"
