"""What is known of flags before any is measured: which are safe, and which tend to win.

An entry of several flags is tried as one move. Nothing here is used unless the installed compiler
accepts it.
"""

from typing import Literal

Goal = Literal["speed", "size"]
# `sure` nearly always helps and `likely` more often than not. A `gamble` has a large effect in
# either direction. Every other flag is a `long_shot`.
Tier = Literal["sure", "likely", "gamble", "long_shot"]


def _entries(text: str) -> list[str]:
    """Entries are separated by white space, and `+` joins the flags of one."""
    return [entry.replace("+", " ") for entry in text.split()]


# Roughly how far each level is from the best for a goal, in standard deviations of a study.
LEVELS: dict[str, dict[Goal, float]] = {
    "-O0": {"speed": 3.0, "size": 3.0},
    "-Og": {"speed": 1.5, "size": 1.5},
    "-O1": {"speed": 0.8, "size": 1.2},
    "-O2": {"speed": 0.1, "size": 1.5},
    "-O3": {"speed": 0.0, "size": 2.5},
    "-Ofast": {"speed": -0.2, "size": 2.5},
    "-Os": {"speed": 0.8, "size": 0.4},
    "-Oz": {"speed": 1.2, "size": 0.0},
}


def level_cost(level: str, goal: Goal) -> float:
    return LEVELS.get(level, LEVELS["-O1"])[goal]


# Names under GCC's --help=optimizers that only steer a pass. Whatever is not listed counts as
# unsafe, so a flag of a future GCC stays out until it is known to keep a program's meaning.
SAFE_GCC = _entries("""
    align-* allocation-dce auto-inc-dec bit-tests branch-count-reg caller-saves code-hoisting
    combine-stack-adjustments compare-elim conserve-stack cprop-registers crossjumping
    cse-follow-jumps dce defer-pop devirtualize* dse early-inlining expensive-optimizations
    fold-mem-offsets forward-propagate function-cse gcse* graphite-identity
    guess-branch-probability hoist-adjacent-loads if-conversion* indirect-inlining inline
    inline-functions* inline-small-functions ipa-bit-cp ipa-cp* ipa-icf* ipa-modref ipa-profile
    ipa-pta ipa-pure-const ipa-ra ipa-reference* ipa-sra ipa-vrp ira-* ivopts jump-tables
    late-combine-instructions limit-function-alignment live-range-shrinkage loop-interchange
    loop-nest-optimize loop-unroll-and-jam lra-remat modulo-sched* move-loop-*
    optimize-* partial-inlining peel-loops peephole* plt predictive-commoning
    prefetch-loop-arrays printf-return-value ree rename-registers reorder-* rerun-cse-after-loop
    sched-*-heuristic sched-interblock sched-pressure sched-spec sched-spec-load
    sched2-use-superblocks schedule-* section-anchors selective-scheduling2 shrink-wrap* split-*
    ssa-* stdarg-opt store-merging thread-jumps toplevel-reorder tracer tree-* unroll-*
    unswitch-loops variable-expansion-in-unroller vect-cost-model version-loops-for-strides web
""")
# Never worth a point: instrumentation, debugging aids, added checks, what needs a profile or a
# runtime library, and what crashes the compiler often.
USELESS_GCC = _entries("""
    branch-probabilities profile-* vpt opt-info save-optimization-record var-tracking* live-patching
    keep-gc-roots-live hard* stack-check stack-protector* stack-clash-protection trapv
    trivial-auto-var-init zero-* non-call-exceptions handle-exceptions graphite loop-parallelize-all
    sel-sched-* selective-scheduling sched-stalled-* reschedule-* delayed-branch simd-cost-model
    tree-vectorize tree-lrs inline-atomics *unwind-tables pack-struct short-wchar reg-struct-return
""")

_SECTIONS = "-ffunction-sections+-fdata-sections+-Wl,--gc-sections"
_LLVM = "-Wp,-mllvm,"  # The one-word spelling of `-mllvm OPTION` that every Clang takes.

