"""One machine of a target, made ready to run programs, and reconnected when its link drops."""

import shlex
import shutil
import threading
import time
import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from elftools.elf.elffile import ELFFile
from pydantic import BaseModel

from perfloom.config.machines import Target
from perfloom.config.model import Plan
from perfloom.core.errors import MissingTool, UserError
from perfloom.core.events import Event, emit
from perfloom.core.records import Value, digest
from perfloom.measure.inspection import OLD_DRIVER, describe, machine_key
from perfloom.measure.session import LinkLost, Session
from perfloom.measure.tools import RUNNER, compiled
from perfloom.store.entries import Store, tree_digest
from perfloom.system import serving, temporary
from perfloom.system.commands import local_cpu
from perfloom.system.files import states_in

T = TypeVar("T")


# The seconds for which a board is waited for while others of its pool can take its runs.
_PATIENCE_IN_A_POOL = 5
# A board keeps no spare builds once it has less room than so many bytes and copies of the next.
_RESERVE, _COPIES = 2**24, 4


class Unreachable(UserError):
    pass


class Seen(BaseModel):
    """A machine as it was when it last answered."""

    key: str
    facts: dict[str, Value]


def seen_as(host: str | None, target: Target, facts: dict[str, Value]) -> Seen:
    return Seen(key=machine_key([host, *target.ssh_options] if host else [], facts), facts=facts)


def last_seen(target: Target, store: Store) -> list[Seen]:
    """All of a target's boards, or none."""
    hosts = dict.fromkeys(target.ssh)
    found = [store.get("boards", digest(host, target.ssh_options), Seen) for host in hosts]
    return [each for each in found if each] if all(found) else []


def answers(host: str, target: Target) -> bool:
    """Tries once."""
    if not shutil.which("ssh"):
        return False
    with closing(Session(host, target.ssh_options)) as session:
        try:
            session.shell("true")
        except LinkLost:
            return False
    return True


