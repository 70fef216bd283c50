import pytest

from crossfoot.alerts.compose import about_backlog, about_failure, about_run
from crossfoot.alerts.message import inert
from crossfoot.reports.model import CheckResult, Example
from support.sample_reports import finding, report


def test_an_alert_says_what_where_and_whether_it_matters():
    findings = [finding("warning", "few-items-lost"), finding(count=4, grade_at_stake=True)]
    alert = about_run(report(*findings, finding("note", "sampled")), "http://ui/runs/1")
    assert alert.title == "Crossfoot ERROR: demo-model, run-1"
    assert alert.body().splitlines() == [
        "Do not publish these numbers. A grade is at stake.",
        "Benchmark: general-1.1",
        "SUT: demo-model",
        "- error, item-answered-once: 4 items vanished.",
        "- warning, few-items-lost: 1 items vanished.",
        "Journal: /runs/journals/journal-run-1.jsonl.zst",
        "http://ui/runs/1",
    ]


@pytest.mark.parametrize(
    ("stakes", "sentence"),
    [([False], "No grade is at stake."), ([False, None], "The effect on grades is not known.")],
)
def test_grades_are_called_safe_only_if_every_cause_says_so(stakes, sentence):
    alert = about_run(report(*(finding(grade_at_stake=each) for each in stakes)))
    assert alert.lines[0].endswith(sentence)


def test_only_the_top_causes_are_listed():
    alert = about_run(report(*(finding(check=f"check-{n}") for n in range(8))))
    assert "check-2" in alert.body()
    assert "check-3" not in alert.body()
    assert "and 5 more" in alert.body()


def test_a_crashed_check_is_a_failure_of_the_checker():
    crashed = [CheckResult("grade-follows-score", "crashed", 0)]
    alert = about_run(report(finding(), checks=crashed))
    assert alert.title.startswith("Crossfoot CHECKER FAILED")
    assert "grade-follows-score" in alert.lines[0]


def test_a_signature_follows_the_facts_and_not_the_wording():
    def signature(*findings):
        return about_run(report(*findings)).signature

    usual = signature(finding())
    assert signature(finding(message="Reworded."), finding("note", "sampled")) == usual
    assert signature(finding(count=2)) != usual
    assert signature(finding(examples=[Example(prompt_id="p2", line=9)])) != usual


def test_a_short_channel_keeps_the_link():
    body = about_failure("subject", "check", "x" * 300, link="http://ui/1").body(100)
    assert len(body) == 100
    assert body.endswith("…\nhttp://ui/1")


def test_a_backlog_lists_its_worst_runs_first():
    alert = about_backlog("/r", {"/r/a": "pass", "/r/b": "warning", "/r/c": None, "/r/d": "error"})
    assert alert.audience == "error"
    assert alert.lines[0] == "1 with errors, 1 not checked, 1 with warnings, 1 passed."
    assert alert.lines[2:] == ["- with errors: d", "- not checked: c", "- with warnings: b"]


def test_a_backlog_with_an_unchecked_run_is_an_error():
    assert about_backlog("/r", {"/r/a": "pass", "/r/b": None}).level == "error"


@pytest.mark.parametrize(
    "active", ["@", "<", ">", "&", "*", "`", "~", "[", "|", "_b_", "https:", "www.", "\n", "\ud800"]
)
def test_what_a_channel_would_act_on_is_made_inert(active):
    assert active not in inert(f"a {active} z")


def test_ordinary_ids_are_left_as_they_are():
    text = "general_purpose_ai_chat_benchmark-1.1-en_us, s3://runs/journal.jsonl.zst (line 8,112)"
    assert inert(text) == text
