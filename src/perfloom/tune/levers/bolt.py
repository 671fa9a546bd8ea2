"""BOLT, which lays a linked program out anew by the counts of a training run."""

import os
import platform
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from perfloom.builds.recipes import AfterLink, Recipe
from perfloom.builds.toolchains import Toolchain, counting_source, toolchain_of
from perfloom.builds.wrapper import assignments
from perfloom.config.programs import Language
from perfloom.config.studies import FlagsStudy
from perfloom.core.records import Build, Value, digest
from perfloom.measure.samples import Instrument
from perfloom.measure.tools import compiled
from perfloom.study.levers import OFF, Lever, Option
from perfloom.study.signs import Signs
from perfloom.study.stripping import after_strip
from perfloom.study.training import Counts, Trainer
from perfloom.system.commands import run_tool, side_by_side, tool_digest

_MISSING = "llvm-bolt is missing (Debian's package: bolt-19)"
# An instrumented file holds the path of its counts, so that is a descriptor. It is opened last of
# all, as a launcher such as mpirun closes those that it inherits.
_COUNTING = Instrument(inner=("sh", "-c", 'exec "$@" 9<"$PERFLOOM_OUT"', "sh"))
# `_merge` for an export.
_MERGING = (
    'rm -f "$new"/*.fdata; for each in "$counts"/*.fdata; do '
    'name=${each##*/}; cat "$each" >>"$new/${name%%.*}.fdata"; done'
)
# BOLT names a function that it cannot move, such as an interpreter's with computed gotos.
_UNMOVABLE = re.compile(r"in function ([\w$]+)\S* Consider adding this function to --skip-funcs")
_MOST_SKIPPED = 10
# In bytes. The hot part of less code fits a core's caches and its TLB, wherever it lies.
_LARGE_CODE = 400_000


class Bolt(Lever):
    name = "bolt"
    words = "BOLT"
    has_steps = trains = True
    cost = 2

    def options(self, tools: Toolchain, study: FlagsStudy, signs: Signs) -> Sequence[Option]:
        if signs.is_static:
            return [OFF]  # BOLT's counters are written by a handler that the dynamic loader calls.
        gain = 0.03 if signs.code_size >= _LARGE_CODE else 0
        # Its file is larger, and every build then needs the tool.
        return [OFF] if study.is_for_size else [OFF, Option("BOLT", gain=gain, toll=0.015)]

    def obstacle(self, tools: Toolchain, is_this_architecture: bool) -> str:
        if not is_this_architecture:
            return "it counts only on this machine's architecture"
        return "" if find() else _MISSING

    def stamp(self, toolchains: Mapping[str, Toolchain]) -> object:
        return find() if toolchains else ""

    def steps(
        self, recipes: Sequence[Recipe], values: Sequence[Value], trainer: Trainer
    ) -> Sequence[Recipe]:
        if not find():
            return [replace(each, error=f"{_MISSING}.") for each in recipes]
        linked = [_movable(each, trainer.builder.language) for each in recipes]
        built = zip(linked, trainer.build(linked), strict=True)
        return side_by_side(lambda pair: _laid_out(*pair, trainer), built, trainer.builder.jobs)


def find() -> str:
    """The newest one. Its real path, as it looks for its runtime beside that."""
    named = (path for folder in os.get_exec_path() for path in Path(folder).glob("llvm-bolt*"))
    found = (path for path in named if re.fullmatch(r"llvm-bolt(-\d+)?", path.name))
    newest = max(found, key=lambda path: int(path.name[10:] or 999), default=None)
    return str(newest.resolve()) if newest else ""


def _movable(recipe: Recipe, language: Language) -> Recipe:
    """It moves only whole functions, and only where the linker has kept their relocations."""
    whole = toolchain_of(recipe.toolchain, language).whole_functions()
    flags = " ".join(filter(None, [recipe.flags, whole, "-Wl,--emit-relocs"]))
    return replace(recipe, flags=flags, has_spare_header=True)


