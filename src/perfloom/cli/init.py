"""`perfloom init`: a config for the project in a folder."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from perfloom.cli.common import CONFIG, Workflow
from perfloom.core.errors import UserError

if TYPE_CHECKING:
    from perfloom.builds.projects import Project

_MOST_LISTED = 8


@click.command("init", cls=Workflow, short_help="Write a config for a project.")
@click.argument(
    "folder", type=click.Path(exists=True, file_okay=False, path_type=Path), default="."
)
@click.option("--build", metavar="CMD", help="The build command, if the usual one will not do.")
@click.option("--setup", metavar="CMD", help="What comes once before it, such as ./configure.")
def command(folder: Path, build: str | None, setup: str | None) -> None:
    """Writes a commented perfloom.yaml into a project's folder.

    It recognises make, CMake, Meson and autotools. It builds a copy of the project to find the
    programs that it makes, and starts the likeliest there, to find a command that works.

    \b
    Examples:
      perfloom init
      perfloom init lua-5.4 --build "make linux"
    """
    from perfloom.builds import projects
    from perfloom.builds.project_tests import find_tests
    from perfloom.builds.toolchains.installed import installed_toolchains

    if (path := folder / CONFIG).exists():
        raise UserError(f"{path} exists. Edit it, or move it away to get a new one.")
    system, usual_setup, usual_build = (
        ("your command", None, build) if build else projects.find(folder)
    )
    click.echo(f"Building a copy with {system}, to see what it makes.", err=True)
    project = projects.survey(folder, setup or usual_setup, usual_build)
    tests = find_tests(folder, project.setup, project.build)
    path.write_text(_text(project, tests, installed_toolchains()), encoding="utf-8")
    there = "" if folder.resolve() == Path.cwd() else f" in {folder}"
    click.echo(f"Wrote {path}, which tunes {project.binaries[0]}.")
    if tests:
        click.echo(
            f"The project has tests. Take the # from `test: {tests}`, and a winner must pass."
        )
    click.echo(f"Give it a `run` that does real work, then use `perfloom run`{there}.")


def _text(project: "Project", tests: str | None, toolchains: list[str]) -> str:
    from perfloom.builds.projects import study_name

    binary, *others = project.binaries
    name, status = _scalar(study_name(binary)), project.status
    lines = [
        "# `perfloom run` in this folder runs this. config/README.md in perfloom has every key.",
        "programs:",
        f"  {name}:",
        "    # The folder is copied for each build, and never written to.",
        "    source: .",
        *[f"    setup: {_scalar(project.setup or '')}"] * bool(project.setup),
        "    # The project's own command. Its flags stay, and those that are tried follow them.",
        f"    build: {_scalar(project.build)}",
        *[f"    # It also makes: {', '.join(map(_scalar, others[:_MOST_LISTED]))}"] * bool(others),
        f"    binary: {_scalar(binary)}",
        "    # Make this do real work, for 0.1 s to a few seconds: a gain holds for what is run.",
        f"    run: {_scalar(project.run)}",
        *[f"    exit_codes: [0, {status}]"] * bool(status),
        "    # The project's tests, which a winner must pass.",
        f"    # test: {_scalar(tests or 'make check')}",
        "    # With inputs, such as these two:",
        "    # run: $PROGRAM $DATASET",
        "    # datasets: {typical: a.txt, other: b.txt}",
        "",
        "studies:",
        f"  {name}:",
        "    kind: flags",
        f"    program: {name}",
        "    # The build to beat is the project's own, with the first of these compilers.",
        "    baseline: as-built",
        f"    toolchain: [{', '.join(toolchains)}]",
        "    # Allows PGO and code layout. Of several inputs, the last third judge the profile.",
        "    train: true",
        "    budget: 5m",
    ]
    return "\n".join(lines) + "\n"


def _scalar(text: str) -> str:
    """Quoted, unless YAML would read it as this very text."""
    import yaml

    is_plain = re.fullmatch(r"[\w$./][\w$./ =&-]*", text) and yaml.safe_load(text) == text
    return text if is_plain else json.dumps(text, ensure_ascii=False)
