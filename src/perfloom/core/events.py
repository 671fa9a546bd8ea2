"""What a study tells of its work while it runs, as data that any number of readers may follow."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal

from perfloom.core.records import Value

Kind = Literal[
    "began",
    "built",
    "sampled",
    "dropped",
    "leader",
    "deadline",
    "waiting",
    "note",
    "warning",
    "ended",
]


@dataclass(frozen=True)
class Event:
    kind: Kind
    text: str = ""
    # For `began`: the most `built` or `sampled` events that will follow.
    total: int = 0
    # For `leader`: the round, and the best point so far of each problem.
    round: int = 0
    best: Sequence[dict[str, Value]] = ()
    # For `deadline`: the time from now after which the study takes no more samples.
    seconds: float = 0


Reader = Callable[[Event], None]
_readers: ContextVar[tuple[Reader, ...]] = ContextVar("readers", default=())


def emit(event: Event) -> None:
    for reader in _readers.get():
        reader(event)


@contextmanager
def read_by(*readers: Reader) -> Iterator[None]:
    token = _readers.set((*_readers.get(), *readers))
    try:
        yield
    finally:
        _readers.reset(token)


def threads(count: int) -> ThreadPoolExecutor:
    """A pool whose events reach the caller's readers."""
    return ThreadPoolExecutor(count, initializer=_readers.set, initargs=(_readers.get(),))


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return (
        f"{minutes} min {rest} s".removeprefix("0 min ").removesuffix(" 0 s")
        if seconds >= 10
        else f"{seconds:.2g} s"
    )
