"""Notices that a library which a program loads from this machine has been replaced.

The store knows each as it first saw it. Only one that differs from that enters a key, so times
from before and after an upgrade are never pooled.
"""

import os
import re
import shutil
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from pydantic import BaseModel

from perfloom.config.model import Plan
from perfloom.core.records import Build, digest
from perfloom.store.entries import Store
from perfloom.system.commands import run_tool, tool_digest


class _First(BaseModel):
    content: str


class _Loaded(BaseModel):
    """By their names, the paths of those that a study's builds load."""

    paths: dict[str, str] = {}


def replaced_for(build: Build, plan: Plan, store: Store) -> dict[str, str]:
    if plan.target.ssh or plan.target.emulator or not (build.tree and plan.program.runs_binary):
        return {}
    files = (plan.program.binary_name, *build.libraries)
    paths = _loaded_by(store.path(build.tree), files, os.environ.get("LD_LIBRARY_PATH"))
    known = store.get("loaded", digest(plan.name), _Loaded) or _Loaded()
    if not paths.items() <= known.paths.items():
        store.put("loaded", digest(plan.name), _Loaded(paths=known.paths | paths))
    return _replaced(paths, store)


def replaced_in(plan: Plan, store: Store) -> dict[str, str]:
    """Of all that the study's builds have loaded so far."""
    return _replaced((store.get("loaded", digest(plan.name), _Loaded) or _Loaded()).paths, store)


def _replaced(paths: Mapping[str, str], store: Store) -> dict[str, str]:
    found = {}
    for name, path in paths.items():
        content = tool_digest(path) if Path(path).is_file() else "gone"
        if not (first := store.get("libraries", digest(name), _First)):
            store.put("libraries", digest(name), _First(content=content))
        elif first.content != content:
            found[name] = content
    return found


@cache
def _loaded_by(tree: Path, files: tuple[str, ...], search_path: str | None) -> dict[str, str]:
    """The build's own libraries go before any others of their names."""
    text = run_tool(["ldd", *(tree / n for n in files)], check=False) if shutil.which("ldd") else ""
    own = {path.name for name in files[1:] for path in (tree / name).parent.iterdir()}
    found = re.findall(r"(?m)^\t(\S+) => (/.*) \(0x", text)
    return {n: path for n, path in found if n not in own and not Path(path).is_relative_to(tree)}
