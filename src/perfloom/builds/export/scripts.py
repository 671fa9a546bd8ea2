"""Writes what a project's own build needs to make a study's winner, in any clone, without perfloom.

The scripts are those of `shell/`. What is written here are the values that they work from.
"""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from perfloom.builds.export.folder import CONTENTS, install
from perfloom.builds.export.source import Source, source_of
from perfloom.builds.portable import Portable
from perfloom.builds.steps import LAYOUT, BuildSteps
from perfloom.builds.winner import PORTABLE, PROCEDURE
from perfloom.builds.wrapper import HOST_TOOLS, PROFILE, SCRIPT, assignments, script_of, shell
from perfloom.core.errors import UserError
from perfloom.system.commands import FLAG_VARIABLES, run_tool
from perfloom.system.temporary import temporary_folder

System = Literal["make", "cmake", "meson"]
# A compiler's variable, its language as CMake and as Meson name it, and its flags' variable.
_LANGUAGES = {
    "CC": ("C", "c", "CFLAGS"),
    "CXX": ("CXX", "cpp", "CXXFLAGS"),
    "FC": ("Fortran", "fortran", "FFLAGS"),
}
_CONFIGURES = {
    "cmake": r"(?<![\w./-])cmake\s++(?!--build|--install|-E\b|-P\b|[&|;])",
    "meson": r"(?<![\w./-])meson\s++(?!compile|install|test|configure|subprojects|[&|;])",
}
_ARCHIVERS = ("ar", "ranlib", "nm")
# Build tools call these without being told to.
_USUAL = ("cc", "gcc", "c++", "g++", *_ARCHIVERS)
_ABSOLUTE = re.compile(
    r"""(?:^|(?<=[\s=,:'"<>])|(?<=-[ILB]))/(?!dev/|proc/|bin/sh)[\w.][^\s'";]*"""
)


def export(study: Path, system: System, folder: Path, member: str = "") -> str:
    """Fills the folder, and returns the command that builds the winner at the top of the source."""
    winner = study / "winner" / member
    if not (winner / PROCEDURE).is_file():
        raise UserError(
            f"{study} holds no winner to export. Give the folder of a finished flags study, such "
            "as results/studies/NAME. If an earlier release wrote it, run its config once more."
        )
    if not (winner / PORTABLE).is_file():
        raise UserError(
            f"an earlier release wrote the winner of {study}, without what an export for a "
            "repository needs. Run its config or its `perfloom tune` once more, then export."
        )
    procedure = BuildSteps.model_validate_json((winner / PROCEDURE).read_bytes())
    portable = Portable.model_validate_json((winner / PORTABLE).read_bytes())
    commands = f"{procedure.setup.command}\n{procedure.build.command}"
    if system != "make" and not re.search(_CONFIGURES[system], commands):
        raise UserError(
            f"the study's `setup` and `build` do not configure with {system}. Use `--to make`, "
            "whose `with` serves any build command."
        )
    source = source_of(study, member, portable.project, commands)
    made = _Export(procedure, portable, source, folder.resolve())
    with temporary_folder() as staged:
        made.write(staged, system, winner)
        install(staged, made.folder)
    return "\n".join([made.command(made.place), *made.remarks()])


def system_of(procedure: BuildSteps) -> str:
    commands = f"{procedure.setup.command}\n{procedure.build.command}"
    return next((name for name, words in _CONFIGURES.items() if re.search(words, commands)), "make")


