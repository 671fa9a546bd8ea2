MODEL = f"{RESULTS}/models/{{model}}"


rule train:
    input:
        lambda wildcards: study_tables(CONFIG.models[wildcards.model].study),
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
        model=lambda wildcards: CONFIG.models[wildcards.model].model_dump_json(),
        stamp=lambda wildcards: WIRING.files_stamp(CONFIG.models[wildcards.model].input_files()),
        seed=CONFIG.seed,
    message:
        "model {wildcards.model}: training"
    script:
        "../scripts/train.py"


rule write_report:
    input:
        f"{RESULTS}/measurements.parquet",
        [
            f"{WIRING.folder(name)}/{file}"
            for name in CONFIG.studies
            for file in ("best.json", "points.csv")
        ],
        expand(rules.train.output, model=CONFIG.models),
    output:
        report(f"{RESULTS}/report.html", "../report/report.rst", category="Report"),
    log:
        f"{RESULTS}/logs/report.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        # A function, as Snakemake takes braces in plain text for wildcards.
        config=lambda wildcards: json.dumps(config, default=str),
        studies=list(CONFIG.studies),
        models=list(CONFIG.models),
    message:
        "writing the report"
    script:
        "../scripts/write_report.py"
