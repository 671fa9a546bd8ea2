MODEL = f"{RESULTS}/models/{{model}}"


rule train:
    input:
        waits_for("train"),
    output:
        scores=report(
            f"{MODEL}/scores.csv", "../report/scores.rst", category="Models", subcategory="{model}"
        ),
        model=f"{MODEL}/model.json",
    log:
        f"{RESULTS}/logs/models/{{model}}.log",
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
        report(f"{RESULTS}/report.html", "../report/report.rst", category="Report"),
    log:
        f"{RESULTS}/logs/report.log",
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
