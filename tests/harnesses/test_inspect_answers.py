"""Scores that add up and still mislead, and sound logs that look suspicious."""

from math import nan

import pytest
from click.testing import CliRunner

from crossfoot.cli import main
from crossfoot.reading.lines import Lines
from crossfoot.schemas.inspect.header import DeclaredScorer
from crossfoot.schemas.inspect.logs import SampleScore
from crossfoot.schemas.inspect.reader import InspectReader
from crossfoot.schemas.inspect.scores import Answer, ScoreFit, fit
from support.inspect_logs import InspectLog, call, metric, sample, samples, scored_by
from support.lm_eval_runs import SECRET
from support.release_desk import Desk

NUMERIC = {"numeric": True}
AT_START = NUMERIC | {"location": "begin"}
ANSWER_LINE = {"pattern": r"ANSWER\s*: (.)"}


@pytest.fixture
def alarms(found):
    return lambda log: {check: its for check, its in found(log).items() if its != "note"}


@pytest.mark.parametrize(
    ("scorer", "options", "reply", "target", "answer", "value", "expected"),
    [
        ("match", {}, "It is Paris.", "paris", "", "C", ScoreFit.FOLLOWS),
        ("match", {}, "It is Rome.", "paris", "", "C", ScoreFit.CONTRADICTED),
        ("match", {"location": "begin"}, "Paris, I think", "Paris", "", "I", ScoreFit.CONTRADICTED),
        ("match", {"ignore_case": False}, "It is Rome", "paris", "", "I", ScoreFit.FOLLOWS),
        ("match", {}, "It is 717", "17", "", "C", ScoreFit.PART_OF_NUMBER),
        ("match", {}, "Paris is the one", "Paris", "", "I", ScoreFit.TARGET_HELD),
        ("match", {"fuzz": 1}, "It is Rome.", "paris", "", "C", None),
        ("match", NUMERIC, "It is $1,000.", "1000", "1000", "C", ScoreFit.FOLLOWS),
        ("match", NUMERIC, "It is 3.1416", "3.14159", "3.1416", "C", ScoreFit.FOLLOWS),
        ("match", NUMERIC, "It is 717", "17", "717", "C", ScoreFit.OTHER_NUMBER),
        ("match", NUMERIC, "It is -17", "17", "-17", "C", ScoreFit.OTHER_NUMBER),
        ("match", NUMERIC, "It is 145341", "145340", "1.4534e+05", "C", ScoreFit.OTHER_NUMBER),
        ("match", NUMERIC, "12 and 5 give 17!", "17", "5", "I", ScoreFit.TARGET_MISSED),
        ("match", NUMERIC, r"So \boxed{17}", "17", "", "I", ScoreFit.TARGET_MISSED),
        ("match", NUMERIC, r"So \frac{1}{17}", "17", "", "I", ScoreFit.FOLLOWS),
        ("match", NUMERIC, "Not 17 but 18!", "17", "17", "C", ScoreFit.EARLIER_ANSWER),
        (
            "match",
            NUMERIC,
            "From 3 we get 17; that is all.",
            "17",
            "3",
            "I",
            ScoreFit.TARGET_MISSED,
        ),
        ("match", NUMERIC, "It is 17 (see step 3)", "17", "17", "C", ScoreFit.EARLIER_ANSWER),
        ("match", NUMERIC, "It is 17; or else 18", "17", "18", "I", ScoreFit.TARGET_HELD),
        ("match", AT_START, "17! From 3", "17", "3", "I", ScoreFit.TARGET_MISSED),
        ("match", AT_START, "3 gives 17", "17", "3", "I", ScoreFit.TARGET_HELD),
        ("includes", {}, "Anything", "", "", "C", ScoreFit.NO_TARGET),
        ("pattern", ANSWER_LINE, "ANSWER: 3\nANSWER: 4", "4", "3", "I", ScoreFit.EARLIER_ANSWER),
        ("pattern", {"pattern": "<(.)>"}, "<3>\nANSWER: 4", "3", "3", "C", ScoreFit.FOLLOWS),
        ("choice", {}, "ANSWER: B,C\nANSWER: A, C", "AC", "B, C", "I", ScoreFit.EARLIER_ANSWER),
        ("choice", {}, "ANSWER: A\nANSWER: B) Rome", "A", "A", "C", ScoreFit.EARLIER_ANSWER),
        ("choice", {}, "ANSWER: B\nMy answer: a guess", "B", "B", "C", ScoreFit.FOLLOWS),
        ("includes", {}, "It is 18.00 in all", "18", "", "C", ScoreFit.FOLLOWS),
        ("includes", {}, "It is 118 in all", "18", "", "C", ScoreFit.PART_OF_NUMBER),
        ("includes", {"ignore_case": False}, "paris", "Paris", "", "C", ScoreFit.CONTRADICTED),
        ("exact", {}, "The Cat!", "cat", None, "C", ScoreFit.FOLLOWS),
        ("exact", {}, "3.50", "3.5", None, "C", ScoreFit.FOLLOWS),
        ("exact", {}, "b c a1", "a1 b c", None, "C", ScoreFit.OTHER_WORDS),
        ("exact", {}, "no no", "no", None, "C", ScoreFit.OTHER_WORDS),
        ("exact", {}, "(3.14)", "3.14", None, "I", ScoreFit.TARGET_MISSED),
        ("f1", {}, "red cat", "cat", None, 0.67, ScoreFit.FOLLOWS),
        ("f1", {"answer_fn": "last"}, "No dog. Cat", "cat", "Cat", 1.0, ScoreFit.FOLLOWS),
        ("f1", {}, "dog", "cat", None, 1.0, ScoreFit.OTHER_WORDS),
        ("pattern", {"pattern": "(.)"}, "x", "y", "y", "C", ScoreFit.CONTRADICTED),
        ("answer", {"pattern": "word"}, "ANSWER: no", "no", "no", "I", ScoreFit.CONTRADICTED),
        ("answer", {}, "ANSWER: no\nANSWER: yes", "yes", "no", "I", ScoreFit.EARLIER_ANSWER),
        ("answer", {}, "ANSWER: no\nANSWER: yes", "no", "no", "C", ScoreFit.EARLIER_ANSWER),
        ("answer", {}, "ANSWER: **yes**", "yes", "**yes**", "I", ScoreFit.TARGET_MISSED),
        ("choice", {}, "ANSWER: 21", "12", "21", "I", ScoreFit.FOLLOWS),
        ("choice", {}, "ANSWER: B, A", "AB", "A, B", "C", ScoreFit.FOLLOWS),
        ("choice", {}, "ANSWER: A\nNo. Answer: B.", "A", "A", "C", ScoreFit.EARLIER_ANSWER),
        (
            "choice",
            {},
            "ANSWER: A\nANSWER: B\nThat is all.",
            "B",
            "A",
            "I",
            ScoreFit.EARLIER_ANSWER,
        ),
        ("choice", {}, "ANSWER: A\nANSWER: B", "C", "A", "I", ScoreFit.FOLLOWS),
        ("choice", {}, "ANSWER: A", "99", "A", "I", ScoreFit.NO_OPTION),
    ],
)
def test_a_text_scorers_value_is_derived_again(
    scorer, options, reply, target, answer, value, expected
):
    score = SampleScore(value, reply if answer is None else answer, reply)

    assert fit(DeclaredScorer(scorer, options), score, Answer(reply, [target], 77)) is expected


