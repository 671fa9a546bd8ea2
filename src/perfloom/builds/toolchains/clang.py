"""Clang, and the compilers that are built on it."""

import re
from pathlib import Path

from perfloom.builds import compilers
from perfloom.builds.toolchains.toolchain import Toolchain
from perfloom.system.commands import run_tool

# For the wrapper's script, just before it calls a compiler.
QUIETING = """\
# Else a linker flag of ours fails each compile of a project that has -Werror.
[ "$kind" != clang ] || flags=${flags:+$flags -Qunused-arguments}
"""
_WITH_LLD = "-flto -fuse-ld=lld"
# Else a static function's counts are found only under its source's full path.
_ANYWHERE = "-mllvm -static-func-full-module-prefix=false"
# Debian's names for other architectures than 32-bit ARM, which has many of its own.
_DEBIAN = {"aarch64": "arm64", "riscv64": "riscv64", "powerpc64le": "ppc64el", "x86_64": "amd64"}


class Clang(Toolchain):
    wrapper_kind = "clang"

    def lto(self) -> str:
        return _WITH_LLD if self.accepts(_WITH_LLD) else super().lto()

    def needs(self, flags: str) -> list[str]:
        has_lld = "-fuse-ld=lld" in flags.split()
        return [f"lld (Debian's package: lld{self._number})"] * has_lld

    def archiver(self, name: str) -> tuple[str | None, str]:
        return self._tool(name), self._portable_tool(name)

    def profile_obstacle(self) -> str:
        package = f"(Debian's package: llvm{self._number})"
        if not (tool := self._tool("profdata")):
            return f"llvm-profdata is missing {package}"
        if why := self.other_version(tool):
            return f"{why} {package}"
        if not self.links("-fprofile-generate"):
            other = f":{_DEBIAN.get(self.machine, 'armhf')}" * self.is_cross
            name = f"libclang-rt-{self.release[0]}-dev{other}"
            return f"its profile runtime is missing (Debian's package: {name})"
        return ""

    def instrumenting(self, counts: str, is_atomic: bool) -> str:
        # In Clang 14, -fprofile-update does not reach these counters.
        atomic = " -mllvm -instrprof-atomic-counter-update-all" if is_atomic else ""
        return f"{_ANYWHERE} -fprofile-generate{atomic}"

    def using(self) -> str:
        quiet = "-Wno-backend-plugin -Wno-profile-instr-unprofiled -Wno-profile-instr-out-of-date"
        return f'{_ANYWHERE} -fprofile-use="$profile/clang.profdata" {quiet}'

    def merge(self, runs: list[Path], into: Path) -> bool:
        raw = [path for run in runs for path in run.glob("*.profraw") if path.stat().st_size]
        if not raw:
            return False
        merged, tool = into / "clang.profdata", str(self._tool("profdata"))
        run_tool([tool, "merge", "-o", merged, *raw])
        # A program that ends without its exit handlers may leave counters that are all zero.
        return "Total count: 0\n" not in run_tool([tool, "show", "--detailed-summary", merged])

    def merging(self) -> str:
        tool = self._portable_tool("profdata")
        return f'{tool} merge -o "$new/clang.profdata" "$counts"/*.profraw'

    def _tool(self, name: str) -> str | None:
        return compilers.program(self.command, self._tool_name(name))

    def _portable_tool(self, name: str) -> str:
        return f'"$({compilers.portable(self.command)} -print-prog-name={self._tool_name(name)})"'

    def _tool_name(self, name: str) -> str:
        """Clang looks in its own folder, and then takes any version from the PATH."""
        plain, numbered = f"llvm-{name}", f"llvm-{name}-{[*self.release, 0][0]}"
        found = compilers.program(self.command, plain)
        is_foreign = not found or self.other_version(found)
        return numbered if is_foreign and compilers.program(self.command, numbered) else plain

    @property
    def _number(self) -> str:
        """What Debian's packages have after their names, such as -22."""
        found = re.search(r"-\d+$", compilers.name_of(self.command))
        return found[0] if found else ""
