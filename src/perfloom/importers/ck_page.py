"""The table of a CK result page that was saved as text, where only spaces part the cells."""

import re

from perfloom.importers.rows import Row
from perfloom.importers.source import Unreadable, numbered_lines, quote

# Either end of a row is enough to know one, so that a damaged row is not taken for page text.
_LIKE_ROW = re.compile(r"^\d+ (linux|android|win|mac|mingw)|±|View [0-9a-f]{16}\b", re.I)
_SPREAD = re.compile(r" ?(?:±|\+/?-) ?(\d+(?:\.\d+)?) ?% ?\((\d+)\)")
_FIGURE = r"(?:None|\d{1,20}(?:\.\d+)?(?:e-\d+)?)"
_ITS_SPREAD = r"(?:±[\d.]+/\d+)?"
# Names before the figures, and Faults after them, may be None too, so the last fit is taken.
_ROW = re.compile(
    r"\S+ \S+ \S+ (?:(?P<platform>.*) )?"
    # The four names before the figures hold no spaces. The CPU's and the compiler's do.
    r"(?P<program>\S+) (?P<command>\S+) (?P<dataset_uoa>\S+) (?P<dataset_file>[^ ±]+) "
    rf"(?P<calibration>{_FIGURE}) (?P<time>{_FIGURE})(?:±(?P<spread>[\d.]+)/(?P<count>\d+))? "
    rf"(?P<energy_a15>{_FIGURE}){_ITS_SPREAD} (?P<energy_a7>{_FIGURE}){_ITS_SPREAD} "
    rf"(?P<object_size>{_FIGURE}){_ITS_SPREAD} (?P<binary_size>{_FIGURE}){_ITS_SPREAD} "
    # The last of these is Algorithm accuracy.
    rf"(?:{_FIGURE}{_ITS_SPREAD} ){{3}}"
    rf"(?P<fault>{_FIGURE}|(?!{_FIGURE} |-)\S+(?: [^ -]\S*)*?)(?: (?P<flags>-.*))?"
)
_LINKS = re.compile(r"(?:View )+([0-9a-f]{16})\b(?!.*\b[0-9a-f]{16}\b).*")
_PLATFORM = re.compile(r"(?P<cpu>.+) \d{1,4} (?P<compiler>\D.*)")


def read_page(text: str) -> tuple[list[Row], list[str]]:
    rows = []
    for number, raw in numbered_lines(text):
        line = " ".join(raw.split())
        if _LIKE_ROW.search(line) and not line.startswith("#"):
            before, _, after = _SPREAD.sub(r"±\1/\2", line).partition(" View ")
            cells, links = _ROW.fullmatch(before), _LINKS.fullmatch(f"View {after}")
            if not (cells and links):
                problem = f"{quote(line)} is not one whole row, with every figure and a UID."
                raise Unreadable(f"{problem} Copy the row again, or delete it.", number)
            rows.append(_row(cells, links[1]))
    if not rows:
        raise Unreadable("it holds no row of a CK page. For raw results, give the entry's folder.")
    widest = max(float(row.columns["spread"] or 0) for row in rows)
    warnings = [
        f"A CK page gives each row's fastest run only, and a row's runs differ by up to "
        f"{widest:.1%}. Import the entry's folder for all samples and the hashes of the code."
    ]
    if hidden := sum(row.columns["flags"] is None for row in rows):
        warnings.append(f"The page hides the flags of {hidden} of its rows: they are unknown.")
    return rows, warnings


def _row(match: re.Match[str], uid: str) -> Row:
    cells = {name: cell for name, cell in match.groupdict().items() if cell not in (None, "None")}
    platform = _PLATFORM.fullmatch(cells.get("platform", ""))
    calibration = float(cells.get("calibration", 0))
    names = ["flags", "program", "command", "dataset_uoa", "dataset_file"]
    columns = {name: cells.get(name) for name in names} | {
        "compiler": platform["compiler"] if platform and platform["compiler"] != "None" else None,
        "cpu": platform["cpu"] if platform else None,
        "uid": uid,
        "calibration": int(calibration) if calibration else None,
        "fastest_total": float(cells["time"]) if "time" in cells else None,
        "spread": round(float(cells["spread"]) / 100, 6) if "spread" in cells else None,
        "stated_samples": int(cells["count"]) if "count" in cells else None,
    }
    if "fault" in cells or "time" not in cells:
        return Row(columns, {}, "crashed", cells.get("fault", "the page gives no time"))
    runs = dict.fromkeys(["time", "energy_a15", "energy_a7"], calibration or 1)
    runs |= {"binary_size": 1, "object_size": 1}
    samples = {name: [float(cells[name]) / n] for name, n in runs.items() if name in cells}
    return Row(columns, samples)