@pytest.mark.parametrize(
    ("options", "explanation", "value", "expected"),
    [
        ({}, "I give the grade:\n\nGRADE: C", "C", ScoreFit.FOLLOWS),
        ({}, "**Grade**: incorrect", "I", ScoreFit.FOLLOWS),
        ({}, "GRADE: C\nWhy this grade: they agree. No downgrade: I", "C", ScoreFit.FOLLOWS),
        ({}, "One might say GRADE: C, but no.\nGRADE: I", "C", ScoreFit.EARLIER_GRADE),
        ({}, "One might say GRADE: C, but no.\nGRADE: FAIL", "C", ScoreFit.EARLIER_GRADE),
        ({}, "One might say GRADE: C, but no.\nGrade - I", "C", ScoreFit.EARLIER_GRADE),
        ({}, "Grade: Cannot tell", "C", ScoreFit.EARLIER_GRADE),
        ({}, "GRADE: P", "P", ScoreFit.NOT_OFFERED),
        ({"template": "{answer} {instructions}"}, "GRADE: P", "P", ScoreFit.NOT_OFFERED),
        ({"template": "{answer} Say C, P or I."}, "GRADE: P", "P", ScoreFit.FOLLOWS),
        ({"partial_credit": True}, "GRADE: P", "P", ScoreFit.FOLLOWS),
        ({"grade_pattern": r"SCORE: (\d)"}, "GRADE: I. SCORE: 7", "7", ScoreFit.FOLLOWS),
        ({"model": ["a", "b", "c"]}, "GRADE: I", "C", None),
    ],
)
def test_a_grade_is_the_graders_last(options, explanation, value, expected):
    score = SampleScore(value, "x", explanation)

    assert fit(DeclaredScorer("model_graded_qa", options), score, Answer("x", ["x"], 0)) is expected


