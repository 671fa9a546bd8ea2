"""What perfloom asks of a family of compilers, and what they all answer alike."""

import platform
import re
import shlex
from abc import abstractmethod
from functools import cache
from pathlib import Path
from typing import ClassVar, Protocol

from perfloom.builds import compilers
from perfloom.config.machines import Compilers
from perfloom.config.model import AS_BUILT
from perfloom.config.programs import Language
from perfloom.search.flags.probe import accepted_flags
from perfloom.system.commands import run_tool
from perfloom.system.temporary import temporary_folder


class Toolchain(Protocol):
    """A config's compilers, for a program in one language."""

    config: Compilers
    language: Language
    # The name of the CPU that `native` stands for.
    native: str
    # What the wrapper's script calls it.
    wrapper_kind: ClassVar[str] = "compiler"
    # Whether a profile's counts are found by the path of each object.
    finds_counts_by_object: ClassVar[bool] = False

    def __init__(self, config: Compilers, language: Language, native: str = "native") -> None:
        self.config, self.language, self.native = config, language, native

    @property
    def command(self) -> str:
        return compilers.compiler_for(self.config, self.language)

    @property
    def has_searchable_flags(self) -> bool:
        return self.language != "cuda"

    @property
    def release(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", compilers.release(self.command))))

    @property
    def machine(self) -> str:
        """The architecture that it builds for."""
        words = [*shlex.split(self.command), *self.config.flags.split(), "-dumpmachine"]
        return run_tool(words, check=False).partition("-")[0]

    @property
    def is_cross(self) -> bool:
        return self.machine != platform.machine()

    def accepts(self, flags: str) -> bool:
        """Whether they build together, without a warning."""
        return self.has_searchable_flags and _accepts(self.command, self.language, flags)

    def for_cpu(self, name: str) -> str:
        """Nothing for the project's own CPU, or one that the compiler does not know."""
        names = [name]
        if name == "native":
            # A compiler for 32-bit ARM knows no +nocrypto, as it takes no core to have that.
            names = [self.native, self.native.replace("+nocrypto", "")]
        if names[0] in (AS_BUILT, "") or not self.has_searchable_flags:
            return ""
        # On ARM only -mcpu also tunes for a core. Compilers for x86 complain of it.
        flags = (f"{option}={each}" for each in names for option in ("-mcpu", "-march"))
        driver = f"{self.command} {self.config.flags}"
        return next((flag for flag in flags if _accepts(driver, self.language, flag)), "")

    def variables(self) -> dict[str, str]:
        """Those besides CC, CXX and FC in which a build finds a compiler."""
        return {}

    def lto(self) -> str:
        return "-flto" if self.accepts("-flto") else ""

    def needs(self, flags: str) -> list[str]:
        """The other tools that a build with these flags needs, in a user's words."""
        return []

    def whole_functions(self) -> str:
        """Keeps it from splitting functions, for a later step that splits them better."""
        return ""

    def landing_pads(self) -> str:
        """For an object of ours: a program is marked for CET or BTI only if all its parts are."""
        flags = ("-fcf-protection", "-mbranch-protection=standard")
        return next(filter(self.accepts, flags), "")

    def partial_training(self) -> str:
        """Keeps what the training run did not reach from being optimised for size."""
        return ""

    @abstractmethod
    def archiver(self, name: str) -> tuple[str | None, str]:
        """The `ar`, `ranlib` or `nm` for LTO: its path, and a shell's word for another machine."""

    @abstractmethod
    def profile_obstacle(self) -> str:
        """Why it cannot build with a profile, or nothing."""

    @abstractmethod
    def instrumenting(self, counts: str, is_atomic: bool) -> str:
        """Words for the wrapper's shell that make a program count into the folder `counts`."""

    @abstractmethod
    def using(self) -> str:
        """Words for the wrapper's shell that build with the profile in the folder $profile."""

    @abstractmethod
    def merge(self, runs: list[Path], into: Path) -> bool:
        """Fills a profile's folder from what training runs wrote. False if they wrote nothing."""

    @abstractmethod
    def merging(self) -> str:
        """`merge` for an export: from the folder $counts to $new, for a build in $copy."""

    def other_version(self, tool: str) -> str:
        """An obstacle, if this tool of the compiler's is of another major version than it."""
        found = re.search(r" (\d+)\.\d+\.\d+\S*\s*$", _version_text(tool), re.M)
        if not found or self.release[:1] in ((), (int(found[1]),)):
            return ""
        return f"{Path(tool).name} is of version {found[1]}, and the compiler of {self.release[0]}"

    def links(self, *flags: str) -> bool:
        """Whether an empty program links with these, whatever it warns of."""
        with temporary_folder() as folder:
            (folder / "probe.c").write_text("int main(void) { return 0; }\n")
            words = [*shlex.split(self.command), *self.config.flags.split(), *flags]
            run_tool([*words, "probe.c", "-o", "probe"], folder, check=False)
            return (folder / "probe").exists()


@cache
def _version_text(tool: str) -> str:
    """Older releases of llvm-profdata tell it only after a command."""
    texts = (run_tool([tool, *words, "--version"], check=False) for words in ([], ["merge"]))
    return next(filter(None, texts), "")


@cache
def _accepts(command: str, language: Language, flags: str) -> bool:
    assert language != "cuda"
    return accepted_flags(shlex.split(command), language, flags.split()) == flags.split()
