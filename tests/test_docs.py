"""What the pages show is true."""

import re
from pkgutil import resolve_name

import pytest

from crossfoot.catalogue import load_catalogue
from crossfoot.policy import Thresholds
from crossfoot.settings import load_settings
from support.shared import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    pattern = re.compile(rf"```{language}\n(.*?)```", re.DOTALL)
    return [block for page in PAGES for block in pattern.findall(page.read_text())]


@pytest.mark.parametrize("settings", blocks("toml"))
def test_the_settings_that_are_shown_load(tmp_path, settings):
    (tmp_path / "crossfoot.toml").write_text(settings)
    assert load_catalogue(load_settings(tmp_path / "crossfoot.toml")).checks


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_python_names_that_are_shown_exist(page):
    names = set(re.findall(r"`(crossfoot(?:\.\w+)+)[`(]", page.read_text()))
    for name in names - {"crossfoot.toml", "crossfoot.service"}:
        assert resolve_name(name)


def test_the_files_that_the_architecture_page_names_exist():
    text = (ROOT / "docs" / "architecture.md").read_text().replace("NAME", "inspect")
    paths = re.findall(r"`(\w+/[\w/]+\.py)`", text)
    assert len(paths) > 20
    assert [each for each in paths if not (ROOT / "src/crossfoot" / each).exists()] == []


def test_every_threshold_is_described():
    text = "".join(page.read_text() for page in PAGES if page.name != "checks.md")
    assert [name for name in Thresholds.model_fields if f"`{name}`" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
