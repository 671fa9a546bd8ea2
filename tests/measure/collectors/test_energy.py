import os
import subprocess

import pandas as pd
import pytest

from perfloom.config.counters import Sensor
from perfloom.core.errors import MissingTool
from perfloom.measure.collectors.energy import Channel, read_energy

RANGE = 8_000_000
# Adds to a counter as hardware does, never showing half a number.
SPEND = """
spend() {
    file=$PERFLOOM_SYSFS/$1; read -r total unit <"$file"
    echo "$(((total + $2) % ${3:-1000000000})) $unit" >"$file.new"; mv "$file.new" "$file"
}
"""
TWO_NODES = """
for rank in 0 1 2 3; do
    PMI_RANK=$rank unshare -ru sh -c 'hostname node$((PMI_RANK / 2)); exec "$@"' sh "$@" &
done
wait
"""


@pytest.fixture
def rapl(sysfs):
    def zone(identity, name):
        folder = f"class/powercap/{identity}"
        sysfs(folder, name=name, energy_uj=RANGE - 5, max_energy_range_uj=RANGE)
        return f"{folder}/energy_uj"

    return zone


def spending(amounts, steps=1, wrap=RANGE):
    step = "; ".join(f"spend {file} {amount} {wrap}" for file, amount in amounts.items())
    return SPEND + f"for step in $(seq {steps}); do {step}; sleep 0.02; done"


@pytest.mark.slow
def test_rapl_is_summed_over_several_wraps_with_each_joule_counted_once(study, rapl):
    joules_a_step = {
        rapl("intel-rapl:0", "package-0"): 1.0,
        rapl("intel-rapl:0:0", "core"): 0.7,
        rapl("intel-rapl:0/intel-rapl:0:1", "dram"): 0.25,
        rapl("intel-rapl:1", "package-1"): 0.5,
        rapl("intel-rapl:1:0", "dram"): 0.25,
        rapl("intel-rapl-mmio:0", "package-0"): 1.0,
        rapl("intel-rapl-mmio:0:0", "dram"): 0.25,
    }
    script = spending({file: int(j * 1e6) for file, j in joules_a_step.items()}, steps=30)
    row = study(script=script, events=[]).row
    assert row[["energy_cpu", "energy_mem", "energy"]].tolist() == pytest.approx([45, 15, 60])
    assert "energy_sys" not in row
    assert row["edp"] == pytest.approx(60 * row["time"])
    assert row["power_cpu"] / row["power_mem"] == pytest.approx(3, rel=0.5)


@pytest.mark.parametrize(("psys", "energy"), [(5, 5), (1, 3), (0, 3)])
def test_psys_is_the_whole_unless_it_is_broken(study, rapl, psys, energy):
    amounts = {
        rapl("intel-rapl:0", "package-0"): 2_000_000,
        rapl("intel-rapl:0:0", "dram"): 1_000_000,
        rapl("intel-rapl:1", "psys"): psys * 1_000_000,
    }
    done = study(script=spending(amounts), events=[])
    assert done.row["energy"] == pytest.approx(energy)
    assert ("energy_sys is empty" in done.warnings) == (psys != energy)


@pytest.mark.needs("mpirun")
def test_a_node_is_metered_once_and_until_its_last_rank_ends(study, sysfs):
    sysfs("cray/pm_counters", energy="70 J 1 us", cpu_energy="50 J 1 us", memory_energy="9 J")
    amounts = {"energy": 300, "cpu_energy": 200, "memory_energy": 40}
    spend = spending({f"cray/pm_counters/{k}": v for k, v in amounts.items()}, wrap=10**9)
    # The rank that holds the meter is the one that ends first.
    script = (
        "until [ -s $PERFLOOM_OUT/*.guests ]; do sleep 0.01; done\n"
        "grep -qx $PPID $PERFLOOM_OUT/*.guests || exit 0\n"
    )
    done = study(
        script=f"{script}sleep 0.2\n{spend}", space={"ranks": 2}, events=[], oversubscribe=True
    )
    assert done.row[["energy", "energy_cpu", "energy_mem"]].tolist() == [300, 200, 40]


def test_each_node_has_one_meter_and_the_training_set_has_one_nodes_power(study, tmp_path):
    if subprocess.run(["unshare", "-ru", "true"], capture_output=True).returncode:
        pytest.skip("needs user namespaces, to give ranks host names of their own")
    (tmp_path / "launch").write_text(TWO_NODES)
    done = study(
        script="cd $PERFLOOM_OUT; touch up$PMI_RANK; until ls up0 up1 up2 up3; do sleep .01; done",
        space={"ranks": 4, "nodes": 2},
        launcher=f"sh {tmp_path}/launch",
        target={"sensors": {"sys": {"command": "echo 100"}}},
        events=[],
        oversubscribe=True,
    )
    assert done.row["power"] == pytest.approx(200)
    assert pd.read_csv(done.mummi, sep="\t")["power_sys"][0] == pytest.approx(100)


