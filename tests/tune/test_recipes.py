"""Profiles, BOLT, several toolchains and budgets, with the real tools."""

import json
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from perfloom.core.errors import UserError
from perfloom.core.records import Build
from perfloom.engine.kinds import study_of
from perfloom.engine.preflight import checked_config
from perfloom.engine.reproduction import reproduce
from perfloom.measure.samples import Sample
from perfloom.study.kinds.kind import Position
from perfloom.study.loop import Study
from perfloom.study.rows import Row
from perfloom.tune import budget as budgets
from perfloom.tune.learning import learned_points
from perfloom.tune.levers.bolt import Bolt
from perfloom.tune.prices import SLOWER_WITH_LEVERS, Prices, prices_of

needs_clang = pytest.mark.needs("clang", "llvm-profdata")
MAIN = """#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
void *work(void *);
int main(void) {
    pthread_t thread;
    pid_t child = fork();
    pthread_create(&thread, 0, work, 0);
    work(0);
    pthread_join(thread, 0);
    if (child) waitpid(child, 0, 0), puts("done"), fflush(stdout);
}"""
WORK = """volatile unsigned sum;
__attribute__((noinline)) static void step(unsigned i) { if (i % 97) sum += i; else sum ^= i; }
void *work(void *unused) { for (unsigned i = 0; i < 100003; i++) step(i); return 0; }"""
# With full paths, as CMake gives them.
MAKEFILE = """app: main.c libwork.so
\t$(CC) -O1 $(CURDIR)/main.c -L. -lwork -lpthread -o $(CURDIR)/app $(STRIP)
libwork.so: work.c
\t$(CC) -O1 -fPIC -c $(CURDIR)/work.c -o work.o
\t$(CC) -shared work.o -o $@
"""


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("src").mkdir()
    for name, text in {"src/main.c": MAIN, "src/work.c": WORK, "src/Makefile": MAKEFILE}.items():
        Path(name).write_text(text)
    for name in "abc":
        Path(name).write_text(name)

    def make(program=None, **keys):
        own = {"source": "src", "build": "make", "binary": "app", "datasets": {n: n for n in "abc"}}
        study = {"kind": "flags", "program": "p", "baseline": "as-built", "train": ["a", "b"]}
        return {"programs": {"p": own | (program or {})}, "studies": {"s": study | keys}}

    return make


def workspace_of(raw):
    plan = checked_config(raw).plan("s")
    return study_of(plan, jobs=2).workspace


@needs_clang
@pytest.mark.slow
def test_a_study_of_recipes_names_its_levers_and_teaches_another(config, run_study, monkeypatch):
    monkeypatch.setattr(Bolt, "obstacle", lambda *_: "it is switched off")
    # A cost that each lever lowers by a known factor.
    Path("src/cost.sh").write_text(
        'cost=1000; [ "$CC" != clang ] || cost=500\n'
        '[ ! -e "$(command -v "$CC" | xargs dirname)/perfloom-profile" ] || cost=$((cost / 4))\n'
        """echo "int main() { __builtin_printf(\\"cost $cost\\"); }" >cost.c\n"""
    )
    program = {"build": "sh cost.sh; $CC cost.c -o app", "metrics": {"cost": r"cost (\d+)"}}
    keys = {"toolchain": ["gcc", "clang"], "search": {"rounds": 0}, "confirm": 8, "finalists": 1}
    raw = config(program, minimize="cost", space={"exclude": ["-flto", "*=native"]}, **keys)
    folder = run_study(raw)
    answer = json.loads((folder / "best.json").read_text())
    assert (answer["recipe"]["toolchain"], answer["recipe"]["profile"]) == ("clang", True)
    assert answer["gain"] == pytest.approx(8)
    assert [each["share"] for each in answer["levers"]] == pytest.approx([1 / 3, 2 / 3])
    plain = next(each for each in answer["alternatives"] if each["without"] == "a profile")
    assert (plain["recipe"]["profile"], plain["gain"]) == (False, pytest.approx(2))
    assert [each["dataset"] for each in answer["datasets"]] == ["c"]
    assert all(finding.agrees for finding in reproduce(folder, answer["point"], 3))

    raw["studies"]["s"] |= {"learn_from": str(folder), "learn_sets": 1}
    (point,), _ = learned_points(workspace := workspace_of(raw), workspace.plan.study)
    assert (point["toolchain"], point["profile"]) == ("clang", True)


