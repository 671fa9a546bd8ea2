import json
import os
import socket
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path

from perfloom import ROOT
from perfloom.core.errors import UserError
from perfloom.engine import outcome, ownership
from perfloom.engine.preflight import checked_config
from perfloom.engine.snakemake import logs
from perfloom.engine.snakemake.jobs import (
    RUN_VARIABLE,
    restore_python_path,
    shield_python_path,
    step_of,
)
from perfloom.engine.snakemake.memory import MEMORY, ignore_snakemake, mark_done
from perfloom.engine.snakemake.messenger import Messenger
from perfloom.engine.snakemake.wiring import Wiring
from perfloom.store import paths
from perfloom.system.commands import save_thread_settings


def or_stop(action, *arguments):
    """Snakemake would wrap any exception in its own account of where it was raised."""
    try:
        return action(*arguments)
    except (UserError, OSError) as error:
        MESSENGER.error(str(error))
        os._exit(1)


MESSENGER = Messenger()
save_thread_settings()
restore_python_path()
CONFIG = or_stop(checked_config, config, workflow.configfiles)
MESSENGER.describe(CONFIG)
WIRING = Wiring(CONFIG)
STAMPS = {name: or_stop(WIRING.stamp, name) for name in CONFIG.studies}
RESULTS = or_stop(lambda: WIRING.results)
ENVIRONMENT = "../envs/perfloom.yaml"

if workflow.is_main_process:
    # Here, as Snakemake also removes and touches files without calling a handler.
    or_stop(lambda: ownership.check(CONFIG, logs.foreign(CONFIG)))
    or_stop(ignore_snakemake)
    or_stop(WIRING.notice_damage)

# The rules of a Snakefile that uses this one as a module keep their environment.
if Path(workflow.main_snakefile).resolve().parent in (ROOT, ROOT / "workflow"):
    shield_python_path()

for board in WIRING.hosts:
    workflow.register_resource(board, 1)


def output_of(rule, name="{study}"):
    return str(RESULTS.output(rule, name, "{round}"))


def log_of(rule, name="{study}"):
    return str(RESULTS.log(rule, name, "{round}"))


def waits_for(rule):
    """A job's inputs, from the library's list of steps."""

    def wait(step):
        # A job reads the workflow again, when all that it waits for is done.
        if workflow.is_main_process:
            checkpoints.propose.get(study=step.name, round=step.round)

    # Snakemake knows its executor only after it has read the rules.
    return lambda wildcards: WIRING.inputs(step_of(rule, wildcards), workflow.non_local_exec, wait)


# Jobs read the config itself. Their parameters tell Snakemake when to run them again, and are
# functions, as it takes braces in plain text for wildcards.
def plan(wildcards):
    return WIRING.settings(wildcards.study, final=False)


def final_plan(wildcards):
    return WIRING.settings(wildcards.study, final=True)


def measuring_threads(wildcards):
    """All of this machine, or none of it while a board does the work."""
    return 0 if CONFIG.plans[wildcards.study].target.ssh else workflow.cores


def allocation(*keys):
    return {key: lambda wildcards, key=key: WIRING.allocation(wildcards.study)[key] for key in keys}


def to_train():
    def value(wildcards, key):
        return WIRING.to_train(wildcards.study, workflow.cores)[key]

    keys = ("cpus_per_task", "mpi", "nodes", "tasks")
    return {key: lambda wildcards, key=key: value(wildcards, key) for key in keys}


def boards():
    return {
        board: lambda wildcards, host=host: WIRING.claims(wildcards.study, host)
        for board, host in WIRING.hosts.items()
    }


def study_files():
    folder, place = RESULTS.study("{study}"), {"category": "Studies", "subcategory": "{study}"}
    return {
        "points": report(str(folder / paths.POINTS_CSV), "../report/points.rst", **place),
        "best": report(str(folder / paths.ANSWER), "../report/best.rst", **place),
        "info": str(folder / paths.INFO),
        "raw": [str(folder / paths.RAW_POINTS), str(folder / paths.RAW_SAMPLES)],
    }
