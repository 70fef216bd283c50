"""What the board makes of earlier runs, on reports and snapshots that are made by hand."""

from datetime import date

import numpy as np
import pytest
from msgspec.structs import replace

from crossfoot.history import drift
from crossfoot.history.drift import CACHED_REPLIES, SHARED_REPLIES, AttemptChange, Drift
from crossfoot.history.past import StoredAttempt
from crossfoot.history.snapshot import ITEM, SNAPSHOT, Performance, Snapshot, StatedScore, encode
from crossfoot.policy import Policy, Thresholds
from crossfoot.releases.attempts import CHECK_AGAIN, runs_digest
from crossfoot.reports.comparison import SettingChange
from crossfoot.reports.model import Consequence, MetricValue, Setting
from crossfoot.storage import summaries
from support.lab import CRASHED, ERROR, OTHER_POLICY, PLAIN, WARNING, at, attempt, protocol
from support.sample_reports import finding, report

SHARED, JUMP = finding("warning", SHARED_REPLIES), finding("warning", "scores-steady")
OVERALL = StatedScore("t", None, None, [0], 0.5)


def performance(voice=0, right=20, stock=False, score=OVERALL, failed=0, **fields):
    """Forty long answers, which are the same for the same voice."""
    items = np.zeros(40, ITEM)
    items["number"], items["prompt"], items["chars"] = range(40), range(100, 4100, 100), 300
    items["answer"] = 7 if stock else items["prompt"] + voice + 1
    items["value"], items["vote_cached"] = np.arange(40) < right, stock
    return Performance({"t": replace(score, score=right / 40)}, items.tobytes(), failed, **fields)


def night(lab, day, sut, voice, *findings, cached=False, peers=None, own=None, **fields):
    """Stores a modelbench run. One with no voice has lost its snapshot."""
    its = performance(voice or 0, cached=list(range(40 * cached)))
    snapshot = {SNAPSHOT: encode(Snapshot(f"night {day}", {sut: its}))} if voice else None
    attempts = [attempt(sut, peers=peers, **own or {})]
    fields = {"harness": "modelbench", "attachments": snapshot, "attempts": attempts} | fields
    return lab.add(day, *findings, **fields)


def checks(lab, sut):
    return [it.check for row in lab.rows() if row.sut == sut for it in row.findings]


@pytest.mark.parametrize(
    ("findings", "fields", "is_searched"),
    [
        ([], {}, True),
        ([WARNING], {}, True),
        ([finding("error", "scores-steady")], {}, True),
        ([ERROR], {}, False),
        ([], {"finished": False}, False),
        ([], {"checks": CRASHED}, False),
        ([], {"started": None}, False),
        ([], {"harness": "lm-eval", "benchmarks": ["u"]}, False),
    ],
)
def test_answers_are_looked_for_in_sound_runs_only(lab, findings, fields, is_searched):
    night(lab, 1, "a", 1, *findings, **fields), night(lab, 2, "b", 1)
    assert checks(lab, "b") == [SHARED_REPLIES] * is_searched


@pytest.mark.parametrize(("voices", "found"), [((1, 2), []), ((2, 1), [SHARED_REPLIES])])
def test_answers_are_looked_for_in_each_models_latest_run(lab, voices, found):
    night(lab, 1, "a", voices[0]), night(lab, 2, "a", voices[1]), night(lab, 3, "b", 1)
    assert checks(lab, "b") == found
    peers = lab.status.judge.peers
    assert peers.past(peers.sound_before(at(3), ["t"])).latest["a"].name == "night 2"


@pytest.mark.parametrize(("most", "found"), [(1, []), (2, [SHARED_REPLIES])])
def test_answers_are_looked_for_in_the_newest_runs_only(lab, most, found):
    lab.policy = {"thresholds": {"history_peers": most}}
    night(lab, 1, "a", 1), night(lab, 2, "c", 2), night(lab, 3, "b", 1)
    assert checks(lab, "b") == found
    before = lab.status.judge.peers.before(at(3), ["t"], most)
    assert [each.suts for each in before] == [("c",), ("a",)][:most]


