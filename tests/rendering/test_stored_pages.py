import re
from urllib.parse import unquote

import pytest
from msgspec.structs import replace

from crossfoot.rendering.index import PAGE
from crossfoot.rendering.stored_pages import INDEX, StoredPages
from crossfoot.reports.model import AcceptedFinding, Decision
from crossfoot.storage.store import Store
from support import sample_reports


@pytest.fixture
def store(tmp_path):
    return Store(str(tmp_path))


def add(store, day, **fields):
    own = {"journal": f"night-{day}", "started": f"2026-09-{day:02}T02:00:00+00:00"}
    return store.reports.add(sample_reports.report(**own | fields)).attachment_path(PAGE)


def links(page):
    found = re.findall(r'rel="(prev|next)" href="\.\./\.\./\.\./(.*?)"', page)
    return {rel: unquote(path) for rel, path in found}


def write_all(store):
    StoredPages(store).write_all(store.reports.entries(), lambda entries, *_: entries)


def test_the_neighbours_are_the_latest_checks_of_the_same_sut_and_no_trials(store):
    _, before = add(store, 1), add(store, 1)
    add(store, 2, suts=["other"])
    middle = add(store, 3)
    add(store, 4, benchmarks=["other"])
    add(store, 5, trial=True)
    _, after, _ = add(store, 6), add(store, 6), add(store, 6, trial=True)
    pages = StoredPages(store)
    assert links(pages.at(middle)) == {"prev": before, "next": after}
    assert links(pages.at(before)) == {"next": middle}
    assert pages.at("runs/absent/report.html") is None


def test_a_trial_is_listed_and_displaces_no_check(store):
    add(store, 1)
    trial = sample_reports.report(sample_reports.finding(), journal="night-1", trial=True)
    store.reports.add(trial)
    page = StoredPages(store).at(INDEX)
    assert re.search(r'class="latest"><span class="badge (\w+)', page)[1] == "pass"
    assert page.count("<small>trial</small>") == 1


def test_only_the_pages_that_are_out_of_date_are_written_again(store):
    first, second = add(store, 1), add(store, 2)
    write_all(store)
    store.files.write(first, b"untouched")
    third = add(store, 3)
    write_all(store)
    assert store.files.read(first) == b"untouched"
    assert links(store.files.read(second).decode()) == {"prev": first, "next": third}


def test_a_page_made_afresh_has_the_later_decision_and_still_has_every_row(
    samples, store, tmp_path
):
    entry = samples.store(tmp_path, "lossy")
    write_all(store)
    run = store.reports.load(entry).run
    accepted = [AcceptedFinding.of(run.findings[0])]
    store.decisions.add(
        Decision(by="Ada", reason="Outage", decided="2026", digest=run.digest, findings=accepted)
    )
    write_all(store)
    page = store.files.read(entry.attachment_path(PAGE)).decode()
    assert "Accepted by Ada" in page
    assert "Where: 21 rows" in page
    assert 'href="offending-rows.csv"' in page
    assert store.reports.load(entry).run == replace(run, decisions=[])


@pytest.mark.parametrize(("checks", "is_whole"), [(1, True), (2, True), (3, False)])
def test_the_index_of_recent_checks_says_if_there_are_more(store, monkeypatch, checks, is_whole):
    monkeypatch.setattr("crossfoot.rendering.stored_pages.MOST_RECENT", 2)
    pages = [add(store, day + 1) for day in range(checks)]
    StoredPages(store).write_recent()
    index = unquote(store.files.read(INDEX).decode())
    assert (pages[-1] in index, pages[0] in index) == (True, is_whole)
    assert ("lists all" not in index) == is_whole
    write_all(store)
    StoredPages(store).write_recent()
    assert pages[0] in unquote(store.files.read(INDEX).decode())
