"""`perfloom tune`: a faster build of the project in this folder, with no config to write."""

import itertools
import re
import shlex
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import click

from perfloom.cli.common import (
    CONFIG,
    Workflow,
    checked_command,
    cores,
    json_option,
    print_answers,
    seconds,
    server_options,
)
from perfloom.core.errors import UserError
from perfloom.system.files import begins_with

_INPUT = click.Path(exists=True)
_HEADER = "# Written by `perfloom tune`. `perfloom run {}` runs it again.\n"


def _budget(text: str) -> str | float:
    """As the config should show it."""
    try:
        amount = seconds(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    if amount <= 0:
        raise click.BadParameter("it must be longer than 0, as in 90s or 5m.")
    return amount if text[-1].isdigit() else text


def _counts(_context: click.Context, _option: click.Parameter, text: str | None) -> object:
    if text is None:
        return None
    if not re.fullmatch(r"\s*[1-9]\d{0,6}([\s,;]+[1-9]\d{0,6})*[\s,;]*", text):
        raise click.BadParameter("give whole numbers from 1 up, as in 4 or 1,2,4.")
    counts = [*map(int, re.findall(r"\d+", text))]
    return counts if counts[1:] else counts[0]


@click.command("tune", cls=Workflow, short_help="Find a faster build of this project.")
@click.option(
    "--build", metavar="CMD", help="The project's own build command. Default: the usual one."
)
@click.option("--binary", metavar="PATH", help="The program that it makes. Default: the likeliest.")
@click.option(
    "--run",
    callback=lambda _context, _option, text: text and checked_command(text),
    metavar="CMD",
    help="How to run it, in single quotes. $PROGRAM is the binary and $DATASET an input. "
    "Default: '$PROGRAM $DATASET'.",
)
@server_options()
@click.option("--train", multiple=True, type=_INPUT, help="An input to make profiles from.")
@click.option("--dataset", multiple=True, type=_INPUT, help="An input to rank the builds on.")
@click.option("--hold-out", multiple=True, type=_INPUT, help="An input for the winner alone.")
@click.option(
    "--budget",
    default="5m",
    callback=lambda _context, _option, text: _budget(text),
    metavar="TIME",
    help="The wall time to aim for. One round and its confirmation are always done. Default: 5m.",
)
@click.option("--test", metavar="CMD", help="The project's tests, which a winner must pass.")
@click.option(
    "--cpu",
    metavar="NAME",
    help="The CPUs that the winner must run on: as-built (the default), native, or a name such as "
    "x86-64-v3.",
)
@click.option("--setup", metavar="CMD", help="What comes once before it, such as ./configure.")
@click.option(
    "--toolchain",
    multiple=True,
    metavar="COMPILER",
    help="Such as gcc, clang-22 or mpi. Default: every GCC and Clang that is installed. The first "
    "builds the baseline.",
)
@click.option("--size", is_flag=True, help="Look for the smallest code, not the fastest.")
@click.option(
    "--check",
    type=click.Choice(["stdout", "exit"]),
    help="What must equal the baseline's, besides the exit status. Default: the standard output "
    "and the files that a run writes.",
)
@click.option(
    "--tolerance",
    type=click.FloatRange(0, min_open=True),
    metavar="NUMBER",
    help="How far numbers in the output may be from the baseline's, such as 1e-6: relatively, or "
    "absolutely where they are below 1.",
)
@click.option(
    "--ranks",
    callback=_counts,
    metavar="N[,N…]",
    help="MPI ranks to start it with. Several are tuned, and the first is the baseline's.",
)
@click.option("--threads", callback=_counts, metavar="N[,N…]", help="OpenMP threads, likewise.")
@json_option
def command(json_file: IO[str] | None, **given: Any) -> None:
    """Tunes the project in this folder: compilers, LTO, profiles, the heap, layout and flags.

    The folder is copied, and its own files stay as they are. The gain is over the project as it is
    built today, and is confirmed on fresh runs. The config is saved as perfloom.yaml, or as
    perfloom-2.yaml if that holds another, and the results go into results/. Inputs may be repeated.
    It stops when nothing more is likely to pay.
    Ctrl-C ends the search sooner, and confirms the best so far.

    Without --build it proposes the build, the program and the tests that it sees in a make, CMake,
    Meson or autotools project, and asks how to run the program.

    \b
    Examples:
      perfloom tune
      perfloom tune --build "make linux" --binary src/lua --train a.lua --dataset b.lua
      perfloom tune --setup "cmake -B out" --build "cmake --build out" --binary out/app \\
          --run '$PROGRAM --level 9 < $DATASET' --dataset in.txt --budget 10m
      perfloom tune --build make --binary kv --serve '$PROGRAM -p $PORT' --run './load.sh $PORT'
    """
    from perfloom.builds.project_tests import find_tests, offer_of_tests
    from perfloom.cli import proposal
    from perfloom.cli.progress import Progress
    from perfloom.engine import driver, outcome
    from perfloom.engine.preflight import checked_config

    if given["serve"] and not given["run"]:
        raise UserError("--serve: give the server's load too, as in --run './client $PORT'.")
    if not (given["build"] and given["binary"]):
        given = proposal.completed(given)
    raw, began = config_of(**given), time.time()
    config = checked_config(raw)
    ((name, plan),) = config.plans.items()
    click.echo(f"{name}: the config is {_save(raw)}", err=True)
    if given["test"] is None and (tests := find_tests(Path(), given["setup"], given["build"])):
        click.echo(f"{name}: {offer_of_tests(tests)}", err=True)
    try:
        with Progress() as progress:
            driver.drive(
                raw, [], cores(), lambda study: progress.reader(study, plan.budget), hurries=True
            )
    finally:
        print_answers(config.paths, [name], [], json_file, began)
    if outcome.failed(config):
        raise UserError(f"No point gave a result in: {name}")


def config_of(
    build: str,
    binary: str,
    run: str | None,
    serve: str | None,
    ready: str | None,
    stop: str | None,
    train: tuple[str, ...],
    dataset: tuple[str, ...],
    hold_out: tuple[str, ...],
    budget: str | float,
    test: str | None,
    cpu: str | None,
    setup: str | None,
    toolchain: tuple[str, ...],
    size: bool,
    check: str | None,
    tolerance: float | None,
    ranks: int | list[int] | None,
    threads: int | list[int] | None,
) -> dict[str, Any]:
    from perfloom.builds.projects import study_name
    from perfloom.builds.toolchains.installed import installed_toolchains

    inputs = list(dict.fromkeys([*train, *dataset, *hold_out]))
    short = [Path(path).name for path in inputs]
    names = dict(zip(inputs, short if len({*short}) == len(inputs) else inputs, strict=True))
    run = "$PROGRAM" + " $DATASET" * bool(inputs) if run is None else run
    files = _files_named("\n".join(filter(None, [serve, ready, stop, run])), binary)
    # A script of the project's may start the program and read the input.
    if not any(begins_with(Path(name), b"#!") or name.endswith((".sh", ".py")) for name in files):
        _check_run(run, serve, binary, bool(inputs))
    program = {"source": ".", "setup": setup, "build": build, "binary": str(Path(binary))}
    program |= {
        "serve": serve,
        "ready": ready,
        "stop": stop,
        "run": run,
        "check": check,
        "test": test,
    }
    if tolerance and check:
        raise UserError("--tolerance compares the output and the files. Leave --check out.")
    if ranks and re.search(r"\b(mpirun|mpiexec|srun)\b", run) and "ranks" not in run:
        raise UserError("--ranks: `--run` has a launcher of its own. Remove it, or give it $ranks.")
    more: dict[str, object] = {"check": {"tolerance": tolerance}} if tolerance else {}
    more |= {"files": files, "datasets": {n: path for path, n in names.items()}}
    name = study_name(binary)
    study = {"kind": "flags", "program": name, "baseline": "as-built"}
    keys = {
        "toolchain": [*toolchain] or installed_toolchains(),
        "train": not size and ([names[path] for path in train] or True),
        "datasets": [names[path] for path in dataset],
        "hold_out": [names[path] for path in hold_out],
        "minimize": size and "code_size",
        "budget": budget,
        "cpu": cpu,
        "parameters": {name: n for name, n in {"ranks": ranks, "threads": threads}.items() if n},
    }
    return {
        "programs": {name: {key: value for key, value in (program | more).items() if value}},
        "studies": {name: study | {key: value for key, value in keys.items() if value}},
    }


def _check_run(run: str, serve: str | None, binary: str, has_inputs: bool) -> None:
    option, start = ("--serve", serve) if serve else ("--run", run)
    if not (re.search(r"\$\{?PROGRAM\b", start) or str(Path(binary)) in start):
        raise UserError(
            f'{option}: "{start}" never starts the program. Write $PROGRAM for it, and put the '
            "command in single quotes, or your shell replaces that word first."
        )
    if has_inputs != bool(re.search(r"\$\{?DATASET\b", f"{serve} {run}")):
        raise UserError(
            "--run: it never reads the inputs. Write $DATASET where it takes one."
            if has_inputs
            else "--run: it uses $DATASET. Give an input with --dataset."
        )


def _files_named(run: str, binary: str) -> list[str]:
    """A run has a folder of its own, which needs the project's files that its command names."""
    parts = run.split()
    # A shell also takes a quotation mark in a comment.
    with suppress(ValueError):
        parts = shlex.split(run)
    words = {word for part in parts for word in re.split(r"[<=;|&]", part) if word}
    written = set(re.findall(r">\s*(\S+)", run))
    paths = (Path(word) for word in words - written if len(word) < 255)
    inner = (p for p in paths if p.parts and not p.is_absolute() and ".." not in p.parts)
    return sorted(str(path) for path in inner if path.exists() and path != Path(binary))


def _save(raw: dict[str, Any]) -> Path:
    """Never over another config, which the user may have edited."""
    import yaml

    body = yaml.safe_dump(raw, sort_keys=False, allow_unicode=True, default_flow_style=None)
    paths = (CONFIG.with_stem(f"{CONFIG.stem}-{number}") for number in itertools.count(2))
    path = next(
        each
        for each in itertools.chain([CONFIG], paths)
        if not each.exists() or each.read_bytes().endswith(body.encode())
    )
    if not path.exists():
        path.write_text(_HEADER.format(path) + body, encoding="utf-8")
    return path
