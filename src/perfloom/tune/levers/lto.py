"""Link-time optimisation, in which the compiler sees all the source files at once."""

from perfloom.builds.toolchains import Toolchain
from perfloom.config.studies import FlagsStudy
from perfloom.study.levers import OFF, Lever, Option
from perfloom.study.signs import Signs


class LinkTime(Lever):
    name = "lto"

    def options(self, tools: Toolchain, study: FlagsStudy, signs: Signs) -> list[Option]:
        return [Option("LTO", flags, toll=0.003), OFF] if (flags := tools.lto()) else [OFF]


LEVER = LinkTime()
