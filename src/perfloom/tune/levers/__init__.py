"""The levers. To add one, write a file like `lto.py`, and add its name to the list here."""

from importlib import import_module

from perfloom.study.levers import Lever

# Recipes have their flags and take their steps in this order, and an answer gives their shares in
# it. A step that rewrites the linked program comes after all other steps.
_FILES = [
    "level",
    "lto",
    "cpu",
    "binding",
    "profile",
    "allocator",
    "huge_pages",
    "bolt",
    "run",
]
LEVERS: list[Lever] = [import_module(f"{__name__}.{name}").LEVER for name in _FILES]
