"""Downloads a Debian source package from the machine's own apt sources, without root."""

import re
import shutil
import tempfile
from pathlib import Path

from perfloom.core.errors import MissingTool, UserError
from perfloom.system.commands import run_tool

SETTINGS = Path("/etc/apt")


def download(package: str, folder: Path) -> Path:
    """Returns the upstream tarball, which Debian's patches are not applied to."""
    if not shutil.which("apt-get"):
        raise MissingTool("a `debian` source needs apt-get. Use `archive` or `git` elsewhere.")
    for name in ("sources", "lists/partial", "cache"):
        (folder / name).mkdir(parents=True)
    for path in [*SETTINGS.glob("sources.list"), *SETTINGS.glob("sources.list.d/*")]:
        if path.suffix in (".list", ".sources"):
            (folder / "sources" / path.name).write_text(source_entries(path.read_text()))
    settings = folder / "apt.conf"
    settings.write_text(
        # The machine's hooks act on its own package state.
        "#clear APT::Update::Pre-Invoke;\n"
        "#clear APT::Update::Post-Invoke;\n"
        "#clear APT::Update::Post-Invoke-Success;\n"
    )
    options = {
        "Dir::Etc::SourceList": "/dev/null",
        "Dir::Etc::SourceParts": folder / "sources",
        "Dir::State::Lists": folder / "lists",
        "Dir::Cache": folder / "cache",
    }
    own = ["-q", f"-c={settings}", *(f"-o={key}={value}" for key, value in options.items())]
    # Third-party repositories often have no source index, and that is no reason to stop.
    run_tool(["apt-get", *own, "update"], folder, check=False)
    # A mirror may list a version whose files it lacks, so the other listed ones come next.
    listed = run_tool(["apt-cache", *own, "showsrc", "--only-source", package], check=False)
    others = [f"{package}={version}" for version in re.findall(r"(?m)^Version: (\S+)", listed)]
    errors = []
    for wanted in [package] if "=" in package else [package, *others]:
        try:
            return _upstream_tarball(wanted, own, Path(tempfile.mkdtemp(dir=folder)))
        except UserError as error:
            errors.append(error)
    raise errors[0]


def _upstream_tarball(package: str, options: list[str], folder: Path) -> Path:
    try:
        run_tool(["apt-get", *options, "source", "--tar-only", "--only-source", package], folder)
    except UserError as error:
        # apt also fetches the tarball of Debian's packaging, which we can do without.
        lost = re.findall(r"Failed to fetch (\S+)", str(error))
        if not lost or not all(".debian.tar." in url for url in lost):
            raise
    for path in sorted(folder.glob("*.tar.*")):
        if not re.search(r"\.debian\.tar|\.orig-|\.asc$", path.name):
            return path
    raise UserError(f'the Debian source package "{package}" has no upstream tarball.')


def source_entries(text: str) -> str:
    """A sources file, in either of apt's forms, with its binary entries turned to source ones."""
    text = re.sub(r"(?m)^\s*deb(?=\s)", "deb-src", text)
    return re.sub(r"(?mi)^Types:.*$", "Types: deb-src", text)
