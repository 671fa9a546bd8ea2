"""The objects of the latest builds, so that a recipe which changes only the link costs a link."""

import atexit
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock

from perfloom.system.temporary import temporary_folder

# Each holds one build's objects. A leader is seldom older than this many builds.
MOST_POOLS = 8


@dataclass
class Pool:
    """For recipes whose compiles have the same flags."""

    _stack: ExitStack = field(default_factory=ExitStack)
    folder: Path = field(init=False)
    # Of the build that filled it.
    seconds: float = 0

    def __post_init__(self) -> None:
        self.folder = self._stack.enter_context(temporary_folder())

    def remove(self) -> None:
        self._stack.close()


_pools: dict[str, Pool] = {}
_lock = Lock()


def pool_for(key: str) -> Pool:
    with _lock:
        # The latest to be used comes last.
        _pools[key] = _pools.pop(key) if key in _pools else Pool()
        for old in [*_pools][:-MOST_POOLS]:
            _pools.pop(old).remove()
        return _pools[key]


@atexit.register
def _remove_all() -> None:
    while _pools:
        _pools.popitem()[1].remove()
