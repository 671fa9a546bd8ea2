"""Simulates instruction, cache and branch events with Valgrind, for machines with no counters."""

import re
from collections.abc import Sequence

from perfloom.config.counters import Caches
from perfloom.measure.collectors.collector import Collector, Tally, locate
from perfloom.measure.machines import Machine

# Each preset is the sum of these. There is no model of time, so there are no cycles.
_SUMS = {
    "PAPI_TOT_INS": "Ir",
    "PAPI_LD_INS": "Dr",
    "PAPI_SR_INS": "Dw",
    "PAPI_LST_INS": "Dr Dw",
    "PAPI_L1_DCR": "Dr",
    "PAPI_L1_DCW": "Dw",
    "PAPI_L1_DCA": "Dr Dw",
    "PAPI_L1_LDM": "D1mr",
    "PAPI_L1_STM": "D1mw",
    "PAPI_L1_DCM": "D1mr D1mw",
    "PAPI_L1_ICM": "I1mr",
    "PAPI_L1_TCM": "I1mr D1mr D1mw",
    "PAPI_L3_DCA": "D1mr D1mw",
    "PAPI_L3_TCA": "I1mr D1mr D1mw",
    "PAPI_L3_LDM": "DLmr",
    "PAPI_L3_STM": "DLmw",
    "PAPI_L3_DCM": "DLmr DLmw",
    "PAPI_L3_ICM": "ILmr",
    "PAPI_L3_TCM": "ILmr DLmr DLmw",
    "PAPI_BR_CN": "Bc",
    "PAPI_BR_INS": "Bc Bi",
    "PAPI_BR_MSP": "Bcm Bim",
}


def cachegrind(machine: Machine, caches: Caches) -> Collector:
    # Left to itself, it takes these from the host, and no two machines' rows would compare.
    levels = {"I1": caches.instruction, "D1": caches.data, "LL": caches.last}
    options = " ".join(f"--{name}={c.size},{c.ways},{c.line}" for name, c in levels.items())
    return Collector(
        "cachegrind", _SUMS.get, parse, options=options, path=locate(machine, "valgrind")
    )


def parse(text: str, events: Sequence[str]) -> list[Tally]:
    names, summary = (re.search(rf"(?m)^{key}: (.+)", text) for key in ("events", "summary"))
    if not (names and summary):
        return [Tally(reason=" ".join(text.split())[:200] or "valgrind failed")] * len(events)
    counts = dict(zip(names[1].split(), map(int, summary[1].split()), strict=True))
    return [Tally(sum(counts[name] for name in _SUMS[event].split())) for event in events]
