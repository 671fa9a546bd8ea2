"""The values of the program's own parameters, such as its ranks and threads."""

from collections.abc import Iterator

from perfloom.builds.toolchains import Toolchain
from perfloom.config.counters import SPREAD, reserved_mistake
from perfloom.config.studies import FlagsStudy
from perfloom.core.errors import UserError
from perfloom.core.records import setting
from perfloom.search.space import Space
from perfloom.study.levers import OFF, Lever, Option
from perfloom.study.signs import Signs

# Each is tried, so a larger space belongs in a sweep, which can search it.
MOST_COMBINATIONS = 100


class Run(Lever):
    """One lever for them all, as one rank of two threads is no step away from two ranks of one."""

    name = "run"
    cost = 0.25

    def options(self, tools: Toolchain, study: FlagsStudy, signs: Signs) -> list[Option]:
        options = [OFF]
        for point in Space(study.choices, study.where).grid()[1:]:
            values = tuple((name, point[name]) for name in study.tuned)
            words = " ".join(setting(*each) for each in values)
            options.append(Option(words, parameters=values, gain=0.1))
        return options


def mistakes(study: FlagsStudy, taken: set[str]) -> Iterator[str]:
    """`taken` has the names of a recipe's own columns."""
    for name in study.tuned:
        if name in taken:
            yield f'parameters: a recipe has a "{name}" of its own. Rename the parameter.'
        # Without a launcher they are the program's own, which may take such a word as `auto`.
        if name in SPREAD and not study.choices.keys().isdisjoint({"ranks", "pin"}):
            reasons = (reserved_mistake(name, value) for value in study.choices[name])
            yield from (f"parameters: {each}" for each in reasons if each)
    if "pin" in study.tuned and not all(isinstance(each, bool) for each in study.choices["pin"]):
        yield "parameters: `pin` is true or false."
    space = Space(study.choices, study.where)
    try:
        if not space.allows(study.split({})[1]):
            yield "where: it rejects the first values of `parameters`, which are the baseline's."
        elif (count := len(space.grid())) > MOST_COMBINATIONS:
            yield (
                f"parameters: they have {count:,} combinations, and {MOST_COMBINATIONS} can be "
                "tuned with a recipe. Narrow them with `where`, or with a sweep first."
            )
    except UserError as error:
        yield f"{'where' if study.where else 'parameters'}: {error}"


LEVER = Run()
