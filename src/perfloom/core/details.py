"""The facts about a study that are no samples, as `details` in study.json holds them."""

from typing import Literal

from pydantic import ConfigDict, with_config

# Before Python 3.12, pydantic takes only this one.
from typing_extensions import TypedDict

Value = bool | int | float | str
# Why a search ended before its budget: nothing more was likely to pay, or the user said so.
Stop = Literal["exhausted", "interrupted"]


class NativeGain(TypedDict, total=False):
    gain: float
    gain_low: float
    gain_high: float
    changes_output: bool


class Unoptimised(TypedDict, total=False):
    """What turns a baseline's optimisation on, and what -O3 alone gains."""

    remedy: str
    gain: float


# A stored study may have keys that no code reads. The report shows them.
@with_config(ConfigDict(extra="allow"))
class Details(TypedDict, total=False):
    """A study has those of its kind."""

    # Where its figures are from.
    compiler: str
    source: str
    target: str
    # Commands for the report. The first has "{point}" in the place of a point's id.
    reproduce: str
    export: str
    # Whether it took turns, in words for the report, and by step why it did without them.
    turns: str
    without_turns: dict[str, str]
    # Marks a decision that is to be made again.
    reopened: bool

    # A sweep or a counters study, as its config has them.
    space: dict[str, list[Value]]
    where: str | None
    flags: str
    # By the number of threads, each ceiling's figure.
    ceilings: dict[str, dict[str, float]]

    # A counters study.
    collector: str
    collector_reason: str
    launcher: str
    event_groups: list[list[str]]
    missing_events: dict[str, str]
    pinning: dict[str, str]
    placement: dict[str, str]
    caches: dict[str, object]
    # Those of its warnings that a ranking of the counters must repeat.
    doubts: list[str]

    # A bench study.
    threshold: float
    could_take_turns: bool
    # By dataset, the median CPU time of the reference while it took turns.
    seconds_in_turns: dict[str, float]
    variants: dict[str, dict[str, Value]]
    # By variant, each function's share of the change, and the tool that those are from.
    functions: dict[str, dict[str, float]]
    profiler: str
    # A bisect study's findings, as its answer has them.
    bisection: dict[str, object]

    # A flags study: its first toolchain, the project's own flags, and a fleet's programs.
    toolchain: str
    as_built: str
    programs: list[str]
    # By its column, what each lever is called.
    lever_words: dict[str, str]
    # What a server's load prints.
    load_metrics: list[str]
    # The program's parameters that were tuned with the recipe.
    tuned: list[str]
    # The uses of its datasets, and whether a profile's only input is also the measured one.
    train: bool | list[str] | None
    hold_out: list[str]
    trained_on: list[str]
    only_input: bool
    # What shows that a build is right.
    tested: bool
    compared: list[str]
    left_out: list[str]
    tolerance: float
    largest_difference: float
    # How its first tries were chosen, and the builds beyond those of its search.
    learned: str
    extra_builds: int
    # The points that were confirmed, and how often their samples could have been judged.
    finalists: list[str]
    looks: int
    # The steps up to the winner, each as its words and its point; and the best without something.
    ladder: list[list[str]]
    without: dict[str, str]
    native: NativeGain
    unoptimised: Unoptimised
    settled_by: dict[str, float]
    # What must be installed for the winner.
    needs: list[str]
    stopped: Stop

    # An import.
    format: str
    credit: str
    date: Value
    commit: Value
    library_build_type: Value
    problem_size: object
    bandwidth: float
    not_measured: list[str]
