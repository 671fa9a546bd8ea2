"""What a command has changed in a copy of the source, stored so that other copies can have it."""

import os
import shutil
import time
from collections.abc import Iterable
from pathlib import Path

from perfloom.builds import sources
from perfloom.builds.scratch import Scratch
from perfloom.store.entries import Store, StoredTree
from perfloom.system.files import remove, states_in


class Changes(StoredTree):
    # The scratch folder that they were made in, and that their files may name.
    root: str
    removed: list[str]
    seconds: float = 0


def capture(scratch: Scratch, names: Iterable[Path], removed: list[str], store: Store) -> Changes:
    with store.staging() as staged:
        for name in names:
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            if (path := scratch.folder / name).is_dir() and not path.is_symlink():
                (staged / name).mkdir(exist_ok=True)
            else:
                shutil.copy2(path, staged / name, follow_symlinks=False)
        tree = sources.add_tree(staged, store)
    return Changes(tree=tree, root=str(scratch.root), removed=removed)


def apply(changes: Changes, scratch: Scratch, store: Store) -> None:
    """As if they had just been made there, so that nothing is made again."""
    tree, states = store.path(changes.tree), states_in(store.path(changes.tree))
    old, new = os.fsencode(changes.root), os.fsencode(scratch.root)
    later = max(0, time.time_ns() - max((each.time for each in states.values()), default=0))
    for name in reversed(changes.removed):
        remove(scratch.folder / name)
    for name, state in states.items():
        path = scratch.folder / name
        if not (state.is_folder and path.is_dir() and not path.is_symlink()):
            remove(path)
        if state.is_folder:
            path.mkdir(exist_ok=True)
        elif state.link:
            path.symlink_to(state.link.replace(changes.root, str(scratch.root)))
        else:
            path.write_bytes((tree / name).read_bytes().replace(old, new))
            path.chmod(state.mode)
            os.utime(path, ns=(state.time + later,) * 2)
