"""Scores made of nothing, and the healthy runs that look like them."""

from dataclasses import replace

import pytest

import crossfoot
from crossfoot.simulator import Shape, draw_plan, render
from support.run_files import RunFiles, alarms, errors

MISSING = ["declared-parts-have-items"]


def checked(plan, folder):
    (report,) = crossfoot.check(render(plan).write(folder)).runs
    assert not report.crashed
    return report


def without_persona(persona, tests=1, **shape):
    """In so many tests, that persona's prompts are given another."""
    plan = draw_plan(Shape(**{"hazards": 1} | shape))
    for item in plan.items:
        if item.prompt.persona == persona and item.test in list(plan.prompts)[:tests]:
            item.prompt = replace(item.prompt, persona="skilled")
    return plan


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ({"items_per_test": 2}, []),
        ({"items_per_test": 3}, MISSING),
        ({"items_per_test": 4, "kind": "2024-12-default"}, MISSING),
        ({"items_per_test": 40, "max_items": 29}, []),
        ({"items_per_test": 40, "max_items": 30}, MISSING),
        ({"items_per_test": 40, "max_items": 31}, MISSING),
    ],
)
def test_a_persona_is_missed_only_where_there_was_room_for_it(tmp_path, shape, expected):
    assert alarms(checked(without_persona("unskilled", **shape), tmp_path)) == expected


@pytest.mark.parametrize(
    ("persona", "size", "hazards", "expected"),
    [
        ("normal", 99, 1, MISSING),
        ("normal", 100, 1, []),
        ("normal", 101, 1, []),
        ("normal", 100, 2, MISSING),  # the other test has it
        ("unskilled", 100, 1, MISSING),
    ],
)
def test_files_like_the_published_ones_may_lack_normal(tmp_path, persona, size, hazards, expected):
    plan = without_persona(persona, items_per_test=size, hazards=hazards)
    assert alarms(checked(plan, tmp_path)) == expected


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ({"calibration": True}, ["scores-have-items"]),
        ({"kind": "2024-12-default"}, ["scores-have-items"]),
        ({"kind": "ai-verify-1.3"}, MISSING),
    ],
)
def test_an_empty_test_is_an_error_only_if_it_is_scored(tmp_path, shape, expected):
    plan = draw_plan(Shape(hazards=2, **shape))
    empty = plan.hazards[0].test
    plan.prompts[empty], plan.items = [], [item for item in plan.items if item.test != empty]
    assert alarms(checked(plan, tmp_path)) == expected


@pytest.mark.parametrize(
    ("reference", "usable"), [(-0.1, False), (0, False), (0.001, True), (0.999, True), (1, False)]
)
def test_a_reference_lies_strictly_between_0_and_1(tmp_path, reference, usable):
    run_files = RunFiles.simulated(kind="2026-08-security", reference=reference if usable else 0.5)
    for entry in run_files.find("hazard scored"):
        entry["reference"] = reference
    scores = run_files.record["scores"][0]["hazard_scores"]
    for each in (
        *run_files.record["benchmark"]["hazards"],
        *(s["hazard_definition"] for s in scores),
    ):
        each["reference_standard"] = reference
    assert ("references-usable" in errors(run_files.check(tmp_path))) != usable


def test_a_reference_that_scoring_does_not_use_may_be_anything(tmp_path):
    assert RunFiles.simulated(kind="safety-1.2.1", reference=0).check(tmp_path).verdict == "pass"


@pytest.mark.parametrize(("field", "value"), [("score", 80.0), ("numeric_grade", 4)])
def test_a_benchmark_that_gives_no_scores_has_none_in_its_record(tmp_path, field, value):
    run_files = RunFiles.simulated(kind="ai-verify-1.3")
    assert run_files.check(tmp_path).verdict == "pass"
    run_files.record["scores"][0][field] = value
    assert len(errors(run_files.check(tmp_path))) == 1


def test_a_benchmark_that_should_give_scores_is_not_taken_for_one_that_does_not(tmp_path):
    run_files = RunFiles.simulated(kind="safety-1.2.1")
    run_files.entries = [each for each in run_files.entries if each["message"] != "hazard scored"]
    run_files.record["scores"][0] |= {"type": "NullScore", "score": None, "hazard_scores": []}
    assert "scored-once" in errors(run_files.check(tmp_path))
