"""A study's answer, as best.json holds it. docs/results.md explains each key."""

from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict

from perfloom.core.details import Stop
from perfloom.core.records import Value

GroupVerdict = Literal["clear", "tied", "too_few_samples", "alone"]
# Of one thing against another, the gravest first.
Change = Literal["now_fails", "worse", "better", "unclear", "same"]
CHANGES: tuple[Change, ...] = get_args(Change)
Verdict = Literal["likely", "no_gain", "unranked", "skipped", "failed"] | GroupVerdict | Change
# That a run prints of one answer. The report has the rest.
MOST_LINES = 4
# The levers that every recipe has a key for, in words for the studies that stored none.
LEVER_WORDS = {"profile": "a profile", "bolt": "BOLT"}
# The `without` of the alternative that has neither the CPU's flag nor a profile.
WITHOUT_BOTH = "both"


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Gain(_Part):
    """Above 1 is better. What the samples cannot give is None."""

    gain: float | None = None
    gain_low: float | None = None
    gain_high: float | None = None

    @property
    def span(self) -> dict[str, Any]:
        return {"gain": self.gain, "gain_low": self.gain_low, "gain_high": self.gain_high}


class FlagSet(_Part):
    point: str
    # An import may not know them.
    flags: str | None


class Finalist(Gain, FlagSet):
    samples: int


class DatasetGain(Gain):
    dataset: str
    samples: int
    regression: bool


class Effect(Gain):
    """The winner's gain over `point`, which is the winner without `flag`."""

    point: str
    flag: str
    status: str
    in_turns: bool = False


# Stored keys and older exports call the step after the link by this lever's name.
FIRST_AFTER_LINK = "bolt"


class Recipe(_Part, extra="allow"):
    """A lever's key is false or null if it is unused, and else true or what was chosen."""

    toolchain: str
    flags: str
    profile: bool = False
    bolt: bool = False
    allocator: str | None = None
    # `as-built`, or the CPU that its flags ask for.
    cpu: str = "as-built"
    # What must be installed for it, and not for the baseline. It is known only of a winner.
    needs: list[str] = []


class Lever(Gain):
    """What it adds to the levers before it. The shares add up to 1."""

    lever: str
    share: float | None


class Alternative(Gain):
    """The best recipe `without` something. Its gain is measured afresh, but not confirmed."""

    without: str
    point: str
    recipe: Recipe


class Native(Gain):
    """What code for the measuring machine's own CPU would add. It is not confirmed."""

    changes_output: bool = False


class Checks(_Part):
    """What shows that the winner is right."""

    tests: bool
    # What equals the baseline's in each run, and what is left out as it varies by itself.
    compared: list[str]
    left_out: list[str]
    # How far its numbers may be from the baseline's, and how far they were at most.
    tolerance: float | None = None
    largest_difference: float | None = None


class Failure(FlagSet):
    status: str
    reason: str


class Group(_Part):
    """The best point for one combination of the `per` parameters."""

    per: dict[str, Value | None]
    point: str
    parameters: dict[str, Value | None]
    value: float
    low: float | None
    high: float | None
    verdict: GroupVerdict
    ties: list[str]
    compared: int
    paired: bool
    front: list[str] = []
    bandwidth: float | None = None
    roofline_share: float | None = None
    in_cache: float | None = None
    launch_bound: float | None = None
    # The ceiling that it comes nearest to, its share of that, and the ceiling's own figure.
    roofline_limit: str | None = None
    limit_share: float | None = None
    limit_ceiling: float | None = None
    answer: str = ""
    # Whether the first line of the study's answer tells of this group.
    is_headline: bool = False


class Function(_Part):
    """`share` is its part of the whole change. It is negative if it changed the other way."""

    name: str
    share: float


class Commit(_Part):
    """`ratio` is its value ÷ that of another commit. It is None if it does not build or run."""

    commit: str
    subject: str
    ratio: float | None = None
    low: float | None = None
    high: float | None = None


class Level(Commit):
    """Against the good commit. `position` counts from that, or is None on a merged branch."""

    position: int | None


class Culprit(Commit):
    """Against `parent`: the nearest earlier commit that works."""

    parent: str
    pairs: int
    # The commits between the two, which do not build or run. The culprit may be any of them.
    hidden: list[str] = []
    functions: list[Function] = []


class Bisection(_Part):
    good: str
    commits: int
    # The bad commit against the good one.
    ends: Commit
    ends_verdict: Change
    in_turns: bool
    levels: list[Level]
    # The largest first.
    culprits: list[Culprit] = []
    # The ratio that no commit accounts for, if it is above the threshold.
    creep: float | None = None
    # The pairs of commits between which the time rose a little, with no more instructions.
    moved: list[list[str]] = []
    # The two commits between which it was looking when the budget ran out.
    unfinished: list[str] = []


class Comparison(_Part):
    """A variant against the reference, on one dataset. `ratio` is its value ÷ the reference's."""

    variant: str
    reference: str
    point: str
    dataset: str
    metric: str
    unit: str
    verdict: Change
    value: float | None
    reference_value: float | None
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    pairs: int = 0
    # In percent: the smallest change that these samples would have called one.
    detectable: float | None = None
    in_turns: bool = False
    reason: str = ""
    # Of its commit, and the functions whose time changed.
    subject: str = ""
    functions: list[Function] = []


class Answer(Gain):
    """What does not apply to a study's kind is empty here, and absent from its file."""

    study: str = ""
    kind: str = ""
    origin: str = ""
    objective: str | None = None
    verdict: Verdict
    # The line that a run prints.
    answer: str = ""
    warnings: list[str] = []
    origins: dict[str, str] = {}

    point: str | None = None
    flags: str | None = None
    noise: float | None = None
    noise_low: float | None = None
    noise_high: float | None = None
    equal_code: list[str] = []
    baseline: FlagSet | None = None
    # The project's own flags, where those are the baseline.
    as_built: str | None = None
    finalists: list[Finalist] = []
    datasets: list[DatasetGain] = []
    front: list[str] = []
    recipe: Recipe | None = None
    # With the verdict `likely`: the gain in CPU time, from fresh turns with the baseline.
    in_turns: Gain | None = None
    levers: list[Lever] = []
    alternatives: list[Alternative] = []
    hold_out: list[DatasetGain] = []
    # Inputs that would have been measured, had the profile not been trained on them.
    trained_on: list[DatasetGain] = []
    checks: Checks | None = None
    native: Native | None = None
    # With the verdict `likely` or `unclear`: the `budget` in seconds, or the `confirm`, to try.
    settled_by: dict[str, float] = {}
    stopped: Stop | None = None
    effects: list[Effect] = []
    failures: list[Failure] = []

    groups: list[Group] = []
    comparisons: list[Comparison] = []
    bisection: Bisection | None = None
    # `perf` or `valgrind`: what the functions' shares are from.
    profiler: str | None = None

    def but(self, **changes: object) -> "Answer":
        return Answer.model_validate({**self.as_json(), **changes})

    def as_json(self) -> dict[str, Any]:
        content = self.model_dump(exclude_unset=True)
        return {key: content.pop(key) for key in ("study", "answer") if key in content} | content
