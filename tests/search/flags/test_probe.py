import subprocess

import pytest

from perfloom.config.search import FlagChoices
from perfloom.core.errors import UserError
from perfloom.core.records import Objective
from perfloom.search.flags.probe import CompilerFlags, probe_flags
from perfloom.search.flags.propose import propose_flags
from perfloom.search.flags.space import FlagSpace

ARM = "arm-linux-gnueabihf-gcc"
COMPILERS = [pytest.param(name, marks=pytest.mark.needs(name)) for name in ("gcc", "clang", ARM)]
MEANING_ABI_OR_HARDENING = """
    -Ofast -ffast-math -funsafe-math-optimizations -fassociative-math -freciprocal-math
    -ffinite-math-only -fno-signed-zeros -fno-trapping-math -fno-math-errno -fcx-limited-range
    -fsingle-precision-constant -fpack-struct -fshort-enums -fno-short-enums -fshort-wchar
    -fno-reg-struct-return -fallow-store-data-races -fno-exceptions -fno-rtti -ffinite-loops
    -fno-threadsafe-statics -fstrict-aliasing -fno-wrapv -fmerge-all-constants -ffp-contract=fast
    -fno-stack-protector -fno-stack-clash-protection -fcf-protection=none -no-pie -Wl,-z,norelro
    -fno-semantic-interposition -fwhole-program
"""


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.slow
def test_the_safe_space_has_levels_lto_and_linker_collection_and_nothing_unsafe(probed, compiler):
    flags = probed(compiler)
    assert {"-O2", "-Os", "-flto", "-Wl,--gc-sections"} <= set(flags.safe)
    assert not set(MEANING_ABI_OR_HARDENING.split()) & set(flags.safe)
    assert "-ffast-math" in flags.unsafe
    assert CompilerFlags.model_validate_json(flags.model_dump_json()) == flags


def test_gcc_gives_both_forms_enumerations_parameters_and_what_each_level_implies(probed):
    flags = probed("gcc")
    wanted = {"-ftree-pre", "-fno-tree-pre", "-fira-region=mixed", "--param=max-unroll-times=4"}
    assert wanted <= set(flags.safe)
    assert "-fno-stack-protector-all" not in flags.safe + flags.unsafe
    assert "-funswitch-loops" in set(flags.implied["-O3"]) - set(flags.implied["-O2"])


@pytest.mark.needs("clang")
@pytest.mark.slow
def test_clang_has_a_list_of_its_own(probed):
    flags = probed("clang")
    assert flags.family == "clang"
    assert "-fno-vectorize" in flags.safe
    assert "-fallow-store-data-races" not in flags.unsafe


@pytest.mark.needs(ARM)
@pytest.mark.slow
def test_a_cross_compiler_has_its_own_machine_flags_and_conflicts(probed):
    flags = probed(ARM)
    assert "-marm" in flags.safe
    assert ("-fsection-anchors", "-fno-toplevel-reorder") in flags.conflicts


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.slow
def test_proposed_sets_build(probed, compiler, tmp_path):
    (tmp_path / "main.c").write_text("int main(int n, char **v) { while (--n) *v[n] += n; }")
    objectives = [Objective(metric="time"), Objective(metric="binary_size")]
    for flags in propose_flags(
        probed(compiler), FlagChoices(), "-O2", objectives, [], 15, 1, "random"
    ):
        subprocess.run([compiler, *flags.split(), "main.c"], cwd=tmp_path, check=True)


@pytest.mark.needs("gfortran")
@pytest.mark.slow
def test_a_toolchains_own_flags_are_never_overridden(probed):
    flags = probed("gfortran", "fortran", "-mtune=generic -fno-omit-frame-pointer -w")
    assert "-funroll-loops" in flags.safe
    assert not {"-march=native", "-fomit-frame-pointer", "-fno-rtti"} & {*flags.safe, *flags.unsafe}


@pytest.mark.slow
def test_a_toolchain_that_cannot_link_alone_gets_no_linker_flags(probed):
    flags = probed("g++", "c++", "-lno-such-library")
    assert "-funroll-loops" in flags.safe
    assert "-Wl,--gc-sections" not in flags.safe


@pytest.mark.parametrize(
    ("compiler", "fixed", "cause"),
    [("no-such-cc", "", "cannot run the compiler no-such-cc"), ("gcc", "-fbogus", "-fbogus")],
)
def test_a_compiler_that_does_not_work_is_named(compiler, fixed, cause):
    with pytest.raises(UserError, match=cause):
        probe_flags([compiler], "c", fixed, 1)


def test_a_gcc_that_answers_one_help_a_call_is_not_taken_for_clang(tmp_path):
    (old := tmp_path / "gcc-9").write_text(
        '#!/bin/sh\ncase "$*" in *--help=*--help=*) exec gcc -Q --help=params ;; esac\n'
        # Only the questions matter here, and compiling would take seconds.
        'case "$*" in *--help=*) exec gcc "$@" ;; esac\n'
    )
    old.chmod(0o755)
    flags = probe_flags([str(old)], "c", "", 2)
    assert flags.family == "gcc"
    assert "-funswitch-loops" in flags.implied["-O3"]


def test_a_search_from_the_projects_own_flags_starts_at_their_level(probed):
    start = (probed("gcc"), FlagChoices(), "as-built", [Objective(metric="time")])
    space = FlagSpace(*start, "-O3 -DNDEBUG")
    assert space.settle(["-O3", "-funswitch-loops", "-flto"]) == ("-flto",)
    assert space.changes("as-built -flto") == ("-flto",)
    assert space.changes("-O2") == ("-O2",)
    proposed = propose_flags(*start, [], 10, 1, "random", "-O3")
    assert {flags.split()[0] for flags in proposed} == {"as-built"}
