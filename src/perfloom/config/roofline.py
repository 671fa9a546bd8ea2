"""The config of a program's work, from which its roofline follows."""

from typing import Self

from pydantic import model_validator

from perfloom.config.base import Section


class Roofline(Section):
    """The work that a kernel does in `seconds`. Each key but `in_place` is a number, a metric, or
    an expression of parameters and metrics, such as `24 * size`."""

    operations: str | None = None
    """Floating-point operations. A multiply-add counts as two."""
    bytes: str | None = None
    """Bytes that it must read from its data and write to it."""
    seconds: str = "time"
    """How long that work took. Name a metric of the program's to leave its set-up out."""
    precision: str = "double"
    """`single` or `double`, or the parameter that says which. `half` counts as `single`."""
    in_place: bool = False
    """It writes only what it has just read, or writes nothing. Memory is faster that way."""
    footprint: str | None = None
    """The size of its data in bytes, which says whether memory or a cache feeds it. Default:
    `max_rss`, and on a GPU the memory."""
    threads: str | None = None
    """The cores that it uses on each node. Default: `threads` × `ranks` ÷ `nodes`, or else as
    many as its `cpu_time` shows."""
    tile_bytes: str | None = None
    """For a kernel that works through its data in tiles: the bytes that it reads and writes within
    those, which is more than `bytes`."""
    tile_footprint: str | None = None
    """The size of the tiles that all its threads have in use at one time."""

    @model_validator(mode="after")
    def _states_some_work(self) -> Self:
        if not (self.operations or self.bytes):
            raise ValueError("give `operations`, `bytes` or both.")
        if bool(self.tile_bytes) != bool(self.tile_footprint):
            raise ValueError("`tile_bytes` and `tile_footprint` go together.")
        return self

    @property
    def formulas(self) -> dict[str, str]:
        return self.model_dump(exclude={"in_place"}, exclude_none=True)
