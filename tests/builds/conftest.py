import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from perfloom.builds.builder import Builder
from perfloom.builds.recipes import recipe_of
from perfloom.builds.sources import fetch
from perfloom.builds.winner import write_winner
from perfloom.config.load import load
from perfloom.store.entries import Store

# Prints 1 if `value`, wherever it was put, is compiled for size, and else 0.
FILES = {
    "main.c": '#include <stdio.h>\nint value(void);\nint main(void) { printf("%d\\n", value()); }',
    "value.c": "int value(void) {\n#ifdef __OPTIMIZE_SIZE__\nreturn 1;\n#endif\nreturn 0; }",
}


class Project:
    """A small source folder, built without the rest of a study."""

    def __init__(self, files, toolchain=None, study=None, **program):
        self.folder = Path("my source").absolute()
        self.write(FILES | files)
        program = {"source": str(self.folder), "build": "make", "binary": "app"} | program
        study = {"kind": "flags", "program": "p", "toolchain": "t"} | (study or {})
        self.config = {"programs": {"p": program}, "studies": {"s": study}}
        self.config["toolchains"] = {"t": toolchain or {}}

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text + "\n")
            (self.folder / name).chmod(0o755 if text.startswith("#!") else 0o644)

    def builder(self):
        config, mistakes = load(self.config)
        assert not mistakes
        plan, store = config.plan("s"), Store(Path("results/store"))
        return Builder(plan, store, store.tree(fetch(plan.program, store).tree), "c", 2)

    def builds(self, *sets, **changes):
        builder = self.builder()
        recipes = (replace(recipe_of(builder.plan, {"flags": each}), **changes) for each in sets)
        return builder.build_all(list(recipes))

    def winner(self, flags, folder="study/winner"):
        builder = self.builder()
        write_winner(builder, recipe_of(builder.plan, {"flags": flags}), Path(folder))
        return Path(folder).absolute()

    def printed(self, *sets):
        """What each flag set's program prints, when started from its `winner/`."""
        assert [build.error for build in self.builds(*sets)] == [None] * len(sets)
        name = Path(self.config["programs"]["p"]["binary"]).name
        folders = [self.winner(flags, f"winner {number}") for number, flags in enumerate(sets)]
        return [subprocess.check_output([f / name], cwd=f, text=True).strip() for f in folders]


@pytest.fixture
def sample(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project
