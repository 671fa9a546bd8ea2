"""Writes what a project's own build needs to make a study's winner, in any clone, without perfloom.

The scripts are those of `shell/`. What is written here are the values that they work from.
"""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from perfloom.builds.export.export import ABSOLUTE, Export
from perfloom.builds.export.folder import CONTENTS, install
from perfloom.builds.export.portable import Portable
from perfloom.builds.export.source import source_of
from perfloom.builds.export.systems import cmake_cache, meson_file
from perfloom.builds.steps import LAYOUT, BuildSteps
from perfloom.builds.toolchains import COUNTING_SLOWDOWN, counting_source
from perfloom.builds.winner import PORTABLE, PROCEDURE
from perfloom.builds.wrapper import PROFILE, assignments, shell, write_script
from perfloom.core.errors import UserError
from perfloom.store.paths import WINNER
from perfloom.system import serving
from perfloom.system.commands import FLAG_VARIABLES, run_tool
from perfloom.system.temporary import temporary_folder

System = Literal["make", "cmake", "meson"]
_CONFIGURES = {
    "cmake": r"(?<![\w./-])cmake\s++(?!--build|--install|-E\b|-P\b|[&|;])",
    "meson": r"(?<![\w./-])meson\s++(?!compile|install|test|configure|subprojects|[&|;])",
}
_MPI_DRIVERS = ("mpicc", "mpicxx", "mpic++", "mpif77", "mpif90", "mpifort", "MPI")


def export(
    study: Path, system: System, folder: Path, member: str = "", top: Path | None = None
) -> str:
    """Fills the folder, and returns the command that builds the winner at the top of the source.

    `top` stands in for the study's folder as the home of its `winner/`.
    """
    winner = (top or study) / WINNER / member
    if not (winner / PROCEDURE).is_file():
        raise UserError(
            f"{study} holds no winner to export. Give the folder of a finished flags study, such "
            "as results/studies/NAME. If an earlier release wrote it, run its config once more."
        )
    try:
        portable = Portable.model_validate_json((winner / PORTABLE).read_bytes())
    except (FileNotFoundError, ValidationError):
        raise UserError(
            f"an earlier release wrote the winner of {study}, without what an export for a "
            "repository needs. Run its config or its `perfloom tune` once more, then export."
        ) from None
    steps = BuildSteps.model_validate_json((winner / PROCEDURE).read_bytes())
    if system != "make" and not re.search(_CONFIGURES[system], steps.commands):
        raise UserError(
            f"the study's `setup` and `build` do not configure with {system}. Use `--to make`, "
            "whose `with` serves any build command."
        )
    source = source_of(study, member, portable.project, steps.commands)
    made = Export(steps, portable, source, folder.resolve())
    with temporary_folder() as staged:
        _write(made, staged, system, winner)
        install(staged, made.folder)
    return "\n".join([made.command(made.place), *_remarks(made)])


def system_of(steps: BuildSteps) -> str:
    found = (name for name, words in _CONFIGURES.items() if re.search(words, steps.commands))
    return next(found, "make")


def _write(made: Export, into: Path, system: System, winner: Path) -> None:
    made.wrapper.install(into / "bin", is_exported=True)
    write_script(into / "with", shell("with"))
    texts = {"recipe.sh": _recipe(made), "variables.sh": _variables(made)}
    if made.is_trained:
        write_script(into / "renew.sh", shell("renew"))
        texts["training.sh"] = _training(made)
    is_served = made.is_trained and bool(made.portable.training.serve)
    if made.portable.profiling or is_served:
        texts["counting.c"] = counting_source(is_served).read_text()
    if is_served:
        texts |= {path.name: path.read_text() for path in serving.FILES}
    if made.steps.after_link:
        texts["layout.sh"] = made.steps.after_link.script
    for name in made.steps.stored_folders:
        more = {"compiler": made.portable.version} if name == PROFILE else {}
        _copy_counts(winner / name, into / name, more)
    if system == "cmake":
        texts["cache.cmake"] = cmake_cache(made)
    if system == "meson":
        texts["native.ini"] = meson_file(made)
    for name, text in texts.items():
        (into / name).write_text(text, encoding="utf-8")


def _remarks(made: Export) -> Iterator[str]:
    portable, steps, training = made.portable, made.steps, made.portable.training
    yield f"# It needs {portable.compiler} {portable.version} on the PATH."
    yield from (f"# It needs {each}." for each in steps.needs)
    texts = [portable.wrapper.settings[name] for name in ("flags", "toolchain_flags")]
    texts += [steps.offered or "", portable.compiler]
    if made.is_trained:
        inputs = " INPUT..." * any(
            made.inside(each.path) is None for each in training.inputs if each.path
        )
        renew = shlex.quote(f"{made.place}/renew.sh")
        yield f"# Changed functions lose their profile. To record it again: {renew}{inputs}"
        if training.is_foreign:
            yield "# That runs the program here, so name an emulator in $PERFLOOM_LAUNCHER."
        texts += [steps.commands, training.run, training.serve, training.ready, training.stop]
        texts += [training.emulator, *(each.command or "" for each in training.inputs)]
    if paths := sorted({p for text in texts for p in ABSOLUTE.findall(made.local(text))}):
        yield f"# It keeps these paths from the study's commands or flags: {', '.join(paths)}"
    asked = ["git", "check-ignore", "with"]
    if shutil.which("git") and run_tool(asked, made.folder, check=False):
        yield "# git ignores the export's whole folder. Commit it with `git add -f`."


