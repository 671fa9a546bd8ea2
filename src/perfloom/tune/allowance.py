"""How much of each stage the tuner may do: by a count of rounds, or by the clock in `budget.py`."""

from collections.abc import Callable, Sequence
from typing import Protocol

from perfloom.config.studies import FlagsStudy
from perfloom.core.details import Stop
from perfloom.study.rows import Proposal, Row
from perfloom.study.trials import Trials
from perfloom.tune import precision
from perfloom.tune.order import Order

# Says of a finalist's fresh rows so far whether it is sure to be ruled out.
IsLost = Callable[[list[Row]], bool]


class Allowance(Protocol):
    # How many leaders are confirmed.
    finalists: int

    def opening(self, order: Order, learned: Callable[[], list[Proposal]]) -> list[Proposal]:
        """What the first round has beside the baseline and the config's own candidates."""

    def for_levers(self, waiting: list[Proposal], order: Order) -> list[Proposal]:
        """Those of these recipes that the next round may try."""

    def for_flags(self) -> int:
        """How many flag sets it may try. With none, the search is over."""

    def for_run_off(self) -> int:
        """How many leaders may meet again."""

    def for_turns(self) -> bool:
        """Whether a few pairs of turns stand by, should whole runs leave the gain in doubt."""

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

    def for_remark(self) -> bool:
        """Whether a build may be made that cannot win, such as one for this machine's CPU."""

    def for_shares(self) -> bool:
        """Whether the winner's parts may be measured one by one."""

    def shortfalls(self) -> list[str]:
        """Warnings, once the study is over."""

    def to_settle(self, passes: int) -> dict[str, float]:
        """The key and the value for a config whose confirmation would have so many passes."""


class Rounds:
    """`search.rounds`: all the recipes at once, and then so many rounds of flags."""

    # Tests that all builds fail must not keep a study going for hours.
    MOST_ATTEMPTS = 20
    # Enough to show a loss of some percent on a noisy machine.
    HOLD_OUT_PASSES = 30
    # A search's few samples may rank the best point this low.
    RUNNERS = 8

    def __init__(self, study: FlagsStudy) -> None:
        self.study, self.finalists = study, study.finalists

    def opening(self, order: Order, learned: Callable[[], list[Proposal]]) -> list[Proposal]:
        return [*order.every(), *learned()]

    def for_levers(self, waiting: list[Proposal], order: Order) -> list[Proposal]:
        return []

    def for_flags(self) -> int:
        return self.study.search.points

    def for_run_off(self) -> int:
        return max(self.RUNNERS, self.finalists)

    def for_turns(self) -> bool:
        return False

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

    def for_remark(self) -> bool:
        return True

    def for_shares(self) -> bool:
        return True

    def shortfalls(self) -> list[str]:
        return []

    def to_settle(self, passes: int) -> dict[str, float]:
        return {"confirm": passes}
