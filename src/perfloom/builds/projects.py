"""Finds out how a project is built, and which programs its build makes."""

import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from perfloom.builds import hints, sources
from perfloom.builds.binaries import linkage
from perfloom.builds.data import WORKINGS, plain_files
from perfloom.builds.scratch import scratch_of
from perfloom.config.programs import Program, Source
from perfloom.core.errors import UserError
from perfloom.store.entries import Store
from perfloom.store.paths import Paths
from perfloom.system.commands import run_command
from perfloom.system.temporary import temporary_folder

_OUT = "perfloom-build"
_CMAKE = ("CMake", f"cmake -B {_OUT} -DCMAKE_BUILD_TYPE=Release", f"cmake --build {_OUT}")
_MESON = ("Meson", f"meson setup {_OUT} --buildtype=release", f"meson compile -C {_OUT}")
# By the file that marks it: a build system's name, its setup and its build. The first found counts.
_SYSTEMS: dict[str, tuple[str, str | None, str]] = {
    "CMakeLists.txt": _CMAKE,
    "meson.build": _MESON,
    "configure": ("configure and make", "sh ./configure", "make"),
    "configure.ac": ("autotools", "autoreconf -i && ./configure", "make"),
    **dict.fromkeys(["GNUmakefile", "makefile", "Makefile"], ("make", None, "make")),
}
_MINOR = re.compile(r"test|example|demo|sample|fuzz|conftest", re.I)
_SECONDS_TO_TRY = 10


@dataclass(frozen=True)
class Project:
    setup: str | None
    build: str
    # The likeliest first.
    binaries: list[str]
    # A command that runs that one, and its exit status.
    run: str
    status: int


def find(folder: Path) -> tuple[str, str | None, str]:
    found = [system for mark, system in _SYSTEMS.items() if (folder / mark).is_file()]
    if not found:
        raise UserError(
            f"{folder.resolve()} has no Makefile, CMakeLists.txt, meson.build or configure. Give "
            "the top folder of a project, or its command with --build."
        )
    # A project that offers several can be built by any that is installed.
    return next((each for each in found if shutil.which(each[2].split()[0])), found[0])


def study_name(binary: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.+-]", "_", Path(binary).name).lstrip(".+-")[:100] or "program"


def survey(folder: Path, setup: str | None, build: str) -> Project:
    """Builds a copy, which holds what a study's copy would."""
    program = Program(source=Source(folder=str(folder)), setup=setup, build=build)
    with temporary_folder() as results:
        store = Store(Paths(results).store)
        tree = store.path(sources.fetch(program, store).tree)
        with scratch_of(tree) as scratch:
            # Programs of an earlier build would pass for up to date.
            for name in _programs(scratch.folder):
                (scratch.folder / name).unlink()
            for command in filter(None, [setup, build]):
                done = run_command(command, scratch.folder, {}, program.build_timeout)
                if done.status:
                    reason = scratch.tidy(done.message)
                    raise UserError(
                        f"`{command}` failed in a copy of {folder.resolve()}:\n{reason}"
                        f"{hints.left_out_hint(program, reason)}\n"
                        "If the project is built in another way, say how with --setup and --build."
                    )
            made = sorted(_programs(scratch.folder), key=lambda n: _rank(n, folder, scratch.folder))
            if not made:
                raise UserError(
                    f"`{build}` makes no program. Name the target that does with --build, as in "
                    '--build "make examples".'
                )
            return Project(setup, build, made, *_try(made[0], scratch.folder))


def _programs(folder: Path) -> set[str]:
    found = set()
    for path in filter(_is_program, plain_files(folder)):
        name = path.relative_to(folder)
        if WORKINGS.isdisjoint(name.parts):
            # libtool keeps the real program here, and a script in its place.
            script = name.parent.parent / name.name
            is_hidden = name.parent.name == ".libs" and (folder / script).exists()
            found.add(str(script if is_hidden else name))
    return found


def _is_program(path: Path) -> bool:
    if not path.stat().st_mode & 0o100:
        return False
    if dynamic := linkage(path):
        return not dynamic.is_library
    with path.open("rb") as file:
        try:
            return bool(ELFFile(file)["e_type"] == "ET_EXEC")
        except ELFError:
            return False


def _rank(name: str, source: Path, folder: Path) -> tuple[bool, bool, bool, int]:
    """One that is named like the project first, then the largest, and tests last."""
    project, own = re.findall(r"[a-z]+\d*|\d+", source.resolve().name.lower()), Path(name).name
    words = {*project, *(word.rstrip("0123456789") for word in project), source.resolve().name}
    is_like = any(word in own for word in words if len(word) > 2)
    return own not in words, bool(_MINOR.search(name)), not is_like, -(folder / name).stat().st_size


def _try(binary: str, folder: Path) -> tuple[str, int]:
    statuses = []
    for arguments in ("", " --version", " --help"):
        command = f"exec ./{shlex.quote(binary)}{arguments}"
        statuses.append(run_command(command, folder, {}, _SECONDS_TO_TRY).status)
        if not statuses[-1]:
            return f"$PROGRAM{arguments}", 0
    return "$PROGRAM", statuses[0] if 0 < statuses[0] < 124 else 0
