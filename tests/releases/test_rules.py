"""More edges of the rules for a state: settings in force, files, rows and their words."""

import hashlib
from collections import defaultdict
from datetime import date, datetime

import msgspec
import pytest
from msgspec.structs import replace

from crossfoot.errors import UsageError
from crossfoot.releases.accept import decide
from crossfoot.releases.attempts import CHECK_AGAIN
from crossfoot.releases.checks import put_in_force, settings_in_force
from crossfoot.releases.status import Status
from crossfoot.reports.model import CheckResult, MetricValue, Setting, Tables, Waived
from crossfoot.settings import Settings, load_settings
from crossfoot.storage import upgrade
from crossfoot.storage.reports import PAGE
from crossfoot.storage.summaries import Circumstances, identify
from support.lab import CRASHED, ERROR, OTHER_POLICY, PLAIN, WARNING, at, attempt, path, protocol
from support.sample_reports import finding, report

AHEAD = "2999-01-01T00:00:00+00:00"
COPY = {"record": b"{}"}


def step(name, *more):
    return [*PLAIN, Setting("revision", name, "model"), *more]


def seed(number):
    return Setting("seed", number, "incidental", "seed")


def one_column(lab, **column):
    lab.release = {"suts": ["a"], "columns": {"c": {"benchmark": "t"} | column}}


# The settings in force


def test_a_check_with_other_plugins_does_not_count(lab):
    lab.add(1, circumstances=Circumstances(extensions="other"))
    assert (lab.states(), lab.status.to_check_again()) == ("review", [path(1)])


def test_only_a_run_that_counts_is_checked_again(lab):
    lab.add(1, policy=OTHER_POLICY), lab.add(2)
    assert not lab.status.to_check_again()


def test_a_check_counts_through_the_last_day_of_its_waiver(lab):
    waivers = Waived("x", "2999-01-01"), Waived("y", "2999-06-01")
    lab.add(1, *(replace(finding("note", "odd"), waived=each) for each in waivers))
    days = (Status(lab.store, Settings(), date(2999, 1, day)) for day in (1, 2))
    assert [each.board().ready for each in days] == [True, False]


@pytest.mark.parametrize(
    ("are_firm", "kept"),
    [((True, False), "0"), ((True, True), "1"), ((False, False), "1"), ((False, True), "1")],
)
def test_only_firm_settings_replace_firm_ones(lab, tmp_path, are_firm, kept):
    for number, is_firm in enumerate(are_firm):
        put_in_force(lab.store, Settings(plugins=[str(number)]), is_firm)
    assert settings_in_force(lab.store, Settings()).plugins == [kept]
    (tmp_path / "own.toml").write_text("")
    assert settings_in_force(lab.store, load_settings(tmp_path / "own.toml")).plugins == []


def test_a_trial_changes_no_state(lab):
    lab.add(1)
    trial = lab.add(2, ERROR, trial=True)
    assert (lab.states(), lab.standing(trial)) == ("ready", "trial")
    assert [each.entry for each in lab.status.trials()] == [trial]
    lab.add(3, trial=True)
    assert "except in a trial" in lab.status.refusal("m2['a']")


def test_checks_with_no_numbers_are_in_the_order_of_their_times(lab):
    lab.store.reports.next_number = lambda: 0
    lab.add(1, ERROR, files="x"), lab.add(1, files="y")
    assert lab.states() == "ready"


def test_a_run_may_start_within_the_clocks_allowance_after_its_check(lab, monkeypatch):
    class Clock(datetime):
        now = staticmethod(lambda zone: at(1))

    monkeypatch.setattr("crossfoot.storage.reports.datetime", Clock)
    lab.policy = {"thresholds": {"clock_seconds": 24 * 3600}}
    lab.add(2)
    assert lab.states() == "ready"


# What a row says


