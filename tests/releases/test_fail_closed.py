"""Ordinary mistakes, none of which may leave a doubtful score ready."""

import json
import os
import shutil
from datetime import UTC, date, datetime, timedelta
from itertools import permutations
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import pytest

from crossfoot import recording
from crossfoot.alerts import job_messages
from crossfoot.alerts.notifier import Notifier
from crossfoot.errors import CrossfootError
from crossfoot.reading.files import sha256
from crossfoot.releases.status import Status
from crossfoot.reports.context import JobRun
from crossfoot.schemas.inspect.logs import open_log
from crossfoot.settings import load_settings
from crossfoot.storage import reports
from crossfoot.storage.files import Files, StoreError
from crossfoot.storage.store import Store
from support.shared import ROOT

PLUGIN = '''
from crossfoot.checks import Evidence, check

@check
def ours(policy):
    """Nothing is wrong."""
    return Evidence(1, [])
'''
WRONG = {"wrong": ["add"]}


def today():
    """The present moment, as a number of the team's days."""
    return (datetime.now(UTC) - datetime(2026, 9, 1, 2, tzinfo=UTC)) / timedelta(days=1) + 1


def status(today=None):
    settings = load_settings()
    return Status(Store(settings.reports), settings, today)


def errors_of(team):
    """The options that accept every finding of the only row."""
    return [f"--check={each['check']}" for each in team.row()["findings"]]


def lax(team):
    """A policy under which the only row's findings are notes."""
    return json.dumps({each["check"]: "note" for each in team.row()["findings"]})


def job(day, sut="a", **fields):
    started = datetime(2026, 9, day, 1, tzinfo=UTC)
    return JobRun(job="nightly", sut=sut, started=started, ending="ended", **fields)


def die(job):
    settings = load_settings()
    recording.record_lost(store := Store(settings.reports), "Its job left no run.", job=job)
    Notifier(settings, store.files).job_problem(job, job_messages.turn_failed(job, []))


def set_clock(monkeypatch, hours):
    class Clock(datetime):
        @classmethod
        def now(cls, zone=None):
            return datetime.now(zone) + timedelta(hours=hours)

    monkeypatch.setattr(reports, "datetime", Clock)


# Order, time and policy


def test_a_sound_nightly_history_is_silent_and_ready(team):
    for day in 3, 1, 2, 5, 4, 6:
        team.nightly("a", day, 0.5 + day % 2 / 40)
        assert team.row()["state"] == "ready"
    assert (team.heard, team.row()["attempts"]) == ([], 6)


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_run_dated_a_year_ahead_hides_no_later_run(team, is_deleted):
    team.nightly("a", today() + 365)
    assert "dated after its own check" in team.row()["reason"]
    if is_deleted:
        team.stored_reports()[0].unlink()
    team.nightly("a", today() + 0.005, **WRONG)
    assert (team.row()["state"], team.heard) == ("blocked", ["WARNING", "ERROR"])


def test_a_run_dated_ahead_hides_no_later_loss(team):
    team.accept(team.nightly("a", today() + 365))
    half_copy(run := team.evaluate("a", today()))
    team.check(run)
    assert team.row()["state"] == "review"


def test_a_fault_that_a_misdated_run_outranks_is_still_told(team):
    team.accept(team.nightly("a", today() + 365))
    team.nightly("a", 1, **WRONG)
    assert team.heard[-1] == "ERROR"


def test_a_slow_clock_does_not_rank_a_new_run_before_an_old_one(team, monkeypatch):
    team.nightly("a", today() - 0.01)
    set_clock(monkeypatch, -1)
    team.nightly("a", today() - 0.001, **WRONG)
    assert team.row()["state"] == "blocked"


def test_a_fast_clock_does_not_make_a_check_outrank_a_later_one(team, monkeypatch):
    set_clock(monkeypatch, 1)
    team.nightly("a", 1)
    set_clock(monkeypatch, 0)
    team.nightly("a", 1, **WRONG)
    assert team.row()["state"] == "blocked"


