from math import nan

import pytest

from support.inspect_logs import InspectLog, failed, metric, sample, samples
from support.json_paths import DELETE, change


def changed(log, path, value):
    """`path` starts with a part of the log, or with `score` for its first entry in the results."""
    part, _, rest = path.partition("/")
    change(getattr(log, part), rest, value)
    return log


def test_a_healthy_log_is_silent_and_gives_one_attempt(check):
    report = check(InspectLog.of(samples()))

    assert (report.harness, report.findings, report.finished) == ("inspect", [], True)
    (attempt,) = report.attempts
    assert (attempt.sut, attempt.benchmark, attempt.score, attempt.items) == (
        "model-a",
        "sums",
        0.75,
        8,
    )
    assert attempt.lower == pytest.approx(0.4292, abs=1e-4)
    assert [each.role for each in report.files] == ["log"]


@pytest.mark.parametrize(
    ("path", "value", "check_id", "severity"),
    [
        ("header/eval", DELETE, "journal-readable", "error"),
        ("header/status", "cancelled", "run-finished", "error"),
        ("header/invalidated", True, "samples-not-invalidated", "error"),
        ("header/eval/model", "model-b", "results-consistent", "error"),
        ("header/stats/model_usage", {"b": {"total_tokens": 80}}, "model-named-alike", "warning"),
        ("header/error", {"message": "Stopped"}, "results-consistent", "error"),
        ("header/results/headline", {"metric": "f1"}, "results-consistent", "error"),
        ("header/results/total_samples", 9, "counts-follow", "error"),
        ("header/results/completed_samples", 7, "counts-follow", "error"),
        ("header/results/completed_samples", "all", "entries-well-formed", "error"),
        ("header/eval/dataset/samples", 100, "whole-prompt-set-used", "note"),
        ("header/stats/model_usage/model-a/total_tokens", 1, "token-totals-agree", "note"),
        ("score/metrics/accuracy/value", 0.76, "scores-follow", "error"),
        ("score/metrics/stderr/value", 0.01, "standard-errors-follow", "error"),
        ("score/metrics", {"own": metric("own", 0.123)}, "headline-recomputed", "warning"),
        ("score/metrics/own", metric("own", 3.3), "other-scores-recomputed", "note"),
        ("score/scored_samples", 9, "denominators-follow", "error"),
        ("samples/2", DELETE, "items-logged-once", "error"),
        ("samples/2", sample(2), "items-logged-once", "error"),
        ("samples/2", b'{"id": 3, "ep', "lines-intact", "error"),
        ("samples/2/scores/match/value", "I", "summaries-match", "error"),
        ("samples/2/uuid", "another run's", "summaries-match", "error"),
        ("samples/2/events/0/score/value", "I", "scores-as-recorded", "error"),
        ("samples/2/target", "5", "scores-as-recorded", "error"),
        ("samples/2/output/completion", "Another reply", "values-follow", "error"),
        ("samples/2/error_retries", [{"message": "Once"}], "samples-ran-once", "note"),
        (
            "samples/2/scores/match/history",
            [{"value": "I"}, {"value": "C"}],
            "scores-unedited",
            "note",
        ),
        ("summaries/2", DELETE, "summaries-match", "error"),
        ("reductions/0/samples/2/value", 0, "reductions-follow", "error"),
        ("reductions/0/samples/2", DELETE, "reductions-follow", "error"),
    ],
)
def test_one_change_is_one_finding(check, path, value, check_id, severity):
    findings = check(changed(InspectLog.of(samples()), path, value)).findings

    first, *rest = findings
    assert (first.check, first.severity) == (check_id, severity)
    assert [each for each in rest if each.severity != "note"] == []


def test_a_scorer_taken_out_of_the_results_is_missed(found):
    log = changed(InspectLog.of(samples()), "header/results/scores", [])

    assert found(log)["values-reported"] == "error"


@pytest.mark.parametrize(
    "lost", [failed, lambda id: sample(id, nan), lambda id: sample(id, scores={})]
)
@pytest.mark.parametrize(
    ("count", "expected"), [(1, "no-items-lost"), (2, "no-items-lost"), (3, "losses-tolerable")]
)
def test_over_one_percent_of_samples_lost_is_an_error(found, lost, count, expected):
    log = InspectLog.of([*map(lost, range(1, count + 1)), *samples(200)[count:]])

    assert list(found(log)) == [expected]


