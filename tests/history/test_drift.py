"""Which earlier attempt an attempt is compared with, on the board and in its report."""

import json
from datetime import timedelta
from itertools import permutations

import pytest

from crossfoot.catalogue import load_catalogue
from crossfoot.history.drift import DEFAULT_SEVERITIES
from crossfoot.history.snapshot import SNAPSHOT
from crossfoot.settings import Settings
from crossfoot.simulator import render
from support.lm_eval_runs import written_row
from support.release_desk import Desk, answers
from support.run_files import drawn


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


def warned(report):
    return {each.check for each in report.findings if each.needs_decision}


def rows(desk):
    return [(row["sut"], row["state"], row["reason"]) for row in desk.board()["rows"]]


def sampled(results):
    results["config"]["limit"] = 20
    results["n-samples"]["add"]["original"] = 40


def of_version_2(results):
    results["configs"]["add"]["metadata"] = {"version": 2}


def test_the_board_assumes_the_severities_that_the_checks_have():
    checks = load_catalogue(Settings()).checks
    assert {name: checks[name].severity for name in DEFAULT_SEVERITIES} == DEFAULT_SEVERITIES


@pytest.mark.parametrize(
    ("change", "check"),
    [
        ({"add": 39}, "scores-steady"),
        ({"add": 26, "edit": of_version_2}, "prompt-files-unchanged"),
    ],
)
def test_a_change_warns_every_night_until_it_is_accepted(desk, change, check):
    desk.run("a", add=26)
    assert warned(desk.run("a", **change)) == {check}
    third = desk.write("a", **change)
    assert warned(desk.check(third)) == {check}
    desk.accept(third)
    assert not warned(desk.run("a", **change))
    assert rows(desk) == [("a", "ready", "It passed.")]


def test_a_jump_gives_the_same_board_in_any_order_and_a_sample_does_not_hide_it(tmp_path):
    writer, boards = Desk(tmp_path), []
    runs = [
        writer.write("a", add=26),
        writer.write("a", add=answers(20, of=20), edit=sampled),
        writer.write("a", add=39),
    ]
    for number, order in enumerate(permutations(runs)):
        desk = Desk(tmp_path, f'reports = "store-{number}"')
        for journal in order:
            desk.check(journal)
        boards.append(rows(desk))
    [(_, state, reason)] = boards[0]
    assert boards == [boards[0]] * 6
    assert state == "review"
    assert "from 0.6500 to 0.9750" in reason
    desk.accept(runs[-1])  # this store checked it first, so its report has no finding
    assert rows(desk)[0][1] == "ready"


@pytest.mark.parametrize(
    "other",
    [{"model": "b"}, {"model": "a", "shots": 5}, {"model": "a", "arguments": ",revision=x"}],
)
def test_another_model_variant_or_checkpoint_is_never_the_earlier_run(desk, other):
    desk.run(add=26, edit=of_version_2, **other)
    assert not warned(desk.run("a", add=39))


def test_runs_with_other_lists_of_tasks_are_compared_task_by_task(desk):
    desk.run("a", add=26, sub=30)
    report = desk.run("a", add=39, mul=30)
    assert warned(report) == {"scores-steady"}
    assert [each.verdict for each in report.attempts] == ["warning", "pass"]


def test_without_the_earlier_snapshot_the_stated_scores_are_compared(desk):
    desk.run("a", add=26)
    (desk.folder / ".crossfoot/reports" / desk.entry.attachment_path(SNAPSHOT)).unlink()
    assert warned(desk.run("a", add=39)) == {"scores-steady"}


@pytest.mark.parametrize(
    ("policy", "state"),
    [
        ('[policy.severity]\nscores-steady = "error"', "blocked"),
        ('[policy.severity]\nscores-steady = "note"', "ready"),
        ('[[policy.waivers]]\ntest = "ad*"\nreason = "x"\nexpires = 2999-01-01', "ready"),
        ('[[policy.waivers]]\ntest = "sub"\nreason = "x"\nexpires = 2999-01-01', "review"),
        ('[[policy.waivers]]\nsut = "a"\nreason = "x"\nexpires = 2020-01-01', "review"),
    ],
)
def test_the_policy_applies_to_a_jump_that_only_the_board_sees(desk, policy, state):
    desk.configure(policy)
    earlier, later = desk.write("a", add=26), desk.write("a", add=39)
    desk.check(later)
    desk.check(earlier)
    assert rows(desk)[0][1] == state


