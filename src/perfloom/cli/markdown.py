"""Answers as Markdown, to paste into a pull request."""

import re
from collections.abc import Iterator, Sequence

from perfloom.analysis import phrases
from perfloom.analysis.bisection import PROFILERS
from perfloom.analysis.variants import function_lines
from perfloom.core.answers import Answer
from perfloom.engine.outcome import Answers, study_lines


def as_markdown(found: Answers) -> str:
    parts = [part for name, answer in found.studies.items() for part in _study(name, answer)]
    for name, model in found.models.items():
        lines = [*model["answer"].splitlines(), *model.get("predicted", [])]
        parts += [f"### model {text(name)}", *map(text, lines)]
    return "\n\n".join(parts)


def _study(name: str, answer: Answer) -> Iterator[str]:
    yield f"### {text(name)}"
    if answer.bisection:
        yield from (*bisection(answer), *warnings(answer))
        return
    first, *more = study_lines(answer)
    yield from comparisons(answer) if answer.comparisons else [text(first)]
    if more and not answer.comparisons:
        yield "\n".join(f"- {text(line)}" for line in more)
    yield from warnings(answer)


def comparisons(answer: Answer) -> list[str]:
    """A bench study's table, and the sentence of each variant."""
    first = answer.comparisons[0]

    def shown(value: float | None) -> str:
        if value is None:
            return ""
        if first.unit == "s":
            return phrases.seconds(value)
        return text(phrases.quantity(value, None, None, first.unit))

    rows = [["", text(phrases.metric(first.metric)), "Ratio (95% interval)", "Verdict"]]
    for dataset in dict.fromkeys(each.dataset for each in answer.comparisons):
        own = [each for each in answer.comparisons if each.dataset == dataset]
        on = f" on {dataset}" * bool(dataset)
        rows.append([text(first.reference + on), shown(own[0].reference_value), "", "reference"])
        for each in own:
            ratio = phrases.ratio(each.ratio, each.low, each.high) if each.ratio else ""
            verdict = (
                text(each.verdict) if each.verdict in ("same", "unclear") else f"**{each.verdict}**"
            )
            name = f"{each.variant}{on} {each.subject}"
            rows.append([text(name), shown(each.value), ratio, verdict])
    lines = [*answer.answer.splitlines(), *function_lines(answer)]
    return [table(rows), "\n".join(f"- {text(line)}" for line in lines)]


def bisection(answer: Answer) -> list[str]:
    """The headline, a row for each culprit, and the remarks."""
    assert answer.bisection
    culprits, (first, *more) = answer.bisection.culprits, answer.answer.splitlines()
    rows = [["Commit", "Subject", "Ratio to its parent (95% interval)", "Functions"]]
    for each in culprits:
        # Left as it is, so that a forge links it.
        commit = f"{each.parent[:10]}.." * bool(each.hidden) + each.commit[:10]
        subject = f"One of {len(each.hidden) + 1}, up to: " * bool(each.hidden) + each.subject
        shares = ", ".join(f"{own.name} {own.share:.0%}" for own in each.functions)
        ratio = phrases.ratio(each.ratio or 0, each.low, each.high)
        rows.append([commit, text(subject), ratio, text(shares)])
    remarks = more[sum(1 + bool(each.functions) for each in culprits) :]
    if any(each.functions for each in culprits):
        remarks.append(f"The functions' shares are from {PROFILERS[str(answer.profiler)]}.")
    return [text(first), *[table(rows)] * bool(culprits), *map(text, remarks)]


def warnings(answer: Answer) -> list[str]:
    return [f"> **Warning:** {text(each)}" for each in answer.warnings]


def table(rows: Sequence[Sequence[str]]) -> str:
    head, *body = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([head, "|---" * len(rows[0]) + "|", *body])


def text(words: str) -> str:
    """Shown as it is: no markup, link, formula or mention comes of it."""
    plain = re.sub(r"[\\`*\[\]<>|~&$]|(?<!\w)_|_(?!\w)|^[-+#]", r"\\\g<0>", " ".join(words.split()))
    return re.sub(r"([@#:])(?=[\w/])", r"\1<!-- -->", plain)
