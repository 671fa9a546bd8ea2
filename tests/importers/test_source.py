import gzip
import tracemalloc

import pytest

from perfloom.core.errors import UserError
from perfloom.importers import source


def test_a_file_over_the_limit_is_refused_without_being_read(tmp_path):
    path = tmp_path / "huge.csv"
    with path.open("wb") as file:
        file.truncate(source.MAX_FILE_BYTES + 1)
    with pytest.raises(UserError, match="limit of 256 MiB"):
        source.read_text(path)


def test_a_small_file_that_decompresses_past_the_limit_is_refused_in_little_memory(tmp_path):
    path = tmp_path / "bomb.json.gz"
    member = gzip.compress(bytes(8 * source.MIB))
    path.write_bytes(member * (source.MAX_DECOMPRESSED_BYTES // (8 * source.MIB) + 1))
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match="limit of 512 MiB"):
            source.read_text(path)
        assert tracemalloc.get_traced_memory()[1] < 8 * source.MIB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("cut.gz", gzip.compress(b"a,b\n1,2\n" * 99)[:-12], "cannot be read"),
        ("plain.gz", b"a,b\n", "Not a gzipped file"),
        ("windows.csv", "café".encode("cp1252"), "`encoding`"),
        ("deep.json", b"[" * 100_000, "nested too deeply"),
        ("broken.json", b'{\n"a": 1,\n"b": }', "line 3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_refused_by_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=cause):
        source.read_json(tmp_path / name)
