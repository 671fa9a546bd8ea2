"""Compiles the small C programs of our own that measuring needs, once for each compiler."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from perfloom.core.errors import MissingTool
from perfloom.core.records import digest
from perfloom.store.entries import Store, StoredTree, tree_digest
from perfloom.system.commands import identity, run_command

RUNNER = Path(__file__).parent / "runner.c"


def compiled(
    compiler: str, store: Store, sources: Sequence[Path], *words: str, static: bool = False
) -> Path:
    arguments = [*map(str, sources), *words, *(["-static"] if static else [])]
    command = f"{compiler} -O2 -o tool {shlex.join(arguments)}"
    # Headers lie beside the sources.
    texts = [
        tree_digest(path) for source in sources for path in (source, *source.parent.glob("*.h"))
    ]
    key = digest(compiler, identity(compiler), sorted(texts), words, static)
    known = store.get("tools", key, StoredTree)
    if not (known and store.tree(known.tree)):
        with store.staging() as staged:
            done = run_command(command, staged, {}, 300)
            if done.status:
                raise MissingTool(f"{compiler} cannot build {sources[0].name}:\n{done.message}")
            known = StoredTree(tree=store.add_tree(staged))
        store.put("tools", key, known)
    return store.path(known.tree) / "tool"
