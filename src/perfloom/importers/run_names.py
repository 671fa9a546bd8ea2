"""The files in a folder of runs, and the parameters that their paths give."""

import re
from itertools import takewhile
from pathlib import Path

from perfloom.core.errors import UserError
from perfloom.core.records import Value
from perfloom.importers.names import free_name, typed

_SUFFIXES = re.compile(r"(\.(csv|jsonl?|txt|log|out|perf|stat|gz))+$", re.I)
# A name that only numbers a run. PAPI adds the date to the folder of an earlier one.
_REPEAT = re.compile(
    r"(^|[_.-])(r|run|rep|repeat|trial|try|sample)[_-]?\d+$|^\d+$|^papi_hl_output[\d-]*$", re.I
)
_NUMBER_FIRST = re.compile(r"(-?\d+(?:\.\d+)?)_(.+)")


def files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file() and not any(part.startswith(".") for part in file.relative_to(path).parts)
    ]
    if not files:
        raise UserError(f"{path} is empty.")
    return files


def labels_of(runs: list[Path], root: Path) -> tuple[list[dict[str, Value]], list[str]]:
    """Each run's columns, from a path such as `ranks=2/size=100.csv`, and which are parameters.

    Runs get equal labels only if their names differ in nothing but the number of a repeat.
    """
    names = [
        _SUFFIXES.sub("", str(run.relative_to(root)) if run != root else run.name) for run in runs
    ]
    parts = [re.split("[/, ]+", name) for name in names]
    chains = [[part.split("=") for part in each if "=" in part] for each in parts]
    rests = [[_REPEAT.sub("", part) for part in each if "=" not in part] for each in parts]
    labels: list[dict[str, Value]] = [{} for _ in names]
    if len({tuple(map(len, each)) for each in chains}) == 1:
        for same_place in zip(*chains, strict=True):
            for label, rest, (found, left) in zip(
                labels, rests, _settings(same_place), strict=True
            ):
                label.update(found)
                rest.extend(left)
    if not labels[0] or any(label.keys() != labels[0].keys() for label in labels):
        # One run's name is no setting, and would keep it from being compared with another's.
        return [{"run": name} for name in names], ["run"] * (len(names) > 1)
    left_over = ["/".join(filter(None, rest)) for rest in rests]
    if len(set(left_over)) > 1:
        key = free_name("run", labels[0])
        labels = [label | {key: rest} for label, rest in zip(labels, left_over, strict=True)]
    return labels, list(labels[0])


def _settings(chains: tuple[list[str], ...]) -> list[tuple[dict[str, Value], list[str]]]:
    """The settings of names such as `kernel=mat_mul_size=8`, split at "=", and the rest."""
    # Between two signs stand a value and the next key, which is the ending that all runs share.
    keys = [_shared_ending([chain[i] for chain in chains]) for i in range(1, len(chains[0]) - 1)]
    found = []
    for first, *middle, last in chains:
        start = re.search(r"[A-Za-z]\w*$", first)
        if not start or not all(keys):
            found.append((dict[str, Value](), ["=".join([first, *middle, last])]))
            continue
        last, left = _REPEAT.sub("", last) or last, [first[: start.start()].strip("-.")]
        if numbered := _NUMBER_FIRST.fullmatch(last):
            last, left = numbered[1], [*left, numbered[2]]
        values = [text[: -len(key) - 1] for text, key in zip(middle, keys, strict=True)]
        pairs = zip([start[0], *keys], [*values, last], strict=True)
        found.append(({free_name(key): typed(value) for key, value in pairs}, left))
    return found


def _shared_ending(texts: list[str]) -> str:
    backwards = zip(*(reversed(text[1:]) for text in texts), strict=False)
    shared = [letters[0] for letters in takewhile(lambda each: len(set(each)) == 1, backwards)]
    ending = "".join(reversed(shared))
    match = re.search(r"[_-]([A-Za-z]\w*)$", ending)
    return match[1] if match else ""
