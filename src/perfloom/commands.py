"""Runs commands on the machine of the job itself: users' build commands, and our tools."""

import errno
import fcntl
import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO

from perfloom.errors import MissingTool, UserError
from perfloom.events import Event, emit
from perfloom.records import Value
from perfloom.store import file_digest

# A folder, because any user can lock one without the right to write to it.
DEFAULT_LOCK = "/tmp/perfloom.lock"
FLAG_VARIABLES = ("CFLAGS", "CXXFLAGS", "FFLAGS", "FCFLAGS", "LDFLAGS")
# Snakemake sets these for each job, over the user's own.
_THREAD_VARIABLES = (
    *("OMP_NUM_THREADS", "GOTO_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"),
    *("VECLIB_MAXIMUM_THREADS", "NUMEXPR_NUM_THREADS"),
)
_SAVED_THREADS = "PERFLOOM_THREAD_SETTINGS"
# These would make results depend, unseen, on how the run was started.
_INHERITED = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", *FLAG_VARIABLES, *_THREAD_VARIABLES)
MESSAGE_BYTES = 2000
_CPU_FIELDS = ("model name", "Model", "Hardware", "cpu", "CPU part")


@dataclass(frozen=True)
class Finished:
    status: int
    message: str
    seconds: float


def environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in _INHERITED}
    return kept | {"LC_ALL": "C"}


def thread_settings() -> dict[str, str]:
    """The thread counts that the user exported, such as OMP_NUM_THREADS."""
    if _SAVED_THREADS in os.environ:
        return dict(json.loads(os.environ[_SAVED_THREADS]))
    return {name: os.environ[name] for name in _THREAD_VARIABLES if name in os.environ}


def save_thread_settings() -> None:
    """Hands them down to Snakemake's jobs."""
    os.environ[_SAVED_THREADS] = json.dumps(thread_settings())


def run_variables(parameters: Mapping[str, Value]) -> dict[str, str]:
    """What a run is told, and so a part of its samples' key."""
    exported = thread_settings()
    if "threads" in parameters:
        exported.pop("OMP_NUM_THREADS", None)
    return exported | variables(parameters)


def variables(parameters: Mapping[str, Value]) -> dict[str, str]:
    return {
        name: str(int(value) if isinstance(value, bool) else value)
        for name, value in parameters.items()
    }


@contextmanager
def busy_machine() -> Iterator[int]:
    """Holds off every timing on this machine, in any run, and waits for one that is under way."""
    folder = Path(os.environ.get("PERFLOOM_LOCK", DEFAULT_LOCK))
    folder.mkdir(exist_ok=True)
    lock = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            emit(Event("waiting", "waiting for a timing on this machine to end"))
            fcntl.flock(lock, fcntl.LOCK_SH)
        yield lock
    finally:
        os.close(lock)


def run_command(
    command: str,
    folder: Path,
    values: Mapping[str, str],
    timeout: float,
    stdout: IO[bytes] | None = None,
) -> Finished:
    """Runs a user's shell command, and keeps the end of what it printed."""
    with tempfile.TemporaryFile() as log, busy_machine() as lock:
        start = time.perf_counter()
        status = subprocess.call(
            # `timeout` kills the whole process group, even if this job is killed first. The
            # command shares the lock for the same reason.
            ["timeout", "-s", "KILL", str(timeout), "sh", "-euc", command],
            cwd=folder,
            env=environment() | dict(values),
            stdin=subprocess.DEVNULL,
            stdout=stdout or log,
            stderr=log,
            pass_fds=[lock],
        )
        seconds = time.perf_counter() - start
        log.seek(max(0, log.seek(0, os.SEEK_END) - MESSAGE_BYTES))
        message = log.read().decode(errors="replace").strip()
    if status and (is_disk_full(message) or shutil.disk_usage(folder).free < 2**20):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder))
    if status and seconds >= timeout:
        message = f"it took more than {timeout:g} s. Raise `build_timeout` if that is normal."
    return Finished(status, message, seconds)


def is_disk_full(message: str) -> bool:
    return any(os.strerror(code) in message for code in (errno.ENOSPC, errno.EDQUOT))


def run_tool(words: Sequence[str | Path], folder: Path | None = None, check: bool = True) -> str:
    """Runs a tool without a shell or a prompt, and returns its standard output."""
    if not shutil.which(words[0]):
        raise MissingTool(f'"{words[0]}" is not on the PATH. Install it, or load its module.')
    done = subprocess.run(
        words,
        cwd=folder,
        env=environment() | {"GIT_TERMINAL_PROMPT": "0"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if check and done.returncode:
        raise UserError(f"{words[0]} failed:\n{done.stderr.strip()[-MESSAGE_BYTES:]}")
    return done.stdout


def identity(compiler: str) -> tuple[str, str] | None:
    """The compiler's version text and the hash of its driver, or None if it is not installed."""
    words = shlex.split(compiler)
    if not (path := shutil.which(words[0])):
        return None
    return run_tool([*words, "--version"], check=False), tool_digest(path)


def tool_digest(path: str) -> str:
    """Every step asks for those of the same large files."""
    state = Path(path).stat()
    return _digest_at(path, state.st_size, state.st_mtime_ns, state.st_ctime_ns)


@cache
def _digest_at(path: str, *state: int) -> str:
    return file_digest(Path(path))


def cpu_name(cpuinfo: str) -> str:
    """Every kind of core and the board's name, as ARM kernels spread them over several fields."""
    found = {
        field: dict.fromkeys(re.findall(rf"(?m)^{field}\s*:\s*(.+)", cpuinfo))
        for field in _CPU_FIELDS
    }
    return ", ".join(name for names in found.values() for name in names) or "unknown"


@cache
def local_cpu() -> str:
    return f"{platform.machine()} {cpu_name(Path('/proc/cpuinfo').read_text())}"