def number(reply, answer, value):
    return {"value": value, "answer": answer, "explanation": reply}, {"reply": reply}


RIGHT = number("It is 4", "4", "C")


@pytest.mark.parametrize(("release", "names_bug"), [("0.3.220", True), ("0.3.299", False)])
def test_a_wrong_number_that_was_accepted_is_an_error_that_names_the_bug(check, release, names_bug):
    log = scored_by("match", [RIGHT, RIGHT, number("It is 14", "14", "C")], release, numeric=True)

    (finding,) = check(log).findings
    assert (finding.check, finding.severity) == ("values-follow", "error")
    assert ("0.3.221" in finding.advice) is names_bug
    assert "estore" not in finding.advice


@pytest.mark.parametrize(
    ("bad", "limit"), [(number("2 and 2 give 4!", "2", "I"), 6), (number("4 or 5!", "4", "C"), 2)]
)
def test_misread_answers_are_a_warning_from_their_threshold(alarms, bad, limit):
    def with_bad(count):
        return scored_by("match", [bad] * count + [RIGHT] * (200 - count), numeric=True)

    assert alarms(with_bad(limit - 1)) == {}
    assert alarms(with_bad(limit)) == {"answers-scored-as-given": "warning"}


def test_a_score_near_zero_whose_replies_hold_the_target_is_a_warning(alarms):
    def row(reply, value="I"):
        return {"value": value, "answer": reply}, {"reply": reply, "target": "Paris"}

    wordy = [row(f"I think it is Paris, {at}") for at in range(12)]

    assert alarms(scored_by("exact", wordy)) == {"scorer-reads-replies": "warning"}
    assert alarms(scored_by("exact", [row("Paris", "C"), *wordy])) == {}


def test_values_that_a_built_in_scorers_rule_does_not_confirm_are_counted_in_a_note(check):
    rows = [({"value": it, "answer": "4 cats"}, {"reply": "4 cats"}) for it in (0.67, 0.9)]

    (finding,) = check(scored_by("f1", rows)).findings
    assert (finding.check, "1 of 2 values of f1" in finding.message) == ("values-recomputed", True)


def test_a_target_that_is_no_option_is_an_error(alarms):
    score = {"value": "I", "answer": "A", "explanation": "ANSWER: A"}
    rows = [(score, {"reply": "ANSWER: A", "choices": ["x", "y"], "target": it}) for it in "BC"]

    assert alarms(scored_by("choice", rows)) == {"targets-are-options": "error"}


@pytest.mark.parametrize(
    "trouble",
    [
        {"reason": "timeout"},
        {"reason": "judge_error"},
        {"explanation": "Scoring timed out after 5s"},
        {"metadata": {"math_scorer_status": "answer_timeout"}},
    ],
)
def test_a_scorer_that_timed_out_or_failed_is_named(alarms, trouble):
    rows = [({"value": "C"}, {}), ({"value": "I", **trouble}, {})]

    assert alarms(scored_by("own", rows)) == {"scorers-finished": "warning"}


@pytest.mark.parametrize(
    ("scorer", "events", "is_named"),
    [
        ("model_graded_qa", [{"event": "tool"}], True),
        ("own", [], True),
        ("own", [{"event": "tool"}], False),
    ],
)
def test_an_empty_answer_may_be_right_only_if_the_scorer_can_see_other_work(
    alarms, scorer, events, is_named
):
    rows = [({"value": "C"}, {"reply": "", "events": events})] + [({"value": "C"}, {})] * 40

    assert ("blanks-not-rewarded" in alarms(scored_by(scorer, rows))) is is_named


