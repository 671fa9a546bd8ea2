"""Asks an installed compiler which flags it takes, alone and together."""

import os
import re
import subprocess
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import product, zip_longest
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from perfloom.core.errors import UserError
from perfloom.search.flags import catalog
from perfloom.search.flags.words import LEVEL, knob, settings, split_flags
from perfloom.system.temporary import temporary_folder

Language = Literal["c", "c++", "fortran"]
# Part of a stored probe's key: raise it when the catalog or the probing changes.
PROBE_VERSION = 2
_C = "int main(int count, char **words) { return words[count - 1] == 0; }\n"
_SOURCES = {
    "c": ("probe.c", _C),
    "c++": ("probe.cpp", _C),
    "fortran": ("probe.f90", "program probe\nend program probe\n"),
}
_SECONDS = 120


class CompilerFlags(BaseModel, frozen=True):
    """The flags that one compiler takes, whatever the study."""

    family: str
    safe: list[str]
    unsafe: list[str]
    # For each -O level, the flags that it already implies. Only GCC tells.
    implied: dict[str, list[str]]
    conflicts: list[tuple[str, str]]


@dataclass(frozen=True)
class _Compiler:
    command: list[str]
    source: tuple[str, str]
    # What it says of the test program without any flag under test.
    usual_messages: frozenset[str] = frozenset()

    def run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                [*self.command, *arguments],
                env=os.environ | {"LC_ALL": "C"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise UserError(
                f"cannot run the compiler {self.command[0]}: {error}. "
                "Install it, or name another in the toolchain."
            ) from None

    def build(self, flags: Iterable[str]) -> subprocess.CompletedProcess[str]:
        name, text = self.source
        with temporary_folder() as folder:
            Path(folder, name).write_text(text)
            words = " ".join(flags).split()
            built = self.run("-O2", *words, f"{folder}/{name}", "-o", f"{folder}/probe")
        built.stderr = built.stderr.replace(str(folder), "")
        return built

    def complaint(self, flags: Iterable[str]) -> str | None:
        """Any new warning counts as an error: Clang only warns of a GCC flag that it ignores."""
        built = self.build(flags)
        news = [line for line in built.stderr.splitlines() if line not in self.usual_messages]
        return "\n".join(news) if news or built.returncode else None

    def accepted(self, flags: list[str]) -> list[str]:
        """Tries all at once, and takes apart only what fails."""
        if not flags or (complaint := self.complaint(flags)) is None:
            return flags
        if len(flags) == 1:
            return []
        named = [f for f in flags if re.search(rf"{re.escape(f)}(?![\w=-])", complaint)]
        rest = [flag for flag in flags if flag not in named]
        half = len(flags) // 2
        parts = [*([f] for f in named), rest] if named else [flags[:half], flags[half:]]
        return [flag for part in parts for flag in self.accepted(part)]


def probe_flags(
    compiler: list[str], language: Language, fixed_flags: str, jobs: int
) -> CompilerFlags:
    """`fixed_flags` are the toolchain's own: in every probe, and never overridden."""
    tool = _working_compiler(compiler, language, fixed_flags)
    listed, _ = _optimizers(tool, "-O2")
    family = catalog.FAMILY_BY_HELP[bool(listed)]
    own = catalog.FAMILIES[family]
    safe = [level for level in catalog.LEVELS if level not in ("-O0", "-Og", "-Ofast")]
    safe += _flags_of(*catalog.ANY_COMPILER.values(), *own.values(), catalog.FILE_SIZE)
    unsafe = _flags_of(*catalog.UNSAFE.values())
    for flag in listed:
        name = knob(flag).removeprefix("-f")
        if not _any_match(name, catalog.USELESS_GCC):
            (safe if _any_match(name, catalog.SAFE_GCC) else unsafe).append(flag)

    fixed = set(settings(fixed_flags)) - {LEVEL}
    if fixed & catalog.PROCESSOR_KNOBS:
        fixed |= catalog.PROCESSOR_KNOBS
    wanted = [flag for flag in dict.fromkeys(safe + unsafe) if knob(flag) not in fixed]
    if "-c" in tool.command:
        wanted = [flag for flag in wanted if not _links(flag)]
    with ThreadPoolExecutor(max(jobs, 1)) as pool:
        taken = {flag for part in pool.map(tool.accepted, _batches(wanted)) for flag in part}
        # Alone these fail by design, so they are tried beside what they need.
        for flag in set(wanted) & set(catalog.NEEDS) - taken:
            if any(n in taken and tool.complaint([n, flag]) is None for n in catalog.NEEDS[flag]):
                taken.add(flag)
        pairs = _suspect_pairs(sorted(taken))
        complaints = list(pool.map(tool.complaint, pairs))
    levels = [level for level in catalog.LEVELS if level in taken and listed]
    return CompilerFlags(
        family=family,
        safe=sorted(taken.intersection(safe)),
        unsafe=sorted(taken.difference(safe)),
        implied={level: sorted(taken & _optimizers(tool, level)[1]) for level in levels},
        conflicts=[pair for pair, said in zip(pairs, complaints, strict=True) if said is not None],
    )


def accepted_flags(compiler: list[str], language: Language, flags: list[str]) -> list[str]:
    """Those of `flags` that build together without a warning, in their order."""
    tool = _working_compiler(compiler, language, "")
    if tool.complaint(flags) is None:
        return flags
    kept: list[str] = []
    # The second pass takes in a flag that needs a later one.
    for flag in flags * 2:
        if flag not in kept and tool.complaint([*kept, flag]) is None:
            kept.append(flag)
    return [flag for flag in flags if flag in kept]


def _working_compiler(compiler: list[str], language: Language, fixed_flags: str) -> _Compiler:
    # -w would hide the warnings that tell an ignored flag.
    command = [*compiler, *(word for word in fixed_flags.split() if word != "-w")]
    # A bare-metal toolchain links nothing without the program's own start-up files.
    for mode in ([], ["-c"]):
        tool = _Compiler([*command, *mode], _SOURCES[language])
        built = tool.build([])
        if built.returncode == 0:
            return replace(tool, usual_messages=frozenset(built.stderr.splitlines()))
    raise UserError(
        f"`{' '.join(command)}` cannot compile an empty {language} program. "
        f"Check the toolchain's compiler and flags. It said:\n{built.stderr.strip()[-2000:]}"
    )


def _optimizers(tool: _Compiler, level: str) -> tuple[list[str], set[str]]:
    """Every form of GCC's optimiser flags, and the flags in effect at a level."""
    # GCC 9 answers only the last --help of a call.
    text = "".join(tool.run(level, "-Q", f"--help={c}").stdout for c in ("optimizers", "params"))
    forms, in_effect = [], set()
    for name, state in re.findall(r"^ +-f(?!no-)([\w-]+)\s+\[(en|dis)abled\]", text, re.M):
        forms += [f"-f{name}", f"-fno-{name}"]
        in_effect.add(f"-f{name}" if state == "en" else f"-fno-{name}")
    for name, values, state in re.findall(r"^ +-f([\w-]+)=\[(.+?)\][ \t]*(\S*)", text, re.M):
        forms += [f"-f{name}={value}" for value in values.split("|")]
        in_effect.add(f"-f{name}={state}")
    for name, state in re.findall(r"^ +(--param=[\w-]+=)\S*[ \t]+(\d+)", text, re.M):
        in_effect.add(name + state)
    return forms, in_effect


def _batches(flags: list[str]) -> list[list[str]]:
    """A batch has one flag for each knob, as a later flag would hide an earlier one's error."""
    alone = [flag for flag in flags if _links(flag) or flag.startswith(("-m", LEVEL))]
    by_knob: dict[str, list[str]] = {}
    for flag in flags:
        if flag not in alone:
            by_knob.setdefault(knob(flag), []).append(flag)
    layers = [[flag for flag in layer if flag] for layer in zip_longest(*by_knob.values())]
    return [*layers, *([flag] for flag in alone)]


def _links(flag: str) -> bool:
    return _any_match(flag, ["-Wl,*", "-fuse-ld=*", "-flto*", "-s", "-static", "-no-pie"])


def _suspect_pairs(flags: list[str]) -> list[tuple[str, str]]:
    return [
        pair
        for left, right in catalog.SUSPECT_PAIRS
        for pair in product(
            [flag for flag in flags if _any_match(flag, left)],
            [flag for flag in flags if _any_match(flag, right)],
        )
    ]


def _flags_of(*tables: dict[catalog.Tier, list[str]]) -> list[str]:
    entries = [entry for table in tables for tier in table.values() for entry in tier]
    return split_flags(" ".join(entries))


def _any_match(text: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(text, glob) for glob in globs)
