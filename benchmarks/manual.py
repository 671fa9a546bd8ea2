"""Runs the manual's examples, and with --write puts their output into its pages.

A `sh` or `python` block is run, and the `text` block after it gets its standard output. A `yaml`
block whose first line is a comment with a file's name is saved as that file. Each page has a folder
of its own, which is shown as /home/me/NAME. The README gets the tutorial's `perfloom tune`.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from perfloom import ROOT
from perfloom.builds import debian
from perfloom.system import archives

# For each page: its folder's name, and the Debian source that the reader starts in.
PAGES = {
    "tutorial": ("lua", "lua5.4"),
    "how-to/speed-up": ("cmark", "cmark"),
    "how-to/server": ("nginx", "nginx"),
    "how-to/regression": ("lua", "lua5.4"),
    "how-to/board": ("board", ""),
    "how-to/mpi": ("mpi", ""),
    "how-to/kernel": ("kernels", ""),
    "how-to/import-and-model": ("imports", ""),
    "python": ("python", ""),
}
BLOCK = re.compile(r"(?s)```(sh|python|yaml)\n(.*?)```(?:\s+```text\n(.*?)```)?")
TUNE = re.compile(r"(?s)```sh\nperfloom tune .*?```\s+```text\n.*?```")


def run_page(text: str, folder: Path) -> str:
    """The page with today's output. A command that fails, but for a regression's 1, is an error."""
    variables = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "XDG_CACHE_HOME": str(folder.parent / ".cache"),
        **{f"GIT_{who}_NAME": "me" for who in ("AUTHOR", "COMMITTER")},
        **{f"GIT_{who}_EMAIL": "me@example.org" for who in ("AUTHOR", "COMMITTER")},
        **dict.fromkeys(["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"], "1"),
    }

    def run(block: re.Match[str]) -> str:
        language, code, shown = block.groups()
        if language == "yaml":
            if name := re.match(r"# (\S+\.yaml)\n", code):
                (folder / name[1]).write_text(code)
            return block[0]
        words = ["sh", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
        done = subprocess.run(words, cwd=folder, env=variables, capture_output=True, text=True)
        if done.returncode and not (done.returncode == 1 and "worse" in done.stdout):
            raise RuntimeError(f"{code}\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}")
        printed = done.stdout.replace(str(folder.parent), "/home/me")
        return f"```{language}\n{code}```" + f"\n\n```text\n{printed}```" * (shown is not None)

    return BLOCK.sub(run, text)


def with_output(text: str, as_run: str) -> str:
    """By their commands, so that a change to the page's own words needs no new run."""
    taken = {each[2]: each[0] for each in BLOCK.finditer(as_run)}
    return BLOCK.sub(lambda each: taken[each[2]], text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, required=True, help="a folder to resume from")
    parser.add_argument("--pages", nargs="+", choices=list(PAGES), default=list(PAGES))
    parser.add_argument("--write", action="store_true")
    given = parser.parse_args()
    for page in given.pages:
        (name, package), path = PAGES[page], ROOT / f"docs/{page}.md"
        home = given.keep.resolve() / Path(page).name
        if not (done := home / "page.md").exists():
            shutil.rmtree(home, ignore_errors=True)
            (home / name).mkdir(parents=True)
            with tempfile.TemporaryDirectory() as scratch:
                if package:
                    tarball = debian.download(package, Path(scratch, "apt"))
                    source = archives.unpack(tarball, Path(scratch, "source"))
                    shutil.copytree(source, home / name, symlinks=True, dirs_exist_ok=True)
            done.write_text(run_page(path.read_text(), home / name))
        print(f"{page}: its examples run", flush=True)
        if given.write:
            path.write_text(with_output(path.read_text(), done.read_text()))
    if given.write and (example := TUNE.search((ROOT / "docs/tutorial.md").read_text())):
        readme = ROOT / "README.md"
        readme.write_text(TUNE.sub(lambda _: example[0], readme.read_text(), count=1))


if __name__ == "__main__":
    main()
