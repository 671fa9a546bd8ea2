"""Which mixtures of the levers are tried, and in what order. It knows no lever by name."""

import math
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from perfloom.config.studies import FlagsStudy
from perfloom.core.records import Value, is_noisy
from perfloom.search.flags.words import LEVEL, builds_on, knob, matches, split_flags, with_one_level
from perfloom.study import rows, standings
from perfloom.study.levers import OFF, Lever, Option
from perfloom.study.rows import Proposal, Row
from perfloom.study.signs import Signs
from perfloom.study.workspace import Workspace

# A second recipe this close to the best gets half of the search for flags.
_CLOSE = 1.01
# The least gain that is shown as a step of its own on the way to a winner.
_STEP = 1.01
# What a searched flag must gain to stay, as an option's `toll`.
FLAG_TOLL = 0.01
# Changes that are expected to gain this much come in rounds of their own, before all others.
_LIKELY = 0.02
# A lever that has shown this gain in one recipe need not show it again in the next.
_PROVEN = 0.03
# The expected gains of a recipe without LTO and the like, and of a compiler's older release.
_PLAINER, _OLDER_COMPILER = 0.015, 0.005


@dataclass(frozen=True)
class Mix:
    toolchain: str
    # One for each lever.
    options: tuple[Option, ...]

    @property
    def labels(self) -> list[str]:
        return [option.words for option in self.options]

    @property
    def words(self) -> list[str]:
        return [*filter(None, self.labels)]

    def is_part_of(self, other: "Mix") -> bool:
        pairs = zip(self.options, other.options, strict=True)
        is_within = all(own in (OFF, theirs) for own, theirs in pairs)
        return is_within and self != other and self.toolchain == other.toolchain

    def up_to(self, count: int) -> "Mix":
        """With only its first levers."""
        return replace(self, options=(*self.options[:count], *[OFF] * len(self.options[count:])))


