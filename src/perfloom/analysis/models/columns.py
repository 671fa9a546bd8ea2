"""What a column's name says about it, and finding the column that a config names."""

import glob
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from perfloom.core.errors import UserError, suggest

_WORDS = {
    "time": "time runtime walltime duration elapsed latency second sec ms",
    "speed": "speedup throughput mlups flop gflop mflop tflop bandwidth fps efficiency nruntime",
    "power": "power pwr watt",
    "energy": "energy joule edp",
    "current": "current amp ampere",
    "voltage": "voltage volt vdd vcore",
    "temperature": "temperature temp",
    "frequency": "frequency freq mhz ghz",
    "cycles": "cycle cyc clk clock stl stall stalled",
    "workers": "rank thread core proc processe processor node worker mpi omp omppn np nproc "
    "nthread nrank ncore task cpu gpu",
    "size": "size n length cell element particle point row atom nx ny nz",
    "repeat": "run rep repeat repetition replicate trial",
}
_QUANTITY_OF_WORD = {word: quantity for quantity, words in _WORDS.items() for word in words.split()}
_QUANTITY_OF_UNIT = {
    **dict.fromkeys(["s", "ms", "us", "µs", "ns"], "time"),
    **dict.fromkeys(["W", "mW", "kW", "uW"], "power"),
    **dict.fromkeys(["J", "mJ", "kJ", "uJ", "Wh", "kWh"], "energy"),
    **dict.fromkeys(["A", "mA"], "current"),
    **dict.fromkeys(["V", "mV"], "voltage"),
    **dict.fromkeys(["Hz", "kHz", "MHz", "GHz"], "frequency"),
}
# The shape of a kernel's launch is neither the problem's size nor a count of workers.
_SHAPES = {"block", "tile", "chunk", "vector", "cache", "mask", "id", "line", "group"}


def words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name).lower()
    return [
        word if word in _QUANTITY_OF_WORD else word.removesuffix("s")
        for word in re.findall("[a-z][a-z0-9]*", spaced)
    ]


def quantity(name: str, unit: str = "") -> str:
    """What a column holds, such as `time` or `power`; empty if its name and unit do not say."""
    if unit in _QUANTITY_OF_UNIT:
        return _QUANTITY_OF_UNIT[unit]
    # "Time per step" is a time, and "threads per rank" are workers.
    found = words(re.split(r"[ _]per[ _]", name, flags=re.I)[0])
    if found == ["scaling", "factor"]:
        # MuMMI's, which is the runtime divided by `nruntime`.
        return "speed"
    named = {_QUANTITY_OF_WORD[word] for word in found if word in _QUANTITY_OF_WORD}
    if _SHAPES.intersection(found):
        named -= {"workers", "size"}
    # In the order above, so that "CPU frequency" is a frequency and "run time" a time.
    return next((quantity for quantity in _WORDS if quantity in named), "")


def _plain(name: str) -> str:
    return "".join(name.casefold().replace("_", " ").split())


def _without_unit(name: str) -> str:
    return _plain(re.sub(r"[\[(][^\[\]()]*[\])]\s*$", "", name))


def matches(name: str, known: Iterable[str]) -> list[str]:
    """The columns that `name` may mean, whatever the letter case, spacing or unit in brackets."""
    columns = list(known)
    if name in columns:
        return [name]
    alike = [column for column in columns if _plain(column) == _plain(name)]
    return alike or [column for column in columns if _without_unit(column) == _plain(name)]


def find(name: str, known: Iterable[str], key: str) -> str:
    columns = list(known)
    found = matches(name, columns)
    if len(found) > 1:
        raise UserError(f'{key}: "{name}" could be {" or ".join(found)}. Write one of these.')
    if not found:
        raise UserError(f'{key}: no column named "{name}". {suggest(name, columns, "columns")}')
    return found[0]


def expand(pattern: str, known: Iterable[str], key: str) -> list[str]:
    """The columns that a name matches, where `*` stands for any text."""
    columns = list(known)
    if "*" not in pattern or pattern in columns:
        return [find(pattern, columns, key)]
    wanted = "*".join(map(glob.escape, _plain(pattern).split("*")))
    found = [column for column in columns if fnmatchcase(_plain(column), wanted)]
    if not found:
        raise UserError(
            f'{key}: no column matches "{pattern}". {suggest(pattern, columns, "columns")}'
        )
    return found
