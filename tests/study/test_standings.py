from perfloom.core.records import TURN_RATIO, Build, Objective
from perfloom.measure.samples import Sample
from perfloom.study import standings
from perfloom.study.rows import Row


def point(flags, time, turn_ratio=None, role="proposed"):
    samples = [Sample(block=str(block), metrics={"time": time}) for block in range(3)]
    samples += [Sample(block="turns", metrics={TURN_RATIO: turn_ratio})] if turn_ratio else []
    return Row(parameters={"flags": flags}, role=role, build=Build(binary=flags), samples=samples)


def test_no_ranking_holds_ratios_from_turns_and_from_whole_runs():
    rows = [point("base", 1, role="baseline"), point("a", 1.1, 0.9), point("waits", 0.5)]

    def order(in_turns):
        ranked = standings.ranking(rows, [Objective(metric="time")], in_turns)
        return [(row.parameters["flags"], round(cost, 2)) for cost, row in ranked]

    assert order(True) == [("a", 0.9), ("base", 1)]
    assert order(False) == [("waits", 0.5), ("base", 1), ("a", 1.1)]
