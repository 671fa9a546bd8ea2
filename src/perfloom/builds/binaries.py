"""What an ELF file says of itself: its size in memory, its machine, and which code it is."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from perfloom.store import file_digest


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
