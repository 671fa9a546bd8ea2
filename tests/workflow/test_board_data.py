import pandas as pd
import pytest

MAIN = """#include <stdio.h>
int main(void) { FILE *f = fopen("data/book", "r"); printf("value %d\\n", f ? getc(f) - 48 : 0); }
"""


@pytest.mark.needs("sshd", "ssh", "arm-linux-gnueabihf-gcc", "qemu-arm")
def test_the_data_that_a_program_reads_is_found_on_a_board(run_study, boards, tmp_path):
    (tmp_path / "source/data").mkdir(parents=True)
    (tmp_path / "source/main.c").write_text(MAIN)
    (tmp_path / "source/data/book").write_text("7")
    program = {"source": "source", "build": "$CC $CFLAGS main.c -o program"}
    study = {"kind": "sweep", "program": "p", "toolchain": "c", "target": "t", "samples": 1}
    config = {
        "toolchains": {"c": {"cc": "arm-linux-gnueabihf-gcc", "flags": "-static"}},
        "targets": {"t": {"ssh": "pi-a", "ssh_options": boards[1], "emulator": "qemu-arm"}},
        "programs": {"p": program | {"metrics": {"value": r"value (\d+)"}}},
        "studies": {"s": study},
    }
    assert list(pd.read_parquet(run_study(config) / "points.parquet").value) == [7]