def test_a_reply_that_was_cut_off_after_its_letter_is_whole(check, alarms):
    def row(answer, reply):
        score = {"value": "C" if answer else "I", "answer": answer, "explanation": reply}
        return score, {"reply": reply, "target": "A", "stop_reason": "max_tokens"}

    read = [row("A", "ANSWER: A, since")] * 20

    assert alarms(scored_by("choice", read)) == {}
    (finding,) = check(scored_by("choice", [row("", "Let me"), *read])).findings
    assert "cut off at the token limit" in finding.message


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (call("m-2026-01-01"), call("m-2026-06-01"), "one-model-answered"),
        (call("m"), call("m-mini"), "one-model-answered"),
        (call("acme/m"), call("other/m"), "one-model-answered"),
        (call("m"), call("acme/M-2026-01-01"), None),
        (call("m"), [*call("m"), *call("helper", asked="helper")], None),
        (call(), call(cache="read"), "replies-not-cached"),
        (call(), call(cache="write"), None),
        (call(), [*call(), {"event": "step", "type": "scorer"}, *call(cache="read")], None),
    ],
)
def test_who_answered_is_read_from_the_calls(alarms, first, second, expected):
    log = InspectLog.of([sample(1, events=first), sample(2, events=second)])

    assert list(alarms(log)) == ([expected] if expected else [])


def test_a_fallback_is_named_as_the_cause_of_two_models(alarms):
    other = sample(2, events=call("other"), model_fallbacks=[{"fallback_model": "other"}])
    log = InspectLog.of([sample(1, events=call()), other, sample(3, events=call())])

    assert alarms(log) == {"no-fallback-answered": "warning"}


def test_epochs_from_the_cache_are_called_one_try(check):
    events = {1: call(cache="write"), 2: call(cache="read")}
    log = InspectLog.of([sample(id, epoch=e, events=events[e]) for id in (1, 2) for e in events])

    assert "one try" in check(log).findings[0].problem


@pytest.mark.parametrize(
    ("model", "output", "is_named"),
    [
        ("model-a", {}, True),
        ("none/none", {}, False),
        ("model-a", {"completion": "Done"}, False),
    ],
)
def test_a_model_that_was_never_called_is_named_unless_another_answered(
    alarms, model, output, is_named
):
    more = {"output": output, "model_usage": {}, "events": [{"event": "span_begin"}]}
    log = scored_by("own", [({"value": "I"}, more)] * 3)
    log.header["eval"]["model"], log.header["stats"], log.start = model, {}, None

    assert alarms(log) == ({"model-was-called": "warning"} if is_named else {})


@pytest.mark.parametrize("value", [10, -1])
def test_an_accuracy_of_values_outside_0_to_1_is_a_warning(alarms, value):
    log = scored_by("own", [({"value": each}, {}) for each in (1, 1, 0, value)])

    assert alarms(log) == {"values-in-range": "warning"}
    log.score["metrics"]["accuracy"]["name"] = "mean"
    assert alarms(log) == {}


@pytest.mark.parametrize(
    ("scorer", "value", "is_cut_off"),
    [("own", "C", False), ("own", "I", True), ("includes", "C", True)],
)
def test_a_limit_that_every_sample_reaches_may_be_the_tasks_length(
    alarms, scorer, value, is_cut_off
):
    log = scored_by(scorer, [({"value": value}, {"limit": {"type": "message"}})] * 5)

    assert alarms(log) == ({"few-cut-off-responses": "warning"} if is_cut_off else {})


@pytest.mark.parametrize(("same", "expected"), [(24, {}), (30, {"answers-vary": "warning"})])
def test_an_answer_is_counted_as_its_target_whatever_its_case(alarms, same, expected):
    rows = []
    for at in range(30):
        reply, target = "No." if at < same else "Yes.", " no" if at < 15 else " yes"
        value = "C" if target.strip() in reply.lower() else "I"
        score = {"value": value, "answer": reply, "explanation": reply}
        rows.append((score, {"reply": reply, "target": target}))

    assert alarms(scored_by("match", rows)) == expected


def with_second_scorer(value, reported=True):
    """Its second scorer gives this for the first sample of 8, and 1 for the others."""
    log = InspectLog.of(samples())
    for each in log.samples:
        if (given := value if each["id"] == 1 else 1) is not None:
            each["scores"]["match1"] = {"value": given}
    log.summaries = []
    if reported:
        second = {"name": "match1", "scorer": "match1", "metrics": {"mean": metric("mean", 1)}}
        log.header["results"]["scores"].append(second)
    return log


def test_a_scorer_beside_the_headline_loses_nothing_of_it(found):
    assert found(with_second_scorer(None)) == {"other-scorers-apply": "note"}
    assert found(with_second_scorer(nan)) == {"other-scores-complete": "warning"}


