import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from crossfoot.alerts import job_messages
from crossfoot.errors import Refusal
from crossfoot.reports.model import Setting
from support.alerting import PAGERDUTY, Site, job, night, unnamed, with_findings
from support.sample_reports import finding

ERROR, RECOVERED, WARNING = "errors:ERROR", "errors:RECOVERED", "warnings:WARNING"
FAILED = "errors:CHECKER FAILED"
BAD, GOOD = night(1, a="error"), night(2, a="pass")
MENDED = night(1, a="pass")

# What is checked, what is heard, and how many incidents are then open.
STORIES = {
    "healthy": ([MENDED, GOOD, GOOD], [], 0),
    "checked again": ([BAD, BAD], [ERROR], 1),
    "moved": ([BAD, night(1, a="error", folder="moved")], [ERROR], 1),
    "changed": ([BAD, night(1, a="error", count=2)], [ERROR, ERROR], 1),
    "mended": ([BAD, MENDED, MENDED], [ERROR, RECOVERED], 0),
    "edited and restored": ([MENDED, BAD, MENDED, BAD], [ERROR, RECOVERED, ERROR], 1),
    "moved, edited and restored": (
        [night(1, a="pass", folder="first"), MENDED, BAD, MENDED],
        [ERROR, RECOVERED],
        0,
    ),
    "a copy from before the edit": ([MENDED, BAD, night(1, a="pass", folder="copy")], [ERROR], 1),
    "a copy from before the repair": (
        [BAD, MENDED, night(1, a="error", folder="copy")],
        [ERROR, RECOVERED],
        0,
    ),
    "a later pass": ([BAD, GOOD, GOOD, night(3, a="pass"), BAD], [ERROR, RECOVERED], 0),
    "another model's pass": ([BAD, night(2, b="pass")], [ERROR], 1),
    "another benchmark's pass": ([BAD, night(2, a="pass", tasks=["security"])], [ERROR], 1),
    "an older pass": ([night(3, a="error"), GOOD], [ERROR], 1),
    "an older failure": ([GOOD, BAD], [], 0),
    "a sampled pass": ([BAD, night(2, a="pass", sampled=True)], [ERROR], 1),
    "a sampled failure": ([night(1, a="error", sampled=True), GOOD], [ERROR, RECOVERED], 0),
    "a sample displaces no whole run": ([night(3, a="pass", sampled=True), BAD], [ERROR], 1),
    "a failed sample after a failure": (
        [BAD, night(2, a="error", sampled=True), night(3, a="pass")],
        [ERROR, ERROR, RECOVERED],
        0,
    ),
    "a second failure": ([BAD, night(2, a="error")], [ERROR, ERROR], 1),
    "error, warning, pass": (
        [BAD, night(2, a="warning"), night(3, a="pass")],
        [ERROR, WARNING, RECOVERED, "warnings:RECOVERED"],
        0,
    ),
    "one of two recovers": ([night(1, a="error", b="error"), GOOD], [ERROR, RECOVERED], 1),
    "both recover": (
        [night(1, a="error", b="error"), GOOD, night(3, b="pass")],
        [ERROR, RECOVERED, RECOVERED],
        0,
    ),
    "one was never blocked": ([night(1, a="pass", b="error"), GOOD], [ERROR], 1),
    "a warning holds no page open": (
        [night(1, a="error", b="warning"), GOOD],
        [ERROR, RECOVERED],
        0,
    ),
    "one recovers as another warns": (
        [BAD, night(2, a="pass", b="warning")],
        [ERROR, WARNING, "errors:WARNING"],
        0,
    ),
    "unrelated failures": ([BAD, night(2, b="error"), unnamed(3)], [ERROR] * 3, 3),
    "no model, copied and mended there": (
        [unnamed(1, folder="first"), unnamed(1), unnamed(1), MENDED],
        [ERROR, RECOVERED],
        0,
    ),
}


@pytest.mark.parametrize(("runs", "heard", "still_open"), STORIES.values(), ids=STORIES)
def test_only_what_is_new_is_told(site, runs, heard, still_open):
    site.check(*runs)
    assert site.heard == ", ".join(heard)
    assert len(site.open_incidents) == still_open


