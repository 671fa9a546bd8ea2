import json
import subprocess

import pytest

from perfloom.core.errors import UserError

SUITE = r"""
#include <benchmark/benchmark.h>
static void BM_Copy(benchmark::State& state) {
    for (auto _ : state) state.SetIterationTime(1e-6 * state.range(0));
    state.SetBytesProcessed(state.iterations() * state.range(0));
    state.SetComplexityN(state.range(0));
}
BENCHMARK(BM_Copy)->Arg(8)->Arg(64)->UseManualTime()->Iterations(2)->Complexity();
static void BM_mean(benchmark::State& state) {
    for (auto _ : state) state.SetIterationTime(1e-3 * state.range(0));
    state.SetLabel("a, \"b\"");
}
BENCHMARK(BM_mean)->ArgName("tile")->Arg(2)->UseManualTime()->Iterations(2)
    ->Unit(benchmark::kMillisecond);
static void BM_Broken(benchmark::State& state) { state.SkipWithError("no device"); }
BENCHMARK(BM_Broken);
BENCHMARK_MAIN();
"""
HEADER = "name,iterations,real_time,cpu_time,time_unit\n"


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    program = tmp_path_factory.mktemp("suite") / "suite"
    command = ["g++", "-xc++", "-", "-lbenchmark", "-pthread", "-o", program]
    subprocess.run(command, input=SUITE, text=True, check=True)

    def suite(form, *words):
        file = program.with_name(f"out.{form}")
        options = [f"--benchmark_out={file}", f"--benchmark_out_format={form}", *words]
        subprocess.run([program, *options], check=True, capture_output=True)
        return file

    return suite


@pytest.mark.slow
@pytest.mark.needs("g++")
@pytest.mark.parametrize("form", ["json", "csv"])
@pytest.mark.parametrize(
    ("repetitions", "only_aggregates", "samples"), [(1, False, 1), (3, False, 3), (3, True, 1)]
)
def test_repetitions_are_samples_and_aggregates_are_not(
    suite, load, values, form, repetitions, only_aggregates, samples
):
    only = f"--benchmark_report_aggregates_only={str(only_aggregates).lower()}"
    data = load(None, suite(form, f"--benchmark_repetitions={repetitions}", only))
    times = [pytest.approx([time] * samples) for time in (8e-6, 64e-6, 2e-3)]
    assert values(data, "time") == [*times, []]
    assert values(data, "bytes_per_second")[0] == pytest.approx([1e6] * samples)
    assert list(data.points["arg1"][:2]) == [8, 64]
    assert list(data.points.loc[2, ["tile", "label"]]) == [2, 'a, "b"']
    assert list(data.points.loc[3, ["status", "reason"]]) == ["crashed", "no device"]
    assert (data.info.program, data.info.per) == ("suite", ["benchmark", "arg1"])
    assert data.info.machines[0]["cpus"] >= 1
    assert any("only aggregates" in each for each in data.info.warnings) == only_aggregates


@pytest.mark.parametrize(("format", "keys"), [(None, {}), ("csv", {}), ("csv", {"per": []})])
def test_aggregates_are_known_by_their_company_even_as_a_plain_table(load_text, format, keys):
    rows = ["BM_mean,900,5,5,ns", "BM_a,800,7,7,ns", "BM_a,800,9,9,ns"]
    rows += [f"BM_a_{name},2,1,1,ns" for name in ("mean", "median", "stddev", "cv", "max")]
    rows += ["BM_a_BigO,,0.5,0.5,N", "BM_a_RMS,,0.1,0.1,"]
    data = load_text(format, HEADER + "\n".join(rows), **keys)
    assert set(data.points["name"]) == {"BM_mean", "BM_a"}


def test_a_skipped_benchmark_is_no_failure_and_a_strange_unit_is_refused(load_text):
    run = {"name": "BM_a", "run_type": "iteration", "real_time": 1, "cpu_time": 1}
    runs = [run | {"time_unit": "us"}, {"name": "BM_gpu", "skipped": True}]
    data = load_text(None, json.dumps({"context": {}, "benchmarks": runs}))
    assert list(data.points["name"]) == ["BM_a"] and "BM_gpu" in data.info.warnings[0]
    with pytest.raises(UserError, match=r'result 1: .*"min" is none of the time units'):
        load_text(None, json.dumps({"benchmarks": [run | {"time_unit": "min"}]}))


def test_numbers_with_two_decimal_marks_are_refused_with_the_line(load_text):
    with pytest.raises(UserError, match=r'line 3: .*"1.5e\+03" is not a number'):
        load_text(None, HEADER.replace(",", ";") + "a;9;2,5;2,5;ns\nb;9;1.5e+03;1;ns\n")


def test_a_benchmark_is_the_same_point_whatever_else_was_run(load_text):
    alone = load_text(None, HEADER + "BM_a/64,9,5,5,ns\n")
    among = load_text(None, HEADER + "BM_a/64,9,5,5,ns\nBM_b,9,5,5,ns\nBM_c/4k,9,5,5,ns\n")
    beside = load_text(None, HEADER + "BM_a/64,9,5,5,ns\nBM_b,9,5,5,ns\n")
    assert alone.points["point"][0] == among.points["point"][0] == beside.points["point"][0]


@pytest.mark.parametrize(
    ("version", "with_four", "expected", "per"),
    [
        (None, 3, 3, []),
        ("v1.8.5", 3, 3, []),
        ("v1.9.0", 12, 3, []),
        ("v1.10.1", 12, 3, []),
        ("v0.0.0", 12, 12, ["threads"]),
    ],
)
def test_threads_are_ranked_by_throughput_in_every_version(
    load_text, values, version, with_four, expected, per
):
    runs = [
        {"name": f"BM/threads:{n}", "threads": n, "real_time": t, "cpu_time": 10, "time_unit": "s"}
        for n, t in ((1, 10), (4, with_four))
    ]
    context = {"library_version": version} if version else {}
    data = load_text(None, json.dumps({"context": context, "benchmarks": runs}))
    assert (values(data, "time"), data.info.per) == ([[10], [expected]], per)
