"""The optimisation level."""

from perfloom.builds.toolchains import Toolchain
from perfloom.config.studies import FlagsStudy
from perfloom.study.levers import Lever, Option
from perfloom.study.signs import Signs


class Level(Lever):
    name = "level"

    def options(self, tools: Toolchain, study: FlagsStudy, signs: Signs) -> list[Option]:
        if study.is_for_size:
            return [Option("-Os", "-Os")]
        return [Option("-O3", "-O3"), Option("-O2", "-O2", gain=0.01, toll=0.015)]


LEVER = Level()
