"""Runs a project's own tests in the folder of a build, and through the store."""

import time
from collections.abc import Mapping

from pydantic import BaseModel

from perfloom.builds import failures
from perfloom.builds.builder import Builder, Workshop
from perfloom.builds.recipes import Recipe
from perfloom.core.errors import UserError
from perfloom.core.records import digest
from perfloom.system.commands import run_command


class Tested(BaseModel, frozen=True):
    # The end of the tests' output, or nothing if they passed.
    error: str = ""
    # Of the build and the tests together.
    seconds: float = 0
    # The limit that ended them, if one did.
    timeout: float | None = None


def test(builder: Builder, recipe: Recipe, must_pass: bool) -> Tested:
    """With `must_pass` a failure is raised and not stored, as the user will mend it."""
    if recipe.error:
        return Tested(error=recipe.error)
    program, known = builder.plan.program, builder.store.get("tests", _key(builder, recipe), Tested)
    more_time = known and known.timeout is not None and known.timeout < program.build_timeout
    if known and not more_time and not (must_pass and known.error):
        return known
    with builder.workshop(recipe) as workshop:
        return _test_in(builder, recipe, workshop, must_pass)


def require_passing(builder: Builder, recipe: Recipe, workshop: Workshop) -> None:
    """Tests a baseline that was built for another reason, which spares it a build."""
    known = builder.store.get("tests", _key(builder, recipe), Tested)
    if not known or known.error:
        _test_in(builder, recipe, workshop, must_pass=True)


def _key(builder: Builder, recipe: Recipe) -> str:
    step = recipe.after_link
    return digest(
        builder.key(recipe), step and [step.files, step.script], builder.plan.program.test
    )


def _test_in(builder: Builder, recipe: Recipe, workshop: Workshop, must_pass: bool) -> Tested:
    program, build, began = builder.plan.program, workshop.build, time.monotonic()
    if must_pass and build.error:
        builder.forget_failure(recipe)
        raise failures.of_baseline(build, builder.store)
    if (error := build.error or _failure(builder, recipe, workshop)) and must_pass:
        raise UserError(f"the baseline fails its tests, `{program.test}`:\n{error}")
    seconds, limit = time.monotonic() - began, program.build_timeout
    tested = Tested(
        error=error,
        seconds=round(seconds + build.metrics.get("compile_time", 0), 3),
        timeout=limit if error and (build.error or seconds >= limit) else None,
    )
    builder.store.put("tests", _key(builder, recipe), tested)
    return tested


def _failure(builder: Builder, recipe: Recipe, workshop: Workshop) -> str:
    program, folder = builder.plan.program, workshop.scratch.folder
    done = builder.rewrite(folder, recipe.after_link) if recipe.after_link else None
    if not (done and done.status):
        done = run_command(str(program.test), folder, workshop.values, program.build_timeout)
    if not done.status:
        return ""
    log, end = workshop.scratch.tidy(done.log), workshop.scratch.tidy(done.message)
    return failures.explained(log, end) or f"they exited with status {done.status}."


def as_one(results: Mapping[str, Tested]) -> Tested:
    """Those of all the programs of a fleet."""
    errors = (f"{name}: {each.error}" for name, each in results.items() if each.error)
    return Tested(error=next(errors, ""), seconds=sum(each.seconds for each in results.values()))
