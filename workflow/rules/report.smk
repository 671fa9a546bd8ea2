rule train:
    input:
        waits_for("train"),
    output:
        scores=report(
            str(RESULTS.model("{model}") / paths.SCORES),
            "../report/scores.rst",
            category="Models",
            subcategory="{model}",
        ),
        model=output_of("train", "{model}"),
    log:
        log_of("train", "{model}"),
    conda:
        ENVIRONMENT
    params:
        step="train",
        model=lambda wildcards: CONFIG.models[wildcards.model].model_dump_json(),
        stamp=lambda wildcards: WIRING.files_stamp(CONFIG.models[wildcards.model].input_files()),
        seed=CONFIG.seed,
    message:
        "model {wildcards.model}: training"
    script:
        "../scripts/step.py"


rule write_report:
    input:
        waits_for("write_report"),
    output:
        report(output_of("write_report"), "../report/report.rst", category="Report"),
    log:
        log_of("write_report"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step="write_report",
        config=lambda wildcards: json.dumps(config, default=str),
    message:
        "writing the report"
    script:
        "../scripts/step.py"
