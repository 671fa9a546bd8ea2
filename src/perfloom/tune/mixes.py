"""Which mixtures of the levers are tried, and in what order. It knows no lever by name."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from perfloom.config.studies import FlagsStudy
from perfloom.core.records import Value
from perfloom.search.flags.words import LEVEL, builds_on, knob, matches, split_flags, with_one_level
from perfloom.study import standings
from perfloom.study.levers import OFF, Lever, Option
from perfloom.study.rows import Proposal, Row
from perfloom.study.workspace import Workspace

# A second recipe this close to the best gets half of the search for flags.
_CLOSE = 1.01


@dataclass(frozen=True)
class Mix:
    toolchain: str
    # One for each lever.
    options: tuple[Option, ...]

    def but(self, lever: int, option: Option) -> "Mix":
        return replace(self, options=(*self.options[:lever], option, *self.options[lever + 1 :]))

    def up_to(self, count: int) -> "Mix":
        """With only its first levers."""
        return replace(self, options=(*self.options[:count], *[OFF] * len(self.options[count:])))


@dataclass(frozen=True)
class Mixes:
    workspace: Workspace
    study: FlagsStudy

    def opening(self, trained: bool = True) -> list[Proposal]:
        """What an expert tries first: for each toolchain, every lever at its likeliest option."""
        return [self._point(self._likeliest(name, trained)) for name in self._toolchains]

    def every(self) -> list[Proposal]:
        """For a study in rounds, which has time to change each lever of each opening recipe."""
        mixes = [self._likeliest(name) for name in self._toolchains]
        changed = (mix.but(*change) for mix in mixes for change in self._changes(mix))
        # The steps up to a winner tell each lever's share.
        partial = (mix.up_to(count + 1) for mix in mixes for count in range(len(mix.options)))
        return [*self.opening(), *map(self._point, (*changed, *partial))]

    def pending(self, history: list[Row]) -> list[Proposal]:
        """The opening recipes, trained and not. Then the leader with one lever changed."""
        if waiting := untried([*self.opening(), *self.opening(trained=False)], history):
            return waiting
        working = [self._mix_of(row) for _, row in self._ranking(history) if row.role == "lever"]
        seen = {(mix.toolchain, *each) for mix in working for each in enumerate(mix.options)}
        changed = [
            mix.but(*change)
            for mix in working[:1]
            for change in self._changes(mix)
            # Once is enough, or each new leader would start them all again.
            if (mix.toolchain, *change) not in seen
        ]
        for name in self._toolchains:
            if all(mix.toolchain != name for mix in working):
                # One lever may be what breaks all of its recipes.
                mix = self._likeliest(name)
                changed += [mix.but(*change) for change in self._changes(mix) if change[1] == OFF]
        return untried(map(self._point, changed), history)

    def base_for_flags(self, history: list[Row]) -> Row:
        """The best recipe or, in every second round, one that is close behind it."""
        (cost, best), *others = self._ranking(history)
        close = [row for other, row in others[:1] if other <= cost * _CLOSE]
        return close[0] if close and history[-1].round % 2 else best

    def ladder(self, winner: Proposal, history: list[Row]) -> list[tuple[str, Proposal]]:
        """From the baseline up to the winner, by points that were tried: each with what it adds."""
        known: dict[str, Proposal] = {row.point: row for row in history if row.status == "ok"}
        known[winner.point], mix = winner, self._mix_of(base_of(winner, history))
        words = [option.words for option in mix.options]
        words[0] = f"{mix.toolchain} {words[0]}".strip()
        rungs = [(each, self._point(mix.up_to(count))) for count, each in enumerate(words, 1)]
        baseline = next(row for row in history if row.role == "baseline")
        steps, added, below = list[tuple[str, Proposal]]([("", baseline)]), [], baseline.point
        for label, rung in [*rungs, ("the searched flags", winner)]:
            if rung.point != below:
                added.append(label)
                if rung.point in known:
                    steps.append((" and ".join(added), known[rung.point]))
                    added = []
            below = rung.point
        return steps

    @property
    def _toolchains(self) -> list[str]:
        return self.workspace.prepared.toolchains if self.study.has_recipes else []

    @property
    def _start(self) -> list[str]:
        return split_flags(" ".join([self.study.baseline, *self.study.space.pin]))

    def _options(self, toolchain: str, lever: Lever) -> list[Option]:
        """Without those that the machine lacks the tools for, or that the config closes."""
        if lever.has_steps and toolchain not in self.workspace.prepared.levers.get(lever.name, []):
            return [OFF]
        space = self.study.space
        taken = {*map(knob, self._start)} - {LEVEL} | {*map(knob, space.pin)}

        def is_closed(flag: str) -> bool:
            return knob(flag) in taken or any(matches(flag, each) for each in space.exclude)

        offered = lever.options(self.workspace.tools(toolchain), self.study)
        return [o for o in offered if not any(map(is_closed, o.flags.split()[:1]))] or [OFF]

    def _likeliest(self, toolchain: str, trained: bool = True) -> Mix:
        options = (
            self._options(toolchain, lever)[0] if trained or not lever.trains else OFF
            for lever in self.workspace.levers
        )
        return Mix(toolchain, tuple(options))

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
                parameters[lever.name] = True
        return Proposal(parameters=parameters, role="lever")

    def _mix_of(self, point: Proposal) -> Mix:
        """The reverse of `_point`."""
        toolchain = str(point.levers.get("toolchain", self.workspace.prepared.toolchains[0]))
        words = {*str(point.parameters["flags"]).split()}

        def fitting(lever: Lever) -> Iterator[Option]:
            if lever.name in point.levers or not lever.has_steps:
                options = self._options(toolchain, lever)
                yield from (o for o in options if o != OFF and {*o.flags.split()} <= words)

        levers = self.workspace.levers
        found = (max(fitting(each), key=lambda o: len(o.flags), default=OFF) for each in levers)
        return Mix(toolchain, tuple(found))

    def _ranking(self, history: list[Row]) -> list[tuple[float, Row]]:
        """The points that no search has added flags to, the best first."""
        order = standings.ranking(history, self.study.objectives, standings.took_turns(history))
        return [(cost, row) for cost, row in order if row.role in ("lever", "baseline")]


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
