"""Answers as Markdown, to paste into a pull request."""

import re
from collections.abc import Iterator, Sequence

from perfloom.answers import Answer
from perfloom.engine.outcome import Answers, study_lines


def as_markdown(found: Answers) -> str:
    parts = [part for name, answer in found.studies.items() for part in _study(name, answer)]
    for name, model in found.models.items():
        parts += [f"### model {text(name)}", *map(text, model["answer"].splitlines())]
    return "\n\n".join(parts)


def _study(name: str, answer: Answer) -> Iterator[str]:
    yield f"### {text(name)}"
    first, *more = study_lines(answer)
    yield text(first)
    if more:
        yield "\n".join(f"- {text(line)}" for line in more)
    yield from warnings(answer)


def warnings(answer: Answer) -> list[str]:
    return [f"> **Warning:** {text(each)}" for each in answer.warnings]


def table(rows: Sequence[Sequence[str]]) -> str:
    head, *body = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([head, "|---" * len(rows[0]) + "|", *body])


def text(words: str) -> str:
    """Shown as it is: no markup, link, formula or mention comes of it."""
    plain = re.sub(r"[\\`*\[\]<>|~&$]|(?<!\w)_|_(?!\w)|^[-+#]", r"\\\g<0>", " ".join(words.split()))
    return re.sub(r"([@#:])(?=[\w/])", r"\1<!-- -->", plain)
