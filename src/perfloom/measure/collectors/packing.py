"""Packs events into the fewest runs that the hardware's registers allow.

Presets share native events, some events have a register of their own, and some exclude each
other. No tool reports these rules, so they are learnt by trial, and every answer is tried too.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache

Group = frozenset[str]
Fits = Callable[[Group], bool]

# Bounds on work and not on time, so that a busy machine gives the same groups and cache keys.
MAX_CONFLICTS = 12
MAX_NODES = 500


def natives_of(events: Iterable[str], natives: Mapping[str, Group]) -> Group:
    return frozenset(native for event in events for native in natives[event])


def pack(natives: Mapping[str, Group], fits: Fits) -> list[list[str]]:
    """`natives` holds what each event needs a register for. Each event must fit on its own."""
    fits = cache(fits)
    if not natives or fits(frozenset(natives)):
        groups = [frozenset(natives)]
    else:
        groups = _first_fit(natives, fits)
        if len(groups) > 2:
            groups = _improve(groups, natives, fits)
    return [[event for event in natives if event in group] for group in groups]


def _first_fit(natives: Mapping[str, Group], fits: Fits) -> list[Group]:
    groups: list[Group] = []
    for event in sorted(natives, key=lambda event: -len(natives[event])):
        room = next((i for i, group in enumerate(groups) if fits(group | {event})), None)
        if room is None:
            groups.append(frozenset({event}))
        else:
            groups[room] |= {event}
    return groups


def _improve(groups: list[Group], natives: Mapping[str, Group], fits: Fits) -> list[Group]:
    # What fits into every group, however full, has a register of its own.
    free = [event for event in natives if all(fits(group | {event}) for group in groups)]
    needs = {event: natives[event] - natives_of(free, natives) for event in natives}
    fullest = max(groups, key=lambda group: len(natives_of(group, needs)))
    overfull = [fullest | {event} for event in natives if not fits(fullest | {event})]
    registers = max(
        len(natives_of(fullest, needs)),
        min((len(natives_of(group, needs)) for group in overfull), default=0) - 1,
    )
    conflicts: list[Group] = []
    while len(conflicts) <= MAX_CONFLICTS:
        fewer = _solve(needs, registers, conflicts, len(groups) - 1)
        if fewer is None:
            break
        refused = [group for group in fewer if not fits(group)]
        if not refused:
            return fewer
        conflicts += [_smallest_conflict(group, fits) for group in refused]
    return groups


def _smallest_conflict(group: Group, fits: Fits) -> Group:
    for event in sorted(group):
        if len(group) > 2 and not fits(group - {event}):
            group -= {event}
    return group


def _solve(
    needs: Mapping[str, Group], registers: int, conflicts: Sequence[Group], most: int
) -> list[Group] | None:
    """The fewest groups, if `most` are enough."""
    events = sorted(needs, key=lambda event: -len(needs[event]))
    natives = sorted(natives_of(events, needs))
    if len(natives) > most * registers:
        return None
    # Not at the top: every measuring job loads this module, and few get this far.
    import pulp

    runs = range(most)
    problem = pulp.LpProblem("runs", pulp.LpMinimize)

    def choices(label: str, names: Sequence[str]) -> dict[str, list[pulp.LpVariable]]:
        return {
            name: [problem.add_variable(f"{label}_{i}_{run}", cat="Binary") for run in runs]
            for i, name in enumerate(names)
        }

    counted, held = choices("event", events), choices("native", natives)
    used = choices("used", ["run"])["run"]
    problem += pulp.lpSum(used)
    for position, event in enumerate(events):
        # Runs are alike, so the n-th event may as well be in one of the first n.
        problem += pulp.lpSum(counted[event][: position + 1]) == 1
        for run in runs:
            problem += counted[event][run] <= (used[run] if run <= position else 0)
            for native in sorted(needs[event]):
                problem += counted[event][run] <= held[native][run]
    for run in runs:
        problem += pulp.lpSum(held[native][run] for native in natives) <= registers * used[run]
        problem += used[run] <= (used[run - 1] if run else 1)
        for conflict in conflicts:
            problem += pulp.lpSum(counted[e][run] for e in sorted(conflict)) <= len(conflict) - 1

    bundled = pulp.PULP_CBC_CMD.pulp_cbc_path
    problem.solve(pulp.COIN_CMD(path=bundled, msg=False, maxNodes=MAX_NODES))
    if problem.sol_status not in (pulp.LpSolutionOptimal, pulp.LpSolutionIntegerFeasible):
        return None
    groups = [frozenset(e for e in events if counted[e][run].value() > 0.5) for run in runs]
    # Stopped early, the solver may hand back a fractional answer.
    return [group for group in groups if group] if sum(map(len, groups)) == len(events) else None
