from perfloom.measure.machine import read_state


def reading(user, idle, own):
    stat = f"7 (a b) c) S {'0 ' * 10}1 1 {own} 0 20 0"
    return f"ticks cpu  {user} 0 0 {idle} 0 0 0 0 0 0\nours {stat}"


def test_a_runs_own_work_does_not_count_as_another_programs():
    assert read_state(reading(50, 50, 5), reading(250, 50, 205))["others"] == 0
    assert read_state(reading(50, 50, 5), reading(250, 50, 105))["others"] == 0.5
    assert "others" not in read_state("", "")