@pytest.mark.parametrize(
    ("findings", "fields", "reason", "next_step"),
    [
        ([replace(ERROR, problem="P.", advice="Mend it.")], {}, "P.", "Mend it."),
        ([replace(ERROR, problem="P.", advice=""), WARNING], {}, "P. (1 more)", "Run it again."),
        ([replace(WARNING, problem="P.", advice="Look.")], {}, "P.", "Look. Or accept it."),
        ([replace(WARNING, problem="P.", advice="Just accept.")], {}, "P.", "Just accept."),
        ([replace(WARNING, problem="P.", message="2 of 9 items: x")], {}, "P. 2 of 9 items.", ""),
        ([replace(WARNING, problem="", message="2 of 9 items: x")], {}, "2 of 9 items: x", ""),
        (
            [replace(WARNING, problem="P.", message="2 of 9 items: x")],
            {"attempts": [attempt(), attempt("a", "u")]},
            "P.",
            "",
        ),
        (
            [replace(finding("note", "odd"), waived=Waived("x", "2999-01-01", True))],
            {},
            "A waiver with no cap hides an error of odd.",
            "",
        ),
        ([], {"finished": False}, "It did not finish, so it has no score.", "Run it again."),
        ([], {"attempts": [attempt(score=None)]}, "It has no score.", "Run it again."),
        (
            [],
            {"attempts": [attempt(predictions_only=True)]},
            "It made predictions only, and has no score.",
            "Run it with scoring.",
        ),
    ],
)
def test_a_row_gives_its_reason_and_its_next_step(lab, findings, fields, reason, next_step):
    replaced = [replace(it, message="x") if it.message == ERROR.message else it for it in findings]
    lab.add(1, *replaced, **fields)
    row = lab.rows()[0]
    assert (row.reason, row.next_step) == (reason, next_step or row.next_step)


def test_a_row_names_only_the_decisions_that_it_needed(lab):
    entry = lab.add(1, WARNING, attachments={PAGE: b""})
    lab.accept(entry, ERROR), lab.accept(entry, WARNING)
    (row,) = lab.rows()
    assert (len(row.decisions), row.reason[:15], row.variant) == (1, "Accepted by Ada", None)
    assert (row.report, lab.status.standing(entry).reason[:8]) == (
        entry.attachment_path(PAGE),
        "Accepted",
    )
    assert lab.add(2).path == lab.rows()[0].report


def test_a_note_needs_no_decision_and_is_known_to_the_table(lab):
    entry = lab.add(1, finding("note", "guessed"), WARNING)
    check = lab.status.check(entry)
    assert ([it.check for it in check.findings], check.attempts[0].notes) == (["odd"], ("guessed",))


def test_an_empty_store_is_not_ready_and_an_unknown_release_is_a_mistake(lab):
    assert (lab.status.board().ready, lab.status.history("x"), lab.status.of_journal("x")) == (
        False,
        [],
        None,
    )
    with pytest.raises(UsageError, match=r"\[releases.x\]\. They have r\.$"):
        lab.status.refusal("any", "x")
    with pytest.raises(UsageError, match=r"\[releases.x\]\.$"):
        Status(lab.store, Settings()).board("x")
    lab.add(1)
    assert lab.status.of_journal(path(1)).state == "ready"


def hazards(row):
    stated = dict(zip(("sut", "benchmark", "journal_score"), row, strict=True))
    return Tables(hazard=[defaultdict(type(None), stated)])


@pytest.mark.parametrize(
    ("row", "state"),
    [
        (("a", "t", 1), "ready"),
        (("a", "t", None), "review"),
        (("b", "t", 1), "review"),
        (("a", "u", 1), "review"),
    ],
)
def test_a_benchmark_with_no_overall_score_needs_one_for_a_hazard(lab, row, state):
    entry = lab.add(1, attempts=[attempt(score=None, parts=["hazard"])], tables=hazards(row))
    assert (lab.states(), lab.status.check(entry).attempts[0].groups) == (state, ())


def test_a_run_of_predictions_is_not_scored_and_the_last_scoring_dates_a_run(lab):
    attempts = [attempt(predictions_only=True, scored_at=1), attempt("a", "u", scored_at=2)]
    entry = lab.add(1, attempts=attempts)
    check = lab.status.check(entry)
    assert (check.attempts[0].scored, check.scored_at) == (False, 2)


