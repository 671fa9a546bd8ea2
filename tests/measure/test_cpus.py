import pytest

from perfloom.builds.toolchains import toolchain_of
from perfloom.config.machines import Compilers
from perfloom.measure.cpus import board_cpu, emulated_cpu

V2 = "fpu cx16 lahf_lm popcnt pni sse4_1 sse4_2 ssse3"
V3 = f"{V2} avx avx2 bmi1 bmi2 f16c fma abm movbe xsave"


def arm(features, *parts, maker="0x41"):
    each = (
        f"processor\t: {{}}\nFeatures\t: {features}\nCPU implementer\t: {maker}\nCPU part\t: {{}}\n"
    )
    return "\n".join(each.format(*core) for core in enumerate(parts)) + "\nHardware\t: BCM2835\n"


@pytest.mark.parametrize(
    ("text", "architecture", "cores", "name"),
    [
        (arm("fp asimd crc32", *["0xd08"] * 4), "aarch64", [], "cortex-a72+nocrypto"),
        (arm("fp asimd aes sha2", "0xd0b"), "aarch64", [], "cortex-a76"),
        (arm("fp asimd aes", "0xd80", "0xd81"), "aarch64", [], "cortex-a720+nosve"),
        (arm("vfp neon vfpv4", "0xc07", "0xc0f"), "armv7l", [], "cortex-a15"),
        (arm("vfp neon vfpv4", "0xc07", "0xc0f"), "armv7l", [0], "cortex-a7"),
        (arm("vfp vfpv3d16", "0xc09"), "armv7l", [], "cortex-a9+nosimd"),
        (arm("half vfp", "0xb76"), "armv6l", [], "arm1176jzf-s"),
        (arm("fp asimd", "0xd08", maker="0x51"), "aarch64", [], ""),
        (arm("fp asimd", "0xfff"), "aarch64", [], ""),
        ("processor\t: 0\nisa\t: rv64imafdc\n", "riscv64", [], ""),
        (f"processor\t: 0\nflags\t\t: {V3}\n", "x86_64", [], "x86-64-v3"),
        (f"processor\t: 0\nflags\t\t: {V2} avx avx512f\n", "x86_64", [], "x86-64-v2"),
    ],
)
def test_a_boards_cpu_is_named_with_no_instruction_that_it_lacks(text, architecture, cores, name):
    assert board_cpu(text, architecture, cores) == name


def test_an_emulators_cpu_is_the_one_that_it_is_given():
    given = ["qemu-arm -cpu Cortex-A15,neon=on -L /x", "qemu-arm", "qemu-arm -cpu"]
    assert [*map(emulated_cpu, given)] == ["cortex-a15", "", ""]


@pytest.mark.needs("arm-linux-gnueabihf-gcc")
@pytest.mark.parametrize(
    ("native", "flag"),
    [("cortex-a72+nocrypto", "-mcpu=cortex-a72"), ("cortex-a9+nosimd",) * 2, ("", "")],
)
def test_native_is_the_boards_cpu_to_a_cross_compiler(native, flag):
    tools = toolchain_of(Compilers(cc="arm-linux-gnueabihf-gcc"), "c", native)
    assert tools.for_cpu("native").removeprefix("-mcpu=") == flag.removeprefix("-mcpu=")
