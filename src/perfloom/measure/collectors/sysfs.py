"""Reads a target's /sys, or the tree that $PERFLOOM_SYSFS names there, with its shell alone."""

from dataclasses import dataclass

from perfloom.measure.machines import Machine

_LIST = """
cd "${{PERFLOOM_SYSFS:-/sys}}" || exit 0
for file in {patterns}; do
    [ -e "$file" ] || continue
    line= access=-
    {{ read -r line <"$file"; }} 2>/dev/null
    [ -w "$file" ] && access=w
    printf 'file\\t%s\\t%s\\t%s\\t%s\\n' "$file" "$PWD/$file" $access "$line"
done
"""


@dataclass(frozen=True)
class Entry:
    path: str
    writable: bool
    # The first line, which is empty if the file cannot be read.
    text: str


def ask(machine: Machine, script: str) -> tuple[int, str]:
    return machine.retrying(lambda: machine.session.shell(script))


def read_sysfs(machine: Machine, *patterns: str) -> dict[str, Entry]:
    """The files that match, by their paths under the root."""
    _, listing = ask(machine, _LIST.format(patterns=" ".join(patterns)))
    rows = ([*line.split("\t"), ""] for line in listing.splitlines() if line.startswith("file\t"))
    return {row[1]: Entry(row[2], row[3] == "w", row[4]) for row in rows}


def cpu_list(text: str) -> list[int]:
    """The kernel writes sets of CPUs as `0-2,8` or as `0 1 2 8`."""
    spans = (part.split("-") for part in text.replace(",", " ").split())
    return [cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)]
