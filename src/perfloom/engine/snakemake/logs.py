"""The jobs' logs. Each is empty, or holds its job's error."""

from pathlib import Path

from perfloom.config.model import Config
from perfloom.engine.ownership import has_content
from perfloom.engine.steps import steps, subject
from perfloom.system.files import begins_with


def foreign(config: Config) -> list[Path]:
    """The user's files that have a log's name."""
    starts = {config.paths.log(*step): f"{subject(step)}: ".encode() for step in steps(config)}
    others = [path for path, start in starts.items() if not begins_with(path, start)]
    return [*filter(has_content, [*others, config.paths.log("remember")])]


def clear(config: Config) -> None:
    for log in _with_errors(config):
        log.unlink()


def errors(config: Config) -> str:
    """Repeats the jobs' messages, which Snakemake's own have pushed off the screen."""
    return "\n" + "".join(log.read_text(encoding="utf-8") for log in _with_errors(config))


def _with_errors(config: Config) -> list[Path]:
    logs = {config.paths.log(*step) for step in steps(config)}
    for name in (name for name, plan in config.plans.items() if plan.budget):
        # A cluster's jobs for its rounds, whose number no config tells.
        named = [("propose", "[0-9]*"), ("build", "[0-9]*.[0-9]*"), ("measure", "[0-9]*.[0-9]*")]
        for pattern in (config.paths.log(rule, name, each) for rule, each in named):
            found = pattern.parent.glob(pattern.name)
            logs |= {log for log in found if begins_with(log, f"studies.{name}: ".encode())}
    return sorted(filter(has_content, logs))