@dataclass(frozen=True)
class _Export:
    procedure: BuildSteps
    portable: Portable
    source: Source
    folder: Path

    @property
    def top(self) -> Path:
        """For a source that is fetched, the folder that the export would be copied to."""
        return Path(self.portable.project) if self.portable.project else self.folder.parent.parent

    @property
    def place(self) -> str:
        """The export's folder, for a command at the top of the source."""
        is_inside = self.portable.project and self.folder.is_relative_to(self.top)
        return str(self.folder.relative_to(self.top) if is_inside else self.folder)

    @property
    def is_trained(self) -> bool:
        return bool(self.procedure.profile or self.procedure.bolt)

    def write(self, into: Path, system: System, winner: Path) -> None:
        scripts = {"with": shell("with"), f"bin/{SCRIPT}": self._wrapper()}
        texts = {"recipe.sh": self._recipe(), "variables.sh": self._variables()}
        if self.is_trained:
            scripts["renew.sh"], texts["training.sh"] = shell("renew"), self._training()
        if self.procedure.bolt:
            texts["layout.sh"] = self.procedure.bolt
            _copy_counts(winner / LAYOUT, into / LAYOUT, {})
        if self.procedure.profile:
            _copy_counts(winner / PROFILE, into / PROFILE, {"compiler": self.portable.version})
        if system == "cmake":
            texts["cache.cmake"] = self._cmake_cache()
        if system == "meson":
            texts["native.ini"] = self._meson_file()
        (into / "bin").mkdir()
        for name, text in (scripts | texts).items():
            (into / name).write_text(text, encoding="utf-8")
            (into / name).chmod(0o755 if name in scripts else 0o644)
        for *_, names in self._tools():
            for name in names:
                if not (link := into / "bin" / name).is_symlink():
                    link.symlink_to(SCRIPT)

    def command(self, place: str) -> str:
        steps = []
        for step in (self.procedure.setup, self.procedure.build):
            if command := self._local(step.command.strip()):
                is_plain = re.fullmatch(r"[\w./+-]+( [\w ./=:,+@%-]*)?", command)
                words = command if is_plain else f"sh -ec {shlex.quote(command)}"
                # The wrapper knows these tools' probes. Any other setup is a probe as a whole.
                is_known = step is self.procedure.build or re.search(
                    "configure|cmake|meson", command
                )
                start = "" if is_known else "PERFLOOM_SETUP=1 "
                steps.append(f"{start}{shlex.quote(f'{place}/with')} {words}")
        return " && ".join(steps)

    def remarks(self) -> Iterator[str]:
        portable, training = self.portable, self.portable.training
        needs = [f"{portable.compiler} {portable.version}", *["BOLT"] * bool(self.procedure.bolt)]
        yield f"# It needs {' and '.join(needs)} on the PATH."
        texts = [portable.wrapping.settings[name] for name in ("flags", "toolchain_flags")]
        texts += [portable.offered or "", portable.compiler]
        if self.is_trained:
            inputs = " INPUT..." * any(
                self._inside(each.path) is None for each in training.inputs if each.path
            )
            renew = shlex.quote(f"{self.place}/renew.sh")
            yield f"# Changed functions lose their profile. To record it again: {renew}{inputs}"
            texts += [self.procedure.setup.command, self.procedure.build.command, training.run]
            texts += [training.emulator, *(each.command or "" for each in training.inputs)]
        if paths := sorted({p for text in texts for p in _ABSOLUTE.findall(self._local(text))}):
            yield f"# It keeps these paths from the study's commands or flags: {', '.join(paths)}"
        asked = ["git", "check-ignore", "with"]
        if shutil.which("git") and run_tool(asked, self.folder, check=False):
            yield "# git ignores the export's whole folder. Commit it with `git add -f`."

    def _local(self, text: str, top: str = "${PERFLOOM_SOURCE}") -> str:
        """With a word for the top of the source in place of the project's folder."""
        if not self.portable.project:
            return text
        return re.sub(
            rf"(?<![\w/]{{3}}){re.escape(self.portable.project)}(?![\w.-])", lambda _: top, text
        )

    def _word(self, text: str) -> str:
        quoted = "'" + text.replace("'", "'\"'\"'") + "'"
        return self._local(quoted, "'\"$PERFLOOM_SOURCE\"'")

    def _inside(self, path: str | None) -> str | None:
        """A file's path from the top, if it is in the project or beside it in its repository."""
        if not (path and self.portable.project):
            return None
        real = Path(path).parent.resolve() / Path(path).name
        repository = next(
            (at for at in (self.top, *self.top.parents) if (at / ".git").exists()), self.top
        )
        return os.path.relpath(real, self.top) if real.is_relative_to(repository) else None

    def _tool_variables(self) -> dict[str, str]:
        """Only those that this project has a use for."""
        hosts = {name for names in HOST_TOOLS.values() for name in names}
        return {
            name: value
            for name, value in self.portable.wrapping.variables.items()
            if name != "FC" or self.source.has_fortran
            if name not in hosts or self.source.names(name)
        }

    def _tools(self) -> list[tuple[str, str, list[str]]]:
        wanted = {*_USUAL, *self._tool_variables().values(), self.portable.compiler_name}
        tools: list[tuple[str, str, list[str]]] = []
        for tool in self.portable.wrapping.tools:
            if names := [name for name in tool.names if name in wanted or self.source.names(name)]:
                tools.append((tool.portable, "plain" if tool.kind == "host" else tool.kind, names))
        return tools

    def _wrapper(self) -> str:
        wrapping = self.portable.wrapping
        # The export's own part of the script maps the paths and adds the profile.
        settings = {
            name: self._local(value, '"$PERFLOOM_SOURCE"')
            for name, value in wrapping.settings.items()
        }
        settings |= {"profile_flags": "", "maps_paths": "", "maps": settings["maps_paths"]}
        body = shell("exported_start", "wrapper", *wrapping.parts, "exported")
        return script_of(settings, self._tools(), body)

    def _recipe(self) -> str:
        portable, profiling = self.portable, self.portable.profiling
        expected = "" if self.procedure.wrapper else portable.offered or ""
        values = {
            "newline": "\n",
            "compiler": portable.compiler,
            "compiler_name": portable.compiler_name,
            "version": portable.version,
            "project": os.path.relpath(self.top, self.folder) if self._is_near() else "../..",
            "landmarks": shlex.join(self.source.landmarks),
            "prebuilt": "\n".join(self.source.prebuilt),
            "program": os.path.normpath(portable.binary),
            "products": "\n".join([portable.binary, *portable.libraries]),
            "usual": _ABSOLUTE.sub("PATH", self.command("EXPORT")).replace("EXPORT/with", "with"),
            "expected": " ".join(word for word in expected.split() if "/" not in word),
            "layout": LAYOUT if self.procedure.bolt else "",
            "use_profile": profiling.use if profiling else "",
            "counts_by_object": "1" if profiling and profiling.by_object else "",
        }
        if profiling:
            is_threaded = portable.has_threads or "openmp" in portable.wrapping.settings["flags"]
            values["count_profile"] = profiling.count_threads if is_threaded else profiling.count
        return "\n".join(["# What the winner is made with.", *assignments(values), shell("shared")])

    def _is_near(self) -> bool:
        """Whether the way from the export to the project holds in another checkout."""
        return self._inside(str(self.folder)) is not None or self.folder.parent == self.top.parent

    def _recorded(self) -> dict[str, str | None]:
        """The packager's flags. None for those that name a folder outside the project."""
        return {
            name: None if _ABSOLUTE.search(self._local(value)) else value
            for name, value in self.portable.exported.items()
        }

    def _variables(self) -> str:
        portable, lines = self.portable, [shell("variables")]
        lines += [
            f"export {line}" for line in assignments(self._tool_variables() | portable.variables)
        ]
        for name, value in self._recorded().items():
            if value is None:
                why = f"{name} named a folder outside the project when it was tuned. Set it."
                lines.append(f'[ -n "${{{name}+set}}" ] || {{ echo "{why}" >&2; return 1; }}')
            else:
                lines.append(f'[ -n "${{{name}+set}}" ] || export {name}={self._word(value)}')
        # Now, as make also exports what a Makefile adds for one file.
        lines.append(
            'export PERFLOOM_SHARED_FLAGS="${CPPFLAGS-} ${CFLAGS-} ${CXXFLAGS-} ${FFLAGS-}"'
        )
        if portable.offered is not None:
            ours = self._word(portable.offered)
            lines += [f'export {name}="${{{name}:+${name} }}"{ours}' for name in FLAG_VARIABLES]
        return "\n".join(lines) + "\n"

    def _training(self) -> str:
        training, profiling = self.portable.training, self.portable.profiling
        values = {
            "setup_command": self._local(self.procedure.setup.command),
            "build_command": self._local(self.procedure.build.command),
            "run_command": self._local(training.run),
            "exit_codes": " ".join(map(str, training.exit_codes)),
            "emulator": training.emulator,
            "takes_ignored": "1" * training.takes_ignored,
        }
        inputs = []
        for each in training.inputs:
            if each.command:
                inputs.append(f"add_printed_input {shlex.quote(self._local(each.command))}")
            elif name := self._inside(each.path):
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
        }
        lines = ["# How renew.sh builds and trains.", *assignments(values)]
        for name, body in functions.items():
            lines += [f"{name}() {{", *(f"    {line}" for line in body or [":"]), "}"]
        return "\n".join(lines) + "\n"

    def _binaries(self) -> dict[str, str]:
        """The names in bin/ of the compilers, by their variables, and of the archivers."""
        variables, names = self._tool_variables(), {n for *_, each in self._tools() for n in each}
        compilers = {name: variables[name] for name in _LANGUAGES if name in variables}
        return compilers | {name: name for name in _ARCHIVERS if name in names}

    def _cmake_cache(self) -> str:
        def quoted(text: str) -> str:
            escaped = re.sub(r'([\\"$])', r"\\\1", self._local(text, "\0"))
            return escaped.replace("\0", "${CMAKE_SOURCE_DIR}")

        lines = ["# An initial cache, for `cmake -C` in a new build folder."]
        for key, name in self._binaries().items():
            setting = f"{_LANGUAGES[key][0]}_COMPILER" if key in _LANGUAGES else key.upper()
            path = f"${{CMAKE_CURRENT_LIST_DIR}}/bin/{name}"
            lines.append(f'set(CMAKE_{setting} "{path}" CACHE FILEPATH "")')
        for name, value in self._recorded().items():
            lack = f'message(FATAL_ERROR "Set {name}, which named a folder outside the project.")'
            step = lack if value is None else f'set(ENV{{{name}}} "{quoted(value)}")'
            lines += [f"if(NOT DEFINED ENV{{{name}}})", f"  {step}", "endif()"]
        if not self.procedure.wrapper:
            ours = quoted(self.portable.offered or "")
            lines += [f'set(ENV{{{name}}} "$ENV{{{name}}} {ours}")' for name in FLAG_VARIABLES]
        return "\n".join(lines) + "\n"

    def _meson_file(self) -> str:
        def array(words: list[str]) -> str:
            escaped = (word.replace("\\", "\\\\").replace("'", "\\'") for word in words)
            return "[" + ", ".join(f"'{word}'" for word in escaped) + "]"

        # Before 1.3, Meson cannot name a file by where this one is. So a shell looks for it, from
        # the folder that the tool or Meson runs in, upwards.
        way = os.path.relpath(
            self.folder, self.top if self._is_near() else self.folder.parent.parent
        )
        find = (
            f"way={shlex.quote(way)}; "
            '[ ! -x "$PERFLOOM_EXPORT/bin/$0" ] || [ -z "$PERFLOOM_EXPORT" ] || '
            'exec "$PERFLOOM_EXPORT/bin/$0" "$@"; '
            'for at in "$PWD" "$(readlink /proc/$PPID/cwd)"; do while [ -n "$at" ]; do '
            '[ ! -f "$at/$way/recipe.sh" ] || exec "$at/$way/bin/$0" "$@"; '
            "at=${at%/*}; done; done; "
            'echo "$way is in no folder above this one. Build through its with." >&2; exit 1'
        )
        lines = ["# For `meson setup --native-file` in a new build folder.", "[binaries]"]
        for key, name in self._binaries().items():
            setting = _LANGUAGES[key][1] if key in _LANGUAGES else key
            lines.append(f"{setting} = {array(['sh', '-c', find, name])}")
        recorded = {name: value for name, value in self._recorded().items() if value}
        ours = "" if self.procedure.wrapper else self.portable.offered or ""

        def flags(*names: str) -> list[str]:
            text = " ".join([*(recorded.get(name) or "" for name in names), ours])
            return shlex.split(self._local(text, ".."))

        options = {}
        for _, language, own in (_LANGUAGES[key] for key in self._binaries() if key in _LANGUAGES):
            options[f"{language}_args"] = flags(own, "CPPFLAGS")
            options[f"{language}_link_args"] = flags(own, "CPPFLAGS", "LDFLAGS")
        if any(options.values()):
            lines.append("[built-in options]")
            lines += [f"{name} = {array(words)}" for name, words in options.items() if words]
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
