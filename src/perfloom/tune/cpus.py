"""Which CPUs a study's builds may need, and the flag that asks a compiler for one."""

import re
import shlex
from functools import cache

from perfloom.builds import compilers
from perfloom.config.model import AS_BUILT
from perfloom.search.flags.probe import Language, accepted_flags
from perfloom.study.workspace import Workspace

NATIVE = "native"
NOT_HERE = "cpu: `native` is the machine that builds. Name the target's, as in cortex-a72."
# What a search may not choose by itself. Even tuning for the host makes a clone build other code.
PATTERNS = ["-march", "-mcpu", "*=native"]


def flag_for(workspace: Workspace, cpu: str, toolchain: object = None) -> str:
    """Nothing for the project's own CPU, or one that the toolchain does not know."""
    chosen, language = (
        workspace.plan.others.get(str(toolchain), workspace.plan.toolchain),
        workspace.prepared.language,
    )
    if cpu == AS_BUILT or language == "cuda" or chosen.compiles_cuda:
        return ""
    return _spelled(f"{compilers.compiler_for(chosen, language)} {chosen.flags}", language, cpu)


@cache
def _spelled(compiler: str, language: Language, cpu: str) -> str:
    """On ARM only -mcpu also tunes for a core. Compilers for x86 complain of it."""
    flags = (f"{option}={cpu}" for option in ("-mcpu", "-march"))
    return next((f for f in flags if accepted_flags(shlex.split(compiler), language, [f])), "")


def flags_in(flags: object, beside: str = "") -> list[str]:
    """Those that choose a CPU, but for any that are `beside` too."""
    words = (word for word in str(flags).split() if word not in beside.split())
    return [word for word in words if re.match(r"-m(arch|cpu)=", word)]