@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_check_under_a_policy_of_ones_own_recovers_nothing(team, monkeypatch, elsewhere):
    team.configure("policy.thresholds.lost_share = 0.02")
    run = team.nightly("a", 1, **WRONG)
    severities = lax(team)
    with monkeypatch.context() as patch:
        patch.setenv("CROSSFOOT_POLICY__SEVERITY", severities)
        if elsewhere:
            patch.setenv("CROSSFOOT_REPORTS", load_settings().reports)
            patch.chdir(run.parent)
        assert team.check(run).verdict == "pass"
    assert (team.row()["state"], team.heard) == ("blocked", ["ERROR"])


def test_an_earlier_decision_does_not_let_such_a_check_recover_a_run(team, monkeypatch):
    team.accept(run := team.night("a", "warm-cache", "dropped-item"))
    monkeypatch.setenv("CROSSFOOT_POLICY__SEVERITY", lax(team))
    team.check(run)
    assert (team.board()["ready"], team.heard) == (True, ["ERROR"])


def test_a_change_of_the_policy_file_recovers_a_run_and_says_so(team):
    run = team.nightly("a", 1, **WRONG)
    team.configure(f"policy.severity = {lax(team).replace(':', ' =')}")
    assert "another policy" in team.row()["reason"]
    team.check(run)
    assert (team.row()["state"], team.heard) == ("ready", ["ERROR", "RECOVERED"])
    assert "policy that is now in force" in team.alerts()[-1].body()


def test_serve_recovers_a_run_under_a_policy_that_variables_give(team, monkeypatch):
    run = team.nightly("a", 1, **WRONG)
    monkeypatch.setenv("CROSSFOOT_POLICY__SEVERITY", lax(team))
    team.check(run)
    recording.settle(status().store, load_settings())
    assert team.heard == ["ERROR", "RECOVERED"]


@pytest.mark.parametrize("change", ["policy.thresholds.lost_share = 0", "plugins = ['ours.py']"])
def test_a_check_under_another_policy_counts_for_nothing_until_it_is_repeated(team, change):
    old, new = team.nightly("a", 1), team.nightly("a", 2)
    (team.folder / "ours.py").write_text(PLUGIN)
    team.configure(change)
    assert (team.row()["state"], team.refusal(new)[:18]) == ("review", "waiting for review")
    assert status().to_check_again() == [str(new)]
    assert [bool(status().dealt_with(str(it), [sha256(str(it))])) for it in (old, new)] == [1, 0]
    team.check(new)
    assert (team.row()["state"], status().to_check_again(), team.heard) == ("ready", [], [])


def test_a_waiver_counts_until_the_end_of_its_last_day(team):
    team.configure("policy.waivers = [{sut='a', reason='x', max_rows=9, expires=2999-01-01}]")
    team.nightly("a", 1, **WRONG)
    assert status(date(2999, 1, 1)).board().ready
    assert "expired on 2999-01-01" in status(date(2999, 1, 2)).board().rows[0].reason


@pytest.mark.parametrize("order", list(permutations(range(4)))[::5])
def test_a_jump_waits_for_a_decision_in_any_order_and_on_later_nights(team, order):
    runs = [
        team.evaluate("a", 1, 0.5),
        team.evaluate("a", 2, 0.9, limit=10),
        team.evaluate("a", 3, 0.95),
        team.evaluate("a", 4, 0.95),
    ]
    for at in order:
        team.check(runs[at])
    assert [each["check"] for each in team.row()["findings"]] == ["scores-steady"]
    assert ("WARNING" in team.heard, "RECOVERED" in team.heard) == (True, False)
    assert team.accept(runs[3]).stdout.endswith("The run is ready.\n")
    team.nightly("a", 5, 0.95)
    assert (team.row()["reason"], team.heard[-1], team.incidents) == (
        "It passed.",
        "RECOVERED",
        set(),
    )


def test_a_jump_outlasts_a_change_of_policy_and_the_loss_of_the_earlier_report(team):
    team.nightly("a", 1, 0.5)
    run = team.nightly("a", 2, 0.95)
    team.stored_reports()[0].unlink()
    team.configure("policy.thresholds.lost_share = 0")
    team.check(run)
    assert [each["check"] for each in team.row()["findings"]] == ["scores-steady"]


# Missing evidence


