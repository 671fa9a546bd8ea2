import subprocess

import pytest

from perfloom.builds.protections import lost, protections_of

PROGRAM = """#include <stdio.h>
#include <string.h>
int main(int count, char **words) {
    char name[20];
    strcpy(name, words[0]);
    return fputs(name, stdout);
}"""
HARD = "-O2 -g -fstack-protector-strong -D_FORTIFY_SOURCE=2 -fcf-protection -Wl,-z,relro,-z,now"
LIBRARY = """int counter;
int now(void) { return counter; }
int before(void) { return 1; }
#ifndef DROPPED
__asm__(".symver before, now@OLD");
#endif"""


@pytest.fixture
def built(tmp_path):
    def build(text, command, name="a.c"):
        (tmp_path / name).write_text(text)
        subprocess.run(f"{command} {name} -o made", shell=True, cwd=tmp_path, check=True)
        return protections_of(tmp_path / "made")

    return build


@pytest.mark.parametrize(
    ("flags", "gone"),
    [
        ("-fno-stack-protector", "the stack protector"),
        ("-U_FORTIFY_SOURCE", "fortified calls"),
        ("-Wl,-z,norelro", "RELRO"),
        ("-Wl,-z,lazy", "BIND_NOW"),
        ("-fno-pie -no-pie", "PIE"),
        ("-Wl,-z,execstack", "the non-executable stack"),
        ("-fcf-protection=none", "the landing pads of CET or BTI"),
        ("-fno-asynchronous-unwind-tables", "unwind tables"),
        ("-Wl,--no-eh-frame-hdr", "the index of its unwind tables"),
        ("-Wl,--build-id=none", "the build id"),
        ("-s", "debug information"),
    ],
)
def test_each_lost_protection_is_seen_in_the_binary(built, flags, gone):
    assert lost(built(PROGRAM, f"gcc {HARD} {flags}"), built(PROGRAM, f"gcc {HARD}")) == [gone]


def test_a_lost_mark_for_cet_is_seen(built):
    marked = built(PROGRAM, f"gcc {HARD} -Wl,-z,ibt,-z,shstk")
    assert lost(built(PROGRAM, f"gcc {HARD} -Wl,-z,ibt"), marked) == ["the mark for shadow stacks"]


@pytest.mark.needs("clang", "ld.lld")
@pytest.mark.parametrize(
    "other", ["gcc -O3 -flto -falign-functions=64", "clang -flto -fuse-ld=lld"]
)
def test_another_compiler_and_linker_lose_nothing(built, other):
    own = built(PROGRAM, f"gcc {HARD} -rdynamic")
    assert lost(built(PROGRAM, f"{other} {HARD} -rdynamic"), own) == []


@pytest.mark.slow
def test_tables_that_only_some_functions_have_lost_are_missed(built):
    steps = "".join(f"int step{n}(int x) {{ return x * {n} + x / 7; }}\n" for n in range(99))
    # The C library's own keep theirs.
    text, link = f"{steps} int main() {{}}", "gcc -O2 -static"
    own, fewer = built(text, link), built(text, f"{link} -fno-asynchronous-unwind-tables")
    assert fewer.unwound
    assert lost(fewer, own) == ["unwind tables"]


def test_a_librarys_symbols_are_kept_with_their_versions(built, tmp_path):
    (tmp_path / "map").write_text("OLD { }; NEW { global: now; counter; local: *; } OLD;")
    link = "gcc -shared -fPIC -Wl,--version-script=map"
    own = built(LIBRARY, link)
    assert "counter@@NEW" in own.exports
    assert lost(built(LIBRARY, f"{link} -O3"), own) == []
    (tmp_path / "map").write_text("OLD { now; }; NEW { global: counter; local: *; } OLD;")
    assert lost(built(LIBRARY, f"{link} -DDROPPED"), own)[0].startswith("the exported symbol now@")


def test_an_inline_function_of_cxx_that_is_no_longer_emitted_is_no_loss(built):
    text = "inline int twice(int x) { return 2 * x; } int api(int x) { return twice(x); }"
    own, fast = (built(text, f"g++ -shared -fPIC {level}", "a.cc") for level in ("-O0", "-O3"))
    assert lost(fast, own) == []
    hidden = built(text, "g++ -shared -fPIC -fvisibility=hidden", "a.cc")
    assert lost(hidden, own) == ["the exported symbol _Z3apii"]


def test_the_glibc_that_packed_relocations_need_counts(built):
    assert built(PROGRAM, "gcc -Wl,-z,pack-relative-relocs").glibc >= (2, 36)
    assert built(PROGRAM, "gcc").glibc >= (2, 2)


@pytest.mark.needs("arm-linux-gnueabihf-gcc")
def test_arms_instruction_sets_are_read(built):
    plain, neon = (built(PROGRAM, f"arm-linux-gnueabihf-gcc {f}") for f in ("", "-mfpu=neon"))
    assert "TAG_ADVANCED_SIMD_ARCH" in neon.instructions.keys() - plain.instructions.keys()
