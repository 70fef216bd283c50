"""The edges of the rules for a state, on small reports that are made by hand."""

import os
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from crossfoot.history.drift import MISDATED
from crossfoot.releases.accept import decide
from crossfoot.releases.lost import REPORT_GONE
from crossfoot.releases.status import Status
from crossfoot.releases.table import measured_cells, release_table
from crossfoot.releases.verify import verify_file
from crossfoot.reports.board import Running
from crossfoot.reports.model import (
    CheckResult,
    Decision,
    MetricValue,
    Setting,
)
from crossfoot.settings import Settings
from crossfoot.storage.files import Files
from crossfoot.storage.names import sortable
from crossfoot.storage.summaries import Circumstances
from support.lab import (
    CRASHED,
    ERROR,
    OTHER_POLICY,
    PLAIN,
    WARNING,
    Lab,
    at,
    attempt,
    path,
    protocol,
)
from support.sample_reports import finding


def check(*findings, **fields):
    return findings, fields


# The checks of one run, in order, and the state that they leave.
CHECKS = {
    "mended in place": ([check(ERROR, files="mx"), check(files="my")], "ready"),
    "broken in place": ([check(files="my"), check(ERROR, files="mx")], "blocked"),
    "mended with a file fewer": ([check(ERROR, files="mxy"), check(files="mz")], "blocked"),
    "mended after a move": (
        [check(ERROR), check(ERROR, folder="new"), check(files="n", folder="new")],
        "ready",
    ),
    "two copies swapped": (
        [check(ERROR), check(files="n", folder="b"), check(files="n"), check(ERROR, folder="b")],
        "blocked",
    ),
    "a file arrived": ([check(ERROR), check(files="ms")], "ready"),
    "a file left": ([check(files="ms"), check(ERROR)], "ready"),
    "a crash proves nothing": ([check(files="ms", checks=CRASHED), check(ERROR)], "blocked"),
    "a crash, and then none": ([check(checks=CRASHED), check()], "ready"),
    "an unfinished copy": ([check(), check(ERROR, files="h", folder="b", finished=False)], "ready"),
    "cut off in place": ([check(), check(ERROR, files="h", finished=False)], "blocked"),
    "scored again": (
        [
            check(attempts=[attempt(scored_at=2)], files="n", folder="b"),
            check(ERROR, attempts=[attempt(scored_at=1)]),
        ],
        "ready",
    ),
    "never scored": (
        [check(attempts=[attempt(scored_at=2)], files="n", folder="b"), check(ERROR)],
        "blocked",
    ),
    "an old policy's error": ([check(ERROR, policy=OTHER_POLICY), check()], "ready"),
    "the same, with more files": (
        [check(ERROR, files="ms", policy=OTHER_POLICY), check()],
        "blocked",
    ),
    "the same, of another file": (
        [check(ERROR, files="ns", policy=OTHER_POLICY), check()],
        "ready",
    ),
    "the same, since mended": (
        [
            check(ERROR, files="ms", policy=OTHER_POLICY),
            check(files="mt", policy=OTHER_POLICY),
            check(),
        ],
        "ready",
    ),
    "an old policy's warning": (
        [check(WARNING, files="ms", policy=OTHER_POLICY), check()],
        "ready",
    ),
    "no digests": ([check(files="")], "review"),
    "no digests, and then some": ([check(ERROR, files="", folder="old"), check()], "ready"),
    "no digests, twice": ([check(files=""), check(ERROR, files="")], "blocked"),
    "no digests, and then an old policy": (
        [check(ERROR, files=""), check(policy=OTHER_POLICY)],
        "review",
    ),
    "an old policy, twice": ([check(policy=OTHER_POLICY), check(policy=OTHER_POLICY)], "review"),
    "an old policy's error, and two copies": (
        [check(ERROR, files="ms", policy=OTHER_POLICY), check(), check(files="z", folder="b")],
        "blocked",
    ),
    "unfinished": ([check(finished=False)], "review"),
    "no score": ([check(attempts=[attempt(score=None)])], "review"),
    "only predictions": ([check(attempts=[attempt(predictions_only=True)])], "review"),
    "only a sample": ([check(attempts=[attempt(sampled=True)])], "review"),
    "a crash with no finding": ([check(checks=CRASHED)], "blocked"),
}


@pytest.mark.parametrize(("checks", "state"), CHECKS.values(), ids=CHECKS)
def test_the_checks_of_one_run_leave_one_state(lab, checks, state):
    for findings, fields in checks:
        lab.add(1, *findings, **fields)
    assert lab.states() == state


def test_a_check_whose_report_is_gone_gives_way_to_one_that_has_its_own(lab):
    lab.add(1)
    lab.delete(lab.add(1))
    assert lab.states() == "ready"


@pytest.mark.parametrize(
    ("earlier", "later", "day"),
    [
        ({}, {"sampled": True}, "01"),
        ({"sampled": True}, {"predictions_only": True}, "01"),
        ({"sampled": True}, {"sampled": True}, "02"),
        ({}, {"score": None}, "02"),
    ],
)
def test_what_a_later_attempt_displaces(lab, earlier, later, day):
    lab.add(1, attempts=[attempt(**earlier)]), lab.add(2, attempts=[attempt(**later)])
    assert lab.rows()[0].started[8:10] == day


@pytest.mark.parametrize(
    ("fields", "findings", "state"),
    [
        ({}, [], "review"),
        ({}, [WARNING], "ready"),
        ({"checks": CRASHED}, [], "ready"),
        ({"finished": False}, [], "ready"),
        ({"attempts": [attempt(sampled=True)]}, [], "ready"),
    ],
)
def test_only_a_sound_attempt_is_compared_with(lab, fields, findings, state):
    lab.add(1, *findings, **fields)
    lab.add(2, attempts=[attempt(settings=[*PLAIN, Setting("temperature", 1, "protocol")])])
    assert lab.states() == state


@pytest.mark.parametrize(
    ("later", "state"),
    [
        (WARNING, "ready"),
        (replace(WARNING, count=2), "review"),
        (finding("error", "odd"), "blocked"),
    ],
)
def test_a_decision_covers_the_same_finding_only(lab, later, state):
    lab.accept(lab.add(1, WARNING), WARNING)
    lab.add(1, later)
    assert lab.states() == state