def test_only_a_damaged_snapshot_that_is_needed_is_named(lab):
    damaged = {"attachments": {SNAPSHOT: b"x"}}
    night(lab, 1, "a", 1, **damaged), night(lab, 2, "a", 2), night(lab, 3, "c", None)
    needed = night(lab, 4, "b", 3, **damaged)
    peers = lab.status.judge.peers
    assert peers.past(peers.sound_before(at(5), ["t"])).unreadable == [needed.path]


def test_runs_of_one_moment_are_searched_in_one_order_and_by_their_last_check(lab):
    night(lab, 1, "c", 2), night(lab, 1, "b", 3), night(lab, 1, "a", 1)
    last = night(lab, 1, "a", 1, files="z", folder="copy")
    before = lab.status.judge.peers.before(at(2), ["t"], 9)
    assert [it.digest for it in before] == sorted((it.digest for it in before), reverse=True)
    assert last in [each.entry for each in before]


def test_a_run_that_took_answers_for_one_of_its_models_is_not_searched(lab):
    night(lab, 1, "a", 1)
    both = encode(Snapshot("both", {"b": performance(1), "c": performance(2)}))
    night(lab, 2, "b", 1, attempts=[attempt("b"), attempt("c")], attachments={SNAPSHOT: both})
    night(lab, 3, "a", 1)
    assert lab.states() == "ready review ready"


def test_answers_from_a_cache_are_one_error(lab):
    night(lab, 1, "a", 1), night(lab, 2, "a", 1, cached=True), night(lab, 3, "b", 1, cached=True)
    assert (checks(lab, "a"), checks(lab, "b")) == ([], [CACHED_REPLIES])


@pytest.mark.parametrize(
    ("earlier", "own", "fields", "state"),
    [
        (2, 1, {}, "ready"),
        (1, 1, {}, "review"),
        (None, 1, {}, "review"),
        (2, None, {}, "review"),
        (2, 1, {"own": {"settings": []}}, "review"),
        (2, 1, {"started": None, "peers": "x"}, "review"),
    ],
)
def test_a_stated_finding_is_withdrawn_only_on_whole_evidence(lab, earlier, own, fields, state):
    night(lab, 1, "c", 3), night(lab, 2, "a", earlier), night(lab, 3, "b", own, SHARED, **fields)
    row = lab.rows()[1]
    assert (row.state, [it.message for it in row.findings]) == (
        state,
        [SHARED.message] * (state == "review"),
    )


def test_a_check_that_searched_the_runs_before_it_is_believed(lab):
    entry = night(lab, 1, "a", 2)
    first = lab.status.check(entry)
    night(lab, 2, "b", 1, SHARED, peers=runs_digest([first.digest]))
    night(lab, 1, "c", 3, SHARED, benchmarks=["u"])
    assert lab.states() == "ready review review"


@pytest.mark.parametrize(
    ("folded", "others", "state", "is_checked_again"),
    [
        ("responses-fresh", [], "review", True),
        ("responses-fresh", [ERROR], "blocked", False),
        (SHARED_REPLIES, [], "ready", False),
    ],
)
def test_a_withdrawn_finding_takes_no_other_with_it(lab, folded, others, state, is_checked_again):
    cause = replace(finding("error", CACHED_REPLIES), consequences=[Consequence(folded, "x", 1)])
    night(lab, 1, "b", 1, cause, *others, peers="x")
    (row,) = lab.rows()
    assert (row.state, row.next_step == CHECK_AGAIN) == (state, is_checked_again)


def test_a_comparison_is_made_once_for_all_readers(lab, monkeypatch):
    lab.add(1), lab.add(2, attempts=[attempt(settings=protocol(1))])
    lab.add(3, attempts=[attempt(settings=protocol(1))])
    assert lab.states() == "review"
    monkeypatch.setattr(drift, "findings", lambda *_: pytest.fail("It was made again."))
    assert lab.states() == "review"


