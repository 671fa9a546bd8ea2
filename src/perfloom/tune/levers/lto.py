"""Link-time optimisation, in which the compiler sees all the source files at once."""

from perfloom.builds.toolchains import Toolchain
from perfloom.config.studies import FlagsStudy
from perfloom.study.levers import OFF, Lever, Option


class LinkTime(Lever):
    name = "lto"

    def options(self, tools: Toolchain, study: FlagsStudy) -> list[Option]:
        return [Option("LTO", flags), OFF] if (flags := tools.lto()) else [OFF]
