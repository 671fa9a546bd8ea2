"""How much of each step the tuner may do: by a count of rounds, or by the clock."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Protocol

from pydantic import BaseModel

from perfloom.config.studies import FlagsStudy
from perfloom.core.details import Stop
from perfloom.core.events import Event, duration, emit
from perfloom.study import standings
from perfloom.study.decisions import Decisions
from perfloom.study.kinds.kind import Position
from perfloom.study.rows import Proposal, Row
from perfloom.study.trials import Trials
from perfloom.study.workspace import Workspace
from perfloom.tune import precision
from perfloom.tune.mixes import Mixes
from perfloom.tune.order import Order
from perfloom.tune.prices import FEWEST_RUNS_TO_END, Prices, prices_of

# Says of a finalist's fresh rows so far whether it is sure to be ruled out.
IsLost = Callable[[list[Row]], bool]


class Allowance(Protocol):
    # How many leaders meet in the run-off, and how many of those are confirmed.
    runners: int
    finalists: int
    # Whether a few quick pairs of turns stand by, should whole runs leave the gain in doubt.
    may_end_likely: bool

    def opening(
        self, order: Order, idle_cores: int, learned: Callable[[], list[Proposal]]
    ) -> list[Proposal]:
        """What the first round has beside the baseline and the config's own candidates."""

    def for_levers(self, waiting: list[Proposal]) -> int:
        """How many of these recipes the next round may try."""

    def for_flags(self) -> int:
        """How many flag sets it may try. With none, the search is over."""

    def for_reduction(self) -> bool:
        """Whether the finalists may be cut down to the flags that matter."""

    def for_attempt(self, number: int) -> bool:
        """Whether one more finalist may be tried, after so many were ruled out."""

    def check(self, held: Trials, pair: Sequence[Proposal], is_lost: IsLost) -> list[Row]:
        """Measures the baseline and a finalist on the inputs that the search never ran."""

    def confirm(self, trials: Trials, rivals: Sequence[Proposal], is_lost: IsLost) -> list[Row]:
        """Measures the baseline and the finalists afresh."""

    def stopped(self) -> Stop | None:
        """Why the search is over, if it had more to spend."""

    def for_shares(self) -> bool:
        """Whether the winner's parts may be measured one by one."""

    def to_settle(self, passes: int) -> dict[str, float]:
        """The key and the value for a config whose confirmation would have so many passes."""


def allowance_for(workspace: Workspace, study: FlagsStudy, position: Position) -> Allowance:
    return Budget(workspace, study, position) if study.budget else Rounds(study)


class Rounds:
    """`search.rounds`: all the recipes at once, and then so many rounds of flags."""

    # Tests that all builds fail must not keep a study going for hours.
    MOST_ATTEMPTS = 20
    # Enough to show a loss of some percent on a noisy machine.
    HOLD_OUT_PASSES = 30
    may_end_likely = False

    def __init__(self, study: FlagsStudy) -> None:
        self.study, self.finalists, self.runners = study, study.finalists, max(8, study.finalists)

    def opening(
        self, order: Order, idle_cores: int, learned: Callable[[], list[Proposal]]
    ) -> list[Proposal]:
        return [*order.every(), *learned()]

    def for_levers(self, waiting: list[Proposal]) -> int:
        return 0

    def for_flags(self) -> int:
        return self.study.search.points

    def for_reduction(self) -> bool:
        return True

    def for_attempt(self, number: int) -> bool:
        return number < self.MOST_ATTEMPTS

    def check(self, held: Trials, pair: Sequence[Proposal], is_lost: IsLost) -> list[Row]:
        passes = self.study.confirm or self.HOLD_OUT_PASSES
        return held.run_afresh(pair, precision.HELD_OUT, passes, "hold_out")

    def confirm(self, trials: Trials, rivals: Sequence[Proposal], is_lost: IsLost) -> list[Row]:
        return precision.until_precise(trials, rivals)

    def stopped(self) -> Stop | None:
        return None

    def for_shares(self) -> bool:
        return True

    def to_settle(self, passes: int) -> dict[str, float]:
        return {"confirm": passes}


