"""Finds the steps up in a noisy series of costs, with few and costly looks at it.

Each commit that is looked at gets a level: its log cost over that of the good commit. The search
follows the largest rise down to two neighbours, and confirms those on fresh samples. Then it looks
for a rise in what lies before and after them. A wrong turn leaves the true rise in one of those two
stretches, so the same step recovers from it and finds any further culprit.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations, pairwise
from typing import NamedTuple, Protocol

from perfloom.core.answers import Change
from perfloom.core.estimator import Ratio

# The numbers of pairs that a level, or a comparison, goes through.
PAIRS = (4, 6, 9, 13, 19, 28, 42, 63, 94, 141, 211, 316)
# The most that a turn of the search gets. The ends and a culprit may have them all.
MOST_FOR_A_TURN = 63
# Standard errors: by which one half must lead, and that a rise must have to be followed.
SURE = 2.5
# The looks at a comparison are not independent, so they widen its interval as this many would.
WIDENING = 4
# Where the linker happens to put the code can move a time by this much, and is no commit's fault.
MOST_BY_LAYOUT = 0.04


class OutOfTime(Exception):
    pass


class Gauge(Protocol):
    """It may raise OutOfTime."""

    @property
    def is_exact(self) -> bool:
        """Whether one pair is the whole truth."""

    def works(self, commit: str) -> bool:
        """Whether it builds and runs."""

    def compare(self, reference: str, commit: str, pairs: int, series: str) -> Ratio | None:
        """The first so many pairs of that series. None if one of them fails."""

    def does_the_same_work(self, earlier: str, later: str, rise: float) -> bool:
        """Whether they are known to run the same number of instructions, for all that rise."""

    def branches(self, parent: str, merge: str) -> list[list[str]]:
        """The commits of each branch that this one merged, from the fork on."""


class Step(NamedTuple):
    parent: str
    commit: str
    # Those between the two, which do not work.
    hidden: Sequence[str]
    ratio: Ratio


class _Fails(Exception):
    """A commit that ran at first has failed since."""


def margin_of(ratio: Ratio) -> float:
    return ratio.margin(WIDENING) if ratio.n > 1 else 0


@dataclass
class Search:
    gauge: Gauge
    path: Sequence[str]
    # As a log ratio.
    threshold: float
    levels: dict[str, Ratio] = field(default_factory=dict)
    broken: set[str] = field(default_factory=set)
    steps: list[Step] = field(default_factory=list)
    # The small rises between two commits that do the same work.
    moves: dict[tuple[str, str], float] = field(default_factory=dict)
    # The two commits between which it is looking, or none once it is done.
    looking: Sequence[str] = ()

    def __post_init__(self) -> None:
        self.levels[self.path[0]] = Ratio(0, 0, 0, PAIRS[-1])

    def compare_ends(self, most: int = PAIRS[-1]) -> Change:
        """`worse` if there is something to find."""
        good, bad = self.path[0], self.path[-1]
        self.looking = good, bad
        with suppress(_Fails):
            _, verdict = self._judge(good, bad, "levels", most)
            self.looking = self.looking if verdict == "worse" else ()
            return verdict
        return "now_fails"

    def find_steps(self) -> None:
        self._search(self.path)
        self.looking = ()

    @property
    def unexplained(self) -> float:
        """The rise between the ends that the steps leave, if it is one."""
        parts = [self.levels[self.path[-1]], *(each.ratio for each in self.steps)]
        rest = parts[0].centre - sum(each.centre for each in parts[1:]) - sum(self.moves.values())
        error = math.hypot(*(each.error for each in parts))
        # With a step found, a small rest is as likely to be where the linker put the code.
        return rest if rest - SURE * error > self.threshold or not (self.steps or self.moves) else 0

    def _search(self, path: Sequence[str]) -> None:
        stretches = [path]
        while stretches:
            stretch = stretches.pop()
            try:
                if not (rise := self._rise(stretch)):
                    continue
                first, last = rise
                pair = stretch[first], stretch[last]
                if not self._is_a_move(*pair, self._between(*pair)[0]):
                    first, last = self._narrow(stretch, first, last)
                    self._settle(stretch[first : last + 1])
                stretches += [stretch[last:], stretch[: first + 1]]
            except _Fails:
                stretches.append(stretch)

    def _is_a_move(self, earlier: str, later: str, rise: float) -> bool:
        if rise < MOST_BY_LAYOUT and self.gauge.does_the_same_work(earlier, later, rise):
            self.moves[earlier, later] = rise
        return (earlier, later) in self.moves

    def _rise(self, path: Sequence[str]) -> tuple[int, int] | None:
        """The two commits between which the cost rises most, if it rises by the threshold."""
        known = [at for at, commit in enumerate(path) if commit in self.levels]
        while known[1:]:
            found = {(a, b): self._between(path[a], path[b]) for a, b in combinations(known, 2)}
            (a, b), (rise, error) = max(found.items(), key=lambda each: each[1][0] - each[1][1])
            self.looking = path[a], path[b]
            # Counting instructions is cheaper than the pairs that a small rise takes.
            if rise > self.threshold and self._is_a_move(path[a], path[b], rise):
                return a, b
            if rise > max(self.threshold + error, SURE * error):
                return a, b
            # To prove that nothing lies just above the threshold would take most of the time.
            if rise <= min(self.threshold, 2 * (self.threshold - error)):
                return None
            if error < self.threshold / 3 or not self._refine(path[a], path[b]):
                return (a, b) if rise > max(self.threshold, error) else None
        return None

    def _narrow(self, path: Sequence[str], first: int, last: int) -> tuple[int, int]:
        """Follows the larger half, down to two neighbours or a rise that is too small."""
        while True:
            self.looking = path[first], path[last]
            rise, error = self._between(path[first], path[last])
            if rise + error < self.threshold or (middle := self._middle(path, first, last)) is None:
                return first, last
            trio = path[first], path[middle], path[last]
            while True:
                left, right = (self._between(*pair)[0] for pair in pairwise(trio))
                errors = [self._error(each) for each in trio]
                error = math.hypot(errors[0], 2 * errors[1], errors[2])
                is_plain = abs(left - right) > SURE * error or error < (left + right) / 4
                if is_plain or not self._refine(*trio):
                    break
            first, last = (first, middle) if left >= right else (middle, last)

    def _middle(self, path: Sequence[str], first: int, last: int) -> int | None:
        """One that works. After one that does not, it tries as far from that as it can."""
        quarter = (last - first) / 4
        for at in range(first + 1, last):
            if path[at] in self.levels and first + quarter <= at <= last - quarter:
                return at
        while True:
            taken = [first, *(at for at in range(first, last) if path[at] in self.broken), last]
            a, b = max(pairwise(taken), key=lambda gap: gap[1] - gap[0])
            if b - a < 2:
                return None
            if self._take(path[(a + b) // 2]):
                return (a + b) // 2

    def _settle(self, path: Sequence[str]) -> None:
        """Confirms a rise between its ends, if they are neighbours among the commits that work."""
        parent, *hidden, commit = path
        if not self.broken.issuperset(hidden):
            return
        ratio, verdict = self._judge(parent, commit, "confirming")
        if verdict != "worse":
            # One of the two levels has misled the search.
            for each in (parent, commit) * 2:
                self._refine(each)
            return
        if self._is_a_move(parent, commit, ratio.centre):
            return
        self.steps.append(merge := Step(parent, commit, hidden, ratio))
        count = len(self.steps)
        for branch in [] if hidden else self.gauge.branches(parent, commit):
            ends = [next(filter(self._take, way), "") for way in (branch, branch[::-1])]
            if ends[0] != ends[1]:
                self._search(branch[branch.index(ends[0]) : branch.index(ends[1]) + 1])
        if self.steps[count:]:
            self.steps.remove(merge)

    def _judge(
        self, reference: str, commit: str, series: str, most: int = PAIRS[-1]
    ) -> tuple[Ratio, Change]:
        """A rise near the threshold gets more pairs, until its interval is narrow."""
        limit = self.threshold
        for pairs in [1] if self.gauge.is_exact else [n for n in PAIRS[1:] if n <= most]:
            ratio = self._compare(reference, commit, pairs, series)
            if series == "levels":
                self.levels[commit] = ratio
            centre, margin = ratio.centre, margin_of(ratio)
            is_narrow = margin <= limit / 2
            if centre - margin > limit / 2 and centre - ratio.error * (not is_narrow) > limit:
                return ratio, "worse"
            if centre + margin < -limit:
                return ratio, "better"
            if is_narrow or centre + margin <= limit:
                return ratio, "same"
        return ratio, "worse" if centre - margin > limit / 2 and centre > limit else "unclear"

    def _compare(self, reference: str, commit: str, pairs: int, series: str) -> Ratio:
        if ratio := self.gauge.compare(reference, commit, pairs, series):
            return ratio
        self.broken.add(commit)
        self.levels.pop(commit, None)
        raise _Fails

    def _take(self, commit: str) -> bool:
        """Gives it a level, if it works."""
        if commit not in self.levels and commit not in self.broken:
            self.broken.update([] if self.gauge.works(commit) else [commit])
            with suppress(_Fails):
                if commit not in self.broken:
                    pairs = 1 if self.gauge.is_exact else PAIRS[0]
                    self.levels[commit] = self._compare(self.path[0], commit, pairs, "levels")
        return commit in self.levels

    def _refine(self, *commits: str) -> bool:
        """More pairs for the one with the fewest. False if all have had their share."""
        commit = min(commits, key=lambda each: self.levels[each].n)
        if self.gauge.is_exact or (had := self.levels[commit].n) >= MOST_FOR_A_TURN:
            return False
        pairs = next(each for each in PAIRS if each > had)
        self.levels[commit] = self._compare(self.path[0], commit, pairs, "levels")
        return self.levels[commit].n > had

    def _between(self, earlier: str, later: str) -> tuple[float, float]:
        rise = self.levels[later].centre - self.levels[earlier].centre
        return rise, math.hypot(self._error(earlier), self._error(later))

    def _error(self, commit: str) -> float:
        """A few pairs tell little of their own noise, so it is at least that of all levels."""
        noisy = [each for each in self.levels.values() if each.df > 0 and each.n > 1]
        if commit == self.path[0] or not noisy:
            return 0
        spread = sum(e.variance * e.n * e.df for e in noisy) / sum(e.df for e in noisy)
        own = self.levels[commit]
        return max(math.sqrt(spread / own.n), own.error)
