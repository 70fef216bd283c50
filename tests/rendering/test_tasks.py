"""Runs that have tasks and metrics in place of hazards and grades."""

import re

import click
import pytest
from msgspec.structs import replace

from crossfoot.rendering import html, junit, markdown, text
from crossfoot.rendering.figures import score_figures
from crossfoot.reports.model import (
    Attempt,
    CheckedFile,
    CheckResult,
    Example,
    Progress,
    Report,
    Tables,
    Waived,
)
from support import sample_reports

RENDERERS = text.render, markdown.render, html.render, junit.render
TASKS = [f"quiz_subject_{n}" for n in range(57)]


def run(*findings, changed=None, **fields):
    """57 tasks and their group. `changed` holds other values for the last task."""
    metric = {"sut": "demo-model", "metric": "acc", "score": 0.5, "samples": 10, "issues": []}
    metric["recomputed_score"] = 0.5
    rows = [metric | {"benchmark": task, "headline": True} for task in TASKS]
    rows[-1] |= changed or {}
    rows.append(metric | {"benchmark": "quiz", "is_group": True, "score": 0.625, "samples": 570})
    files = [CheckedFile("samples", f"{task}.jsonl", "0" * 64) for task in TASKS]
    own = {
        "harness": "lm-eval",
        "benchmarks": TASKS,
        "tables": Tables(metric=rows),
        "files": files,
        "attempts": [Attempt(sut="demo-model", benchmark=task, items=10) for task in TASKS],
    }
    return sample_reports.report(*findings, **own | fields)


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


@pytest.mark.parametrize(
    ("metric", "score", "axis"),
    [
        ("word_perplexity", 21.9, (0, 30)),
        ("bleu", 0.85, (0, 0.9)),
        ("percent_right", 64.0, (0, 70)),
        ("mcc", -0.25, (-0.3, 0.1)),
    ],
)
def test_a_metric_that_is_no_share_is_drawn_on_an_axis_of_its_own(metric, score, axis):
    changed = {"metric": metric, "score": score, "recomputed_score": score}
    shares, other = score_figures(run(changed=changed))
    assert (len(shares.scores), shares.axis) == (57, (0, 1))
    assert (other.subject, other.axis) == (metric, pytest.approx(axis))


def test_a_group_has_an_interval_like_its_tasks():
    report = run()
    report.tables.metric[-1]["stderr"] = 0.05
    assert score_figures(report)[0].scores[0].interval == pytest.approx((0.527, 0.723))


def test_every_task_that_a_finding_is_about_is_marked():
    report = Report(runs=[run(sample_reports.finding("warning", "c"))])
    marked = [TASKS[at] for at in (9, 20, 33, 41, 50, 55)]
    for row in report.runs[0].tables.metric:
        row["issues"] = ["c"] if row["benchmark"] in marked else []
    shown = click.unstyle(text.render(report))
    assert re.findall(r"(\w+) +acc +0.5000 +\[1\]", shown) == marked
    assert re.findall(r'marked">\s*<div class="subject"><span>(\w+)', html.render(report)) == marked
    assert re.findall(r"\| (quiz\w+) .* \| 1 \|", markdown.render(report)) == marked


@pytest.mark.parametrize("render", RENDERERS)
def test_users_of_other_harnesses_never_read_modelbenchs_words(render):
    where = [Example("demo-model", TASKS[0], "7", 3, annotator="judge")] * 2
    found = sample_reports.finding(count=2, examples=where)
    checks = [CheckResult(name, "passed", 1, family="journal") for name in "ab"]
    faulty = run(found, journal="results.json", checks=checks)
    for runs in [faulty], [faulty, run(journal="other.json")]:
        shown = re.sub(r"(?s)<style>.*</style>|<[^>]*>", " ", render(Report(runs=runs)))
        assert not re.findall(r"(?i)\b(?:sut|journal|annotator|prompt|test)\b", shown)


def _sampled(report):
    one = replace(report.attempts[0], sampled=True, items=1)
    return replace(report, attempts=[one])


def _not_recomputed(report):
    rows = [row | {"recomputed_score": None} for row in report.tables.metric]
    return replace(report, tables=Tables(metric=rows))


@pytest.mark.parametrize("render", RENDERERS)
@pytest.mark.parametrize(
    ("report", "said"),
    [
        (run(), "The numbers add up. They can be published."),
        (_sampled(run()), "only a sample of 1 item"),
        (_not_recomputed(run()), "No score could be recomputed."),
        (_not_recomputed(run(sample_reports.finding("warning"))), "No score could be recomputed."),
        (run(changed={"recomputed_score": None}), "1 of 57 scores could not be recomputed."),
        (run(running=True, finished=False, progress=Progress(120, 600)), "with 120 of 600 answers"),
        (run(running=True, finished=True), "has ended, so check it again without"),
        (run(attempts=[Attempt(sut="m", benchmark="b", predictions_only=True)]), "no score"),
        (run(sample_reports.finding("note", "values-recomputed")), "trust. They can be published"),
        (run(trial=True), "A trial cannot be published."),
    ],
)
def test_only_a_full_pass_says_that_it_can_be_published(render, report, said):
    shown = render(Report(runs=[report]))
    assert said in shown
    assert ("can be published" in shown) == ("can be published" in said)
    assert ("add up" in shown) <= ("recomputed" not in said and not report.running)


@pytest.mark.parametrize("render", RENDERERS)
def test_a_pass_that_rests_on_the_policy_says_so(render):
    waived = sample_reports.finding("note", waived=Waived("Known", "2030-01-01"))
    lowered = run(sample_reports.finding("note", "c"), policy={"severity": {"c": "note"}})
    for report in run(waived), lowered:
        assert "Apart from 1 finding that the policy allows" in render(Report(runs=[report]))


def test_the_terminal_shows_a_table_only_if_it_adds_to_the_scores():
    report = run(sample_reports.finding("warning", "c"), changed={"issues": ["c"]})
    answers = {"sut": "demo-model", "benchmark": TASKS[-1], "items": 10, "issues": ["c"]}
    report.tables.answer.append(answers)
    assert " table: " not in text.render(Report(runs=[report]))
    answers["blank"] = 3
    other = {"metric": "f1", "headline": False, "recomputed_score": 0.25}
    report.tables.metric.append(report.tables.metric[-2] | other)
    shown = click.unstyle(text.render(Report(runs=[report])))
    assert re.search(r"(?s)Metric table: .* f1 .* 0.2500 .*Answer table: .* Blank", shown)


def test_runs_under_way_have_not_passed():
    for runs in [run(running=True)], [run(running=True), run()]:
        assert click.unstyle(text.render(Report(runs=runs))).splitlines()[-1][:9] == "UNDER WAY"
        assert "<title>Under way" in html.render(Report(runs=runs))