def test_only_open_findings_or_a_loss_can_be_accepted(lab):
    for day, sut, findings, checks in (
        (1, "a", [], []),
        (2, "b", [ERROR], []),
        (3, "c", [ERROR], CRASHED),
    ):
        lab.add(day, *findings, attempts=[attempt(sut)], checks=checks)
    assert [bool(row.target) for row in lab.rows()] == [False, True, False]


def test_an_attempt_with_no_settings_counts_for_each_checkpoint_of_its_harness(lab):
    for day, step in enumerate("12", 1):
        lab.add(day, attempts=[attempt(settings=[Setting("revision", step, "model")])])
    lab.add(3, harness="inspect")
    dead = lab.add(4, ERROR, attempts=[attempt(settings=[], score=None)])
    assert (lab.states(), len(lab.status.standing(dead).rows)) == ("ready blocked blocked", 1)


# A loss on day 2, and the states that it leaves to a on t, b on t and a on u.
LOSSES = {
    "nothing tells": ({}, "review review review"),
    "another harness": ({"harnesses": ("inspect",)}, "ready ready ready"),
    "its header's model": ({"suts": ("a",)}, "review ready review"),
    "an unknown model": ({"suts": ("c",)}, "ready ready ready"),
    "its header's task": ({"benchmarks": ("u",)}, "ready ready review"),
    "its folder": ({"folder": "second"}, "ready review ready"),
    "its folder's name": ({"folder": "new/b"}, "ready review ready"),
    "its job": ({"job": ("nightly", "x")}, "ready ready review"),
    "its whole job": ({"job": ("nightly", None)}, "ready ready review"),
    "before all": ({"started": "20260801"}, "ready ready ready"),
    "an older name": ({"journal": "/second/results_2026-08-01T02-00-00.json"}, "ready ready ready"),
    "an older name elsewhere": (
        {"journal": "/b/results_2026-08-31T02-00-00.json"},
        "ready review ready",
    ),
    "a copy of a checked run": ({"journal": path(1, "copy")}, "ready ready ready"),
    "at a checked run's place": ({"journal": path(1, "second")}, "ready review ready"),
    "bytes that were checked": ({"sha256": "m1['b']"}, "ready ready ready"),
}


@pytest.mark.parametrize(("loss", "states"), LOSSES.values(), ids=LOSSES)
def test_a_loss_holds_the_subjects_that_it_may_have_been_at(lab, loss, states):
    lab.add(1, journal="/first/a.json")
    lab.add(1, attempts=[attempt("b")], folder="second")
    lab.add(1, attempts=[attempt("a", "u")], journal="/third/a.json", job="x")
    lab.lose(2, **loss)
    assert lab.states() == states


def test_a_jobs_later_run_follows_its_loss_whatever_the_run_is_dated(lab):
    lab.lose(2, job=("nightly", "a"))
    lab.add(3, job="a", started=at(1).isoformat())
    assert lab.states() == "ready"


def test_a_loss_holds_the_attempt_that_a_column_picks_and_can_be_accepted(lab):
    lab.release = {"suts": ["a"], "columns": {"c": {"benchmark": "t", "where": {"batch": 1}}}}
    for day in 1, 3:
        lab.add(day, attempts=[attempt(settings=[Setting("batch", day, "incidental")])])
    lab.lose(2)
    status = lab.status
    assert (lab.states(), lab.states("r")) == ("ready", "review")
    assert status.is_pending(*status.losses.open)


@pytest.mark.parametrize(
    ("fields", "findings", "states", "standing"),
    [
        ({"finished": False}, [ERROR], "review", "review"),
        ({"finished": False, "harness": "inspect"}, [ERROR], "ready", "blocked"),
        ({"suts": ["a"]}, [ERROR], "ready", "blocked"),
        ({"suts": ["a"], "finished": False}, [ERROR], "review", "review"),
        ({}, [ERROR], "review", "review"),
        ({"finished": False}, [WARNING], "ready", "review"),
    ],
)
def test_a_run_with_no_attempt_is_lost_if_it_broke_off(lab, fields, findings, states, standing):
    lab.add(1)
    entry = lab.add(2, *findings, attempts=[], folder="other", **fields)
    assert (lab.states(), lab.standing(entry)) == (states, standing)
    assert lab.status.standing(entry).target == entry.path
    assert lab.is_dealt_with(entry)
    lab.accept(entry, *findings)
    assert (lab.states(), lab.status.standing(entry).target) == ("ready", None)


def test_which_of_a_runs_files_can_go_out(lab):
    both = [attempt(), attempt("a", "u")]
    old, copy = lab.add(1, attempts=both), lab.add(1, attempts=both, files="z", folder="zipped")
    assert (lab.standing(old), lab.standing(copy)) == ("ready", "ready")
    lab.add(2, ERROR)
    assert {lab.standing(old), lab.standing(copy)} == {"replaced"}
    lab.add(3, attempts=both)
    assert {lab.standing(old), lab.standing(copy)} == {"replaced"}


def test_a_copy_with_another_score_or_an_error_cannot_go_out(lab):
    good = lab.add(1)
    edited = lab.add(1, ERROR, attempts=[attempt(score=0.9)], files="e", folder="copy")
    assert (lab.standing(good), lab.standing(edited)) == ("blocked", "blocked")
    lab.accept(edited, ERROR)
    assert (lab.standing(good), lab.standing(edited), lab.rows()[0].score) == (
        "ready",
        "replaced",
        0.5,
    )


def test_a_column_shows_its_own_metric(lab):
    lab.release = {"suts": ["a"], "columns": {"c": {"benchmark": "t", "metric": "norm"}}}
    metrics = [MetricValue("t", "acc", 0.5), MetricValue("t", "norm", 0.3, 0.1)]
    lab.add(1, attempts=[attempt(metric="acc", metrics=[*metrics, MetricValue("all", "norm", 1)])])
    (row,) = lab.rows("r")
    assert (row.state, row.metric, row.score, round(row.upper, 3)) == ("ready", "norm", 0.3, 0.496)


@pytest.mark.parametrize(
    ("later", "state"),
    [
        ([Setting("temperature", 1, "incidental")], "ready"),
        ([Setting("temperature", "?", "protocol")], "blocked"),
        ([Setting("temperature", 1, "incidental"), Setting("items", "?", "protocol")], "ready"),
        ([], "blocked"),
    ],
)
def test_an_attempt_that_does_not_state_a_setting_may_be_the_one_asked_for(lab, later, state):
    lab.release = {"suts": ["a"], "columns": {"c": {"benchmark": "t", "where": {"temperature": 0}}}}
    lab.add(1, attempts=[attempt(settings=[Setting("temperature", 0, "incidental")])])
    lab.add(2, ERROR, attempts=[attempt(settings=later)])
    assert lab.states("r") == state


