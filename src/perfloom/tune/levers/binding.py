"""Calls within the project's own shared libraries that go straight to their function."""

from perfloom.builds.toolchains import Toolchain
from perfloom.config.studies import FlagsStudy
from perfloom.study.levers import OFF, Lever, Option
from perfloom.study.signs import Signs

_FLAGS = "-fno-semantic-interposition -fno-plt -Wl,-Bsymbolic-functions"


class Binding(Lever):
    name = "binding"

    def options(self, tools: Toolchain, study: FlagsStudy, signs: Signs) -> list[Option]:
        if study.is_for_size or not (signs.may_bind_locally and tools.accepts(_FLAGS)):
            return [OFF]
        return [Option("local binding", _FLAGS, gain=0.05), OFF]


LEVER = Binding()
