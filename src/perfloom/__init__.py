"""The library behind the perfloom workflow."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from perfloom.api import Answer, Event, Results, UserError, load, run

__version__ = "0.2.0"

_PACKAGE = Path(__file__).resolve().parent
# Where the workflow's files are: inside a wheel, or else in the checkout.
ROOT = _PACKAGE / "bundle" if (_PACKAGE / "bundle").is_dir() else _PACKAGE.parents[1]

__all__ = ["ROOT", "Answer", "Event", "Results", "UserError", "load", "run"]


def __getattr__(name: str) -> Any:
    # Every job imports this package, and most need none of the API's libraries.
    if name in __all__:
        return getattr(import_module("perfloom.api"), name)
    raise AttributeError(f"module 'perfloom' has no attribute '{name}'")
