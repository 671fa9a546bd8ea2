"""Runs the tutorial's commands, on a project that has Lua's layout and builds in a moment."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from perfloom import ROOT

PROJECT = {
    "Makefile": "linux clean:\n\t$(MAKE) -C src $@\n",
    "src/Makefile": "linux: lua.c\n\tgcc -O2 -o lua lua.c work.c\nclean:\n\trm -f lua\n",
    # Only with LTO does the compiler see that one call will do.
    "src/lua.c": """#include <stdio.h>
unsigned work(unsigned);
int main(int count, char **words) {
    unsigned sum = work(count) + work(count) + work(count) + work(count);
    printf("%d\\n", fgetc(fopen(words[1], "r")) + !sum);
}
""",
    "src/work.c": """__attribute__((noinline)) unsigned work(unsigned state) {
    long steps = 15000000;
#ifdef __OPTIMIZE_SIZE__
    steps *= 2;
#endif
    while (steps--) state = state * state + 7;
    return state;
}
""",
}
# The same commands with less time.
SHORTER = {
    "--budget 2m": "--budget 1s --toolchain gcc",
}


@pytest.mark.slow
@pytest.mark.needs("git", "make")
def test_the_tutorial_leads_from_tune_to_a_caught_regression(tmp_path):
    for name, text in PROJECT.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    page = (ROOT / "docs/tutorial.md").read_text()
    for old, new in SHORTER.items():
        assert old in page
        page = page.replace(old, new)
    variables = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for who in ("AUTHOR", "COMMITTER"):
        variables |= {f"GIT_{who}_NAME": "test", f"GIT_{who}_EMAIL": "test@example.org"}
    done = []
    for block in re.findall(r"(?s)```sh\n(.*?)```", page):
        options = {"cwd": tmp_path, "env": variables, "capture_output": True, "text": True}
        done.append(subprocess.run(["sh", "-ec", block], check=False, **options))
    *steps, check = done
    assert [each.stderr for each in steps if each.returncode] == []
    assert len((steps[1].stderr + steps[1].stdout).splitlines()) < 30
    assert "src/lua work.lua: better" in steps[4].stdout
    assert (check.returncode, "the working tree: worse" in check.stdout) == (1, True)


def test_the_readme_opens_with_the_tutorials_command_and_output():
    readme, tutorial = ((ROOT / name).read_text() for name in ("README.md", "docs/tutorial.md"))
    command, output = re.search(
        r"(?s)```sh\n(perfloom tune .*?)```\s+(```text.*?```)", tutorial
    ).groups()
    assert command in readme[:1000]
    assert output in readme
