"""Profile-guided optimisation with GCC and Clang: the flags, and turning counts into a profile."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

from perfloom.builds.recipes import Recipe
from perfloom.builds.toolchains import Toolchain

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


def wrapper_flags(tools: Toolchain, recipe: Recipe) -> str:
    if recipe.counts:
        return tools.instrumenting("/counts", recipe.counts == "atomic")
    return tools.using() if recipe.profile else ""