@pytest.mark.parametrize("way_out", ["a later attempt", "a decision"])
def test_a_job_that_left_no_run_holds_back_its_own_model(team, way_out):
    team.check(team.evaluate("a", 1), job=job(1, succeeded=True))
    team.nightly("b", 1)
    die(job(2))
    assert team.states() == {"a": "review", "b": "ready"}
    assert [row.state for row in status().of_job("nightly", "a")] == ["review"]
    if way_out == "a decision":
        assert team.accept(team.board()["rows"][0]["target"]).exit_code == 0
        assert "A later attempt was lost. Accepted by Ada" in team.board()["rows"][0]["reason"]
    else:
        team.check(team.evaluate("a", 3), job=job(3, succeeded=True))
    assert (team.board()["ready"], team.heard, team.incidents) == (
        True,
        ["ERROR", "RECOVERED"],
        set(),
    )


def test_a_job_of_samples_or_of_a_new_model_holds_nothing_back(team):
    team.nightly("a", 1)
    team.check(team.evaluate("a", 2, limit=10), job=job(2, succeeded=True))
    die(job(3))
    die(job(3, "new"))
    assert team.board()["ready"]


def test_a_jobs_sample_does_not_make_up_for_its_lost_run(team):
    team.check(team.evaluate("a", 1), job=job(1, succeeded=True))
    die(job(2))
    team.check(team.evaluate("a", 3, limit=10), job=job(3, succeeded=True))
    assert (team.row()["state"], team.heard) == ("review", ["ERROR"])


def half_copy(run):
    whole = run.read_bytes()
    run.write_bytes(whole[:50])
    return whole


@pytest.mark.parametrize("way_out", ["the rest arrives", "a copy", "a later attempt", "a decision"])
def test_half_copied_results_hold_back_the_model_of_their_folder(team, way_out):
    team.nightly("a", 1), team.nightly("b", 1)
    whole = half_copy(run := team.evaluate("a", 2))
    team.check(run)
    assert team.states() == {"a": "review", "b": "ready"}
    if way_out == "the rest arrives":
        run.write_bytes(whole)
        team.check(run)
    elif way_out == "a copy":
        team.nightly("a", 2, folder="copy")
    elif way_out == "a later attempt":
        team.nightly("a", 3)
    else:
        team.accept(run)
    assert (team.board()["ready"], team.heard, team.incidents) == (
        True,
        ["ERROR", "RECOVERED"],
        set(),
    )


def test_refused_files_that_tell_nothing_hold_back_their_harness(team):
    team.nightly("a", 1), team.nightly("b", 1), team.night("c")
    half_copy(run := team.evaluate("a", 2, folder="inbox"))
    team.check(run)
    assert team.states() == {"a": "review", "b": "review", "c": "ready"}


@pytest.mark.parametrize("broken", [["write"], ["write", "claim"]], ids=["full", "read-only"])
def test_a_check_that_the_store_could_not_take_is_not_forgotten(team, monkeypatch, broken):
    team.nightly("a", 1)
    run, settings = team.evaluate("a", 2), load_settings()

    def refuse(method):
        def refusing(files, *arguments):
            if files.address("").startswith(settings.reports):
                raise StoreError("It is full.")
            return method(files, *arguments)

        return refusing

    with monkeypatch.context() as patch:
        for name in broken:
            patch.setattr(Files, name, refuse(getattr(Files, name)))
        with pytest.raises(CrossfootError):
            team.check(run)
        recording.check_failed(Store(settings.reports), settings, str(run), "It is full.")
        if broken == ["write"]:  # another machine sees it too
            shutil.rmtree(team.folder / "cache")
        assert team.row()["state"] == "review"
    team.check(run)
    assert team.row()["state"] == "ready"


@pytest.mark.parametrize("also", [None, "checks"], ids=["with its summary", "without"])
@pytest.mark.parametrize("damage", [lambda it: it.unlink(), lambda it: it.write_text("{")])
def test_a_lost_report_does_not_bring_an_earlier_pass_back(team, damage, also):
    team.nightly("a", 1)
    run = team.nightly("a", 2, **WRONG)
    damage(team.stored_reports()[-1])
    if also:
        shutil.rmtree(team.folder / ".crossfoot/reports" / also)
    assert (team.row()["state"], "gone from the store" in team.row()["reason"]) == ("review", True)
    team.check(run)
    assert team.row()["state"] == "blocked"


