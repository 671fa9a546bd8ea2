"""The config sections that steer a search."""

from typing import Literal

from pydantic import Field, field_validator

from perfloom.config.base import OneOrMore, Section

Strategy = Literal["model", "random"]


class Search(Section):
    """How many points a study tries, and how they are chosen."""

    strategy: Strategy = "model"
    """`model` learns from the rounds so far; `random` ignores them."""
    rounds: int = Field(default=10, ge=0, le=200)
    """Rounds of proposals. Raising it later costs only the new rounds."""
    points: int = Field(default=10, ge=1, le=1000)
    """Points a round."""


class FlagSearch(Search):
    """How many flag sets a study tries, and how they are chosen."""

    prior: bool = True
    """Start from what each flag did to other programs: those that perfloom comes with a table of,
    and those of `learn_from`."""


class FlagChoices(Section):
    """Changes to the flags that a study draws from the installed compiler."""

    add: OneOrMore[str] = Field(default=[], max_length=1000)
    """More flags to try, known as safe or not. The flags of one entry are tried together."""
    exclude: OneOrMore[str] = Field(default=[], max_length=1000)
    """Flags never to try, as names or globs: `-flto`, `unroll-loops`, `-march=*`, `-Wl,*`. It
    also takes the name of a lever or an allocator, such as `huge_pages` or `mimalloc`."""
    pin: OneOrMore[str] = Field(default=[], max_length=1000)
    """Flags that every proposal has, and that the search never overrides."""
    unsafe: bool = False
    """Also try flags that change the program's meaning or ABI, such as `-ffast-math`, and let a
    winner lose hardening, unwind tables, debug information or symbols, or need a newer glibc."""

    @field_validator("add", "pin")
    @classmethod
    def _are_flags(cls, entries: list[str]) -> list[str]:
        for entry in entries:
            if not entry.strip().startswith("-"):
                raise ValueError(
                    f'"{entry}" is not a flag. Write it as the compiler takes it, such as -flto'
                )
        return entries
