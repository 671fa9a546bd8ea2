import hashlib
import io
import shutil
import subprocess
import tarfile
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from itertools import permutations
from pathlib import Path

import pytest

from perfloom.builds import debian
from perfloom.builds.debian import source_entries
from perfloom.builds.sources import fetch
from perfloom.config.programs import Program
from perfloom.core.errors import UserError
from perfloom.store.entries import Store, tree_digest
from perfloom.system import archives


@pytest.fixture
def fetched(tmp_path):
    def files(source):
        store = Store(tmp_path / "results/store")
        tree = store.tree(fetch(Program(source=source, build="make"), store).tree)
        return {str(path.relative_to(tree)): path for path in tree.rglob("*") if path.is_file()}

    return files


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "project-1.0").mkdir()
    (folder / "main.c").write_text("first")
    (folder / "configure").touch(0o755)
    return folder


def checksum(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.mark.parametrize("form", ["gztar", "xztar", "zip"])
def test_an_archive_is_checked_and_unpacked(fetched, project, tmp_path, form):
    archive = tmp_path / shutil.make_archive(tmp_path / "p", form, tmp_path, project.name)
    files = fetched({"archive": str(archive), "sha256": checksum(archive).upper()})
    assert files["main.c"].read_text() == "first"
    assert files["configure"].stat().st_mode & 0o100
    with pytest.raises(UserError, match=checksum(archive)):
        fetched({"archive": str(archive), "sha256": "0" * 64})


def test_an_archive_is_downloaded_once(fetched, project, tmp_path):
    archive = tmp_path / shutil.make_archive(tmp_path / "p", "gztar", project)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as web:
        threading.Thread(target=web.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{web.server_port}/{archive.name}"
        assert "main.c" in fetched({"archive": url, "sha256": checksum(archive)})
    assert "main.c" in fetched({"archive": url, "sha256": checksum(archive)})
    with pytest.raises(UserError, match="cannot download"):
        fetched({"archive": url, "sha256": "0" * 64})


@pytest.mark.needs("git")
def test_a_git_revision_stays_and_a_branch_is_followed(fetched, project):
    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(["git", *identity, *words], cwd=project, text=True).strip()

    git("init", "-qb", "trunk"), git("add", "."), git("commit", "-qm", "first")
    commit = git("rev-parse", "HEAD")
    assert fetched({"git": str(project), "rev": "trunk"})["main.c"].read_text() == "first"
    (project / "main.c").write_text("second")
    git("commit", "-qam", "second")
    assert fetched({"git": str(project), "rev": "trunk"})["main.c"].read_text() == "second"
    assert fetched({"git": str(project), "rev": commit})["main.c"].read_text() == "first"
    for parent, text in (("third", "second"), ("fourth", "third")):
        (project / "main.c").write_text(parent)
        git("commit", "-qam", parent)
        assert fetched({"git": str(project), "rev": "HEAD~1"})["main.c"].read_text() == text
    with pytest.raises(UserError, match="nowhere"):
        fetched({"git": str(project), "rev": "nowhere"})


def test_a_folder_may_hold_the_results_and_links(fetched, project, tmp_path):
    (project / "loop").symlink_to("..")
    (project / "dangling").symlink_to("nowhere")
    (project / "same.c").symlink_to("main.c")
    assert set(fetched(str(tmp_path))) == {
        f"{project.name}/{name}" for name in ("main.c", "same.c", "configure")
    }


def test_both_forms_of_apt_sources_become_source_entries():
    assert source_entries("deb [signed-by=/k] uri suite main\n# deb off\ndeb-src u s c\n") == (
        "deb-src [signed-by=/k] uri suite main\n# deb off\ndeb-src u s c\n"
    )
    assert source_entries("Types: deb\nURIs: uri\n") == "Types: deb-src\nURIs: uri\n"


@pytest.mark.parametrize(
    "members",
    [
        [("../escaped", None)],
        [("{outside}/escaped", None)],
        [("door", ".."), ("door/escaped", None)],
        [("escaped", "../escaped"), ("escaped", None)],
        [("a", "b/.."), ("b", ".")],
    ],
)
def test_an_archive_cannot_reach_outside_its_folder(tmp_path, members):
    with tarfile.open(tmp_path / "bad.tar", "w") as tar:
        for name, link in members:
            member = tarfile.TarInfo(name.format(outside=tmp_path))
            member.type, member.linkname = (
                (tarfile.SYMTYPE, link) if link else (tarfile.REGTYPE, "")
            )
            tar.addfile(member, io.BytesIO())
    (tmp_path / "inside").mkdir()
    with pytest.raises(UserError, match="outside its folder"):
        archives.unpack(tmp_path / "bad.tar", tmp_path / "inside")
    assert not (tmp_path / "escaped").exists()


def test_an_archive_that_is_too_large_or_cut_short_is_refused(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "big.zip", "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("zeros", bytes(2000))
    (tmp_path / "cut.zip").write_bytes((tmp_path / "big.zip").read_bytes()[:40])
    monkeypatch.setattr(archives, "MOST_BYTES", 1000)
    for name, message in (("big.zip", "unpacks to more than"), ("cut.zip", "not a whole")):
        with pytest.raises(UserError, match=message):
            archives.unpack(tmp_path / name, tmp_path / "inside")
    assert not (tmp_path / "inside").exists()


@pytest.mark.needs("apt-get")
def test_a_debian_package_comes_from_the_machines_sources(fetched, project, tmp_path, monkeypatch):
    """A repository in a folder, whose newest version has lost its files."""
    (mirror := tmp_path / "mirror").mkdir()
    made = Path(shutil.make_archive(mirror / "toy_1.0.orig", "gztar", tmp_path, project.name))
    (mirror / "Sources").write_text(
        "".join(
            f"Package: toy\nBinary: toy\nVersion: {version}-1\nDirectory: .\nChecksums-Sha256:\n"
            f" {checksum(made)} {made.stat().st_size} toy_{version}.orig.tar.gz\n\n"
            for version in ("1.0", "2.0")
        )
    )
    (tmp_path / "sources.list").write_text(f"deb [trusted=yes] copy:{mirror} ./\n")
    monkeypatch.setattr(debian, "SETTINGS", tmp_path)
    assert fetched({"debian": "toy"})["main.c"].read_text() == "first"
    with pytest.raises(UserError, match="Failed to fetch"):
        fetched({"debian": "toy=2.0-1"})
    with pytest.raises(UserError, match="no-such-package"):
        fetched({"debian": "no-such-package"})


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def test_only_what_a_tool_made_is_left_out(fetched, project):
    sources = dict.fromkeys(["go.mod", "blob.o", "target/arm.c", "results/table", "ci.yaml"], b"x")
    made = dict.fromkeys(["main.o", "libp_la-main.lo", "CMakeCache.txt", ".git/HEAD"], b"x")
    made |= dict.fromkeys(["rust/CACHEDIR.TAG", "out/meson-private/a", "old/store/format"], b"x")
    made |= {"shapes.mod": b"\x1f\x8b", "tune.yaml": b"studies:\n  s: {kind: flags}"}
    write(project, sources | made)
    assert set(fetched(str(project))) == {"main.c", "configure", *sources}


@pytest.mark.needs("git")
def test_what_git_ignores_is_left_out_unless_it_is_asked_for(fetched, project):
    write(project, {".gitignore": b"target/\n*.log", "target/in/big": b"", "new/a.log": b""})
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)
    assert set(fetched(str(project))) == {"main.c", "configure", ".gitignore"}
    assert {"target/in/big", "new/a.log"} < set(fetched({"folder": str(project), "ignored": True}))
    # A source that lies in an ignored folder is wanted all the same.
    assert set(fetched(str(project / "target"))) == {"in/big"}
    assert set(fetched(str(project / "target/in"))) == {"big"}


def test_editing_the_config_in_the_source_builds_nothing(sample, toy, logged, tmp_path):
    project = sample({}, **toy, binary="program")
    for samples, builds in ((3, 1), (4, 0)):
        (tmp_path / "toy/my.yaml").write_text(f"studies:\n  s: {{kind: flags, samples: {samples}}}")
        project.builds("-O1")
        assert len(logged("builds.log")) == builds


@pytest.mark.needs("git")
def test_a_build_that_needs_ignored_files_gets_them_or_is_told_how(sample):
    files = {"made.h": "", "Makefile": "app:\n\tgcc -include made.h *.c -o app"}
    project = sample(files | {".gitignore": "made.h"})
    subprocess.run(["git", "init", "-q"], cwd=project.folder, check=True)
    assert "git ignores made.h" in project.builds("-O1")[0].error
    project.write({".gitignore": "made.h\nMakefile"})
    assert project.printed("-Os") == ["1"]


@pytest.mark.parametrize("count", [2, 3, 12])
def test_folders_that_link_to_each_other_are_copied_as_links(fetched, project, count):
    names = [f"part{number}" for number in range(count)]
    for name in names:
        (project / name).mkdir()
        (project / name / "own.h").write_text(name)
    for name, other in permutations(names, 2):
        (project / name / other).symlink_to(project / other if name < other else f"../{other}")
    files = fetched(str(project))
    tree = files["main.c"].parent
    assert len(files) == count + 2
    assert (tree / "part0/part1/part0/own.h").read_text() == "part0"
    assert (tree / "part0/part1").resolve() == tree / "part1"


def test_folders_outside_the_source_that_link_to_each_other_are_copied_once(
    fetched, project, tmp_path
):
    for name, other in permutations("abc", 2):
        (tmp_path / "far" / name).mkdir(parents=True, exist_ok=True)
        (tmp_path / "far" / name / "own.h").write_text(name)
        (tmp_path / "far" / name / other).symlink_to(f"../{other}")
    (project / "a").symlink_to(tmp_path / "far/a")
    files = fetched(str(project))
    assert len(files) == 5
    assert (files["main.c"].parent / "a/b/c/a/own.h").read_text() == "a"
    with pytest.raises(UserError, match="has no end"):
        tree_digest(tmp_path / "far", follow=True)
