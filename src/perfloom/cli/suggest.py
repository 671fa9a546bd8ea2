"""`perfloom suggest`: flags to try first, from one build and no run."""

from dataclasses import asdict
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from perfloom.cli.common import Command, answer, cores, json_option
from perfloom.core.errors import UserError, suggest

if TYPE_CHECKING:
    from perfloom.search.suggestions import Suggestion


@click.command("suggest", cls=Command, short_help="Name flags to try, from one build and no run.")
@click.option("--build", metavar="CMD", help="The project's own build command.")
@click.option("--binary", metavar="PATH", help="The program that it makes.")
@click.option("--setup", metavar="CMD", help="What comes once before it, such as ./configure.")
@click.option("--toolchain", default="gcc", metavar="COMPILER", help="Such as clang-22.")
@click.option("--size", is_flag=True, help="Aim at the smallest code, not the fastest.")
@click.option(
    "--learn-from",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="A finished study's folder, or a table of speed-ups or of features. May be repeated. "
    "Default: the programs that perfloom comes with a table of.",
)
@click.option(
    "--workload",
    metavar="NAME",
    help="In place of a build: the row of those tables that has this program's features.",
)
@click.option("--count", type=click.IntRange(1, 50), default=3, help="How many. Default: 3.")
@json_option
def command(workload: str | None, json_file: IO[str] | None, **given: Any) -> None:
    """Prints the flag sets that served programs like the project in this folder.

    The project is built once, in a copy, and never run. So the sets are unconfirmed: `perfloom
    tune` finds out what they gain.

    \b
    Examples:
      perfloom suggest --build "make linux" --binary src/lua --size
      perfloom suggest --learn-from speedups.csv --learn-from features.csv --workload mine
    """
    from perfloom.builds.project_tests import find_tests

    advice = ""
    if workload and given["learn_from"] and not (given["build"] or given["binary"]):
        found, where = _from_tables(workload, [*given["learn_from"]], given["count"]), ""
    elif given["build"] and given["binary"] and not workload:
        (found, advice), where = _from_build(**given), ", after the project's own"
    else:
        raise UserError("Give --build and --binary, or else --workload and --learn-from.")
    lines = [f"Unconfirmed, as nothing was run. Try these flags in this order{where}:"]
    lines += [f"  {flags}" for flags in found.sets] + [f"They were {found.reason}."]
    text = "\n".join(lines) if found.sets else "No flag set helped the programs to learn from."
    if given["build"] and (tests := find_tests(Path(), given["setup"], given["build"])):
        text += f"\nThe project has tests. Run `{tests}` on a build before you ship it."
    text += f"\n{advice}" * bool(advice)
    answer(text, asdict(found) | {"confirmed": False, "install": advice}, json_file)


def _from_tables(workload: str, paths: list[Path], count: int) -> "Suggestion":
    import pandas as pd

    from perfloom.search.suggestions import suggest_sets
    from perfloom.tune import teachers

    table = pd.concat(map(teachers.speedups, paths), ignore_index=True)
    features = teachers.features(paths)
    if features.empty or not (own := teachers.row_of(features, workload)):
        known = suggest(workload, [] if features.empty else features.index, "workloads")
        raise UserError(f'--workload: no table has features of "{workload}". {known}')
    return suggest_sets(table, features, own, count, seed=1)


def _from_build(
    build: str,
    binary: str,
    setup: str | None,
    toolchain: str,
    size: bool,
    learn_from: tuple[Path, ...],
    count: int,
) -> tuple["Suggestion", str]:
    """With advice on what to install."""
    from dataclasses import replace

    from perfloom.builds.projects import study_name
    from perfloom.builds.toolchains.installed import worth_installing
    from perfloom.config.model import AS_BUILT
    from perfloom.config.studies import FlagsStudy
    from perfloom.engine.kinds import study_of
    from perfloom.engine.preflight import checked_config
    from perfloom.study.rows import flag_set
    from perfloom.study.signs import of_build
    from perfloom.system.temporary import temporary_folder
    from perfloom.tune.learning import learned_points

    name = study_name(binary)
    program = {"source": ".", "setup": setup, "build": build, "binary": str(Path(binary))}
    study = {"kind": "flags", "program": name, "baseline": AS_BUILT, "toolchain": toolchain}
    keys: dict[str, Any] = {"minimize": "code_size" if size else "time", "learn_sets": count}
    keys["learn_from"] = [str(path.absolute()) for path in learn_from]
    with temporary_folder() as results:
        raw = {"results": str(results), "programs": {name: program}}
        plan = checked_config(raw | {"studies": {name: study | keys}}).plan(name)
        assert isinstance(plan.study, FlagsStudy)
        workspace = study_of(plan, jobs=cores()).workspace
        (built,) = workspace.build([flag_set(AS_BUILT, "baseline")])
        allocates = of_build(workspace.builder, built).may_change_heap
        points, found = learned_points(workspace, plan.study)
    sets = (str(point["flags"]).removeprefix(AS_BUILT).strip() for point in points)
    return replace(found, sets=list(dict.fromkeys(sets))), "" if size else worth_installing(
        allocates
    )
