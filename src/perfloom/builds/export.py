"""Writes what a project's own build system needs to make a study's winner, without perfloom."""

import re
import shlex
import shutil
from pathlib import Path
from typing import Literal

from perfloom.builds.procedure import LAYOUT, Procedure
from perfloom.builds.winner import PROCEDURE
from perfloom.builds.wrapper import PROFILE
from perfloom.errors import UserError
from perfloom.files import write_text

System = Literal["make", "cmake", "meson"]
# A compiler's variable, and its language as CMake and as Meson name it.
_LANGUAGES = {"CC": ("C", "c"), "CXX": ("CXX", "cpp"), "FC": ("Fortran", "fortran")}
# Where a command configures, and so where the option for our file goes.
_CONFIGURES = {
    "cmake": r"(?<![\w./-])cmake(?=\s+(?!--build|--install|-E\b|-P\b|[&|;]))",
    "meson": r"(?<![\w./-])meson(\s+setup\b|(?=\s+(?!compile|install|test|configure|[&|;])))",
}
_RENEWING = (
    "\n# The profile is of the source as it was tuned. Changed functions still build, but without"
    "\n# it. To renew it, run the study on the new source, and export again."
)


def export(study: Path, system: System, folder: Path, member: str = "") -> str:
    """Fills the folder, and returns the command that builds the winner at the top of the source."""
    winner = study / "winner" / member
    if not (winner / PROCEDURE).is_file():
        raise UserError(
            f"{study} holds no winner to export. Give the folder of a finished flags study, such "
            "as results/studies/NAME. If an earlier release wrote it, run its config once more."
        )
    procedure = Procedure.model_validate_json((winner / PROCEDURE).read_bytes())
    folder = folder.resolve()
    steps = [step.command.strip() for step in (procedure.setup, procedure.build) if step.command]
    if system != "make":
        steps = _configured_with(steps, system, procedure, folder)
    if procedure.wrapper:
        procedure.wrapper.install(folder / "bin", winner / PROFILE if procedure.profile else None)
    if procedure.bolt:
        shutil.rmtree(folder / LAYOUT, ignore_errors=True)
        shutil.copytree(winner / LAYOUT, folder / LAYOUT)
        write_text(folder / "bolt.sh", procedure.bolt)
        steps.append(shlex.join(["sh", "-e", str(folder / "bolt.sh"), str(folder / LAYOUT)]))
    lines = ["# For make and configure. Read it with `.` at the top of the source."]
    lines += procedure.exports(procedure.build, shlex.quote(str(folder / "bin")))
    write_text(folder / "variables.sh", "\n".join(lines) + "\n")
    steps = [step if _is_plain(step) else f"sh -ec {shlex.quote(step)}" for step in steps]
    command = f"(. {shlex.quote(str(folder / 'variables.sh'))} && {' && '.join(steps)})"
    return command + _RENEWING * bool(procedure.profile or procedure.bolt)


def system_of(procedure: Procedure) -> str:
    commands = f"{procedure.setup.command}\n{procedure.build.command}"
    return next((name for name, words in _CONFIGURES.items() if re.search(words, commands)), "make")


def _is_plain(command: str) -> bool:
    """Whether it means the same in a chain of `&&` as in a shell of its own."""
    return not re.search(r"[\n;#]|\|\||(?<![\w/-])(cd|export)\s", command)


def _configured_with(
    steps: list[str], system: System, procedure: Procedure, folder: Path
) -> list[str]:
    pattern = re.compile(_CONFIGURES[system])
    if not any(map(pattern.search, steps)):
        raise UserError(
            f"the study's `setup` and `build` do not configure with {system}. Use `--to make`, "
            "whose variables serve any build command."
        )
    name, option, text = {
        "cmake": ("cache.cmake", "-C", _cmake_cache),
        "meson": ("native.ini", "--native-file", _meson_file),
    }[system]
    write_text(folder / name, text(procedure, folder / "bin"))
    if any("--cross-file" in step for step in steps):
        # There a native file names the compilers for host tools. The PATH brings ours in.
        return steps
    added = f" {option} {shlex.quote(str(folder / name))}"
    return [pattern.sub(lambda match: match[0] + added, step) for step in steps]


def _compiler(procedure: Procedure, variable: str, tools: Path) -> list[str]:
    command = procedure.build.variables[variable]
    is_wrapped = procedure.wrapper and command in procedure.wrapper.names
    return [str(tools / command)] if is_wrapped else shlex.split(command)


def _archivers(procedure: Procedure, tools: Path) -> dict[str, str]:
    names = procedure.wrapper.names if procedure.wrapper else []
    return {name: str(tools / name) for name in ("ar", "ranlib", "nm") if name in names}


def _cmake_cache(procedure: Procedure, tools: Path) -> str:
    values = {f"CMAKE_{name.upper()}": path for name, path in _archivers(procedure, tools).items()}
    for variable, (language, _) in _LANGUAGES.items():
        values[f"CMAKE_{language}_COMPILER"] = ";".join(_compiler(procedure, variable, tools))
        if not procedure.wrapper:
            values[f"CMAKE_{language}_FLAGS"] = procedure.build.variables["CFLAGS"]
    lines = (f'set({name} [==[{value}]==] CACHE STRING "")\n' for name, value in values.items())
    return "# An initial cache, for `cmake -C` in a new build folder.\n" + "".join(lines)


def _meson_file(procedure: Procedure, tools: Path) -> str:
    def array(words: list[str]) -> str:
        escaped = (word.replace("\\", "\\\\").replace("'", "\\'") for word in words)
        return "[" + ", ".join(f"'{word}'" for word in escaped) + "]"

    lines = ["# For `meson setup --native-file` in a new build folder.", "[binaries]"]
    lines += [f"{name} = {array([path])}" for name, path in _archivers(procedure, tools).items()]
    for variable, (_, language) in _LANGUAGES.items():
        lines.append(f"{language} = {array(_compiler(procedure, variable, tools))}")
    if not procedure.wrapper:
        flags = array(procedure.build.variables["CFLAGS"].split())
        lines.append("[built-in options]")
        for _, language in _LANGUAGES.values():
            lines += [f"{language}_args = {flags}", f"{language}_link_args = {flags}"]
    return "\n".join(lines) + "\n"