# Misdated runs and losses


def test_a_misdated_run_hides_no_news_of_the_latest_other(lab):
    lab.add(1, ERROR)
    last = lab.add(2, WARNING)
    lab.add(3, started=AHEAD)
    status = lab.status
    assert status.beside_current(*status.series["a", "t"]).check.entry == last


def test_of_several_predictions_or_equal_copies_the_same_one_always_counts(lab):
    for day in 1, 2:
        lab.add(day, attempts=[attempt(predictions_only=True)])
    assert lab.rows()[0].started[8:10] == "02"
    copies = [lab.add(3, files=each, folder=each) for each in "wxyz"]
    last = max(copies, key=lambda each: lab.status.check(each).digest)
    assert lab.rows()[0].report == last.path
    tied = lab.status.history(lab.rows()[0].id)[2:]
    assert [it.check.digest for it in tied] == sorted(it.check.digest for it in tied)


@pytest.mark.parametrize("names", ["xy", "yx"])
def test_of_two_equal_runs_of_one_second_the_same_one_counts_in_any_order(lab, names):
    entries = [lab.add(1, run_id=each, files=each, folder=each) for each in names]
    assert lab.rows()[0].report == max(entries, key=lambda it: lab.status.check(it).digest).path


def test_of_two_runs_from_years_ahead_the_last_checked_counts(lab):
    lab.add(21, ERROR), lab.add(20)
    assert Status(lab.store, Settings(), at(3).date()).board().rows[0].started[8:10] == "20"


def test_an_accepted_loss_is_named_and_a_blocked_row_stays_blocked(lab):
    lab.add(1), lab.lose(2), lab.lose(3)
    assert [each.started[6:8] for each in lab.status.lost(lab.rows()[0].id)] == ["02", "03"]
    while target := lab.rows()[0].target:
        decide(lab.status, target, "Ada", "x", [])
    assert "A later attempt was lost. Accepted by Ada" in lab.rows()[0].reason
    lab.add(4, ERROR), lab.lose(5)
    assert lab.states() == "blocked"


def test_the_loss_of_a_blocked_runs_only_report_can_be_accepted(lab):
    lab.add(1), lab.delete(lab.add(2, ERROR))
    decide(lab.status, lab.rows()[0].target, "Ada", "x", [])
    assert lab.states() == "ready"


def test_a_job_that_only_sampled_a_task_or_ran_another_model_does_not_hold_it(lab):
    (
        lab.add(1),
        lab.add(1, attempts=[attempt("b")], job="b"),
        lab.add(1, attempts=[attempt("a", "u")], job="a"),
    )
    lab.add(2, attempts=[attempt(sampled=True)], job="a")
    lab.lose(3, job=("nightly", "a"))
    assert lab.states() == "ready ready review"


def test_each_model_of_a_lost_job_moves_on_by_itself(lab):
    lab.add(1, attempts=[attempt("b")], job="b"), lab.add(2, job="a"), lab.add(4, job="a")
    lab.lose(3, job=("nightly", None))
    assert lab.states() == "ready review"


def test_what_a_lost_start_ran_is_still_due(lab):
    lab.add(2, job="a", started=at(1).isoformat())
    lab.lose(2, job=("nightly", "a"), journal="/job/")
    status = lab.status
    assert len(status.losses.subjects(*status.losses.all)) == 1


def test_a_loss_that_names_its_model_holds_it_in_every_folder(lab):
    (
        lab.add(1, journal="/near/a.json"),
        lab.add(1, attempts=[attempt("a", "u")], journal="/far/a.json"),
    )
    lab.lose(2, journal="/near/b.json", suts=("a",))
    assert lab.states() == "review review"


def test_a_plain_name_or_a_folder_of_another_name_proves_nothing(lab):
    lab.add(1, journal="/one/results.json"), lab.lose(2, journal="/two/results.json")
    assert lab.states() == "review"
    lab.add(3), lab.lose(4, journal="/other/results_2026-09-03T01-00-00.json")
    assert lab.states() == "review"
    lab.add(5), lab.lose(6, journal="/copy/runs/results_2026-09-05T01-00-00.json")
    assert lab.states() == "ready"


