"""Comparisons in the lm-eval and Inspect checks, each with its two sides equal."""

import pytest
from pandas import DataFrame

from crossfoot.checks.evals.history import group_weights
from crossfoot.checks.evals.model import KINDS, Doubts, Figure, Metric, Task
from crossfoot.checks.evals.responses import (
    answers_vary,
    better_than_guessing,
    far_below_guessing,
    guessable,
)
from crossfoot.policy import Policy
from crossfoot.schemas.evals.scan import EvalScan
from support.inspect_logs import InspectLog, metric, sample, samples, scored_by
from support.lm_eval_runs import (
    LmEvalRun,
    choice_row,
    choices,
    row_of,
    task_of,
    written,
    written_row,
)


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


TASKS = {"t": Task("t", Metric("t", "acc", Figure(0.5), is_share=True), None, None, None)}
FEWEST = Policy().thresholds.same_answer_items


@pytest.mark.parametrize(
    ("count", "given", "right", "problem"),
    [
        (FEWEST - 1, FEWEST - 1, 5, None),
        (FEWEST, FEWEST, 5, "one option"),
        (1000, 499, 0, None),
        (1000, 500, 0, "one reply"),
        (1000, 500, 49, "one reply"),
        (1000, 500, 50, None),  # right so often, it is an option
        (1000, 949, 500, None),
        (1000, 950, 500, "one option"),  # the others are picked 90% less often than they are right
        (1000, 899, 300, None),
        (1000, 900, 399, "one option"),
        (1000, 900, 400, None),
        (1000, 1000, 799, "one option"),
        (1000, 1000, 800, None),
    ],
)
def test_one_answer_counts_by_how_often_it_is_given_and_right(count, given, right, problem):
    items = DataFrame({"item": range(count), "test": "t", "unparsed": None, "cut_off": None})
    items["answer_hash"] = [1 if at < given else -at for at in range(count)]
    items["target_hash"] = [1 if at < right else 2 + at % 2 for at in range(count)]
    items = items.assign(value=(items["answer_hash"] == items["target_hash"]) * 1.0, limited=None)

    found = answers_vary(Policy(), TASKS, items).offences

    assert [each.problem for each in found] == ([f"{problem} for most items"] if problem else [])
    assert answers_vary(Policy(), TASKS, items.assign(target_hash=2)).offences == []


@pytest.mark.parametrize(
    ("count", "value", "chance", "problem"),
    [
        (FEWEST - 1, 0.5, 0.5, None),
        (FEWEST, 0.5, 0.5, "no better"),
        (100, 0.60, 0.5, None),
        (100, 0.59, 0.5, "no better"),
        (100, 0.41, 0.5, "no better"),
        (100, 0.40, 0.5, "worse"),
        (100, 1, 1, "no better"),  # each item has one option
    ],
)
def test_guessing_reaches_about_two_standard_errors_each_way(count, value, chance, problem):
    by_item = DataFrame({"test": ["t"] * count, "value": value, "chance": chance})

    means = guessable(Policy(), TASKS, by_item)
    found = better_than_guessing(EvalScan("", "", {}), means, []).offences

    assert [each.problem for each in found] == ([f"{problem} than guessing"] if problem else [])


@pytest.mark.parametrize(("value", "is_named"), [(8 / 64, False), (7 / 64, True)])
def test_far_below_guessing_is_over_six_standard_errors(value, is_named):
    assert is_far_below_guessing([(1, 64, value)]) is is_named


def is_far_below_guessing(targets):
    """Takes each target of a task of two options, with its number of items and their mean."""
    made = [("t", target, value, 0.5) for target, count, value in targets for _ in range(count)]
    by_item = DataFrame(made, columns=["test", "target_hash", "value", "chance"])
    return bool(far_below_guessing(Policy(), TASKS, by_item, guessable(Policy(), TASKS, by_item)))


@pytest.mark.parametrize(
    ("targets", "is_named"),
    [
        ([(1, 2033, 0.15), (2, 1237, 0.85)], False),  # it says "no" at random, and mostly wrongly
        ([(1, 2033, 0.1), (2, 1237, 0.55)], True),
        ([(1, 300, 0.2), (2, 300, 0.2), (3, 1, 1)], True),
    ],
)
def test_a_favourite_option_does_not_count_as_knowing_the_answers(targets, is_named):
    assert is_far_below_guessing(targets) is is_named