def test_the_loss_of_a_report_can_be_accepted_and_old_reports_can_be_deleted(team):
    for day in 1, 2, 3:
        team.nightly("a", day)
    first, _, last = team.stored_reports()
    first.unlink()
    assert team.board()["ready"]
    last.unlink()
    assert team.accept(team.row()["target"]).exit_code == 0
    assert (team.row()["state"], team.row()["started"][:10]) == ("ready", "2026-09-02")


@pytest.mark.parametrize("also", ["", "an edit", "a new policy"])
def test_a_wrong_score_stays_wrong_without_its_samples(team, also):
    run = team.nightly("a", 1, **WRONG)
    errors = errors_of(team)
    next(run.parent.glob("samples_*")).unlink()
    if also == "an edit":
        run.write_text(run.read_text() + "\n")
    if also == "a new policy":
        team.configure("policy.thresholds.lost_share = 0")
    assert team.check(run).verdict == "warning"
    team.accept(run)
    assert (team.row()["state"], team.refusal(run)[:7]) == ("blocked", "blocked")
    assert "RECOVERED" not in team.heard
    assert team.accept(team.row()["target"], *errors).exit_code == 0


def test_a_task_that_is_run_again_alone_stays_in_its_group(team):
    team.release(suts=["a"], benchmarks=["all"])
    team.nightly("a", 1, tasks=["add", "sub"], **WRONG)
    team.nightly("a", 2, **WRONG)
    assert [row[1:3] for row in team.verdicts("--release", "r")] == [
        ("add", "blocked"),
        ("sub", "ready"),
    ]


def test_a_killed_run_is_never_ready_though_accepting_it_ends_its_incident(team):
    run = team.night("a", "killed")
    done = team.accept(run, *errors_of(team))
    assert "The run is still waiting for review: It did not finish" in done.stdout
    assert (team.row()["state"], team.incidents) == ("review", set())
    assert not team.alerts()[-1].audiences
    team.night("a")
    assert team.alerts()[-1].audiences == ["error"]


@pytest.mark.parametrize("other", [{"revision": "step2"}, {"task": {"num_fewshot": 5}}])
def test_another_checkpoint_or_variant_recovers_nothing(team, other):
    team.release(suts=["a"])
    team.nightly("a", 1, **WRONG)
    team.nightly("a", 2, **other)
    rows = team.board()["rows"]
    assert rows[0]["state"] == team.row("--release", "r")["state"] == "blocked"
    assert (len({row["variant"] for row in rows}), "RECOVERED" in team.heard) == (2, False)


# Doors that disagree


def test_a_rerun_of_one_task_leaves_the_release_fit_to_export(team):
    team.release(suts=["a"], benchmarks=["add", "sub"])
    both, one = team.nightly("a", 1, tasks=["add", "sub"]), team.nightly("a", 2)
    assert team("status", "--release", "r", "--export", "out").exit_code == 0
    assert (team.refusal(both), team.refusal(one)) == (None, None)


def test_a_file_that_holds_a_blocked_score_is_refused_though_that_task_was_mended(team):
    both = team.nightly("a", 1, tasks=["add", "sub"], **WRONG)
    team.nightly("a", 2)
    assert (team.board()["ready"], team.refusal(both)[:8]) == (True, "replaced")


def test_a_second_acceptance_does_not_replace_the_first(team):
    run = team.night("a", "warm-cache")
    team.accept(run)
    team("accept", run, "--by", "Ben", "--reason", "Me too")
    assert team.row()["reason"].startswith("Accepted by Ada")
    assert [each["by"] for each in team.row()["decisions"]] == ["Ada", "Ben"]


def test_no_decision_is_recorded_for_a_replaced_attempt(team):
    run = team.night("a", "warm-cache")
    team.night("a")
    done = team.accept(run)
    assert (done.exit_code, "replaced by a later attempt" in done.stderr) == (1, True)
    assert not status().decisions