def test_a_budget_tries_levers_first_and_a_larger_one_goes_on(run_study, toy, monkeypatch):
    # Rounds are planned at a second each, so that the machine's speed decides nothing.
    monkeypatch.setattr(budgets.Budget, "OVERHEAD", 0)
    monkeypatch.setattr(budgets, "prices_of", lambda *_: Prices(1, 1e-3, 2, 0))
    monkeypatch.setattr(Study, "_seconds_left", property(lambda s: s.plan.budget - len(s.rounds)))

    def tried(seconds):
        study = {"kind": "flags", "program": "toy", "minimize": "code_size", "reduce": False}
        folder = run_study(
            {"programs": {"toy": toy}, "studies": {"s": study | {"budget": seconds}}}
        )
        return pd.read_parquet(folder / "points.parquet").query("role != 'reduced'")

    small, large = tried("2s"), tried("16 sec")
    assert list(small.role) == ["baseline", "lever"]
    assert list(large.point[:2]) == list(small.point)
    assert len(large) > 3 and list(large.role[2:4]) == ["lever", "proposed"]


def test_an_answer_says_nothing_of_a_kind_of_recipe_that_was_not_tried(run_study, toy):
    study = {"kind": "flags", "program": "toy", "minimize": "code_size", "baseline": "-O0"}
    study |= {"toolchain": ["gcc"], "space": {"pin": ["-march=native"]}, "search": {"rounds": 0}}
    folder = run_study({"programs": {"toy": toy}, "studies": {"s": study}})
    answer = json.loads((folder / "best.json").read_text())
    assert [each["without"] for each in answer["alternatives"]] == ["a profile"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"budget": "soon"}, "budget: .*not a time"),
        ({"budget": "5m", "search": {"rounds": 3}}, "takes the place of"),
        ({"train": "z"}, 'train: the program has no dataset named "z"'),
        ({"hold_out": "a"}, "no other use"),
        ({"toolchain": ["gcc", "xlc"]}, 'no toolchain named "xlc"'),
    ],
)
def test_mistakes_in_the_keys_of_recipes_are_named(config, keys, message):
    with pytest.raises(UserError, match=message):
        checked_config(config(**keys))


@pytest.mark.parametrize("text", ["90s", "1m30s", "1.5 min", "1 Minute 30 seconds", 90])
def test_a_budget_is_read_as_people_write_it(config, text):
    assert checked_config(config(budget=text)).plan("s").budget == 90


def test_a_size_gets_one_round_where_there_is_no_time_to_reduce_it(config):
    def points(seconds, passes, history=()):
        plan = checked_config(config(budget=300)).plan("s")
        position = Position(1, history, [], seconds + budgets.Budget.OVERHEAD)
        budget = budgets.Budget(SimpleNamespace(plan=plan, clock=float), plan.study, position)
        budget.prices = Prices(build=10, run=0, jobs=2, passes=passes)
        return budget.for_flags()

    assert points(25, passes=0) == 4
    assert points(25, passes=0, history=[SimpleNamespace(role="proposed", round=1)]) == 0
    assert points(5, passes=0) == 0
    assert points(25, passes=60) == 0


@pytest.mark.slow
@pytest.mark.needs("cmake")
@pytest.mark.parametrize("is_told", [True, False])
def test_a_gain_over_no_optimisation_names_the_release_build(run_study, toy, is_told):
    lines = "cmake_minimum_required(VERSION 3.10)\nproject(p C)\nadd_executable(program toy.c)\n"
    Path("toy/CMakeLists.txt").write_text(lines)
    program = {"source": "toy", "setup": "cmake ." + " -DCMAKE_BUILD_TYPE=Release" * (not is_told)}
    study = {"kind": "flags", "program": "p", "baseline": "as-built", "minimize": "code_size"}
    study |= {"candidates": "as-built -Os -DLEAN", "search": {"rounds": 0}}
    folder = run_study({"programs": {"p": program | {"build": "make"}}, "studies": {"s": study}})
    assert (
        "-DCMAKE_BUILD_TYPE=Release alone gives" in (folder / "best.json").read_text()
    ) == is_told


def test_a_budget_counts_what_a_build_and_a_run_cost_besides_themselves(config):
    plan = checked_config(config(budget=300)).plan("s")
    build = Build(metrics={"compile_time": 10}, cores=3.8, extra_seconds=5, setup_seconds=7)
    sample = Sample(seconds=0.1, metrics={"time": 0.1}, block="a", state={"around": 0.5})
    row = Row(parameters={"flags": ""}, role="baseline", build=build, samples=[sample])
    workspace = SimpleNamespace(
        plan=plan, jobs=8, members={}, test=lambda _: SimpleNamespace(seconds=0)
    )
    prices = prices_of(workspace, plan.study, [row])
    assert (prices.build, prices.run, prices.jobs, prices.setup) == (
        15 * SLOWER_WITH_LEVERS,
        0.6,
        2,
        7,
    )
