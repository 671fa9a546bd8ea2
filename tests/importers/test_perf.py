import subprocess
from pathlib import Path

import pytest

from perfloom.core.errors import UserError
from perfloom.importers.perf import parse_perf

JSON = (
    '{"counter-value" : "%s", "unit" : "%s", "event" : "%s", "event-runtime" : 9, '
    '"pcnt-running" : %s, "metric-value" : nan, "metric-unit" : ""}\n'
)
PLAIN = """\
the program's output: 42
 Performance counter stats for './a.out':

      1,250.50 msec task-clock    #    0.9 CPUs utilized    ( +-  2.20% )
         4,000      cycles        #    3.1 GHz              ( +-  0.10% )  (62.50%)
                                  #    0.5 stalled cycles per insn

     1.5000 +- 0.0001 seconds time elapsed  ( +-  0.28% )
"""
FORMS = {
    "csv": "# started on Monday\n\n1250.50,msec,task-clock,9,100.00,,\n"
    "4000,,cycles,9,62.50,,\n,,,,1.5,x",
    "decimal comma": "1250,50,msec,task-clock,9,100,00,0,9,CPUs\n4000,,cycles,9,62,50,,\n",
    "semicolons": "1250,50;msec;task-clock;9;100,00;;\n4000;;cycles;9;62,50;;\n",
    "spreadsheet": 'Title,,\n"1250.5","msec","task-clock",9,100,,\n4000, ,cycles, 9, 62.5,,\n',
    "repeated": "1250.50,msec,task-clock,1.20%,9,100.00,,\n4000,,cycles,0.10%,9,62.50,,\n",
    "by cpu": "CPU0,1250.50,msec,task-clock,9,100.00,,\n"
    "CPU0,1000,,cycles,9,62.50,,\nCPU1,3000,,cycles,9,100.00,,\n",
    "by socket": "S0,2,1250.50,msec,task-clock,9,100.00,,\nS0,2,4000,,cycles,9,62.50,,\n",
    "intervals": "  0.100000000,1250.50,msec,task-clock,9,100.00,,\n"
    "  0.100000000,1000,,cycles,9,62.50,,\n  0.200000000,3000,,cycles,9,70.00,,\n"
    "  0.300000000,<not counted>,,cycles,0,100.00,,\n",
    "summary": "  0.100000000,4000,,cycles,9,62.50,,\n"
    "  summary,1250.50,msec,task-clock,9,100.00,,\n  summary,4000,,cycles,9,62.50,,\n",
    "json": JSON % ("1250.5", "msec", "task-clock", "100.00")
    + JSON % (4000, "", "cycles", "62.50"),
    "json with commas": JSON % ("1250,5", "msec", "task-clock", "100,00")
    + JSON % ("4000,0", "", "cycles", "62,50"),
    "plain": PLAIN,
    "plain german": PLAIN.translate(str.maketrans(".,", ",.")),
}


def one_run(text, **keys):
    (run,) = parse_perf(text, Path("perf.out"), **keys)
    return run


def hybrid(core, atom):
    return (
        f"1000,,cpu_core/cycles/u,{core},{core}.00,,\n9000,,cpu_atom/cycles/u,{atom},{atom}.00,,\n"
    )


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_counts(form):
    run = one_run(FORMS[form])
    assert (run["cycles"].value, run["cycles"].coverage) == (4000, 0.625)
    assert (run["task-clock"].value, run["task-clock"].unit) == (pytest.approx(1.2505), "s")


def test_an_unsupported_event_has_no_value_despite_its_full_coverage():
    count = one_run("<not supported>,,cycles,0,100.00,,")["cycles"]
    assert (count.value, count.coverage, count.reason) == (None, 0, "not supported")


def test_a_tasks_core_types_are_weighted_by_their_time():
    count = one_run(hybrid(99, 1))["cycles:u"]
    assert (count.value, count.coverage) == (pytest.approx(1080), 1)
    assert count.parts["cpu_atom/cycles/u"].coverage == 0.01


def test_a_whole_machines_core_types_are_added():
    count = one_run(hybrid(100, 60))["cycles:u"]
    assert (count.value, count.coverage) == (10_000, 0.6)


def test_multiplexed_core_types_are_combined_only_if_it_is_known_how():
    assert one_run(hybrid(30, 10))["cycles:u"].value is None
    count = one_run(hybrid(30, 10), one_task=True)["cycles:u"]
    assert (count.value, count.coverage) == (3000, pytest.approx(0.4))


@pytest.mark.parametrize(
    "damaged", ["4000,,cycles,9,1", "4000,,cyc", "40x0,,cycles,9,100.00,,", JSON[:50] % (1, "")]
)
def test_a_damaged_line_is_an_error_with_its_number(damaged):
    with pytest.raises(UserError, match=r"perf\.out, line 2"):
        one_run(f"1,,cs,9,100.00,,\n{damaged}")


def test_plain_output_that_is_cut_off_is_refused():
    with pytest.raises(UserError, match="seconds time elapsed"):
        one_run(PLAIN[: PLAIN.index("1.5000")])


@pytest.mark.needs("perf")
@pytest.mark.parametrize("options", ["", "-x,", "-j", "-x; -r 2", "-x, -I 100 --summary"])
def test_what_the_installed_perf_prints_is_read(options):
    events = ["task-clock", "software/config=2,period=1000/"]
    command = ["perf", "stat", *options.split(), "-e", ",".join(events), "sleep", "0.01"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        pytest.skip("perf may not count here")
    clock, faults = list(one_run(done.stderr).values())[:2]
    assert clock.unit == "s" and clock.value > 0 and faults.value > 10
