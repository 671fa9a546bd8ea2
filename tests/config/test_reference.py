import re

import jsonschema
import pytest
import yaml

from perfloom import ROOT
from perfloom.cli import reference as commands_reference
from perfloom.config import reference
from perfloom.core.errors import UserError
from perfloom.engine.preflight import checked_config

SCHEMA = jsonschema.Draft202012Validator(yaml.safe_load(reference.SCHEMA.read_text()))
SHIPPED = [ROOT / "config/config.yaml", *sorted(ROOT.glob("config/examples/*.yaml"))]
PAGES = [ROOT / "README.md", ROOT / "config/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES += [ROOT / "CHANGELOG.md", *sorted(ROOT.glob("workflow/**/README.md"))]
EXAMPLES = {
    f"{page.parent.name}/{page.name}-{index}": block
    for page in PAGES
    for index, block in enumerate(re.findall(r"(?s)```yaml\n(.*?)```", page.read_text()))
}


def test_the_schema_and_the_reference_follow_the_model():
    assert reference.SCHEMA.read_text() == reference.schema(), "run `make reference`"
    assert reference.README.read_text() == reference.readme(), "run `make reference`"
    for path, page in commands_reference.PAGES.items():
        assert path.read_text() == page(), "run `make reference`"
    assert "| None |" not in reference.readme(), "a key has no docstring"


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.name)
def test_every_shipped_config_is_valid(path, monkeypatch):
    monkeypatch.chdir(ROOT)
    raw = yaml.safe_load(path.read_text())
    assert checked_config(raw).studies
    SCHEMA.validate(raw)


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_config_in_the_manual_is_valid_once_its_files_exist(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    raw = yaml.safe_load(EXAMPLES[name])
    try:
        checked_config(raw)
    except UserError as error:
        for path in re.findall(r'"([^"/][^"]*)" does not exist', str(error)):
            (tmp_path / path).mkdir(parents=True, exist_ok=True)
    assert checked_config(raw).studies
    SCHEMA.validate(raw)


def test_the_schema_refuses_an_unknown_key():
    raw = {"studies": {"s": {"kind": "sweep", "program": "cg", "sampels": 3}}}
    with pytest.raises(jsonschema.ValidationError):
        SCHEMA.validate(raw)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: f"{page.parent.name}/{page.name}")
def test_the_manuals_links_lead_somewhere(page):
    def leads(link, anchor):
        target = page.parent / link if link else page
        if not (anchor and target.is_file()):
            return target.exists()
        titles = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
        return anchor in {re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in titles}

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    assert [each for each in links if not leads(*each)] == []


def test_the_manual_stays_short():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("docs/how-to/*.md")]
    assert sum(len(page.read_text().split()) for page in pages) <= 22_000
