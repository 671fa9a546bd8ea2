"""The `mlups` format: logs of symlbm_playground's lid-driven cavity benchmark.

The default objective is `mlups`, with one best point for each size, lattice and precision.

Results are found anywhere in the text, such as inside a diff, in three forms:

    (512, (32, 1), 'single', True): ~3786 MLUPS                       size, block, precision, cse
    (64, (16, 1, 1), 'symbolic.D3Q19', 'single', True): ~2668 MLUPS   with the lattice third
    (256, (32, 1), 'single', True, True): ~779 MLUPS                  with align last

With the card's `bandwidth`, each row gets a `roofline_share`: the bytes it moves a second, over the
bandwidth. A cell update reads and writes each direction once, which is 72 bytes for D2Q9 in single
precision. Two kinds of row get no share:

- `launch_bound`: The log's smallest grids all take about the same time a step. A row is marked if
  its step takes less than twice that, and its grid would need no longer than that at the log's best
  throughput.
- `in_cache`: The grid fits in `cache`, or some row of that grid beats the bandwidth.
"""

import re
from dataclasses import replace

import pandas as pd

from perfloom.config.imports import ImportStudy
from perfloom.core.records import Objective, Value
from perfloom.importers.rows import Imported, Row, as_samples, tabulate
from perfloom.importers.source import MIB, Unreadable, numbered_lines, quote

_RESULT = re.compile(
    r"""\( ?(?P<size>[1-9]\d{0,5}) ?, ?\( ?(?P<layout>\d{1,6}(?: ?, ?\d{1,6}){1,2}) ?\) ?,[ ]?
    (?:['"](?:\w+\.)?(?P<lattice>D[23]Q\d{1,2})['"] ?,[ ]?)?
    ['"](?P<precision>single|double)['"] ?, ?(?P<cse>true|false)
    (?: ?, ?(?P<align>true|false))? ?\) ?: ?~? ?(?P<mlups>\d{1,9}(?:\.\d+)?|nan|inf) ?MLUPS
    """.replace(" ?", "[ ]?"),
    re.I | re.X,
)
# What is left of a damaged result: its start or its end.
_REMNANT = re.compile(r"\( ?\d+ ?, ?\(|\) ?: ?~|~ ?\S{0,20} ?MLUPS", re.I)
_PLAIN_QUOTES = str.maketrans("‘’“”", "''\"\"")
_PROBLEM = ["size", "lattice", "precision"]
_USUAL_CACHE_MIB = 4


def read_mlups(text: str, spec: ImportStudy) -> Imported:
    rows = []
    for number, raw in numbered_lines(text):
        line = " ".join(raw.translate(_PLAIN_QUOTES).split())
        rest = _RESULT.sub("", line)
        if remnant := _REMNANT.search(rest):
            raise Unreadable(
                f"{quote(rest[max(remnant.start() - 40, 0) :])} is not a whole result, such as "
                "(512, (32, 1), 'single', True): ~3786 MLUPS. Mend or delete it.",
                number,
            )
        rows += [_row(match) for match in _RESULT.finditer(line)]
    if not rows:
        raise Unreadable("it holds no result that ends in MLUPS. Check the study's `format`.")
    points, samples = tabulate(rows)
    unused = [name for name in ["block_y", "block_z"] if points[name].eq(1).all()]
    unused += ["align"] * bool(points["align"].isna().all())
    points = points.drop(columns=unused)
    parameters = [name for name in points.columns if name not in ("status", "reason", "lattice")]
    found = Imported(
        points,
        samples,
        parameters,
        objectives=[Objective(metric="mlups", maximize=True)],
        problem=_PROBLEM,
    )
    if spec.bandwidth is None or samples.empty:
        return found
    cache = _USUAL_CACHE_MIB if spec.cache is None else spec.cache
    return _with_roofline(found, spec.bandwidth, cache * MIB)


def _row(match: re.Match[str]) -> Row:
    layout = [int(extent) for extent in match["layout"].split(",")]
    lattice = match["lattice"] or ("D2Q9" if len(layout) == 2 else None)
    columns: dict[str, Value | None] = {
        "size": int(match["size"]),
        **dict(zip(["block", "block_y", "block_z"], [*layout, 1], strict=False)),
        "lattice": lattice and lattice.upper(),
        "precision": match["precision"].lower(),
        "cse": match["cse"].lower() == "true",
        "align": match["align"].lower() == "true" if match["align"] else None,
    }
    mlups = float(match["mlups"])
    if not 0 < mlups < float("inf"):
        return Row(columns, {}, "crashed", f"the log says {match['mlups']} MLUPS")
    return Row(columns, {"mlups": [mlups]})


def _with_roofline(found: Imported, bandwidth: float, cache_bytes: float) -> Imported:
    table = found.points.join(found.samples.set_index("row")["value"].rename("mlups"), how="inner")
    lattice = table["lattice"].str.extract(r"D(?P<dimensions>\d)Q(?P<directions>\d+)").astype(float)
    table["cells"] = table["size"] ** lattice["dimensions"]
    # Each direction is read from one buffer and written to the other.
    bytes_a_cell = 2 * lattice["directions"] * table["precision"].map({"single": 4, "double": 8})
    moved = table["mlups"] * bytes_a_cell / 1e3
    too_fast = moved.groupby([table[name] for name in _PROBLEM]).transform("max") > bandwidth
    in_cache = too_fast | (table["cells"] * bytes_a_cell <= cache_bytes)
    launch_bound = _launch_bound(table)
    derived = pd.DataFrame(
        {
            "bandwidth": bandwidth,
            "roofline_share": (moved / bandwidth).mask(in_cache | launch_bound),
            "launch_bound": launch_bound,
            "in_cache": in_cache,
        }
    )
    warning = (
        f"Some rows move up to {moved.max():.0f} GB/s, more than the card's {bandwidth:g}. Their "
        "grids are taken to fit in cache. If they do not, correct `bandwidth`."
    )
    return replace(
        found,
        samples=pd.concat([found.samples, as_samples(derived)], ignore_index=True),
        units={"bandwidth": "GB/s"},
        warnings=[warning] * bool(too_fast.any()),
        details={"bandwidth": bandwidth},
    )


def _launch_bound(table: pd.DataFrame) -> pd.Series:
    """The rows whose steps wait for the next launch, and not for memory."""
    step = table["cells"] / table["mlups"]
    fastest = step.groupby(table["cells"]).min()
    # Launches show as a floor: at least twice the cells, in hardly more time.
    floor = fastest[fastest <= 1.25 * fastest.min()]
    if floor.empty or floor.index.max() < 2 * floor.index.min():
        return pd.Series(False, index=table.index)
    launch = floor.median()
    peak = table.groupby(["lattice", "precision"])["mlups"].transform("max")
    return (table["cells"] / peak <= 1.05 * launch) & (step < 2 * launch)
