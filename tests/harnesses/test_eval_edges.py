"""Comparisons in the lm-eval and Inspect checks, each with its two sides equal."""

import pytest

from support.inspect_logs import InspectLog, metric, sample, samples
from support.lm_eval_runs import LmEvalRun, choices, written, written_row


@pytest.mark.parametrize("unread", [2, 3, 4])
def test_a_later_filter_is_noted_from_three_in_a_hundred(found, unread):
    strict = written(100, "strict")
    strict[:unread] = [written_row(n, "Eh?", "[invalid]", "strict") for n in range(unread)]

    noted = "other-filters-read-answers" in found(LmEvalRun.of(a=written(100) + strict))

    assert noted is (unread >= 3)


@pytest.mark.parametrize(("limit", "documents"), [(0.99, 8), (1, 1), (2, 2), (0, 8)])
def test_a_limit_is_a_share_only_below_one(found, limit, documents):
    run = LmEvalRun.of(a=choices(documents))
    run.results["config"]["limit"], run.results["n-samples"]["a"]["original"] = limit, 8

    assert set(found(run).values()) <= {"note"}


@pytest.mark.parametrize(
    ("tasks", "limit", "raised"), [("a", 0.5, True), ("ab", 0.5, False), ("ab", 1, True)]
)
def test_only_an_old_share_of_several_tasks_excuses_their_counts(found, tasks, limit, raised):
    run = LmEvalRun.of(**{name: choices(4) for name in tasks})
    run.results["config"]["limit"] = limit
    for name in tasks:
        del run.results["results"][name]["sample_len"]
        run.results["n-samples"][name]["original"] = 6

    assert ("counts-follow" in found(run)) is raised


@pytest.mark.parametrize(
    ("reducer", "epochs", "value"),
    [
        ("pass_at_2", "C", float("nan")),
        ("pass_at_2", "CI", 1),
        ("pass_at_2", "II", 0),
        ("pass_at_2", "CII", 2 / 3),
        ("majority", "CCII", float("nan")),
        ("majority", "CCCI", 1),
    ],
)
def test_a_reducer_needs_enough_epochs(found, reducer, epochs, value):
    log = InspectLog.of([sample(1, each, epoch) for epoch, each in enumerate(epochs, 1)])
    log.score.update(reducer=reducer, metrics={"mean": metric("mean", value)})
    reduced = {"sample_id": 1, "value": value}
    log.reductions = [{"scorer": "match", "reducer": reducer, "samples": [reduced]}]

    assert "reductions-follow" not in found(log)
    reduced["value"] = 0.25
    assert "reductions-follow" in found(log)


@pytest.mark.parametrize(("without", "noted"), [(0, False), (1, False), (2, True)])
def test_a_second_key_may_lack_one_value_in_a_hundred(check, without, noted):
    log = InspectLog.of(samples(100))
    log.samples = [sample(id, {"a": 1, "b": 1 if id > without else None}) for id in range(1, 101)]
    log.summaries = log.reductions = []
    log.header["results"]["scores"] = [
        {"name": key, "scorer": "match", "metrics": {"mean": metric("mean", 1)}} for key in "ab"
    ]

    assert any("ids without a value" in each.message for each in check(log).findings) is noted


@pytest.mark.parametrize("epochs", [1, 2])
def test_an_epoch_is_named_only_if_there_are_several(check, epochs):
    log = InspectLog.of(
        [sample(id, epoch=e, reply="") for id in (1, 2, 3) for e in range(1, epochs + 1)]
    )

    assert ("epoch 1" in check(log).findings[0].message) is (epochs > 1)
