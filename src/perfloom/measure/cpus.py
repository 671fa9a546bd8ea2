"""What a compiler calls the CPU of a board, which -march=native cannot see from the host."""

import re
import shlex
from collections.abc import Sequence

# The part numbers of ARM's own cores, which is implementer 0x41.
_CORTEX = {
    **{0xC05: "a5", 0xC07: "a7", 0xC08: "a8", 0xC09: "a9", 0xC0D: "a17", 0xC0E: "a17"},
    **{0xC0F: "a15", 0xD01: "a32", 0xD03: "a53", 0xD04: "a35", 0xD05: "a55", 0xD07: "a57"},
    **{0xD08: "a72", 0xD09: "a73", 0xD0A: "a75", 0xD0B: "a76", 0xD0D: "a77", 0xD41: "a78"},
    **{0xD42: "a78ae", 0xD44: "x1", 0xD46: "a510", 0xD47: "a710", 0xD48: "x2", 0xD80: "a520"},
    **{0xD81: "a720"},
}
_NEOVERSE = {0xD0C: "n1", 0xD40: "v1", 0xD49: "n2", 0xD4F: "v2"}
_ARM = {part: f"cortex-{name}" for part, name in _CORTEX.items()} | {0xB76: "arm1176jzf-s"}
_ARM |= {part: f"neoverse-{name}" for part, name in _NEOVERSE.items()}
# A compiler takes these to have SVE, which a chip or its kernel may leave out.
_WITH_SVE = {0xD40, 0xD46, 0xD47, 0xD48, 0xD49, 0xD4F, 0xD80, 0xD81}
# What each level of x86-64 adds, by the kernel's names.
_LEVELS = {
    "x86-64-v2": "cx16 lahf_lm popcnt pni sse4_1 sse4_2 ssse3",
    "x86-64-v3": "avx avx2 bmi1 bmi2 f16c fma abm movbe xsave",
    "x86-64-v4": "avx512f avx512bw avx512cd avx512dq avx512vl",
}


def board_cpu(cpuinfo: str, architecture: str, cores: Sequence[int]) -> str:
    """Of the cores that programs are pinned to or else the newest kind, or nothing if unknown."""
    blocks = re.split(r"(?m)^processor\s*:\s*", cpuinfo)[1:]
    chosen = [each for each in blocks if not cores or int(each.split()[0]) in cores]

    def values(field: str) -> list[str]:
        return re.findall(rf"(?m)^{field}\s*:\s*(.*)", "\n".join(chosen))

    shared = [{*each.split()} for each in values("(?:flags|Features)")]
    features = set.intersection(*shared) if shared else set()
    if architecture == "x86_64":
        name = "x86-64"
        for level, needed in _LEVELS.items():
            if not features >= {*needed.split()}:
                break
            name = level
        return name
    # Of big and little cores, which have the same instructions, the big have the higher number.
    part = max((int(each, 16) for each in values("CPU part")), default=0)
    if {*values("CPU implementer")} != {"0x41"} or part not in _ARM:
        return ""
    lacks = {
        "nosimd": _ARM[part].startswith("cortex") and features.isdisjoint({"neon", "asimd"}),
        "nocrypto": "asimd" in features and "aes" not in features,
        "nosve": part in _WITH_SVE and "sve" not in features,
    }
    return "+".join([_ARM[part], *(name for name, is_lacking in lacks.items() if is_lacking)])


def emulated_cpu(emulator: str) -> str:
    """The one that qemu is told to be."""
    words = shlex.split(emulator)
    named = words[words.index("-cpu") + 1 :][:1] if "-cpu" in words else []
    return "".join(named).partition(",")[0].lower()
