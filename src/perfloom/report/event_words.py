"""What the commoner PAPI presets count, in a few words for a chart's label."""

from itertools import product

_SIDES = {"D": " data", "I": " code", "T": ""}
_ACTS = {"M": "misses", "A": "accesses", "H": "hits", "R": "reads", "W": "writes"}
_OF_CACHES = {
    f"L{level}_{side}C{act}": f"L{level}{_SIDES[side]} {_ACTS[act]}"
    for level, side, act in product("123", _SIDES, _ACTS)
} | {
    f"L{level}_{name}": f"L{level} {words} misses"
    for level, (name, words) in product("123", [("LDM", "load"), ("STM", "store")])
}
_OTHERS = {
    "BR_INS": "branches",
    "BR_CN": "conditional branches",
    "BR_TKN": "branches taken",
    "BR_NTK": "branches not taken",
    "BR_MSP": "mispredicted branches",
    "LD_INS": "loads",
    "SR_INS": "stores",
    "TLB_DM": "data TLB misses",
    "TLB_IM": "code TLB misses",
    "RES_STL": "stalled cycles",
    "TOT_CYC": "cycles",
    "TOT_INS": "instructions",
    "TOT_IIS": "issued instructions",
    "VEC_INS": "vector instructions",
    "FP_INS": "float instructions",
    "FP_OPS": "float operations",
}
WORDS = {f"PAPI_{name}": words for name, words in (_OF_CACHES | _OTHERS).items()}
