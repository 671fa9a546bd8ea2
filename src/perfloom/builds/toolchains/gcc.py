"""GCC. A compiler of no known family is taken to be like it."""

import re
import shlex
import shutil
from pathlib import Path

from perfloom.builds.toolchains.toolchain import Toolchain
from perfloom.system.commands import run_tool

_DRIVER = re.compile(r"(gcc|g\+\+|gfortran)(?=(-[\d.]+)?$)")
_PARTIAL = "-fprofile-partial-training"
# GCC finds counts by the object's path, and a static function's by its source's. The first flag
# takes the build folder out of the one, and the second numbers the functions where `relative.sh`
# finds that safe.
_ANYWHERE = '-fprofile-prefix-path="$PERFLOOM_SOURCE" --param=profile-func-internal-id=$numbered'


class Gcc(Toolchain):
    finds_counts_by_object = True

    def partial_training(self) -> str:
        return _PARTIAL if self.accepts(f"{_PARTIAL} -w") else ""

    def whole_functions(self) -> str:
        return "-fno-reorder-blocks-and-partition"

    def archiver(self, name: str) -> tuple[str | None, str]:
        command = self._sibling(f"gcc-{name}")
        return shutil.which(command), shlex.quote(Path(command).name)

    def profile_obstacle(self) -> str:
        works = self.links("-fprofile-generate", "-fprofile-prefix-path=/")
        if not works:
            return "it needs GCC 11 or later, with libgcov"
        return (
            self.other_version(tool) if (tool := shutil.which(self._sibling("gcov-tool"))) else ""
        )

    def instrumenting(self, counts: str, is_atomic: bool) -> str:
        atomic = " -fprofile-update=atomic" if is_atomic else ""
        return f"{_ANYWHERE} -fprofile-generate={counts}{atomic}"

    def using(self) -> str:
        quiet = "-Wno-missing-profile -Wno-coverage-mismatch"
        return f'{_ANYWHERE} -fprofile-use="$profile" -fprofile-correction {quiet}'

    def merge(self, runs: list[Path], into: Path) -> bool:
        folders = [run / "counts" for run in runs if any(run.rglob("*.gcda"))]
        if not folders:
            return False
        total, *others = folders
        for other in others:
            run_tool([self._sibling("gcov-tool"), "merge", total, other, "-o", f"{other}.sum"])
            total = Path(f"{other}.sum")
        shutil.copytree(total, into, dirs_exist_ok=True)
        return True

    def merging(self) -> str:
        # Runs add to the same files. An object that was named by its full path is under that path.
        return (
            '{ [ ! -d "$counts$copy" ] ||'
            ' { cp -R "$counts$copy/." "$new" && rm -r "$counts$copy"; }; }'
            ' && find "$counts" -maxdepth 1 -type f -exec cp {} "$new" \\;'
        )

    def _sibling(self, name: str) -> str:
        """The tool for the same target and of the same version, as in arm-linux-gcc-ar-12."""
        drivers = filter(_DRIVER.search, shlex.split(self.command))
        plain = _DRIVER.sub(name, next(drivers, "gcc"))
        # A `gcc` that the user has linked to another version has the system's tools beside it.
        numbered = f"{Path(plain).name}-{self.release[0]}" if self.release else plain
        is_foreign = not shutil.which(plain) or self.other_version(plain)
        return numbered if is_foreign and shutil.which(numbered) else plain