def test_a_loss_names_its_cause_and_the_range_of_the_score(check):
    (finding,) = check(InspectLog.of([*samples(4), failed(5)])).findings

    assert "failed (RateLimitError, HTTP 429)" in finding.message
    assert finding.message.endswith("it could be anywhere from 0.6000 to 0.8000.")


def scored(id, **score):
    made = sample(id, "I")
    made["scores"]["match"] |= score
    return made


@pytest.mark.parametrize(
    ("bad", "check_id", "limit"),
    [
        (lambda id: sample(id, reply=" "), "few-blank-responses", 3),
        (lambda id: sample(id, stop_reason="content_filter"), "few-blank-responses", 3),
        (lambda id: sample(id, "PASS"), "few-unread-answers", 3),
        (lambda id: scored(id, reason="invalid_response_format"), "few-unread-answers", 3),
        (lambda id: sample(id, stop_reason="max_tokens"), "few-cut-off-responses", 10),
        (lambda id: sample(id, limit={"type": "message"}), "few-cut-off-responses", 10),
    ],
)
def test_bad_answers_are_a_warning_from_their_threshold(found, bad, check_id, limit):
    def with_bad(count):
        return InspectLog.of([*map(bad, range(1, count + 1)), *samples(100)[count:]])

    assert found(with_bad(limit - 1)) == {}
    assert found(with_bad(limit)) == {check_id: "warning"}


def test_a_tool_call_or_no_call_to_the_model_is_no_blank_answer(found):
    call = {"choices": [{"message": {"content": "", "tool_calls": [{}]}}]}
    thought = {"choices": [{"message": {"content": [{"type": "reasoning", "reasoning": "Hm"}]}}]}

    assert (
        found(InspectLog.of([sample(1, reply="", output=call), sample(2, reply="", output={})]))
        == {}
    )
    assert found(InspectLog.of([sample(1, reply="", output=thought)])) == {
        "few-blank-responses": "warning"
    }


def test_without_samples_the_metrics_are_checked_against_the_reductions(found):
    log = InspectLog.of(samples())
    log.samples = log.summaries = []

    assert found(log) == {"samples-logged": "warning"}
    assert found(changed(log, "header/results/completed_samples", 7))["losses-tolerable"] == "error"
    assert found(changed(log, "score/metrics/accuracy/value", 0.8))["scores-follow"] == "error"


@pytest.mark.parametrize(("was_told", "words"), [(False, "--no-log-samples"), (True, "as Inspect")])
def test_the_advice_for_a_log_without_samples_is_inspects_own(check, was_told, words):
    log = changed(InspectLog.of(samples()), "header/eval/config/log_samples", was_told)
    log.samples = log.summaries = []

    (finding,) = check(log).findings
    assert (words in finding.advice, "lm-eval" in finding.advice) == (True, False)


def test_samples_that_were_stopped_early_are_not_missing(found):
    log = InspectLog.of(samples())
    log.header["eval"]["dataset"] = {"samples": 9, "sample_ids": list(range(1, 10))}
    stops = {"early_stops": [{"id": 9, "epoch": 1}]}
    log.header["results"] |= {"total_samples": 9, "early_stopping": stops}

    assert found(log) == {"whole-prompt-set-used": "note"}


@pytest.mark.parametrize(
    ("reducer", "values"),
    [
        ("mean", [2 / 3, 1 / 3]),
        ("median", [1, 0]),
        ("mode", [1, 0]),
        ("majority", [1, 0]),
        ("max", [1, 1]),
        ("min", [0, 0]),
        ("at_least_2", [1, 0]),
        ("pass_at_2", [1, 2 / 3]),
        ("pass_k_2", [1 / 3, 0]),
    ],
)
def test_each_built_in_reducer_is_recomputed(found, reducer, values):
    epochs = [
        sample(id, v, epoch)
        for id, its in ((1, "CIC"), (2, "IIC"))
        for epoch, v in enumerate(its, 1)
    ]
    log = InspectLog.of(epochs)
    reduced = [{"sample_id": id, "value": value} for id, value in enumerate(values, 1)]
    log.reductions = [{"scorer": "match", "reducer": reducer, "samples": reduced}]
    log.score.update(reducer=reducer, metrics={"mean": metric("mean", sum(values) / 2)})

    assert found(log) == {}
    assert found(changed(log, "reductions/0/samples/1/value", 0.9)) == {
        "reductions-follow": "error"
    }


