"""The optimisation level."""

from perfloom.builds.toolchains import Toolchain
from perfloom.config.studies import FlagsStudy
from perfloom.study.levers import Lever, Option


class Level(Lever):
    name = "level"

    def options(self, tools: Toolchain, study: FlagsStudy) -> list[Option]:
        return [
            Option(level, level) for level in (["-Os"] if study.is_for_size else ["-O3", "-O2"])
        ]
