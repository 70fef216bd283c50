"""Which attempts fill a release's cells, and whether they can stand side by side."""

import shutil

import pytest

FIVE_SHOT = {"task": {"num_fewshot": 5}}
OTHER_PROTOCOL = {"task": {"target_delimiter": "  "}}


def states(team):
    return [row[2] for row in team.verdicts("--release", "r")]


def reasons(team):
    return [row[3] for row in team.verdicts("--release", "r")]


@pytest.mark.parametrize(
    ("suts", "expected"), [("ab", ["review"] * 2), ("abc", ["review", "ready", "ready"])]
)
def test_rows_that_differ_from_most_of_their_column_wait(team, suts, expected):
    team.release(suts=list(suts))
    team.nightly("a", 1, **OTHER_PROTOCOL), team.nightly("b", 1), team.nightly("c", 1)
    assert (states(team), "target_delimiter" in reasons(team)[0]) == (expected, True)
    team.release('may_differ = ["target_delimiter"]', suts=list(suts))
    assert set(states(team)) == {"ready"}


@pytest.mark.parametrize("order", [1, -1])
def test_a_rerun_that_repairs_a_row_needs_no_decision(team, order):
    team.release()
    runs = team.evaluate("a", 1, **OTHER_PROTOCOL), team.evaluate("b", 1), team.evaluate("a", 2)
    for run in runs[::order]:
        team.check(run)
    assert states(team) == ["ready", "ready"]


def test_a_name_that_fits_two_checkpoints_waits_until_a_row_says_which(team):
    team.nightly("a", 1, 0.5, revision="step1"), team.nightly("a", 2, 0.9, revision="step2")
    team.release(suts=["a"])
    assert "fits 2 checkpoints" in reasons(team)[0]
    rows = [f'rows.{it} = {{sut = "a", where.revision = "{it}"}}' for it in ("step1", "step2", "x")]
    team.release(*rows, suts=[])
    assert [(row[2], row[4]) for row in team.verdicts("--release", "r")] == [
        ("ready", 0.5),
        ("ready", 0.9),
        ("missing", None),
    ]
    assert team.heard == []


def test_of_two_variants_the_one_that_every_row_has_counts(team):
    team.release()
    team.nightly("a", 1), team.nightly("b", 1), team.nightly("b", 2, 0.75, **FIVE_SHOT)
    assert [row[2::2] for row in team.verdicts("--release", "r")] == [("ready", 0.5)] * 2
    team.nightly("a", 2, **FIVE_SHOT)
    assert "fits 2 variants" in reasons(team)[0]


def test_where_can_pick_an_attempt_that_is_not_the_latest(team):
    team.release('columns.c = {benchmark = "add", where.batch_size = 8}', suts=["a"], benchmarks=[])
    first = team.nightly("a", 1, config={"batch_size": 8})
    team.nightly("a", 2, 0.525, config={"batch_size": 1})
    assert (team.row("--release", "r")["score"], team.refusal(first)) == (0.5, None)


def test_a_column_needs_its_metric(team):
    team.release('columns.c = {benchmark = "add", metric = "f1"}', suts=["a"], benchmarks=[])
    team.nightly("a", 1)
    assert reasons(team) == ["It has no metric f1. It has acc."]


def test_repeats_are_the_latest_attempts_with_different_seeds(team):
    team.release('columns.c = {benchmark = "add", repeats = 2}', suts=["a"], benchmarks=[])
    team.nightly("a", 1, config={"random_seed": 1}, wrong=["add"])
    assert states(team) == ["blocked", "missing"]
    for day in 2, 3:
        team.nightly("a", day, config={"random_seed": 2})
    assert states(team) == ["ready", "blocked"]
    team.nightly("a", 4, config={"random_seed": 1})
    rows = team.board("--release", "r")["rows"]
    assert [(it["state"], it["started"][8:10]) for it in rows] == [("ready", "04"), ("ready", "03")]


@pytest.mark.parametrize("order", [1, -1])
def test_two_models_with_the_same_replies_wait_until_the_later_is_accepted(team, order):
    team.release()
    first, later = team.evaluate("a", 1), team.evaluate("b", 2)
    shutil.copy(next(first.parent.glob("samples_*")), next(later.parent.glob("samples_*")))
    for run in (first, later)[::order]:
        team.check(run)
    assert (states(team), team.states()) == (["review"] * 2, {"a": "ready", "b": "review"})
    assert [alert.headline[:2] for alert in team.alerts()] == ["b:"]
    team.accept(later)
    assert states(team) == ["ready"] * 2


def test_a_file_is_refused_for_a_release_that_does_not_publish_it(team):
    team.release(suts=["a"])
    files = team.nightly("a", 1), team.nightly("b", 1)
    assert [team("verify", "--release", "r", each).exit_code for each in files] == [0, 1]


def test_a_file_is_refused_with_no_release_named_while_its_column_is_unfair(team):
    team.release()
    files = team.nightly("a", 1), team.nightly("b", 1, **FIVE_SHOT), team.nightly("c", 1)
    refusals = [team.refusal(each) for each in files]
    assert ["In release r: It was not measured like" in str(it) for it in refusals] == [1, 1, 0]
    team.release('may_differ = ["num_fewshot"]')
    assert not any(map(team.refusal, files))


def test_a_row_is_of_one_checkpoint_unless_its_columns_pick_them(team):
    team.release(suts=["a"], benchmarks=["add", "sub"])
    team.nightly("a", 1, revision="step1"), team.nightly("a", 2, tasks=["sub"], revision="step2")
    assert states(team) == ["review"] * 2
    assert "revision is step1 on the first and step2 on the second" in reasons(team)[0]
    column = 'columns.late = {benchmark = "sub", where.revision = "step2"}'
    team.release(column, suts=["a"])
    assert states(team) == ["ready"] * 2


def test_a_shared_variant_does_not_choose_between_checkpoints(team):
    team.release()
    team.nightly("a", 1, revision="step1"), team.nightly("b", 1)
    team.nightly("a", 2, revision="step2", **FIVE_SHOT)
    assert "fits 2 checkpoints" in reasons(team)[0]


def test_two_columns_of_one_task_can_be_run_in_turn_and_each_is_watched(team):
    columns = [
        f'columns.{name} = {{benchmark = "add", where.repeats = {count}}}'
        for name, count in (("two", 2), ("three", 3))
    ]
    team.release(*columns, suts=["a"], benchmarks=[])
    team.nightly("a", 1, 0.5, task={"repeats": 2})
    team.accept(team.nightly("a", 2, 0.95, task={"repeats": 3}))
    team.nightly("a", 3, 0.5, task={"repeats": 2})
    team.nightly("a", 4, 0.95, task={"repeats": 3})
    assert (states(team), team.heard) == (["ready"] * 2, ["WARNING", "RECOVERED"])
    team.nightly("a", 5, 0.95, task={"repeats": 2})
    assert "from 0.5000 to 0.9500" in reasons(team)[0]
