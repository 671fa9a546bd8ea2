"""A program's inputs: the user's files, and those that a command prints."""

from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from perfloom.builds import folders
from perfloom.builds.scratch import scratch_of
from perfloom.config.model import Plan
from perfloom.core.errors import UserError
from perfloom.core.records import Input, digest
from perfloom.store.entries import Store, StoredTree, tree_digest
from perfloom.system.commands import run_command


def find(
    plan: Plan, name: str, source: Path, store: Store, withheld: Sequence[folders.SourceFile]
) -> Input:
    dataset = plan.program.datasets[name]
    if dataset.path:
        path = Path(dataset.path)
    else:
        # Two studies may ask at once, and a command need not print the same twice.
        with FileLock(store.root / "datasets.lock"):
            path = _generated(plan, name, source, store, withheld)
    return Input(name, path, tree_digest(path, follow=True))


def _generated(
    plan: Plan, name: str, source: Path, store: Store, withheld: Sequence[folders.SourceFile]
) -> Path:
    command = str(plan.program.datasets[name].command)
    key = digest(source.name, command, *[folders.stamp(withheld)] * bool(withheld))
    known = store.get("datasets", key, StoredTree)
    if not (known and store.tree(known.tree)):
        with scratch_of(source) as scratch, store.staging() as staged:
            folders.lay(withheld, scratch.folder)
            with (staged / "dataset").open("wb") as file:
                done = run_command(command, scratch.folder, {}, plan.program.build_timeout, file)
            if done.status:
                raise UserError(f'the command of the dataset "{name}" failed:\n{done.message}')
            known = StoredTree(tree=store.add_tree(staged))
        store.put("datasets", key, known)
    return store.path(known.tree) / "dataset"