def test_a_damaged_report_holds_the_benchmarks_of_its_folder(lab):
    lab.add(1)
    key = lab.add(1, attempts=[attempt("a", "u")]).benchmark_key
    lab.store.files.write(f"runs/{key}/unknown+place+20260902T020000.000000Z-0000.json", b"{")
    assert lab.states() == "ready review"


def test_refused_files_give_their_own_reason_and_harness(lab):
    lab.add(1)
    refused = {"attempts": [], "finished": False, "harness": "modelbench", "folder": "new"}
    known = Circumstances(harnesses=("lm-eval",))
    first = lab.add(2, replace(ERROR, problem="P.", message="x"), circumstances=known, **refused)
    second = lab.add(3, checks=CRASHED, **refused)
    reasons = [lab.status.standing(each).reason for each in (first, second)]
    assert (lab.states(), reasons) == ("review", ["P.", "Its check crashed."])


def test_an_unfinished_attempt_is_no_loss_and_a_refusal_may_take_a_losss_place(lab):
    lab.add(1, ERROR, finished=False)
    assert not lab.status.losses.all
    lab.lose(2, "runs", suts=("a",)), lab.add(2, ERROR, attempts=[], finished=False)
    assert len(lab.status.losses.unchecked) == 1


def test_a_loss_is_pending_while_it_holds_any_row(lab):
    lab.release = {
        "suts": ["a", "b"],
        "columns": {"c": {"benchmark": "t", "where": {"batch": 1}}},
        "benchmarks": ["u"],
    }
    lab.add(1, ERROR, attempts=[attempt("a", "v")]), lab.lose(2, benchmarks=("v",))
    for day, sut, batch in (3, "a", 1), (5, "a", 2), (5, "b", 1):
        lab.add(day, attempts=[attempt(sut, settings=[Setting("batch", batch, "incidental")])])
    lab.lose(4, benchmarks=("t",))
    status = lab.status
    assert list(map(status.is_pending, status.losses.open)) == [True, True]


# Files


@pytest.mark.parametrize(
    ("findings", "fields", "state"),
    [
        ([], {"copies": COPY}, "ready"),
        ([], {"copies": COPY, "files": "mRS"}, "ready"),
        ([], {}, "review"),
        ([ERROR], {}, "blocked"),
    ],
)
def test_a_result_file_must_be_kept(lab, findings, fields, state):
    lab.add(1, *findings, **{"files": "mR"} | fields)
    assert lab.states() == state
    lab.store.files.remove(f"records/{hashlib.sha256(b'{}').hexdigest()}.json")
    assert lab.states() != "ready"


@pytest.mark.parametrize(
    ("other", "reason"),
    [(WARNING, "which is waiting for review."), (ERROR, "which is blocked.")],
)
def test_a_result_file_goes_out_only_with_all_its_scores(lab, other, reason):
    note = finding("note", "fine")
    both = [attempt(findings=[0]), attempt("b", findings=[1])]
    lab.add(1, note, other, attempts=both, copies=COPY)
    first, second = lab.rows()
    assert (first.reason.endswith(reason), "also holds" in second.reason) == (True, False)


def test_a_result_file_cannot_hold_a_replaced_or_unpublished_score(lab):
    lab.add(1, attempts=[attempt(), attempt("b")], copies=COPY)
    assert lab.states() == "ready ready"
    assert lab.rows("r")[0].reason.endswith("which is not what the release publishes.")
    lab.add(2, attempts=[attempt("b")])
    assert lab.rows()[0].reason.endswith("which a later attempt has replaced.")


def test_a_result_file_can_go_out_with_a_release_that_picks_all_its_scores(lab):
    lab.release = {"suts": ["a", "b"], "columns": {"c": {"benchmark": "t", "where": {"seed": 1}}}}
    lab.add(1, attempts=[attempt(it, settings=[seed(1)]) for it in "ab"], copies=COPY)
    lab.add(2, attempts=[attempt("b", settings=[seed(2)])])
    assert (lab.states(), lab.status.refusal("m1['a', 'b']", "r")) == ("review ready", None)


