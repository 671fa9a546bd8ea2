"""Code for a newer CPU than the baseline's, where the study's `cpu` asks for that."""

import re

from perfloom.builds.toolchains import Toolchain
from perfloom.config.model import AS_BUILT
from perfloom.config.studies import FlagsStudy
from perfloom.study.levers import OFF, Lever, Option
from perfloom.study.signs import Signs

NATIVE = "native"
# What a search may not choose by itself. Even tuning for the host makes a clone build other code.
PATTERNS = ["-march", "-mcpu", "*=native"]


class Cpu(Lever):
    name = "cpu"

    def options(self, tools: Toolchain, study: FlagsStudy, signs: Signs) -> list[Option]:
        flag = flag_for(tools, study)
        return [Option(flag, flag, toll=0.003), OFF] if flag and not study.is_for_size else [OFF]


def flag_for(tools: Toolchain, study: FlagsStudy) -> str:
    """Nothing where the baseline, a pin or the toolchain has chosen a CPU already."""
    chosen = flags_in(" ".join([study.baseline, *study.space.pin, tools.config.flags]))
    return "" if study.cpu == AS_BUILT or chosen else tools.for_cpu(study.cpu)


def flags_in(flags: object, beside: str = "") -> list[str]:
    """Those that choose a CPU, but for any that are `beside` too."""
    words = (word for word in str(flags).split() if word not in beside.split())
    return [word for word in words if re.match(r"-m(arch|cpu)=", word)]


LEVER = Cpu()