@dataclass(frozen=True)
class Mixes:
    workspace: Workspace
    study: FlagsStudy
    # False before the baseline is built, when it has given no signs.
    reads_signs: bool = True
    _offered: dict[tuple[str, str], list[Option]] = field(default_factory=dict, init=False)

    def opening(self, trained: bool = True) -> list[Proposal]:
        """What an expert tries first: every lever at its likeliest, with each newest compiler."""
        names = (name for name in self._toolchains if not self._is_outdated(name))
        return [self._point(self._likeliest(name, trained)) for name in names]

    def every(self) -> list[Proposal]:
        """For a study in rounds, which has time to change each lever of each toolchain's recipe."""
        mixes = [self._likeliest(name) for name in self._toolchains]
        changed = (self._but(mix, *change) for mix in mixes for change in self._changes(mix))
        # The steps up to a winner tell each lever's share.
        partial = (mix.up_to(count + 1) for mix in mixes for count in range(len(mix.options)))
        return [*map(self._point, (*mixes, *changed, *partial))]

    def pending(self, history: list[Row]) -> list[Proposal]:
        """The opening recipes. Then changes to the leader, the most gain for each build first."""
        if waiting := untried(self.opening(), history):
            return waiting
        costs = {self._mix_of(row): math.inf for row in history if row.role == "lever"}
        working = {self._mix_of(row): cost for cost, row in self._ranking(history, "lever")}
        costs |= working
        tries = [each for leader in [*working][:1] for each in self._tries(leader, costs)]
        for name in self._toolchains:
            mix = self._likeliest(name)
            if mix in costs and all(each.toolchain != name for each in working):
                # One lever may be what breaks all of its recipes.
                fewer = [self._but(mix, *each) for each in self._changes(mix) if each[1] == OFF]
                tries += [(_LIKELY, 1, each) for each in (*fewer, mix.up_to(1))]
            elif not working:
                tries.append((_LIKELY, 1, mix))
        tries.sort(key=lambda each: -each[0] / each[1])
        likely = [mix for gain, _, mix in tries if gain >= _LIKELY]
        # Where all the likely ones have gained nothing, small changes will not.
        gains = not working or min(working.values()) < 1
        others = [mix for gain, _, mix in tries if gain >= (OFF.gain if gains else _PLAINER)]
        return untried(map(self._point, likely), history) or untried(
            map(self._point, others), history
        )

    def _tries(self, leader: Mix, costs: dict[Mix, float]) -> Iterator[tuple[float, float, Mix]]:
        """Each with its expected gain, and the builds that it takes."""
        for place, option in self._changes(leader):
            # What this very change did to any recipe, such as an earlier leader.
            before_and_after = [
                (cost, costs.get(self._but(mix, place, option)))
                for mix, cost in costs.items()
                if mix.options[place] == leader.options[place] and cost < math.inf
            ]
            seen = [before / after - 1 for before, after in before_and_after if after]
            gain = statistics.median(seen) if seen else option.gain
            if option == OFF and gain > -_PROVEN:
                gain = max(gain, OFF.gain)
            builds = 1 if option == OFF else self.workspace.levers[place].cost
            yield gain, builds, self._but(leader, place, option)
        for name in self._toolchains:
            if self._is_outdated(name):
                yield _OLDER_COMPILER, 2, self._moved(leader, name)
            elif name != leader.toolchain or name == self._toolchains[0]:
                # Several levers may each cost a little, which no single change would show.
                yield from (
                    (_PLAINER, 1, self._plainer(leader, name, each)) for each in (False, True)
                )

    def _plainer(self, leader: Mix, toolchain: str, trained: bool) -> Mix:
        """The first -O level and the leader's heap, with or without a profile."""
        options = []
        for lever, option in zip(self.workspace.levers, leader.options, strict=True):
            offered = self._options(toolchain, lever)
            if OFF not in offered or (lever.trains and trained):
                options.append(offered[0])
            else:
                options.append(option if lever.has_steps and not lever.trains else OFF)
        return self._mix(toolchain, options)

    def toll(self, point: Proposal) -> float:
        """The factor by which a point must beat the baseline, so that each of its parts pays."""
        is_made_up = point.role not in ("baseline", "listed")
        if not (is_made_up and self.study.has_recipes and is_noisy(self.study.objectives)):
            return 1
        mix = self._mix_of(point)
        own, known = (split_flags(str(p.parameters["flags"])) for p in (point, self._point(mix)))
        searched = {*own} - {*known}
        return 1 + sum(each.toll for each in mix.options) + FLAG_TOLL * len(searched)

    def ranking(self, measured: Sequence[Row], in_turns: bool) -> list[tuple[float, Row]]:
        """With each point's toll in its cost, the best first."""
        order = standings.ranking(measured, self.study.objectives, in_turns)
        return sorted(((cost * self.toll(row), row) for cost, row in order), key=lambda e: e[0])

    def base_for_flags(self, history: list[Row]) -> Row:
        """The best recipe or, in every second round, one that is close behind it."""
        (cost, best), *others = self._ranking(history, "lever", "baseline")
        close = [row for other, row in others[:1] if other <= cost * _CLOSE]
        return close[0] if close and history[-1].round % 2 else best

    def ladder(self, winner: Proposal, history: list[Row]) -> list[tuple[str, Proposal]]:
        """From the baseline up to the winner, by points that were tried: each with what it adds."""
        order = standings.ranking(history, self.study.objectives, standings.took_turns(history))
        known = {self._mix_of(row): (cost, row) for cost, row in order if row.role == "lever"}
        base, baseline = base_of(winner, history), rows.baseline_of(history)[0]
        top = self._mix_of(base)
        chain = [top] if base.role == "lever" else []
        while chain and chain[0] in known:
            # A part that gains nothing by itself pays only together with the next.
            least, most = known[chain[0]][0] * _STEP, 1 / _STEP
            lower = [m for m in known if m.is_part_of(chain[0]) and least < known[m][0] < most]
            if not lower:
                break
            chain.insert(0, max(lower, key=lambda m: (len(m.words), [*map(bool, m.labels)])))
        steps: list[tuple[str, Proposal]] = [("", baseline)]
        for below, mix in zip([None, *chain], chain, strict=False):
            added = [each for each in mix.words if not below or each not in below.words]
            start = "" if below else f"{mix.toolchain} "
            point = base if mix == top else known[mix][1]
            steps.append((start + " and ".join(added), point))
        return steps + [("the searched flags", winner)] * (winner.point != base.point)

    @property
    def _toolchains(self) -> list[str]:
        return self.workspace.prepared.toolchains if self.study.has_recipes else []

    def _is_outdated(self, name: str) -> bool:
        own, *others = (self.workspace.tools(each) for each in (name, *self._toolchains))
        return any(type(each) is type(own) and each.release > own.release for each in others)

    @property
    def _start(self) -> list[str]:
        return split_flags(" ".join([self.study.baseline, *self.study.space.pin]))

    def _options(self, toolchain: str, lever: Lever) -> list[Option]:
        if (toolchain, lever.name) not in self._offered:
            self._offered[toolchain, lever.name] = self._open(toolchain, lever) or [OFF]
        return self._offered[toolchain, lever.name]

    def _open(self, toolchain: str, lever: Lever) -> list[Option]:
        """Without those that the machine lacks the tools for, or that the config closes."""
        if lever.has_steps and toolchain not in self.workspace.prepared.levers.get(lever.name, []):
            return []
        space = self.study.space
        taken = {*map(knob, self._start)} - {LEVEL} | {*map(knob, space.pin)}

        def is_closed(option: Option) -> bool:
            flags = option.flags.split()
            return (
                any(knob(flag) in taken for flag in flags[:1])
                or any(matches(flag, each) for flag in flags for each in space.exclude)
                or any(each.lower() in (lever.name, option.value) for each in space.exclude)
            )

        signs = self.workspace.signs if self.reads_signs else Signs()
        offered = lever.options(self.workspace.tools(toolchain), self.study, signs)
        return [option for option in offered if option == OFF or not is_closed(option)]

    def _mix(self, toolchain: str, options: Iterable[Option]) -> Mix:
        mix = Mix(toolchain, tuple(options))
        point, pairs = self._point(mix), zip(self.workspace.levers, mix.options, strict=True)
        return Mix(
            toolchain, tuple(o if each.suits(point.parameters) else OFF for each, o in pairs)
        )

    def _likeliest(self, toolchain: str, trained: bool = True) -> Mix:
        options = (
            self._options(toolchain, lever)[0] if trained or not lever.trains else OFF
            for lever in self.workspace.levers
        )
        return self._mix(toolchain, options)

    def _but(self, mix: Mix, place: int, option: Option) -> Mix:
        return self._mix(mix.toolchain, (*mix.options[:place], option, *mix.options[place + 1 :]))

    def _moved(self, mix: Mix, toolchain: str) -> Mix:
        """The same choices, as far as another toolchain has them."""
        offered = (self._options(toolchain, lever) for lever in self.workspace.levers)
        pairs = zip(offered, mix.options, strict=True)
        alike = (next((o for o in each if o.words == own.words), each[0]) for each, own in pairs)
        return self._mix(toolchain, alike)

    def _changes(self, mix: Mix) -> list[tuple[int, Option]]:
        """Each lever's place and its other options: first to add one, and last to drop one."""
        changes = [
            (place, option)
            for place, lever in enumerate(self.workspace.levers)
            for option in self._options(mix.toolchain, lever)
            if option != mix.options[place]
        ]
        return sorted(changes, key=lambda each: (mix.options[each[0]] != OFF, each[1] == OFF))

    def _point(self, mix: Mix) -> Proposal:
        flags = [*self._start, *(option.flags for option in mix.options if option.flags)]
        parameters: dict[str, Value] = {"flags": with_one_level(" ".join(flags))}
        if mix.toolchain != self.workspace.prepared.toolchains[0]:
            parameters["toolchain"] = mix.toolchain
        for lever, option in zip(self.workspace.levers, mix.options, strict=True):
            if lever.has_steps and option != OFF:
                parameters[lever.name] = option.value
        return Proposal(parameters=parameters, role="lever")

    def _mix_of(self, point: Proposal) -> Mix:
        """The reverse of `_point`."""
        toolchain = str(point.levers.get("toolchain", self.workspace.prepared.toolchains[0]))
        words = {*str(point.parameters["flags"]).split()}

        def fitting(lever: Lever) -> Iterator[Option]:
            for option in self._options(toolchain, lever):
                is_set = not lever.has_steps or point.levers.get(lever.name) == option.value
                if option != OFF and is_set and {*option.flags.split()} <= words:
                    yield option

        levers = self.workspace.levers
        found = (max(fitting(each), key=lambda o: len(o.flags), default=OFF) for each in levers)
        return Mix(toolchain, tuple(found))

    def _ranking(self, history: list[Row], *roles: str) -> list[tuple[float, Row]]:
        order = self.ranking(history, standings.took_turns(history))
        return [(cost, row) for cost, row in order if row.role in roles]


def untried(proposals: Iterable[Proposal], history: list[Row]) -> list[Proposal]:
    """Each point once, in the role that it has first."""
    known, found = {row.point for row in history}, dict[str, Proposal]()
    for proposal in proposals:
        found.setdefault(proposal.point, proposal)
    return [proposal for point, proposal in found.items() if point not in known]


def base_of(point: Proposal, history: list[Row]) -> Row:
    """The mixture of levers that a search added this point's other flags to."""
    flags = str(point.parameters["flags"])

    def fit(row: Row) -> tuple[bool, bool, int]:
        base = str(row.parameters["flags"])
        shared = len({*base.split()} & {*flags.split()})
        return (
            row.point == point.point,
            builds_on(flags, base) and row.levers == point.levers,
            shared,
        )

    return max((row for row in history if row.role in ("lever", "baseline")), key=fit)
