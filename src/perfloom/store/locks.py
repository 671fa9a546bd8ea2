"""One run at a time has a results folder."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from perfloom.core.errors import UserError
from perfloom.store.owned import in_the_way
from perfloom.store.paths import Paths


@contextmanager
def lock(results: Paths) -> Iterator[None]:
    """It also ends with the process, however that ends."""
    in_the_way([results.lock] if results.lock.exists() and results.lock.stat().st_size else [])
    results.root.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(results.lock, blocking=False, thread_local=False).acquire()
    except Timeout:
        raise UserError(
            f"Another run is using {results.root.absolute()}. Wait for it, or set `results` to "
            "another folder."
        ) from None
    with held:
        yield
