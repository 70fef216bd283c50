"""Each limit of lm-eval's checks, at its boundary and just short of it."""

from math import inf

import pytest

from support.lm_eval_runs import SECRET, LmEvalRun, choices, row_of, task_of, written_row

CUT_OFF = "and so on " * 60 + "and"


def saying(number, reply, target, **more):
    return row_of(number, SECRET, target, reply, **{"exact_match": float(reply == target)} | more)


def without_samples(items, **scores):
    run = LmEvalRun.of(a=choices(items))
    run.samples, run.results["results"]["a"] = {}, scores
    return run


@pytest.mark.parametrize(("same", "expected"), [(10, True), (9, False)])
def test_one_wrong_reply_counts_from_half_the_items(found, same, expected):
    rows = [saying(n, "Sorry" if n < same else str(n), str(n)) for n in range(20)]

    assert ("answers-vary" in found(task_of(rows))) == expected


def test_one_reply_is_no_alarm_where_the_targets_do_not_vary(found):
    assert found(task_of([saying(n, "1", "0") for n in range(20)])) == {}


@pytest.mark.parametrize(("items", "expected"), [(20, True), (19, False)])
def test_guessing_is_noted_from_twenty_items(found, items, expected):
    rows = [saying(n, "AB"[n // 2 % 2], "AB"[n % 2]) for n in range(items)]

    assert ("better-than-guessing" in found(task_of(rows))) == expected


@pytest.mark.parametrize(
    ("targets", "items", "expected"), [(10, 50, True), (10, 49, False), (11, 55, False)]
)
def test_written_targets_are_options_if_they_are_few_and_recur(found, targets, items, expected):
    rows = [saying(n, str((n + 1) % targets), str(n % targets)) for n in range(items)]

    assert ("better-than-guessing" in found(task_of(rows))) == expected


@pytest.mark.parametrize(("right", "expected"), [(2, True), (3, False)])
def test_a_score_is_near_zero_under_half_of_what_its_form_loses(found, right, expected):
    replies = [str(n) if n < right else f"It is {n if n >= 14 else n + 99}" for n in range(20)]
    rows = [saying(n, reply, str(n)) for n, reply in enumerate(replies)]

    assert ("few-unread-answers" in found(task_of(rows))) == expected


@pytest.mark.parametrize(("long_and_right", "expected"), [(5, True), (6, False)])
def test_long_replies_are_cut_off_only_if_right_ones_are_seldom_long(
    found, long_and_right, expected
):
    rows = [saying(n, f"{n} {CUT_OFF}", "none") for n in range(10)]
    rows += [
        saying(n, it := f"{n} {CUT_OFF}" if n < 10 + long_and_right else str(n), it)
        for n in range(10, 20)
    ]

    assert ("few-unread-answers" in found(task_of(rows))) == expected


@pytest.mark.parametrize(("cut", "expected"), [(3, True), (2, False)])
def test_a_cause_is_named_if_it_explains_most_unread_answers(check, cut, expected):
    rows = [written_row(n, CUT_OFF if n < cut else "Eh?", "[invalid]") for n in range(4)]

    (finding,) = check(LmEvalRun.of(a=rows)).findings

    assert ("token limit" in finding.problem) == expected


@pytest.mark.parametrize(("rounded", "expected"), [(3, True), (2, False)])
def test_rounding_is_named_if_it_explains_most_ties(check, rounded, expected):
    scores = [-1.5 - n if n < rounded else -1.1 - n for n in range(4)]
    rows = [row_of(n, SECRET, 0, [it, it], [" a", " b"], acc=1.0) for n, it in enumerate(scores)]

    (finding,) = check(task_of(rows)).findings

    assert ("rounding" in finding.problem) == expected


@pytest.mark.parametrize(("unread", "expected"), [(3, True), (2, False)])
def test_a_later_filter_is_noted_from_three_in_a_hundred(found, unread, expected):
    rows = [written_row(n) for n in range(100)]
    rows += [written_row(n, "Eh?", "[invalid]", "later") for n in range(unread)]
    rows += [written_row(n, filter="later") for n in range(unread, 100)]

    assert ("other-filters-read-answers" in found(LmEvalRun.of(a=rows))) == expected


@pytest.mark.parametrize(
    ("first", "other", "expected"),
    [(0.4, 1.0, True), (0.5, 1.0, False), (0.0, 0.2, True), (0.1, 0.3, True), (0.0, 0.19, False)],
)
def test_filters_disagree_from_twice_the_score_and_twenty_points(found, first, other, expected):
    run = without_samples(100, **{"acc,strict": first, "acc,flexible": other})

    assert ("filters-agree" in found(run)) == expected


@pytest.mark.parametrize(
    ("items", "score", "error", "is_possible"),
    [
        (5, 0.0, 0.0, True),
        (5, 1.0, 0.0, True),
        (1, 1.0, 0.9, True),
        (2, 0.5, 0.505, True),
        (2, 0.5, 0.506, False),
        (32, 0.0312, 0.03, True),
        (32, 0.031198, 0.03, False),
    ],
)
def test_the_ends_of_what_an_accuracy_can_be(found, items, score, error, is_possible):
    run = without_samples(items, **{"acc,none": score, "acc_stderr,none": error})

    assert ("figures-possible" not in found(run)) == is_possible


def test_a_limit_of_one_is_a_count_and_no_share(found):
    run = LmEvalRun.of(a=choices(1))
    run.results["config"]["limit"], run.results["n-samples"]["a"]["original"] = 1.0, 50

    assert found(run) == {"whole-prompt-set-used": "note"}


@pytest.mark.parametrize(
    ("limit", "tasks", "expected"), [(0.5, "ab", 0), (0.5, "a", 1), (1, "ab", 1)]
)
def test_only_old_runs_of_several_tasks_may_misapply_a_share(found, limit, tasks, expected):
    run = LmEvalRun.of(**{name: choices(8) for name in tasks})
    run.results["config"]["limit"] = limit
    for scores in run.results["results"].values():
        del scores["sample_len"]

    assert ("counts-follow" in found(run)) == expected


def test_a_negative_count_beside_a_null_one_is_malformed(check):
    run = LmEvalRun.of(a=choices(), b=choices())
    run.results["n-samples"]["a"]["original"] = None
    run.results["n-samples"]["b"]["original"] = -3

    report = check(run)

    assert [each.check for each in report.findings] == ["entries-well-formed"]
    assert not report.crashed


def test_an_infinite_limit_leaves_every_document(found):
    run = LmEvalRun.of(a=choices())
    run.results["config"]["limit"] = inf

    assert found(run) == {}


def test_a_score_whose_metric_is_in_no_row_is_wrong(found):
    run = LmEvalRun.of(a=choices())
    run.results["results"]["a"] |= {"own,none": 0.5, "own_stderr,none": 0.1}

    assert found(run) == {"scores-follow": "error"}


def test_ties_that_all_have_one_round_value_are_not_blamed_on_rounding(check):
    rows = [row_of(n, SECRET, 0, [-1.5, -1.5], [" a", " b"], acc=1.0) for n in range(4)]

    (finding,) = check(task_of(rows)).findings

    assert "all the options tie" in finding.problem


@pytest.mark.parametrize(("items", "expected"), [(25, True), (26, False)])
def test_wrong_answers_in_another_form_are_noted_from_twelve_in_a_hundred(found, items, expected):
    replies = ["\\boxed{-1}" if n < 3 else f"#### {n + 99}" for n in range(items)]
    rows = [row_of(n, "#### 0", n, reply, exact_match=0.0) for n, reply in enumerate(replies)]
    run = task_of(rows, process_results="def own(): ...", num_fewshot=1)

    assert ("replies-have-form" in found(run)) == expected


@pytest.mark.parametrize(
    ("metrics", "ending"), [("xyz", "values of z"), ("wxyz", "values of y, and more")]
)
def test_three_kinds_of_value_that_were_taken_on_trust_are_named(check, metrics, ending):
    rows = [saying(0, "1", "1", **dict.fromkeys(metrics, 0.5))]

    (note,) = check(task_of(rows)).findings

    assert note.examples[0].detail.endswith(ending)


def test_a_blank_answer_adds_no_option(found):
    rows = [saying(n, str((n + 1) % 10), str(n % 10)) for n in range(50)]

    assert "better-than-guessing" in found(task_of([*rows, saying(50, "", "0")]))


def test_one_target_or_one_option_leaves_nothing_to_choose(found):
    written = [saying(n, f"No idea at all, {n + 1}", "0") for n in range(20)]
    weighed = [row_of(n, SECRET, 0, [-1 - n], [" a"], acc=1.0) for n in range(20)]

    assert found(task_of(written)) == found(task_of(weighed)) == {}


def old_group(error, **tasks):
    """A file that gives neither a group's tasks nor their sizes. A task is its two figures."""
    run = LmEvalRun.of(**dict.fromkeys(tasks, choices()))
    group = {"alias": "all", "acc,none": 0.75, "acc_stderr,none": error}
    members = {
        name: {"alias": f" - {name}", "acc,none": score, "acc_stderr,none": its_error}
        for name, (score, its_error) in tasks.items()
    }
    results = {"results": {"all": group} | members, "groups": {"all": group}}
    return LmEvalRun(results | {"configs": run.results["configs"]}, {})


@pytest.mark.parametrize(("error", "expected"), [(0.2525, False), (0.2526, True)])
def test_an_old_groups_error_is_bounded_even_if_tasks_score_zero_and_one(found, error, expected):
    run = old_group(error, five=(0.8, 0.2), none=(0.0, 0.0), every=(1.0, 0.0))

    assert ("figures-possible" in found(run)) == expected


@pytest.mark.parametrize(("error", "expected"), [(0.1041, False), (0.1042, True)])
def test_an_old_groups_error_may_be_that_of_an_unweighted_mean(found, error, expected):
    run = old_group(error, small=(0.8, 0.2), large=(0.5, 0.05))

    assert ("figures-possible" in found(run)) == expected


@pytest.mark.parametrize(
    ("score", "size", "expected"), [(0.5, 4.0095, True), (0.5, 4.0105, False), (1.0, 4, False)]
)
def test_an_old_tasks_size_is_implied_only_by_figures_that_fit_one(found, score, size, expected):
    run = old_group(0.6, a=(score, 0.5 / (size - 1) ** 0.5))

    assert ("figures-possible" in found(run)) == expected
