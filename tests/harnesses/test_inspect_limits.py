"""Each limit of Inspect's checks, from both sides."""

from math import nan

import pytest
from pandas import DataFrame

from crossfoot.checks.inspect import own_metrics
from support.inspect_logs import InspectLog, call, failed, metric, sample, samples, scored_by

SPREAD = (0.75 * 0.25 / 4) ** 0.5  # of the mean of three right answers and a wrong one


def own(values):
    return scored_by("own", [({"value": each}, {}) for each in values])


@pytest.mark.parametrize(
    ("count", "right", "is_named"), [(9, 0, 0), (10, 0, 1), (20, 1, 1), (19, 1, 0)]
)
def test_near_zero_is_up_to_one_in_twenty_of_ten_or_more(found, count, right, is_named):
    replies = ["Paris"] * right + [f"It is Paris, {at}" for at in range(count - right)]
    rows = [
        ({"value": "C" if it == "Paris" else "I", "answer": it}, {"reply": it, "target": "Paris"})
        for it in replies
    ]

    assert ("scorer-reads-replies" in found(scored_by("exact", rows))) == is_named


@pytest.mark.parametrize(("contradicted", "is_named"), [(11, True), (12, False)])
def test_a_scorer_that_differs_for_half_of_the_samples_is_the_tasks_own(
    found, contradicted, is_named
):
    log = InspectLog.of(
        [
            sample(id, "C", reply="It is 5" if id <= contradicted else "It is 4")
            for id in range(1, 25)
        ]
    )

    assert ("values-follow" in found(log)) is is_named


@pytest.mark.parametrize(("release", "names_bug"), [("0.3.137", True), ("0.3.138", False)])
def test_a_bug_is_named_only_before_the_release_that_mends_it(check, release, names_bug):
    log = InspectLog.of([sample(1, epoch=it, events=call(cache="read")) for it in (1, 2)])
    log.header["eval"]["packages"] = {"inspect_ai": release}

    assert ("0.3.138" in check(log).findings[0].advice) is names_bug


@pytest.mark.parametrize(
    ("epochs", "cached", "is_one_try"), [(1, 1, False), (3, 1, False), (3, 2, True)]
)
def test_epochs_are_one_try_if_all_but_the_first_are_cached(check, epochs, cached, is_one_try):
    uses = ["write"] * (epochs - cached) + ["read"] * cached
    log = InspectLog.of(
        [sample(1, epoch=at, events=call(cache=it)) for at, it in enumerate(uses, 1)]
    )

    assert ("one try" in check(log).findings[0].problem) is is_one_try


@pytest.mark.parametrize(("stopped", "is_subset"), [(1, False), (2, True)])
def test_an_item_is_left_out_if_all_its_epochs_were_stopped_early(found, stopped, is_subset):
    logged = [sample(id, epoch=epoch) for epoch in (1, 2) for id in (1, 2)]
    log = InspectLog.of([it for it in logged if it["id"] == 1 or it["epoch"] > stopped])
    log.header["eval"]["dataset"] = {"samples": 2, "sample_ids": [1, 2]}
    stops = [{"id": 2, "epoch": epoch} for epoch in range(1, stopped + 1)]
    log.header["results"]["early_stopping"] = {"early_stops": stops}

    assert ("whole-prompt-set-used" in found(log)) is is_subset


@pytest.mark.parametrize(("count", "check_id"), [(100, "no-items-lost"), (99, "losses-tolerable")])
def test_one_loss_in_a_hundred_is_only_a_warning(found, count, check_id):
    assert list(found(InspectLog.of([*samples(count - 1), failed(count)]))) == [check_id]


def test_a_sample_that_the_run_did_not_choose_is_foreign(check, found):
    log = InspectLog.of(samples(4))
    log.header["eval"]["dataset"]["sample_ids"][-1] = 5

    assert found(log)["items-logged-once"] == "error"
    assert "not chosen" in check(log).findings[0].message


def is_confirmed(name, stated, *columns):
    table = DataFrame(dict(enumerate(columns)), dtype=float)
    figure, _ = own_metrics.confirm(stated, name, own_metrics.candidates([table]))
    return figure.recomputed is not None


