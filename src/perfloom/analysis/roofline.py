"""How much of the memory's bandwidth a point uses, from its share of the roofline."""

from collections.abc import Mapping

from perfloom.answers import Group
from perfloom.records import StudyInfo, Value


def lbm_depth(parameters: Mapping[str, Value | None], threads: int) -> int:
    """The steps in one pass of lbm_cpu, as its `choose_blocking` decides.

    The solver does not print this, and a change of its source would void every stored sample.
    """
    is_planar = str(parameters.get("lattice", "D2Q9")).upper() == "D2Q9"
    size = _whole(parameters, "size") or (2048 if is_planar else 128)
    slab = size // max(1, min(threads, size // 4))
    usual = min(16, max(2, slab // 8 * 2)) if is_planar else 4
    return max(2, min(_whole(parameters, "depth") or usual, slab // 4 * 2))


def _whole(parameters: Mapping[str, Value | None], name: str) -> int | None:
    text = str(parameters.get(name)).removesuffix(".0")
    return int(text) if text.isdecimal() else None


def steps_per_pass(info: StudyInfo, group: Group) -> int | None:
    """None where the study does not settle it."""
    if info.program != "lbm_cpu":
        return 1
    parameters = group.per | group.parameters
    cores = max((int(machine.get("cores", 0)) for machine in info.machines), default=0)
    # Unless the study names the threads, the environment may have chosen any number.
    named = _whole(parameters, "threads")
    depths = {lbm_depth(parameters, n) for n in ([named] if named else range(1, cores + 1))}
    return depths.pop() if len(depths) == 1 and not _whole(parameters, "steps") else None


def memory_share(info: StudyInfo, group: Group) -> str | None:
    """The roofline is a limit only for a kernel that passes over memory in every step."""
    share, steps = group.roofline_share, steps_per_pass(info, group)
    if share is None:
        return None
    if steps is None or share > steps:
        return f"{share:.2f}× the rate that memory could feed without caches"
    text = f"{share / steps:.0%} of the memory bandwidth"
    return f"{text} at {steps} steps a pass" if steps > 1 else text
