rule summarise:
    input:
        waits_for("summarise"),
    output:
        **study_files(),
    log:
        log_of("summarise"),
    wildcard_constraints:
        study=WIRING.names(imported=False),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step="summarise",
        plan=final_plan,
    message:
        "{wildcards.study}: summarising"
    script:
        "../scripts/step.py"


rule import_study:
    input:
        MEMORY,
    output:
        **study_files(),
    log:
        log_of("import_study"),
    wildcard_constraints:
        study=WIRING.names(imported=True),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step="import_study",
        study=lambda wildcards: CONFIG.studies[wildcards.study].model_dump_json(),
        stamp=lambda wildcards: STAMPS[wildcards.study],
    message:
        "{wildcards.study}: importing"
    script:
        "../scripts/step.py"


rule aggregate:
    input:
        waits_for("aggregate"),
    output:
        output_of("aggregate"),
    log:
        log_of("aggregate"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step="aggregate",
    message:
        "gathering all samples"
    script:
        "../scripts/step.py"