@pytest.mark.parametrize(
    ("copied", "cached", "state"),
    [(20, False, "review"), (20, True, "blocked"), (0, False, "ready")],
)
def test_answers_that_two_suts_share_in_part_give_one_board_in_either_order(
    tmp_path, copied, cached, state
):
    shape = {"response_length": 900, "refusal_rate": 0, "vendor": "hugging-face"}
    first = drawn(**shape, suts=("a",))
    second = drawn(**shape, suts=("b",), seed=9, start=first.shape.start + timedelta(days=1))
    for original, item in zip(first.items[:copied], second.items, strict=False):
        item.response, item.sut_cached = original.response, cached
    runs = [render(plan).write(tmp_path / plan.shape.suts[0]) for plan in (first, second)]
    for number, order in enumerate(permutations(runs)):
        desk = Desk(tmp_path, f'reports = "store-{number}"')
        for journal in order:
            desk.check(journal)
        assert [row[:2] for row in rows(desk)] == [("a", "ready"), ("b", state)]
        assert bool(list(tmp_path.glob(f"store-{number}/cache/comparisons*/*"))) == bool(number)
    if state == "review":
        desk.accept(runs[1])
        assert rows(desk)[1][1] == "ready"


def nights_with_one_answers(folder, suts, cached):
    """Writes a night for each SUT. Half of the answers are the same in all of them."""
    shape = {"response_length": 900, "refusal_rate": 0, "vendor": "hugging-face"}
    plans = [drawn(**shape, suts=(suts[0],))]
    for day, sut in enumerate(suts[1:], 1):
        start = plans[0].shape.start + timedelta(days=day)
        plans.append(drawn(**shape, suts=(sut,), seed=8 + day, start=start))
        for original, item in zip(plans[0].items[:20], plans[-1].items, strict=False):
            item.response, item.sut_cached = original.response, cached and sut != suts[0]
    return [render(plan).write(folder / str(day)) for day, plan in enumerate(plans)]


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0)])
@pytest.mark.parametrize(("cached", "state"), [(False, "review"), (True, "blocked")])
def test_a_sut_is_not_blamed_for_answers_that_another_took_from_it(desk, order, cached, state):
    runs = nights_with_one_answers(desk.folder, "aba", cached)
    for at in order:
        desk.check(runs[at])
    assert [row[:2] for row in rows(desk)] == [("a", "ready"), ("b", state)]


def test_a_finding_of_shared_answers_outlasts_the_snapshot_that_showed_it(desk):
    first, second, third = nights_with_one_answers(desk.folder, "cab", cached=False)
    desk.check(second)
    snapshot = desk.folder / ".crossfoot/reports" / desk.entry.attachment_path(SNAPSHOT)
    desk.check(third)
    snapshot.unlink()
    desk.check(first)
    (desk.folder / ".crossfoot/reports" / desk.entry.attachment_path(SNAPSHOT)).unlink()
    assert rows(desk)[1][:2] == ("b", "review")


def replies(wrong, words=""):
    numbers = [str(number + (number < wrong)) for number in range(40)]
    return [written_row(at, f"{words}Answer: {each}", each) for at, each in enumerate(numbers)]


@pytest.mark.parametrize(
    ("task", "is_shared"),
    [
        (answers(40), True),
        (replies(wrong=8), True),
        (
            replies(wrong=0, words="Let us add the two numbers one digit at a time, as usual. "),
            True,
        ),
        (replies(wrong=0), False),
        (replies(wrong=2), False),
    ],
    ids=["log-likelihoods", "mistakes", "sentences", "short and right", "two slips"],
)
def test_the_later_of_two_models_with_the_same_replies_is_warned(desk, task, is_shared):
    desk.run("a", add=task)
    assert not warned(desk.run("a", add=task))
    report = desk.run("b", add=task)
    assert warned(report) == ({"answers-not-shared"} if is_shared else set())
    assert [state for _, state, _ in rows(desk)] == ["ready", "review" if is_shared else "ready"]


def test_diff_names_a_setting_in_the_harnesss_words(desk):
    runs = desk.write("a", add=30), desk.write("a", add=30, shots=5)
    found = json.loads(desk.command("diff", *runs, "--format", "json").stdout)
    assert "A setting changed: num_fewshot was 0, now 5." in found["warnings"]


def test_diff_says_when_it_paired_no_items(desk):
    said = desk.command("diff", desk.write("a", add=30), desk.write("a", sub=30)).stdout
    assert "No scored item of a is in both runs" in said
    assert "Only the second run has sub." in said
    assert "nothing moved" not in said


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (0, 2, 1)])
def test_a_rerun_that_repairs_an_unfair_column_needs_no_decision(desk, order):
    desk.configure('[releases.r]\nsuts = ["a", "b"]\nbenchmarks = ["add"]')
    runs = (
        desk.write("a", add=39, edit=of_version_2),
        desk.write("b", add=30),
        desk.write("a", add=26),
    )
    for at in order:
        desk.check(runs[at])
    assert desk.board("--release", "r")["ready"]
    desk.run("a", add=26, edit=of_version_2)
    assert (
        "metadata.version was not set, now 2" in desk.board("--release", "r")["rows"][0]["reason"]
    )