@pytest.mark.parametrize(
    ("name", "values", "stated", "expected"),
    [
        ("grade", [*range(11), 10, 10], 3 / 13, True),  # the share of one of eleven levels
        ("grade", [*range(12), 11, 11, 11, 11, 11], 6 / 17, False),
        ("grade", [at / 25 - 0.02 for at in range(1, 13)] + [0.5], 1 / 13, True),  # from 0.5 up
        ("grade", [at / 20 for at in range(13)], 12 / 13, True),  # the share above 0
        ("grade", [0.2, 0.3, 0.6], 0.367, True),  # a mean, to three places
        ("grade", [0.2, 0.3, 0.6], 0.37, False),
        ("grade", [0.2, 0.3, 0.6], 36.7, True),
        ("grade", [0.2, 0.3, 0.6], 37, False),
        ("grade", [0.01, 0.01], 1, True),  # the share above 0
        ("grade", [0.01, 0.01, 0, 0.02], 1, False),  # 1 is no percentage
        ("grade", [0.01, 0.02], 1.5, True),
        ("own_accuracy", [1, 1], 1, True),
        ("own_accuracy", [1, 2], 1.5, False),
        ("own_accuracy", [1, 1], 100, True),
        ("own_accuracy", [1.01, 1.01], 101, False),
        ("stderr_of_any", [0, 2, 3, 5, 7], (0.16 / 5) ** 0.5, True),  # of the share above 0
        ("grade", [1e-5, 1e-5, 5], 1e-5 + 0.95e-9, True),  # the median, to nine places
        ("grade", [1e-5, 1e-5, 5], 1e-5 + 1.05e-9, False),
        ("grade", [-1, 1, 3 * 0.95e-9], 0, True),  # the mean, likewise
        ("grade", [-1, 1, 3 * 1.05e-9], 0, False),
        ("stderr_of_one", [7], nan, False),
    ],
)
def test_the_rules_for_a_tasks_own_metric_have_limits_and_tolerances(
    name, values, stated, expected
):
    assert is_confirmed(name, stated, values) is expected


@pytest.mark.parametrize(
    ("stated", "whole", "is_possible"), [(13, 8, True), (12, 87, False), (66.7, 3, True)]
)
def test_a_percentage_has_a_tolerance_of_half_its_last_digit(stated, whole, is_possible):
    table = DataFrame({"": [0.0, 1.0, 1.0], "tried": [whole, 0.0, 0.0]})

    assert (own_metrics.impossible_share(stated, "win_rate", table) == "") is is_possible


@pytest.mark.parametrize(("last", "stated"), [(50, 0.123), (12, 0.246 / 14)])
def test_the_first_50_keys_are_tried_and_the_first_12_in_ratios(last, stated):
    assert is_confirmed("grade", stated, *[[7, 7]] * (last - 1), [0.1, 0.146])
    assert not is_confirmed("grade", stated, *[[7, 7]] * last, [0.1, 0.146])


@pytest.mark.parametrize(("words", "columns"), [(11, 11), (12, 0)])
def test_up_to_eleven_words_each_have_a_share(words, columns):
    values = DataFrame({"item": range(words), "word": range(words), "key": "", "is_word": True})

    assert own_metrics.score_columns(values.assign(understood=False)).shape[1] == columns


@pytest.mark.parametrize(
    ("stated", "is_possible"),
    [(0, True), (1, True), (0.67, True), (0.66, False), (50, True), (1.5, False), (200, False)],
)
def test_a_share_of_three_lies_from_0_to_1_or_is_a_percentage(stated, is_possible):
    table = DataFrame({"": [0.0, 1.0, 1.0], "never": 0.0})

    assert (own_metrics.impossible_share(stated, "win_rate", table) == "") is is_possible


@pytest.mark.parametrize(
    ("values", "stated", "has_range"), [([1, 1], 1, True), ([0, 1], 0.5, True), ([0, 1], 50, False)]
)
def test_only_a_mean_from_0_to_1_gets_a_range(check, values, stated, has_range):
    log = scored_by("own", [({"value": it}, {"stop_reason": "max_tokens"}) for it in values])
    log.score["metrics"] = {"grade": metric("grade", stated)}

    assert ("it could be" in check(log).findings[0].message) is has_range


@pytest.mark.parametrize(("stated", "is_doubted"), [(1, False), (1.5, True)])
def test_an_accuracy_that_no_rule_confirms_may_be_up_to_1(check, stated, is_doubted):
    log = own([0, 0.5])
    log.score["metrics"]["own_acc"] = metric("own_acc", stated)

    assert bool(check(log).attempts[0].metrics[1].doubt) is is_doubted


@pytest.mark.parametrize("level", [0, 0.999999])
def test_an_interval_of_no_or_all_confidence_is_not_recomputed(found, level):
    log = InspectLog.of(samples(4))
    log.score["metrics"]["upper"] = metric("upper", 0.9, level=level) | {"group": "ci"}

    assert found(log) == {"other-scores-recomputed": "note"}


@pytest.mark.parametrize(("calls", "is_named"), [(1, True), (2, False)])
def test_an_empty_reply_after_an_earlier_turn_may_be_right(found, calls, is_named):
    log = scored_by("own", [({"value": "C"}, {"reply": "", "events": call() * calls})])

    assert ("blanks-not-rewarded" in found(log)) is is_named


