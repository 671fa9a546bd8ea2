import pytest

from perfloom.search.flags.words import matches, settings, split_flags


def test_an_option_stays_with_its_argument():
    flags = split_flags(" -O2  --param a=1 -mllvm -b -D X -flto")
    assert flags == ["-O2", "--param=a=1", "-mllvm -b", "-D X", "-flto"]


@pytest.mark.parametrize("option", ["-Xptxas", "-Xlinker", "-Xnvlink", "--ptxas-options"])
def test_a_level_for_another_tool_is_not_the_compilers(option):
    assert split_flags(f"-O3 {option} -O1 -g") == ["-O3", f"{option} -O1", "-g"]
    assert settings(f"-O3 {option} -O1")["-O"] == "-O3"


def test_the_later_flag_wins():
    found = settings("-O3 -fplt --param=a=1 --param=b=1 -Os -fno-plt --param a=2")
    assert set(found.values()) == {"-Os", "-fno-plt", "--param=a=2", "--param=b=1"}


@pytest.mark.parametrize(
    ("flag", "pattern", "expected"),
    [
        ("-fno-unroll-loops", "unroll-loops", True),
        ("-fno-unroll-loops", "-funroll-loops", True),
        ("-flto=thin", "-flto", True),
        ("-march=native", "*=native", True),
        ("-fno-tree-pre", "tree-*", True),
        ("--param=max-unroll-times=2", "--param max-unroll-times", True),
        ("-Wl,--gc-sections", "-Wl,*", True),
        ("-O3", "-O2", False),
        ("-funroll-all-loops", "unroll-loops", False),
    ],
)
def test_patterns_cover_names_and_globs(flag, pattern, expected):
    assert matches(flag, pattern) is expected
