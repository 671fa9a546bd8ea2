import pandas as pd
import pytest

pytestmark = pytest.mark.needs("sshd", "ssh", "busybox")


@pytest.mark.slow
def test_a_large_file_is_judged_by_its_middle_on_a_board(run_study, boards, tmp_path):
    (tmp_path / "source").mkdir()
    (tmp_path / "source/main").write_text(
        'zeros() { head -c 4000000 /dev/zero; }; (zeros; echo $((x)); zeros) >"a b"'
    )
    build = 'set -- $CFLAGS; (echo "x=${1#-D}"; cat main) >program'
    program = {"source": "source", "build": build, "run": ". ./program"}
    study = {"kind": "flags", "program": "p", "target": "t", "minimize": "binary_size"}
    study |= {"baseline": "-D1", "candidates": ["-D01", "-D2"], "search": {"rounds": 0}}
    target = {"ssh": "pi-b", "ssh_options": boards[1]}
    folder = run_study(
        {"targets": {"t": target}, "programs": {"p": program}, "studies": {"s": study}}
    )
    table = pd.read_parquet(folder / "points.parquet").set_index("flags")
    assert list(table.status[study["candidates"]]) == ["ok", "wrong_output"]
    assert "of a b" in table.reason["-D2"]
