import json
import os
import sys
import time

from perfloom.commands import save_thread_settings
from perfloom.errors import UserError
from perfloom.stages import announce
from perfloom.stages.preflight import checked_config
from perfloom.stages.wiring import Wiring


def or_stop(action, *arguments):
    """Snakemake would wrap any exception in its own account of where it was raised."""
    try:
        return action(*arguments)
    except (UserError, OSError) as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)


save_thread_settings()
CONFIG = or_stop(checked_config, config, workflow.configfiles)
WIRING = Wiring(CONFIG)
STAMPS = {name: or_stop(WIRING.stamp, name) for name in CONFIG.studies}
RESULTS = or_stop(lambda: WIRING.results)
# Lost with Snakemake's record of each job's parameters, so that all is then looked at again.
MEMORY = ".snakemake/perfloom"
ENVIRONMENT = "../envs/perfloom.yaml"

for board in WIRING.hosts:
    workflow.register_resource(board, 1)


def plan(wildcards):
    return WIRING.plan_json(wildcards.study)


def final_plan(wildcards):
    return WIRING.plan_json(wildcards.study, final=True)


def known_rounds(wildcards):
    return WIRING.known_to_round(wildcards.study, int(wildcards.round))


def earlier_rounds(wildcards):
    return WIRING.measured(wildcards.study, int(wildcards.round))


def measuring_threads(wildcards):
    """All of this machine, or none of it while a board does the work."""
    return 0 if WIRING.plans[wildcards.study].target.ssh else workflow.cores


def allocation(*keys):
    return {key: lambda wildcards, key=key: WIRING.allocation(wildcards.study)[key] for key in keys}


def boards():
    return {
        board: lambda wildcards, host=host: WIRING.claims(wildcards.study, host)
        for board, host in WIRING.hosts.items()
    }


def study_files(folder):
    return {
        "points": report(
            f"{folder}/points.csv",
            "../report/points.rst",
            category="Studies",
            subcategory="{study}",
        ),
        "best": report(
            f"{folder}/best.json", "../report/best.rst", category="Studies", subcategory="{study}"
        ),
        "info": f"{folder}/study.json",
        "raw": [f"{folder}/raw/points.parquet", f"{folder}/raw/samples.parquet"],
    }


def study_tables(names):
    return [f"{WIRING.folder(name)}/raw/samples.parquet" for name in names]
