"""A build may ask git for its version, and a submodule that is checked out is not fetched."""

import subprocess
from pathlib import Path

import pytest

from perfloom.builds.sources import fetch
from perfloom.config.programs import Program, Source
from perfloom.store.entries import Store, tree_digest

pytestmark = pytest.mark.needs("git")
ASKS = "git describe --tags --dirty"


def sh(command, folder):
    git = 'git() { command git -c user.name=a -c user.email=a@example.org "$@"; }\n'
    return subprocess.check_output(["sh", "-ec", git + command], cwd=folder, text=True).strip()


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sh(
        """git init -q lib; cd lib; echo 1 >n; git add .; git commit -qm 1; cd ..
        git init -q top; cd top; git -c protocol.file.allow=always submodule -q add ../lib lib
        git commit -qm 1; git tag v1
        (cd lib; echo 2 >n; git commit -qam 2); git commit -qam 2; rm -rf ../lib""",
        tmp_path,
    )
    return tmp_path / "top"


def copy_of(build, **source):
    store = Store(Path("results/store"))
    return store.path(fetch(Program(source=Source(**source), build=build), store).tree)


@pytest.mark.parametrize("source", [{"folder": "top"}, {"git": "top", "rev": "HEAD"}])
def test_git_describes_the_copy_as_it_does_the_repository(repository, source):
    expected, before = sh(ASKS, repository), tree_digest(repository)
    tree = copy_of(ASKS, **source)
    assert tree == copy_of(ASKS, **source)
    assert sh(f"cp -a '{tree}' copy; cd copy; {ASKS}; git tag v2", ".") == expected
    assert tree_digest(repository) == before


def test_a_commit_makes_no_new_source_for_a_build_that_does_not_ask(repository):
    first = copy_of("make", folder="top")
    sh("git commit -qm 3 --allow-empty", repository)
    assert copy_of("make", folder="top") == first and not [*first.rglob(".git")]
    sh(f"echo 'VERSION := $(shell {ASKS})' >Makefile", repository)
    assert (copy_of("make", folder="top") / ".git").is_dir()


@pytest.mark.parametrize("change", [":", "git submodule -q deinit lib", "git rm -q lib"])
def test_each_revision_has_its_submodule_though_its_address_is_gone(repository, change):
    sh(change, repository)
    found = [(copy_of("make", git="top", rev=rev) / "lib/n").read_text() for rev in ("v1", "HEAD")]
    assert found == ["1\n", "2\n"]