class _Settling(BaseModel):
    passes: int


class Budget:
    """`budget`: each round is as large as fits, and leaves the time that the ending needs."""

    # Seconds for starting Snakemake and its jobs, and for the tables and the report.
    OVERHEAD = 7
    # Few at a time, so that a slow build's cost is known before the budget is spent.
    MOST_LEVERS_A_ROUND = 8
    # Flag sets a round: few, so that the search learns between them, and two for each core.
    FLAGS_A_ROUND = 4
    # Of the budget, for flags that find nothing. For a time they seldom do; a size gets it all.
    PATIENCE = 0.1
    # Finalists that are tried even when the time is up, so that one fault costs no answer.
    FEWEST_ATTEMPTS = 3
    # Of the time that is left for a finalist: most of it must narrow the gain's own interval.
    HOLD_OUT_SHARE, MOST_TO_EXPLAIN = 0.25, 0.3
    # The runs of the comparison with `cpu: native`, and of the levers' shares.
    RUNS_FOR_NATIVE, RUNS_FOR_SHARES = 20, 40
    # One finalist, so that all of the time narrows one interval.
    runners, finalists, may_end_likely = 4, 1, True

    def __init__(self, workspace: Workspace, study: FlagsStudy, position: Position) -> None:
        self.workspace, self.study, self.history = workspace, study, position.history
        self.seconds, self._began = position.seconds_left - self.OVERHEAD, workspace.clock()

    @cached_property
    def prices(self) -> Prices:
        settling = self.workspace.store.get(*self._settling, _Settling)
        found = prices_of(self.workspace, self.study, self.history)
        return replace(found, passes_to_settle=settling.passes) if settling else found

    def opening(
        self, order: Order, idle_cores: int, learned: Callable[[], list[Proposal]]
    ) -> list[Proposal]:
        """As little as keeps the cores busy, since no price is known yet."""
        return replace(order, reads_signs=False).opening(trained=False)[:idle_cores]

    def forecast(self, trials: Trials) -> None:
        """Tells the user what fits, from the first round."""
        prices, budget = self.prices, self.workspace.plan.budget
        levers = prices.of_round(prices.jobs, self.workspace.plan.training is not None)
        ending = prices.tests + prices.native + FEWEST_RUNS_TO_END * prices.run
        start = self.OVERHEAD + self.workspace.prepared.seconds + prices.build
        least = start + levers + ending
        spare = budget - start - prices.of_ending(budget)
        points = prices.points_in(spare, False, math.ceil(budget / prices.run))
        useful = f"The least useful budget is {duration(least)}."
        text = f"A build takes {duration(prices.build)} and a run {duration(prices.run)}, so "
        text += f"{duration(budget)} fits about {points} builds and a confirmation. {useful}"
        emit(Event("note", text))
        if least > budget:
            trials.notes.warnings.append(f"The `budget` was too small to keep. {useful}")

    def for_levers(self, waiting: list[Proposal]) -> int:
        """The first round of them is tried whatever it costs, as it gains most."""
        jobs, trained = self.prices.jobs, self._trained
        known = {_training_of(row, trained) for row in self.history}
        wanted = {
            _training_of(each, trained) for each in waiting[:jobs] if trained & {*each.levers}
        }
        trains = bool(wanted - known)
        most = max(jobs, self.prices.points_in(self._spare / 2, trains, self.MOST_LEVERS_A_ROUND))
        is_first = not any(row.round for row in self.history)
        return max(self.prices.points_in(self._spare, trains, most), jobs * is_first)

    def for_flags(self) -> int:
        """Leaves time to reduce the best. A first round for a size gains more than that would."""
        if self._is_fruitless:
            return 0
        prices = self.prices
        most, fewest = max(self.FLAGS_A_ROUND, 2 * prices.jobs), min(prices.jobs, 2)
        count = prices.points_in(self._spare - prices.of_reduction, False, most)
        if count < fewest and not (self._flag_rounds or prices.passes):
            count = prices.points_in(self._spare, False, most)
        return count if count >= fewest else 0

    def for_reduction(self) -> bool:
        """A size's only round may have had that time."""
        is_spent = len(self._flag_rounds) == 1 and self.seconds < self.prices.of_reduction
        return bool(self.prices.passes) or not is_spent

    def for_attempt(self, number: int) -> bool:
        return number < self.FEWEST_ATTEMPTS or self._left > 0

    def check(self, held: Trials, pair: Sequence[Proposal], is_lost: IsLost) -> list[Row]:
        return precision.until(held, pair, self.HOLD_OUT_SHARE * self._left, "hold_out", is_lost)

    def confirm(self, trials: Trials, rivals: Sequence[Proposal], is_lost: IsLost) -> list[Row]:
        runs = self.RUNS_FOR_SHARES + self.RUNS_FOR_NATIVE * bool(self.prices.native)
        kept = self.prices.native + min(runs * self.prices.run, self.MOST_TO_EXPLAIN * self._left)
        # A user who comes back to settle a small gain wants to know.
        least = 0 if self.prices.passes_to_settle else precision.LEAST_ON_A_BUDGET
        return precision.until(trials, rivals, self._left - kept, "confirm", is_lost, least)

    def stopped(self) -> Stop | None:
        if self.workspace.plan.is_hurried:
            return "interrupted"
        return "exhausted" if self._is_fruitless and self._spare > 0 else None

    def for_shares(self) -> bool:
        return self._left > self.RUNS_FOR_SHARES / 2 * self.prices.run

    def to_settle(self, passes: int) -> dict[str, float]:
        """In whole minutes. A run with that budget will keep time for those passes."""
        self.workspace.store.put(*self._settling, _Settling(passes=passes))
        ending = replace(self.prices, passes_to_settle=passes).of_ending(0)
        ending /= 1 - self.HOLD_OUT_SHARE * bool(self.workspace.plan.checked)
        return {"budget": 60 * math.ceil((self.workspace.plan.budget + ending) / 60)}

    @property
    def _settling(self) -> tuple[str, str]:
        return "settling", Decisions(self.workspace).search

    @property
    def _trained(self) -> set[str]:
        return {each.name for each in self.workspace.levers if each.trains}

    @property
    def _flag_rounds(self) -> set[int]:
        return {row.round for row in self.history if row.role == "proposed"}

    @property
    def _is_fruitless(self) -> bool:
        """Whether single flags have had their time since they last made a new leader."""
        if not (self.prices.passes and self._flag_rounds):
            return False
        in_turns = standings.took_turns(self.history)
        ranked = Mixes(self.workspace, self.study).ranking(self.history, in_turns)
        (cost, leader), plain = ranked[0], min(c for c, row in ranked if row.role != "proposed")
        # The best of many noisy points is always a little ahead.
        found = leader.round if cost < plain * (1 - precision.LEAST_ON_A_BUDGET) else 0
        since = {row.point for row in self.history if row.role == "proposed" and row.round > found}
        tried = len(since) - len(self.study.space.add) + self.FLAGS_A_ROUND / 2
        trains = bool(self._trained & leader.levers.keys())
        seconds = self.prices.of_round(int(tried), trains) if since else 0
        # Where no lever has gained, flags are less likely still.
        return seconds > self.PATIENCE * self.workspace.plan.budget / (1 if plain < 0.99 else 2)

    @property
    def _spare(self) -> float:
        """The seconds that the search may still use."""
        return self.seconds - self.prices.of_ending(self.workspace.plan.budget)

    @property
    def _left(self) -> float:
        """Of the ending. A search that was made on a larger budget must still be confirmed."""
        whole = max(self.seconds, self.prices.of_ending(self.workspace.plan.budget) / 2)
        return whole - (self.workspace.clock() - self._began)


def _training_of(point: Proposal, trained: set[str]) -> tuple[object, ...]:
    """Points that agree in this share their training runs."""
    return tuple(point.parameters.get(name) for name in ("flags", "toolchain", *sorted(trained)))
