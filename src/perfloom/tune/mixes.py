"""The mixtures of the levers that a study may try, their points, and how they rank."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from perfloom.config.studies import FlagsStudy
from perfloom.core.records import Value, is_noisy
from perfloom.search.flags.words import LEVEL, builds_on, knob, matches, split_flags, with_one_level
from perfloom.study import rows, standings
from perfloom.study.levers import OFF, Lever, Option
from perfloom.study.rows import Proposal, Row
from perfloom.study.workspace import Workspace

# A second recipe this close to the best gets half of the search for flags.
_CLOSE = 1.01
# The least gain that is shown as a step of its own on the way to a winner.
_STEP = 1.01
# What a searched flag must gain to stay, as an option's `toll`.
FLAG_TOLL = 0.01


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
    _offered: dict[tuple[str, str], list[Option]] = field(default_factory=dict, init=False)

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

        offered = lever.options(self.workspace.tools(toolchain), self.study, self.workspace.signs)
        return [option for option in offered if option == OFF or not is_closed(option)]

    def _mix(self, toolchain: str, options: Iterable[Option]) -> Mix:
        mix = Mix(toolchain, tuple(options))
        point, pairs = self._point(mix), zip(self.workspace.levers, mix.options, strict=True)
        return Mix(
            toolchain, tuple(o if each.suits(point.parameters) else OFF for each, o in pairs)
        )

    def _point(self, mix: Mix) -> Proposal:
        flags = [*self._start, *(option.flags for option in mix.options if option.flags)]
        parameters: dict[str, Value] = {"flags": with_one_level(" ".join(flags))}
        if mix.toolchain != self.workspace.prepared.toolchains[0]:
            parameters["toolchain"] = mix.toolchain
        for lever, option in zip(self.workspace.levers, mix.options, strict=True):
            if lever.has_steps and option != OFF:
                parameters[lever.name] = option.value
            parameters.update(option.parameters)
        return Proposal(parameters=parameters, role="lever")

    def _mix_of(self, point: Proposal) -> Mix:
        """The reverse of `_point`."""
        toolchain = str(point.levers.get("toolchain", self.workspace.prepared.toolchains[0]))
        words = {*str(point.parameters["flags"]).split()}

        def fitting(lever: Lever) -> Iterator[Option]:
            for option in self._options(toolchain, lever):
                is_set = not lever.has_steps or point.levers.get(lever.name) == option.value
                is_set &= all(each in point.levers.items() for each in option.parameters)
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
