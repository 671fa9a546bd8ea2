import pytest

from perfloom.importers.direction import maximizes

MORE = "ops/sec MB/sec GB/s fps GFLOP/s GFLOPS/W items_per_second req/min tokens/s MLUPS qps ns/day"
MORE += " Throughput mb_s bytesPerSecond flop/J Gflops/seconds IOPS instructions/cycle"
LESS = "J/flop ns/op s/iter ms/frame cycles/byte time_ms Latency energy seconds_per_step allocs/op"
LESS += " B/op pJ/bit Time[s] us/token"
UNKNOWN = "value result width misses/s errors temperature"


@pytest.mark.parametrize(
    ("name", "expected"),
    [(n, e) for names, e in [(MORE, True), (LESS, False), (UNKNOWN, None)] for n in names.split()],
)
def test_work_for_a_cost_is_maximised_and_a_cost_is_minimised(name, expected):
    assert maximizes(name) is expected


def test_the_unit_outweighs_the_name():
    assert maximizes("throughput", "ns/op") is False
    assert maximizes("time", "steps/s") is True