def test_a_file_is_refused_for_a_score_outside_the_release(lab):
    lab.add(1, attempts=[attempt(), attempt("a", "u", score=None)])
    assert lab.status.refusal("m1['a']", "r") == "waiting for review: It has no score."


def test_the_scores_of_a_file_that_is_not_exported_stand_alone(lab):
    lab.add(1, ERROR, attempts=[attempt("a", "u")])
    entry = lab.add(2, attempts=[attempt(), attempt("a", "u")])
    lab.add(3, attempts=[attempt("a", "u")])
    assert (lab.states("r"), lab.standing(entry)) == ("ready", "ready")


@pytest.mark.parametrize(("findings", "why"), [([ERROR], "blocked: it had"), ([], "replaced: the")])
def test_files_that_were_changed_in_place_are_refused(lab, findings, why):
    lab.add(1, *findings), lab.add(1, files="n")
    assert lab.status.refusal("m1['a']").startswith(why)


def test_a_file_of_two_runs_can_go_out_with_the_one_that_is_ready(lab):
    files = lab.store.reports.load(lab.add(1)).run.files
    run = lab.store.reports.load(lab.add(2, ERROR, attempts=[attempt("b")], trial=True)).run
    lab.store.reports.add(replace(run, trial=False, files=[*run.files, *files]))
    assert lab.status.refusal("m1['a']") is None


def test_a_check_of_other_files_than_an_old_policys_stands_by_itself(lab):
    lab.add(1, ERROR, files="mst", policy=OTHER_POLICY, folder="old")
    own = lab.add(1, files="mu")
    status = lab.status
    assert status.standing_check(status.check(own)).entry == own


def test_an_old_policys_warning_with_more_files_does_not_stand(lab):
    fuller = lab.add(1, WARNING, files="ms", policy=OTHER_POLICY)
    assert (lab.standing(lab.add(1)), lab.standing(fuller)) == ("ready", "replaced")


def test_a_file_names_the_score_or_the_copy_at_fault(lab):
    problem = replace(ERROR, problem="P.", message="x")
    one = lab.add(1, problem)
    two = lab.add(2, problem, attempts=[attempt("b"), attempt("b", "u")])
    good = lab.add(1, files="z", folder="copy")
    assert [lab.status.standing(it).reason for it in (one, good)] == [
        "P.",
        f"Its copy {path(1)}: P.",
    ]
    assert lab.status.standing(two).reason == "b on t. P."
    whole = lab.add(3, attempts=[attempt("c")])
    lab.add(4, attempts=[attempt("c")])
    assert "by a later attempt" in lab.status.standing(whole).reason


def test_a_file_waits_only_for_its_own_findings(lab):
    metrics = [MetricValue("t", "odd", 7, doubt="It is odd.")]
    lab.release["suts"] = ["a", "b"]
    own = lab.add(1, attempts=[attempt(metrics=metrics)])
    (
        lab.add(2, ERROR, attempts=[attempt(sampled=True)]),
        lab.add(2, WARNING, attempts=[attempt("b")]),
    )
    assert not lab.status.standing(own).findings


def test_any_metric_in_doubt_of_a_run_can_be_accepted(lab):
    one_column(lab, metric="odd")
    metrics = [MetricValue("t", "odd", 7, doubt="It is odd.")]
    entry = lab.add(1, attempts=[attempt(metrics=metrics), attempt("a", "u")])
    assert lab.status.standing(entry).target == entry.path


def test_a_file_is_held_only_by_what_releases_have_against_its_own_run(lab):
    lab.release["suts"] = ["a", "b", "missing"]
    lab.add(1), lab.add(2, ERROR, attempts=[attempt("b")])
    assert lab.status.refusal("m1['a']") is None