COLUMNS = {
    "two columns": {str(it): {"benchmark": "general", "where": {"seed": it}} for it in (0, 1)},
    "two repeats": {"mean": {"benchmark": "general", "repeats": 2}},
}
# The days that are checked, each with its verdict. Odd and even days have different seeds.
STORIES_IN_TURN = {
    "the other passes": ({1: "error", 2: "pass"}, [ERROR], 1),
    "the other was checked first": ({2: "pass", 1: "error"}, [ERROR], 1),
    "its own rerun passes": ({1: "error", 2: "pass", 3: "pass"}, [ERROR, RECOVERED], 0),
    "both fail": ({1: "error", 2: "error"}, [ERROR, ERROR], 2),
    "one of two recovers": ({1: "error", 2: "error", 3: "pass"}, [ERROR, ERROR, RECOVERED], 1),
    "one fails again": ({1: "error", 2: "pass", 3: "error", 4: "pass"}, [ERROR, ERROR], 1),
}


def in_turn(day, verdict):
    run, seed = night(day, a=verdict), Setting("seed", day % 2, "incidental", "seed")
    return replace(run, attempts=[replace(each, settings=[seed]) for each in run.attempts])


def release_of(monkeypatch, columns):
    monkeypatch.setenv("CROSSFOOT_RELEASES", json.dumps({"r": {"suts": ["a"], "columns": columns}}))


@pytest.mark.parametrize("columns", COLUMNS.values(), ids=COLUMNS)
@pytest.mark.parametrize(
    ("days", "heard", "still_open"), STORIES_IN_TURN.values(), ids=STORIES_IN_TURN
)
def test_a_problem_stays_open_while_a_release_shows_its_run(
    site, monkeypatch, columns, days, heard, still_open
):
    release_of(monkeypatch, columns)
    site.check(*(in_turn(day, verdict) for day, verdict in days.items()))
    assert site.heard == ", ".join(heard)
    assert len(site.open_incidents) == still_open


def test_accepting_an_earlier_repeat_ends_its_problem(site, monkeypatch):
    release_of(monkeypatch, COLUMNS["two repeats"])
    site.check(first := in_turn(1, "error"), in_turn(2, "pass"))
    site.accept(first)
    assert (site.heard, site.open_incidents) == (f"{ERROR}, {RECOVERED}", set())
    assert "Ada" in site.last


def test_a_second_failure_says_so_and_a_recovery_starts_the_count_again(site):
    site.check(BAD, night(1, a="error", count=2))
    assert "in a row" not in site.last
    site.check(night(2, a="error"))
    assert "This is the second time in a row" in site.last
    site.check(night(3, a="pass"), night(4, a="error"))
    assert "in a row" not in site.last


def test_a_run_of_many_tasks_sends_one_message_and_opens_one_incident(site):
    tasks = [f"mmlu_{number}" for number in range(57)]
    site.check(night(1, a="error", tasks=tasks))
    assert "Do not publish a on mmlu_0, mmlu_1, mmlu_2 and 54 more." in site.last
    site.check(night(2, a="pass", tasks=tasks))
    assert site.heard == f"{ERROR}, {RECOVERED}"
    assert [action for action, _ in site.events] == ["trigger", "resolve"]


def test_a_pager_whose_url_asks_only_for_triggers_gets_no_resolve(site):
    site.urls = {"error_urls": f"{PAGERDUTY}&action=trigger"}
    site.check(BAD, GOOD)
    assert [action for action, _ in site.events] == ["trigger"]


def test_racing_checks_send_one_message(site):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(site.check, [BAD] * 6))
    assert (site.heard, len(site.events)) == (ERROR, 1)


def test_notify_again_repeats_an_alert_even_of_a_replaced_run(site):
    site.check(BAD)
    site.check(BAD, again=True)
    site.check(GOOD)
    site.check(BAD, again=True)
    assert site.heard == f"{ERROR}, {ERROR}, {RECOVERED}, {ERROR}"
    assert not site.open_incidents