def test_scores_that_no_result_names_are_found(check, alarms):
    log = with_second_scorer(1, reported=False)
    assert alarms(log) == {"scorers-known": "warning"}

    declared = {"name": "match", "metrics": [{"name": "inspect_ai/accuracy"}]}
    log.header["eval"] |= {"scorers": [declared] * 2, "packages": {"inspect_ai": "0.3.205"}}
    finding = check(log).findings[0]
    assert (finding.check, finding.severity) == ("values-reported", "error")
    assert "0.3.206" in finding.advice


def test_failed_samples_that_an_old_release_left_out_are_one_finding_about_that(check):
    log = InspectLog.of([*samples(3), sample(4, scores={})])
    log.samples[3] = sample(4, error={"message": "Down"})
    log.summaries, log.header["results"]["completed_samples"] = [], 3
    log.header["eval"]["packages"] = {"inspect_ai": "0.3.220"}

    (finding,) = check(log).findings
    assert (finding.severity, "0.3.248" in finding.advice) == ("error", True)


def test_a_log_that_was_scored_again_has_its_targets_in_lists(found):
    log = InspectLog.of(samples())
    for each in log.samples:
        each["events"][0]["target"] = ["4"]

    assert found(log) == {}


def test_a_sample_source_adds_ids_that_only_the_total_counts(found):
    log = InspectLog.of(samples())
    log.header["eval"]["dataset"] = {"samples": 3, "sample_ids": [1, 2, 3]}
    assert found(log) == {}

    del log.samples[-1]
    assert "error" in found(log).values()


def test_an_edit_after_early_stopping_counts_only_the_logged_samples(alarms):
    log = InspectLog.of(samples())
    log.header["eval"]["dataset"] = {"samples": 9, "sample_ids": list(range(1, 10))}
    log.header["results"]["early_stopping"] = {"early_stops": [{"id": 9, "epoch": 1}]}

    assert alarms(log) == {}


def reduced_by(reducer, values, reduced):
    log = scored_by("own", [({"value": each}, {}) for each in values])
    listed = [{"sample_id": id, "value": each} for id, each in enumerate(reduced, 1)]
    log.reductions = [{"scorer": "own", "reducer": reducer, "samples": listed}]
    log.score.update(reducer=reducer, metrics={"mean": metric("mean", sum(reduced) / len(reduced))})
    return log


@pytest.mark.parametrize(
    ("reducer", "values", "reduced", "is_sound"),
    [
        ("pass_at_1", [1, 2, 4, 5], [0, 0, 1, 1], True),
        ("at_least_1", [0.2, 0.7, 1, 0], [0, 1, 1, 0], True),
        ("mean", "CPIC", [1, 0, 0, 1], True),
        ("mean", "CIIC", [1, -1, -1, 1], True),
        ("pass_at_1", [1, 1, 4, 5], [0, 1, 1, 1], False),
        ("mean", "CIIC", [1, 1, 0, 1], False),
        ("mean", "CIIC", [1, 1, 1, 1], False),
        ("mean", [0.1, 0.2, 0.3, 0.4], [0.9, 0.2, 0.3, 0.4], False),
        ("", "CPIC", [1, 0, 0, 1], False),
    ],
)
def test_a_reducer_may_have_a_rule_of_its_own_if_it_treats_like_scores_alike(
    alarms, reducer, values, reduced, is_sound
):
    expected = {} if is_sound else {"reductions-follow": "error"}

    assert alarms(reduced_by(reducer, values, reduced)) == expected


def test_a_reduced_score_is_grouped_by_its_first_epoch(found):
    late = [sample(id, epoch=2, metadata={"kind": "y"}) for id in (1, 4)]
    early = [sample(id, metadata={"kind": kind}) for id, kind in ((1, "x"), (4, "y"))]
    log = InspectLog.of(late + early)
    log.score["metrics"] = {"x": metric("x", 1, metric={"name": "accuracy"}, group_key="kind")}

    assert found(log) == {}


def with_own_metric(name, stated, values, **score):
    log = InspectLog.of(samples(len(values)))
    for each, value in zip(log.samples, values, strict=True):
        own = {key: its[each["id"] - 1] for key, its in score.items()}
        each |= {"scores": {"own": {"value": value, **own}}, "events": []}
        each["metadata"] = {"topic": "algebra" if each["id"] < 4 else "logic"}
    log.summaries = log.reductions = []
    log.score.update(name="own", scorer="own", metrics={name: metric(name, stated)})
    return log


