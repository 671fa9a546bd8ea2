"""The allowance of a study that has a `budget`: it plans each stage by the clock."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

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
from perfloom.tune.allowance import IsLost
from perfloom.tune.mixes import Mixes
from perfloom.tune.order import Order
from perfloom.tune.prices import (
    FEWEST_RUNS_TO_END,
    MOST_TO_END,
    RUNS_A_POINT,
    RUNS_A_ROUND,
    RUNS_TO_BEGIN,
    USUAL_RUNS_TO_END,
    Prices,
    prices_of,
)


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
    # A run-off among so many leaders, and the turns that stand by, come only where this many runs
    # are left. With fewer, the confirmation needs them all.
    RUNNERS, RUNS_FOR_RUN_OFF, RUNS_FOR_TURNS = 4, 100, 60
    # Of the budget. No estimate is better, so a smaller overrun is not told.
    LEEWAY = 0.1
    # One finalist, so that all of the time narrows one interval.
    finalists = 1

    def __init__(self, workspace: Workspace, study: FlagsStudy, position: Position) -> None:
        self.workspace, self.study, self.history = workspace, study, position.history
        self.seconds, self._began = position.seconds_left - self.OVERHEAD, workspace.clock()

    @cached_property
    def prices(self) -> Prices:
        settling = self.workspace.store.get(*self._settling, _Settling)
        found = prices_of(self.workspace, self.study, self.history)
        return replace(found, passes_to_settle=settling.passes) if settling else found

    def opening(self, order: Order, learned: Callable[[], list[Proposal]]) -> list[Proposal]:
        """Nothing, since no price is known yet."""
        return []

    def forecast(self) -> None:
        """Tells the user what fits, from the baseline's build and its first run."""
        prices, budget = self.prices, self.workspace.plan.budget
        begun = budget - self.seconds + RUNS_TO_BEGIN * prices.run
        trains, took = (
            self._may_train,
            self.history[0].build.metrics.get("compile_time", prices.build),
        )
        text = f"A build takes {duration(took)} and a run {duration(prices.run)}, so "
        if begun + self._least(trains) <= budget:
            spare = budget - begun - prices.setup - prices.of_ending(budget)
            count = max(
                prices.jobs, prices.points_in(spare, trains, math.ceil(budget / prices.run))
            )
            recipes = f"about {count} recipes" if count > 1 else "one recipe"
            text += f"{duration(budget)} fits {recipes} and a confirmation."
        else:
            least = "a profile-guided build" if trains else "one more build"
            text += f"{duration(budget)} does not fit {least} and its confirmation. That takes a "
            text += f"budget of {duration(self._in_minutes(begun + self._least(trains)))}."
            text += " This study goes without a profile." * trains
            if (end := begun + self._least(False)) > budget:
                text += f" It will end after about {duration(end)}."
        emit(Event("note", text))

    def for_levers(self, waiting: list[Proposal], order: Order) -> list[Proposal]:
        """One round is tried whatever it costs, but with a profile only if that fits."""
        prices, trained = self.prices, self._trained
        # The config asks for these by name, and they need no build.
        room = (self.seconds - self._shortest_ending) / prices.run - RUNS_A_ROUND
        if runs := order.other_runs(self.history)[: max(0, int(room / RUNS_A_POINT))]:
            return runs
        known = {_training_of(row, trained) for row in self.history}
        first = waiting[: prices.jobs]
        trains = any(trained & {*e.levers} and _training_of(e, trained) not in known for e in first)
        is_set_up = {*map(_toolchain_of, first)} <= {*map(_toolchain_of, self.history)}
        spare = self._spare - prices.setup * (not is_set_up)
        most = max(prices.jobs, prices.points_in(spare / 2, trains, self.MOST_LEVERS_A_ROUND))
        count = prices.points_in(spare, trains, most)
        if trains and not self._has_trained and self._least(True) <= self.seconds:
            return waiting[: max(count, prices.jobs)]
        if count:
            return waiting[:count]
        if not any(row.round for row in self.history):
            return order.quick()[: prices.jobs]
        # With nothing to confirm yet, the time that was kept for the ending is free.
        needed = self._least(trains) + (USUAL_RUNS_TO_END - FEWEST_RUNS_TO_END) * prices.run
        if needed <= self.seconds and not order.has_gained(self.history):
            return first
        seconds = self.seconds + self.LEEWAY * self.workspace.plan.budget
        fits = self._least(False) - prices.setup <= seconds
        return order.fallback(self.history)[: prices.jobs] if fits else []

    def for_run_off(self) -> int:
        left = self._left - self.prices.tests
        return self.RUNNERS if left >= self.RUNS_FOR_RUN_OFF * self.prices.run else 1

    def for_turns(self) -> bool:
        return self._left >= self.RUNS_FOR_TURNS * self.prices.run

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

    def for_remark(self) -> bool:
        return not self.workspace.plan.is_hurried and self._left > self.prices.of_remark

    def for_shares(self) -> bool:
        return self._left > self.RUNS_FOR_SHARES / 2 * self.prices.run

    def shortfalls(self) -> list[str]:
        plan, found = self.workspace.plan, []
        took = plan.budget - self.seconds + self.workspace.clock() - self._began
        if plan.is_hurried:
            return []
        if took > plan.budget * (1 + self.LEEWAY) + self.OVERHEAD:
            found.append(f"It overran the `budget`: the least work took about {duration(took)}.")
        if left_out := Order(self.workspace, self.study).other_runs(self.history):
            found.append(
                f"{len(left_out)} of the combinations of `parameters` did not fit. A larger budget "
                "tries them, and keeps the work done so far."
            )
        if self._may_train and not self._has_trained:
            least = self._in_minutes(plan.budget - self.seconds + self._least(True))
            found.append(
                f"No profile was tried, as it did not fit. A budget of {duration(least)} allows "
                "one, and keeps the work done so far."
            )
        return found

    def to_settle(self, passes: int) -> dict[str, float]:
        """In whole minutes. A run with that budget will keep time for those passes."""
        self.workspace.store.put(*self._settling, _Settling(passes=passes))
        ending = replace(self.prices, passes_to_settle=passes).of_ending(0)
        ending /= 1 - self.HOLD_OUT_SHARE * bool(self.workspace.plan.checked)
        return {"budget": self._in_minutes(self.workspace.plan.budget + ending)}

    @staticmethod
    def _in_minutes(seconds: float) -> int:
        return 60 * math.ceil(seconds / 60)

    def _least(self, trains: bool) -> float:
        """The seconds of one round of recipes, and of the shortest ending."""
        prices = self.prices
        others = prices.setup * (min(prices.jobs, len(self.workspace.prepared.toolchains)) > 1)
        return others + prices.of_round(prices.jobs, trains) + self._shortest_ending

    @property
    def _shortest_ending(self) -> float:
        inputs = 2 if self.workspace.plan.checked else 1
        return self.prices.tests + inputs * FEWEST_RUNS_TO_END * self.prices.run

    @property
    def _may_train(self) -> bool:
        usable = (self.workspace.prepared.levers.get(name) for name in self._trained)
        return any(usable) and not self.study.is_for_size

    @property
    def _has_trained(self) -> bool:
        return any(self._trained & row.levers.keys() for row in self.history)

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
        """Of the ending. One that was cut short, or made on a larger budget, must be confirmed."""
        plan, whole = self.workspace.plan, self.seconds
        if plan.is_hurried or whole < -self.LEEWAY * plan.budget:
            whole = min(self.prices.of_ending(plan.budget) / 2, MOST_TO_END * plan.budget)
        return whole - (self.workspace.clock() - self._began)


def _toolchain_of(point: Proposal) -> object:
    return point.levers.get("toolchain")


def _training_of(point: Proposal, trained: set[str]) -> tuple[object, ...]:
    """Points that agree in this share their training runs."""
    return tuple(point.parameters.get(name) for name in ("flags", "toolchain", *sorted(trained)))
