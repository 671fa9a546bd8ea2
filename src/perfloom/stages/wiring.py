"""What the rules need to know of a config: each job's inputs, parameters and resources."""

import json
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import perfloom
from perfloom.builds import compilers, folders, sources
from perfloom.commands import thread_settings
from perfloom.config.imports import ImportStudy
from perfloom.config.model import Config, Plan
from perfloom.config.studies import FlagsStudy
from perfloom.records import digest
from perfloom.store import file_digest

# Their arrival may turn a skipped study, or an empty column, into a measured one.
_OPTIONAL_TOOLS = ("nvidia-smi", "perf", "papi_avail", "valgrind", "mpirun", "ssh")


@dataclass
class Wiring:
    config: Config
    _parameters: dict[tuple[str, bool], str] = field(default_factory=dict)

    @cached_property
    def results(self) -> str:
        """Snakemake cannot escape a brace in a path, so it reaches such a folder through a link."""
        folder = Path(self.config.results)
        if not {"{", "}"} & set(str(folder)):
            return str(folder)
        link = Path(".snakemake", f"results-{digest(str(folder.absolute()))[:12]}")
        link.parent.mkdir(exist_ok=True)
        if not link.is_symlink():
            link.symlink_to(folder.absolute())
        return str(link)

    @cached_property
    def plans(self) -> dict[str, Plan]:
        measured = (n for n, s in self.config.studies.items() if not isinstance(s, ImportStudy))
        return {name: self.config.plan(name) for name in measured}

    @cached_property
    def code_version(self) -> str:
        """Snakemake does not notice a change to the library."""
        root = Path(perfloom.__file__).parent
        files = [path for path in sorted(root.rglob("*.*")) if path.suffix != ".pyc"]
        return digest([file_digest(path) for path in files if path.is_file()])[:16]

    @cached_property
    def _toolchains(self) -> dict[object, str]:
        used = {plan.toolchain for plan in self.plans.values()}
        return {toolchain: compilers.fingerprint(toolchain) for toolchain in used}

    def names(self, imported: bool) -> str:
        """A wildcard constraint for the imported studies, or for the others."""
        chosen = (name for name in self.config.studies if (name not in self.plans) == imported)
        return "|".join(map(re.escape, chosen)) or "(?!)"

    def folder(self, name: str) -> str:
        return f"{self.results}/studies/{name}"

    def work(self, name: str, file: str) -> str:
        return f"{self.results}/work/{name}/{file}.json"

    def plan_json(self, name: str, final: bool = False) -> str:
        """Only the last jobs are told how many rounds there are, so more rounds redo no old one."""
        if (name, final) not in self._parameters:
            plan = self.plans[name].model_dump(mode="json", exclude_unset=True)
            study = plan["study"]
            if study.get("search") and not final:
                study["search"]["rounds"] = 0
            if "learn_from" in study:
                study["learn_from"] = [
                    self.folder(source) if source in self.config.studies else source
                    for source in study["learn_from"]
                ]
            # Unsorted, as the order of a space's parameters is the order of the table's columns.
            self._parameters[name, final] = json.dumps(plan)
        return self._parameters[name, final]

    def stamp(self, name: str) -> str:
        """Changes with any file or tool that a study reads. The store then sees what to redo.

        Unlike declared inputs, this notices a file that was removed or replaced by an older one.
        """
        study = self.config.studies[name]
        if isinstance(study, ImportStudy):
            return self.files_stamp([study.path])
        plan = self.plans[name]
        program, source = plan.program, plan.program.source
        own = [path for path, _ in folders.local_files(program, Path(self.config.results))]
        paths = [dataset.path for dataset in plan.datasets.values() if dataset.path]
        paths += [
            each for each in getattr(study, "learn_from", []) if each not in self.config.studies
        ]
        emulator = (plan.target.emulator or "").split()[:1]
        return digest(
            self.files_stamp(paths),
            _states(own),
            sources.revision(source) if source and source.git and Path(source.git).is_dir() else "",
            [self._toolchains[plan.toolchain], thread_settings()],
            [shutil.which(tool) for tool in (*program.requires, *emulator, *_OPTIONAL_TOOLS)],
        )

    def files_stamp(self, paths: Iterable[str]) -> str:
        found = (each for path in map(Path, paths) for each in (path, *sorted(path.rglob("*"))))
        return digest(self.code_version, _states(found))

    def measured(self, name: str, before: int) -> list[str]:
        return [self.work(name, f"measured-{number}") for number in range(before)]

    def known_to_round(self, name: str, number: int) -> list[str]:
        """A board's next round is proposed and built while the board measures this one."""
        if self.plans[name].target.ssh and number > 1:
            return [*self.measured(name, number - 1), self.work(name, f"proposed-{number - 1}")]
        return self.measured(name, number)

    def teachers(self, name: str) -> list[str]:
        named = getattr(self.config.studies[name], "learn_from", [])
        return [f"{self.folder(each)}/best.json" for each in named if each in self.config.studies]

    def all_rounds(self, name: str) -> list[str]:
        return self.measured(name, self.plans[name].rounds + 1)

    def all_samples(self, name: str) -> list[str]:
        is_flags = isinstance(self.plans[name].study, FlagsStudy)
        return self.all_rounds(name) + [self.work(name, "confirmed")] * is_flags

    @cached_property
    def hosts(self) -> dict[str, str]:
        """Each board, by the name of the resource that stands for it."""
        hosts = sorted({host for plan in self.plans.values() for host in plan.target.ssh})
        return {f"board_{index}": host for index, host in enumerate(hosts)}

    def claims(self, name: str, host: str) -> int:
        """A local timing claims every board, to keep the jobs that drive them off this machine."""
        pool = self.plans[name].target.ssh
        return int(host in pool or not pool)

    def allocation(self, name: str) -> dict[str, int | str]:
        """What a cluster is asked for to measure a study."""
        plan = self.plans[name]
        here = not plan.target.ssh
        tasks = max(plan.most("ranks"), plan.most("nodes")) if here else 1
        return {
            "tasks": tasks,
            # The nodes are exclusive, so the tasks' threads have all their cores in any case.
            "cpus_per_task": 1,
            "nodes": plan.most("nodes") if here else 1,
            "gpu": int(plan.needs_gpu and here),
            # With this key, even empty, the job runs in the batch step and sees its whole nodes.
            "mpi": "srun" if tasks > 1 else "",
        }


def _states(paths: Iterable[Path]) -> list[object]:
    found = ((path, path.stat()) for path in paths if path.is_file())
    return [[str(path), s.st_size, s.st_mtime_ns, s.st_ctime_ns] for path, s in found]
