"""Runs commands on the machine of the job itself: users' build commands, and our tools."""

import errno
import fcntl
import json
import os
import platform
import re
import selectors
import shlex
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, TypeVar

from perfloom.core.errors import MissingTool, UserError
from perfloom.core.events import Event, emit, threads
from perfloom.core.records import Value
from perfloom.system.files import file_digest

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
_INHERITED = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "CPPFLAGS", *FLAG_VARIABLES, *_THREAD_VARIABLES)
MESSAGE_BYTES = 2000
# Of a longer log, this much of its start and of its end is kept.
_LOG_BYTES = 2**20
_CPU_FIELDS = ("model name", "Model", "Hardware", "cpu", "CPU part")
_SUPERVISOR = Path(__file__).with_name("command.sh").read_text()
# In a thread of `side_by_side`, `stop` is a socket that closes when the caller gives up.
_worker = threading.local()

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Finished:
    status: int
    # The end of what it printed.
    message: str
    seconds: float
    log: str = ""
    cpu_seconds: float = 0


def environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in _INHERITED}
    return kept | {"LC_ALL": "C"}


def without_environment(text: str) -> str:
    """Puts $NAME for each variable's value, as a failing command may print a token."""
    # Shorter values are ordinary words and numbers.
    names = {value: name for name, value in os.environ.items() if len(value.strip()) >= 8}
    values = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(values, lambda found: f"${names[found[0]]}", text) if names else text


def thread_settings() -> dict[str, str]:
    """The thread counts that the user exported, such as OMP_NUM_THREADS."""
    if _SAVED_THREADS in os.environ:
        return dict(json.loads(os.environ[_SAVED_THREADS]))
    return {name: os.environ[name] for name in _THREAD_VARIABLES if name in os.environ}


def exported_flags() -> dict[str, str]:
    """A packager's flags, which are a part of the project as it is built."""
    return {name: os.environ[name] for name in (*FLAG_VARIABLES, "CPPFLAGS") if name in os.environ}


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
def busy_machine() -> Iterator[None]:
    """Holds off every timing on this machine, in any run, and waits for one that is under way."""
    lock = _open_lock(Path(os.environ.get("PERFLOOM_LOCK", DEFAULT_LOCK)))
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            emit(Event("waiting", "waiting for a timing on this machine to end"))
            fcntl.flock(lock, fcntl.LOCK_SH)
        yield
    finally:
        os.close(lock)


def _open_lock(folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = os.open(folder, os.O_RDONLY)
    except PermissionError:
        raise UserError(
            f"the lock folder {folder} is another user's, and closed to you. Have them run "
            f"perfloom once, or `chmod a+rx {folder}`. Or set PERFLOOM_LOCK to another folder."
        ) from None
    # Whatever our umask, other users must be able to open it.
    if (mode := os.fstat(lock).st_mode) & 0o555 != 0o555:
        with suppress(PermissionError):
            os.fchmod(lock, mode | 0o555)
    return lock


def side_by_side(work: Callable[[Item], Result], items: Iterable[Item], jobs: int) -> list[Result]:
    """Works in threads. An error or Ctrl-C ends the commands that the others are running."""
    going, stop = socket.socketpair()

    def stoppable(item: Item) -> Result:
        _worker.stop = stop
        return work(item)

    with stop, threads(jobs) as pool, going:
        return list(pool.map(stoppable, items))


def run_command(
    command: str,
    folder: Path,
    values: Mapping[str, str],
    timeout: float,
    stdout: IO[bytes] | None = None,
) -> Finished:
    """Runs a user's shell command, and keeps what it printed."""
    link, far_end = socket.socketpair()
    with link, far_end, busy_machine():
        start = time.perf_counter()
        # A pipe, because a full disk would keep its own error message out of a file.
        reading, writing = os.pipe()
        with os.fdopen(reading, "rb", buffering=0) as log:
            with os.fdopen(writing, "wb") as writer, far_end:
                process = subprocess.Popen(
                    ["sh", "-c", _SUPERVISOR, "sh", command],
                    cwd=folder,
                    env=environment() | dict(values),
                    stdin=far_end.fileno(),
                    stdout=stdout or writer,
                    stderr=writer,
                    start_new_session=True,
                )
            try:
                printed = _follow(process, link, log, start + timeout)
                seconds = time.perf_counter() - start
            finally:
                # The supervisor closes its end once nothing of the command is left.
                link.shutdown(socket.SHUT_WR)
                link.recv(1)
                status, cpu_seconds = _wait(process)
    message, whole = (each.decode(errors="replace") for each in (printed[-MESSAGE_BYTES:], printed))
    message = message.strip()
    if status and (is_disk_full(message) or shutil.disk_usage(folder).free < 2**20):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder))
    if status and seconds >= timeout:
        message = f"it took more than {timeout:g} s. Raise `build_timeout` if that is normal."
        whole += f"\n{message}"
    return Finished(status, message, seconds, whole, cpu_seconds)


def _wait(process: subprocess.Popen[bytes]) -> tuple[int, float]:
    if process.returncode is not None:
        return process.returncode, 0
    _, status, used = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return process.returncode, used.ru_utime + used.ru_stime


def _follow(
    process: subprocess.Popen[bytes], link: socket.socket, log: IO[bytes], deadline: float
) -> bytes:
    """The log, once the command has ended or its time is up."""
    printed, stop = bytearray(), getattr(_worker, "stop", None)
    with selectors.DefaultSelector() as selector:
        for each in (link, log, stop) if stop else (link, log):
            selector.register(each, selectors.EVENT_READ)
        while (left := deadline - time.perf_counter()) > 0:
            ready = [key.fileobj for key, _ in selector.select(min(left, 0.25))]
            if stop in ready:
                raise KeyboardInterrupt
            if log in ready:
                # One read empties a pipe.
                printed += (text := log.read(2**20))
                if len(printed) > 3 * _LOG_BYTES:
                    printed[_LOG_BYTES:-_LOG_BYTES] = b"\n[...]\n"
                if not text:
                    selector.unregister(log)
            # The link stays open if the command killed its supervisor, as `kill 0` does.
            if link in ready or (not ready and process.poll() is not None):
                break
    return bytes(printed)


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
    return _version_of(content := tool_digest(path), os.environ["PATH"], *words), content


@cache
def _version_of(content: str, path: str, *words: str) -> str:
    return run_tool([*words, "--version"], check=False)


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
