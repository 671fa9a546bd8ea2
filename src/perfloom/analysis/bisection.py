"""The answer of a bisect study, in words."""

from collections.abc import Iterator, Sequence

from perfloom.analysis import phrases
from perfloom.core.answers import Answer, Bisection, Commit, Culprit, Function
from perfloom.core.records import StudyInfo

PROFILERS = {"perf": "perf's samples", "valgrind": "Valgrind's counts of instructions"}
MOST_HIDDEN = 5


def bisect_answer(info: StudyInfo) -> Answer:
    found, profiler = (
        Bisection.model_validate(info.details["bisection"]),
        info.details.get("profiler"),
    )
    lines = [_headline(info, found)]
    for culprit in found.culprits:
        lines += _culprit(info, found, culprit)
    lines += _remarks(info, found)
    is_open = found.unfinished and not found.culprits
    verdict = "unclear" if is_open else found.ends_verdict
    return Answer(verdict=verdict, answer="\n".join(lines), bisection=found, profiler=profiler)


def compared(info: StudyInfo, found: Bisection) -> str:
    return "CPU time" if found.in_turns else phrases.metric(info.objectives[0].metric)


def named(commit: Commit) -> str:
    return f'{commit.commit[:10]} "{commit.subject}"'


def functions_line(functions: Sequence[Function], profiler: str | None) -> str:
    shares = ", ".join(f"{each.name} {each.share:.0%}" for each in functions)
    return f"Share of the change, by {PROFILERS[str(profiler)]}: {shares}"


def _ratio(commit: Commit) -> str:
    assert commit.ratio
    return phrases.ratio(commit.ratio, commit.low, commit.high)


def _headline(info: StudyInfo, found: Bisection) -> str:
    if not found.ends.ratio:
        return "The budget ran out before the two ends were compared."
    ends = (
        f"{found.ends.commit[:10]} has {_ratio(found.ends)} the {compared(info, found)} of "
        f"{found.good[:10]}, {phrases.count(found.commits, 'commit')} earlier."
    )
    threshold = f"{info.details['threshold']:g}%"
    if count := len(found.culprits):
        return f"{ends} {'One commit' if count == 1 else f'{count} commits'} made it worse:"
    meaning = {
        "same": f"It is not worse by over {threshold}, so no commit is named.",
        "better": "It is better, so no commit is named.",
        "unclear": f"Noise hides whether it is worse by over {threshold}, so no commit is named.",
    }
    return f"{ends} {meaning.get(found.ends_verdict, '')}".strip()


def _culprit(info: StudyInfo, found: Bisection, culprit: Culprit) -> Iterator[str]:
    figure = f"{_ratio(culprit)} the {compared(info, found)} of"
    if hidden := culprit.hidden:
        yield (
            f"One of the {len(hidden) + 1} commits in {culprit.parent[:10]}..{culprit.commit[:10]}"
            f": {figure} the commit before them. Only the last builds and runs: {named(culprit)}"
        )
    else:
        yield f"{named(culprit)}: {figure} its parent"
    if culprit.functions:
        yield f"  {functions_line(culprit.functions, info.details.get('profiler'))}"


def _remarks(info: StudyInfo, found: Bisection) -> Iterator[str]:
    if found.creep:
        whole = "The rest, " + phrases.ratio(found.creep) + "," if found.culprits else "It"
        yield (
            f"{whole} is a slow creep: no {'other ' * bool(found.culprits)}single commit adds over "
            f"{info.details['threshold']:g}%."
        )
    if found.moved:
        ranges = phrases.joined([f"{a[:10]}..{b[:10]}" for a, b in found.moved[:MOST_HIDDEN]])
        yield (
            f"A rise of under 4% in {ranges} is blamed on no commit: the program runs as many "
            "instructions as before, so its code has probably only moved."
        )
    if broken := [each.commit[:10] for each in found.levels if not each.ratio]:
        more = [f"{len(broken) - MOST_HIDDEN} more"] * (len(broken) > MOST_HIDDEN)
        names = phrases.joined(broken[:MOST_HIDDEN] + more)
        yield f"Stepped over {names}, which did not build or run."
    if found.unfinished:
        first, last = (each[:10] for each in found.unfinished)
        yield f"The budget ran out while looking in {first}..{last}. A larger one goes on."
