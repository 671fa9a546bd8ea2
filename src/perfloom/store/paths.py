"""The name of everything under a results folder. docs/results.md says what the files hold."""

from dataclasses import dataclass
from pathlib import Path

DEFAULT = Path("results")

# In a study's folder.
ANSWER, INFO = "best.json", "study.json"
POINTS, POINTS_CSV = "points.parquet", "points.csv"
RAW = "raw"
RAW_POINTS, RAW_SAMPLES = "raw/points.parquet", "raw/samples.parquet"
PLAN, PREPARED = "raw/plan.json", "raw/prepared.json"
PROGRESS = "progress.json"
# For other tools.
T4, MUMMI, EXTRA_P = "t4.json", "mummi.tsv", "extra-p.jsonl"
# By program, what its baseline build is like. Other studies learn from it.
FEATURES = "features.json"
WINNER, KEPT_FILES = "winner", "files"
# In a model's folder.
MODEL, SAVED_MODEL, SCORES = "model.json", "model.skops", "scores.csv"
HELD_OUT, PREDICTIONS = "held_out.parquet", "predictions.parquet"
# In both: the list of perfloom's files.
LIST = ".perfloom-files"

# By the rule of a step: the file that shows it to be done, and the log of its Snakemake job.
_STEPS = {
    "prepare": ("work/{name}/prepared.json", "logs/studies/{name}/prepare.log"),
    "build": ("work/{name}/proposed-{round}.json", "logs/studies/{name}/build-{round}.log"),
    "measure": ("work/{name}/measured-{round}.json", "logs/studies/{name}/measure-{round}.log"),
    "propose": ("work/{name}/jobs-{round}.json", "logs/studies/{name}/propose-{round}.log"),
    "confirm": ("work/{name}/confirmed.json", "logs/studies/{name}/confirm.log"),
    "summarise": (f"studies/{{name}}/{ANSWER}", "logs/studies/{name}/summarise.log"),
    "import_study": (f"studies/{{name}}/{ANSWER}", "logs/studies/{name}/import.log"),
    "train": (f"models/{{name}}/{MODEL}", "logs/models/{name}.log"),
    "aggregate": ("measurements.parquet", "logs/aggregate.log"),
    "write_report": ("report.html", "logs/report.log"),
    "remember": ("", "logs/remember.log"),
}
# Or a wildcard that stands for one.
Number = int | str


def label(round: Number, part: int | None) -> str:
    return str(round) if part is None else f"{round}.{part}"


@dataclass(frozen=True)
class Paths:
    root: Path = DEFAULT

    @classmethod
    def around(cls, study: Path) -> "Paths":
        """Those of the results that a study's folder lies in."""
        return cls(study.resolve().parents[1])

    @property
    def store(self) -> Path:
        return self.root / "store"

    @property
    def lock(self) -> Path:
        return self.root / ".lock"

    @property
    def report(self) -> Path:
        return self.output("write_report")

    @property
    def measurements(self) -> Path:
        return self.output("aggregate")

    def study(self, name: str) -> Path:
        return self.root / "studies" / name

    def model(self, name: str) -> Path:
        return self.root / "models" / name

    def work(self, study: str) -> Path:
        return self.root / "work" / study

    def retried(self, study: str) -> Path:
        """It changes when failures are forgotten, so that Snakemake looks again."""
        return self.work(study) / "retried.json"

    def stamp(self, model: str) -> Path:
        """It holds a hash of all that the model was trained from."""
        return self.work(f".model-{model}")

    def events(self, study: str) -> Path:
        return self.log("prepare", study).with_name("events.jsonl")

    def output(self, rule: str, name: str = "", round: Number = 0, part: int | None = None) -> Path:
        return self.root / _STEPS[rule][0].format(name=name, round=label(round, part))

    def log(self, rule: str, name: str = "", round: Number = 0, part: int | None = None) -> Path:
        return self.root / _STEPS[rule][1].format(name=name, round=label(round, part))

    def studies(self, holding: str = "") -> list[str]:
        """The names of the studies' folders, or of those that hold this file."""
        return _folders(self.study(""), holding)

    def models(self, holding: str = "") -> list[str]:
        return _folders(self.model(""), holding)


def _folders(parent: Path, holding: str) -> list[str]:
    return sorted(path.name for path in parent.glob("*/") if (path / holding).exists())
