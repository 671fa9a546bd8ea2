"""Gives a copy of a source its git history, for a build that asks git for its version.

The copy borrows the objects of the user's repository, and can change nothing there.
"""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from perfloom.builds.data import build_files
from perfloom.system.commands import run_tool

_ASKS = re.compile(
    rb"(?i)\bgit\b.{0,60}\b(describe|rev-parse|rev-list|log|show)\b|GIT_EXECUTABLE|vcs_tag"
    rb"|\.git/HEAD"
)
# Marks a repository that was made here.
_MARK = "borrowed"


def is_asked_for(folder: Path, commands: str) -> bool:
    return bool(_ASKS.search(commands.encode())) or any(map(_ASKS.search, build_files(folder)))


def is_tracked(folder: Path) -> bool:
    listing = ["git", "ls-tree", "HEAD"]
    return bool(shutil.which("git") and run_tool(listing, folder, check=False))


def lay(repository: Path, folder: Path) -> None:
    """For a copy of a work tree, with its submodules."""
    _borrow(repository, "HEAD", folder)
    for name, _ in _submodules(folder):
        if (repository / name / ".git").exists() and (folder / name).is_dir():
            lay(repository / name, folder / name)


def check_out(repository: Path, commit: str, folder: Path) -> None:
    """A submodule is fetched only if the repository lacks its commit."""
    _borrow(repository, commit, folder)
    run_tool(["git", "checkout-index", "--all"], folder)
    modules = [head.parent for head in _git_folder(repository).glob("modules/**/HEAD")]
    for name, wanted in _submodules(folder):
        places = (at for at in (repository / name, *modules) if at.is_dir())
        if found := next((at for at in places if _commit(at, wanted)), None):
            check_out(found, wanted, folder / name)
        else:
            # A relative address counts from the repository's own.
            url = _ask(repository, "config", "remote.origin.url")
            git = ["git", "-c", f"remote.origin.url={url or repository}"]
            run_tool([*git, "submodule", "update", "-q", "--init", "--recursive", name], folder)


def forget(folder: Path) -> None:
    for path in [*folder.rglob(".git")]:
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def _borrow(repository: Path, rev: str, folder: Path) -> None:
    """The same commit and tags always give the same files."""
    theirs, own = _git_folder(repository), folder / ".git"
    if (theirs / _MARK).exists():
        # That one is temporary, and the repository that it borrows from is not.
        shutil.copytree(theirs, own)
        return
    commit = _commit(repository, rev)
    kind = ["--object-format=sha256"] * (len(commit) == 64)
    run_tool(["git", "init", "--quiet", "--template=", *kind, folder])
    tags = _ask(repository, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
    (own / "packed-refs").write_text(tags and f"{tags}\n")
    (own / "objects/info/alternates").write_bytes(os.fsencode(theirs / "objects") + b"\n")
    (own / "HEAD").write_text(f"{commit}\n")
    (own / _MARK).touch()
    if (theirs / "shallow").exists():
        shutil.copy(theirs / "shallow", own)
    run_tool(["git", "read-tree", "HEAD"], folder)
    for path in own.rglob("*"):
        os.utime(path, (0, 0))


def _ask(repository: Path, *words: str) -> str:
    # git's own folder of a submodule that was removed still names its work tree.
    is_bare = (repository / "objects/info").is_dir() and (repository / "HEAD").is_file()
    git = ["git", *["--git-dir=.", "--work-tree=."] * is_bare]
    return run_tool([*git, *words], repository, check=False).removesuffix("\n")


def _commit(repository: Path, rev: str) -> str:
    return _ask(repository, "rev-parse", "--verify", "--quiet", f"{rev}^{{commit}}")


def _git_folder(repository: Path) -> Path:
    return (repository / _ask(repository, "rev-parse", "--git-common-dir")).resolve()


def _submodules(folder: Path) -> Iterator[tuple[str, str]]:
    """Each with its commit."""
    for entry in run_tool(["git", "ls-files", "-z", "--stage"], folder).split("\0"):
        if found := re.fullmatch(r"160000 (\w+) \d\t(.*)", entry, re.S):
            yield found[2], found[1]
