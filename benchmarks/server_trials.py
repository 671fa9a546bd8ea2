"""How often `perfloom bench --serve` is right, and whether a killed study leaves a server behind.

The server is memcached from Debian's sources, under memcaslap. A planted commit adds a loop to its
lookups, which is sized to 5% of the server's CPU time by whole runs outside perfloom. The other
adds an empty line. Each trial is one `bench --revs` with its defaults.

The kills are SIGKILL or SIGINT, to a bench study or its process group, after a random time. Each
stored sample must still be there, unchanged, at the next kill.
"""

import argparse
import json
import os
import random
import shutil
import signal
import statistics
import subprocess
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import psutil
import yaml
from master import kept, shell
from servers import CASES, prepare, served

TOOL = Path(sys.executable).with_name("perfloom")
SERVE = "./memcached -u nobody -l 127.0.0.1 -p $PORT -t 1"
LOAD = "memcaslap -s 127.0.0.1:$PORT -T 1 -x 100000 -c 16 -X 64 -d 50"
PLACE = "item *assoc_find(const char *key, const size_t nkey, const uint32_t hv) {"
# Seldom and long, as a processor would hide a part of a short loop behind other work.
LOOP = """static unsigned calls; unsigned long x = 3;
for (int n = ++calls %% 64 ? 0 : 64 * %d; n; n--) { x *= x; __asm__ volatile("" : "+r"(x)); }"""


def history(folder: Path) -> int:
    """A configured source with the tags base, same and slow. Returns the turns of the loop."""
    prepare(CASES["memcached"], folder)
    shutil.rmtree(project := folder / "project", ignore_errors=True)
    shutil.copytree(folder / "source", project)
    commit = "git add -f . && git -c user.name=a -c user.email=a@example.org commit -qm"
    shell(f"./configure -q --disable-docs && git init -q && {commit} base && git tag base", project)
    text = (project / "assoc.c").read_text()
    assert PLACE in text

    def plant(turns: int) -> None:
        (project / "assoc.c").write_text(text.replace(PLACE, f"{PLACE}\n{LOOP % turns}"))

    # A loop that doubles the time is easy to measure, and 5% follows from it.
    for turns in (0, large := 2000):
        plant(turns)
        shell(f"make -sj2 memcached && cp memcached ../with-{turns}", project)
    run = partial(served, SERVE.replace("./memcached", "$PROGRAM"), LOAD, folder=folder)
    ratios = [run(folder / f"with-{large}")[0] / run(folder / "with-0")[0] for _ in range(9)]
    turns = round(large * 0.05 / (statistics.median(ratios) - 1))
    shell(f"git reset -q --hard && git clean -qxfd && echo >>assoc.c && {commit} same", project)
    plant(turns)
    shell(f"git tag same && {commit} slow && git tag slow", project)
    return turns


def trial(folder: Path, rev: str) -> Any:
    build = "make -sj2 memcached CC='ccache gcc'"
    words = [str(TOOL), "bench", "--revs", "base", rev, "--build", build, "--serve", SERVE, LOAD]
    cache = {"CCACHE_DIR": str(folder / "ccache"), "CCACHE_NOHASHDIR": "1"}
    began = time.perf_counter()
    done = subprocess.run(
        [*words, "--json"], cwd=folder / "project", env=os.environ | cache, stdout=subprocess.PIPE
    )
    return json.loads(done.stdout)["comparisons"][0] | {"seconds": time.perf_counter() - began}


def kills(folder: Path, count: int) -> dict[str, int]:
    shutil.rmtree(work := folder / "killed", ignore_errors=True)
    work.mkdir()
    serve = SERVE.replace("./memcached", "$PROGRAM") + " -d"
    program = {"binary": str(folder / "with-0"), "serve": serve, "run": LOAD}
    study = {"kind": "bench", "program": "p", "variants": {"a": {}, "b": {"run": f"{LOAD} "}}}
    config = {"programs": {"p": program}, "studies": {"s": study | {"samples": 1000}}}
    (work / "perfloom.yaml").write_text(yaml.safe_dump(config))
    chance, found, samples = random.Random(1), Counter[str](), dict[Path, bytes]()

    def alive() -> bool:
        named = psutil.process_iter(["name", "status"])
        return any(e.info["name"] == "with-0" and e.info["status"] != "zombie" for e in named)

    for _ in range(count):
        line = [sys.executable, "-c", "import perfloom; perfloom.run('perfloom.yaml')"]
        restore = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        quiet = subprocess.DEVNULL
        with subprocess.Popen(
            line, cwd=work, start_new_session=True, stderr=quiet, preexec_fn=restore
        ) as process:
            while not alive():
                assert process.poll() is None
                time.sleep(0.01)
            time.sleep(chance.uniform(0, 2))
            found["with a server running"] += alive()
            chance.choice([os.kill, os.killpg])(process.pid, chance.choice([9, 9, 2]))
        deadline = time.monotonic() + 10
        while alive() and time.monotonic() < deadline:
            time.sleep(0.02)
        now = {path: path.read_bytes() for path in work.glob("results/store/samples/*/*.json")}
        found["servers left"] += alive()
        found["samples lost"] += len(samples.items() - now.items())
        samples = now
    return {"kills": count, **found, "samples": len(samples)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, required=True, help="a folder to resume from")
    parser.add_argument("--planted", type=int, default=10)
    parser.add_argument("--unchanged", type=int, default=20)
    parser.add_argument("--kills", type=int, default=30)
    given = parser.parse_args()
    (folder := given.keep.resolve()).mkdir(parents=True, exist_ok=True)
    kept(folder / "turns.json", partial(history, folder))
    for rev, count in (("slow", given.planted), ("same", given.unchanged)):
        found = [
            kept(folder / f"{rev}-{n}.json", partial(trial, folder, rev)) for n in range(count)
        ]
        ratios, seconds = ([each[key] for each in found] or [0] for key in ("ratio", "seconds"))
        print(rev, dict(Counter(each["verdict"] for each in found)), end=", ")
        print(f"ratios {min(ratios):.3f}–{max(ratios):.3f}, {statistics.median(seconds):.0f} s")
    print(kept(folder / f"kills-{given.kills}.json", partial(kills, folder, given.kills)))


if __name__ == "__main__":
    main()
