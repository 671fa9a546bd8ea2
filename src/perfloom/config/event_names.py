"""The names that a study's `events` may hold."""

import re

from perfloom.core.errors import suggest

_PRESETS = """
    BRU_IDL BR_CN BR_INS BR_MSP BR_NTK BR_PRC BR_TKN BR_UCN BTAC_M CA_CLN CA_INV CA_ITV CA_SHR
    CA_SNP CSR_FAL CSR_SUC CSR_TOT DP_OPS FAD_INS FDV_INS FMA_INS FML_INS FNV_INS FPU_IDL FP_INS
    FP_OPS FP_STAL FSQ_INS FUL_CCY FUL_ICY FXU_IDL HW_INT INT_INS L1_DCA L1_DCH L1_DCM L1_DCR
    L1_DCW L1_ICA L1_ICH L1_ICM L1_ICR L1_ICW L1_LDM L1_STM L1_TCA L1_TCH L1_TCM L1_TCR L1_TCW
    L2_DCA L2_DCH L2_DCM L2_DCR L2_DCW L2_ICA L2_ICH L2_ICM L2_ICR L2_ICW L2_LDM L2_STM L2_TCA
    L2_TCH L2_TCM L2_TCR L2_TCW L3_DCA L3_DCH L3_DCM L3_DCR L3_DCW L3_ICA L3_ICH L3_ICM L3_ICR
    L3_ICW L3_LDM L3_STM L3_TCA L3_TCH L3_TCM L3_TCR L3_TCW LD_INS LST_INS LSU_IDL MEM_RCY
    MEM_SCY MEM_WCY PRF_DM REF_CYC RES_STL SP_OPS SR_INS STL_CCY STL_ICY SYC_INS TLB_DM TLB_IM
    TLB_SD TLB_TL TOT_CYC TOT_IIS TOT_INS VEC_DP VEC_INS VEC_SP
"""
PRESETS = frozenset(f"PAPI_{name}" for name in _PRESETS.split())
CYCLES = "PAPI_TOT_CYC"
# Counted by the kernel: they need no PMU and take no register.
SOFTWARE = (
    "task-clock",
    "cpu-clock",
    "page-faults",
    "minor-faults",
    "major-faults",
    "context-switches",
    "cpu-migrations",
    "alignment-faults",
    "emulation-faults",
)
_CACHES = ("L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node")
_ACCESSES = ("loads", "load-misses", "stores", "store-misses", "prefetches", "prefetch-misses")
# perf's portable names for hardware events.
GENERIC = (
    "cycles",
    "cpu-cycles",
    "ref-cycles",
    "bus-cycles",
    "instructions",
    "branches",
    "branch-instructions",
    "branch-misses",
    "cache-references",
    "cache-misses",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    *(f"{cache}-{access}" for cache in _CACHES for access in _ACCESSES),
)
# In the order of the columns of MuMMI's training sets.
_MUMMI = """
    TOT_CYC TOT_INS L1_TCM L2_TCM FML_INS BR_TKN L2_LDM L2_STM FDV_INS BR_CN TOT_IIS CA_SHR CA_CLN
    CA_ITV BR_NTK BR_MSP FP_INS RES_STL L1_LDM L1_STM L2_TCW L2_DCA L2_DCR L2_DCW L1_ICM BR_INS
    L1_DCH L1_DCA L1_DCM L1_TCA L1_ICA FP_OPS L2_ICA TLB_DM VEC_INS L2_DCM L2_ICM L2_TCH L2_TCA
    LD_INS SR_INS TLB_IM HW_INT L3_TCM
"""
MUMMI = tuple(f"PAPI_{name}" for name in _MUMMI.split())
# Marks a native name that has none of the punctuation by which the others are recognised.
NATIVE = "native:"

_KNOWN = {name.lower(): name for name in (*PRESETS, *SOFTWARE, *GENERIC)}
# A comma separates events for both tools, so it may stand only among a PMU's terms.
_NATIVE_FORM = re.compile(r"r[0-9a-fA-F]{2,16}|[\w-]+/[\w.=,-]+/[a-zA-Z]*|[\w-]+[.:][\w.:=-]+")


def canonical(name: str) -> str:
    """The usual spelling of an event. Native names can only be checked on the target."""
    name = name.strip()
    if name.lower() in _KNOWN:
        return _KNOWN[name.lower()]
    if _NATIVE_FORM.fullmatch(name) and not name.upper().startswith("PAPI_"):
        return name
    raise ValueError(
        f'no event named "{name}". {suggest(name, _KNOWN.values(), "events")} '
        f'Write a native event whose name has no ".", ":" or "/" as "{NATIVE}NAME".'
    )