def test_nodes_add_up_and_a_fault_on_one_empties_the_figure(tmp_path):
    channels = [Channel(name, Sensor(file="/f", reads="joules"), 0) for name in ("cpu", "mem")]
    (tmp_path / "a@1.energy").write_text("100 2 3 ok\n10 2 3 ok\n")
    (tmp_path / "b@1.energy").write_text("60 1 3 ok\n10 1 1 unreadable\n")
    (tmp_path / "b@2.energy").write_text("60 1 3 ok\n10 1 3 ok\n")
    reading = read_energy(channels, True, tmp_path)
    assert reading.metrics == {"energy_cpu": 220, "power_cpu": 110}
    assert reading.notes == ["energy_mem is empty: its sensor gave no number during the run."]


@pytest.mark.parametrize(("second_die", "joules"), [(RANGE - 5, 3), (77, 5)])
def test_dies_that_show_one_counter_are_counted_once_and_others_each(
    study, rapl, sysfs, second_die, joules
):
    dies = [rapl(f"intel-rapl:{die}", f"package-0-die-{die}") for die in (0, 1)]
    sysfs("class/powercap/intel-rapl:1", energy_uj=second_die)
    other_package = rapl("intel-rapl:2", "package-1-die-0")
    script = spending(dict.fromkeys(dies, 2_000_000) | {other_package: 1_000_000})
    assert study(script=script, events=[]).row["energy"] == pytest.approx(joules)


@pytest.mark.parametrize("part", ["dram", "psys"])
@pytest.mark.parametrize("fault", ["true", "echo oops >$file"])
@pytest.mark.slow
def test_a_part_that_fails_in_some_runs_never_gives_a_smaller_sum(study, rapl, part, fault):
    cpu, other = rapl("intel-rapl:0", "package-0"), rapl("intel-rapl:1", part)
    script = f"""{SPEND}spend {cpu} 1000000 {RANGE}; file=$PERFLOOM_SYSFS/{other}
        if [ $x = 2 ]; then {fault}; elif grep -q oops $file; then echo 0 >$file
        else spend {other} 2000000 {RANGE}; fi"""
    done = study(script=script, space={"x": [1, 2]}, samples=3, events=[])
    sums = done.samples.query("metric == 'energy'")["value"]
    assert set(sums.round(6)) <= {3 if part == "dram" else 2}
    failing = done.points.set_index("x").reindex(columns=["energy_cpu", "energy", "power", "edp"])
    assert failing.loc[2].isna().tolist() == [False, True, True, True]
    assert f"energy_{'mem' if part == 'dram' else 'sys'} is empty" in done.warnings


def test_a_counter_that_only_root_can_read_gives_the_remedy(study, rapl, sysfs):
    counter = sysfs("") / rapl("intel-rapl:0", "package-0")
    counter.chmod(0o000)
    if os.geteuid() == 0:
        # Root reads any file, but nobody reads a folder.
        counter.unlink()
        counter.mkdir()
    done = study(script="true", events=[])
    assert done.row["time"] > 0
    assert "energy" not in done.row
    assert "readable only by root" in done.warnings and "trusted users" in done.warnings


def test_sensors_give_watts_or_running_totals_by_file_or_command(study, sysfs):
    folder = sysfs("a meter", big="2500000", total="990 mJ")
    sensors = {
        "big": {"file": f"{folder}/big", "scale": 1e-6, "interval": 0.005},
        "little": {"command": "echo '0.5 W' | cat"},
        "wall": {"file": f"{folder}/total", "reads": "joules", "wraps_at": 1000, "total": False},
    }
    script = spending({"'a meter/total'": 30}, wrap=1000)
    done = study(script=script, target={"sensors": sensors}, events=[])
    assert done.row[["power_big", "power_little", "power"]].tolist() == pytest.approx([2.5, 0.5, 3])
    assert done.row["energy"] >= 3 * done.row["time"]
    assert done.row["energy_wall"] == 30


def test_a_total_that_goes_down_is_no_energy(study, sysfs):
    sensors = {"wall": {"file": str(sysfs("m", total="100") / "total"), "reads": "joules"}}
    done = study(script=spending({"m/total": -10}), target={"sensors": sensors}, events=[])
    assert "energy" not in done.row
    assert "wraps_at" in done.warnings


@pytest.mark.parametrize("sensor", [{"file": "/absent"}, {"command": "echo 1,5"}])
def test_a_sensor_that_gives_no_number_stops_the_study(study, sensor):
    with pytest.raises(MissingTool, match='the sensor "rail" gives no reading'):
        study(script="true", target={"sensors": {"rail": sensor}}, events=[])


def test_a_sweep_can_minimise_energy(run_study, rapl, tmp_path):
    counter = rapl("intel-rapl:0", "package-0")
    (tmp_path / "program").write_text("#!/bin/sh" + spending({counter: "${joules}000000"}))
    (tmp_path / "program").chmod(0o755)
    sweep = {"kind": "sweep", "program": "p", "space": {"joules": [3, 2]}, "samples": 1}
    config = {"programs": {"p": {"binary": "program"}}}
    folder = run_study(config | {"studies": {"s": sweep | {"minimize": "energy"}}})
    points = pd.read_csv(folder / "points.csv").set_index("joules")
    assert points["energy"].to_dict() == pytest.approx({2: 2, 3: 3})


def test_a_crash_passes_through_the_meter_as_a_crash(study, rapl):
    rapl("intel-rapl:0", "package-0")
    row = study(script="kill -SEGV $$", events=[]).row
    assert row["status"] == "crashed"
    assert "signal 11" in row["reason"]
