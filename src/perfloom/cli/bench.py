"""`perfloom bench`: is B faster than A?"""

import itertools
from typing import IO, TYPE_CHECKING, Any

import click

from perfloom.cli import common
from perfloom.core.errors import UserError

if TYPE_CHECKING:
    from perfloom.core.answers import Answer
    from perfloom.engine.shell_bench import Request


class _Bench(common.Command):
    """Lets --revs take several words, which click's options do not."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if "--revs" in args:
            at = args.index("--revs")
            revs = [*itertools.takewhile(lambda word: not word.startswith("-"), args[at + 1 :])]
            args = [*args[:at], *(f"--revs={rev}" for rev in revs), *args[at + 1 + len(revs) :]]
        return super().parse_args(ctx, args)


@click.command("bench", cls=_Bench, short_help="Tell whether B is faster than A.")
@click.argument("commands", nargs=-1, metavar="CMD...")
@click.option(
    "--revs",
    multiple=True,
    metavar="REV REV...",
    help="Run the one CMD in a copy of each of these git revisions. `.` is the working tree, "
    "and A..B is A and each commit up to B.",
)
@click.option("--build", metavar="CMD", help="What builds each of those copies.")
@common.server_options(multiple=True)
@common.threshold_option(
    None, "A change counts only if it is certainly larger than this. Default: 5, or 2 for a server."
)
@click.option(
    "--budget",
    type=common.seconds,
    default="30s",
    metavar="TIME",
    help="The most time to take samples for. Default: 30s.",
)
@click.option(
    "--turns/--no-turns",
    default=None,
    help="Run two at once on one core, and compare their CPU times. Far more precise, but only "
    "for commands that do not disturb each other's files or ports. Default: only for --serve with "
    "--revs.",
)
@click.option(
    "--warmup",
    type=click.IntRange(0, 1000),
    default=1,
    metavar="RUNS",
    help="Runs of each that come first, and do not count. Default: 1.",
)
@common.prepare_option
@common.exit_codes_option
@click.option("--same-output", is_flag=True, help="Each must print what the first prints.")
@common.markdown_option
@common.json_option
def command(
    commands: tuple[str, ...],
    revs: tuple[str, ...],
    serve: tuple[str, ...],
    build: str | None,
    markdown: bool,
    json_file: IO[str] | None,
    **options: Any,
) -> None:
    """Compares the time of shell commands with that of the first.

    They run in shuffled passes, so that a change in the machine's speed falls on all alike. It
    stops as soon as the verdict is sure: better, worse, or the same within the threshold. At the
    end of the budget the verdict is unclear.

    The exit status is 1 if one is worse or fails, 2 if nothing could be compared, and else 0.

    \b
    Examples:
      perfloom bench 'gzip -c big.txt' 'zstd -c big.txt'
      perfloom bench './old in.txt' './new in.txt' --turns --threshold 1 --same-output
      perfloom bench --revs main HEAD --build make './app in.txt' --markdown
      perfloom bench --revs main HEAD --build make --serve './kv -p $PORT' './load.sh $PORT'
      perfloom bench --serve './old -p $PORT' --serve './new -p $PORT' './load.sh $PORT'
    """
    from perfloom.cli.progress import drawing
    from perfloom.engine import shell_bench
    from perfloom.engine.outcome import is_regression

    if revs and not commands:
        revs, commands = revs[:-1], revs[-1:]
    if build and not revs:
        raise UserError("--build is for the copies that --revs makes. Give that too.")
    revs = (*shell_bench.spelled_out(revs),)
    if serve[1:] and (revs or len(commands) != 1):
        raise UserError(
            "Several --serve are compared under one load. Give one command, and no --revs."
        )
    if revs and (len(revs) < 2 or len(commands) != 1):
        raise UserError(
            "Give at least two revisions and one command in quotes, as in: "
            "perfloom bench --revs main HEAD --build make './app in.txt'"
        )
    if not (revs or serve[1:] or commands[1:]) or not all(map(str.strip, commands)):
        raise UserError(
            "Give at least two commands, each in quotes, as in: "
            "perfloom bench './old in.txt' './new in.txt'"
        )
    request = shell_bench.Request(commands, revs, serve, build, **options)
    with drawing("bench") as reader:
        found, subjects = shell_bench.bench(request, reader)
    content: dict[str, object] = {
        "comparisons": _records(request, found),
        "warnings": found.warnings,
    }
    content |= {"profiler": found.profiler} if found.profiler else {}
    common.answer(_markdown(found) if markdown else _text(found, subjects), content, json_file)
    click.get_current_context().exit(int(is_regression(found)))


def _records(request: "Request", found: "Answer") -> list[dict[str, Any]]:
    kept = {"ratio", "low", "high", "verdict", "pairs", "detectable", "in_turns", "reason"}
    kept |= {"subject", "functions"} if request.revs else set()
    key = "rev" if request.revs else "serve" if request.serve[1:] else "command"
    return [
        {"command": request.commands[0]}
        | {key: label}
        | each.model_dump(include=kept)
        | {"time": each.value, "reference_time": each.reference_value}
        for label, each in zip(request.labels[1:], found.comparisons, strict=True)
    ]


def _text(found: "Answer", subjects: dict[str, str]) -> str:
    from perfloom.analysis.phrases import seconds
    from perfloom.analysis.variants import function_lines

    first = found.comparisons[0]
    times = [(first.reference, first.reference_value)]
    times += [(each.variant, each.value) for each in found.comparisons]
    lines = [
        f"{seconds(value) if value else 'failed':>9}  {name}  {subjects.get(name, '')}".rstrip()
        for name, value in times
    ]
    most = max(each.pairs for each in found.comparisons)
    in_turns = any(each.in_turns for each in found.comparisons)
    how = "pairs taking turns" if in_turns else "shuffled passes"
    what = "CPU times in turns" if in_turns else "Median times"
    what = "The server's CPU times" if first.metric == "cpu_time" else what
    lines += [f"{what}. The ratios are from {most:,} {how}, with 95% intervals."] * bool(most)
    warnings = (f"warning: {each}" for each in found.warnings)
    return "\n".join([*lines, *warnings, found.answer, *function_lines(found)])


def _markdown(found: "Answer") -> str:
    from perfloom.cli import markdown

    return "\n\n".join([*markdown.comparisons(found), *markdown.warnings(found)])
