"""The compilers that this machine has, and the missing package that would most likely pay."""

import os
import re
import shutil
from pathlib import Path

from perfloom.builds import compilers
from perfloom.builds.allocators import ALLOCATORS
from perfloom.builds.toolchains import toolchain_of
from perfloom.config.machines import Compilers
from perfloom.core.errors import MissingTool
from perfloom.system.commands import run_tool

_FAMILIES = ("gcc", "clang")
_NAME = re.compile(rf"({'|'.join(_FAMILIES)})(?:-(\d+))?")


def installed_toolchains() -> list[str]:
    """One name for each version: first the plain names, and then the newest."""
    names = {path.name for folder in os.get_exec_path() for path in Path(folder).glob("[gc]*")}
    named = [found for name in names if (found := _NAME.fullmatch(name)) and shutil.which(name)]
    named.sort(key=lambda found: (-int(found[2] or 999), _FAMILIES.index(found[1])))
    versions: dict[tuple[str, str], str] = {}
    for found in named:
        if release := compilers.release(found[0]):
            versions.setdefault((found[1], release), found[0])
    if not versions:
        raise MissingTool('neither "gcc" nor "clang" is on the PATH. Install one.')
    return [*versions.values()]


def worth_installing(allocates: bool) -> str:
    """A sentence, or nothing if the likely ones are all there."""
    missing = [each for each in ALLOCATORS.values() if not each.linked(Compilers(cc=_first()))]
    if allocates and len(missing) == len(ALLOCATORS):
        return _advice("another allocator", missing[0].package)
    if packages := _newer_clang():
        return _advice("a newer compiler", packages)
    return _advice("another allocator", missing[0].package) if allocates and missing else ""


def _first() -> str:
    return installed_toolchains()[0]


def _advice(what: str, packages: str) -> str:
    return f"Of what is not installed, {what} would most likely pay: apt-get install {packages}"


def _newer_clang() -> str:
    """The newest that apt knows of, with its tools, unless that is here and can use a profile."""
    if not shutil.which("apt-cache"):
        return "" if any("clang" in name for name in installed_toolchains()) else "clang lld llvm"
    listed = run_tool(["apt-cache", "pkgnames", "clang-"], check=False)
    newest = max(map(int, re.findall(r"(?m)^clang-(\d+)$", listed)), default=0)
    for name in installed_toolchains():
        tools = toolchain_of(Compilers(cc=name), "c")
        if "clang" in name and tools.release[0] >= newest and not tools.profile_obstacle():
            return ""
    number = f"-{newest}" if newest else ""
    return f"clang{number} lld{number} llvm{number} libclang-rt{number}-dev"
