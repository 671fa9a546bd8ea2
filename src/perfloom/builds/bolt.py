"""BOLT, which lays a linked program out anew by the counts of a training run."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from perfloom.builds.builder import Builder
from perfloom.builds.wrapper import assignments, shell
from perfloom.core.records import Build, digest
from perfloom.system.commands import Finished, run_command, run_tool, tool_digest
from perfloom.system.temporary import temporary_folder

MISSING = "llvm-bolt is missing (Debian's package: bolt-19)"
# An instrumented file holds the path of its counts, so that is a descriptor of the run's shell.
COUNTING = 'exec 9<"$PERFLOOM_OUT"'
# BOLT names a function that it cannot move, such as an interpreter's with computed gotos.
_UNMOVABLE = re.compile(r"in function ([\w$]+)\S* Consider adding this function to --skip-funcs")
_MOST_SKIPPED = 10
# Beside the counts: the functions to leave alone.
SKIPPED = "skipped"


def find() -> str:
    """The newest one. Its real path, as it looks for its runtime beside that."""
    folders = [Path(folder) for folder in os.get_exec_path() if Path(folder).is_dir()]
    found = [
        p
        for f in folders
        for p in f.glob("llvm-bolt*")
        if re.fullmatch(r"llvm-bolt(-\d+)?", p.name)
    ]
    newest = max(found, key=lambda path: int(path.name[10:] or 999), default=None)
    return str(newest.resolve()) if newest else ""


def merge(skipped: str, runs: list[Path], into: Path) -> bool:
    """Each process wrote a file for each library. BOLT adds up the lines that say the same."""
    for path in sorted(path for run in runs for path in run.glob("*.fdata")):
        with (into / f"{path.name.partition('.')[0]}.fdata").open("ab") as total:
            total.write(path.read_bytes())
    (into / SKIPPED).write_text(skipped)
    return any(path.stat().st_size for path in into.glob("*.fdata"))


def files_of(builder: Builder, build: Build) -> list[str]:
    return [builder.plan.program.binary, *build.libraries]


def script(tool: str, files: list[str], counts: Path | None, skipped: str = "") -> str:
    """Rewrites the files in place: by the counts in the folder $1, or without any to count.

    It names the tool as another machine has it, and takes this machine's path from $PERFLOOM_BOLT.
    """
    found = re.search(r"LLVM version (\d+)", _version(tool))
    names = [f"llvm-bolt-{found[1]}", "llvm-bolt"] if found else ["llvm-bolt"]
    lines = assignments({"bolt_names": " ".join(names), "skipped": skipped})
    lines += ["bolt=${PERFLOOM_BOLT-}", f"instrument={'${PERFLOOM_INSTRUMENT-}' if counts else 1}"]
    steps = [f"lay_out {number} {shlex.quote(f'./{name}')}" for number, name in enumerate(files)]
    return "\n".join([*lines, shell("layout"), *steps]) + "\n"


@cache
def _version(tool: str) -> str:
    return run_tool([tool, "--version"], check=False)


def counting(builder: Builder, tool: str, build: Build) -> tuple[Build, str]:
    """The build made to count, and the patterns of the functions that BOLT had to leave alone."""
    skipped: list[str] = []
    while True:
        command = script(tool, files_of(builder, build), None, ",".join(skipped))
        made = _rewritten(builder, tool, build, command, "")
        if not (found := _UNMOVABLE.search(made.error or "")) or len(skipped) == _MOST_SKIPPED:
            return made, ",".join(skipped)
        skipped.append(f"{re.escape(found[1])}.*")


def laid_out(builder: Builder, tool: str, build: Build, counts: str) -> Build:
    command = script(tool, files_of(builder, build), builder.store.path(counts))
    return _rewritten(builder, tool, build, command, counts)


def stripped(builder: Builder, build: Build, original: Build) -> Iterator[tuple[str, Build]]:
    """The build as each installed tool strips it, if that tool can strip the original."""
    store, files = builder.store, [f"./{name}" for name in files_of(builder, build)]

    def strip(tool: str, tree: str, folder: Path) -> Finished:
        shutil.copytree(store.path(tree), folder, symlinks=True, dirs_exist_ok=True)
        command = f"chmod u+w {shlex.join(files)}; {shlex.join([tool, *files])}"
        return run_command(command, folder, {}, builder.plan.program.build_timeout)

    for tool in filter(shutil.which, ("strip", "llvm-strip")):
        with store.staging() as staged, temporary_folder() as other:
            if not (done := strip(tool, build.tree, staged)).status:
                yield tool, builder.describe(store.add_tree(staged), build.libraries, {})
            elif not strip(tool, original.tree, other).status:
                yield tool, Build(error=done.message)


def _rewritten(builder: Builder, tool: str, build: Build, command: str, counts: str) -> Build:
    store, trees = builder.store, builder.store.root / "trees"
    key = digest(build.tree, counts, command, tool_digest(tool))
    known = store.get("builds", key, Build)
    if known and (known.error or store.tree(known.tree)):
        return known
    with store.staging() as staged:
        shutil.copytree(trees / build.tree, staged, symlinks=True, dirs_exist_ok=True)
        command = f"set -- {shlex.quote(str(trees / counts))}\n{command}"
        done = run_command(
            command, staged, {"PERFLOOM_BOLT": tool}, builder.plan.program.build_timeout
        )
        if done.status:
            errors = [line for line in done.message.splitlines() if "BOLT-WARNING" not in line]
            cause = "\n".join(errors)[-600:]
            stripped = re.search(r"stripped|relocations|symbol table", cause)
            hint = "\nBOLT needs the symbols, so the build must not strip them." if stripped else ""
            known = Build(error=f"BOLT failed: {cause}{hint}")
        else:
            seconds = {"compile_time": build.metrics["compile_time"] + done.seconds}
            known = builder.describe(store.add_tree(staged), build.libraries, seconds)
            known = known.model_copy(update={"other_libraries": build.other_libraries})
    store.put("builds", key, known)
    return known
