"""Makes a study of commands as they were typed, which run here or in built copies of revisions."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from perfloom.builds import failures, sources
from perfloom.config.programs import Program, Source
from perfloom.core.errors import UserError
from perfloom.core.events import Event, emit
from perfloom.core.records import Build, digest
from perfloom.study.rows import Proposal
from perfloom.study.trials import DoesNotRun, UnsteadyOutput
from perfloom.study.workspace import Workspace
from perfloom.system.commands import environment, run_command

WORKING_TREE = "."
LONGEST, SECONDS_FOR_A_SERVER = 24 * 3600, 120
# In a run's folder: the link to the revision's built copy, and a server's own copy of that.
_COPY, _FRESH = "copy", "fresh"


@dataclass(frozen=True)
class Shell:
    """Writes a program's commands. Only $PROGRAM, the shell of a typed command, is timed."""

    # A private folder for the store and the copies.
    home: Path
    in_copies: bool
    prepare: str | None = None

    def program(
        self, run: str, serve: str | None, ready: str | None, stop: str | None
    ) -> dict[str, Any]:
        found = {"binary": "/bin/sh", "timeout": LONGEST, **self.commands(run, serve)}
        if re.match(r"\s*\$\{?PROGRAM\b", serve or run) and "PROGRAM" not in os.environ:
            raise UserError("Only `tune` and configs set $PROGRAM. Here, start it by its path.")
        if (ready or stop) and not serve:
            raise UserError("--ready and --stop are for a server. Give --serve too.")
        if serve:
            # A server that never listens must not be waited for all day.
            found["timeout"] = SECONDS_FOR_A_SERVER
        others = {"ready": ready, "stop": stop}
        return found | {key: self._untimed(each) for key, each in others.items() if each}

    def commands(self, run: str, serve: str | None) -> dict[str, str]:
        if not serve:
            return {"run": self._timed(run, self._enter(_COPY))}
        # What a server saves must not be there when it next starts.
        fresh = f"cp -Rp {_COPY}/. {_FRESH}\n" * self.in_copies + self._enter(_FRESH)
        return {"serve": self._timed(serve, fresh), "run": self._untimed(run)}

    def as_typed(self, command: str) -> str:
        return f"{self._variables()}\nsh -c {shlex.quote(command)}"

    def _enter(self, copy: str) -> str:
        return f"cd -P {copy}" if self.in_copies else f"cd {shlex.quote(str(Path.cwd()))}"

    def _untimed(self, command: str) -> str:
        return f"{self._enter(_FRESH)}\n{self.as_typed(command)}"

    def _timed(self, command: str, enter: str) -> str:
        lines = [enter, 'set -- "$PROGRAM"', self._variables()]
        if self.prepare:
            failed = "{ echo '--prepare failed.' >&2; exit 127; }"
            lines.append(f"sh -c {shlex.quote(self.prepare)} >/dev/null || {failed}")
        return "\n".join([*lines, f'"$1" -c {shlex.quote(command)} sh'])

    def _variables(self) -> str:
        """A study's runs get a fixed environment. A command that was typed gets the user's."""
        fixed = environment()
        changed = {name: value for name, value in os.environ.items() if fixed.get(name) != value}
        # The command may itself be perfloom, which would wait for its own timing to end.
        changed |= {"PERFLOOM_LOCK": str(self.home / "lock")}
        changed |= {name: os.environ[name] for name in ("LC_ALL", "PROGRAM") if name in os.environ}
        return "unset LC_ALL PROGRAM; export " + shlex.join(f"{k}={v}" for k, v in changed.items())


class Copies(Workspace):
    """Each variant is a whole built copy of a revision, as nobody has said what a run needs."""

    def __init__(
        self,
        *usual: Any,
        shell: Shell,
        command: str | None,
        revs: Mapping[str, str],
        size: str | None = None,
    ) -> None:
        """`revs` has the revisions that are not their variant's name. `size` is a file to weigh."""
        super().__init__(*usual)
        self._shell, self._command, self._revs, self._size = shell, command, revs, size

    def build(self, proposals: Sequence[Proposal]) -> list[Build]:
        builds = [self._built(str(each.parameters["variant"])) for each in proposals]
        for proposal, build in zip(proposals, builds, strict=True):
            if build.error and proposal.role == "baseline":
                self.forget_failures([proposal])
                name = str(proposal.parameters["variant"])
                raise UserError(f"{shortened(name)} does not build:\n{build.error}")
        return builds

    def forget_failures(self, proposals: Sequence[Proposal]) -> None:
        for each in proposals:
            self.store.discard("builds", digest(each.parameters["variant"]))

    def _built(self, name: str) -> Build:
        # The copies' paths are of one length, which can change a time.
        place = self._shell.home / "copies" / (key := digest(name))[:12]
        known = self.store.get("builds", key, Build)
        if not (known and (known.error or (place.is_dir() and self.store.tree(known.tree)))):
            self.store.put("builds", key, known := self._make(name, place))
        if known.error or not self._size:
            return known
        if not (file := place / self._size).is_file():
            return Build(error=f'the build made no file "{self._size}".')
        return known.model_copy(update={"metrics": {"binary_size": file.stat().st_size}})

    def _make(self, name: str, place: Path) -> Build:
        rev = self._revs.get(name, name)
        source = Source(folder=".") if rev == WORKING_TREE else Source(git=".", rev=rev)
        tree = sources.fetch(Program(source=source), self.store, with_history=True).tree
        shutil.rmtree(place, ignore_errors=True)
        shutil.copytree(self.store.path(tree), place, symlinks=True)
        if self._command:
            emit(Event("began", f"building {shortened(name)}"))
            done = run_command(self._shell.as_typed(self._command), place, {}, LONGEST)
            if done.status:
                shutil.rmtree(place, ignore_errors=True)
                why = failures.explained(done.log, done.message)
                return Build(error=why or f"the build exited with status {done.status}.")
        with self.store.staging() as staged:
            shutil.copytree(self.source, staged, dirs_exist_ok=True)
            (staged / _COPY).symlink_to(place)
            tree = self.store.add_tree(staged)
        return Build(tree=tree, binary=tree)


def shortened(name: str) -> str:
    return name[:10] if len(name) in (40, 64) and name.isalnum() else name


@contextmanager
def in_our_words(first: str, in_copies: bool) -> Iterator[None]:
    """An error's way out is an option here, and no key of a config."""
    try:
        yield
    except UnsteadyOutput as error:
        text = f"the output of {error.name} differs between runs. Leave out --same-output."
    except DoesNotRun as error:
        text = str(error)
        if in_copies:
            text += "\nIt runs in a copy of the revision."
            text += " Give a file that git lacks by its full path."
        elif error.exit_status:
            text += "\nIf that status is no failure, give it with --exit-code."
    except UserError as error:
        text = str(error)
    else:
        return
    raise UserError(reworded(text, first))


def reworded(text: str, first: str) -> str:
    """The command line has no baseline or `series`."""
    text = text.replace(", and change the study's `series`", "").replace("the baseline", first)
    return text.replace("`ready`", "--ready").replace("`stop`", "--stop")