def test_a_file_that_one_release_holds_back_can_go_out_with_another(lab):
    lab.add(1), lab.add(1, attempts=[attempt("b", settings=protocol(1))])
    lab.add(2, attempts=[attempt("a", "u"), attempt("a", "v")])
    lab.add(2, attempts=[attempt("b", "v", settings=protocol(1))])
    releases = {
        "all": {"suts": ["a", "b"], "benchmarks": ["t", "v"]},
        "own": {"suts": ["a"], "benchmarks": ["t", "u"]},
    }
    status = Status(lab.store, Settings(releases=releases))
    assert status.refusal("m1['a']") is None
    assert "In release all" in status.refusal("m2['a']")
    assert status.refusal("m2['a']", "own") is None


def test_a_record_agreed_if_the_last_check_that_saw_one_says_so(lab):
    failed = [CheckResult("wrong", "failed", 1, family="record")]
    lab.add(1, ERROR, files="mr", records=["r"], checks=failed)
    assert not lab.status.record_agreed(path(1), "m1['a']")
    lab.add(1, replace(ERROR, severity="warning"), files="ms", records=["s"], checks=failed)
    assert lab.status.record_agreed(path(1), "m1['a']")
    assert not lab.status.record_agreed(path(1), "other bytes")
    lab.add(1, files="mt", records=["t"], checks=[CheckResult("x", "crashed", 0, family="record")])
    assert not lab.status.record_agreed(path(1), "m1['a']")


def test_the_bytes_of_a_run_that_died_at_once_stand_for_its_name_anywhere(lab):
    entry = lab.add(1, ERROR, attempts=[], finished=False, run_id=None)
    assert lab.is_dealt_with(entry, path(1, "moved"))


@pytest.mark.parametrize(
    ("fields", "other", "is_same_key", "is_same_content"),
    [
        ({"run_id": "x"}, {"journal": "/b"}, True, True),
        ({"finished": True}, {"journal": "/b"}, True, True),
        ({}, {"journal": "/b"}, False, False),
        ({}, {"journal": "/moved/a"}, True, True),
        ({"files": []}, {"journal": "/moved/a"}, False, True),
        ({"files": []}, {"journal": "/b"}, False, True),
        ({"started": "2026-09-01T00:00:00.5", "run_id": "x"}, {"run_id": "y"}, True, True),
    ],
)
def test_which_reports_are_of_one_run(lab, fields, other, is_same_key, is_same_content):
    run = lab.store.reports.load(
        lab.add(1, journal="/a", started=None, run_id=None, finished=False)
    ).run
    one, two = identify(replace(run, **fields)), identify(replace(run, **fields | other))
    assert (one.key == two.key, one.content == two.content) == (is_same_key, is_same_content)


def test_a_run_concerns_only_models_that_gave_its_very_replies(lab):
    entry = lab.add(1, attempts=[attempt(replies="r"), attempt("a", "u")])
    lab.add(2, attempts=[attempt("b", replies="s"), attempt("b", "u")])
    status = lab.status
    assert not status.sharing_replies(status.check(entry))


def test_an_attempt_with_no_settings_is_at_each_checkpoint(lab):
    lab.add(1, attempts=[attempt(settings=step("x"))])
    entry, status = lab.add(2, attempts=[attempt(settings=[])]), lab.status
    assert len(status.series_of(status.check(entry))) == 1


# Releases


def test_a_missing_row_says_what_was_asked_for_and_chooses_no_variant(lab):
    rows = {"x": {"sut": "c", "where": {"shots": 5}}}
    lab.release = {"suts": ["a", "b", "c"], "rows": rows, "benchmarks": ["t"]}
    (
        lab.add(1),
        lab.add(2, attempts=[attempt(settings=protocol(0, 5))]),
        lab.add(1, attempts=[attempt("b")]),
    )
    assert [row.reason for row in lab.rows("r")] == [
        "It passed.",
        "It passed.",
        "No run was checked.",
        "No run with shots = 5 was checked.",
    ]


