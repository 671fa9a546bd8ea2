"""`perfloom bisect`: which commit made it slower?"""

from typing import IO, Any

import click

from perfloom.cli import common
from perfloom.core.errors import UserError


@click.command("bisect", cls=common.Command, short_help="Find the commits that made it slower.")
@click.argument("good")
@click.argument("bad")
@click.argument("command", metavar="CMD", required=False)
@click.option("--build", metavar="CMD", help="What builds a copy of each revision.")
@common.server_options()
@common.threshold_option("1.5", "The smallest change that a commit is named for. Default: 1.5.")
@click.option(
    "--budget",
    type=common.seconds,
    default="10m",
    metavar="TIME",
    help="The most time for builds and samples. Default: 10m.",
)
@click.option(
    "--metric",
    type=click.Choice(["time", "cpu_time", "max_rss", "instructions"], case_sensitive=False),
    help="What got worse. max_rss is the peak memory. Default: time, or a server's cpu_time.",
)
@click.option("--size", metavar="FILE", help="Bisect the size of this file. CMD is then optional.")
@click.option(
    "--printed",
    metavar="PATTERN",
    help="Bisect a number that CMD prints: a regular expression with a group around it.",
)
@click.option("--higher-is-better", is_flag=True, help="For a printed number such as a rate.")
@click.option(
    "--turns/--no-turns",
    default=True,
    help="Two revisions run at once on one core, which is far more precise. Give --no-turns for a "
    "command that uses a fixed port, or writes outside its copy.",
)
@common.prepare_option
@common.exit_codes_option
@common.markdown_option
@common.json_option
def command(markdown: bool, json_file: IO[str] | None, **given: Any) -> None:
    """Finds the commits between GOOD and BAD that made CMD slower, and the functions that changed.

    CMD runs in a built copy of each revision, so your work tree and your repository stay as they
    are. Each culprit is confirmed against its parent on fresh runs. Commits that do not build or
    run are stepped over. Builds and samples are kept under ~/.cache/perfloom for a week, so the
    same command goes on after an interruption.

    The exit status is 0 if the search came to an end, with or without a culprit, 1 if the budget
    ran out, and 2 after an error.

    \b
    Examples:
      perfloom bisect v1.2 HEAD --build make './app in.txt'
      perfloom bisect v1.2 HEAD --build make --size app
      perfloom bisect v1.2 HEAD --build make ./bench --printed 'rate: (\\S+)' --higher-is-better
      perfloom bisect v1.2 HEAD --build make --serve './kv -p $PORT' './load.sh $PORT'
    """
    if sum(bool(given[name]) for name in ("metric", "size", "printed")) > 1:
        raise UserError("Give only one of --metric, --size and --printed.")
    if given["higher_is_better"] and not given["printed"]:
        raise UserError("--higher-is-better is for the number that --printed reads.")
    if not ((given["command"] or "").strip() or given["size"]):
        raise UserError(
            "Give the command to time, in quotes, as in: "
            "perfloom bisect v1.2 HEAD --build make './app in.txt'"
        )
    from perfloom.cli.markdown import bisection, warnings
    from perfloom.cli.progress import drawing
    from perfloom.engine import shell_bisect

    given["command"] = given["command"] or "true"
    request = shell_bisect.Request(**given)
    with drawing("bisect") as reader:
        found, report = shell_bisect.bisect(request, reader)
    assert found.bisection
    lines = [found.answer, *(f"warning: {each}" for each in found.warnings), f"Report: {report}"]
    text = "\n\n".join([*bisection(found), *warnings(found)]) if markdown else "\n".join(lines)
    more = {"profiler": found.profiler, "warnings": found.warnings, "report": str(report)}
    common.answer(text, found.bisection.model_dump() | more, json_file)
    click.get_current_context().exit(int(bool(found.bisection.unfinished)))
