"""Profile-guided optimisation with GCC and Clang: the flags, and turning counts into a profile."""

import re
import shlex
import shutil
from fnmatch import fnmatchcase
from pathlib import Path

from perfloom.builds import compilers
from perfloom.builds.recipes import Recipe
from perfloom.config.machines import Compilers
from perfloom.system.commands import run_tool
from perfloom.system.temporary import temporary_folder

# Where a training run leaves its counts: a line for its shell.
COUNTING = 'export GCOV_PREFIX="$PERFLOOM_OUT" LLVM_PROFILE_FILE="$PERFLOOM_OUT/%m.profraw"'
# For the programs that a build runs of its own, whose counts are not wanted.
NOT_COUNTING = {"GCOV_PREFIX": ".perfloom-counts", "LLVM_PROFILE_FILE": "/dev/null"}
_THREADS = re.compile(rb"pthread_create|thrd_create|GOMP_|__kmpc_|_M_start_thread|tbb")
# These act after the compiler has placed its counters, so they leave a profile valid.
_LATE = """
    -Wl,* -Wa,* -fuse-ld=* -f*lto* -f*plt -f*align-* -mtune=* -mprefer-* -mbranch*
    -f*unroll-*loops --param=*unroll* --param=*peel* -f*vectorize -fvect-* -f*sched* -fira-*
    -f*if-conversion* -f*tree-pre -f*tree-ter -f*tree-reassoc -f*ivopts -f*tracer -f*split-paths
    -f*reorder-* -f*rename-registers -f*gcse* -f*code-hoisting -f*crossjumping -f*ipa-pta
    -f*tree-dominator-opts -f*tree-loop-distribut* -f*prefetch-* -f*omit-frame-pointer
    -fprofile-partial-training -fpatchable-function-entry=* -Wp,-mllvm,*
""".split()  # noqa: SIM905


def shaping(flags: str) -> str:
    """The flags that a profile depends on. Recipes that agree in them share one."""
    words = flags.split()
    return " ".join(word for word in words if not any(fnmatchcase(word, late) for late in _LATE))


def has_threads(tree: Path) -> bool:
    return any(_THREADS.search(path.read_bytes()) for path in tree.rglob("*") if path.is_file())


def wrapper_flags(compiler: str, recipe: Recipe, counts: str = "/counts") -> str:
    """Words for the wrapper's shell, in which $profile is the profile's folder."""
    if not (recipe.counts or recipe.profile):
        return ""
    # Atomic counters can make a training run ten times slower, so only threads get them.
    atomic = " -fprofile-update=atomic" * (recipe.counts == "atomic")
    if compilers.is_clang(compiler):
        use = '-fprofile-use="$profile/clang.profdata" -Wno-backend-plugin'
        use += " -Wno-profile-instr-unprofiled -Wno-profile-instr-out-of-date"
        # In Clang 14, that flag does not reach these counters.
        count = "-fprofile-generate" + " -mllvm -instrprof-atomic-counter-update-all" * bool(atomic)
        # Else a static function's counts are found only under its source's full path.
        return f"-mllvm -static-func-full-module-prefix=false {count if recipe.counts else use}"
    # GCC finds counts by the object's path, and a static function's by its source's. The first
    # flag takes the build folder out of the one, and the second numbers the functions instead.
    anywhere = '-fprofile-prefix-path="$PERFLOOM_SOURCE" --param=profile-func-internal-id=1'
    use = '-fprofile-use="$profile" -fprofile-correction -Wno-missing-profile'
    use += " -Wno-coverage-mismatch"
    return f"{anywhere} {f'-fprofile-generate={counts}{atomic}' if recipe.counts else use}"


def merging(compiler: str) -> str:
    """`merge` for a shell: from the folder $counts to $new, for a build in the folder $copy."""
    if compilers.is_clang(compiler):
        tool = compilers.portable_program(compiler, "profdata", "")
        return f'{tool} merge -o "$new/clang.profdata" "$counts"/*.profraw'
    # Runs add to the same files. Objects that were named by their full path are under that path.
    return (
        '{ [ ! -d "$counts$copy" ] || { cp -R "$counts$copy/." "$new" && rm -r "$counts$copy"; }; }'
        ' && find "$counts" -maxdepth 1 -type f -exec cp {} "$new" \\;'
    )


def obstacle(toolchain: Compilers, compiler: str) -> str:
    """Why this compiler cannot build with a profile, or nothing."""
    is_clang = compilers.is_clang(compiler)
    if is_clang and not compilers.program(compiler, "llvm-profdata"):
        return "llvm-profdata is missing (Debian's package: llvm)"
    flags = ["-fprofile-generate", *([] if is_clang else ["-fprofile-prefix-path=/"])]
    with temporary_folder() as folder:
        Path(folder, "probe.c").write_text("int main(void) { return 0; }\n")
        words = [*shlex.split(compiler), *toolchain.flags.split(), *flags]
        run_tool([*words, "probe.c", "-o", "probe"], Path(folder), check=False)
        if Path(folder, "probe").exists():
            return ""
    if is_clang:
        return "its profile runtime is missing (Debian's package: libclang-rt-dev)"
    return "it needs GCC 11 or later, with libgcov"


def merge(compiler: str, runs: list[Path], into: Path) -> bool:
    """Fills a profile's folder from what the training runs wrote. False if they wrote nothing."""
    if compilers.is_clang(compiler):
        raw = [path for run in runs for path in run.glob("*.profraw") if path.stat().st_size]
        merged, tool = into / "clang.profdata", str(compilers.program(compiler, "llvm-profdata"))
        if raw:
            run_tool([tool, "merge", "-o", merged, *raw])
        # A program that ends without its exit handlers may leave counters that are all zero.
        return bool(raw) and "Total count: 0\n" not in run_tool(
            [tool, "show", "--detailed-summary", merged]
        )
    folders = [run / "counts" for run in runs if any(run.rglob("*.gcda"))]
    if not folders:
        return False
    total, *others = folders
    for other in others:
        run_tool([compilers.gcov_tool(compiler), "merge", total, other, "-o", f"{other}.sum"])
        total = Path(f"{other}.sum")
    shutil.copytree(total, into, dirs_exist_ok=True)
    return True
