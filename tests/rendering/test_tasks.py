"""Runs that have tasks and metrics in place of hazards and grades."""

import re

import click
from msgspec.structs import replace

from crossfoot.rendering import html, markdown, text
from crossfoot.rendering.stored_pages import INDEX, StoredPages
from crossfoot.reports.model import CheckedFile, Report, Tables
from crossfoot.storage.store import Store
from support import sample_reports

TASKS = [f"quiz_subject_{n}" for n in range(57)]


def run(*findings, changed=None, **fields):
    """57 tasks and their group. `changed` holds other values for the last task."""
    metric = {"sut": "demo-model", "metric": "acc", "score": 0.5, "samples": 10, "issues": []}
    rows = [metric | {"benchmark": task, "headline": True} for task in TASKS]
    rows[-1] |= changed or {}
    rows.append(metric | {"benchmark": "quiz", "is_group": True, "score": 0.625, "samples": 570})
    files = [CheckedFile("samples", f"{task}.jsonl", "0" * 64) for task in TASKS]
    tables = Tables(metric=rows)
    return sample_reports.report(*findings, benchmarks=TASKS, tables=tables, files=files, **fields)


def test_57_healthy_tasks_fit_15_lines_and_the_group_leads():
    lines = click.unstyle(text.render(Report(runs=[run()]))).splitlines()
    assert len(lines) <= 15
    assert lines[0] == "demo-model on 57 tasks (quiz_subject_*)"
    scored = [line.split() for line in lines if " acc " in line]
    assert scored[0] == ["quiz", "acc", "0.6250"]


def test_every_format_gives_the_range_of_a_task_with_a_finding_however_far_down_it_is():
    changed = {"worst_score": 0.5, "best_score": 0.8, "issues": ["c"]}
    report = Report(runs=[run(sample_reports.finding("warning", "c"), changed=changed)])
    for module in text, markdown, html:
        assert re.search("quiz_subject_56.*0.5000 to 0.8000", module.render(report))


def test_a_score_beyond_0_to_1_is_given_but_not_drawn():
    page = html.render(Report(runs=[run(changed={"score": 21.9})]))
    assert "<b>21.90</b>" in page
    assert page.count('<svg class="track"') == 57


def test_the_index_has_one_section_for_all_the_tasks_and_names_the_one_that_moved(tmp_path):
    store = Store(str(tmp_path))
    store.reports.add(run())
    later = run(changed={"score": 0.2}, journal="later")
    store.reports.add(replace(later, started="2026-09-02T02:00:00+00:00"))
    page = StoredPages(store).at(INDEX)
    assert page.count("<section") == 1
    assert re.findall("<figcaption><b>(.*?)<", page)[:2] == ["Overall", "quiz_subject_56"]