@pytest.mark.parametrize(("scores", "is_named"), [([-1.5, -1], False), ([-9, -1], True)])
def test_nor_does_a_liking_for_short_options(found, scores, is_named):
    def row(number):
        its, target = (scores, 0) if number % 2 else (scores[::-1], 1)
        options = [" a long one", " short"][:: 1 if number % 2 else -1]
        return row_of(number, "Which?", target, its, options, acc=0.0, acc_norm=float(not is_named))

    assert ("not-below-guessing" in found(task_of([row(n) for n in range(60)]))) is is_named


def test_a_task_that_is_far_below_guessing_does_not_hold_one_that_is_at_chance(check):
    def rows(is_right):
        scores = ([-1, -2 - n] if is_right(n) else [-2 - n, -1] for n in range(60))
        return [choice_row(n, each) for n, each in enumerate(scores)]

    run = check(LmEvalRun.of(a=rows(lambda n: False), b=rows(lambda n: n % 2)))

    held = {it.benchmark: any(run.findings[at].held for at in it.findings) for it in run.attempts}
    assert held == {"a": True, "b": False}


@pytest.mark.parametrize("target", [["A", "B"], "A,B"])
def test_a_guess_at_several_right_options_has_no_known_chance(found, target):
    score = {"value": "I", "answer": "A", "explanation": "A"}
    made = [(score, {"reply": "A", "target": target, "choices": ["x", "y"]})] * 60

    assert not [each for each in found(scored_by("choice", made)) if "guessing" in each]


def test_a_score_with_shifted_targets_passes_and_is_held_for_a_decision(check):
    made = []
    for answer, target in ["AB", "BA"] * 30:
        score = {"value": "I", "answer": answer, "explanation": answer}
        made.append((score, {"reply": answer, "target": target, "choices": ["x", "y"]}))

    report = check(scored_by("choice", made))

    (finding,) = report.findings
    assert (report.verdict, finding.check, finding.held) == ("pass", "not-below-guessing", True)


@pytest.mark.parametrize(("count", "is_error"), [(9, False), (10, True)])
def test_ten_blank_answers_are_enough_for_an_error(found, count, is_error):
    log = InspectLog.of([sample(id, reply="") for id in range(1, count + 1)])

    assert ("model-answered" in found(log)) is is_error


@pytest.mark.parametrize("reply", ["", "Let me"])
@pytest.mark.parametrize("cut", [2, 3])
def test_the_token_limit_is_named_if_it_explains_over_half(check, reply, cut):
    score = {"value": "I", "answer": "", "explanation": reply}
    stops = ["max_tokens"] * cut + ["stop"] * (4 - cut)
    log = scored_by("choice", [(score, {"reply": reply, "stop_reason": it}) for it in stops])

    assert ("--max-tokens" in check(log).findings[0].advice) is (cut == 3)


def test_a_share_is_of_one_task_and_not_of_the_run():
    items = DataFrame({"test": [*"ttuu"], **dict.fromkeys(KINDS), "blank": ["blank", *[None] * 3]})
    doubts = Doubts(TASKS | {"u": TASKS["t"]}, items, Policy().thresholds, running=False)

    assert doubts.frequent(doubts.of_kind("blank"), 0.5).tolist() == [True, False, False, False]


def test_two_values_have_a_standard_error_and_one_has_none(found):
    assert found(InspectLog.of([sample(1), sample(4)])) == found(InspectLog.of([sample(1)])) == {}


@pytest.mark.parametrize(("mean", "weights"), [(0.25, "items"), (0.5, "tasks")])
def test_a_groups_mean_has_a_tolerance_of_nine_places(mean, weights):
    members = [Metric("a", "acc", Figure(0), items=3), Metric("b", "acc", Figure(1), items=1)]

    assert group_weights(Metric("g", "acc", Figure(mean + 0.95e-9)), members) == weights
    assert group_weights(Metric("g", "acc", Figure(mean + 1.05e-9)), members) is None
