"""A finished study's answer. Unlike its tables, reading that loads no pandas."""

from pathlib import Path

from perfloom.core.answers import Answer
from perfloom.store.paths import ANSWER


def read_answer(study: Path) -> Answer:
    return Answer.model_validate_json((study / ANSWER).read_bytes())
