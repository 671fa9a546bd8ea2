"""Copies a program's source into the store, from wherever the config says it is."""

import re
import shutil
import tempfile
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from perfloom.archives import MOST_BYTES, MOST_FILES, unpack
from perfloom.builds import debian
from perfloom.commands import run_tool
from perfloom.config.programs import Program, Source
from perfloom.errors import UserError
from perfloom.records import digest
from perfloom.store import Store, StoredTree, file_digest

_NEVER_SOURCE = {".git", ".hg", ".svn", ".snakemake", ".venv", "__pycache__"}
# Left in place, these would make `make` and CMake skip the build and ignore the flags.
_BUILD_PRODUCTS = re.compile(r".*\.(o|lo|mod)|CMakeCache\.txt|CMakeFiles")


def fetch(program: Program, store: Store) -> StoredTree:
    source = program.source
    if source is None or source.folder:
        with store.staging() as staged:
            for path, relative in local_files(program, store.root.parent):
                (staged / relative).parent.mkdir(parents=True, exist_ok=True)
                if path.is_dir():
                    (staged / relative).mkdir(exist_ok=True)
                else:
                    # Links are followed, as the copy is built far from what they point to.
                    shutil.copy2(path, staged / relative)
                    (staged / relative).chmod(path.stat().st_mode & 0o777 | 0o200)
            return StoredTree(tree=store.add_tree(staged))
    key = digest(source.debian, source.sha256, source.git, source.git and revision(source))
    known = store.get("sources", key, StoredTree)
    if known and store.tree(known.tree):
        return known
    with store.staging() as staged, tempfile.TemporaryDirectory() as scratch:
        if source.git:
            root, version = staged, _check_out(source, staged)
        else:
            archive = _download(source, Path(scratch))
            root, version = unpack(archive, staged), archive.name
        fetched = StoredTree(tree=store.add_tree(root), version=version)
    store.put("sources", key, fetched)
    return fetched


def local_files(program: Program, results: Path) -> Iterator[tuple[Path, Path]]:
    """The user's own files and folders that make up the source, with their names inside it."""
    if program.source is None:
        if program.runs_binary:
            yield Path(program.binary).expanduser(), Path(program.binary_name)
        return
    if not program.source.folder:
        return
    root = Path(program.source.folder)
    built = root / program.binary
    count = size = 0
    pending = [root]
    for folder in pending:
        for path in sorted(folder.iterdir()):
            stale = program.build and (_BUILD_PRODUCTS.fullmatch(path.name) or path == built)
            if stale or path.name in _NEVER_SOURCE:
                continue
            if path.is_dir():
                # A link to a folder above would be walked for ever.
                real = path.resolve()
                if real == results.resolve() or folder.resolve().is_relative_to(real):
                    continue
                pending.append(path)
            elif not path.is_file():
                continue
            count, size = count + 1, size + path.stat().st_size
            if count > MOST_FILES or size > MOST_BYTES:
                raise UserError(
                    f"{root} holds more than {MOST_BYTES >> 30} GiB or {MOST_FILES:,} files. "
                    "Give the folder that holds only the program."
                )
            yield path, path.relative_to(root)


def revision(source: Source) -> str:
    """What `rev` stands for now, so that a branch that moved is fetched again."""
    assert source.git and source.rev
    if re.fullmatch(r"[0-9a-f]{7,64}", source.rev):
        return source.rev
    if Path(source.git).is_dir():
        return run_tool(["git", "-C", source.git, "rev-parse", f"{source.rev}^{{commit}}"])
    if not (listed := run_tool(["git", "ls-remote", source.git, source.rev])):
        raise UserError(f'{source.git} has no branch or tag "{source.rev}". Give one, or a commit.')
    return listed


def _check_out(source: Source, folder: Path) -> str:
    assert source.git
    run_tool(["git", "clone", "--quiet", "--no-checkout", source.git, folder])
    run_tool(["git", "checkout", "--quiet", str(source.rev), "--"], folder)
    run_tool(["git", "submodule", "update", "--quiet", "--init", "--recursive"], folder)
    commit = run_tool(["git", "rev-parse", "HEAD"], folder).strip()
    shutil.rmtree(folder / ".git")
    return commit


def _download(source: Source, scratch: Path) -> Path:
    if source.debian:
        return debian.download(source.debian, scratch)
    assert source.archive and source.sha256
    archive = Path(source.archive)
    if "://" in source.archive:
        archive = scratch / archive.name
        try:
            with (
                urllib.request.urlopen(source.archive, timeout=60) as reply,
                archive.open("wb") as file,
            ):
                shutil.copyfileobj(reply, file)
        except OSError as error:
            raise UserError(f"cannot download {source.archive}: {error}.") from None
    if (found := file_digest(archive)) != source.sha256.lower():
        raise UserError(
            f"{source.archive} has the sha256 {found}, not {source.sha256}. "
            "If you trust the file, put that in the config."
        )
    return archive
