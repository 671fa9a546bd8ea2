"""`perfloom compare`: two results that were measured apart."""

from pathlib import Path
from typing import IO, TYPE_CHECKING

import click

from perfloom.cli.common import Command, answer, json_option, threshold_option
from perfloom.cli.outputs import check_csv

if TYPE_CHECKING:
    from perfloom.analysis.compare import Comparison

MOST_PRINTED = 40
_INSTEAD = "Compare this instead of the studies' objectives. May be repeated."


@click.command("compare", cls=Command, short_help="Compare two results folders.")
@click.argument("a", type=click.Path(path_type=Path))
@click.argument("b", type=click.Path(path_type=Path))
@threshold_option("5", "A change counts only if it is certainly larger than this. Default: 5.")
@click.option("--minimize", multiple=True, metavar="METRIC", help=_INSTEAD)
@click.option("--maximize", multiple=True, metavar="METRIC", help=_INSTEAD)
@click.option("--csv", type=click.Path(path_type=Path), help="Write every row to this file.")
@json_option
def command(
    a: Path,
    b: Path,
    threshold: float,
    minimize: tuple[str, ...],
    maximize: tuple[str, ...],
    csv: Path | None,
    json_file: IO[str] | None,
) -> None:
    """Compares two results folders, or two studies' folders: B ÷ A, with 95% intervals.

    Sizes and simulated counts compare exactly. Times that were measured apart seldom can, as the
    machine changes in between: `perfloom bench` is for those. The exit status is 0 without a
    regression, 1 with one, and 2 if nothing could be compared.

    \b
    Examples:
      perfloom compare old/results new/results --minimize code_size --threshold 0
      perfloom compare results/studies/gcc results/studies/clang
    """
    from perfloom.analysis import phrases
    from perfloom.analysis.compare import COLUMNS, compare
    from perfloom.analysis.spreadsheet import write_csv
    from perfloom.core.records import Objective

    if csv:
        check_csv(csv, lambda headings: headings == COLUMNS)
    objectives = [Objective(metric=metric) for metric in minimize]
    objectives += [Objective(metric=metric, maximize=True) for metric in maximize]
    comparison = compare(a, b, threshold / 100, objectives)
    if csv:
        write_csv(csv, comparison.table)
    content = {"comparisons": phrases.records(comparison.table), "warnings": comparison.warnings}
    answer(_text(comparison, threshold), content, json_file)
    click.get_current_context().exit(int(comparison.regressed))


def _text(comparison: "Comparison", threshold: float) -> str:
    from perfloom.analysis import phrases

    table = comparison.table
    rows = [["verdict", "study", "metric", "A", "B", "B ÷ A (95%)", "origin", "point"]]
    for row in phrases.records(table.head(MOST_PRINTED)):
        figures = ["", "", ""]
        if row["ratio"] is not None:
            ratio = phrases.ratio(row["ratio"], row["ratio_low"], row["ratio_high"])
            figures = [phrases.number(row["a"]), phrases.number(row["b"]), ratio]
        point = " on ".join(filter(None, [row["setting"] or row["point"], row["dataset"]]))
        rows.append(
            [row["verdict"], row["study"], row["metric"], *figures, row["origin"] or "", point]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if len(table) > MOST_PRINTED:
        lines.append(f"... and {len(table) - MOST_PRINTED:,} more; --csv writes them all")
    lines += (f"warning: {warning}" for warning in comparison.warnings)
    counts = table["verdict"].value_counts(sort=False).items()
    outcome = "Regression" if comparison.regressed else "No regression shown"
    summary = ", ".join(f"{n} {name}" for name, n in counts)
    return "\n".join([*lines, f"{outcome} at a threshold of {threshold:g}%: {summary}."])
