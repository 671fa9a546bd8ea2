import pandas as pd
import pytest

from perfloom.core.errors import UserError

ARM = pytest.mark.needs("arm-linux-gnueabihf-gcc", "qemu-arm")
MAKEFILE = """program:
\tmkdir lib
\tgcc -shared -fPIC value.c -o lib/libvalue.so.1.0 -Wl,-soname,libvalue.so.1
\tgcc main.c lib/libvalue.so.1.0 -o program
"""
MAIN = '#include <stdio.h>\nint value(void);\nint main(void) { printf("%d", value()); }\n'


@pytest.fixture
def tune(run_study, tmp_path):
    (source := tmp_path / "source").mkdir()
    (source / "Makefile").write_text(MAKEFILE)
    (source / "main.c").write_text(MAIN)
    (source / "value.c").write_text("int value(void) { return VALUE; }\n")

    def run(cc, target):
        study = {"kind": "flags", "program": "p", "toolchain": "c", "target": "t"}
        study |= {"baseline": "-DVALUE=1", "candidates": "-DVALUE=2", "search": {"rounds": 0}}
        config = {"toolchains": {"c": {"cc": cc}}, "targets": {"t": target}}
        config["programs"] = {"p": {"source": "source", "build": "make"}}
        folder = run_study(config | {"studies": {"s": study | {"minimize": "code_size"}}})
        return pd.read_parquet(folder / "points.parquet")

    return run


@pytest.mark.needs("sshd", "ssh")
@pytest.mark.parametrize(
    ("cc", "emulator"),
    [
        ("gcc", None),
        pytest.param("arm-linux-gnueabihf-gcc", "qemu-arm -L /usr/arm-linux-gnueabihf", marks=ARM),
    ],
)
def test_a_builds_library_travels_to_a_board(tune, boards, cc, emulator):
    points = tune(cc, {"ssh": "pi-a", "ssh_options": boards[1], "emulator": emulator})
    assert list(points.status) == ["ok", "wrong_output"]
    assert 'Line 1 is "2", not "1"' in points.reason[1]


@ARM
def test_an_emulator_without_the_loaders_prefix_is_told_of_it(tune):
    with pytest.raises(UserError, match="with `-L`"):
        tune("arm-linux-gnueabihf-gcc", {"emulator": "qemu-arm"})
