wildcard_constraints:
    round=r"\d+(\.\d+)?",


rule prepare:
    input:
        MEMORY,
        waits_for("prepare"),
    output:
        output_of("prepare"),
    log:
        log_of("prepare"),
    conda:
        ENVIRONMENT
    resources:
        **allocation("gpu"),
        **to_train(),
    params:
        step="prepare",
        plan=plan,
        stamp=lambda wildcards: STAMPS[wildcards.study],
    message:
        "{wildcards.study}: preparing"
    script:
        "../scripts/step.py"


checkpoint propose:
    input:
        waits_for("propose"),
    output:
        output_of("propose"),
    log:
        log_of("propose"),
    conda:
        ENVIRONMENT
    threads: workflow.cores
    params:
        step="propose",
        plan=plan,
    message:
        "{wildcards.study}: choosing the next round"
    script:
        "../scripts/step.py"


rule build:
    input:
        waits_for("build"),
    output:
        output_of("build"),
    log:
        log_of("build"),
    conda:
        ENVIRONMENT
    threads: workflow.cores
    resources:
        **to_train(),
    params:
        step="build",
        plan=plan,
    message:
        "{wildcards.study}: building round {wildcards.round}"
    script:
        "../scripts/step.py"


rule measure:
    input:
        waits_for("measure"),
    output:
        output_of("measure"),
    log:
        log_of("measure"),
    priority: 1
    conda:
        ENVIRONMENT
    threads: measuring_threads
    resources:
        **allocation("cpus_per_task", "gres", "mpi", "nodes", "tasks", "tasks_per_gpu"),
        **boards(),
        builders=workflow.cores,
    params:
        step="measure",
        plan=plan,
    message:
        "{wildcards.study}: measuring round {wildcards.round}"
    script:
        "../scripts/step.py"


rule confirm:
    input:
        waits_for("confirm"),
    output:
        output_of("confirm"),
    log:
        log_of("confirm"),
    conda:
        ENVIRONMENT
    threads: measuring_threads
    resources:
        **allocation("cpus_per_task", "gres", "mpi", "nodes", "tasks", "tasks_per_gpu"),
        **boards(),
        builders=workflow.cores,
    params:
        step="confirm",
        plan=final_plan,
    message:
        "{wildcards.study}: confirming the finalists"
    script:
        "../scripts/step.py"