def test_a_sample_of_another_checkpoint_makes_no_name_ambiguous(lab):
    lab.add(1)
    lab.add(2, attempts=[attempt(settings=[Setting("revision", "x", "model")], sampled=True)])
    assert lab.states("r") == "ready"


@pytest.mark.parametrize("fields", [{"sampled": True}, {"score": None}])
def test_a_row_with_no_whole_score_does_not_make_its_column_unfair(lab, fields):
    lab.release["suts"] = ["a", "b"]
    lab.add(1)
    lab.add(2, attempts=[attempt("b", settings=[*PLAIN, Setting("n", 1, "protocol")], **fields)])
    assert lab.states("r") == "ready review"


def test_a_run_is_dealt_with_until_something_calls_for_a_new_check(lab):
    first = lab.add(1, files="ms")
    assert lab.is_dealt_with(first, path(1, "moved"))
    assert not lab.status.dealt_with(path(1), [*lab.status.check(first).files, "new"])
    lab.lose(5)
    assert lab.is_dealt_with(first)
    second = lab.add(1, files="mt")
    assert (lab.is_dealt_with(first), lab.is_dealt_with(second)) == (False, True)
    lab.store.files.claim(f"untold/{second.checked}")
    assert not lab.is_dealt_with(second)
    lab.store.reports.mark_told(second)
    lab.lose(1, "runs")
    assert not lab.is_dealt_with(second)
    lab.delete(last := lab.add(2))
    assert (lab.is_dealt_with(last), lab.status.to_check_again()) == (False, [path(2)])


@pytest.mark.parametrize(("written", "is_dealt_with"), [(0, True), (2**32, False)])
def test_a_check_with_no_digests_covers_only_an_older_file(lab, tmp_path, written, is_dealt_with):
    (journal := tmp_path / "results.json").touch()
    os.utime(journal, (written, written))
    lab.add(1, files="", journal=str(journal))
    assert bool(lab.status.dealt_with(str(journal), ["any"])) == is_dealt_with


def test_a_remote_report_is_read_once_and_missed_when_it_goes(tmp_path, monkeypatch):
    lab = Lab(f"memory://{tmp_path}")
    entry = lab.add(1)
    assert lab.states() == "ready"
    monkeypatch.setattr(Files, "read", lambda *_: pytest.fail("It was read again."))
    assert lab.states() == "ready"
    lab.delete(entry)
    assert lab.states() == "review"


def test_a_new_run_is_compared_with_its_own_subjects_last_sound_attempt(lab):
    other = attempt(settings=[Setting("revision", "x", "model")])
    first = lab.add(1)
    lab.add(2, WARNING), lab.add(3, attempts=[other]), lab.add(4, harness="inspect"), lab.add(6)
    assert lab.status.baseline("lm-eval", attempt(), at(5)).check.entry == first
    assert not lab.status.baseline("lm-eval", attempt(), at(1))
    new = attempt(settings=[Setting("revision", "y", "model")])
    assert not lab.status.baseline("lm-eval", new, at(9))


def test_a_run_stands_apart_from_other_checkpoints_and_harnesses(lab):
    entry = lab.add(1)
    lab.add(2, ERROR, attempts=[attempt(settings=[Setting("revision", "x", "model")])])
    lab.add(3, ERROR, harness="inspect")
    status = lab.status
    assert (len(status.series_of(status.check(entry))), lab.standing(entry)) == (1, "ready")
    assert lab.rows()[0].variant == "harness = inspect, revision = not set, shots = 0"


def test_an_error_is_kept_only_from_a_check_with_more_files(lab):
    lab.add(1, ERROR, files="mx", policy=OTHER_POLICY, folder="old")
    lab.add(1, files="my")
    assert lab.states() == "ready"


def test_an_error_from_a_check_with_more_files_is_accepted_on_that_check(lab):
    fuller = lab.add(1, ERROR, files="ms", policy=OTHER_POLICY)
    lesser = lab.add(1)
    assert lab.status.standing(lesser).target == fuller.path
    lab.accept(fuller, ERROR)
    assert (lab.states(), lab.status.refusal("m1['a']", "r")) == ("ready", None)


def test_a_crashed_check_with_more_files_hides_no_error_of_another(lab):
    lab.add(1, ERROR, folder="copy"), lab.add(1, files="ms", checks=CRASHED)
    assert len(lab.status.run_of(lab.status.runs()[0]).standing) == 2


def test_of_two_checks_at_once_the_one_with_an_error_stands(lab):
    lab.store.reports.next_number = lambda: 1
    lab.add(1, ERROR, files="x"), lab.add(1, files="y")
    assert lab.states() == "blocked"


def test_a_run_with_no_date_ranks_by_its_file(lab):
    lab.add(2)
    run = lab.store.reports.load(lab.add(1, ERROR, trial=True)).run
    known = Circumstances(modified=sortable(at(1)))
    lab.store.reports.add(replace(run, started=None, trial=False), circumstances=known)
    assert lab.states() == "ready"


def test_a_decision_on_one_change_accepts_no_other(lab):
    lab.add(1)
    entry = lab.add(2, attempts=[attempt(settings=[*PLAIN, Setting("top_p", 1, "protocol")])])
    (change,) = lab.rows()[0].findings
    lab.accept(entry, WARNING)
    assert lab.states() == "review"
    lab.accept(entry, WARNING, replace(change, count=9))
    assert lab.states() == "ready"


def test_each_of_two_findings_can_have_its_own_decision(lab):
    entry = lab.add(1, ERROR, WARNING)
    lab.accept(entry, ERROR), lab.accept(entry, WARNING)
    assert (lab.states(), len(lab.rows()[0].decisions)) == ("ready", 2)


def test_a_waiver_covers_replies_that_two_models_share(lab):
    lab.add(1, attempts=[attempt(replies="r")]), lab.add(2, attempts=[attempt("b", replies="r")])
    waiver = {"check": "answers-not-shared", "reason": "An alias.", "expires": "2999-01-01"}
    waived = Status(lab.store, Settings(policy={"waivers": [waiver]}))
    assert (lab.states(), waived.board().ready) == ("ready review", True)