@pytest.mark.parametrize("by", ["path", "folder", "report", "url"])
def test_a_run_that_is_gone_is_accepted_from_the_store(team, by):
    run = team.nightly("a", 1, **WRONG)
    shutil.rmtree(run.parent)
    page = team.row()["report"]
    url = f"http://127.0.0.1:4200/reports/{page.replace('+', '%2B')}"
    target = {"path": run, "folder": run.parent, "report": page, "url": url}[by]
    assert team.accept(target, *errors_of(team)).exit_code == 0
    assert (team.row()["state"], team.incidents) == ("ready", set())


def test_runs_at_one_path_are_two_and_a_moved_run_is_one(team):
    for day in 1, 2:
        run = team.evaluate("a", day)
        team.check(run.rename(team.folder / "results.json"))
    team.check((team.folder / "results.json").rename(team.folder / "moved.json"))
    assert len(status().runs()) == team.row()["attempts"] == 2


def test_of_copies_that_differ_the_worse_counts_in_any_order(team):
    good, bad = team.evaluate("a", 1), team.evaluate("a", 1, folder="copy", **WRONG)
    for order in (good, bad), (bad, good):
        shutil.rmtree(team.folder / ".crossfoot", ignore_errors=True)
        for run in order:
            team.check(run)
        assert (team.row()["state"], team.row()["journal"]) == ("blocked", str(bad))
    team.nightly("a", 1, folder="copy")
    assert team.row()["state"] == "ready"


def test_a_half_copied_file_with_an_early_date_ranks_by_its_name(team):
    team.nightly("a", 1)
    half_copy(run := team.evaluate("a", 2))
    os.utime(run, (1, 1))
    team.check(run)
    assert team.row()["state"] == "review"


def test_an_empty_journal_holds_back_no_other_harness(team):
    team.nightly("a", 1), team.night("c")
    (empty := team.folder / "journal-run-20260909-020000-000000.jsonl.zst").touch()
    team.check(empty)
    assert team.states() == {"a": "ready", "c": "review"}


def test_a_team_with_no_settings_file_follows_the_variables_of_its_new_runs(team, monkeypatch):
    (team.folder / "crossfoot.toml").unlink()
    run = team.nightly("a", 1, **WRONG)
    monkeypatch.setenv("CROSSFOOT_POLICY__SEVERITY", lax(team))
    team.check(run)
    team("index")
    assert team.heard == ["ERROR"]
    assert "Everything is ready" not in (team.folder / ".crossfoot/reports/index.html").read_text()
    team.nightly("a", 2)
    assert (team.row()["state"], team.heard) == ("ready", ["ERROR", "RECOVERED"])


def test_a_fast_clock_does_not_hide_that_a_file_was_then_cut_off(team, monkeypatch):
    set_clock(monkeypatch, 1)
    run = team.nightly("a", 1)
    set_clock(monkeypatch, 0)
    half_copy(run)
    team.check(run)
    assert team.row()["state"] == "review"


def test_a_file_that_no_harness_knows_holds_back_those_that_it_could_be_of(team):
    team.nightly("a", 1), team.night("c")
    (unknown := team.folder / "upload.json").write_text('{"resu')
    team.check(unknown)
    assert team.states() == {"a": "review", "c": "ready"}


@pytest.mark.parametrize("form", ["zstd", "deflate", "stored", "json"])
def test_a_cut_off_inspect_log_holds_back_only_its_own_model(team, form):
    shutil.copytree(ROOT / "examples/release/runs/inspect", "logs")
    logs = sorted(Path("logs").iterdir())
    for log in logs:
        team.check(log)
    content, name = logs[0].read_bytes(), "logs/copy.eval"
    if form != "zstd":
        with open(logs[0], "rb") as file, open_log(file) as log:
            content = json.dumps(log.header | {"samples": [{}] * 9_000}).encode()
    if form in ("deflate", "stored"):
        with ZipFile(name, "w", ZIP_DEFLATED if form == "deflate" else ZIP_STORED) as packed:
            packed.writestr("_journal/start.json", content)
        content = Path(name).read_bytes()
    Path(name).write_bytes(content[:-100])
    team.check(name)
    assert team.states() == {"demo/small": "review", "demo/medium": "ready", "demo/large": "ready"}
    assert team.accept(name).exit_code == 0
    assert team.board()["ready"]
