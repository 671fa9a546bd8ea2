"""Starts a point's ranks and threads, after checking that the target has room for them."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace

from perfloom.config.counters import SPREAD, CounterOptions, reserved_mistake
from perfloom.core.errors import MissingTool, UserError
from perfloom.core.records import Value
from perfloom.measure.collectors import TOOLS
from perfloom.measure.collectors.sysfs import ask, cpu_list, read_sysfs
from perfloom.measure.machines import Machine
from perfloom.measure.samples import Instrument

# Open MPI gives ranks on other nodes only the variables that it is told to.
_FORWARDED = ("PATH", "PERFLOOM_OUT", "PERFLOOM_TOOLS")


@dataclass(frozen=True)
class Layout:
    """How a point spreads out. `ranks` is the total over the nodes."""

    ranks: int = 1
    threads: int = 1
    nodes: int = 1
    # Without any of these parameters, the program may use the machine as it likes.
    stated: bool = False

    @property
    def node_ranks(self) -> int:
        return self.ranks // self.nodes

    @property
    def node_cpus(self) -> int:
        return self.node_ranks * self.threads

    def __str__(self) -> str:
        return f"ranks={self.ranks}, threads={self.threads}, nodes={self.nodes}"


@dataclass(frozen=True)
class Launcher:
    # none, srun, openmpi, hydra (MPICH and its relatives), or command.
    kind: str
    options: CounterOptions
    cpus: list[int]
    cores: int
    # The nodes of the Slurm job, or None outside one.
    nodes: int | None
    arguments: tuple[str, ...] = ()


def layout_of(parameters: Mapping[str, Value]) -> Layout:
    given = {name: parameters[name] for name in SPREAD if name in parameters}
    for name, value in given.items():
        if mistake := reserved_mistake(name, value):
            raise UserError(mistake)
    counts = {name: int(value) for name, value in given.items()}
    nodes = counts.get("nodes", 1)
    layout = Layout(counts.get("ranks", nodes), counts.get("threads", 1), nodes, bool(counts))
    if layout.ranks % nodes:
        raise UserError(
            f"{layout.ranks} ranks do not spread evenly over {nodes} nodes. `ranks` is the total: "
            "add `where: ranks % nodes == 0` to leave such points out."
        )
    return layout


def slurm_nodes(machine: Machine) -> int | None:
    """The nodes of the Slurm job, or None outside one."""
    _, count = ask(machine, 'echo "${SLURM_JOB_ID:+${SLURM_JOB_NUM_NODES:-1}}"')
    return int(count) if count else None


def find_launcher(machine: Machine, options: CounterOptions, has_ranks: bool) -> Launcher:
    _, allowed = ask(machine, "sed -n 's/^Cpus_allowed_list://p' /proc/self/status")
    cpus = machine.plan.target.cores or cpu_list(allowed)
    pattern = "devices/system/cpu/cpu{}/topology/thread_siblings_list"
    siblings = read_sysfs(machine, pattern.format("[0-9]*"))
    cores = {entry.text if (entry := siblings.get(pattern.format(cpu))) else cpu for cpu in cpus}
    job = slurm_nodes(machine)
    name = options.launcher.strip()
    if name == "auto":
        mpirun = "mpirun" if machine.host else machine.plan.toolchain.mpirun
        name = "none" if not has_ranks else "srun" if job else mpirun
    kind, arguments = _identify(machine, name, options)
    if kind != "none" and machine.plan.program.names_launcher:
        raise UserError(
            "the program's `run` starts a launcher, and `$PROGRAM` holds one already. Write just "
            "`$PROGRAM` there, and choose the launcher with the study's `launcher`."
        )
    return Launcher(kind, options, cpus, len(cores), job, arguments)


def _identify(machine: Machine, name: str, options: CounterOptions) -> tuple[str, tuple[str, ...]]:
    if name == "none":
        return name, ()
    if not re.fullmatch(r"srun|(\S*/)?mpi(run|exec)(\.\w+)?", name):
        return "command", ("sh", "-euc", f'{name} "$@"', "sh", *options.launcher_options)
    if not machine.has(name):
        raise MissingTool(
            f'"{name}" is not on the PATH of {machine.name}. Install it, load its module, or set '
            "the study's `launcher`."
        )
    if name != "srun":
        # Else a launcher that refuses, as Open MPI does for root, is stored as each point's crash.
        status, said = ask(
            machine, shlex.join([name, *options.launcher_options, "-n", "1", "true"])
        )
        if status:
            raise MissingTool(f"{name} cannot start a program on {machine.name}:\n{said[:1500]}")
        is_open_mpi = re.search("Open ?MPI|OpenRTE", ask(machine, f"{name} --version")[1])
        return "openmpi" if is_open_mpi else "hydra", (name, *options.launcher_options)
    # Without a process manager, each rank would start as a whole program of its own.
    _, text = ask(machine, "scontrol show config | grep MpiDefault; srun --mpi=list")
    protocol = "pmi2" if "mpich" in machine.plan.toolchain.cc.lower() else "pmix"
    is_needed = protocol in text and not re.search(r"MpiDefault\s*= *(?!none)\w", text)
    return name, (name, *[f"--mpi={protocol}"] * is_needed, *options.launcher_options)


def check_room(launcher: Launcher, layout: Layout, machine: str) -> None:
    if layout.node_cpus > len(launcher.cpus) and not launcher.options.oversubscribe:
        raise MissingTool(
            f"{layout.node_ranks} ranks × {layout.threads} threads need {layout.node_cpus} CPUs, "
            f"and {machine} offers {len(launcher.cpus)}. Leave such points out with `where`, or "
            "set `oversubscribe: true`."
        )
    if launcher.kind == "none" and layout.ranks > 1:
        raise UserError(f"`launcher: none` cannot start {layout.ranks} ranks. Name a launcher.")
    has_hosts = launcher.kind == "command" or launcher.options.launcher_options
    if layout.nodes > (launcher.nodes or (layout.nodes if has_hosts else 1)):
        raise MissingTool(
            f"the study asks for {layout.nodes} nodes, and has {launcher.nodes or 1}. Run it with "
            "the Slurm profile, or name the hosts in `launcher_options`."
        )


def pinning(launcher: Launcher, layout: Layout) -> str | None:
    """What each thread is bound to: one of the `cores`, or of the hardware `threads`."""
    if not (launcher.options.pin and layout.stated) or layout.node_cpus > len(launcher.cpus):
        return None
    return "cores" if layout.node_cpus <= launcher.cores else "threads"


def launched(machine: Machine, launcher: Launcher, layout: Layout, each: Instrument) -> Instrument:
    """Runs `each` in every rank: its `outer` words around the rank's timer, its `inner` within."""
    variables = dict(each.variables)
    if layout.stated:
        counts = {"ranks": layout.ranks, "threads": layout.threads, "nodes": layout.nodes}
        variables |= {name: str(count) for name, count in counts.items()}
        variables["OMP_NUM_THREADS"] = str(layout.threads)
    if unit := pinning(launcher, layout):
        variables["PERFLOOM_PIN"] = unit
        variables["PERFLOOM_NODE_RANKS"] = str(layout.node_ranks)
        variables["PERFLOOM_THREADS"] = str(layout.threads)
    if layout.node_cpus > len(launcher.cpus):
        # A rank or thread that spins would hold the CPU that its partner waits for.
        variables |= {"OMP_WAIT_POLICY": "passive", "OMPI_MCA_mpi_yield_when_idle": "1"}
    tools = {"perfloom-rank": machine.compile([TOOLS / "rank.c"], static=bool(machine.host))}
    # A library built here may not load on a board, or under an emulator.
    if layout.ranks > 1 and each.timed and not (machine.host or machine.plan.target.emulator):
        tools["perfloom-world.so"] = machine.compile(
            [TOOLS / "world.c"], "-shared", "-fPIC", "-ldl"
        )
    forwarded = [*_FORWARDED, *["CUDA_DEVICE_ORDER"] * machine.plan.needs_gpu, *variables]
    words = _words(launcher, layout, forwarded)
    return replace(
        each,
        outer=(),
        inner=(*words, *each.outer, "perfloom-rank", *each.inner),
        variables=variables,
        tools={**each.tools, **tools},
    )


def _words(launcher: Launcher, layout: Layout, variables: list[str]) -> list[str]:
    words = list(launcher.arguments)
    ranks, node_ranks = str(layout.ranks), str(layout.node_ranks)
    pinned = launcher.options.pin
    if launcher.kind == "srun":
        words += ["-n", ranks, "-N", str(layout.nodes), f"--ntasks-per-node={node_ranks}"]
        words += ["--whole", "--kill-on-bad-exit"] + ["--cpu-bind=none"] * pinned
        words += ["--overcommit"] * (layout.node_cpus > len(launcher.cpus))
    elif launcher.kind == "openmpi":
        # Its own binding would put all of a rank's threads on one core.
        bound = any("bind-to" in word for word in words)
        words += ["-n", ranks] + ["--bind-to", "none"] * (not bound)
        words += ["--oversubscribe"] * (layout.node_ranks > launcher.cores)
        if layout.nodes > 1 or launcher.options.launcher_options:
            words += [word for name in variables for word in ("-x", name)]
        if layout.nodes > 1:
            words += ["--map-by", f"ppr:{node_ranks}:node"]
    elif launcher.kind == "hydra":
        words += ["-n", ranks, "-ppn", node_ranks]
    return words
