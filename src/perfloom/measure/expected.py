"""What the baseline's runs have in common, file by file, and how another run departs from that."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from perfloom.config.model import Plan
from perfloom.measure import checks, listings, outputs
from perfloom.measure.listings import File, Listing
from perfloom.measure.patterns import Binary, Span, Text
from perfloom.store.entries import Store

_WORD = re.compile(r"([^\W_]+)")


def shown(name: str) -> str:
    if name == "stdout":
        return "standard output"
    return name.removeprefix("run/") if name.isprintable() else repr(name.removeprefix("run/"))


class Names:
    """Pairs the files of runs, although some have a process id or a time in their names."""

    def __init__(self, runs: Sequence[Listing]) -> None:
        self.steady = set.intersection(*(set(run.files) for run in runs))
        others = [run.files.keys() - self.steady for run in runs]
        numbered = set.intersection(*({_numbers_hidden(name) for name in own} for own in others))
        groups = defaultdict[str, list[list[str]]](list)
        for name in sorted(set[str]().union(*others)):
            kind = _numbers_hidden(name)
            groups[kind if kind in numbered else _WORD.sub("*", name)].append(_WORD.split(name))
        self.patterns: dict[str, re.Pattern[str]] = {}
        for group in groups.values():
            columns = [set(each) for each in zip(*group, strict=True)]
            parts = ["\0" if len(each) > 1 else _numbers_hidden(each.pop()) for each in columns]
            text = "".join(parts)
            pattern = r"[^\W_]+".join(map(re.escape, text.split("\0")))
            self.patterns[text.replace("\0", "*")] = re.compile(pattern)

    def grouped(self, run: Listing) -> dict[str, list[File]]:
        found = defaultdict(list)
        for name in sorted(run.files, key=lambda name: (name != "stdout", name)):
            fitting = (text for text, each in self.patterns.items() if each.fullmatch(name))
            found[name if name in self.steady else next(fitting, name)].append(run.files[name])
        return dict(found)


def _numbers_hidden(name: str) -> str:
    return _WORD.sub(lambda word: "\0" if re.search(r"\d", word[0]) else word[0], name)


class Coverage(NamedTuple):
    holds_a_result: bool
    left_out: list[str]


class Content:
    """One file, in each of the baseline's runs."""

    def __init__(self, plan: Plan, store: Store, name: str, files: list[File], span: Span) -> None:
        self.store, self.name, self.files, self.span = store, name, files, span
        self.tolerance = checks.tolerance_of(plan)
        self.metrics = plan.program.metrics if name == "stdout" else {}
        self.is_load = bool(plan.program.serve) and name == "stdout"
        self.is_steady = all(map(self._is_the_first, files))

    def _is_the_first(self, file: File) -> bool:
        first = self.files[0]
        if file.whole and first.whole:
            return not outputs.difference(file.whole, first.whole, self.tolerance, self.store)
        return file.sum == first.sum and (file.kind == "link") == (first.kind == "link")

    def _read(self, file: File) -> bytes | None:
        content = listings.sketch(self.store, file)
        return content and outputs.blanked(content, self.metrics)

    def _pattern(self) -> Text | Binary | None:
        """Made when it is needed, as those of all the files would fill much memory."""
        read = [self._read(each) for each in self.files[: 1 if self.is_steady else None]]
        if len(versions := [each for each in read if each is not None]) < len(read):
            return None
        if any(b"\0" in each or _is_mostly_noise(each) for each in versions):
            return Binary(versions)
        return Text(versions, self.span, self.tolerance, self.is_load)

    @cached_property
    def coverage(self) -> Coverage:
        name, pattern = shown(self.name), self._pattern()
        is_telling = (
            pattern.holds_a_result if pattern else self.is_steady and self.files[0].size > 0
        )
        parts = pattern.left_out(name) if pattern else []
        is_all_out = not is_telling and (parts or not self.is_steady)
        return Coverage(is_telling, [name] if is_all_out else parts)

    def difference(self, file: File, span: Span) -> str:
        if self._is_the_first(file):
            return ""
        name, pattern = shown(self.name), self._pattern()
        if not (pattern or self.is_steady):
            return ""
        if "removed" in (file.kind, self.files[0].kind):
            return f" It {'removes' if file.kind == 'removed' else 'does not remove'} {name}."
        if not pattern or (content := self._read(file)) is None:
            return f" The difference is in {name}." * self.is_steady
        return pattern.difference(content, span, f" of {name}" * (self.name != "stdout"))


def _is_mostly_noise(content: bytes) -> bool:
    """A short binary file need not hold a zero."""
    start = content[:4096]
    return start.decode(errors="replace").count("\ufffd") > len(start) / 5


class Expected:
    def __init__(self, plan: Plan, store: Store, runs: Sequence[Listing], span: Span) -> None:
        self.names = Names(runs)
        grouped = [self.names.grouped(run) for run in runs]
        # Files that only some runs write are in `names.patterns` alone.
        self.contents = {
            name: [
                Content(plan, store, name, list(versions), span)
                for versions in zip(*(each[name] for each in grouped), strict=True)
            ]
            for name, files in grouped[0].items()
            if all(len(each.get(name, ())) == len(files) for each in grouped)
        }

    @cached_property
    def compared(self) -> list[str]:
        found = self.contents.items()
        return [
            shown(name) for name, own in found if any(each.coverage.holds_a_result for each in own)
        ]

    @cached_property
    def left_out(self) -> list[str]:
        found = [
            part
            for own in self.contents.values()
            for each in own
            for part in each.coverage.left_out
        ]
        for name in self.names.patterns:
            is_compared = shown(name) in self.compared
            found.append(f"the name of {shown(name)}" if is_compared else shown(name))
        return found

    def difference(self, run: Listing, span: Span, looks_outside: bool = True) -> str:
        """Sentences on the first file that differs, or nothing."""
        files = self.names.grouped(run)
        for name, contents in self.contents.items():
            if name.startswith("/") and not looks_outside:
                continue
            if len(own := files.get(name, [])) < len(contents):
                verb = "remove" if contents[0].files[0].kind == "removed" else "write"
                return f" It does not {verb} {shown(name)}."
            if len(own) > len(contents):
                return f" It writes more files like {shown(name)}."
            for content, file in zip(contents, own, strict=True):
                if how := content.difference(file, span):
                    return how
        for name, (file, *_) in files.items():
            if name not in self.contents and name not in self.names.patterns:
                verb = "removes" if file.kind == "removed" else "writes"
                return f" It also {verb} {shown(name)}."
        return ""