def test_a_later_sample_is_news_and_an_earlier_one_is_not(lab):
    def beside():
        status = lab.status
        return status.beside_current(*status.series["a", "t"])

    lab.add(1, ERROR, attempts=[attempt(sampled=True)]), lab.add(2)
    assert not beside()
    sample = lab.add(3, ERROR, attempts=[attempt(sampled=True)])
    assert (beside().check.entry, lab.status.standing(sample).target) == (sample, sample.path)


def test_a_refused_copy_does_not_stand_for_a_lost_attempt(lab):
    lab.add(1)
    refused = lab.add(2, ERROR, attempts=[], finished=False, folder="copy")
    lab.accept(refused)
    lab.lose(2)
    assert lab.states() == "review"


def test_a_job_has_its_own_rows_and_its_run_ends_the_loss_of_the_same_start(lab):
    lab.add(1), lab.add(1, attempts=[attempt("b")])
    lab.lose(2, job=("nightly", "a"), suts=("a",))
    lab.lose(2, "other", job=("weekly", "b"), suts=("b",))
    assert [row.sut for row in lab.status.of_job("nightly", "a")] == ["a"]
    lab.add(2, job="a", started=at(1).replace(hour=3).isoformat())
    assert lab.states() == "ready review"


def test_a_board_shows_the_runs_under_way_of_its_own_models(lab):
    lab.add(1)
    for day, sut in (1, "a"), (2, "a"), (3, "b"):
        run = Running(journal=path(day), suts=[sut], started=at(day).isoformat(), noted="")
        lab.store.running.add(run)
    assert [len(lab.status.board(each).running) for each in (None, "r")] == [2, 1]


def test_a_doubt_does_not_turn_a_blocked_row_into_one_for_review(lab):
    lab.release["suts"] = ["a", "b"]
    lab.add(1, ERROR, attempts=[attempt(replies="r")])
    lab.add(2, attempts=[attempt("b", replies="r")])
    assert lab.states("r") == "blocked review"


def test_a_row_whose_report_is_gone_does_not_make_its_column_unfair(lab):
    lab.release["suts"] = ["a", "b"]
    lab.add(1), lab.delete(lab.add(2, attempts=[attempt("b")]))
    assert (lab.states("r"), lab.rows("r")[1].reason) == ("ready review", REPORT_GONE)


def test_a_sample_is_no_repeat(lab):
    lab.release = {"suts": ["a"], "columns": {"c": {"benchmark": "t", "repeats": 2}}}
    for day, sampled in (1, False), (2, True), (3, False):
        seed = [Setting("seed", day, "incidental", "seed")]
        lab.add(day, attempts=[attempt(settings=seed, sampled=sampled)])
    assert [row.started[8:10] for row in lab.rows("r")] == ["03", "01"]


def test_a_file_is_verified_for_a_release_by_that_releases_state(lab):
    lab.release["suts"] = ["a", "b"]
    lab.add(1), lab.add(1, attempts=[attempt("b", settings=[Setting("shots", 5, "variant")])])
    assert "not measured like b" in lab.status.refusal("m1['a']", "r")
    assert "In release r: It was not measured like b" in lab.status.refusal("m1['a']")


def test_the_loss_of_one_job_is_not_ended_by_another(lab):
    lab.add(3, job="a", started=at(1).isoformat())
    lab.lose(2, job=("weekly", "a"), suts=("a",), journal="/weekly/")
    assert lab.states() == "review"


def test_a_report_with_no_settings_is_ready_unless_a_release_asks_for_one(lab):
    lab.add(1, attempts=[attempt(settings=[])])
    assert lab.states("r") == "ready"
    lab.release = {"suts": ["a"], "columns": {"c": {"benchmark": "t", "where": {"shots": 0}}}}
    assert lab.states("r") == "review"


def test_a_groups_cell_stands_as_its_worst_task(lab):
    lab.release["benchmarks"] = ["all"]
    lab.add(1, attempts=[attempt("a", task, parts=["all"]) for task in "tu"])
    lab.add(2, ERROR, attempts=[attempt("a", "u")])
    assert [cell.state for cell in measured_cells(lab.status, "r")] == ["blocked"]


def test_a_name_that_is_dated_ahead_does_not_put_a_loss_before_its_run(lab):
    ahead = lab.add(1, started="2999-01-01T00:00:00+00:00", journal="/runs/2999-01-01T00-00-00")
    lab.accept(ahead, *lab.rows()[0].findings)
    assert lab.states() == "ready"
    lab.lose(2, "runs", started=sortable(datetime.now(UTC)))
    assert lab.states() == "review"


def log_name(day, task, hour=2, zone="+00-00"):
    return f"2026-09-{day:02}T{hour:02}-00-00{zone}_{task}_{'A' * 22}.eval"


@pytest.mark.parametrize(
    ("name", "states"),
    [
        (log_name(2, "t"), "review ready"),
        (log_name(2, "new"), "review review"),
        (log_name(1, "t", hour=1), "ready ready"),
        (log_name(1, "t", hour=1, zone="-08-00"), "review ready"),
        (log_name(1, "t").replace("A", "B"), "review ready"),
        (log_name(99, "t"), "review ready"),
    ],
)
def test_the_name_of_a_lost_log_tells_its_task_and_its_time(lab, name, states):
    for task in "tu":
        lab.add(1, attempts=[attempt("a", task)], journal=f"/logs/{log_name(1, task)}")
    lab.lose(5, journal=f"/inbox/{name}")
    assert lab.states() == states


def test_a_job_that_has_run_again_holds_back_only_what_it_still_owes(lab):
    def tried(day, step, *tasks):
        revision = [Setting("revision", step, "model")]
        lab.add(day, attempts=[attempt("a", it, settings=revision) for it in tasks], job="a")

    tried(1, "1", "t", "retired"), tried(2, "2", "t", "u")
    lab.lose(3, job=("nightly", "a"))
    assert lab.states() == "review review review review"
    tried(4, "4", "t")
    assert [row.benchmark for row in lab.rows() if row.state != "ready"] == ["u"]


def test_a_job_that_was_lost_whole_holds_each_model_until_its_own_next_turn(lab):
    for day, sut in (1, "a"), (2, "b"), (4, "a"):
        lab.add(day, attempts=[attempt(sut)], job=sut)
    lab.lose(3, job=("nightly", None))
    assert lab.states() == "ready review"