def test_a_name_that_fits_several_subjects_says_what_they_are(lab):
    lab.release["suts"] = ["a", "b", "c", "d"]
    for day in 1, 2:
        lab.add(
            day,
            attempts=[
                attempt(
                    settings=[
                        Setting("shots", day - 1, "variant"),
                        Setting("revision", day, "model"),
                    ]
                )
            ],
        )
        made_up = [Setting("model_args", day, "model"), Setting("revision", "x", "model"), *PLAIN]
        lab.add(day, attempts=[attempt("b", settings=made_up)])
        lab.add(day, attempts=[attempt("c", settings=[*PLAIN, Setting("n", day, "variant")])])
    lab.release["suts"] = ["a", "b"]
    first, second = lab.rows("r")
    assert ("2 checkpoints" in first.reason, "made this name up" in second.next_step) == (
        True,
        True,
    )
    lab.release["suts"] = ["c"]
    assert "2 variants" in lab.rows("r")[0].reason


def test_where_can_ask_for_a_harness_and_for_a_setting_that_nothing_has(lab):
    lab.add(1), lab.add(2, ERROR, harness="inspect")
    one_column(lab, where={"harness": "lm-eval"})
    assert lab.states("r") == "ready"
    one_column(lab, where={"top_p": 1})
    assert lab.states("r") == "missing"


def test_repeats_are_the_latest_runs_of_just_so_many_seeds(lab):
    one_column(lab, repeats=3)
    for day, number in enumerate([1, 2, 3, 3, 4, 4], 1):
        lab.add(day, attempts=[attempt(settings=[seed(number)])])
    assert [row.started[8:10] for row in lab.rows("r")] == ["06", "04", "02"]
    one_column(lab)
    assert len(lab.rows("r")) == 1


def test_a_repeat_whose_report_is_gone_is_missed_and_a_copy_is_no_repeat(lab):
    one_column(lab, repeats=2)
    own = Setting("dtype", "half", "own")
    lab.add(2, attempts=[attempt(settings=[own, seed(2)])])
    lab.add(2, attempts=[attempt(settings=[own, seed(3)])], files="z", folder="copy")
    assert lab.states("r") == "ready missing"
    lab.delete(lab.add(1, attempts=[attempt(settings=[own, seed(1)])]))
    assert lab.states("r") == "ready review"


def test_seeds_may_differ_only_among_repeats(lab):
    lab.release["suts"] = ["a", "b"]
    for day, sut in enumerate("ab", 1):
        lab.add(day, attempts=[attempt(sut, settings=[Setting("seed", day, "protocol", "seed")])])
    row = lab.rows("r")[0]
    assert (row.reason[:28], "may_differ" in row.next_step) == (
        "It was not measured like b: ",
        True,
    )


def test_a_row_that_lacks_settings_is_told_how_to_get_them(lab):
    lab.release = {"suts": ["a", "b"], "benchmarks": ["all"]}
    lab.add(1, attempts=[attempt(settings=[], parts=["all"])])
    lab.add(2, attempts=[attempt("b", settings=[], parts=["all"])])
    assert lab.rows("r")[0].next_step == CHECK_AGAIN
    one_column(lab, where={"top_p": 0})
    assert lab.rows("r")[0].next_step == CHECK_AGAIN
    lab.add(3, attempts=[attempt(settings=protocol("?"))])
    assert lab.rows("r")[0].next_step.startswith("Run it again")


def test_a_column_lists_a_tasks_own_metrics_and_keeps_its_headlines_interval(lab):
    metrics = [MetricValue("t", "acc", 0.5, 0.1), MetricValue("all", "f1", 0.5, weights="items")]
    lab.add(1, attempts=[attempt(metric="acc", metrics=metrics, lower=0.1, upper=0.6)])
    one_column(lab, metric="f1")
    assert lab.rows("r")[0].reason == "It has no metric f1. It has acc."
    one_column(lab, metric="acc")
    assert lab.rows("r")[0].lower == 0.1


def test_only_an_open_finding_of_shared_replies_holds_the_other_row(lab):
    lab.release["suts"] = ["a", "b", "c"]
    lab.add(1, attempts=[attempt(replies="r")]), lab.add(1, attempts=[attempt("c")])
    entry = lab.add(2, WARNING, attempts=[attempt("b", replies="r")])
    assert lab.states("r") == "review review ready"
    lab.accept(entry, lab.rows()[1].findings[1])
    assert lab.states("r") == "ready review ready"


