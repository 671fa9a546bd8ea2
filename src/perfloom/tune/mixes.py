"""The few choices that gain most: the compiler, LTO, the processor's own code, a profile and BOLT.

They are tried before any single flag, and the search then builds on the best of their mixtures.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from perfloom.config.studies import FlagsStudy
from perfloom.core.records import EXACT_METRICS, Point, Value, point_id
from perfloom.search.flags.words import LEVEL, builds_on, knob, matches, split_flags, with_one_level
from perfloom.study import standings
from perfloom.study.rows import Proposal, Row
from perfloom.study.workspace import Workspace
from perfloom.tune import cpus

# GCC otherwise optimises for size whatever the training run did not reach.
_PARTIAL = "-fprofile-partial-training"
# A second recipe this close to the best gets half of the search.
_CLOSE = 1.01


@dataclass(frozen=True)
class Levers:
    workspace: Workspace
    study: FlagsStudy

    def point(self, toolchain: str, level: str, *levers: str) -> dict[str, Value]:
        """Without the levers that the study or the toolchain lacks, so several may be one."""
        plan, prepared = self.workspace.plan, self.workspace.prepared
        tools = self.workspace.tools(toolchain)
        offered = {"lto": tools.lto(), "partial": tools.partial_training()}
        offered = offered | {"cpu": cpus.flag_for(self.workspace, self.study.cpu, toolchain)}
        profiled = "profile" in levers and toolchain in prepared.levers["profile"]
        wanted = [
            offered[each] for each in levers if each in offered and (profiled or each != "partial")
        ]
        start = split_flags(" ".join([self.study.baseline, *self.study.space.pin]))
        excluded = self.study.space.exclude
        taken = {knob(flag) for flag in start} - {LEVEL} | set(map(knob, self.study.space.pin))
        if {"-march", "-mcpu"} & {*taken, *map(knob, plan.toolchains[toolchain].flags.split())}:
            excluded = [*excluded, *cpus.PATTERNS]
        added = [
            entry
            for entry in (level, *wanted)
            if entry and knob(entry.split()[0]) not in taken
            if not any(matches(entry.split()[0], pattern) for pattern in excluded)
        ]
        point: dict[str, Value] = {"flags": with_one_level(" ".join([*start, *added]))}
        others = {
            "toolchain": toolchain != prepared.toolchains[0] and toolchain,
            "profile": profiled,
        }
        return point | {name: value for name, value in others.items() if value}

    def _for_size(self) -> bool:
        return self.workspace.plan.objectives[0].metric in EXACT_METRICS

    def first(self) -> list[dict[str, Value]]:
        """What an expert tries first, the most promising at the front."""
        names = self.workspace.prepared.toolchains
        if self._for_size():
            return [self.point(name, "-Os", *more) for more in (["lto"], []) for name in names]
        mixes = (("lto", "cpu", "profile"), ("lto", "cpu"), ("profile",))
        return [self.point(name, "-O3", *mix) for mix in mixes for name in names]

    def more(self, toolchain: str) -> list[dict[str, Value]]:
        mixes = [
            ("-O3", "lto", "cpu", "profile", "partial"),
            ("-O3", "lto", "profile"),
            ("-O2", "lto", "cpu", "profile"),
            ("-O3", "lto"),
            ("-O3",),
        ]
        return [] if self._for_size() else [self.point(toolchain, *mix) for mix in mixes]

    def with_bolt(self, points: Iterable[Point]) -> list[dict[str, Value]]:
        usable = self.workspace.prepared.levers["bolt"] and not self._for_size()
        return [{**point, "bolt": True} for point in points if usable]

    def every(self) -> list[dict[str, Value]]:
        """For a study in rounds, which has time for all."""
        names, first = self.workspace.prepared.toolchains, self.first()
        others = [point for name in names for point in self.more(name)]
        return untried([*first, *others, *self.with_bolt(first[: len(names)])], [])

    def pending(self, history: list[Row]) -> list[dict[str, Value]]:
        """For a study on a budget: the next to try, given which lead."""
        if waiting := untried(self.first(), history):
            return waiting
        ranked = [row for _, row in self.ranking(history) if not row.parameters.get("bolt")]
        names = [
            str(row.parameters.get("toolchain", self.workspace.prepared.toolchains[0]))
            for row in ranked
        ]
        # With the best of each toolchain too, as BOLT can fail on one compiler's code.
        bests = dict(reversed([*zip(names, ranked, strict=True)]))
        rivals = [row for name, row in bests.items() if name != names[0]] or ranked[1:]
        is_new = not any("bolt" in row.levers for row in history)
        bolted = self.with_bolt(row.parameters for row in [ranked[0], *rivals[:is_new]])
        more = untried(self.more(names[0]), history)
        return untried([*bolted, *more] if is_new else [*more, *bolted], history)

    def ranking(self, history: list[Row]) -> list[tuple[float, Row]]:
        """The points that no search has added flags to, the best first."""
        order = standings.ranking(
            history, self.workspace.plan.objectives, standings.took_turns(history)
        )
        return [(cost, row) for cost, row in order if row.role in ("lever", "baseline")]

    def base_for_search(self, history: list[Row], number: int) -> Row:
        (cost, best), *others = self.ranking(history)
        close = [row for other, row in others[:1] if other <= cost * _CLOSE]
        return close[0] if close and number % 2 else best


def untried(points: list[dict[str, Value]], history: list[Row]) -> list[dict[str, Value]]:
    known = {row.point for row in history}
    distinct = {point_id(point): point for point in points}
    return [point for name, point in distinct.items() if name not in known]


def base_of(point: Proposal, history: list[Row]) -> Row:
    """The mixture of levers that a search added this point's other flags to."""
    flags = str(point.parameters["flags"])

    def fit(row: Row) -> tuple[bool, int]:
        base = str(row.parameters["flags"])
        shared = len({*base.split()} & {*flags.split()})
        return builds_on(flags, base) and row.levers == point.levers, shared

    return max((row for row in history if row.role in ("lever", "baseline")), key=fit)