def _word(made: Export, text: str) -> str:
    quoted = "'" + text.replace("'", "'\"'\"'") + "'"
    return made.local(quoted, "'\"$PERFLOOM_SOURCE\"'")


def _recipe(made: Export) -> str:
    portable, profiling = made.portable, made.portable.profiling
    expected = "" if made.steps.wrapper else made.steps.offered or ""
    values = {
        "newline": "\n",
        "compiler": portable.compiler,
        "compiler_name": portable.compiler_name,
        "version": portable.version,
        "project": os.path.relpath(made.top, made.folder) if made.is_near else "../..",
        "landmarks": shlex.join(made.source.landmarks),
        "prebuilt": "\n".join(made.source.prebuilt),
        "program": os.path.normpath(portable.binaries[0]),
        "products": "\n".join(portable.binaries),
        "usual": ABSOLUTE.sub("PATH", made.command("EXPORT")).replace("EXPORT/with", "with"),
        "expected": " ".join(word for word in expected.split() if "/" not in word),
        "layout": LAYOUT if made.steps.after_link else "",
        "use_profile": profiling.use if profiling else "",
        "count_profile": profiling.count if profiling else "",
        "counts_by_object": "1" if profiling and profiling.by_object else "",
    }
    heading = ["# What the winner is made with.", *(f"# It needs {e}." for e in made.steps.needs)]
    return "\n".join([*heading, *assignments(values), shell("shared")])


def _variables(made: Export) -> str:
    portable, lines = made.portable, [shell("variables")]
    lines += [f"export {line}" for line in assignments(made.wrapper.exported | portable.variables)]
    if any(map(made.source.names, _MPI_DRIVERS)):
        lines += [f"export {line}" for line in assignments(made.wrapper.for_mpi)]
    for name, value in made.recorded.items():
        if value is None:
            why = f"{name} named a folder outside the project when it was tuned. Set it."
            lines.append(f'[ -n "${{{name}+set}}" ] || {{ echo "{why}" >&2; return 1; }}')
        else:
            lines.append(f'[ -n "${{{name}+set}}" ] || export {name}={_word(made, value)}')
    # Now, as make also exports what a Makefile adds for one file.
    lines.append('export PERFLOOM_SHARED_FLAGS="${CPPFLAGS-} ${CFLAGS-} ${CXXFLAGS-} ${FFLAGS-}"')
    if made.steps.offered is not None:
        ours = _word(made, made.steps.offered)
        # As in the study, a setup gets none of the flags that were tuned.
        plain = _word(made, made.steps.offered_to_setup)
        lines += [
            f"perfloom_flags={ours}",
            f'[ -z "${{PERFLOOM_SETUP-}}" ] || perfloom_flags={plain}',
        ]
        lines += [f'export {n}="${{{n}:+${n} }}$perfloom_flags"' for n in FLAG_VARIABLES]
    return "\n".join(lines) + "\n"


def _training(made: Export) -> str:
    training, profiling = made.portable.training, made.portable.profiling
    values = {
        "setup_command": made.local(made.steps.setup.command),
        "build_command": made.local(made.steps.build.command),
        "run_command": made.local(training.run),
        "serve_command": made.local(training.serve),
        "ready_command": made.local(training.ready),
        "stop_command": made.local(training.stop),
        "serve_seconds": f"{COUNTING_SLOWDOWN * training.timeout:.0f}",
        "exit_codes": " ".join(map(str, training.exit_codes)),
        "launcher": f"{training.launcher} {training.emulator}".strip(),
        "takes_ignored": "1" * training.takes_ignored,
    }
    inputs = []
    for each in training.inputs:
        if each.command:
            inputs.append(f"add_printed_input {shlex.quote(made.local(each.command))}")
        elif name := made.inside(each.path):
            inputs.append(f'add_input "$top"/{shlex.quote(name)}')
        else:
            inputs.append(f"lacks_input {shlex.quote(Path(str(each.path)).name)}")
    parameters = dict(training.variables)
    if parameters.get("threads", "").isdigit():
        parameters["OMP_NUM_THREADS"] = parameters["threads"]
    functions = {
        "add_inputs": inputs,
        "export_parameters": [f"export {line}" for line in assignments(parameters)],
        "merge_counts": [profiling.merge] if profiling else [],
        "merge_layout": [made.steps.after_link.merging] if made.steps.after_link else [],
    }
    lines = ["# How renew.sh builds and trains.", *assignments(values)]
    for name, body in functions.items():
        lines += [f"{name}() {{", *(f"    {line}" for line in body or [":"]), "}"]
    return "\n".join(lines) + "\n"


def _copy_counts(folder: Path, to: Path, more: dict[str, str]) -> None:
    """With the list by which a build knows that none is lost."""
    if not folder.is_dir():
        raise UserError(f"the winner has lost {folder}. Run its config once more, then export.")
    shutil.copytree(folder, to, copy_function=shutil.copyfile)
    for name, line in more.items():
        (to / name).write_text(line + "\n")
    names = sorted(str(path.relative_to(to)) for path in to.rglob("*") if path.is_file())
    (to / CONTENTS).write_text(run_tool(["cksum", "--", *names], to))
