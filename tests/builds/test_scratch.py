import os

import pytest

from perfloom.builds import scratch
from perfloom.system.commands import run_command
from perfloom.system.files import states_in


@pytest.fixture
def large(tmp_path, monkeypatch):
    monkeypatch.setattr(scratch, "MANY_FILES", 2)
    (tree := tmp_path / "tree/lib").mkdir(parents=True)
    for name in ("a.c", "b.c", "../Makefile"):
        (tree / name).write_text(name)
        os.utime(tree / name, (1, 1))
    (tree / "link").symlink_to("a.c")
    yield tree.parent
    scratch._remove_spares()


@pytest.mark.parametrize(
    "build",
    [
        "echo A.c >lib/a.c; mkdir -p out/x; touch out/x/a.o ../compiles",
        "rm -r lib; echo file >lib",
        "mv lib other; ln -s other lib",
        "rm Makefile lib/link; mkdir Makefile; touch Makefile/x lib/link; chmod +x lib/b.c",
    ],
)
def test_a_large_copy_that_is_used_again_keeps_nothing_of_its_last_build(large, build):
    with scratch.scratch_of(large) as first:
        assert not run_command(build, first.folder, {}, 10).status
    with scratch.scratch_of(large) as again, scratch.scratch_of(large) as beside:
        assert again == first != beside
        assert states_in(again.folder) == states_in(large)
        assert (again.folder / "lib/a.c").read_text() == "a.c"
        assert [*again.root.iterdir()] == [again.folder]


def test_the_copies_of_one_large_source_make_room_for_the_next(large, tmp_path):
    with scratch.scratch_of(large) as first:
        pass
    with scratch.scratch_of(large / "lib") as other:
        assert not first.root.exists()
        assert not (other.folder / "Makefile").exists()
