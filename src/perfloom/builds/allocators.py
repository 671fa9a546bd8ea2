"""The allocators that a program can be linked with, and huge pages for each one's heap."""

import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from perfloom.builds.binaries import defined_symbols, linkage
from perfloom.builds.recipes import Linked
from perfloom.config.machines import Compilers
from perfloom.system.commands import run_tool, tool_digest

# libc must call the same ones as the program, or one frees what the other gave out.
FUNCTIONS = {"malloc", "free", "calloc", "realloc"}
_OWN_SYMBOL = re.compile(r"((je|mi|tc|rp|sn|scalable)_?)?malloc")
_OWN_LIBRARY = re.compile(r"lib(\w*malloc|\w*san|hoard|gc)[_.]")
# A program that calls these counts on glibc's heap.
_GLIBCS_OWN = re.compile(r"__libc_(malloc|free)|mallinfo2?|malloc_info")


@dataclass(frozen=True)
class Allocator:
    name: str
    licence: str
    package: str
    # The first that is installed is taken: archives go first, as they need nothing at run time.
    files: tuple[str, ...]
    # The libraries that its archive needs.
    archive_needs: str
    # Whether `huge_pages.c` can make it ask for them.
    takes_huge_pages: bool = True

    def linked(self, toolchain: Compilers) -> Linked | None:
        """None if the toolchain has no such library."""
        for file in self.files:
            if path := _find(toolchain, file):
                is_archive = file.endswith(".a")
                # Else a linker leaves it out wherever LTO hides the calls, or only libc has some.
                words = f"-Wl,--push-state,--no-as-needed,-l:{file},--pop-state"
                when = "" if is_archive else ", also at run time"
                return Linked(
                    allocator=self.name,
                    words=f"-Wl,-u,malloc,-l:{file} {self.archive_needs}" if is_archive else words,
                    file=file,
                    needs=f"{self.name}{when} ({self.licence}; Debian's package: {self.package})",
                    stamp=tool_digest(path),
                )
        return None


# The likeliest to gain first.
ALLOCATORS = {
    each.name: each
    for each in (
        Allocator(
            "mimalloc",
            "MIT licence",
            "libmimalloc-dev",
            ("libmimalloc.a", "libmimalloc.so"),
            "-pthread",
        ),
        Allocator(
            "jemalloc",
            "BSD-2-Clause licence",
            "libjemalloc-dev",
            ("libjemalloc_pic.a", "libjemalloc.so"),
            "-lm -ldl -pthread",
        ),
        Allocator(
            "tcmalloc",
            "BSD-3-Clause licence",
            "libgoogle-perftools-dev",
            ("libtcmalloc_minimal.a", "libtcmalloc_minimal.so"),
            "-lstdc++ -lm -pthread",
            takes_huge_pages=False,
        ),
    )
}


@cache
def _find(toolchain: Compilers, file: str) -> str:
    words = [*shlex.split(toolchain.cc), *toolchain.flags.split(), f"-print-file-name={file}"]
    path = Path(run_tool(words, check=False).strip())
    return str(path) if path.is_absolute() and path.is_file() else ""


def has_its_own(program: Path, libraries: Sequence[Path]) -> bool:
    """Also of a static program or a script, whose allocator no link can replace."""
    if not ((found := linkage(program)) and found.needed):
        return True
    for path in (program, *libraries):
        found = linkage(path)
        assert found
        signs = [
            *map(_OWN_SYMBOL.fullmatch, defined_symbols(path, "SHT_DYNSYM", "SHT_SYMTAB")),
            *map(_OWN_LIBRARY.match, found.needed),
            *map(_GLIBCS_OWN.fullmatch, found.imports),
        ]
        if any(signs):
            return True
    return False


def has_static_heap(program: Path) -> bool:
    """Whether glibc's allocator is linked into it, and no other."""
    if (found := linkage(program)) and found.needed:
        return False
    defined = defined_symbols(program, "SHT_SYMTAB").keys() - {"malloc"}
    return "_int_malloc" in defined and not any(map(_OWN_SYMBOL.fullmatch, defined))


def carry(program: Path, linked: Linked, toolchain: Compilers, into: Path) -> None:
    """Copies a shared allocator under the name that the program asks for."""
    for name in found.needed if (found := linkage(program)) else []:
        if name.startswith(linked.file):
            into.mkdir()
            shutil.copyfile(_find(toolchain, linked.file), into / name)


def fault(program: Path, linked: Linked | None) -> str:
    """Why the libraries' calls would not reach the program's allocator too, or nothing."""
    if not linked:
        return ""
    if not (needed := found.needed if (found := linkage(program)) else []):
        serves_all = "_int_malloc" not in defined_symbols(program, "SHT_SYMTAB")
    elif linked.is_shared:
        rivals = [name for name in needed if name.startswith((linked.file, "libc.so"))]
        serves_all = bool(rivals) and rivals[0].startswith(linked.file)
    else:
        # Huge pages alone leave `free` to glibc.
        wanted = FUNCTIONS if linked.allocator else FUNCTIONS - {"free"}
        serves_all = defined_symbols(program, "SHT_DYNSYM").keys() >= wanted
    if serves_all:
        return ""
    return (
        f"{linked.allocator or 'the code for huge pages'} would not get all of the program's calls "
        "for memory. Its link hides symbols, names libc first, or does not go through the compiler."
    )
