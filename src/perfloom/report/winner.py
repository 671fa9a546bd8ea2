"""What a maintainer must know of a winner before shipping it, for the top of its section."""

from perfloom.analysis import phrases, recipes, shipping
from perfloom.analysis.summary import Summary
from perfloom.core.answers import Answer
from perfloom.store.tables import StudyData

_MOST_INPUTS = 8


def winner_facts(data: StudyData, summary: Summary) -> dict[str, str]:
    best = summary.answer
    if best.verdict not in ("better", "likely") or not best.recipe:
        return {}
    tests = "The project's tests were not run. Name them with `--test`."
    facts = {
        "Gain on each input": _gains(best),
        "Correctness": shipping.rightness(best.checks) if best.checks else "",
        "Tests": "It passes the project's tests." if data.info.details.get("tested") else tests,
        "CPUs": shipping.cpus(best),
        "Memory and size": _beside_the_baseline(summary),
        "The load's figures": _printed(data, summary),
        "To install": shipping.needs(best) or "Nothing that the baseline does not need.",
        "Where the gain is from": recipes.shares_in_words(best),
    }
    return {label: text for label, text in facts.items() if text}


def _gains(best: Answer) -> str:
    uses = {"": best.datasets, ", never seen by the search": best.hold_out}
    uses[", which the profile is from"] = best.trained_on
    parts = [
        f"{phrases.gain(each)} on {each.dataset or 'its one input'}{use}"
        for use, some in uses.items()
        for each in some
        if each.gain
    ]
    more = ["and more in the table below"] * (len(parts) > _MOST_INPUTS)
    return "; ".join(parts[:_MOST_INPUTS] + more) + "." * bool(parts)


def _pair(summary: Summary, metric: str) -> list[float]:
    """The winner's and the baseline's, each the largest of the inputs that both ran on."""
    best = summary.answer
    assert best.baseline
    if metric not in summary.points:
        return []
    table = summary.points.pivot_table(metric, "dataset", "point")
    both = table.reindex(columns=[best.point, best.baseline.point]).dropna()
    return both.max().tolist() if len(both) else []


def _beside_the_baseline(summary: Summary) -> str:
    parts = [
        f"{phrases.metric(metric).capitalize()} {_size(pair[0])}, against {_size(pair[1])} "
        f"({pair[0] / pair[1] - 1:+.0%})."
        for metric in ("max_rss", "binary_size", "code_size")
        if (pair := _pair(summary, metric)) and pair[1]
    ]
    return " ".join(parts)


def _printed(data: StudyData, summary: Summary) -> str:
    return " ".join(
        f"{name} {phrases.quantity(pair[0], None, None, data.info.units.get(name, ''))}, against "
        f"{phrases.number(pair[1])}."
        for name in data.info.details.get("load_metrics", [])
        if (pair := _pair(summary, name))
    )


def _size(count: float) -> str:
    return f"{count / 1e6:,.1f} MB" if count >= 1e6 else f"{count / 1e3:,.1f} kB"