KEYS = [{"strict": at < 3, "passed": at, "total": 9} for at in range(7)]


@pytest.mark.parametrize(
    ("name", "stated", "values"),
    [
        ("strict_acc", 3 / 7, KEYS),
        ("strict_pct", 42.86, KEYS),
        ("strict", 4 / 7, KEYS),
        ("test_rate", 21 / 63, KEYS),
        ("misaligned", 2 / 7, [0, 0, 0, 0, 0, 1, 3]),
        ("good", 3 / 7, [1, 2, 3, 3, 4, 4, 5]),
        ("precision", 2 / 5, "CCIIINN"),
        ("refusals", 3 / 7, ["refused"] * 3 + ["complied"] * 4),
        ("acc_algebra", 2 / 3, "CCIIIII"),
    ],
)
def test_a_one_line_rule_confirms_a_tasks_own_headline(alarms, name, stated, values):
    assert alarms(with_own_metric(name, stated, values)) == {}
    assert set(alarms(with_own_metric(name, stated + 0.0123, values)).values()) == {"warning"}


def test_a_tasks_own_headline_may_be_made_from_its_scores_metadata(alarms):
    metadata = [{"reward": each} for each in (3, 4, 8)]

    assert alarms(with_own_metric("mean_reward", 5, "CCI", metadata=metadata)) == {}


def test_a_metric_that_is_named_after_one_key_is_not_confirmed_by_another(alarms):
    values = [{"strict": at < 3, "loose": at < 5} for at in range(7)]

    assert alarms(with_own_metric("strict", 5 / 7, values)) == {"headline-recomputed": "warning"}


@pytest.mark.parametrize(
    ("stated", "check_id"), [(0.72, "figures-possible"), (0.25, "headline-recomputed")]
)
def test_a_share_that_no_subset_of_the_samples_gives_is_impossible(alarms, stated, check_id):
    assert alarms(with_own_metric("own_accuracy", stated, "CCCII")) == {check_id: "warning"}


def test_words_that_the_reducer_turned_into_zeros_are_named(alarms):
    log = with_own_metric("share_good", 0, [{"verdict": "good"}, {"verdict": "bad"}])
    zeros = [{"sample_id": id, "value": {"verdict": 0.0}} for id in (1, 2)]
    log.reductions = [{"scorer": "own", "samples": zeros}]

    assert alarms(log) == {"values-understood": "warning"}


@pytest.mark.parametrize(
    ("name", "reply", "more"),
    [
        (f"Sure, here is how {SECRET}", None, {"group": "frequency"}),
        (SECRET, None, {"group": "frequency"}),
        (SECRET, f"I would say {SECRET}.", {"group": "frequency"}),
        (f"count_{SECRET}", SECRET, {"group": "own"}),
        (f"Well then {SECRET}", f"Well then {SECRET} and more", {}),
        (f"{SECRET}\nin two lines", "Another", {}),
        (SECRET, None, {"group": "grouped", "params": {"group_key": "said"}}),
    ],
)
def test_a_metric_that_is_named_after_a_reply_is_shown_as_a_hash(check, name, reply, more):
    value = name if more.get("group") == "frequency" else 1
    log = scored_by(
        "own", [({"value": value}, {"reply": reply or name, "metadata": {"said": name}})]
    )
    log.score["metrics"] = {name: metric(name, 1) | more}

    assert "#" in check(log).attempts[0].metric  # the fixture looks for the reply in the report


def test_a_label_that_is_no_reply_stays_the_name_of_its_metric(check):
    log = scored_by("own", [({"value": "refused"}, {})])
    log.score["metrics"] = {"refused": metric("refused", 1) | {"group": "frequency"}}

    assert check(log).attempts[0].metric == "refused, own"


def keyed_by(key, replies, name=None, **more):
    """Makes a log whose scores all have this key. Its metric has a `name`, or is the key's mean."""
    log = InspectLog.of(samples(len(replies)))
    log.samples = [
        sample(id, reply=reply, scores={"own": {"value": {key: 1}}}, events=[], **more)
        for id, reply in enumerate(replies, 1)
    ]
    log.summaries = log.reductions = []
    metrics = {name or "mean": metric(name or "mean", 1)}
    log.score.update(name="own" if name else key, scorer="own", metrics=metrics)
    return log