@pytest.mark.parametrize(("scorers", "is_named"), [(["match"], True), (["match", "own"], False)])
def test_events_that_name_no_scorer_count_if_each_score_has_one(found, scorers, is_named):
    log = InspectLog.of([sample(1, events=[{"event": "score", "score": {"value": "I"}}])])
    log.samples[0]["scores"], log.summaries = {it: {"value": "C"} for it in scorers}, []

    assert ("scores-as-recorded" in found(log)) is is_named


@pytest.mark.parametrize(("second", "is_named"), [(1, True), (nan, False)])
def test_only_an_epoch_without_a_value_excuses_a_reduction_without_one(found, second, is_named):
    log = InspectLog.of([sample(1, 1), sample(1, second, epoch=2)])
    log.reductions[0]["samples"][0]["value"] = nan

    assert ("reductions-follow" in found(log)) is is_named


@pytest.mark.parametrize(
    ("stated", "count", "due", "tolerance"),
    [
        (metric("mean", None), 4, 0.75, 0.75e-6),
        (metric("accuracy", None, **{"1": "numeric_scores"}), 4, 75, 1e-4),  # as vitals rounds it
        (metric("bootstrap_stderr", None, num_samples=10_000), 4, SPREAD, 0.15 * SPREAD),
        (metric("bootstrap_stderr", None, num_samples=100), 4, SPREAD, 0.47 * SPREAD),
        (metric("bootstrap_stderr", None), 3, 0, 1e-9),
    ],
)
def test_each_metric_has_its_tolerance(found, stated, count, due, tolerance):
    log = InspectLog.of(samples(count))
    for factor, expected in ((0.95, {}), (1.05, {"scores-follow": "error"})):
        log.score["metrics"] = {"only": stated | {"value": due + factor * tolerance}}

        assert found(log) == expected


@pytest.mark.parametrize(("id", "error"), [(1, 2e-9), (4, 1e-9)])
def test_a_reduced_value_has_a_tolerance_of_nine_digits(found, id, error):
    log = InspectLog.of(samples(4))
    reduced = log.reductions[0]["samples"][id - 1]
    due = reduced["value"]
    for factor, expected in ((0.97, {}), (1.03, {"reductions-follow": "error"})):
        reduced["value"] = due + factor * error

        assert found(log) == expected


def test_one_cluster_has_no_standard_error(found):
    log = InspectLog.of([sample(id, metadata={"kind": "x"}) for id in (1, 4)])
    log.score["metrics"]["stderr"] = metric("stderr", 0, cluster="kind")

    assert found(log) == {}


def test_an_interval_is_recomputed_when_every_answer_is_right(found):
    log = InspectLog.of(samples(3))
    log.score["metrics"]["upper"] = metric("upper", 1) | {"group": "ci_wilson"}

    assert found(log) == {}


@pytest.mark.parametrize("epochs", [1, 2])
def test_a_cached_sample_is_named_by_its_epoch_only_if_there_are_several(check, epochs):
    log = InspectLog.of(
        [sample(1, epoch=1 + it, events=call(cache="read")) for it in range(epochs)]
    )

    assert ("epoch 1" in check(log).findings[0].message) is (epochs == 2)


def test_a_share_of_scores_leaves_out_the_samples_that_have_none(found):
    score = {"value": "I", "answer": "A", "explanation": "ANSWER: A"}
    row = score, {"reply": "ANSWER: A", "choices": ["x", "y"], "target": "C"}
    log = scored_by("choice", [row] * 2)
    log.samples[1]["scores"] = {}

    assert "targets-are-options" in found(log)


def test_a_limit_is_no_fixed_length_if_nothing_got_credit(found):
    log = scored_by("own", [({"value": 0}, {"limit": {"type": "message"}})] * 2)

    assert "few-cut-off-responses" in found(log)


@pytest.mark.parametrize(
    ("values", "check_id"), [((1, nan), "no-epochs-excluded"), ((nan, nan), "losses-tolerable")]
)
def test_an_excluded_epoch_is_lost_only_if_its_id_has_no_other(found, values, check_id):
    log = InspectLog.of([sample(id, 1, epoch) for id in (1, 2) for epoch in (1, 2)])
    for each, value in zip(log.samples, values, strict=False):
        score = {"value": value} | ({} if value == 1 else {"reason": "excluded"})
        each |= {"scores": {"match": score}, "events": []}
    log.summaries = log.reductions = []
    log.score.update(reducer="mean", scored_samples=None, unscored_samples=None)

    assert [each for each, severity in found(log).items() if severity != "note"] == [check_id]


def test_a_limit_that_left_no_answer_is_named_as_the_cause(check):
    score = {"value": "I", "answer": "", "explanation": "Let me"}
    log = scored_by("choice", [(score, {"reply": "Let me", "limit": {"type": "time"}})] * 2)

    (finding,) = check(log).findings
    assert "stopped by the time limit" in finding.message
