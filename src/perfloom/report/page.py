"""report.html: one file that opens offline, with the answers first."""

import platform
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
import yaml
from plotly.offline import get_plotlyjs

from perfloom import __version__
from perfloom.analysis import spreadsheet
from perfloom.report.models import model_section
from perfloom.report.sections import fit_tables, tables
from perfloom.report.studies import study_section
from perfloom.store.paths import Paths
from perfloom.store.tables import read_info
from perfloom.system.files import write_text

LIBRARIES = ["snakemake", "pandas", "numpy", "scipy", "scikit-learn", "plotly"]
# Lines of one answer. A bench study has one for each variant and dataset.
MOST_ANSWERS = 8
# A verdict that is not here is shown by its own name.
VERDICTS = {
    "better": "confirmed better",
    "likely": "likely, not confirmed",
    "clear": "clear best",
    "no_skill": "no better than a guess",
    "alone": "",
    "unranked": "",
}


def write_report(
    results: Path, studies: Sequence[str], models: Sequence[str], config: dict[str, Any]
) -> None:
    folders = [Paths(results).study(name) for name in studies]
    sections = [study_section(folder) for folder in folders]
    sections += [model_section(Paths(results).model(name)) for name in models]
    fit_tables(sections)
    machines = [
        {"study": info.name} | machine
        for info in map(read_info, folders)
        for machine in info.machines
    ]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("perfloom.report", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    page = environment.get_template("page.html").render(
        sections=sections,
        machines=tables("Machines", "", "", pd.DataFrame(machines)),
        versions={"perfloom": __version__, "Python": platform.python_version()}
        | {name: version(name) for name in LIBRARIES},
        config=yaml.safe_dump(config, sort_keys=False, allow_unicode=True, default_flow_style=None),
        written=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        verdicts=VERDICTS,
        most_answers=MOST_ANSWERS,
        # So that a table that is saved from the page is as safe as the CSV files.
        patterns={
            name: getattr(spreadsheet, name).pattern for name in ("NUMBER", "FLAG", "FORMULA")
        },
        plotly=get_plotlyjs(),
    )
    write_text(Paths(results).report, page)
