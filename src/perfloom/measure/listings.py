"""A run's output file by file, as the store keeps it: a checksum and a bounded sketch of each."""

import base64
import zlib
from collections.abc import Collection, Mapping
from pathlib import PurePosixPath
from typing import Literal

from pydantic import BaseModel

from perfloom.config.model import Plan
from perfloom.core.records import digest
from perfloom.measure.samples import Output
from perfloom.store import usage
from perfloom.store.entries import Store

# As in written.h: the size up to which a sketch is the whole file, and the line for the rest.
WHOLE_BYTES = 2**20
MIDDLE = b"perfloom_middle_"


class File(BaseModel):
    kind: Literal["sketched", "summed", "link", "removed"]
    # "CRC-SIZE"
    sum: str
    # For a tolerance or metrics, where there is more of it than the sketch.
    whole: Output | None = None

    @property
    def size(self) -> int:
        return int(self.sum.partition("-")[2])

    @property
    def is_cut(self) -> bool:
        """Whether it has bytes that no sketch holds."""
        return self.kind != "link" and self.size > WHOLE_BYTES * (self.kind == "sketched")


class Listing(BaseModel):
    # Of standard output or the `files` of `check`, without those that were found to be written.
    named: Output = Output()
    # By "stdout", "run/PATH" or an absolute path.
    files: dict[str, File] = {}


class _Sketch(BaseModel):
    packed: str


def read_files(lines: str) -> dict[str, File]:
    """From the runner's trace."""
    return {
        bytes.fromhex(name).decode(errors="backslashreplace"): File.model_validate(
            {"kind": kind, "sum": checksum}
        )
        for kind, checksum, name in map(str.split, lines.splitlines())
    }


def output_of(named: Output, files: Mapping[str, File], names: Collection[str]) -> Output:
    """A run that wrote nothing besides `names` has just their checksum."""
    written = {name: [f.kind, f.sum] for name, f in files.items() if name not in names}
    checksum = f"{named.checksum} files {digest(written)}" if written else named.checksum
    return named.model_copy(update={"checksum": checksum})


def _key(plan: Plan, output: Output) -> str:
    patterns = [metric.pattern for metric in plan.program.metrics.values()]
    return digest(output.checksum, output.numbers, patterns, getattr(plan.check, "files", []))


def stored(plan: Plan, store: Store, output: Output) -> Listing | None:
    listing = store.get("listings", _key(plan, output), Listing)
    for file in listing.files.values() if listing else ():
        if file.kind == "sketched":
            usage.note(store.root, "sketches", digest(file.sum))
        if file.whole and file.whole.numbers and not store.tree(file.whole.numbers):
            return None
    return listing


def keep(plan: Plan, store: Store, output: Output, listing: Listing) -> Output:
    store.put("listings", _key(plan, output), listing)
    return output


def sketch(store: Store, file: File) -> bytes | None:
    found = store.get("sketches", digest(file.sum), _Sketch) if file.kind == "sketched" else None
    return zlib.decompress(base64.b64decode(found.packed)) if found else None


def keep_sketch(store: Store, file: File, content: bytes, scratch: str) -> None:
    """Without the part of the run's path that changes from job to job, and from seat to seat."""
    parts = PurePosixPath(scratch).parts
    own = "/".join(parts[-3:] if parts[-1].startswith("seat-") else parts[-2:])
    packed = zlib.compress(content.replace(own.encode(), b"perfloom"), 1)
    store.put("sketches", digest(file.sum), _Sketch(packed=base64.b64encode(packed).decode()))