@pytest.mark.parametrize(
    ("is_same_run", "stated", "changed", "found"),
    [
        (True, [], 1, []),
        (True, [JUMP], 0, ["scores-steady"]),
        (False, [JUMP], 0, []),
        (False, [], 1, ["sut-options-unchanged"]),
    ],
)
def test_a_checks_comparison_counts_only_if_it_was_with_the_same_run(
    lab, is_same_run, stated, changed, found
):
    first = lab.add(1, attempts=[attempt(settings=protocol(0))])
    earlier = lab.status.check(first).digest if is_same_run else "another"
    lab.add(2, *stated, attempts=[attempt(settings=protocol(changed), compared_with=earlier)])
    assert checks(lab, "a") == found


def test_a_run_is_compared_with_one_that_has_no_digests(lab):
    lab.add(1, files="", attempts=[attempt(settings=protocol(0))])
    lab.add(2, attempts=[attempt(settings=protocol(1))])
    assert checks(lab, "a") == ["sut-options-unchanged"]


def test_an_attempt_with_no_score_is_not_compared(lab):
    lab.add(1), lab.add(2, attempts=[attempt(settings=protocol(1), score=None)])
    assert checks(lab, "a") == []


def test_the_last_sound_attempt_is_the_one_compared_with(lab):
    (
        lab.add(1),
        lab.accept(lab.add(2, attempts=[attempt(settings=protocol(1))]), *lab.rows()[0].findings),
    )
    lab.add(3, attempts=[attempt(settings=protocol(1))])
    assert lab.states() == "ready"


def test_an_old_report_inherits_only_the_changes_of_the_last_whole_attempt(lab):
    def old(day, *findings, **fields):
        return lab.add(day, *findings, attempts=[attempt(settings=[], **fields)])

    old(1, WARNING), old(2, finding("warning", "latency-steady"), sampled=True)
    old(3, finding("warning", "failures-steady"), score=None), old(4)
    assert checks(lab, "a") == []
    old(5, JUMP), old(6)
    assert checks(lab, "a") == ["scores-steady"]


@pytest.mark.parametrize(
    ("sut", "column", "day"),
    [
        ("a", {"benchmark": "t", "where": {"top_p": 0}}, "01"),
        ("a", {"benchmark": "all", "where": {"top_p": 0}}, "01"),
        ("a", {"benchmark": "t", "where": {"top_p": 5}}, "03"),
        ("a", {"benchmark": "u", "where": {"top_p": 0}}, "03"),
        ("b", {"benchmark": "t", "where": {"top_p": 0}}, "03"),
    ],
)
def test_an_attempt_that_a_release_asks_for_is_compared_with_its_like(lab, sut, column, day):
    rows = {"x": {"sut": sut, "where": {}}, "y": {"sut": "a", "where": {"revision": "y"}}}
    lab.release = {"rows": rows, "columns": {"c": column}, "benchmarks": ["t"]}
    for each, value in (1, 0), (2, 5), (3, 1):
        entry = lab.add(each, attempts=[attempt(settings=protocol(value))])
        lab.accept(entry, *lab.rows()[0].findings)
    found = lab.status.baseline("lm-eval", attempt(settings=protocol(0), parts=["all"]), at(4))
    assert found.check.started[8:10] == day


def test_a_repair_is_found_in_summaries_that_have_no_digest_of_the_settings(lab, monkeypatch):
    real = summaries._attempt_summary
    monkeypatch.setattr(
        summaries, "_attempt_summary", lambda *its: replace(real(*its), settings=None)
    )
    lab.release["suts"] = ["a", "b"]
    for day, sut, value in (1, "a", 0), (2, "b", 1), (3, "a", 1):
        lab.add(day, attempts=[attempt(sut, settings=protocol(value))])
    assert lab.states() == "ready ready"


def test_two_columns_are_kept_apart_although_changes_of_settings_are_only_notes(lab):
    lab.policy = {"severity": {"sut-options-unchanged": "note"}}
    lab.release = {"suts": ["a"], "columns": {"c": {"benchmark": "t", "where": {"top_p": 0}}}}
    for day, value, score in (1, 0, 0.5), (2, 1, 0.9), (3, 0, 0.9):
        figures = {"score": score, "lower": score - 0.01, "upper": score + 0.01}
        entry = lab.add(day, attempts=[attempt(settings=protocol(value), **figures)])
        if day == 2:
            lab.accept(entry, JUMP)
    assert checks(lab, "a") == ["scores-steady"]


