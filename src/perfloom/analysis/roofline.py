"""Which of a machine's ceilings binds a point, and how that is said."""

from collections.abc import Mapping
from typing import NamedTuple

from perfloom.core.answers import Group
from perfloom.core.errors import UserError
from perfloom.core.records import StudyInfo, Work

# By their metrics' names, the farthest first. A ceiling is in GB/s or GFLOP/s.
BANDWIDTHS = {
    "memory": "memory bandwidth",
    "memory_in_place": "in-place memory bandwidth",
    "level3": "level 3 cache bandwidth",
    "level2": "level 2 cache bandwidth",
    "level1": "level 1 cache bandwidth",
}
PEAKS = {"single": "peak single-precision arithmetic", "double": "peak double-precision arithmetic"}
# A ceiling is a measurement too. A point that is above it by up to this factor is at the limit.
_NOISE = 1.1
# Below this share of every ceiling, something else holds a point back, such as a latency.
_NEAR = 0.5


class Limit(NamedTuple):
    name: str
    share: float
    ceiling: float


def binding(work: Work, one_node: Mapping[str, float]) -> Limit:
    """The ceiling that the work comes nearest to. A UserError says that it cannot be true."""
    ceilings = {name: value * work.nodes for name, value in one_node.items()}
    peak = ceilings[work.precision]
    limits = [Limit(work.precision, work.operations / 1e9 / peak, peak)]
    if limits[0].share > _NOISE:
        raise UserError(
            f"{work.operations / 1e9:.4g} GFLOP/s is beyond the {PEAKS[work.precision]} of "
            f"{peak:.4g}. Check `operations`, `precision` and `threads`, and that the compiler has "
            "not removed the work."
        )
    for rate, footprint in ((work.bytes, work.footprint), (work.tile_bytes, work.tile_footprint)):
        limits += [_feeding(rate / 1e9, footprint, work.in_place, ceilings)] if rate else []
    nearest = max(limits, key=lambda limit: limit.share)
    return nearest._replace(share=min(nearest.share, 1))


def _feeding(rate: float, footprint: float, in_place: bool, ceilings: Mapping[str, float]) -> Limit:
    """The nearest level that holds the data, or a nearer one if that could not give this rate."""
    levels = [name for name in BANDWIDTHS if name in ceilings]
    holding = [name for name in levels if footprint <= ceilings.get(f"{name}_size", -1)]
    for name in levels[levels.index(holding[-1]) if holding else in_place :]:
        if rate <= _NOISE * ceilings[name]:
            return Limit(name, rate / ceilings[name], ceilings[name])
    raise UserError(
        f"{rate:.4g} GB/s is beyond the {BANDWIDTHS[levels[-1]]} of {ceilings[levels[-1]]:.4g}. "
        "Check `bytes` and `threads`, and that the compiler has not removed the work."
    )


def described(limit: Limit) -> str:
    unit = "GFLOP/s" if limit.name in PEAKS else "GB/s"
    ceiling = f"{limit.ceiling:,.{int(limit.ceiling < 100)}f} {unit}"
    role = "which binds" if limit.share >= _NEAR else "its nearest limit"
    return f"{limit.share:.0%} of the {(BANDWIDTHS | PEAKS)[limit.name]} ({ceiling}), {role}"


def nearness(info: StudyInfo, group: Group) -> str | None:
    if group.launch_bound:
        return None
    if group.roofline_limit and group.limit_share and group.limit_ceiling:
        return described(Limit(group.roofline_limit, group.limit_share, group.limit_ceiling))
    if (share := group.roofline_share) is None:
        return None
    # That share is of a limit only if every step is a pass over memory.
    if share > 1 or info.program == "lbm_cpu":
        return f"{share:.2f}× the rate that memory could feed without caches"
    return f"{share:.0%} of the memory bandwidth"
