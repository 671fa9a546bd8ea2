"""Reads a repository's history. Nothing here writes to it."""

from dataclasses import dataclass, field
from pathlib import Path

from perfloom.builds.sources import revision
from perfloom.config.programs import Source
from perfloom.core.errors import UserError
from perfloom.system.commands import run_tool


@dataclass
class Commits:
    repository: Path
    _parents: dict[str, list[str]] = field(default_factory=dict)

    def _git(self, *words: str, check: bool = True) -> str:
        return run_tool(["git", "-C", self.repository, *words], check=check).strip()

    def resolve(self, rev: str) -> str:
        if rev.startswith("-"):
            raise UserError(f'"{rev}" is no revision.')
        # It takes anything that looks like a commit's id for one, and `^0` does not.
        try:
            return revision(Source(git=str(self.repository), rev=f"{rev}^0")).strip()
        except UserError as error:
            raise UserError(str(error).replace(f"{rev}^0", rev)) from None

    def subject(self, commit: str) -> str:
        text = self._git("log", "-1", "--no-show-signature", "--format=%s", commit, "--")
        return "".join(each if each.isprintable() else " " for each in text)

    def path(self, first: str, last: str) -> list[str]:
        """From one commit to a later one, by first parents where those lead there."""
        listed = self._git("rev-list", "--ancestry-path", "--parents", f"{first}..{last}")
        parents = {commit: own for commit, *own in map(str.split, listed.splitlines())}
        if not parents:
            raise UserError(self._why_no_path(first, last))
        self._parents |= parents
        found = [last]
        while found[-1] != first:
            found.append(next(p for p in parents[found[-1]] if p in parents or p == first))
        return found[::-1]

    def branches(self, parent: str, merge: str) -> list[list[str]]:
        """A path along each branch that a commit of an earlier `path` merged into that parent."""
        others = (each for each in self._parents.get(merge, []) if each != parent)
        bases = {tip: self._git("merge-base", parent, tip, check=False) for tip in others}
        return [self.path(base, tip) for tip, base in bases.items() if base not in ("", tip)]

    def _why_no_path(self, first: str, last: str) -> str:
        base = self._git("merge-base", first, last, check=False)
        if first == last:
            return f"both revisions are the commit {first[:10]}."
        if base == last:
            return f"{first[:10]} is newer than {last[:10]}. Give the older one first."
        return f"{last[:10]} does not descend from {first[:10]}. " + (
            f"Start from their common ancestor, {base[:10]}."
            if base
            else "If this is a shallow clone, fetch more of its history."
        )
