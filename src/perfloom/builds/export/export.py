"""A winner as seen from the folder of its export: no path of this machine may stay in it."""

import os
import re
import shlex
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from perfloom.builds.export.portable import Portable
from perfloom.builds.export.source import Source
from perfloom.builds.steps import BuildSteps
from perfloom.builds.wrapper import ARCHIVERS, HOST_TOOLS, Wrapper

# Build tools call these without being told to.
_USUAL = ("cc", "gcc", "c++", "g++", *ARCHIVERS)
ABSOLUTE = re.compile(r"""(?:^|(?<=[\s=,:'"<>])|(?<=-[ILB]))/(?!dev/|proc/|bin/sh)[\w.][^\s'";]*""")


@dataclass(frozen=True)
class Export:
    steps: BuildSteps
    portable: Portable
    source: Source
    folder: Path

    @property
    def top(self) -> Path:
        """For a source that is fetched, the folder that the export would be copied to."""
        return Path(self.portable.project) if self.portable.project else self.folder.parent.parent

    @property
    def place(self) -> str:
        """The export's folder, for a command at the top of the source."""
        is_inside = self.portable.project and self.folder.is_relative_to(self.top)
        return str(self.folder.relative_to(self.top) if is_inside else self.folder)

    @property
    def is_trained(self) -> bool:
        return bool(self.steps.stored_folders)

    @property
    def is_near(self) -> bool:
        """Whether the way from the export to the project holds in another checkout."""
        return self.inside(str(self.folder)) is not None or self.folder.parent == self.top.parent

    @property
    def recorded(self) -> dict[str, str | None]:
        """The packager's flags. None for those that name a folder outside the project."""
        return {
            name: None if ABSOLUTE.search(self.local(value)) else value
            for name, value in self.steps.exported.items()
        }

    @cached_property
    def wrapper(self) -> Wrapper:
        """With only the names and variables that this project has a use for."""
        whole, source = self.portable.wrapper, self.source
        hosts = {name for names in HOST_TOOLS.values() for name in names}
        variables = {
            name: value
            for name, value in whole.variables.items()
            if name != "FC" or source.has_fortran
            if name not in hosts or source.names(name)
        }
        wanted, tools = {*_USUAL, *variables.values(), self.portable.compiler_name}, []
        for tool in whole.tools:
            if names := [name for name in tool.names if name in wanted or source.names(name)]:
                tools.append(tool.model_copy(update={"names": names}))
        settings = {
            name: self.local(value, '"$PERFLOOM_SOURCE"') for name, value in whole.settings.items()
        }
        # The export's own part of the script maps the paths and adds the profile.
        settings |= {"profile_flags": "", "maps_paths": "", "maps": settings["maps_paths"]}
        own = {"tools": tools, "variables": variables, "settings": settings}
        return whole.model_copy(update=own)

    def command(self, place: str) -> str:
        steps = []
        for step in (self.steps.setup, self.steps.build):
            if command := self.local(step.command.strip()):
                is_plain = re.fullmatch(r"[\w./+-]+( [\w ./=:,+@%-]*)?", command)
                words = command if is_plain else f"sh -ec {shlex.quote(command)}"
                # The wrapper knows these tools' probes. Any other setup is a probe as a whole.
                is_known = re.search("configure|cmake|meson", command)
                is_alike = self.steps.offered in (None, self.steps.offered_to_setup)
                start = (
                    ""
                    if step is self.steps.build or (is_known and is_alike)
                    else "PERFLOOM_SETUP=1 "
                )
                steps.append(f"{start}{shlex.quote(f'{place}/with')} {words}")
        return " && ".join(steps)

    def local(self, text: str, top: str = "${PERFLOOM_SOURCE}") -> str:
        """With a word for the top of the source in place of the project's folder."""
        if not self.portable.project:
            return text
        return re.sub(
            rf"(?<![\w/]{{3}}){re.escape(self.portable.project)}(?![\w.-])", lambda _: top, text
        )

    def inside(self, path: str | None) -> str | None:
        """A file's path from the top, if it is in the project or beside it in its repository."""
        if not (path and self.portable.project):
            return None
        real = Path(path).parent.resolve() / Path(path).name
        repository = next(
            (at for at in (self.top, *self.top.parents) if (at / ".git").exists()), self.top
        )
        return os.path.relpath(real, self.top) if real.is_relative_to(repository) else None