ANY_COMPILER: dict[Goal, dict[Tier, list[str]]] = {
    "speed": {
        "likely": _entries("-flto -march=native -mcpu=native"),
        "gamble": _entries("""
            -mtune=native -fno-plt -falign-functions=32 -falign-functions=64 -falign-loops=32
            -falign-loops=64 -mprefer-vector-width=128 -mprefer-vector-width=512 -fno-jump-tables
            -fno-inline-functions -marm
        """),
    },
    "size": {
        "sure": _entries(f"-flto {_SECTIONS}"),
        "likely": _entries("-fno-plt -Wl,--gc-sections -mthumb"),
        "gamble": _entries("""
            -fno-jump-tables -fno-inline-functions -Wl,--hash-style=gnu -Wl,-O2
            -ffunction-sections+-fuse-ld=gold+-Wl,--icf=safe -fno-optimize-sibling-calls
        """),
    },
}
GCC: dict[Goal, dict[Tier, list[str]]] = {
    "speed": {
        "likely": _entries("-funroll-loops"),
        "gamble": _entries("""
            -funroll-all-loops --param=max-unroll-times=2 --param=max-unroll-times=4
            -fno-tree-loop-vectorize -fno-tree-slp-vectorize -fvect-cost-model=very-cheap
            -fvect-cost-model=unlimited -fvect-cost-model=dynamic -fschedule-insns+-fsched-pressure
            -fno-schedule-insns -fno-schedule-insns2 -fno-if-conversion -fno-tree-pre -fno-tree-ter
            -fno-tree-reassoc -fno-ivopts -fno-guess-branch-probability -ftracer -fno-split-paths
            -freorder-blocks-algorithm=simple -frename-registers -fira-region=all -fno-gcse
            -fno-tree-loop-distribute-patterns -fno-code-hoisting -fno-tree-dominator-opts
            -fno-crossjumping -fipa-pta -falign-jumps=32 -fprefetch-loop-arrays
            -Wa,-mbranches-within-32B-boundaries
            --param=max-inline-insns-auto=100 --param=max-inline-insns-auto=300
            --param=early-inlining-insns=60 --param=max-completely-peeled-insns=1000
        """),
        "long_shot": _entries("""
            --param=max-unroll-times=16 --param=max-unrolled-insns=600
            --param=max-average-unrolled-insns=240 --param=max-completely-peel-times=4
            --param=max-completely-peel-times=64 --param=max-inline-insns-single=600
            --param=inline-unit-growth=200 --param=large-function-growth=400
            --param=inline-min-speedup=3 --param=ipa-cp-eval-threshold=100
            --param=vect-epilogues-nomask=0 --param=tree-reassoc-width=1
            --param=tree-reassoc-width=4 --param=max-rtl-if-conversion-unpredictable-cost=100
            --param=max-jump-thread-duplication-stmts=50 --param=max-goto-duplication-insns=40
            -mbranch-cost=1 -mbranch-cost=5 -minline-all-stringops -falign-labels=16
            -flto-partition=one -fdevirtualize-at-ltrans
        """),
    },
    "size": {
        "gamble": _entries("""
            -malign-data=abi -fno-tree-loop-optimize -fno-move-loop-invariants -fno-tree-loop-im
            -fno-tree-dominator-opts -fno-caller-saves -fno-inline-functions-called-once
            -fno-inline-small-functions -fno-partial-inlining -fno-tree-pre -fno-tree-ter
            -fno-tree-sink -fno-tree-reassoc -fno-tree-forwprop -fno-tree-scev-cprop -fno-ivopts
            -fno-if-conversion -fno-ssa-phiopt -fno-thread-jumps -fno-guess-branch-probability
            -fno-reorder-blocks -fno-expensive-optimizations -fno-schedule-insns2 -fno-code-hoisting
            -fira-region=all -fira-loop-pressure -fipa-pta -fno-ipa-sra -fno-tree-ch
        """),
        "long_shot": _entries("""
            --param=early-inlining-insns=0 --param=case-values-threshold=12
            --param=max-jump-thread-duplication-stmts=0 --param=min-crossjump-insns=1
            --param=large-stack-frame=64 --param=uninlined-function-insns=8 -Wl,--sort-common
        """),
    },
}
CLANG: dict[Goal, dict[Tier, list[str]]] = {
    "speed": {
        "gamble": _entries(f"""
            -flto=thin -fno-unroll-loops -funroll-loops -fno-vectorize -fno-slp-vectorize
            -mbranches-within-32B-boundaries {_LLVM}-inline-threshold=1000
            {_LLVM}-inline-threshold=100 {_LLVM}-unroll-threshold=1000 {_LLVM}-unroll-runtime=false
            {_LLVM}-unroll-count=4 {_LLVM}-force-vector-interleave=1 {_LLVM}-enable-misched=false
            {_LLVM}-x86-cmov-converter=false {_LLVM}-enable-gvn-hoist {_LLVM}-enable-pre=false
            {_LLVM}-align-all-nofallthru-blocks=5 {_LLVM}-enable-dfa-jump-thread
        """),
        "long_shot": _entries(f"""
            -fvectorize -fslp-vectorize -fno-inline -finline-hint-functions
            {_LLVM}-force-vector-interleave=4 {_LLVM}-enable-loop-distribute {_LLVM}-disable-lsr
            {_LLVM}-enable-loop-flatten {_LLVM}-enable-post-misched {_LLVM}-extra-vectorizer-passes
            {_LLVM}-vectorizer-maximize-bandwidth {_LLVM}-tail-dup-size=8 {_LLVM}-enable-ipra
        """),
    },
    "size": {
        "gamble": _entries(f"""
            -fno-unroll-loops -fno-vectorize -fno-slp-vectorize -moutline -fno-inline
            -ffunction-sections+-fuse-ld=lld+-Wl,--icf=safe {_LLVM}-inline-threshold=0
            {_LLVM}-inline-threshold=25 {_LLVM}-enable-machine-outliner {_LLVM}-enable-gvn-hoist
            {_LLVM}-enable-pre=false {_LLVM}-disable-lsr {_LLVM}-disable-machine-licm
            {_LLVM}-jump-threading-threshold=0 {_LLVM}-rotation-max-header-size=0
        """),
    },
}
# What only one family of compilers has, by the family's name.
FAMILIES = {"gcc": GCC, "clang": CLANG}
# The family of a compiler that does, or does not, answer --help=optimizers.
FAMILY_BY_HELP = {True: "gcc", False: "clang"}
# These drop symbols and notes, which `code_size` does not count.
FILE_SIZE: dict[Tier, list[str]] = {"sure": ["-s"], "gamble": ["-fno-ident"]}

