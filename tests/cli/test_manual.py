"""Runs the manual's quicker pages. The tutorial gets a project that has only Lua's layout."""

import re
import runpy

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
    while (steps--) state = state * state + 7;
    return state;
}
""",
}
# The same commands with less time.
SHORTER = {
    "--budget 2m": "--budget 1s --toolchain gcc",
    "1 << 25": "1 << 22",
    "[512, 2048]": "[512]",
}
manual = runpy.run_path(str(ROOT / "benchmarks/manual.py"))


def outputs(page, folder):
    text = (ROOT / f"docs/{page}.md").read_text()
    for old, new in SHORTER.items():
        text = text.replace(old, new)
    return re.findall(r"(?s)```text\n(.*?)```", manual["run_page"](text, folder))


@pytest.mark.slow
@pytest.mark.needs("git", "make")
def test_the_tutorial_leads_from_tune_to_a_checked_gain(tmp_path):
    for name, text in PROJECT.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    tuned, exported, checked = outputs("tutorial", tmp_path)
    assert re.match(r"lua is [\d.]+× as fast as your build", tuned)
    assert "perfloom-export/lua/with make linux" in exported
    assert "src/lua work.lua: better" in checked


@pytest.mark.slow
def test_the_sweep_of_a_kernel_runs(tmp_path):
    assert "best throughput" in outputs("how-to/kernel", tmp_path)[-1]


def test_every_page_with_an_example_is_run_by_the_script_and_has_its_output():
    pages = {path: path.read_text() for path in ROOT.glob("docs/**/*.md")}
    # Its module example has a test of its own, and its lever is source code.
    del pages[ROOT / "docs/architecture.md"]
    with_examples = {path for path, text in pages.items() if manual["BLOCK"].search(text)}
    assert with_examples == {ROOT / f"docs/{name}.md" for name in manual["PAGES"]}
    assert not [path for path, text in pages.items() if "```text\n```" in text]


def test_the_readme_opens_with_the_tutorials_command_and_output():
    readme, tutorial = ((ROOT / name).read_text() for name in ("README.md", "docs/tutorial.md"))
    assert manual["TUNE"].search(tutorial)[0] in readme[:1500]
