"""Copies a program's source into the store, from wherever the config says it is."""

import os
import re
import shutil
import tempfile
import urllib.request
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from perfloom.builds import debian, folders, history
from perfloom.builds.data import plain_files
from perfloom.config.programs import Program, Source
from perfloom.core.errors import UserError
from perfloom.core.records import digest
from perfloom.store.entries import Store, StoredTree
from perfloom.system.archives import unpack
from perfloom.system.commands import run_tool
from perfloom.system.files import State, file_digest, states_in, stored_states
from perfloom.system.temporary import prefix, temporary_folder


def copy_folder(
    program: Program, files: Iterable[folders.SourceFile], to: Path, with_history: bool = False
) -> None:
    """The history is left out where no build asks for it, so that a commit makes no new source."""
    folders.lay(files, to)
    folder = Path(program.source.folder) if program.source and program.source.folder else None
    if folder and history.is_tracked(folder) and (with_history or _asks_git(program, to)):
        history.lay(folder, to)


def _asks_git(program: Program, folder: Path) -> bool:
    return bool(program.build) and history.is_asked_for(folder, program.commands)


def store_files(
    program: Program, files: Iterable[folders.SourceFile], store: Store, with_history: bool = False
) -> str:
    with store.staging() as staged:
        copy_folder(program, files, staged, with_history)
        return add_tree(staged, store)


def fetch(program: Program, store: Store, with_history: bool = False) -> StoredTree:
    """With a folder's private files, so for a store that lasts use `store_files`."""
    source = program.source
    if source is None or source.folder:
        files = folders.source_files(program, store.root.parent)
        return StoredTree(tree=store_files(program, files, store, with_history))
    asks = ["history"] * bool(source.git and (with_history or "git" in program.commands))
    key = digest(source.debian, source.sha256, source.git, source.git and revision(source), *asks)
    known = store.get("sources", key, StoredTree)
    if known and store.tree(known.tree):
        return known
    with store.staging() as staged, temporary_folder() as scratch:
        if source.git:
            root, version = _check_out(source, staged)
            if not (with_history or _asks_git(program, root)):
                history.forget(root)
        else:
            archive = _download(source, scratch)
            root, version = unpack(archive, staged), archive.name
        fetched = StoredTree(tree=add_tree(root, store), version=version)
    store.put("sources", key, fetched)
    return fetched


def as_folder(program: Program) -> tuple[Program, str]:
    """A local revision with private files becomes a private folder. Also gives its commit."""
    if not (program.source and is_local(program.source)):
        return program, ""
    root = Path(str(program.source.git))
    tracked = run_tool(["git", "ls-files", "-z"], root, check=False).split("\0")
    private = [n for n in tracked if (root / n).is_file() and folders.is_private(root / n, root)]
    if not private:
        return program, ""
    _, folder, commit = _private_copy(
        str(root.resolve()), revision(program.source).strip(), *private
    )
    source = Source(folder=str(folder), ignored=True)
    return program.model_copy(update={"source": source}), commit


@cache
def _private_copy(git: str, rev: str, *private: str) -> tuple[object, Path, str]:
    """It lasts as long as the first of the three, which is until this process ends."""
    holder = tempfile.TemporaryDirectory(prefix=prefix())
    folder, commit = _check_out(Source(git=git, rev=rev), Path(holder.name, "source"))
    closed = set(map(Path, private))
    # Each process makes its own copy, and the times are in keys.
    time = int(run_tool(["git", "-C", git, "rev-list", "-1", "--timestamp", commit]).split()[0])
    for name in _work_tree(folder):
        os.utime(folder / name, (time, time))
        if name in closed:
            (folder / name).chmod((folder / name).stat().st_mode & 0o700)
    return holder, folder, commit


def add_tree(staged: Path, store: Store) -> str:
    """Stores a source with its modes and times, which the store's copy may not have."""
    states = states_in(staged)
    tree = store.path(name := store.add_tree(staged))
    for path, state in states_in(tree).items():
        if state != states[path]:
            os.utime(tree / path, ns=(states[path].time,) * 2)
            (tree / path).chmod(states[path].mode)
    stored_states.cache_clear()
    return name


def order_of_times(states: Mapping[str, State]) -> list[int]:
    """The rank of each file's time: all that a build can learn from comparing them."""
    times = [states[name].time for name in sorted(states) if states[name].is_file]
    ranks = {time: rank for rank, time in enumerate(sorted(set(times)))}
    return [ranks[time] for time in times]


def _work_tree(folder: Path) -> list[Path]:
    names = (path.relative_to(folder) for path in plain_files(folder))
    return [name for name in names if ".git" not in name.parts]


def is_local(source: Source) -> bool:
    """Whether it is a git repository on this machine, or a folder inside one."""
    return bool(source.git and Path(source.git).is_dir())


def revision(source: Source) -> str:
    """What `rev` stands for now, so that a branch that moved is fetched again."""
    assert source.git and source.rev
    if re.fullmatch(r"[0-9a-f]{7,64}", source.rev):
        return source.rev
    if is_local(source):
        git = ["git", "-C", source.git, "rev-parse"]
        run_tool([*git, "--git-dir"])
        if commit := run_tool([*git, "--verify", "-q", f"{source.rev}^{{commit}}"], check=False):
            return commit
        raise UserError(
            f'the repository at {Path(source.git).resolve()} has no revision "{source.rev}". '
            "If it is a shallow clone, fetch that revision first."
        )
    if not (listed := run_tool(["git", "ls-remote", source.git, source.rev])):
        raise UserError(f'{source.git} has no branch or tag "{source.rev}". Give one, or a commit.')
    return listed


def _check_out(source: Source, folder: Path) -> tuple[Path, str]:
    """The folder that the source names, and the commit."""
    assert source.git and source.rev
    inner = ""
    if is_local(source):
        ask = ["git", "-C", source.git, "rev-parse"]
        commit = run_tool([*ask, f"{revision(source).strip()}^{{commit}}"]).strip()
        inner, up = (
            run_tool([*ask, each]).rstrip("\n") for each in ("--show-prefix", "--show-cdup")
        )
        history.check_out(Path(source.git, up).resolve(), commit, folder)
        if not (folder / inner).is_dir():
            raise UserError(f'the revision "{source.rev}" has no folder {inner}.')
        if inner:
            (folder / ".git").rename(folder / inner / ".git")
    else:
        run_tool(["git", "clone", "--quiet", "--no-checkout", source.git, folder])
        run_tool(["git", "checkout", "--quiet", source.rev, "--"], folder)
        run_tool(["git", "submodule", "update", "--quiet", "--init", "--recursive"], folder)
        commit = run_tool(["git", "rev-parse", "HEAD"], folder).strip()
    # git writes files in no useful order, which would make autotools run again.
    now = folder.stat().st_mtime_ns
    for path in _work_tree(folder):
        os.utime(folder / path, ns=(now, now))
    return folder / inner, commit


def _download(source: Source, scratch: Path) -> Path:
    if source.debian:
        return debian.download(source.debian, scratch)
    assert source.archive and source.sha256
    archive = Path(source.archive)
    if "://" in source.archive:
        archive = scratch / archive.name
        try:
            with (
                urllib.request.urlopen(source.archive, timeout=60) as reply,
                archive.open("wb") as file,
            ):
                shutil.copyfileobj(reply, file)
        except OSError as error:
            raise UserError(f"cannot download {source.archive}: {error}.") from None
    if (found := file_digest(archive)) != source.sha256.lower():
        raise UserError(
            f"{source.archive} has the sha256 {found}, not {source.sha256}. "
            "If you trust the file, put that in the config."
        )
    return archive
