import pytest
import yaml

from perfloom.core.errors import UserError
from perfloom.engine.preflight import checked_config

SWEEP = "kind: sweep, program: cg, space: {size: [8, 16]}"


def mistakes(text):
    with pytest.raises(UserError) as error:
        checked_config(yaml.safe_load(text))
    return [line.strip() for line in str(error.value).splitlines()[1:]]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (f"{SWEEP}, sampels: 3", "studies.s.sampels: unknown key. Nearest keys: samples"),
        (
            f"{SWEEP}, search: {{round: 3}}",
            "studies.s.search.round: unknown key. Known keys: points",
        ),
        (f"{SWEEP}, target: p1", 'studies.s.target: no target named "p1". Known targets: local.'),
        (f"{SWEEP}, toolchain: xlc", 'studies.s.toolchain: no toolchain named "xlc"'),
        (f"{SWEEP}, where: size >", "studies.s.where: "),
        (f"{SWEEP}, where: sise > 1", "studies.s.where: "),
        (f"{SWEEP}, where: size > 99", "studies.s.where: "),
        (f"{SWEEP}, per: sise", 'studies.s.per: "sise" is not in the space'),
        (f"{SWEEP}, maximize: speed", 'studies.s.maximize: no metric named "speed"'),
        (f"{SWEEP}, datasets: big", 'studies.s.datasets: the program has no dataset named "big"'),
        (f"{SWEEP}, samples: many", "studies.s.samples: should be a valid integer"),
        ("kind: sweep, program: gc", 'studies.s.program: no program named "gc"'),
        ("kind: sweep", "studies.s.program: this key is required."),
        ("kind: swep", "studies.s.kind: must be one of flags, sweep"),
        ("program: cg", "studies.s.kind: must be one of flags, sweep"),
        ("kind: sweep, program: cg, space: {size: []}", "studies.s.space.size: give at least one"),
        ("kind: sweep, program: cg, space: {size: [[1]]}", "studies.s.space.size[0]: should be"),
        ("kind: sweep, program: cg, space: {PATH: [1]}", "studies.s.space.PATH: perfloom uses"),
        ("kind: sweep, program: cg, space: {a-b: [1]}", "studies.s.space.a-b: "),
        ("kind: flags, program: cg, flags: -O2", "studies.s.flags: unknown key"),
        ("kind: flags, program: cg, learn_from: s", "studies.s.learn_from: it leads back"),
        ("kind: counters, program: cg, events: PAPI_TOT_INZ", "studies.s.events"),
        ("kind: import, format: csv, path: gone.csv", 'studies.s.path: "gone.csv" does not exist'),
    ],
)
def test_a_mistake_in_a_study_is_named_by_its_key(keys, message):
    (found,) = mistakes(f"studies: {{s: {{{keys}}}}}")
    assert found.startswith(message)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("source: gone, build: make", 'programs.p.source: "gone" does not exist'),
        ("source: {archive: gone.tgz}", 'programs.p.source.archive: "gone.tgz" does not exist'),
        ("source: {git: url}", "programs.p.source: `git` and `rev` go together"),
        ("source: {debain: zlib}", "programs.p.source.debain: unknown key. Known keys: archive"),
        ("run: cat, datasets: {d: gone}", 'programs.p.datasets.d: "gone" does not exist'),
        ("run: cat, metrics: {m: 'no group'}", "programs.p.metrics.m: needs exactly one group"),
        (
            "run: cat, check: {tolerence: 1}",
            "programs.p.check.tolerence: unknown key. Known keys: c",
        ),
        ("run: cat, check: stdot", "programs.p.check: should be 'stdout' or 'exit'"),
        ("run: cat, check: {}", "programs.p.check: give `files`"),
        ("run: cat, keep: ../x", "programs.p.keep: "),
        ("build: make", "programs.p: `build`, `setup` and `files` need a `source`"),
        ("binary: gone", 'programs.p.binary: "gone" does not exist'),
    ],
)
def test_a_mistake_in_a_program_is_named_by_its_key(keys, message):
    (found,) = mistakes(f"programs: {{p: {{{keys}}}}}\nstudies: {{s: {{kind: sweep, program: p}}}}")
    assert found.startswith(message)


@pytest.mark.parametrize("name", ["../up", "a/b", "a b", ".", "..", "-rf", "{x}", "x" * 300])
def test_a_name_that_is_no_safe_folder_is_refused(name):
    (found,) = mistakes(f'studies: {{"{name}": {{{SWEEP}}}}}')
    assert found.startswith(f"studies.{name}: ")
    assert "safe folder name" in found


def test_all_mistakes_are_reported_together():
    found = mistakes(f"""
        sede: 1
        studies:
          a: {{kind: flags, program: nope, basline: -O2}}
          b: {{{SWEEP}, where: 1 +}}
          c: {{{SWEEP}, where: 1 +, samples: 0}}
        models: {{m: {{study: [a, z], predict: time}}}}
    """)
    assert {line.split(":")[0] for line in found} == {
        *("sede", "studies.a.program", "studies.a.basline", "studies.b.where"),
        *("studies.c.where", "studies.c.samples", "models.m.study"),
    }


def test_a_full_grid_of_a_trillion_points_is_refused():
    space = {name: list(range(1000)) for name in "abcd"}
    (found,) = mistakes(f"studies: {{s: {{kind: sweep, program: cg, space: {space}}}}}")
    assert found.startswith("studies.s.space: ")
    assert "search" in found


def test_a_config_that_aliases_blow_up_is_refused():
    lines = ["a0: &a0 [1, 1]", *(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]" for n in range(1, 60))]
    with pytest.raises(UserError, match="more than 100,000 values"):
        checked_config(yaml.safe_load("\n".join(lines)))


def test_a_config_is_read_as_people_type_it():
    text = "programs:\nstudies: {2024: {kind: Sweep, program: cg, space: {a: 1e-6, b: [1, 1]}}}"
    config = checked_config(yaml.safe_load(text))
    assert config.studies["2024"].space == {"a": [1e-6], "b": [1]}


def test_the_objective_that_is_written_first_leads():
    text = f"studies: {{s: {{{SWEEP}, maximize: iterations, minimize: [max_rss, time]}}}}"
    objectives = checked_config(yaml.safe_load(text)).plan("s").objectives
    assert [each.metric for each in objectives] == ["iterations", "max_rss", "time"]


def test_a_study_that_stands_twice_is_not_lost_silently(tmp_path):
    (path := tmp_path / "config.yaml").write_text(f"studies:\n  s: {{{SWEEP}}}\n  s: {{{SWEEP}}}")
    with pytest.raises(UserError, match=r"studies\.s: it stands twice .* lines 2 and 3"):
        checked_config(yaml.safe_load(path.read_text()), [path])


def test_a_build_must_declare_the_parameters_that_it_uses():
    program = "programs: {p: {source: ., build: make N=$size}}"
    (found,) = mistakes(
        f"{program}\nstudies: {{s: {{kind: sweep, program: p, space: {{size: 1}}}}}}"
    )
    assert "`build_parameters`" in found