def test_a_trial_is_silent_unless_asked_and_changes_no_incident(site):
    site.check(BAD)
    incidents = site.open_incidents
    site.check(MENDED, night(2, a="error"), trial=True)
    site.check(MENDED, night(5, a="error"), trial=True, again=True)
    assert "This is a trial" in site.last
    assert site.open_incidents == incidents
    site.check(GOOD)
    assert site.heard == f"{ERROR}, {ERROR}, {RECOVERED}"


def test_an_alert_that_was_only_logged_is_sent_once_there_is_a_url(site):
    urls, site.urls = site.urls, {}
    assert "only logged" in site.check(BAD)
    site.urls = urls
    site.check(BAD)
    assert site.heard == ERROR


def test_an_acceptance_resolves_the_alert_for_those_bytes_only(site):
    site.check(BAD)
    site.accept(BAD)
    assert site.last.startswith("Crossfoot RECOVERED: a was accepted by Ada")
    assert not site.open_incidents
    site.check(BAD, night(1, a="error", folder="copy"))
    assert site.heard == f"{ERROR}, {RECOVERED}"
    site.check(replace(BAD, files=GOOD.files))
    assert site.heard == f"{ERROR}, {RECOVERED}, {ERROR}"


def test_the_alert_of_a_run_that_named_no_model_says_how_to_end_it(site):
    site.check(unnamed(1))
    assert "end this alert: `crossfoot accept /runs/journal-run-1.jsonl --by" in site.last


def test_a_pass_that_began_in_the_same_second_recovers_nothing(site):
    site.check(BAD, replace(night(1, a="pass", folder="other"), run_id="another"))
    assert site.heard == ERROR


def test_accepting_a_run_that_named_no_model_resolves_it(site):
    site.check(unnamed(1), job=job(1))
    site.accept(unnamed(1))
    assert (site.heard, site.open_incidents) == (f"{ERROR}, {RECOVERED}", set())


def test_empty_journals_are_different_runs_unless_one_is_a_copy(site):
    def empty(path):
        return replace(unnamed(1), journal=path, run_id=None, started=None)

    site.check(empty("/a/journal-1.jsonl"), empty("/copy/journal-1.jsonl"), job=job(1))
    site.check(empty("/a/journal-2.jsonl"), job=job(2))
    assert "second time" in site.last
    site.accept(empty("/a/journal-2.jsonl"))
    site.check(empty("/a/journal-2.jsonl"), empty("/a/journal-3.jsonl"))
    assert site.heard == f"{ERROR}, {ERROR}, {RECOVERED}, {ERROR}"


def test_accepting_a_replaced_run_resolves_nothing(site):
    site.check(BAD, night(2, a="error"))
    with pytest.raises(Refusal, match="replaced by a later attempt"):
        site.accept(BAD)
    assert (site.heard, len(site.open_incidents)) == (f"{ERROR}, {ERROR}", 1)


def test_an_acceptance_in_a_shell_with_no_urls_is_left_for_serve_to_send(site):
    site.check(BAD)
    urls, site.urls = site.urls, {}
    assert "no error URL is set" in site.accept(BAD).undelivered
    site.urls = urls
    site.notifier.deliver()
    assert (site.heard, site.open_incidents) == (f"{ERROR}, {RECOVERED}", set())


@pytest.mark.parametrize(
    ("before", "after", "heard"),
    [
        ([], MENDED, [FAILED, RECOVERED]),
        ([], BAD, [FAILED, ERROR]),
        ([BAD], BAD, [ERROR, FAILED, ERROR]),
    ],
)
def test_a_verdict_ends_a_failure_of_the_check(site, before, after, heard):
    for run in before:
        site.check(run)
    for _ in range(2):
        site.call("check_failed", BAD.journal, "It crashed.")
    site.check(after)
    assert site.heard == ", ".join(heard)
    assert len(site.open_incidents) == (after is BAD)


def test_a_jobs_model_keeps_one_incident_however_it_fails(site):
    site.check(unnamed(1), job=job(1, code=1))
    site.check(night(2, a="error"), job=job(2))
    assert "second time" in site.last
    site.job_failed(job(3, code=2))
    assert "third time" in site.last
    site.check(night(4, b="pass"), job=job(4, "b"))
    assert len(site.open_incidents) == 1
    site.check(night(5, a="pass"), job=job(5))
    assert site.heard == f"{ERROR}, {ERROR}, {ERROR}, {RECOVERED}"
    assert [action for action, _ in site.events] == ["trigger"] * 3 + ["resolve"]


