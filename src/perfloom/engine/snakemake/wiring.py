"""What the rules need to know of a config: each job's inputs, parameters and resources."""

import itertools
import json
import math
import re
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from perfloom.builds import compilers, folders, sources
from perfloom.builds.toolchains import toolchain_of
from perfloom.config.imports import ImportStudy
from perfloom.config.model import Config, Plan
from perfloom.core.records import digest
from perfloom.engine.kinds import kind_of
from perfloom.engine.snakemake import memory
from perfloom.engine.steps import code_version, jobs_of, steps
from perfloom.measure import system_libraries
from perfloom.measure.habitat import locale_of
from perfloom.store.entries import Store
from perfloom.store.paths import ANSWER, INFO, POINTS_CSV, RAW_SAMPLES, Paths
from perfloom.study.loop import Step
from perfloom.system.commands import exported_flags, identity, thread_settings

# Their arrival may turn a skipped study, or an empty column, into a measured one.
_OPTIONAL_TOOLS = ("nvidia-smi", "perf", "papi_avail", "valgrind", "mpirun", "ssh", "llvm-profdata")


@dataclass
class Wiring:
    config: Config

    @cached_property
    def results(self) -> Paths:
        """Snakemake cannot escape a brace in a path, so it reaches such a folder through a link."""
        folder = Path(self.config.results)
        if not {"{", "}"} & set(str(folder)):
            return Paths(folder)
        link = memory.FOLDER / f"results-{digest(str(folder.absolute()))[:12]}"
        link.parent.mkdir(exist_ok=True)
        if not link.is_symlink():
            link.symlink_to(folder.absolute())
        return Paths(link)

    @cached_property
    def _steps(self) -> dict[Step, list[Step]]:
        return steps(self.config)

    @cached_property
    def _toolchains(self) -> dict[object, str]:
        used = {each for plan in self.config.plans.values() for each in plan.toolchains.values()}
        return {toolchain: compilers.fingerprint(toolchain) for toolchain in used}

    def names(self, imported: bool) -> str:
        """A wildcard constraint for the imported studies, or for the others."""
        chosen = (
            name for name in self.config.studies if (name not in self.config.plans) == imported
        )
        return "|".join(map(re.escape, chosen)) or "(?!)"

    def inputs(self, step: Step, is_cluster: bool, wait: Callable[[Step], object]) -> list[str]:
        """`wait` raises Snakemake's sign that a `propose` step has yet to say what comes next."""
        plan = self.config.plans.get(step.name)
        # A study that began on a cluster keeps those jobs: in a dry run, and in the jobs' own view.
        is_cluster = is_cluster or self.results.output("measure", step.name, 0, 0).exists()
        is_spread = step.rule == "propose" or step.part is not None
        if plan and plan.budget and (is_spread or (is_cluster and step.rule == "confirm")):
            return [str(self.results.output(*each)) for each in _spread(plan, step, wait)]
        files = [self.results.output(*each) for each in self._steps[step]]
        # A study's tables can change under the same answer.
        studies = [file.parent for file in files if file.name == ANSWER]
        files += [at / table for at in studies for table in (POINTS_CSV, RAW_SAMPLES)]
        return [*map(str, files)]

    def settings(self, name: str, final: bool) -> str:
        """Only the last jobs count the rounds, so that more rounds redo no old one."""
        plan = self.config.plans[name].model_dump(mode="json", exclude_unset=True)
        if plan["study"].get("search") and not final:
            plan["study"]["search"].pop("rounds", None)
        return json.dumps(plan)

    def stamp(self, name: str) -> str:
        """Changes with any file or tool that a study reads. The store then sees what to redo.

        Unlike declared inputs, this notices a file that was removed or replaced by an older one.
        """
        study = self.config.studies[name]
        if isinstance(study, ImportStudy):
            return self.files_stamp([study.path])
        plan = self.config.plans[name]
        programs, results = [*plan.fleet.values()] or [plan.program], Path(self.config.results)
        origins = [p.source for p in (*programs, *(v.program for v in plan.variants.values()))]
        own = [each.path for program in programs for each in folders.local_files(program, results)]
        paths = [each.path for p in programs for each in p.datasets.values() if each.path]
        required = [tool for program in programs for tool in program.requires]
        paths += [
            each for each in getattr(study, "learn_from", []) if each not in self.config.studies
        ]
        emulator, store = (plan.target.emulator or "").split()[:1], self.config.paths.store
        return digest(
            self.files_stamp(paths),
            _states([*own, self.config.paths.retried(name)]),
            getattr(study, "has_recipes", False) and _of_levers(plan),
            [sources.revision(each) for each in origins if each and sources.is_local(each)],
            [*map(self._toolchains.get, plan.toolchains.values()), thread_settings()],
            [exported_flags(), locale_of(plan)],
            system_libraries.replaced_in(plan, Store(store)) if (store / "format").exists() else {},
            [shutil.which(tool) for tool in (*required, *emulator, *_OPTIONAL_TOOLS)],
        )

    def notice_damage(self) -> None:
        """Snakemake takes any file for done. If one is cut short, all is looked at again."""
        written = [self.config.paths.output(*step) for step in self._steps]
        written += [self.config.folder(name) / INFO for name in self.config.studies]
        for name in self.config.plans:
            pattern = self.config.paths.output("propose", name, "*")
            written += pattern.parent.glob(pattern.name)
        if any(path.suffix == ".json" and _is_damaged(path) for path in written):
            memory.forget()

    def files_stamp(self, paths: Iterable[str]) -> str:
        found = (each for path in map(Path, paths) for each in (path, *sorted(path.rglob("*"))))
        # Snakemake does not notice a change to the library.
        return digest(code_version(), _states(found))

    @cached_property
    def hosts(self) -> dict[str, str]:
        """Each board, by the name of the resource that stands for it."""
        hosts = sorted({host for plan in self.config.plans.values() for host in plan.target.ssh})
        return {f"board_{index}": host for index, host in enumerate(hosts)}

    def claims(self, name: str, host: str) -> int:
        """A local timing claims every board, to keep the jobs that drive them off this machine."""
        pool = self.config.plans[name].target.ssh
        return int(host in pool or not pool)

    def allocation(self, name: str) -> dict[str, int | str]:
        """What a cluster is asked for to measure a study."""
        plan = self.config.plans[name]
        here = not plan.target.ssh
        tasks = max(plan.most("ranks"), plan.most("nodes")) if here else 1
        return {
            "tasks": tasks,
            # The nodes are exclusive, so the tasks' threads have all their cores in any case.
            "cpus_per_task": 1,
            "nodes": plan.most("nodes") if here else 1,
            "gpu": int(plan.needs_gpu and here),
            # `gpu` counts for the whole job, and `gres` for each of its nodes.
            "gres": "gpu:1" if plan.needs_gpu and here else "",
            # Else the plugin asks for all the tasks once for each GPU.
            "tasks_per_gpu": 0,
            # With this key, even empty, the job runs in the batch step and sees its whole nodes.
            "mpi": "srun" if tasks > 1 else "",
        }

    def to_train(self, name: str, cores: int) -> dict[str, int | str | None]:
        """Preparing and building run a flags study's program, which may need its ranks."""
        plan, whole = self.config.plans[name], self.allocation(name)
        if not (plan.study.tunes_flags and whole["mpi"]):
            return dict.fromkeys(whole)
        return {**whole, "cpus_per_task": math.ceil(cores / int(whole["tasks"]))}