@pytest.mark.parametrize(
    ("loss", "state"),
    [
        ({"suts": ("a",)}, "review"),
        ({"suts": ("a", "b")}, "ready"),
        ({}, "ready"),
        ({"suts": ("a",), "job": ("nightly", "a")}, "ready"),
        ({"number": 0, "after": "2"}, "ready"),
        ({"number": 0, "after": "3"}, "review"),
    ],
)
def test_a_check_at_a_lost_attempts_place_stands_for_it_unless_of_another_model(lab, loss, state):
    lab.add(1)
    lab.lose(2, journal="/runs/results.json", **loss)
    lab.add(3, attempts=[attempt("b")], journal="/runs/results.json")
    assert lab.rows()[0].state == state


def test_a_loss_of_the_same_second_holds_a_run_only_from_its_own_place(lab):
    lab.add(1, journal="/runs/a.json")
    lab.lose(1, journal="/runs/b.json")
    assert lab.states() == "ready"
    lab.lose(1, journal="/runs/a.json")
    assert lab.states() == "review"


def test_a_run_from_a_machine_that_is_years_ahead_ranks_by_the_order_of_checks(lab):
    lab.add(1), lab.add(20)
    today = at(3).date()  # so the second run and both checks lie in the future
    (row,) = Status(lab.store, Settings(), today).board().rows
    assert (row.state, row.started[8:10]) == ("review", "20")
    last = lab.add(2, ERROR)
    assert Status(lab.store, Settings(), today).standing(last).state == "blocked"


def test_accepting_a_lost_report_clears_no_error_that_its_files_proved(lab):
    lab.delete(lab.add(1, ERROR, files="ms"))
    lesser = lab.add(1)
    assert lab.states() == "blocked"
    assert lab.status.standing(lesser).reason.startswith("A check with more of its files: ")


def test_the_report_of_a_check_with_more_files_is_missed(lab):
    lab.delete(lab.add(1, files="ms"))
    lab.add(1)
    assert lab.rows()[0].reason == REPORT_GONE


@pytest.mark.parametrize(
    ("first", "second", "state"),
    [("record", [], "blocked"), ("record", ["r"], "ready"), ("flow", [], "ready")],
)
def test_a_records_error_with_no_digests_stands_until_a_record_is_seen(lab, first, second, state):
    checks = [CheckResult("wrong", "failed", 1, family=first)]
    lab.add(1, ERROR, files="", checks=checks, records=["r"])
    lab.add(1, records=second)
    assert lab.states() == state


def test_a_copy_of_a_run_stands_in_a_release_as_that_run_does(lab):
    copies = [lab.add(1, files=each, folder=each) for each in "mz"]
    lab.add(2, attempts=[attempt("b", settings=[Setting("shots", 5, "variant")])])
    lab.add(3, ERROR, attempts=[attempt("c")])

    def refusals():
        status = lab.status
        return [status.refusal(status.check(each).files[0], "r") for each in copies]

    assert refusals() == [None, None]
    assert "not what release r publishes" in lab.status.refusal("m2['b']", "r")
    assert lab.status.refusal("m3['c']", "r").startswith("blocked")
    lab.release["suts"] = ["a", "b", "missing"]
    assert all("not measured like b" in each for each in refusals())


def test_a_new_run_is_compared_with_an_attempt_that_states_no_settings(lab):
    old = lab.add(1, attempts=[attempt(settings=[])])
    assert lab.status.baseline("lm-eval", attempt(), at(5)).check.entry == old


def test_a_run_is_compared_with_no_copy_that_a_faulty_one_stands_beside(lab):
    first = lab.add(1)
    lab.add(2), lab.add(2, ERROR, files="x", folder="copy")
    assert lab.status.baseline("lm-eval", attempt(), at(5)).check.entry == first


def test_a_misdated_run_is_not_compared_with_itself(lab):
    ahead = datetime(2999, 1, 1, tzinfo=UTC)
    lab.accept(lab.add(1, started=ahead.isoformat()), *lab.rows()[0].findings)
    assert not lab.status.baseline("lm-eval", attempt(), ahead)


def test_a_subject_lists_its_own_lost_attempts(lab):
    lab.add(1), lab.add(1, attempts=[attempt("b")])
    lab.lose(2, suts=("b",))
    assert [len(lab.status.lost(row.id)) for row in lab.rows()] == [0, 1]


def test_a_file_of_a_trial_is_refused_as_such(lab):
    lab.add(1, trial=True)
    assert "except in a trial" in lab.status.refusal("m1['a']")
    assert "no stored report" in lab.status.refusal("other")


def test_a_board_and_a_file_stand_as_their_worst_score_does(lab):
    entry = lab.add(1, attempts=[attempt(), attempt("a", "u", score=None)])
    assert (lab.states(), lab.status.board().ready) == ("ready review", False)
    assert lab.standing(entry) == "review"
    assert lab.status.refusal("m1['a']", "r").startswith("waiting for review")


def test_a_copy_stands_as_the_worst_of_its_runs_rows_in_a_release(lab):
    lab.release = {"suts": ["a", "b"], "benchmarks": ["t", "u"]}
    both = [attempt(), attempt("a", "u")]
    lab.add(1, attempts=both), lab.add(1, attempts=both, files="z", folder="copy")
    lab.add(2, attempts=[attempt("b", settings=[Setting("shots", 5, "variant")])])
    assert all(lab.status.refusal(f"{each}1['a']", "r") for each in "mz")


def test_a_file_says_what_replaced_it(lab):
    sample = [attempt(sampled=True)]
    entries = lab.add(1, attempts=sample), lab.add(2, attempts=sample)
    assert "by a later attempt" in lab.status.standing(entries[0]).reason
    lab.add(3)
    assert "by a whole run" in lab.status.standing(entries[1]).reason


def test_a_job_that_died_half_way_still_owes_the_rest(lab):
    lab.add(1, attempts=[attempt("a", task) for task in "tuv"], job="a")
    lab.add(2, job="a", started=at(1).replace(hour=3).isoformat())
    lab.lose(2, job=("nightly", "a"), journal="/job/")
    assert lab.states() == "ready review review"
    lab.add(3, attempts=[attempt("a", "u")], job="a")
    assert lab.states() == "ready ready review"