def test_a_reducer_of_the_tasks_own_is_taken_from_the_log(found):
    log = InspectLog.of([sample(1, "STEREO"), sample(2, "ANTI")])
    reduced = [{"sample_id": 1, "value": 1}, {"sample_id": 2, "value": 0}]
    log.reductions = [{"scorer": "match", "reducer": "own", "samples": reduced}]
    log.score.update(reducer="own", metrics={"mean": metric("mean", 0.5)})

    assert found(log) == {"values-recomputed": "note"}
    assert found(changed(log, "score/metrics/mean/value", 0.6))["scores-follow"] == "error"


ACCURACY = {"type": "metric", "name": "accuracy", "params": {}}


@pytest.mark.parametrize(
    "stated",
    [
        metric("var", 0.25),
        metric("std", 0.5),
        metric("bootstrap_stderr", 0.21),
        metric("stderr", 0.375, cluster="kind"),
        metric("lower", 0.75 - 3.182446305 * 0.25) | {"group": "ci"},
        metric("lower", 0.3006418426) | {"group": "ci_wilson"},
        metric("C", 0.75) | {"group": "frequency"},
        metric("x", 1, metric=ACCURACY, group_key="kind"),
        metric("all", 0.5, metric=ACCURACY, group_key="kind", all="groups") | {"group": "grouped"},
    ],
)
def test_each_built_in_metric_is_recomputed(found, stated):
    log = InspectLog.of([sample(id, metadata={"kind": kind}) for id, kind in enumerate("xxxy", 1)])

    assert found(changed(log, "score/metrics", {"only": dict(stated)})) == {}
    assert found(changed(log, "score/metrics/only/value", 0.99)) == {"scores-follow": "error"}


def test_a_tasks_own_metric_with_a_built_ins_name_is_no_error(found):
    log = changed(InspectLog.of(samples()), "score/metrics", {"accuracy": metric("accuracy", 0.1)})

    for name, expected in (
        ("accuracy", "headline-recomputed"),
        ("inspect_ai/accuracy", "scores-follow"),
    ):
        scorers = [{"name": "match", "metrics": [{"name": name}]}]
        assert list(found(changed(log, "header/eval/scorers", scorers))) == [expected]


def test_a_dictionary_score_is_checked_key_by_key(found):
    values = [{"a": "C", "b": 0.5}, {"a": "I", "b": None}]
    log = InspectLog.of(samples(2))
    log.samples = [sample(id, value) for id, value in enumerate(values, 1)]
    log.summaries = log.reductions = []
    log.header["results"]["scores"] = [
        {"name": key, "scorer": "match", "metrics": {"mean": metric("mean", 0.5)}} for key in "ab"
    ]

    assert found(log) == {"other-scores-complete": "warning"}
    assert found(changed(log, "score/metrics/mean/value", 1))["scores-follow"] == "error"


@pytest.mark.parametrize(
    ("value", "expected"), [(66.6667, {}), (0.6667, {}), (70, {"scores-follow": "error"})]
)
def test_vitals_gives_accuracy_as_a_rounded_percentage(found, value, expected):
    log = InspectLog.of(samples(4)[1:])
    log.score["metrics"] = {"accuracy": metric("accuracy", value, **{"1": "numeric_scores"})}

    assert found(log) == expected


@pytest.mark.parametrize(("scorer", "answer"), [("choice", "B"), ("includes", None)])
def test_the_rules_of_choice_and_includes_are_repeated(found, scorer, answer):
    def log(*targets):
        made = InspectLog.of([sample(id, "C") for id in (1, 2, 3)])
        for each, target in zip(made.samples, targets, strict=True):
            score = {"value": "C", "answer": answer, "explanation": "It is B"}
            each |= {"scores": {scorer: score}, "target": target, "events": []}
            each["output"]["completion"] = "It is B"
        made.summaries = made.reductions = []
        made.score.update(name=scorer, scorer=scorer)
        return made

    assert found(log("B", "b", ["B"])) == {}
    assert found(log("B", "B", "D")) == {"values-follow": "error"}