class Machine:
    """A board or, where `host` is None, the machine of the job itself."""

    session: Session
    facts: dict[str, Value]
    # This job's scratch folder on the machine.
    scratch: str
    runner: str
    server_tool: str

    def __init__(
        self, plan: Plan, store: Store, host: str | None, is_last: Callable[[], bool] = lambda: True
    ) -> None:
        """`is_last` tells whether no other board is left to take its runs."""
        self.plan, self.store, self.host, self._is_last = plan, store, host, is_last
        # A pool's other threads come here too, as when their board is lost.
        self._busy = threading.RLock()
        # The bytes that its disk had left after the latest run.
        self.free: int | None = None
        self._builds: list[str] = []
        self._connected = self._closed = False
        self._copied: set[str] = set()
        try:
            self.retrying(lambda: None)
        except BaseException:
            self.close()
            raise
        seen = seen_as(host, plan.target, self.facts)
        self.key, self.name = seen.key, str(self.facts["name"])
        if host:
            store.put("boards", digest(host, plan.target.ssh_options), seen)

    def retrying(self, action: Callable[[], T]) -> T:
        """Does something on the machine, again from its start if the link drops."""
        since = None
        while True:
            if self._closed:
                # A thread that outlives an interrupted step must not connect again and go on.
                raise KeyboardInterrupt
            try:
                return self._connected_for(action)
            except LinkLost as error:
                patience = self.plan.target.retry if self.host else 0
                patience = patience if self._is_last() else min(patience, _PATIENCE_IN_A_POOL)
                if since is None:
                    since = time.monotonic()
                    if patience:
                        text = f"{self.host}: {error}. Retrying for {patience:g} s."
                        emit(Event("warning", text))
                if time.monotonic() >= since + patience:
                    raise Unreachable(
                        f"{self.host or 'the local shell'} cannot be reached: {error}\n"
                        "Finished samples are kept, and the same command resumes."
                    ) from None
                time.sleep(1)

    def _connected_for(self, action: Callable[[], T]) -> T:
        with self._busy:
            try:
                if not self._connected:
                    self._connect()
                return action()
            except LinkLost:
                self._disconnect()
                raise

    def _connect(self) -> None:
        target = self.plan.target
        if self.host and not shutil.which("ssh"):
            raise MissingTool('"ssh" is not on the PATH. Install the OpenSSH client.')
        self.session = Session(self.host, target.ssh_options)
        self._connected = True
        self._copied.clear()
        self.session.shell("true")  # Takes whatever the login printed.
        self.facts = describe(self.session, target.cores)
        if self.plan.needs_gpu and OLD_DRIVER in self.facts:
            raise MissingTool(
                f"{self.facts['name']} has NVIDIA's driver {self.facts[OLD_DRIVER]}, which does "
                "not tell a GPU's architecture. Install driver 520 or newer, as for CUDA 11.8."
            )
        base = shlex.quote(target.workdir) if target.workdir else '"${TMPDIR:-/tmp}"'
        if not (self.host or target.workdir) and self.plan.most("nodes") > 1:
            # The other nodes see only shared file systems, and the store is on one.
            base = shlex.quote(str(self.store.staging_folder))
        # A board keeps a study's files from job to job. Elsewhere copies are cheap.
        study = digest(str(self.store.root), self.plan.name, self.host)
        name = f"perfloom-{study[:16]}" if self.host else temporary.prefix() + uuid.uuid4().hex[:8]
        self.home = self.session.require(
            f"mkdir -p {base}; cd {base}; mkdir -p -m 700 {name}; chmod 700 {name}; cd {name}; pwd"
        )
        self.scratch = f"{self.home}/job-{uuid.uuid4().hex[:8]}"
        self.session.remove_at_exit(self.scratch if self.host else self.home)
        self.session.require(f"mkdir -p {shlex.quote(self.scratch)}/bin")
        self.runner = self._install_runner()
        if self.plan.program.serve:
            tool = self.compile([serving.SOURCE], static=bool(self.host))
            self.server_tool = f"{self.put({'perfloom-serve': tool})}/perfloom-serve"

    def _install_runner(self) -> str:
        binary = self.compile([RUNNER], static=bool(self.host))
        runner = f"{self.put({'runner': binary})}/runner"
        status, text = self.session.shell(shlex.quote(runner))
        if status and "Permission denied" in text:
            raise UserError(
                f"{self.facts['name']} does not let programs run from {self.home}. "
                "Set the target's `workdir` to a folder that is not mounted noexec."
            )
        if status:
            with binary.open("rb") as file:
                raise UserError(self.wrong_architecture(ELFFile(file).get_machine_arch()))
        return runner

    def wrong_architecture(self, built_for: str | None) -> str:
        return (
            f"the binary is for the wrong architecture: it is built for {built_for}, and "
            f"{self.facts['name']} is {self.facts['architecture']}. Give the study a `toolchain` "
            "for that machine, or its target an `emulator`."
        )

    def compile(self, sources: Sequence[Path], *words: str, static: bool = False) -> Path:
        """Builds a C tool of ours that runs on the machine itself, outside any emulator."""
        toolchain = self.plan.toolchain
        alike = local_cpu().split()[0] == self.facts["architecture"]
        compiler = "cc" if alike and shutil.which("cc") else f"{toolchain.cc} {toolchain.flags}"
        return compiled(compiler, self.store, sources, *words, static=static)

    def put(
        self, files: Mapping[str, Path], content: str | None = None, follow: bool = False
    ) -> str:
        """The machine's folder with these files, which are copied once for each content."""
        content = content or digest({name: tree_digest(path) for name, path in files.items()})
        folder = f"{self.home}/{content[:32]}"
        if folder not in self._copied:
            if self.session.shell(f"test -d {shlex.quote(folder)}")[0]:
                self.session.put(files, folder, follow)
                if self.host:
                    # Else the board writes them to its card during a timing, or never, if it
                    # loses power.
                    self.session.shell("sync")
            self._copied.add(folder)
        return folder

    def put_build(self, tree: str) -> str:
        """Where the disk is nearly full, it first removes all but the build that ran last."""
        path, builds = self.store.path(tree), self._builds
        if self.host and self.free is not None and tree not in builds and builds[:-1]:
            size = sum(each.size for each in states_in(path).values()) if path.is_dir() else 0
            if self.free < _RESERVE + _COPIES * size:
                self.remove(builds[:-1])
        builds[:] = [*(each for each in builds if each != tree), tree]
        return self.put({".": path}, tree)

    def has(self, tool: str) -> bool:
        return not self.retrying(lambda: self.session.shell(f"command -v {shlex.quote(tool)}"))[0]

    def remove(self, contents: Collection[str] | None) -> None:
        """Removes what `put` copied of these contents, or with None all of the study's files."""
        folders = [f"{self.home}/{content[:32]}" for content in contents or ()]
        self._copied.difference_update(folders)
        self._builds[:] = [each for each in self._builds if each not in (contents or ())]
        doomed = shlex.join([self.home] if contents is None else folders)
        self.retrying(lambda: self.session.shell(f"rm -rf {doomed}"))

    def close(self) -> None:
        self._closed = True
        self._disconnect()

    def _disconnect(self) -> None:
        if self._connected:
            self._connected = False
            self.session.close()