def _laid_out(recipe: Recipe, linked: Build, trainer: Trainer) -> Recipe:
    if linked.error:
        return recipe
    name, files = digest("bolt", linked.binary), trainer.builder.binaries(linked)
    counts = trainer.stored(name) or _train(name, linked, trainer)
    if counts.error:
        return replace(recipe, error=f"with BOLT's counters, {counts.error}")
    step = _step(files, counts.tree)
    build = trainer.builder.after_link(linked, step)
    error = _failure(build) or after_strip(trainer, build, linked, "BOLT")
    return replace(recipe, after_link=step, error=error)


def _train(name: str, linked: Build, trainer: Trainer) -> Counts:
    skipped: list[str] = []
    while True:
        step = _step(trainer.builder.binaries(linked), skipped=",".join(skipped))
        counting = trainer.builder.after_link(linked, step)
        if not (found := _UNMOVABLE.search(counting.error or "")) or len(skipped) == _MOST_SKIPPED:
            break
        skipped.append(f"{re.escape(found[1])}.*")
    if counting.error:
        counting = Build(error=_failure(counting))
    return trainer.train(name, counting, _way(trainer), partial(_merge, ",".join(skipped)))


def _way(trainer: Trainer) -> Instrument:
    program, script = trainer.builder.plan.program, 'exec 9<"$PERFLOOM_OUT"'
    if not program.serve:
        return _COUNTING if program.starts_by_variable else Instrument(script=script)
    # For the whole run, as a script may start the server.
    words = ("-DPRELOADED", "-shared", "-fPIC")
    library = compiled("cc", trainer.builder.store, [counting_source(True)], *words)
    script += '; export LD_PRELOAD="$PERFLOOM_TOOLS/counting.so"'
    return Instrument(script=script, tools={"counting.so": library})


def _step(files: list[str], counts: str = "", skipped: str = "") -> AfterLink:
    """Rewrites the files by the stored counts, or without any makes them count.

    The script names the tool as another machine has it, and a variable gives this machine's path.
    """
    tool = find()
    names = f"llvm-bolt-{_version(tool)} llvm-bolt"
    lines = assignments({"bolt_names": names, "skipped": skipped, "layout": _layout(tool)})
    lines += ["bolt=${PERFLOOM_BOLT-}", f"instrument={'${PERFLOOM_INSTRUMENT-}' if counts else 1}"]
    lines.append(Path(__file__).with_suffix(".sh").read_text())
    lines += [f"lay_out {number} {shlex.quote(f'./{name}')}" for number, name in enumerate(files)]
    return AfterLink(
        script="\n".join(lines) + "\n",
        files=counts,
        merging=_MERGING,
        needs=f"BOLT (Debian's package: bolt-{_version(tool)})",
        stamp=tool_digest(tool),
        variables={"PERFLOOM_BOLT": tool},
    )


@cache
def _version(tool: str) -> int:
    found = re.search(r"LLVM version (\d+)", run_tool([tool, "--version"], check=False))
    return int(found[1]) if found else 0


def _layout(tool: str) -> str:
    version = _version(tool)
    words = ["-reorder-blocks=ext-tsp", "-split-functions", "-split-all-cold"]
    words.append(f"-reorder-functions={'cdsort' if version >= 18 else 'hfsort+'}")
    words += ["-split-strategy=cdsplit"] * (version >= 18 and platform.machine() == "x86_64")
    # Before 20 it can only fold all equal functions, even those whose addresses are compared.
    words += ["-icf=safe"] * (version >= 20 and platform.machine() == "x86_64")
    return " ".join(words)


def _merge(skipped: str, runs: list[Path], into: Path) -> bool:
    """Each process wrote a file for each library. BOLT adds up the lines that say the same."""
    for path in sorted(path for run in runs for path in run.glob("*.fdata")):
        with (into / f"{path.name.partition('.')[0]}.fdata").open("ab") as total:
            total.write(path.read_bytes())
    (into / "skipped").write_text(skipped)
    return any(path.stat().st_size for path in into.glob("*.fdata"))


def _failure(build: Build) -> str:
    if not build.error:
        return ""
    cause = "\n".join(line for line in build.error.splitlines() if "BOLT-WARNING" not in line)
    cause = cause[-600:]
    if re.search(r"stripped|relocations|symbol table", cause):
        cause += "\nBOLT needs the symbols, so the build must not strip them."
    return f"BOLT failed: {cause}"


LEVER = Bolt()
