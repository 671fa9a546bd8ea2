import pytest

from perfloom.builds.project_tests import find_tests


@pytest.mark.parametrize(
    ("files", "setup", "build", "found"),
    [
        ({"Makefile": "all:\ntest check: all\n"}, None, "make", "make check"),
        ({"src/Makefile": "test:\n"}, None, "make -C src", "make -C src test"),
        ({"Makefile": "test := 1\nall:\n"}, None, "make", None),
        ({"t/Makefile.am": "TESTS = a"}, "./configure", "make", "make check"),
        (
            {"Makefile.am": "SUBDIRS = src", "Makefile.in": "check: all"},
            "./configure",
            "make",
            None,
        ),
        (
            {"CMakeLists.txt": "include(CTest)"},
            "cmake -B 'my out'",
            "cmake --build 'my out'",
            "ctest --test-dir 'my out' --output-on-failure",
        ),
        ({"CMakeLists.txt": "project(a)"}, "cmake -B out", "cmake --build out", None),
        ({"t/meson.build": "test('a', a)"}, "meson setup b", "ninja -C b", "meson test -C b"),
    ],
)
def test_a_projects_tests_are_found_in_its_build_files(tmp_path, files, setup, build, found):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert find_tests(tmp_path, setup, build) == found


@pytest.mark.parametrize("budget", ["0", "0s", "-5"])
def test_a_budget_of_nothing_is_refused_before_anything_is_written(cli, tmp_path, budget):
    done = cli("tune", "--build", "make", "--binary", "app", "--budget", budget)
    assert (done.exit_code, "--budget" in done.output, [*tmp_path.iterdir()]) == (2, True, [])


def test_init_points_the_tests_out_and_never_weakens_the_check(cli, tmp_path):
    (tmp_path / "app.c").write_text('int main(void) { __builtin_printf("%d", getpid()); }')
    (tmp_path / "Makefile").write_text("app: app.c\n\tcc -w app.c -o app\ncheck:\n\t./app\n")
    assert "test: make check" in cli("init").output
    assert "check:" not in (tmp_path / "perfloom.yaml").read_text()
