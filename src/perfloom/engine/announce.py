"""The start and the end of a run: one run a folder, and the answers or the errors."""

import json
import textwrap
from pathlib import Path

from filelock import FileLock, Timeout

from perfloom.answers import Answer, read_answer
from perfloom.config.model import Config
from perfloom.errors import UserError
from perfloom.records import Value


def start(config: Config) -> FileLock:
    """The lock lasts while the caller keeps it, and ends with the process, however that ends."""
    results = Path(config.results)
    results.mkdir(parents=True, exist_ok=True)
    lock = FileLock(results / ".lock", blocking=False, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(
            f"Another run is using {results.absolute()}. Wait for it, or set `results` to "
            "another folder."
        ) from None
    for log in results.glob("logs/**/*.log"):
        if log.stat().st_size:
            log.unlink()
    return lock


def answers(config: Config, since: float = 0) -> str:
    """After a failure, only files written `since` the start are known to be of this config."""

    def is_current(path: Path) -> bool:
        return path.exists() and path.stat().st_mtime >= since

    results = Path(config.results)
    lines = []
    for name in config.studies:
        if is_current(config.folder(name) / "best.json"):
            lines += _study_lines(name, read_answer(config.folder(name)))
        elif is_current(path := config.folder(name) / "progress.json"):
            lines += (_unfinished(name, best) for best in json.loads(path.read_bytes())["best"][:8])
    for name in config.models:
        if is_current(path := results / "models" / name / "model.json"):
            model = json.loads(path.read_bytes())
            cautions = [" ".join(each.values()) for each in model["warnings"]]
            lines += _lines(f"model {name}", model["answer"].splitlines(), cautions)
    if is_current(results / "report.html"):
        lines.append(f"Report: {(results / 'report.html').absolute()}")
    return "\n".join(["", *lines])


def _unfinished(name: str, best: dict[str, Value]) -> str:
    shown = (f"{k}={v:.4g}" if isinstance(v, float) else f"{k}={v}" for k, v in best.items())
    return f"{name}: unfinished, and the same command goes on. Unconfirmed best: {', '.join(shown)}"


def _study_lines(name: str, found: Answer) -> list[str]:
    groups = [each.answer for each in found.groups if each.answer and found.origin != "imported"]
    return _lines(name, [*found.answer.splitlines(), *groups], found.warnings)


def _lines(name: str, answer: list[str], warnings: list[str]) -> list[str]:
    more = [*answer[1:], *(f"warning: {textwrap.shorten(text, 300)}" for text in warnings)]
    return [f"{name}: {answer[0]}", *(f"    {line}" for line in more)]


def failed(config: Config) -> list[str]:
    """The measured studies in which no point gave a result."""
    done = (name for name in config.plans if (config.folder(name) / "best.json").exists())
    return [name for name in done if read_answer(config.folder(name)).verdict == "failed"]


def errors(config: Config) -> str:
    """Repeats the jobs' messages, which Snakemake's own have pushed off the screen."""
    logs = sorted(Path(config.results).glob("logs/**/*.log"))
    return "\n" + "".join(log.read_text(encoding="utf-8") for log in logs)
