"""Clang, and the compilers that are built on it."""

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


class Clang(Toolchain):
    wrapper_kind = "clang"

    def lto(self) -> str:
        return _WITH_LLD if self.accepts(_WITH_LLD) else super().lto()

    def archiver(self, name: str) -> tuple[str | None, str]:
        return self._tool(name), self._portable_tool(name)

    def profile_obstacle(self) -> str:
        if not self._tool("profdata"):
            return "llvm-profdata is missing (Debian's package: llvm)"
        if not self.links("-fprofile-generate"):
            return "its profile runtime is missing (Debian's package: libclang-rt-dev)"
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
        return compilers.program(self.command, f"llvm-{name}")

    def _portable_tool(self, name: str) -> str:
        return f'"$({compilers.portable(self.command)} -print-prog-name=llvm-{name})"'
