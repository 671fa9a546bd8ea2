"""Tells by their names which of a project's files could be data of its program."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from perfloom.config.programs import Program
from perfloom.system.files import states_in

COMPILED = re.compile(r"\.(c|cc|cpp|cxx|c\+\+|cu|s|asm|f|for|f\d\d|y|l)", re.I)
_CODE = re.compile(
    rf".*({COMPILED.pattern}|\.(h|hh|hpp|hxx|cuh|inc|o|lo|la|a|d|mod|dwo|gcno|mk|cmake))"
    r"|(gnu)?makefile|cmakelists\.txt|cmakecache\.txt|meson\.build|.*\.ninja|\.ninja_\w+"
    r"|compile_commands\.json|configure|programs\.yaml",
    re.I,
)
_NOTES = re.compile(r"(readme|licen[cs]e|copying|changelog)(\.\w+)?|\.git\w+", re.I)
# Where build systems keep their own trials, and git its files.
WORKINGS = {"CMakeFiles", "meson-private", ".git"}
_BUILD_FILE = re.compile(
    r"(gnu)?make.*|configure.*|cmakelists\.txt|meson.*|[^.]*|.*\.(mk|mak|make|sh|py|cmake|in|am|inc)",
    re.I,
)
_LARGEST_BUILD_FILE = 2**21
_WORD = re.compile(r"[\w+-]+(?:\.[\w+-]+)*")


def is_code(name: Path | str) -> bool:
    """Whether it is for a compiler or a build system, or from one."""
    parts = str(name).split("/")
    return bool(_CODE.fullmatch(parts[-1])) or not WORKINGS.isdisjoint(parts)


def build_files(folder: Path) -> Iterator[bytes]:
    """The content of each file that could steer a build."""
    for name, state in states_in(folder).items():
        is_ours = name.startswith((".git/", "perfloom-export/"))
        is_small = state.is_file and state.size < _LARGEST_BUILD_FILE
        if is_small and not is_ours and _BUILD_FILE.fullmatch(name.rpartition("/")[2]):
            yield (folder / name).read_bytes()


def may_be_data(names: Iterable[Path], program: Program) -> bool:
    """Whether any could be, besides the datasets and the scripts that the build's commands name."""
    root = Path((program.source and program.source.folder) or "").absolute()
    datasets = [Path(each.path).absolute() for each in program.datasets.values() if each.path]
    scripts = {word for word in words_of(program.commands) if word.endswith(".sh")}
    return any(
        not (is_code(name) or name.name in scripts or _NOTES.fullmatch(name.name))
        and not any(map((root / name).is_relative_to, datasets))
        for name in names
    )


def is_any_left(folder: Path, kept: Path, program: Program) -> bool:
    """Whether a build's folder has what could be data, beyond what was kept of it."""
    left = [*{*leaves(folder)} - {*map(Path, states_in(kept))}]
    if may_be_data(left, program):
        return True
    words = words_in(kept / program.binary)
    # Assertions name source files too.
    others = (name for name in left if not is_code(name))
    return any(is_named(name, words) for name in (*others, *{name.parent for name in left}))


def plain_files(folder: Path) -> list[Path]:
    return sorted(folder / name for name, state in states_in(folder).items() if state.is_file)


def leaves(folder: Path) -> Iterator[Path]:
    """The names of the files, links and empty folders in it."""
    states = states_in(folder)
    holders = {name.rpartition("/")[0] for name in states}
    return (Path(name) for name in states if name not in holders)


def words_of(text: str) -> set[str]:
    return set(_WORD.findall(text))


def words_in(program: Path) -> set[str]:
    """Those of its constants, or of all its text if it is a script."""
    if not program.is_file():
        return set()
    with program.open("rb") as file:
        try:
            sections = ELFFile(file).iter_sections("SHT_PROGBITS")
            content = b"\0".join(s.data() for s in sections if s.name in (".rodata", ".data"))
        except ELFError:
            content = program.read_bytes()
    return words_of(content.decode(errors="replace"))


def is_named(name: Path, words: set[str]) -> bool:
    return bool(own := words_of(name.name)) and own <= words