def test_a_loss_names_the_command_that_accepts_it(lab):
    lab.add(1), lab.lose(2)
    assert f"accept {path(2, 'elsewhere')} " in lab.rows()[0].next_step
    assert not lab.status.of_job("nightly", "a")
    lab.delete(entry := lab.add(3))
    assert f"accept {entry.path} " in lab.rows()[0].next_step


def test_an_earlier_loss_holds_nothing_back(lab):
    lab.add(2, journal="/runs/a.json"), lab.lose(1, journal="/runs/b.json")
    status = lab.status
    assert not status.is_pending(*status.losses.open)


@pytest.mark.parametrize("is_numbered", [True, False])
def test_refused_files_that_were_mended_in_place_are_no_loss(lab, is_numbered):
    if not is_numbered:  # as Crossfoot 0.2.0 stored them
        lab.store.reports.next_number = lambda: 0
    refused = {"attempts": [], "finished": False, "files": "h", "journal": "/runs/a.json"}
    lab.add(1, journal="/runs/a.json"), lab.add(2, ERROR, **refused)
    assert lab.states() == "review"
    lab.add(1, journal="/runs/a.json")
    assert lab.states() == "ready"
    lab.add(2, ERROR, **refused)
    assert lab.states() == "review"


def test_a_damaged_report_with_no_start_ranks_by_its_check(lab):
    lab.add(1)
    lab.store.files.write("runs/t/unknown+place+20260902T020000.000000Z-0000.json", b"{")
    assert lab.states() == "review"
    lab.add(3)
    assert lab.states() == "ready"


def test_a_run_with_no_date_at_all_ranks_by_its_check(lab):
    lab.add(2), lab.add(1, ERROR, started=None)
    assert lab.states() == "blocked"


def test_a_run_that_is_dated_ahead_ranks_by_its_check(lab):
    lab.add(1, started="2999-01-01T00:00:00+00:00"), lab.add(2)
    assert [each.check for each in lab.rows()[0].findings] == [MISDATED]


def test_only_a_check_that_saw_a_record_says_whether_it_agreed(lab):
    lab.add(1, files="mr", records=["r"]), lab.add(1)
    assert lab.status.record_agreed(path(1), "m1['a']")


def test_a_crash_on_a_run_with_no_score_cannot_be_accepted(lab):
    entry = lab.add(1, WARNING, attempts=[], suts=["a"], checks=CRASHED)
    assert not lab.status.standing(entry).target


def test_the_bytes_of_a_run_that_died_at_once_stand_for_no_other_name(lab):
    entry = lab.add(1, ERROR, attempts=[], finished=False, run_id=None)
    assert not lab.is_dealt_with(entry, path(2))


def test_a_run_is_listed_by_its_last_check(lab):
    lab.add(1)
    last = lab.add(1, files="z", folder="copy")
    assert [each.entry for each in lab.status.runs()] == [last]


def test_a_run_concerns_the_models_that_ever_gave_its_replies(lab):
    entry = lab.add(1, attempts=[attempt(replies="r")])
    lab.add(2, attempts=[attempt("b", replies="s")])
    lab.add(3, attempts=[attempt("b", replies="r")])
    status = lab.status
    assert [each.name for each in status.sharing_replies(status.check(entry))] == [("b", "t")]
    assert "the same as those of a in" in lab.rows()[1].findings[0].message


@pytest.mark.parametrize(
    ("day", "peer", "state"),
    [
        (2, {}, "ready"),
        (4, {}, "review"),
        (3, {}, "review"),
        (2, {"sampled": True}, "review"),
        (2, {"score": None}, "review"),
        (2, {"settings": protocol(1, shots=5)}, "review"),
    ],
)
def test_a_change_is_a_repair_only_towards_an_earlier_whole_row_of_its_column(
    lab, day, peer, state
):
    lab.release["suts"] = ["a", "b"]
    lab.add(1, attempts=[attempt(settings=protocol(0))])
    lab.add(day, attempts=[attempt("b", **{"settings": protocol(1)} | peer)])
    lab.add(3, attempts=[attempt(settings=protocol(1))])
    assert lab.rows()[0].state == state


def test_an_attempt_is_compared_with_no_run_that_has_a_faulty_copy(lab):
    lab.add(1, attempts=[attempt(settings=protocol(0))])
    lab.add(1, ERROR, attempts=[attempt(settings=protocol(0))], files="a", folder="copy")
    lab.add(2, attempts=[attempt(settings=protocol(1))])
    assert lab.states() == "ready"


@pytest.mark.parametrize("between", [{"sampled": True}, {"score": None}])
def test_a_change_that_an_old_report_found_outlasts_a_night_with_no_whole_score(lab, between):
    lab.add(1, finding("warning", "scores-steady"), attempts=[attempt(settings=[])])
    lab.add(2, attempts=[attempt(settings=[], **between)])
    lab.add(3, attempts=[attempt(settings=[])])
    assert [each.check for each in lab.rows()[0].findings] == ["scores-steady"]


def test_where_tells_checkpoints_apart_by_a_setting_that_only_one_has(lab):
    lab.release = {"rows": {"x": {"sut": "a", "where": {"revision": "x"}}}, "benchmarks": ["t"]}
    lab.add(1, attempts=[attempt(settings=[*PLAIN, Setting("revision", "x", "model")])])
    lab.add(2, ERROR, attempts=[attempt(settings=[*PLAIN, Setting("adapter", "y", "model")])])
    lab.add(3, attempts=[attempt(settings=[], sampled=True)])
    assert lab.states("r") == "ready"


def test_a_name_that_fits_two_checkpoints_says_how_they_differ(lab):
    for day, name, sampled in (1, "x", False), (2, "y", False), (3, "y", True):
        settings = [*PLAIN, Setting("revision", name, "model")]
        lab.add(day, attempts=[attempt(settings=settings, sampled=sampled)])
    (row,) = lab.rows("r")
    assert row.reason == "Its name fits 2 checkpoints: revision = x; revision = y."
    assert "`where`" in row.next_step


def test_an_attempt_whose_report_is_gone_may_be_the_one_asked_for(lab):
    lab.release = {"suts": ["a"], "columns": {"c": {"benchmark": "t", "where": {"top_p": 0}}}}
    lab.add(1, attempts=[attempt(settings=protocol(0))])
    lab.delete(lab.add(2, attempts=[attempt(settings=protocol(0))]))
    assert lab.states("r") == "review"


