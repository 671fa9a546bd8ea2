"""Describes a build by numbers that take no run to find, so that like programs can be found."""

import re
from collections import Counter
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from perfloom.builds import compilers
from perfloom.builds.binaries import linkage
from perfloom.system.commands import run_tool

# Of a larger program, only this much code is taken apart.
_MOST_CODE = 500_000
_INSTRUCTION = re.compile(r"^ *([0-9a-f]+):\t(\S+)[ \t]*(.*)", re.M)
# Each is sought in `mnemonic operands`, as objdump writes them for x86, ARM and RISC-V.
_KINDS = {
    "calls": r"(call|blx?|blr|jalr?)q? ",
    "returns": r"retq? |bx lr",
    "branches": r"(j(?!mp|al|r )\w+|b\.?(eq|ne|lt|le|gt|ge|hi|ls|cs|cc|mi|pl)\S*|[ct]bn?z) ",
    "indirect": r"(jmp|call)q? \*|notrack |(br|blr|jalr|jr) ",
    "memory": r"(?!lea|nop)\S+ .*[(\[]",
    "floating": r"v?(add|sub|mul|div|sqrt|fn?m\w+)[sp][sd] |f(add|sub|mul|div|sqrt|m)|v\w+\.f\d",
    "vector": r"v?p(?!ush|op|re|au)\w+ .*mm\d|v?\w+p[sd] |\S+ v\d+\.",
    "multiplies": r"[isu]?(mul|div|madd|mla)[lqws]?(\.w)? ",
    "logic": r"(and|or|xor|orr|eor|sh[lr]|sa[lr]|ro[lr]|ls[lr]|asr|s[lr][la])[bwlqis]?(\.w)? ",
    "selects": r"cmov|set\w+ |cs(el|et|inc) ",
}


def features_of(binaries: list[Path], compiler: str) -> dict[str, float]:
    """Of a program and its own libraries. Empty if they are not ELF files."""
    sizes, counts = Counter[str](), Counter[str]()
    objdump = compilers.program(compiler, "objdump")
    for path in binaries:
        try:
            own, start = _sections(path)
        except ELFError:
            continue
        sizes.update(own)
        if objdump and own["code_bytes"]:
            words = [objdump, "-d", "--no-show-raw-insn", f"--stop-address={start + _MOST_CODE}"]
            counts.update(_instructions(run_tool([*words, path], check=False)))
    if not sizes:
        return {}
    imports = {name for path in binaries if (found := linkage(path)) for name in found.imports}
    features: dict[str, float] = {**sizes, "imports": len(imports)}
    features["cxx_imports"] = sum(name.startswith("_Z") for name in imports)
    if total := counts["instructions"]:
        features |= {
            f"{k}_per_1000": round(1000 * counts[k] / total, 2) for k in [*_KINDS, "loops"]
        }
    return features


def _sections(path: Path) -> tuple[dict[str, int], int]:
    """The bytes of each kind, and the address of the first code."""
    kinds = ("code", "constant", "data", "zero", "relocation", "unwind")
    sizes, starts = {f"{kind}_bytes": 0 for kind in kinds}, list[int]()
    with path.open("rb") as file:
        for section in ELFFile(file).iter_sections():
            flags, form = section["sh_flags"], section["sh_type"]
            if not flags & SH_FLAGS.SHF_ALLOC:
                continue
            if flags & SH_FLAGS.SHF_EXECINSTR:
                kind, starts = "code", [*starts, section["sh_addr"]]
            elif form in ("SHT_REL", "SHT_RELA", "SHT_RELR"):
                kind = "relocation"
            elif re.search(r"eh_frame|except|exidx|extab", section.name):
                kind = "unwind"
            elif flags & SH_FLAGS.SHF_WRITE:
                kind = "zero" if form == "SHT_NOBITS" else "data"
            else:
                kind = "constant"
            sizes[f"{kind}_bytes"] += section["sh_size"]
    return sizes, min(starts, default=0)


def _instructions(listing: str) -> Counter[str]:
    counts, kinds = Counter[str](), {name: re.compile(text) for name, text in _KINDS.items()}
    for address, mnemonic, operands in _INSTRUCTION.findall(listing):
        found = [name for name, kind in kinds.items() if kind.match(f"{mnemonic} {operands}")]
        target = re.search(r"\b([0-9a-f]+) <", operands) if "branches" in found else None
        # A branch that goes back mostly closes a loop.
        is_loop = bool(target and int(target[1], 16) < int(address, 16))
        counts.update(["instructions", *found, *["loops"] * is_loop])
    return counts
