"""One POSIX shell on a target, here or over ssh, that lasts for a job."""

import re
import shlex
import subprocess
import tarfile
import tempfile
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from perfloom.core.errors import UserError
from perfloom.system.commands import environment
from perfloom.system.temporary import prefix

# ssh keeps the first value that it is given, so the user's options go between these two.
_SSH_FORCED = ("BatchMode=yes", "ControlPersist=no", "RequestTTY=no", "RemoteCommand=none")
_SSH_DEFAULTS = ("ConnectTimeout=10", "ServerAliveInterval=5", "ServerAliveCountMax=3")
# No amount of waiting mends these.
_REFUSALS = re.compile(
    r"Permission denied|Host key verification failed|Bad configuration|Bad port|usage: ssh"
    r"|Too many authentication"
)


class LinkLost(Exception):
    """The target stopped answering. This is never a point's result."""


class Session:
    def __init__(self, host: str | None = None, options: Sequence[str] = ()) -> None:
        self.host = host
        self._token = uuid.uuid4().hex
        # A socket's path must stay under 108 bytes, which $TMPDIR may not.
        self._private = tempfile.TemporaryDirectory(prefix=prefix(), dir="/tmp" if host else None)
        self._errors = Path(self._private.name) / "errors"
        self._transport = ["sh", "-c"]
        if host:
            shared = ("ControlMaster=auto", f"ControlPath={self._private.name}/ssh")
            self._transport = [
                "ssh",
                *(f"-o{option}" for option in (*_SSH_FORCED, *shared)),
                *options,
                *(f"-o{option}" for option in _SSH_DEFAULTS),
                host,
            ]
        self._shell = self._start("exec sh")
        assert self._shell.stdin and self._shell.stdout
        self._input, self._output = self._shell.stdin, self._shell.stdout
        # The runner watches descriptor 3 to learn that we are gone.
        self._send("exec 3<&0; export LC_ALL=C")
        # CUDA would number the GPUs fastest first. nvidia-smi, which describes them, goes by bus.
        self._send("export CUDA_DEVICE_ORDER=PCI_BUS_ID")

    def _start(self, command: str) -> subprocess.Popen[bytes]:
        with self._errors.open("ab") as errors:
            return subprocess.Popen(
                [*self._transport, command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=environment(),
                # It must outlive a kill of our process group, to clean up after the program.
                start_new_session=True,
            )

    def _lost(self) -> Exception:
        with suppress(subprocess.TimeoutExpired):
            self._shell.wait(1)
        message = self._errors.read_text(errors="replace").strip()[-500:]
        if self.host and _REFUSALS.search(message):
            return UserError(
                f"{self.host}: {message}\nperfloom never prompts. Make `ssh {self.host} true` "
                "work without a question, with a key and a known host."
            )
        return LinkLost(message or "the connection closed")

    def _send(self, line: str) -> None:
        with suppress(BrokenPipeError):  # The read that follows reports it.
            self._input.write(line.encode() + b"\n")
            self._input.flush()

    def shell(self, script: str) -> tuple[int, str]:
        """Runs a script in a subshell, and returns its status and all that it printed."""
        self._send(
            f"(eval {shlex.quote(script)}) </dev/null 2>&1; printf '\\n{self._token} %s\\n' $?"
        )
        lines: list[bytes] = []
        while line := self._output.readline():
            if line.startswith(self._token.encode()):
                return int(line.split()[1]), b"".join(lines).decode(errors="replace").strip()
            lines.append(line)
        raise self._lost()

    def require(self, script: str) -> str:
        """Runs a script of ours, which fails only if the target is out of order."""
        status, text = self.shell(f"set -e\n{script}")
        if status > 128:
            raise LinkLost(f"a command was ended by signal {status - 128}")
        if status:
            raise UserError(f"{self.host or 'this machine'}: {text[-1000:]}")
        return text

    def remove_at_exit(self, folder: str) -> None:
        cleanup = shlex.quote(f"cd /; rm -rf {shlex.quote(folder)}")
        self._send(f"trap {cleanup} EXIT; trap exit HUP INT PIPE TERM")

    def put(self, files: Mapping[str, Path], folder: str, follow: bool) -> None:
        """Makes a folder that holds these files, whole or not at all. `follow` is for links."""
        final, partial = shlex.quote(folder), shlex.quote(f"{folder}.part")
        self.require(f"rm -rf {partial}; mkdir -p {partial}")
        if self.host:
            self._send_files(files, folder, follow)
        else:
            for name, path in files.items():
                source = f"{path.resolve()}{'/.' * path.is_dir()}"
                words = ["cp", "-RLp" if follow else "-RPp", source, f"{folder}.part/{name}"]
                self.require(shlex.join(words))
        self.require(f"rm -rf {final}; mv {partial} {final}")

    def _send_files(self, files: Mapping[str, Path], folder: str, follow: bool) -> None:
        partial = shlex.quote(f"{folder}.part")
        # The login shell may be any, so this command is plain.
        copy = self._start(f"tar xof - -C {partial}")
        assert copy.stdin
        with (
            suppress(BrokenPipeError),
            copy,
            tarfile.open(fileobj=copy.stdin, mode="w|", dereference=follow) as tar,
        ):
            for name, path in files.items():
                tar.add(path.resolve(), name)
        if copy.returncode:
            self.shell("true")
            message = self._errors.read_text(errors="replace").strip()[-500:]
            if copy.returncode == 255:
                raise LinkLost(message)
            raise UserError(f"{self.host}: cannot copy to {folder}: {message}")

    def get(self, path: str, scratch: Path) -> Path:
        """A file of the target as a local one, which lasts until the next run."""
        if not self.host:
            return Path(path)
        quoted = shlex.quote(path)
        # If cat fails, only the end of the shell tells that no more will come.
        self._send(f"wc -c <{quoted} && cat {quoted} || exit")
        size = self._output.readline().strip()
        if not size.isdigit():
            raise self._lost()
        copy = scratch / uuid.uuid4().hex
        with copy.open("wb") as file:
            while left := int(size) - file.tell():
                if not file.write(self._output.read(min(left, 2**20))):
                    raise self._lost()
        return copy

    def close(self) -> None:
        with suppress(BrokenPipeError):
            self._input.close()
        try:
            self._shell.wait(10)
        except subprocess.TimeoutExpired:
            self._shell.kill()
            self._shell.wait()
        self._output.close()
        self._private.cleanup()
