"""What an ELF file offers besides its results: hardening, symbols, and the systems it runs on."""

import re
import struct
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from elftools.common.exceptions import ELFError
from elftools.elf.constants import P_FLAGS, SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_DT_FLAGS, ENUM_DT_FLAGS_1
from pydantic import BaseModel

from perfloom.builds.binaries import imports_among, sections_of, symbols_of
from perfloom.core.records import Build, digest
from perfloom.store.entries import Store
from perfloom.system.files import write_text

# By the note's property, what its lowest two bits mark.
_MARKS = {
    "GNU_PROPERTY_X86_FEATURE_1_AND": ("the mark for IBT", "the mark for shadow stacks"),
    "GNU_PROPERTY_AARCH64_FEATURE_1_AND": ("the mark for BTI", "the mark for PAC"),
}
# endbr64, endbr32, bti c and paciasp. One start-up file without them costs a program its marks.
_LANDING_PADS = (b"\xf3\x0f\x1e\xfa", b"\xf3\x0f\x1e\xfb", b"\x5f\x24\x03\xd5", b"\x3f\x23\x03\xd5")
_HAS_PADS = "the landing pads of CET or BTI"
# Linkers differ in which of their own symbols they export.
_LINKERS_OWN = re.compile(r"_*(init|fini|bss_start|bss_end|edata|etext|end|TMC_END)_*")
_ARM_NEEDS = ("TAG_CPU_ARCH", "TAG_FP_ARCH", "TAG_ADVANCED_SIMD_ARCH")
_GLIBC_FOR_RELR = (2, 36)
# In bytes: the padding between two functions, and start-up code that no table describes.
_PADDING, _START_UP = 64, 512


class Protections(BaseModel, frozen=True):
    # In the words of a message, such as "RELRO".
    has: list[str] = []
    # As `name`, `name@VERSION` or `name@@VERSION`.
    exports: list[str] = []
    # For a program: what it takes from libraries. Compilers differ in copying such data into it.
    imports: list[str] = []
    # The newest version that it needs.
    glibc: tuple[int, ...] = ()
    # The bytes of code that its unwind tables describe, and the rest.
    unwound: int = 0
    not_unwound: int = 0
    # The levels of ARM's instruction sets. No other architecture records them.
    instructions: dict[str, int] = {}