def test_an_attempt_with_no_settings_or_an_accepted_loss_is_no_repeat(lab):
    lab.release = {"suts": ["a"], "columns": {"c": {"benchmark": "t", "repeats": 2}}}
    lab.add(1, attempts=[attempt(settings=[])])
    lab.delete(lab.add(2))
    status = lab.status
    lost = status.as_of_today(status.history(lab.rows()[0].id)[-1]).lost
    lab.store.decisions.add(
        Decision(by="Ada", reason="x", decided="2026-10-01", digest=lost.key, findings=[])
    )
    lab.add(3, attempts=[attempt(settings=[*PLAIN, Setting("seed", 3, "incidental", "seed")])])
    assert lab.states("r") == "ready missing"


def test_a_waiver_of_a_change_ends_after_its_last_day(lab):
    for day in 1, 2:
        lab.add(day, attempts=[attempt(settings=protocol(day))])
    (change,) = lab.rows()[0].findings
    waiver = {"check": change.check, "reason": "Planned.", "expires": "2999-01-01"}
    settings = Settings(policy={"waivers": [waiver]})
    days = (datetime(2999, 1, day).date() for day in (1, 2))
    assert [Status(lab.store, settings, day).board().ready for day in days] == [True, False]


def test_another_variant_of_a_row_does_not_spoil_a_repair(lab):
    lab.release["suts"] = ["a", "b"]
    lab.add(1, attempts=[attempt(settings=protocol(0))])
    for day, shots in (1, 3), (2, 0), (3, 5):
        lab.add(day, attempts=[attempt("b", settings=protocol(1, shots))])
    lab.add(4, attempts=[attempt(settings=protocol(1))])
    assert lab.states("r") == "ready ready"


def test_one_unstated_setting_among_others_may_be_the_one_asked_for(lab):
    lab.release = {"suts": ["a"], "columns": {"c": {"benchmark": "t", "where": {"top_p": 0}}}}
    lab.add(1, attempts=[attempt(settings=protocol(0))])
    lab.add(2, ERROR, attempts=[attempt(settings=protocol("?"))])
    assert lab.states("r") == "blocked"


def test_the_runs_of_a_lost_start_do_not_show_that_its_job_has_moved_on(lab):
    lab.add(1, attempts=[attempt("a", "u")], job="a")
    lab.add(2, job="a"), lab.add(3, job="a")
    lab.lose(3, job=("nightly", "a"), journal="/job/")
    assert lab.states() == "ready review"


def test_a_release_that_picks_a_file_is_not_bound_by_another_release(lab):
    lab.add(1, attempts=[attempt(settings=protocol(0))])
    lab.add(2, ERROR, attempts=[attempt(settings=protocol(1))])
    column = {"benchmark": "t", "where": {"top_p": 0}}
    releases = {
        name: {"suts": ["a"], "columns": {"c": column | more}}
        for name, more in (("other", {"metric": "absent"}), ("r", {}))
    }
    status = Status(lab.store, Settings(releases=releases))
    assert [bool(status.refusal("m1['a']", name)) for name in releases] == [True, False]
    assert not status.refusal("m1['a']")


def test_repeats_that_began_at_once_are_each_compared(lab):
    lab.release = {"suts": ["a"], "columns": {"c": {"benchmark": "t", "repeats": 2}}}
    for seed in 1, 2:
        settings = [*protocol(seed), Setting("seed", seed, "incidental", "seed")]
        lab.add(1, attempts=[attempt(settings=settings)], run_id=str(seed), folder=str(seed))
    assert lab.states("r") == "review review"
    assert "not measured like a (repeat 2): top_p" in lab.rows("r")[0].reason


def test_models_whose_settings_change_together_do_not_vouch_for_each_other(lab):
    lab.release["suts"] = ["a", "b", "c"]
    for night in range(3):
        entries = [
            lab.add(1 + 3 * night + at, attempts=[attempt(sut, settings=protocol(min(night, 1)))])
            for at, sut in enumerate("abc")
        ]
    assert lab.states("r") == "review review review"
    for entry in entries[:2]:
        decide(lab.status, entry.path, "Ada", "It is meant.", [])
    assert lab.states("r") == "ready ready ready"


def test_settings_that_follow_a_failed_first_run_need_no_decision_to_be_matched(lab):
    lab.release["suts"] = ["a", "b"]
    lab.add(1, attempts=[attempt(settings=protocol(0))])
    lab.add(2, ERROR, attempts=[attempt("b", settings=protocol(0))])
    lab.add(3, attempts=[attempt("b", settings=protocol(1))])
    lab.add(4, attempts=[attempt(settings=protocol(1))])
    assert lab.states("r") == "ready ready"


def test_a_row_has_the_runs_of_its_aliases(lab):
    lab.release = {"rows": {"A": {"sut": "a", "aliases": ["hf/a"]}}, "benchmarks": ["t", "u"]}
    lab.add(1, attempts=[attempt(settings=[Setting("revision", "x", "model")])])
    lab.add(2, attempts=[attempt("hf/a", "u")], harness="inspect")
    assert [(it.row, it.sut, it.state) for it in lab.rows("r")] == [
        ("A", "a", "ready"),
        ("A", "hf/a", "ready"),
    ]
    lab.add(3, attempts=[attempt("a", "u")])
    assert lab.states("r") == "review review"


@pytest.mark.parametrize(("revision", "states"), [("x", "ready ready"), ("y", "review review")])
def test_two_harnesses_must_agree_on_what_both_say_of_a_checkpoint(lab, revision, states):
    lab.release = {"rows": {"A": {"sut": "a", "aliases": ["hf/a"]}}, "benchmarks": ["t", "u"]}
    first = [Setting("revision", "x", "model"), Setting("peft", "p", "model")]
    lab.add(1, attempts=[attempt(settings=first)])
    second = [Setting("revision", revision, "model")]
    lab.add(2, attempts=[attempt("hf/a", "u", settings=second)], harness="inspect")
    assert lab.states("r") == states


def test_a_group_whose_column_picks_a_checkpoint_cannot_mix_two(lab):
    lab.release = {"suts": ["a"], "columns": {"c": {"benchmark": "g", "where": {"revision": "x"}}}}
    for day, task in enumerate("tu", 1):
        settings = [Setting("revision", "x", "model"), Setting("peft", task, "model")]
        lab.add(day, attempts=[attempt("a", task, settings=settings, parts=["g"])])
    assert lab.states("r") == "review review"
    assert "peft is t on the first and u on the second" in lab.rows("r")[0].reason


