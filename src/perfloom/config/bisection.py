"""The config of a bisect study, which finds the commits that made a program worse."""

from typing import ClassVar, Literal

from perfloom.config.names import Variable
from perfloom.config.programs import Revision
from perfloom.config.studies import Duration, Measured, Percent, Ranked
from perfloom.core.records import Point, Value


class BisectStudy(Measured, Ranked):
    """Finds the commits that made a program slower or larger, and the functions that changed."""

    kind: Literal["bisect"]
    good: Revision
    """A commit, tag or branch from before the change, in the local git repository that the
    program's source is in."""
    bad: Revision = "HEAD"
    """One from after it."""
    threshold: Percent = 1.5
    """In percent. A commit is named if it adds more than this, and certainly over half of it."""
    budget: Duration = 600
    """The most time for builds and samples. If it runs out, a larger one goes on from there."""
    samples: None = None
    """Not for this kind, which takes as many as each step needs."""
    turns: bool = True
    """Run two commits at once on one core, and compare their CPU times, where that works. Set it to
    false for a program that must never run twice at once."""
    parameters: dict[Variable, Value] = {}
    """Fixed values for the program's parameters."""

    default_check: ClassVar[str] = "exit"
    tunes_flags: ClassVar[bool] = False

    @property
    def choices(self) -> dict[str, list[Value]]:
        return {name: [value] for name, value in self.parameters.items()}

    def split(self, point: Point) -> tuple[str, Point]:
        return "", self.parameters