def lost(own: Protections, baseline: Protections) -> list[str]:
    """What a file lacks of its baseline's, each as words that can follow "has lost"."""
    # Only the unwind tables tell where functions start.
    unknown = [] if own.unwound else [_HAS_PADS]
    found = [name for name in baseline.has if name not in (*own.has, *unknown)]
    allowed = baseline.not_unwound + max(_START_UP, own.unwound // 500)
    was_unwound = baseline.unwound > baseline.not_unwound
    if (baseline.unwound and not own.unwound) or (was_unwound and own.not_unwound > allowed):
        found.append("unwind tables")
    if symbols := sorted({*baseline.exports} - {*own.exports, *own.imports}):
        more = f" and {len(symbols) - 1} more" if symbols[1:] else ""
        found.append(f"the exported symbol {symbols[0]}{more}")
    return found


def keep(folder: Path, names: Collection[str], store: Store) -> str:
    """Notes those of files that are not kept themselves, in a stored folder."""
    if not names:
        return ""
    with store.staging() as staged:
        for name in names:
            write_text(staged / name, protections_of(folder / name).model_dump_json())
        return store.add_tree(staged)


def of_build(build: Build, binary: str, store: Store) -> dict[str, Protections]:
    """By file. They are stored, as reading a large library's symbols takes seconds."""
    found = {}
    for name in [binary, *build.libraries] if build.tree else []:
        key = digest(build.tree, name)
        if not (known := store.get("protections", key, Protections)):
            known = protections_of(store.path(build.tree) / name)
            store.put("protections", key, known)
        found[name] = known
    if build.other_libraries and (notes := store.tree(build.other_libraries)):
        for path in filter(Path.is_file, sorted(notes.rglob("*"))):
            found[str(path.relative_to(notes))] = Protections.model_validate_json(path.read_bytes())
    return found


def protections_of(path: Path) -> Protections:
    """A script has none."""
    with path.open("rb") as file:
        try:
            return _read(ELFFile(file))
        except ELFError:
            return Protections()


def _read(elf: ELFFile) -> Protections:
    tags = {
        tag["d_tag"]: tag["d_val"]
        for section in sections_of(elf, "SHT_DYNAMIC")
        for tag in section.iter_tags()
    }
    symbols = symbols_of(elf, "SHT_DYNSYM")
    imports = sorted(imports_among(symbols))
    functions, code = _functions(elf)
    calls = imports or [each.name for each in symbols_of(elf, "SHT_SYMTAB")]
    present = dict(_hardening(elf, tags, calls))
    present[_HAS_PADS] = any(s in _LANDING_PADS for s, _ in functions)
    needed = [
        version.name
        for section in sections_of(elf, "SHT_GNU_verneed")
        for _, versions in section.iter_versions()
        for version in versions
    ]
    glibc = [tuple(map(int, v[6:].split("."))) for v in needed if re.fullmatch(r"GLIBC_[\d.]+", v)]
    glibc += [_GLIBC_FOR_RELR] * ("DT_RELR" in tags)
    unwound = sum(size for _, size in functions)
    return Protections(
        has=[name for name, is_there in present.items() if is_there],
        exports=sorted(_exports(elf, symbols)),
        imports=imports if any(elf.iter_segments("PT_INTERP")) else [],
        glibc=max(glibc, default=()),
        unwound=unwound,
        not_unwound=max(0, code - unwound),
        instructions={
            each.tag: each.value
            for section in sections_of(elf, "SHT_ARM_ATTRIBUTES")
            for vendor in section.iter_subsections("aeabi")
            for scope in vendor.iter_subsubsections()
            for each in scope.iter_attributes()
            if each.tag in _ARM_NEEDS
        },
    )


def _hardening(elf: ELFFile, tags: dict[str, int], calls: list[str]) -> Iterator[tuple[str, bool]]:
    sections = {section.name for section in elf.iter_sections()}
    segments = {segment["p_type"]: segment["p_flags"] for segment in elf.iter_segments()}
    loaded = [segment["p_flags"] for segment in elf.iter_segments("PT_LOAD")]
    flags, more_flags = tags.get("DT_FLAGS", 0), tags.get("DT_FLAGS_1", 0)
    binds_now = flags & ENUM_DT_FLAGS["DF_BIND_NOW"] or more_flags & ENUM_DT_FLAGS_1["DF_1_NOW"]
    yield "the stack protector", any(name.startswith("__stack_chk_fail") for name in calls)
    yield "fortified calls", any(re.fullmatch(r"__\w+_chk", name) for name in calls)
    yield "RELRO", "PT_GNU_RELRO" in segments
    yield "BIND_NOW", bool(binds_now) or "DT_BIND_NOW" in tags
    yield "PIE", elf["e_type"] == "ET_DYN"
    yield "the non-executable stack", not segments.get("PT_GNU_STACK", P_FLAGS.PF_X) & P_FLAGS.PF_X
    writes_code = any(each & P_FLAGS.PF_X and each & P_FLAGS.PF_W for each in loaded)
    yield "read-only code", not (writes_code or "DT_TEXTREL" in tags)
    yield "the index of its unwind tables", "PT_GNU_EH_FRAME" in segments
    yield "debug information", bool({".debug_info", ".zdebug_info", ".gnu_debuglink"} & sections)
    notes = [note for each in sections_of(elf, "SHT_NOTE") for note in each.iter_notes()]
    yield "the build id", any(note["n_type"] == "NT_GNU_BUILD_ID" for note in notes)
    for note in (note for note in notes if note["n_type"] == "NT_GNU_PROPERTY_TYPE_0"):
        for each in note["n_desc"]:
            for bit, name in enumerate(_MARKS.get(each["pr_type"], ())):
                yield name, bool(each["pr_data"] >> bit & 1)


def _exports(elf: ELFFile, symbols: list[Any]) -> Iterator[str]:
    defined = {
        version["vd_ndx"]: next(names).name
        for section in sections_of(elf, "SHT_GNU_verdef")
        for version, names in section.iter_versions()
    }
    table = next(iter(sections_of(elf, "SHT_GNU_versym")), None)
    for number, symbol in enumerate(symbols):
        binding, name = symbol["st_info"]["bind"], symbol.name
        # C++ emits an inline function or a template only where it has not inlined every use.
        is_optional = binding != "STB_GLOBAL" and name.startswith("_Z")
        is_own = binding != "STB_LOCAL" and symbol["st_shndx"] not in ("SHN_UNDEF", "SHN_ABS")
        if is_optional or not is_own or _LINKERS_OWN.fullmatch(name):
            continue
        index = table.get_symbol(number)["ndx"] if table else ""
        if isinstance(index, str):
            yield name
        # The highest bit marks a version that is not the default. Others are of copied data.
        elif version := defined.get(index & 0x7FFF):
            yield f"{name}{'@' if index & 0x8000 else '@@'}{version}"


def _functions(elf: ELFFile) -> tuple[list[tuple[bytes, int]], int]:
    """The first instruction and the size of each that can be unwound, and the size of all code."""
    ranges = sorted({each for each in _unwind_ranges(elf) if each[0] != elf["e_entry"]})
    found, total = [], 0
    for section in elf.iter_sections("SHT_PROGBITS"):
        if section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR and "text" in section.name:
            code, previous = section.data(), 0
            total += len(code)
            for address, size in ranges:
                if previous <= (start := address - section["sh_addr"]) < len(code):
                    padding = start - previous if start - previous < _PADDING else 0
                    found.append((code[start : start + 4], size + padding))
                    previous = start + size
    return found, total


def _unwind_ranges(elf: ELFFile) -> Iterator[tuple[int, int]]:
    """Only each entry's head. The library would decode its instructions too, which takes long."""
    head = struct.Struct("<IIiI" if elf.little_endian else ">IIiI")
    for section in (each for each in elf.iter_sections() if each.name.endswith(".eh_frame")):
        entries, at = section.data(), 0
        while at + head.size <= len(entries):
            length, is_function, offset, size = head.unpack_from(entries, at)
            if length and is_function:
                yield section["sh_addr"] + at + 8 + offset, size
            at += 4 + length
