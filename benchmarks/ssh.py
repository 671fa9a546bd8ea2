"""What a sample costs over ssh beyond the program's own time, beside plain ssh commands."""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from perfloom.engine.kinds import study_of
from perfloom.engine.preflight import checked_config
from perfloom.measure.samples import Instrument
from perfloom.study.rows import Proposal


def milliseconds(action: Callable[[int], float], count: int) -> float:
    """The median wall time of an action, less the seconds that it says were useful."""
    costs = []
    for index in range(count):
        start = time.perf_counter()
        useful = action(index)
        costs.append(time.perf_counter() - start - useful)
    return 1000 * statistics.median(costs)


def sample_overhead(host: str, options: list[str], scratch: Path, count: int) -> float:
    """All that a study does for a sample: a new folder, a dataset, the check and the store."""
    program = {"source": str(scratch / "source"), "build": "$CC main.c -o program"}
    program |= {"run": "$PROGRAM <$DATASET", "check": "stdout"}
    (scratch / "source").mkdir()
    (scratch / "source/main.c").write_text('int puts(const char *); int main() { puts("a"); }')
    config = {
        "results": str(scratch / "results"),
        "targets": {"board": {"ssh": host, "ssh_options": options}},
        "programs": {"p": {**program, "datasets": {"d": {"command": "seq 100000"}}}},
        "studies": {"s": {"kind": "sweep", "program": "p", "target": "board"}},
    }
    plan = checked_config(config).plan("s")
    workspace = study_of(plan).workspace
    with workspace.connect() as sampler:
        (build,) = workspace.build([Proposal(parameters={})])
        subject = sampler.subject({}, build, workspace.datasets[0], Instrument(), "")
        cost = milliseconds(
            lambda n: sampler.take(subject, str(n), 0, "", 1).metrics["time"], count
        )
        sampler.machines[0].remove(None)
    return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument(
        "host", help="a host of this architecture that ssh reaches without a prompt"
    )
    parser.add_argument("options", nargs=argparse.REMAINDER, help="more arguments for ssh")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        ours = sample_overhead(arguments.host, arguments.options, Path(scratch), arguments.samples)
        ssh = ["ssh", *arguments.options, f"-oControlPath={scratch}/ssh", arguments.host]

        def empty_command(_: int) -> float:
            subprocess.check_call([*ssh, "true"])
            return 0

        plain = milliseconds(empty_command, 5)
        subprocess.check_call([*ssh, "-fNM"])
        shared = milliseconds(empty_command, arguments.samples)
        subprocess.check_call([*ssh, "-qOexit"])
    print(f"perfloom, a whole sample: {ours:.1f} ms")
    print(f"ssh, an empty command: {plain:.1f} ms ({plain / ours:.2f} times ours)")
    print(f"the same on a shared connection: {shared:.1f} ms ({shared / ours:.2f} times ours)")


if __name__ == "__main__":
    main()
