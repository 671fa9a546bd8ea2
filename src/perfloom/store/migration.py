"""Takes over a results folder of perfloom 0.1.0, once. The store's format is the same.

That release did not list its files in a study's folder, and its first version did not note which
study uses which entry. What needs a study's config is left for `engine/migration.py`. Each mark
is written after its work, so a kill only repeats that work.
"""

import filecmp
from collections import defaultdict
from pathlib import Path

from perfloom.store import owned, paths, usage
from perfloom.store.owned import Owned
from perfloom.store.paths import Paths
from perfloom.system.files import begins_with, write_text

# Stands for all that was stored before uses were noted. No study can have this name.
EARLIER = "@earlier"
_LAUNCHER = b"#!/bin/sh\n# Starts the program with the libraries"


def migrate(results: Paths) -> None:
    """For the holder of the lock, before Snakemake removes the files that a folder is known by."""
    for folder in filter(lacks_list, owned.folders(results)):
        folder.write_list(_written(results, folder))
    uses = results.store / usage.FOLDER
    if not owned.is_store(results.store) or (uses / "migrated").exists():
        return
    if not (uses / "begun").exists() and (entries := usage.stored(results.store)):
        # Any study may be using them.
        usage.assign(results.store, EARLIER, entries)
    if (results.store / "samples").exists():
        adopted(results).mkdir(parents=True, exist_ok=True)
    write_text(uses / "migrated", "")


def adopted(results: Paths) -> Path:
    """Only an old store has this folder. It gets a file for each study that has been taken over."""
    return results.store / usage.FOLDER / "adopted"


def lacks_list(each: Owned) -> bool:
    """Whether perfloom was at work in a folder whose list is missing or damaged."""
    results, name = Paths(each.folder.parents[1]), each.folder.name
    if each.layout == owned.MODEL:
        traces = [each.folder / paths.SAVED_MODEL, results.stamp(name), results.log("train", name)]
    else:
        traces = [each.folder / paths.RAW_POINTS, each.folder / paths.RAW_SAMPLES]
        traces += [results.log(rule, name) for rule in ("import_study", "summarise")]
        traces += [results.events(name), results.output("prepare", name)]
    return each.listed() is None and (
        any(map(Path.exists, traces))
        or begins_with(each.folder / paths.LIST, b"[")
        or begins_with(each.folder / paths.INFO, b'{\n  "name": ', b'"origin": ')
    )


def _written(results: Paths, each: Owned) -> set[str]:
    """The files with our names, and those that were copied out of the store."""
    present = each.present(each.folder)
    if not (others := present - {*each.layout.files}):
        return present
    stored, links = defaultdict[int, list[Path]](list), set[Path]()
    for path in owned.leaves(results.store / "trees"):
        if path.is_symlink():
            links.add(path.readlink())
        elif path.is_file():
            stored[path.stat().st_size].append(path)

    def is_copy(path: Path) -> bool:
        if path.is_symlink():
            return path.readlink() in links or path.name == path.readlink().name
        if path.is_dir() or begins_with(path, _LAUNCHER):
            return True
        return any(filecmp.cmp(path, at, shallow=False) for at in stored[path.stat().st_size])

    return present - {name for name in others if not is_copy(each.folder / name)}