def test_an_incidental_setting_does_not_keep_attempts_apart(lab):
    lab.release = {"suts": ["a"], "columns": {"c": {"benchmark": "t", "where": {"batch": 1}}}}
    first, second = (attempt(settings=[Setting("batch", it, "incidental")]) for it in (1, 2))
    lab.add(1, attempts=[first])
    last = lab.add(2, attempts=[second])
    assert lab.status.baseline("lm-eval", first, at(3)).check.entry == last


def test_a_release_of_other_models_excuses_no_change(lab):
    lab.release["suts"] = ["b"]
    lab.add(1), lab.add(1, attempts=[attempt("b", settings=protocol(1))])
    lab.add(2, attempts=[attempt(settings=protocol(1))])
    assert lab.states() == "review ready"


def test_a_new_attempt_is_a_repair_in_its_own_variants_column(lab):
    lab.release["suts"] = ["a", "b"]
    for day, sut, value, shots in (1, "a", 0, 0), (2, "a", 0, 5), (3, "b", 1, 5):
        lab.add(day, attempts=[attempt(sut, settings=protocol(value, shots))])
    assert not lab.status.baseline("lm-eval", attempt(settings=protocol(1, 5)), at(4))
    assert not lab.status.baseline("lm-eval", attempt("new"), at(4))
    lab.add(1, ERROR, attempts=[attempt("a", "u")])
    assert not lab.status.baseline("lm-eval", attempt("a", "u"), at(4))


def test_replies_of_another_checkpoint_are_one_finding(lab):
    for day, step in enumerate("xy", 1):
        own = {"settings": [*PLAIN, Setting("revision", step, "model")], "replies": "r"}
        night(lab, day, "a", day, own=own)
    assert "those of another checkpoint in" in lab.rows()[1].reason
    night(lab, 3, "b", 2, own={"replies": "r"})
    assert checks(lab, "b") == [SHARED_REPLIES]
    night(lab, 4, "c", 4, WARNING, own={"replies": "r"})
    assert checks(lab, "c") == ["odd", SHARED_REPLIES]


def test_only_the_errors_of_an_old_policys_check_with_more_files_stand(lab):
    both = [attempt(findings=[0]), attempt("a", "u", findings=[1])]
    lab.add(1, ERROR, WARNING, attempts=both, files="ms", policy=OTHER_POLICY)
    lab.add(1, attempts=[attempt(), attempt("a", "u")])
    assert lab.states() == "blocked ready"


# The comparison of two attempts


def drifts(before, after, earlier=None, later=None):
    snapshot = before and encode(Snapshot("first", {"a": before}))
    stored = StoredAttempt(report(), earlier or attempt(), lambda: snapshot)
    return list(AttemptChange(stored, later or attempt(), after, Thresholds(), 1).drifts())


def graded(right, grade, **fields):
    return performance(right, right, score=replace(OVERALL, grade=grade, **fields))


@pytest.mark.parametrize(
    ("before", "after", "found"),
    [
        (performance(), performance(), []),
        (performance(), performance(right=40), [("scores-steady", None)]),
        (graded(20, "F"), graded(21, "G"), [("grades-clear-of-noise", None)]),
        (
            graded(20, "F"),
            graded(40, "G"),
            [("scores-steady", None), ("grades-steady", "scores-steady")],
        ),
        (performance(), performance(failed=20), [("failures-steady", None)]),
        (
            performance(calls=40, latency=1),
            performance(calls=40, latency=9),
            [("latency-steady", None)],
        ),
        (
            performance(right=0, stock=True),
            performance(right=40, stock=True),
            [("stock-answers-judged-alike", None)],
        ),
    ],
)
def test_what_is_found_between_two_attempts(before, after, found):
    assert [(each.check, each.follows) for each in drifts(before, after)] == found


@pytest.mark.parametrize("lost", [(None, performance()), (performance(), None)])
@pytest.mark.parametrize(
    ("later", "tests"),
    [({}, [None]), ({"metrics": [MetricValue("t", "acc", 0.9)]}, ["t"]), ({"metric": "f1"}, [])],
)
def test_without_items_the_stated_scores_of_one_metric_are_compared(lost, later, tests):
    old, new = attempt(lower=0.49, upper=0.51), attempt(score=0.9, lower=0.89, upper=0.91, **later)
    assert [each.test for each in drifts(*lost, old, new)] == tests


