"""`perfloom bench`: is B faster than A?"""

import itertools
from typing import IO, TYPE_CHECKING, Any

import click

from perfloom.cli import common
from perfloom.core.errors import UserError

if TYPE_CHECKING:
    from perfloom.core.answers import Answer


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
    help="Run the one CMD in a copy of each of these git revisions. `.` is the working tree.",
)
@click.option("--build", metavar="CMD", help="What builds each of those copies.")
@common.threshold_option
@click.option(
    "--budget",
    type=common.seconds,
    default="30s",
    metavar="TIME",
    help="The most time to take samples for. Default: 30s.",
)
@click.option(
    "--turns",
    is_flag=True,
    help="Run two at once on one core, and compare their CPU times. Far more precise, but only "
    "for commands that do not disturb each other's files or ports.",
)
@click.option(
    "--warmup",
    type=click.IntRange(0, 1000),
    default=1,
    metavar="RUNS",
    help="Runs of each that come first, and do not count. Default: 1.",
)
@click.option("--prepare", metavar="CMD", help="Runs untimed before each run.")
@click.option(
    "--exit-code",
    "exit_codes",
    type=click.IntRange(0, 255),
    multiple=True,
    metavar="N",
    help="An exit status that is no failure, besides 0. May be repeated.",
)
@click.option("--same-output", is_flag=True, help="Each must print what the first prints.")
@common.markdown_option
@common.json_option
def command(
    commands: tuple[str, ...],
    revs: tuple[str, ...],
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
    """
    from perfloom.cli.progress import drawing
    from perfloom.engine import shell_bench
    from perfloom.engine.outcome import is_regression

    if revs and not commands:
        revs, commands = revs[:-1], revs[-1:]
    if build and not revs:
        raise UserError("--build is for the copies that --revs makes. Give that too.")
    if revs and (len(revs) < 2 or len(commands) != 1):
        raise UserError(
            "Give at least two revisions and one command in quotes, as in: "
            "perfloom bench --revs main HEAD --build make './app in.txt'"
        )
    if not (revs or len(commands) > 1) or not all(map(str.strip, commands)):
        raise UserError(
            "Give at least two commands, each in quotes, as in: "
            "perfloom bench './old in.txt' './new in.txt'"
        )
    with drawing("bench") as reader:
        found = shell_bench.bench(shell_bench.Request(commands, revs, build, **options), reader)
    labels = revs or commands
    content = {"comparisons": _records(labels, commands, found), "warnings": found.warnings}
    common.answer(_markdown(found) if markdown else _text(found), content, json_file)
    click.get_current_context().exit(int(is_regression(found)))


def _records(
    labels: tuple[str, ...], commands: tuple[str, ...], found: "Answer"
) -> list[dict[str, Any]]:
    kept = {"ratio", "low", "high", "verdict", "pairs", "detectable", "in_turns", "reason"}
    return [
        ({"command": label} if labels == commands else {"command": commands[0], "rev": label})
        | each.model_dump(include=kept)
        | {"time": each.value, "reference_time": each.reference_value}
        for label, each in zip(labels[1:], found.comparisons, strict=True)
    ]


def _text(found: "Answer") -> str:
    from perfloom.analysis.phrases import seconds

    first = found.comparisons[0]
    times = [(first.reference, first.reference_value)]
    times += [(each.variant, each.value) for each in found.comparisons]
    lines = [f"{seconds(value) if value else 'failed':>9}  {name}" for name, value in times]
    most = max(each.pairs for each in found.comparisons)
    how = "pairs taking turns" if first.in_turns else "shuffled passes"
    what = "CPU times in turns" if first.in_turns else "Median times"
    lines += [f"{what}. The ratios are from {most:,} {how}, with 95% intervals."] * bool(most)
    return "\n".join([*lines, *(f"warning: {each}" for each in found.warnings), found.answer])


def _markdown(found: "Answer") -> str:
    from perfloom.cli import markdown

    return "\n\n".join([*markdown.comparisons(found), *markdown.warnings(found)])
