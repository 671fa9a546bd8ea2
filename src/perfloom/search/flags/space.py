"""One study's flag space: the moves that the compiler, the catalog and the user leave open."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from perfloom.config.search import FlagChoices
from perfloom.core.errors import suggest
from perfloom.core.records import EXACT_METRICS, Objective
from perfloom.search.flags import catalog
from perfloom.search.flags.catalog import Goal, Tier
from perfloom.search.flags.probe import CompilerFlags
from perfloom.search.flags.words import LEVEL, knob, matches, settings, split_flags, with_one_level

# The flags that a set has beyond the baseline and the pins, sorted.
Changes = tuple[str, ...]
# With the baseline's -O level, a dozen flags.
MAX_CHANGES = 11
# Many flags each take a little off a size, and which do differs by program. Leaving each out of one
# long set shows that in fewer builds than trying short sets does.
MAX_CHANGES_TO_TRIM = 2 * MAX_CHANGES


@dataclass(frozen=True)
class Move:
    flags: tuple[str, ...]
    # Its promise for each of the study's objectives.
    tiers: tuple[Tier, ...]


class FlagSpace:
    def __init__(
        self,
        compiler: CompilerFlags,
        choices: FlagChoices,
        baseline: str,
        objectives: Sequence[Objective],
        own_flags: str = "",
        most_changes: int = MAX_CHANGES,
    ) -> None:
        # Ours follow the project's own flags, whose level holds until one of ours replaces it.
        self._own_level = settings(own_flags)[LEVEL]
        self.start = " ".join([*baseline.split(), *" ".join(choices.pin).split()])
        self.base = settings(self.start, self._own_level)
        self.goals = [goal_of(objective) for objective in objectives]
        self._implied = {level: set(flags) for level, flags in compiler.implied.items()}
        self._conflicts = compiler.conflicts

        pinned = {knob(flag) for flag in split_flags(" ".join(choices.pin))}
        # A project that names a flag may have a reason, such as hardening or a compiler's bug.
        closed = pinned | (set() if choices.unsafe else settings(own_flags).keys() - {LEVEL})
        if catalog.PROCESSOR_KNOBS & {*self.base}:
            closed |= catalog.PROCESSOR_KNOBS
        offered = {
            flag
            for flag in [*compiler.safe, *(compiler.unsafe if choices.unsafe else [])]
            if knob(flag) not in closed and not any(matches(flag, p) for p in choices.exclude)
        }
        tiers = [_tiers(compiler, choices, objective) for objective in objectives]
        hinted = [entry for table in tiers for entry in table]
        added = [entry for entry in choices.add if pinned.isdisjoint(map(knob, split_flags(entry)))]
        # Flags that the catalog has for another goal only, such as -s, are of no use here.
        general = [f for f in sorted(offered) if f.startswith(("-f", LEVEL)) and "-ld=" not in f]
        entries = [entry for entry in hinted + general if offered.issuperset(entry.split())]
        moves = [
            Move(tuple(split_flags(entry)), tuple(t.get(entry, "long_shot") for t in tiers))
            for entry in dict.fromkeys(added + entries)
        ]
        self.flags = {flag for move in moves for flag in move.flags}
        self._added = set(split_flags(" ".join(added)))
        self.moves = [move for move in moves if not {*move.flags} <= {*self.base.values()}]
        self.limit = max([most_changes, *(len(move.flags) for move in self.moves)])

    def text(self, changes: Changes) -> str:
        level_first = sorted(changes, key=lambda flag: knob(flag) != LEVEL)
        return with_one_level(" ".join([self.start, *level_first]).strip())

    def changes(self, text: str) -> Changes:
        """How any flag string, such as a user's candidate, differs from the baseline."""
        given = settings(text, self._own_level)
        return tuple(sorted(set(given.values()) - set(self.base.values())))

    def level(self, changes: Iterable[str]) -> str:
        return next((flag for flag in changes if knob(flag) == LEVEL), self.base[LEVEL])

    def is_idle(self, flag: str, level: str) -> bool:
        """Whether the baseline or the level has it in effect already."""
        if knob(flag) in self.base:
            return self.base[knob(flag)] == flag
        return flag in self._implied.get(level, ()) and flag not in self._added

    def settle(self, flags: Iterable[str]) -> Changes | None:
        """The changes that flags amount to, later ones winning; None if they cannot be tried."""
        chosen = {knob(flag): flag for flag in flags if flag in self.flags}
        level = chosen.get(LEVEL, self.base[LEVEL])
        for flag in [flag for flag in chosen.values() if flag in catalog.NEEDS]:
            needs = catalog.NEEDS[flag]
            if not any(chosen.get(knob(n)) == n or self.is_idle(n, level) for n in needs):
                if needs[0] in self.flags:
                    chosen[knob(needs[0])] = needs[0]
                elif flag not in self._added:
                    return None
        changes = {flag for flag in chosen.values() if not self.is_idle(flag, level)}
        present = changes.union(self.base.values())
        clash = any(a in present and b in present and {a, b} & changes for a, b in self._conflicts)
        return None if clash or len(changes) > self.limit else tuple(sorted(changes))


def choice_warnings(compiler: CompilerFlags, choices: FlagChoices) -> list[str]:
    """An `exclude` entry that covers no flag is most likely mistyped."""
    known = [*compiler.safe, *compiler.unsafe]
    return [
        f'space.exclude: "{pattern}" matches no flag that would be tried with this compiler. '
        + suggest(pattern, known, "flags")
        for pattern in choices.exclude
        if not any(matches(flag, pattern) for flag in known)
    ]


def permitted_flags(compiler: CompilerFlags, choices: FlagChoices, flags: str) -> str:
    """A set from elsewhere, without what this study may not try, such as an unsafe flag."""
    known = {*compiler.safe, *(compiler.unsafe if choices.unsafe else [])}
    added = split_flags(" ".join(choices.add))

    def permitted(flag: str) -> bool:
        tuning = flag.startswith("--param=") and not any(
            matches(flag, glob) for glob in catalog.UNSAFE_PARAMETERS
        )
        excluded = any(matches(flag, pattern) for pattern in choices.exclude)
        return flag in added or ((flag in known or tuning) and not excluded)

    # Without its level, the rest of the set would not be optimised at all.
    stand_in = {"-O": "-O1", "-Ofast": "-Ofast" if choices.unsafe else "-O3"}
    return " ".join(filter(permitted, (stand_in.get(flag, flag) for flag in split_flags(flags))))


def goal_of(objective: Objective) -> Goal:
    return "size" if objective.metric in EXACT_METRICS and not objective.maximize else "speed"


def _tiers(compiler: CompilerFlags, choices: FlagChoices, objective: Objective) -> dict[str, Tier]:
    goal = goal_of(objective)
    own = catalog.FAMILIES[compiler.family]
    tables = [catalog.ANY_COMPILER[goal], own[goal], catalog.UNSAFE[goal]]
    if objective.metric == "binary_size":
        tables.append(catalog.FILE_SIZE)
    tiers = {entry: tier for table in tables for tier, group in table.items() for entry in group}
    return tiers | dict.fromkeys(choices.add, "likely")