def _spread(plan: Plan, step: Step, wait: Callable[[Step], object]) -> list[Step]:
    """What a step waits for, where each round on a budget is a proposal and several jobs."""

    def jobs(rule: str, number: int) -> list[Step]:
        if number:
            wait(Step("propose", plan.name, number))
        count = getattr(jobs_of(plan, number), rule)
        return [Step(rule, plan.name, number, part) for part in range(count)]

    if step.rule == "confirm":
        last = next(number for number in itertools.count(1) if not jobs("measure", number))
        return [Step("propose", plan.name, last)]
    if step.rule == "propose":
        return jobs("measure", step.round - 1)
    first = Step("propose", plan.name, step.round) if step.round else Step("prepare", plan.name)
    return [first, *(jobs("build", step.round) if step.rule == "measure" else [])]


def _is_damaged(path: Path) -> bool:
    try:
        json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError) as error:
        return isinstance(error, ValueError)
    return False


def _states(paths: Iterable[Path]) -> list[object]:
    found = ((path, path.stat()) for path in paths if path.is_file())
    return [[str(path), s.st_size, s.st_mtime_ns, s.st_ctime_ns] for path, s in found]


def _of_levers(plan: Plan) -> list[object]:
    toolchains = {
        n: toolchain_of(own, "c") for n, own in plan.toolchains.items() if identity(own.cc)
    }
    return [lever.stamp(toolchains) for lever in kind_of(plan).levers]
