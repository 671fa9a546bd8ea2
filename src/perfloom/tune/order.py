"""Which mixtures of the levers are tried, and in what order. It knows no lever by name."""

import math
import statistics
from collections.abc import Callable, Iterator
from functools import partial

from perfloom.study.levers import OFF, Option
from perfloom.study.rows import Proposal, Row
from perfloom.tune.mixes import Mix, Mixes, untried

# Changes that are expected to gain this much come in rounds of their own, before all others.
_LIKELY = 0.02
# A lever that has shown this gain in one recipe need not show it again in the next.
_PROVEN = 0.03
# A loss this small may be noise, or be gone on another recipe.
_CLOSE_CALL = 0.015
# The expected gains of a recipe without LTO and the like, and of a compiler not yet tried.
_PLAINER, _OTHER_COMPILER = 0.015, 0.005
# That of the plainest recipe where all the levers together gain nothing, as one may undo another.
_CANCELLING = 0.05


class Order(Mixes):
    def opening(self, trained: bool = True) -> list[Proposal]:
        """What an expert tries first: every lever at its likeliest, with each newest compiler."""
        names = (name for name in self._toolchains if not self._is_outdated(name))
        return [self._point(self._likeliest(name, trained)) for name in names]

    def quick(self) -> list[Proposal]:
        """For a budget that may fit one round only, and no profile.

        Another heap may take too much memory, so the baseline's compiler also goes without.
        """
        first, *others = self.opening(trained=False)
        return untried([first, self._point(self._bare(self._toolchains[0], False)), *others], [])

    def other_runs(self, history: list[Row]) -> list[Proposal]:
        """The leading recipe with each set of the program's parameters that no point has had."""
        return [
            self._point(self._but(self._mix_of(leader), place, option))
            for _, leader in self._ranking(history, "lever")[:1]
            for place, option in self._changes(self._mix_of(leader))
            if option.parameters
            and not any({*option.parameters} <= row.levers.items() for row in history)
        ]

    def has_gained(self, history: list[Row]) -> bool:
        return any(cost < 1 for cost, _ in self._ranking(history, "lever"))

    def fallback(self, history: list[Row]) -> list[Proposal]:
        """The recipes that can least go wrong, if none has worked yet."""
        if any(self._ranking(history, "lever")):
            return []
        bare = self._bare(self._toolchains[0], False)
        return untried(map(self._point, (bare, bare.up_to(1))), history)

    def every(self) -> list[Proposal]:
        """For a study in rounds, which has time to change each lever of each toolchain's recipe."""
        mixes = [self._likeliest(name) for name in self._toolchains]
        changed = (self._but(mix, *change) for mix in mixes for change in self._changes(mix))
        # The steps up to a winner tell each lever's share.
        parts = (mix.up_to(count + 1) for mix in mixes for count in range(len(mix.options)))
        return [*map(self._point, (*mixes, *changed, *parts))]

    def pending(self, history: list[Row]) -> list[Proposal]:
        """The opening recipes. Then changes to the leader, the most gain for each build first."""
        if waiting := untried(self.opening(), history):
            # Without a profile, on the cores that would be idle.
            plain = untried([*waiting, *self.opening(trained=False)], history)
            return plain[: len(waiting) + -len(waiting) % self.workspace.jobs]
        costs = {self._mix_of(row): math.inf for row in history if row.role == "lever"}
        working = {self._mix_of(row): cost for cost, row in self._ranking(history, "lever")}
        costs |= working
        tries = [each for leader in [*working][:1] for each in self._tries(leader, costs)]
        for name in self._toolchains:
            mix = self._likeliest(name)
            if mix in costs and all(each.toolchain != name for each in working):
                # One lever may be what breaks all of its recipes.
                fewer = [self._but(mix, *each) for each in self._changes(mix) if each[1] == OFF]
                tries += [
                    (_LIKELY, 1, each) for each in (self._bare(name, True), *fewer, mix.up_to(1))
                ]
            elif not working:
                tries.append((_LIKELY, 1, mix))
        tries.sort(key=lambda each: -each[0] / each[1])
        likely = [mix for gain, _, mix in tries if gain >= _LIKELY]
        # Where all the likely ones have gained nothing, small changes will not.
        gains = not working or min(working.values()) < 1
        others = [mix for gain, _, mix in tries if gain >= (OFF.gain if gains else _PLAINER)]
        first = untried(map(self._point, likely), history)
        waiting = untried(map(self._point, (*likely, *others)), history)
        # The likely ones get a round to themselves, but for cores that would be idle.
        return waiting[: len(first) + -len(first) % self.workspace.jobs] if first else waiting

    def _tries(self, leader: Mix, costs: dict[Mix, float]) -> Iterator[tuple[float, float, Mix]]:
        """Each with its expected gain, and the builds that it takes."""
        for place, option in self._changes(leader):
            lever, change = (
                self.workspace.levers[place],
                partial(self._but, place=place, option=option),
            )
            alike = [mix for mix in costs if mix.options[place] == leader.options[place]]
            gain = _gain_of(change, alike, costs, option.gain)
            # A lever must pay in this very recipe, and a mere link that came close gets its turn.
            if (option == OFF and gain > -_PROVEN) or (lever.cost < 1 and gain > -_CLOSE_CALL):
                gain = max(gain, OFF.gain)
            yield gain, 1 if option == OFF else lever.cost, change(leader)
        for name in self._toolchains:
            alike, move = (
                [m for m in costs if m.toolchain == leader.toolchain],
                partial(self._moved, toolchain=name),
            )
            yield _gain_of(move, alike, costs, _OTHER_COMPILER), 2, move(leader)
            if not self._is_outdated(name) and (
                name != leader.toolchain or name == self._toolchains[0]
            ):
                # Several levers may each cost a little, which no single change would show.
                for trained in (False, True):
                    is_due = costs[leader] > 1 - _LIKELY and not trained
                    gain = _CANCELLING if is_due and name == self._toolchains[0] else _PLAINER
                    yield gain, 1, self._plainer(leader, name, trained)

    def _plainer(self, leader: Mix, toolchain: str, trained: bool) -> Mix:
        """The first -O level and the leader's heap and run, with or without a profile."""
        options = []
        for lever, option in zip(self.workspace.levers, leader.options, strict=True):
            offered = self._options(toolchain, lever)
            if OFF not in offered or (lever.trains and trained):
                options.append(offered[0])
            else:
                stays = option.parameters or (lever.has_steps and not lever.trains)
                options.append(option if stays else OFF)
        return self._mix(toolchain, options)

    @property
    def _toolchains(self) -> list[str]:
        return self.workspace.prepared.toolchains if self.study.has_recipes else []

    def _is_outdated(self, name: str) -> bool:
        own, *others = (self.workspace.tools(each) for each in (name, *self._toolchains))
        return any(type(each) is type(own) and each.release > own.release for each in others)

    def _likeliest(self, toolchain: str, trained: bool = True) -> Mix:
        options = (
            self._options(toolchain, lever)[0] if trained or not lever.trains else OFF
            for lever in self.workspace.levers
        )
        return self._mix(toolchain, options)

    def _bare(self, toolchain: str, trained: bool) -> Mix:
        """The likeliest flags, and no lever with steps but a profile."""
        pairs = zip(self.workspace.levers, self._likeliest(toolchain, trained).options, strict=True)
        kept = (own if lever.trains or not lever.has_steps else OFF for lever, own in pairs)
        return self._mix(toolchain, kept)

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


def _gain_of(
    change: Callable[[Mix], Mix], mixes: list[Mix], costs: dict[Mix, float], expected: float
) -> float:
    """What a change did to any of these recipes, such as an earlier leader."""
    pairs = ((costs[mix], costs.get(change(mix))) for mix in mixes if costs[mix] < math.inf)
    seen = [before / after - 1 for before, after in pairs if after]
    return statistics.median(seen) if seen else expected
