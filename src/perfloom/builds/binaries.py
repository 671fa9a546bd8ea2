"""What an ELF file says of itself: its size in memory, its machine, its code and its libraries."""

import hashlib
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile

from perfloom.system.files import file_digest

# DF_1_PIE
_PIE = 0x8000000
# Among the names of symbols. `_ZN3tbb` starts those of Intel's Threading Building Blocks.
_THREADS = re.compile(r"pthread_create|thrd_create|GOMP_|__kmpc_|_M_start_thread|^_ZN3tbb")


@dataclass(frozen=True)
class Binary:
    # Equal for equal loaded bytes, whatever the symbols and the debug information say.
    code: str
    code_size: int | None = None
    architecture: str | None = None


def inspect(path: Path) -> Binary:
    with path.open("rb") as file:
        try:
            elf = ELFFile(file)
            loaded = [s for s in elf.iter_sections() if s["sh_flags"] & SH_FLAGS.SHF_ALLOC]
        except ELFError:
            return Binary(file_digest(path))
        if not loaded:
            return Binary(file_digest(path), architecture=elf.get_machine_arch())
        code = hashlib.sha256()
        size = 0
        for section in loaded:
            code.update(f"{section.name} {section['sh_addr']} {section['sh_size']}".encode())
            if section["sh_type"] != "SHT_NOBITS":
                # The sum is text + data as `size` prints them.
                size += section["sh_size"]
                if section.name != ".note.gnu.build-id":
                    code.update(section.data())
        return Binary(code.hexdigest(), size, elf.get_machine_arch())


@dataclass(frozen=True)
class Linkage:
    architecture: str
    # A shared library or a plugin, as against a program.
    is_library: bool
    is_pie: bool
    soname: str
    needed: list[str]
    # Its own list of folders for libraries, as it is written.
    search_path: str
    # As DT_RPATH, that list goes before LD_LIBRARY_PATH. As DT_RUNPATH, it goes after.
    search_path_first: bool
    imports: set[str]


def linkage(path: Path) -> Linkage | None:
    """None for any file that the dynamic loader has no part in."""
    with path.open("rb") as file:
        if file.read(4) != b"\x7fELF":
            return None
        try:
            return _linkage(ELFFile(file))
        except ELFError:
            return None


def sections_of(elf: ELFFile, kind: str) -> list[Any]:
    """The library gives each type of section its own class, and declares only their base."""
    return list(elf.iter_sections(kind))


def symbols_of(elf: ELFFile, table: str) -> list[Any]:
    return [symbol for section in sections_of(elf, table) for symbol in section.iter_symbols()]


def imports_among(symbols: list[Any]) -> set[str]:
    return {symbol.name for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF"} - {""}


@cache
def has_threads(tree: Path) -> bool:
    """Of a stored folder, which never changes."""
    files = filter(Path.is_file, tree.rglob("*"))
    tables = (_symbols(path, "SHT_DYNSYM")[1:] or _symbols(path, "SHT_SYMTAB") for path in files)
    return any(_THREADS.search(symbol.name) for table in tables for symbol in table)


def defined_symbols(path: Path, *tables: str) -> dict[str, str]:
    """The functions that a file defines, each with its binding, such as STB_WEAK."""
    return {
        each.name: each["st_info"]["bind"]
        for each in _symbols(path, *tables)
        if each["st_shndx"] != "SHN_UNDEF" and each["st_info"]["type"] == "STT_FUNC"
    }


def _symbols(path: Path, *tables: str) -> list[Any]:
    with path.open("rb") as file:
        try:
            elf = ELFFile(file)
            return [symbol for table in tables for symbol in symbols_of(elf, table)]
        except ELFError:
            return []


def _linkage(elf: ELFFile) -> Linkage | None:
    dynamic = next(elf.iter_segments("PT_DYNAMIC"), None)
    if not isinstance(dynamic, DynamicSegment) or not dynamic["p_filesz"]:
        return None
    tags = list(dynamic.iter_tags())

    def texts(name: str) -> list[str]:
        return [getattr(tag, name) for tag in tags if tag["d_tag"] == f"DT_{name.upper()}"]

    is_pie = any(tag["d_tag"] == "DT_FLAGS_1" and tag["d_val"] & _PIE for tag in tags)
    starts = is_pie or (any(elf.iter_segments("PT_INTERP")) and not texts("soname"))
    return Linkage(
        architecture=elf.get_machine_arch(),
        is_library=elf["e_type"] == "ET_DYN" and not starts,
        is_pie=is_pie,
        soname="".join(texts("soname")),
        needed=texts("needed"),
        search_path="".join(texts("runpath") or texts("rpath")),
        search_path_first=not texts("runpath"),
        imports=imports_among(symbols_of(elf, "SHT_DYNSYM")),
    )