UNSAFE: dict[Goal, dict[Tier, list[str]]] = {
    "speed": {
        "likely": _entries("-ffast-math -fno-math-errno"),
        "gamble": _entries("""
            -Ofast -funsafe-math-optimizations -ffinite-math-only -fno-trapping-math
            -fno-semantic-interposition -fno-pie+-no-pie -fno-stack-protector -fcf-protection=none
            -fallow-store-data-races -static -fomit-frame-pointer
        """),
    },
    "size": {
        "sure": ["-fno-asynchronous-unwind-tables"],
        "likely": _entries("-fno-pie+-no-pie -Wl,-z,norelro -Wl,-z,noseparate-code"),
        "gamble": _entries("""
            -fno-stack-protector -fcf-protection=none -fmerge-all-constants -fno-exceptions
            -fno-rtti -fno-threadsafe-statics -fvisibility=hidden -ffast-math -fshort-enums
            -U_FORTIFY_SOURCE -fno-unwind-tables -Wl,-z,pack-relative-relocs -Wl,--build-id=none
            -fomit-frame-pointer
        """),
    },
}
UNSAFE_PARAMETERS = [
    "allow-*",
    "ssp-*",
    "stack-clash-*",
    "*asan-*",
    "tsan-*",
    "*-interference-size",
]

# A flag that fails, or does nothing, without one of some others. The first is the one to add.
NEEDS = {
    "-Wl,--icf=safe": ["-fuse-ld=gold", "-fuse-ld=lld"],
    "-fno-pie": ["-no-pie"],
    "-flto-partition=one": ["-flto"],
    "-fdevirtualize-at-ltrans": ["-flto"],
    "-fsched-pressure": ["-fschedule-insns"],
    "-fvariable-expansion-in-unroller": ["-funroll-loops", "-funroll-all-loops"],
    "-fno-split-ivs-in-unroller": ["-funroll-loops", "-funroll-all-loops"],
} | {
    flag: ["-funroll-loops", "-funroll-all-loops"]
    for flags in GCC["speed"].values()
    for flag in flags
    if flag.startswith("--param") and "unroll" in flag
}
# Each flag on the left is probed with each on the right, to find the pairs that do not build.
SUSPECT_PAIRS = [
    (["-fuse-ld=*"], ["-flto", "-flto=*", "-Wl,-z,*", "-Wl,--sort-common", "-static"]),
    (["-fsection-anchors"], ["-fno-toplevel-reorder"]),
    (["-march=native"], ["-mcpu=native", "-marm", "-mthumb"]),
    (["-static"], ["-no-pie", "-Wl,-z,pack-relative-relocs"]),
]
# Once the user has named the processor, the search does not choose another.
PROCESSOR_KNOBS = {"-march", "-mcpu", "-mtune"}