def test_a_task_that_was_run_under_two_names_of_a_row_says_so(lab):
    lab.release = {"rows": {"A": {"sut": "a", "aliases": ["hf/a"]}}, "benchmarks": ["t"]}
    lab.add(1), lab.add(2, attempts=[attempt("hf/a")])
    (row,) = lab.rows("r")
    assert (row.state, row.reason) == (
        "review",
        "It was run under several of its row's names: a, hf/a.",
    )


def test_the_same_replies_are_blamed_on_the_later_model_whatever_a_report_says(lab):
    shared = finding("warning", "answers-not-shared")
    lab.add(2, attempts=[attempt("b", replies="r")], files="ms")
    lab.add(3, shared, attempts=[attempt(replies="r")])
    lab.add(2, attempts=[attempt("b")], policy=OTHER_POLICY)
    assert lab.states() == "review ready"
    lab.add(1, attempts=[attempt(replies="r")])
    assert lab.states() == "ready review"


def test_a_metric_in_doubt_needs_a_decision_only_where_a_column_shows_it(lab):
    lab.release = {"suts": ["a"], "columns": {"c": {"benchmark": "t", "metric": "odd"}}}
    metrics = [MetricValue("t", "acc", 0.5), MetricValue("t", "odd", 7.2, doubt="It is over 1.")]
    entry = lab.add(1, WARNING, attempts=[attempt(metric="acc", metrics=metrics)])
    lab.accept(entry, WARNING)
    assert (lab.states(), lab.states("r")) == ("ready", "review")
    assert lab.rows("r")[0].reason == "It is over 1."
    assert decide(lab.status, lab.rows("r")[0].target, "Ben", "Its scale.", []).refusal is None
    assert (lab.states("r"), [it.by for it in lab.rows("r")[0].decisions]) == (
        "ready",
        ["Ada", "Ben"],
    )


def test_one_decision_accepts_a_warning_and_a_metric_in_doubt_but_no_other_metric(lab):
    lab.release = {"suts": ["a"], "columns": {"c": {"benchmark": "t", "metric": "odd"}}}
    metrics = [MetricValue("t", name, 7.2, doubt=f"{name} is over 1.") for name in ("odd", "other")]
    entry = lab.add(1, WARNING, attempts=[attempt(metrics=metrics)])
    assert lab.rows("r")[0].reason.endswith("odd is over 1.")
    assert len(decide(lab.status, entry.path, "Ada", "Its scale.", []).accepted) == 2
    lab.release["columns"]["d"] = {"benchmark": "t", "metric": "other"}
    assert lab.states("r") == "ready review"


def test_an_accepted_score_far_below_guessing_keeps_its_footnote(lab):
    entry = lab.add(1, held := replace(finding("note", "not-below-guessing"), held=True))
    lab.accept(entry, held)
    assert release_table(lab.status, "r").footnotes == ["This score is no better than guessing."]


@pytest.mark.parametrize(("head", "is_right"), [("t", True), ("t (odd)", False)])
def test_a_typed_table_cannot_show_a_metric_in_doubt(lab, tmp_path, head, is_right):
    metrics = [MetricValue("t", "acc", 0.5), MetricValue("t", "odd", 0.5, doubt="It is odd.")]
    lab.add(1, attempts=[attempt(metric="acc", metrics=metrics)])
    (table := tmp_path / "table.csv").write_text(f"model,{head}\na,0.5")
    result = verify_file(lab.status, str(table), "r")
    assert (result.compared, not result.faults) == (1, is_right)


def test_a_held_note_waits_for_a_decision(lab):
    entry = lab.add(1, held := replace(finding("note", "odd"), held=True))
    assert lab.states() == "review"
    assert decide(lab.status, entry.path, "Ada", "x", []).accepted[0].check == held.check
    assert lab.states() == "ready"


def grouped(sut, weights, tasks="tu", outside=""):
    """One run's attempts at a group, which it scores as 0.4, and at tasks beside the group."""
    own = {task: MetricValue(task, "acc", 0.5) for task in tasks + outside}
    group = MetricValue("all", "acc", 0.4, weights=weights)
    return [
        attempt(sut, task, metric="acc", items=9, metrics=[value, group], parts=["all"])
        if task in tasks
        else attempt(sut, task, metric="acc", items=9, metrics=[value])
        for task, value in own.items()
    ]


@pytest.mark.parametrize(
    ("weights", "state"), [("tasks", "review"), ("items", "ready"), (None, "ready")]
)
def test_a_group_is_weighted_alike_down_its_column(lab, weights, state):
    lab.release = {"suts": ["a", "b"], "benchmarks": ["all"]}
    lab.add(1, attempts=grouped("a", "items")), lab.add(2, attempts=grouped("b", weights))
    assert set(lab.states("r").split()) == {state}
    lab.release["may_differ"] = ["weight_by_size"]
    footnote = "The models differ in weight_by_size: true for a; false for b."
    assert release_table(lab.status, "r").footnotes == ([footnote] if state == "review" else [])


def test_a_groups_stated_score_is_not_shown_if_it_leaves_out_a_task_of_the_column(lab):
    lab.release = {"suts": ["a", "b"], "benchmarks": ["all"]}
    lab.add(1, attempts=grouped("a", "items", "tuv"))
    lab.add(2, attempts=grouped("b", "items", "tu", outside="v"))
    assert [row.cells[0].score for row in release_table(lab.status, "r").rows] == [0.4, 0.5]


def test_an_attempt_with_other_weights_is_no_repeat(lab):
    lab.release = {"suts": ["a"], "columns": {"c": {"benchmark": "t", "repeats": 2}}}
    for day, sha in (1, "old"), (2, "new"):
        settings = [Setting("sha", sha, "own"), Setting("seed", day, "incidental", "seed")]
        entry = lab.add(day, attempts=[attempt(settings=settings)])
    lab.accept(entry, *lab.rows()[0].findings)
    assert lab.states("r") == "ready missing"


def test_an_attempt_that_does_not_state_what_a_column_asks_for_is_not_ready(lab):
    lab.release = {"suts": ["a"], "columns": {"c": {"benchmark": "t", "where": {"top_p": 0}}}}
    lab.add(1, attempts=[attempt(settings=protocol("?"))])
    assert (lab.states(), lab.states("r")) == ("ready", "review")
