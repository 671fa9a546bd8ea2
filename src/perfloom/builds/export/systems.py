"""The files through which CMake and Meson use an export by themselves."""

import os
import re
import shlex

from perfloom.builds.export.export import Export
from perfloom.builds.wrapper import ARCHIVERS
from perfloom.system.commands import FLAG_VARIABLES

# A compiler's variable, its language as CMake and as Meson name it, and its flags' variable.
_LANGUAGES = {
    "CC": ("C", "c", "CFLAGS"),
    "CXX": ("CXX", "cpp", "CXXFLAGS"),
    "FC": ("Fortran", "fortran", "FFLAGS"),
}


def _binaries(made: Export) -> dict[str, str]:
    """The names in bin/ of the compilers, by their variables, and of the archivers."""
    variables, names = made.wrapper.variables, made.wrapper.names
    compilers = {name: variables[name] for name in _LANGUAGES if name in variables}
    return compilers | {name: name for name in ARCHIVERS if name in names}


def cmake_cache(made: Export) -> str:
    def quoted(text: str) -> str:
        escaped = re.sub(r'([\\"$])', r"\\\1", made.local(text, "\0"))
        return escaped.replace("\0", "${CMAKE_SOURCE_DIR}")

    lines = ["# An initial cache, for `cmake -C` in a new build folder."]
    for key, name in _binaries(made).items():
        setting = f"{_LANGUAGES[key][0]}_COMPILER" if key in _LANGUAGES else key.upper()
        path = f"${{CMAKE_CURRENT_LIST_DIR}}/bin/{name}"
        lines.append(f'set(CMAKE_{setting} "{path}" CACHE FILEPATH "")')
    for name, value in made.recorded.items():
        lack = f'message(FATAL_ERROR "Set {name}, which named a folder outside the project.")'
        step = lack if value is None else f'set(ENV{{{name}}} "{quoted(value)}")'
        lines += [f"if(NOT DEFINED ENV{{{name}}})", f"  {step}", "endif()"]
    if not made.steps.wrapper:
        ours = quoted(made.steps.offered or "")
        lines += [f'set(ENV{{{name}}} "$ENV{{{name}}} {ours}")' for name in FLAG_VARIABLES]
    return "\n".join(lines) + "\n"


def meson_file(made: Export) -> str:
    def array(words: list[str]) -> str:
        escaped = (word.replace("\\", "\\\\").replace("'", "\\'") for word in words)
        return "[" + ", ".join(f"'{word}'" for word in escaped) + "]"

    # Before 1.3, Meson cannot name a file by where this one is. So a shell looks for it, from
    # the folder that the tool or Meson runs in, upwards.
    way = os.path.relpath(made.folder, made.top if made.is_near else made.folder.parent.parent)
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
    for key, name in _binaries(made).items():
        setting = _LANGUAGES[key][1] if key in _LANGUAGES else key
        lines.append(f"{setting} = {array(['sh', '-c', find, name])}")
    recorded = {name: value for name, value in made.recorded.items() if value}
    ours = "" if made.steps.wrapper else made.steps.offered or ""

    def flags(*names: str) -> list[str]:
        text = " ".join([*(recorded.get(name) or "" for name in names), ours])
        return shlex.split(made.local(text, ".."))

    options = {}
    for _, language, own in (_LANGUAGES[key] for key in _binaries(made) if key in _LANGUAGES):
        options[f"{language}_args"] = flags(own, "CPPFLAGS")
        options[f"{language}_link_args"] = flags(own, "CPPFLAGS", "LDFLAGS")
    if any(options.values()):
        lines.append("[built-in options]")
        lines += [f"{name} = {array(words)}" for name, words in options.items() if words]
    return "\n".join(lines) + "\n"