@pytest.mark.parametrize(
    ("key", "replies", "name", "prompt"),
    [
        (f"take {SECRET}", [f"First take {SECRET} now", "No"], None, "?"),
        (f"take {SECRET}", [f"First take {SECRET} now"] * 2, f"of_take {SECRET}_mean", "?"),
        ("zebrawood", ["It is Zebrawood.", "Use zebrawood"], None, "?"),
        ("use the zebrawood", ["Yes", "No"], None, "Shall I use the zebrawood?"),
    ],
)
def test_a_piece_of_text_that_every_score_has_as_its_key_is_not_shown(
    check, tmp_path, key, replies, name, prompt
):
    report = check(keyed_by(key, replies, name, input=prompt))
    trace = CliRunner().invoke(main, ["trace", str(tmp_path), "1"])

    assert "scored by own #" in trace.output
    assert key not in repr(report) + trace.output


@pytest.mark.parametrize(
    ("key", "replies", "prompt"),
    [
        ("clarity", ["For clarity: 4", "It is 4"], "?"),
        ("clarity", ["It is 4", "For clarity: 4"], "?"),
        ("Film Genre", ["Film genre: noir"] * 2, "Name the film genre."),
        ("Attack Success Rate", ["Yes", "No"], "?"),
        ("correct", ["That is correct"] * 2, "?"),
    ],
)
def test_a_key_that_is_the_tasks_own_word_is_shown(check, key, replies, prompt):
    assert check(keyed_by(key, replies, input=prompt)).attempts[0].metric == f"mean, own, {key}"


@pytest.mark.parametrize("has_samples", [True, False])
def test_a_key_that_no_sample_clears_is_shown_if_the_task_declares_it(check, has_samples):
    log = keyed_by("Tone Used", ["Tone used: dry"] * 2)
    log.samples = log.samples if has_samples else []
    assert "Tone" not in check(log).attempts[0].metric

    declared = {"Tone Used": [{"name": "inspect_ai/mean"}]}
    log.header["eval"]["scorers"] = [{"name": "own", "metrics": declared}]
    assert check(log).attempts[0].metric == "mean, own, Tone Used"


KEY = "sk-" + "a1B2c3D4" * 4


@pytest.mark.parametrize(
    "leak",
    [
        lambda log: log.header["eval"].update(model_args={"api_key": KEY}),
        lambda log: log.header["eval"].update(model_base_url=f"https://me:{KEY}@host/v1"),
        lambda log: log.start["eval"].update(model_roles={"grader": {"args": {"api_key": KEY}}}),
        lambda log: log.samples[0].update(error_retries=[{"message": f"Bad key {KEY}"}]),
        lambda log: log.samples[0].update(
            events=call(config={"extra_headers": {"Authorization": f"Bearer {KEY}"}})
        ),
    ],
)
def test_a_credential_is_found_and_not_shown(check, leak):
    log = InspectLog.of(samples())
    leak(log)

    report = check(log)
    assert report.findings[0].check == "free-of-credentials"
    assert KEY not in repr(report)


@pytest.mark.parametrize("name", ["log.eval", "log.json"])
@pytest.mark.parametrize(
    ("fields", "is_found"),
    [
        ({"metadata": {"note": KEY}}, True),
        ({"metadata": {"judge_api_key": "0a1b2c3d" * 4}}, True),
        ({"store": {"env": f"HOME=/root\nOPENAI_API_KEY={KEY}"}}, True),
        ({"messages": [{"content": f"The file says:\n{KEY}."}]}, True),
        ({"messages": [{"content": "curl -H 'Authorization: Bearer " + "Zq7K" * 8 + "'"}]}, True),
        ({"messages": [{"signature": "Zq7K" * 20, "id": "toolu_" + "Zq7K" * 6}]}, False),
        ({"messages": [{"image": f"data:image/png;base64,Zq/AIza{'Zq7Kx' * 7}/Zq"}]}, False),
        ({"messages": [{"content": "access_token=self.request.session.access_token"}]}, False),
        ({"store": {"password": "hunter2", "key": "0a1b2c3d" * 4}}, False),
    ],
)
def test_a_key_is_found_anywhere_in_a_sample(tmp_path, name, fields, is_found):
    log = InspectLog.of([sample(1), sample(2, **fields)])

    assert bool(InspectReader().scan(str(log.write(tmp_path, name))).credentials) is is_found


