"""Whether more or less of a metric is better, from its unit or else from its name.

The answer says "highest" or "lowest", by one rule that reads the unit first and then the name.

- Work for a cost. Such as: `ops/sec`, `MB/s`, `fps`, `GFLOPS`, `flop/J`. Better: Higher.
- A cost, alone or for some work. Such as: `time`, `energy`, `ns/op`, `J/flop`. Better: Lower.
- Neither. Such as: `result`, `misses/s`. Better: Nothing is ranked, and a warning asks for
  `maximize` or `minimize`.
"""

import re
from collections.abc import Iterable, Mapping

from perfloom.core.records import Objective

TIME_WORDS = frozenset({"time", "runtime", "walltime", "duration", "elapsed", "latency"})
_SHORT_TIMES = "ps ns us µs μs ms nsec usec msec nanosecond microsecond millisecond"
_LONG_TIMES = "h hr hour day"
TIME_UNITS = frozenset(f"{_SHORT_TIMES} s sec second minute {_LONG_TIMES}".split())
_OTHER_COSTS = "j kj mj uj µj nj pj joule wh kwh w kw mw watt cycle cyc cy clk tick dollar usd"
_COST_UNITS = TIME_UNITS | set(_OTHER_COSTS.split())
_COST_WORDS = TIME_WORDS | {"energy", "power", "edp", "cost", "cpi"}
# Neither work nor a cost: their rate falls when a program slows down, too.
_WASTE = re.compile(r"miss|misse|error|fault|failure|alloc|stall|switche|drop|retrie")
_DATA = re.compile(r"[kmgt]?i?(b|byte|bit)")
_WORK = re.compile(r"[kmgt]?(op|flop|lup|iter|iteration|it|item|call|req|request|token|frame)")
_RATE_UNIT = re.compile(r"[kmgtp]?(fps|qps|rps|tps|iops|bps|flops|lups|ups|mips|teps)|[mgtp]flop")
_MERIT_WORDS = {"speedup", "throughput", "bandwidth", "score", "fitness", "ipc", "flop"}
_KNOWN = _COST_UNITS | _COST_WORDS | _MERIT_WORDS


def maximizes(name: str, unit: str = "") -> bool | None:
    """Work for a cost is maximised, and a cost is minimised. None where nothing tells."""
    for text in (unit, name):
        if (found := by_ratio(text)) is not None:
            return found
    words = _words(f"{name} {unit}")
    if any(_WASTE.fullmatch(word) for word in words):
        return None
    if any(_RATE_UNIT.fullmatch(word) for word in words):
        return True
    # "Energy efficiency" and "time saved" are no costs, and `w` or `h` alone may be a size.
    merit = bool(_MERIT_WORDS.intersection(words)) or bool({"efficiency", "saved"} & set(words))
    units = set(_words(unit)) | {word for word in words if len(word) > 1} | {"s"} & set(words[1:])
    cost = bool(_COST_WORDS.intersection(words) or _COST_UNITS & units)
    return merit if merit != cost and "/" not in _words(unit) else None


def by_ratio(text: str) -> bool | None:
    """The direction of a unit such as `MB/s`, `J/flop` or `bytes_per_second`."""
    words = _words(text)
    for above, bar, below in zip(words, words[1:], words[2:], strict=False):
        if bar != "/":
            continue
        pays = above in _COST_UNITS | _COST_WORDS
        is_paid = below in _COST_UNITS | _COST_WORDS | {"min"}
        if _WASTE.fullmatch(above) or (_DATA.fullmatch(above) and not is_paid):
            return False if _WORK.fullmatch(below) and "flop" not in below else None
        if pays != is_paid:
            return is_paid
        if _RATE_UNIT.fullmatch(above):
            return True
        # Molecular dynamics gives the time that it simulates in a day.
        for fine, coarse, more in [(above, below, True), (below, above, False)]:
            if fine in _SHORT_TIMES.split() and coarse in _LONG_TIMES.split():
                return more
    return None


def _words(text: str) -> list[str]:
    """In lower case and in the singular, with "/" for each way to write a ratio."""
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", text[-200:]).lower()
    text = re.sub(r"\bw/o?\s", " ", text)
    words = ["/" if word == "per" else word for word in re.findall(r"[^\W\d_]+|/", text)]
    words = [w if w in _KNOWN or _RATE_UNIT.fullmatch(w) else w.removesuffix("s") for w in words]
    # `mb_s` and `ops_sec` are rates, where a name can hold no slash. `request_s` may be a time.
    if re.search(r"(?<![a-z])([kmgt]i?b|bytes|[kmg]?ops|items|tokens)[_ ](s|sec)$", text):
        words.insert(-1, "/")
    return words


def is_time(name: str, unit: str = "") -> bool:
    words = set(_words(f"{name} {unit}"))
    return maximizes(name, unit) is False and bool(words & (TIME_WORDS | TIME_UNITS))


def directed(metrics: Iterable[str], units: Mapping[str, str]) -> list[Objective]:
    """Those of the metrics whose direction is known."""
    found = {metric: maximizes(metric, units.get(metric, "")) for metric in metrics}
    return [Objective(metric=m, maximize=more) for m, more in found.items() if more is not None]
