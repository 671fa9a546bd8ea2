"""Shrinks a set of flags to those that matter, a batch of trials at a time."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

Flags = tuple[str, ...]


def without(flags: Flags, dropped: Sequence[str]) -> Flags:
    return tuple(flag for flag in flags if flag not in dropped)


def trim(
    flags: Flags, fixed: Sequence[str], most: int, costs: Callable[[list[Flags]], list[float]]
) -> Flags:
    """Drops the flag that is missed least, until `most` are left beside the fixed ones.

    `costs` are exact. A flag is missed more once one that stood in for it has gone, so the next to
    go is measured again first. That takes about one trial a flag, where measuring all would take
    one for each that is left.
    """
    free = [flag for flag in dict.fromkeys(flags) if flag not in fixed]
    if len(free) <= most:
        return flags
    now, *alone = costs([flags, *(without(flags, [flag]) for flag in free)])
    then, current = dict(zip(free, alone, strict=True)), set(free)
    missed = {flag: cost - now for flag, cost in then.items()}
    while len(missed) > most:
        flag = min(missed, key=missed.__getitem__)
        if flag not in current:
            (then[flag],) = costs([without(flags, [flag])])
            missed[flag] = then[flag] - now
            current.add(flag)
        elif math.isinf(then[flag]):
            break
        else:
            flags, now, current = without(flags, [flag]), then[flag], set()
            del missed[flag]
    return flags


def reduce_gain(
    flags: Flags, fixed: Sequence[str], losses: Callable[[Flags, list[Flags]], list[float | None]]
) -> Flags:
    """Drops the flags that a finalist does not need for its gain.

    `losses(current, trials)` gives what each trial loses, or None where that is too much. Flags
    that can each go may stand in for one another, so they are dropped together only on trial.
    """
    free = [flag for flag in dict.fromkeys(flags) if flag not in fixed]
    while free:
        alone = losses(flags, [without(flags, [flag]) for flag in free])
        spare = {flag: loss for flag, loss in zip(free, alone, strict=True) if loss is not None}
        # Stable, so of two flags that do the same the later one stays, as the compiler has it.
        free = sorted(spare, key=spare.__getitem__)
        if not free:
            break
        counts = sorted({max(1, len(free) * share // 4) for share in (4, 3, 2, 1)}, reverse=True)
        together = losses(flags, [without(flags, free[:count]) for count in counts])
        passed = (count for count, loss in zip(counts, together, strict=True) if loss is not None)
        count = next(passed, 1)
        flags, free = without(flags, free[:count]), free[count:]
    return flags


def reduce_failure(
    flags: Flags, fixed: Sequence[str], fails: Callable[[list[Flags]], list[bool]]
) -> Flags:
    """A subset that still fails, and no longer does without any one flag.

    This is Zeller and Hildebrandt's delta debugging, on complements only.
    """
    parts = 2
    while free := [flag for flag in dict.fromkeys(flags) if flag not in fixed]:
        parts = min(parts, len(free))
        bounds = [len(free) * index // parts for index in range(parts + 1)]
        trials = [without(flags, free[a:b]) for a, b in pairwise(bounds)]
        failing = [trial for trial, failed in zip(trials, fails(trials), strict=True) if failed]
        if failing:
            flags, parts = failing[0], max(2, parts - 1)
        elif parts == len(free):
            break
        else:
            parts *= 2
    return flags