def test_a_job_that_is_cut_short_and_its_run_are_one_failure(site):
    site.job_failed(job(1, code=9))
    site.check(BAD, job=job(1, code=9))
    assert "in a row" not in site.last
    assert len(site.open_incidents) == 1


def test_a_jobs_next_good_run_recovers_one_that_named_no_model(site):
    site.check(unnamed(1), job=job(1, code=1))
    site.check(GOOD, job=job(2))
    assert site.last.startswith("Crossfoot RECOVERED: a passes")
    site.check(unnamed(1, count=2), job=job(1, code=1))
    assert (site.heard, site.open_incidents) == (f"{ERROR}, {RECOVERED}", set())


def test_a_job_that_crashed_is_recovered_by_any_models_next_good_run(site):
    site.job_failed(replace(job(1, sut=None), stop="crash"))
    assert site.last.startswith("Crossfoot ERROR: job nightly did not finish")
    site.check(GOOD, job=job(2))
    assert (site.heard, site.open_incidents) == (f"{ERROR}, {RECOVERED}", set())


def test_a_digest_is_sent_once_and_pages_nobody(site):
    site.urls["warning_urls"] = site.urls["error_urls"]
    for _ in range(2):
        site.call("tell_once", "digest 1", job_messages.digest("nightly", "", [], {}))
    assert (site.heard, site.events) == ("errors:DIGEST", [])


def test_a_missed_job_is_told_once_until_it_starts(site):
    for day in 1, 2:
        due = datetime(2026, 9, day, 2, tzinfo=UTC)
        site.call("problem", "schedule", job_messages.missed("nightly", due))
    assert "It was due at 2026-09-01 02:00 UTC" in site.last
    site.call("works_again", "schedule")
    assert (site.heard, site.open_incidents) == (f"{ERROR}, {RECOVERED}", set())


def test_unrelated_failures_and_other_stores_have_incidents_of_their_own(site, tmp_path):
    for each in site, Site(tmp_path / "other", site.webhook):
        for subject in "serve", "read /a", "read /a", "read /b":
            each.call("failed", subject, "work")
    assert len(site.events) == len(site.open_incidents) == 6
    site.call("works_again", "read /a")
    assert len(site.open_incidents) == 5


def test_a_first_sweep_is_one_incident_that_ends_with_its_last_subject(site):
    runs = BAD, night(2, b="error"), night(3, c="pass")
    site.check(*runs, summed_up=True)
    for _ in range(2):
        site.call("first_sweep_done", "/runs", {run.journal: run.verdict for run in runs})
    assert "2 with errors, 1 passed." in site.last
    site.check(*runs, night(4, a="pass"))
    assert (site.heard, len(site.open_incidents)) == (f"{ERROR}, {RECOVERED}", 1)
    site.check(night(4, b="pass"))
    assert not site.open_incidents


def test_a_run_that_the_summary_has_yet_to_tell_of_alerts_when_checked_by_itself(site):
    site.check(BAD, summed_up=True)
    site.check(BAD)
    assert site.heard == ERROR


def test_a_first_sweep_of_healthy_runs_is_silent(site):
    site.call("first_sweep_done", "/runs", {GOOD.journal: "pass"})
    assert site.webhook.received == []


def test_a_waiver_ends_the_alert_and_its_expiry_raises_it_again(site):
    site.check(BAD, with_findings(BAD, finding("note")), BAD)
    assert site.heard == f"{ERROR}, {RECOVERED}, {ERROR}"


def test_damaged_incidents_are_reported_once_and_alerts_go_on(site):
    site.check(MENDED)
    (site.store / "incidents" / "open.json").write_text("{")
    site.check(night(2, a="error"), night(3, a="pass"))
    site.notifier.deliver()
    assert (site.heard, site.open_incidents) == (f"{ERROR}, {RECOVERED}, {FAILED}", set())