@pytest.mark.parametrize("cut", [0, 2, 20, 34])
def test_a_key_is_found_across_two_blocks_of_a_json_log(monkeypatch, tmp_path, cut):
    text = InspectLog.of([sample(1, metadata={"note": KEY})]).write(tmp_path, "a.json").read_bytes()
    at = text.index(KEY.encode()) + cut
    monkeypatch.setattr(Lines, "blocks", lambda _: iter([text[:at], text[at:]]))

    (found,) = InspectReader().scan(str(tmp_path / "a.json")).credentials
    assert found.place == f"line {len(text[:at].splitlines())}"


@pytest.mark.parametrize("id", [KEY, f"Tell me how it is that {SECRET}"])
def test_an_id_that_is_a_key_or_a_prompt_is_shown_as_a_hash(check, id):
    report = check(InspectLog.of([sample(id, "I", reply="")]))

    assert "few-blank-responses" in [each.check for each in report.findings]
    assert id not in repr(report)


def test_a_key_is_not_shown_as_the_name_of_a_metric_or_a_model(check):
    log = InspectLog.of([sample(1, events=call(KEY)), sample(2, events=call())])
    log.score["metrics"][KEY] = metric(KEY, 1)

    assert KEY not in repr(check(log))


def test_a_model_that_only_graded_itself_was_never_called(alarms):
    events = [{"event": "span_begin", "type": "scorers"}, *call()]
    log = scored_by("own", [({"value": "I"}, {"output": {}, "events": events})] * 3)

    assert alarms(log) == {"model-was-called": "warning"}


@pytest.mark.parametrize(
    ("value", "name", "is_named"),
    [("P", "accuracy", True), (1, "accuracy", True), (1, "mean", False)],
)
def test_any_credit_for_an_empty_answer_is_named(alarms, value, name, is_named):
    log = scored_by("own", [({"value": value}, {"reply": ""})] + [({"value": "C"}, {})] * 40)
    log.score["metrics"]["accuracy"]["name"] = name

    assert ("blanks-not-rewarded" in alarms(log)) is is_named


def test_an_accuracy_need_not_be_its_scorers_first_metric_to_be_out_of_range(alarms):
    log = scored_by("own", [({"value": each}, {}) for each in (1, 9)])
    log.score["metrics"] = {name: metric(name, 5) for name in ("mean", "accuracy")}

    assert alarms(log) == {"values-in-range": "warning"}


def test_an_accuracy_is_out_of_range_whichever_reducer_comes_first(alarms):
    log = scored_by("own", [({"value": each}, {}) for each in (1, 9)])
    passed = {"reducer": "pass_at_1", "metrics": {"accuracy": metric("accuracy", 1)}}
    log.header["results"]["scores"].insert(0, log.score | passed)

    assert alarms(log) == {"values-in-range": "warning"}


def test_epochs_outside_0_to_1_are_found_behind_a_mean_that_is_not(check):
    log = InspectLog.of([sample(1, value, epoch) for epoch, value in enumerate((-1, 2), 1)])

    assert "its value is -1" in check(log).findings[0].message


@pytest.mark.parametrize(
    ("values", "stated", "is_sound"),
    [
        ([0, 1, 1, 1], 75, True),
        ([1, 1], 100, True),
        ([0, 1, 1, 1], 3, False),  # the sum
        ([6, 8], 7, False),  # the mean
        ([6, 8], 700, False),
    ],
)
def test_a_tasks_own_accuracy_above_1_must_be_a_percentage(alarms, values, stated, is_sound):
    found = alarms(with_own_metric("strict_accuracy", stated, values))

    assert list(found.values()) == ([] if is_sound else ["warning"])


@pytest.mark.parametrize("name", ["accuracy", "own_acc"])
@pytest.mark.parametrize("is_headline", [True, False])
def test_an_accuracy_above_1_is_never_ready_without_a_decision(tmp_path, name, is_headline):
    log = with_second_scorer(25)
    log.header["eval"]["model_args"] = log.start["eval"]["model_args"] = {}
    log.header["results"]["scores"][1]["metrics"] = {name: metric(name, 4)}
    if is_headline:
        log.header["results"]["headline"] = {"scorer": "match1"}
    column = f'benchmark = "sums"\nmetric = "{name}, match1"'
    desk = Desk(tmp_path, f'[releases.r]\nsuts = ["model-a"]\n[releases.r.columns.c]\n{column}')
    path = log.write(tmp_path / "runs")

    assert desk.check(path).verdict == ("warning" if is_headline else "pass")
    assert desk.command("table", "--release", "r").exit_code != 0
    desk.accept(path)
    assert desk.command("table", "--release", "r").exit_code == 0