def test_the_surest_change_of_score_is_told_first():
    def hazards(x, y):
        items = performance().items.copy()
        items["part"], items["value"] = [0, 1] * 20, np.arange(40) < [x, y] * 20
        scores = {it: StatedScore("t", it, it, [at], x) for at, it in enumerate("xy")}
        return Performance(scores, items.tobytes(), 0)

    assert [each.test for each in drifts(hazards(0, 0), hazards(30, 40))] == ["y", "x"]


HAZARDS = Performance(
    {"t": OVERALL} | {f"{it} en": StatedScore("t", f"uid-{it}", it, [0], 0.5) for it in "xy"},
    b"",
    0,
)


@pytest.mark.parametrize(
    ("setting", "tests"),
    [
        (Setting("reference.x", 1, "protocol", "references"), ["x"]),
        (Setting("prompts", 1, "protocol", "prompts"), ["x", "y"]),
        (Setting("judge", 1, "protocol", "judges"), ["t"]),
        (Setting("model", 1, "own"), ["t"]),
    ],
)
def test_a_changed_setting_names_the_tests_that_it_concerns(setting, tests):
    found = drifts(HAZARDS, HAZARDS, later=attempt(settings=[*PLAIN, setting]))
    assert [each.test for each in found] == tests
    assert not drift.hazards_concerned(SettingChange("x", "protocol", "options", 0, 1), None)


def outcome(found, severity=None, **waiver):
    waivers = [{"reason": "x", "expires": "2999-01-01"} | waiver] if waiver else []
    policy = Policy.model_validate({"waivers": waivers, "severity": severity or {}})
    return [it.severity for it in drift.as_findings(found, "a", policy, date(2999, 1, 1))]


@pytest.mark.parametrize(
    ("waiver", "severities"),
    [
        ({"check": "cached-*", "sut": "a"}, ["note"]),
        ({"check": "cached-*", "sut": "b"}, ["error"]),
        ({"test": "t", "max_rows": 5}, ["error"]),
        ({"sut": "a", "max_rows": 6}, []),
        ({"sut": "a", "max_rows": 5}, ["error"]),
        ({"sut": "a", "max_share": 0.5}, []),
        ({"sut": "a", "max_share": 0.4}, ["error"]),
    ],
)
def test_a_waiver_has_a_scope_and_caps(waiver, severities):
    found = [
        Drift(CACHED_REPLIES, "x", "t", None, 5, 10),
        Drift(CACHED_REPLIES, "y", None, None, 1, 10),
    ]
    assert outcome(found, **waiver) == severities


def test_a_waiver_with_a_cap_is_used_before_one_without():
    waiver = {"reason": "x", "expires": "2999-01-01", "sut": "a"}
    policy = Policy(waivers=[waiver, waiver | {"max_rows": 5}])
    assert not drift.as_findings([Drift(CACHED_REPLIES, "x", "t")], "a", policy, date.today())


def test_a_waivers_cap_counts_only_what_it_covers():
    found = [
        Drift(CACHED_REPLIES, "x", "t", None, 5, 10),
        Drift(CACHED_REPLIES, "y", "u", None, 5, 10),
    ]
    policy = Policy(waivers=[{"reason": "x", "expires": "2999-01-01", "test": "t", "max_rows": 5}])
    assert [it.message for it in drift.as_findings(found, "a", policy, date.today())] == ["y"]


@pytest.mark.parametrize(
    ("severity", "severities"),
    [
        ({}, ["warning"]),
        ({"grades-steady": "error"}, ["error", "warning"]),
        ({"scores-steady": "note"}, ["warning"]),
    ],
)
def test_an_effect_folds_only_under_a_cause_that_is_as_severe(severity, severities):
    found = [Drift("scores-steady", "x", "t"), Drift("grades-steady", "y", "t", "scores-steady")]
    assert outcome(found, severity) == severities