def ladder(levers: Levers, winner: Proposal, history: list[Row]) -> list[tuple[str, Proposal]]:
    """From the baseline up to the winner, by points that were tried: each with what it adds."""
    known = {row.point: row for row in history if row.status == "ok"}
    base, names = base_of(winner, history), levers.workspace.prepared.toolchains
    toolchain, words = (
        str(winner.parameters.get("toolchain", names[0])),
        str(base.parameters["flags"]),
    )
    cpu = " ".join(cpus.flags_in(words, levers.study.baseline))
    has = {"lto": "-flto" in words, "cpu": bool(cpu), "profile": "profile" in base.levers}
    labels = {"lto": "LTO", "cpu": cpu, "profile": "the profile"}
    level = next((word for word in words.split() if knob(word) == LEVEL), "")
    rungs: list[tuple[str, Point]] = [
        (f"{toolchain} {level}".strip(), levers.point(toolchain, level))
    ]
    used = [name for name in has if has[name]]
    for count, name in enumerate(used, 1):
        point = levers.point(toolchain, level, *used[:count], *["partial"] * (_PARTIAL in words))
        rungs.append((labels[name], point))
    rungs += [("BOLT", base.parameters)] * ("bolt" in base.levers)
    rungs += [("the searched flags", winner.parameters)] * (winner.point != base.point)
    baseline = next(row for row in history if row.role == "baseline")
    steps, added = list[tuple[str, Proposal]]([("", baseline)]), list[str]()
    for label, rung in rungs:
        if (name := point_id(rung)) != steps[-1][1].point:
            added.append(label)
            if found := winner if name == winner.point else known.get(name):
                steps.append((" and ".join(added), found))
                added = []
    return (
        steps
        if steps[-1][1].point == winner.point
        else [*steps, (" and ".join(added) or "the flags", winner)]
    )