def test_an_unlike_row_that_is_blocked_stays_blocked(lab):
    lab.release["suts"] = ["a", "b"]
    lab.add(1, ERROR), lab.add(1, attempts=[attempt("b", settings=protocol(1))])
    assert lab.states("r") == "blocked review"


@pytest.mark.parametrize(
    ("other", "where", "states"),
    [
        ({}, {}, "review review"),
        ({}, {"revision": "y"}, "ready ready"),
        ({"sampled": True}, {}, "ready review"),
        ({"settings": []}, {}, "ready ready"),
    ],
)
def test_only_whole_scores_show_that_a_row_mixes_checkpoints(lab, other, where, states):
    lab.release = {
        "suts": ["a"],
        "benchmarks": ["t"],
        "columns": {"c": {"benchmark": "u", "where": where}},
    }
    lab.add(1, attempts=[attempt(settings=step("x", Setting("adapter", "z", "model")))])
    lab.add(2, attempts=[attempt("a", "u", **{"settings": step("y")} | other)])
    assert lab.states("r") == states


# Reports of earlier releases


def test_only_an_old_report_that_lacks_something_is_checked_again(lab):
    lab.store.reports.next_number = lambda: 0
    lab.add(1, files=""), lab.add(2, attempts=[attempt("b")])
    assert lab.status.to_check_again() == [path(1)]


@pytest.mark.parametrize(("sampled", "overrides"), [(True, False), (False, True)])
def test_a_report_of_0_1_gains_its_attempts(sampled, overrides):
    findings = [WARNING, *[finding("note", "whole-prompt-set-used")] * sampled]
    checks = [CheckResult("x", "skipped", 0, "no reason")]
    old = report(
        *findings, suts=["a"], benchmarks=["t"], attempts=[], checks=checks, crossfoot_version=None
    )
    run = upgrade.upgraded(old, overrides)
    assert (run.trial, [each.sampled for each in run.attempts]) == (overrides, [sampled])
    calibration = CheckResult("y", "skipped", 0, "calibration writes no record")
    assert not upgrade.upgraded(replace(old, checks=[*checks, calibration]), False).attempts


def test_a_report_of_0_2_gains_its_own_metrics():
    keys = "sut", "benchmark", "metric", "score"
    rows = [
        ("a", "t", "acc", 0.5),
        ("b", "t", "acc", 1),
        ("a", "u", "acc", 1),
        ("a", "t", "f1", None),
    ]
    table = [dict(zip(keys, row, strict=True)) | {"stderr": None, "headline": True} for row in rows]
    attempts = [attempt(), attempt("b", metric="bypass,none")]
    old = report(attempts=attempts, tables=Tables(metric=table), crossfoot_version="0.2.0")
    scored, predicted = upgrade.upgraded(old, False).attempts
    assert (scored.metrics, predicted.predictions_only) == ([MetricValue("t", "acc", 0.5)], True)


@pytest.mark.parametrize(("is_copy", "state"), [(False, "review"), (True, "ready")])
def test_a_receipt_of_0_2_with_no_report_is_a_loss(lab, is_copy, state):
    lab.add(1)
    receipt = msgspec.json.encode({"checked": at(2), "is_copy": is_copy})
    lab.store.files.write("receipts/places/somewhere.json", receipt)
    assert lab.states() == state


def test_a_model_outside_a_release_adds_no_task_to_its_group(lab):
    lab.release["benchmarks"] = ["all"]
    lab.add(1, attempts=[attempt(parts=["all"])])
    lab.add(2, attempts=[attempt("b", "u", parts=["all"])])
    assert lab.states("r") == "ready"


@pytest.mark.parametrize("faulty", [1, 2])
def test_a_cell_with_no_repeats_has_one_of_two_runs_of_one_second(lab, faulty):
    for number in 1, 2:
        own = {"attempts": [attempt(settings=[seed(number)])], "files": str(number)}
        lab.add(1, *[ERROR] * (number == faulty), run_id=str(number), folder=str(number), **own)
    assert lab.states("r") == "blocked"
