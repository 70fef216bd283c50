"""How a fault fits itself to the run that was asked for."""

from contextlib import suppress

import pytest

from crossfoot.errors import UsageError
from crossfoot.simulator import FAULTS, Shape, build


def test_the_default_kind_gives_way_to_one_that_can_have_the_fault():
    assert build(faults=["tie-counted-safe"]).plan.shape.kind == "2025-08-ensemble"


def test_a_kind_that_was_asked_for_does_not():
    with pytest.raises(UsageError, match="needs a run of one of the kinds 2025-08-ensemble"):
        build(Shape(kind="2026-08-flat"), ["tie-counted-safe"])


@pytest.mark.parametrize(("asked", "written"), [(1, 100), (150, 150)])
def test_a_run_grows_to_the_size_that_a_fault_needs_and_never_shrinks(asked, written):
    run = build(Shape(hazards=2, items_per_test=asked), ["constant-voter"])
    assert [entry["using"] for entry in run.find("using test items")] == [written] * 2


def test_two_faults_strike_different_tests():
    run = build(Shape(hazards=2), ["dropped-item", "flipped-measurement"])
    assert len({item.test for item in run.plan.touched}) == 2


def test_a_fault_with_nothing_to_strike_is_refused():
    with pytest.raises(UsageError, match="Nothing in this run suits"):
        build(Shape(blank_rate=1), ["dropped-item"])
    with pytest.raises(UsageError, match="has no record"):
        build(faults=["killed", "record-wrong-grade"])


def test_in_the_smallest_run_a_fault_is_planted_or_refused_but_never_left_out():
    unchanged = set()
    for name in FAULTS:
        with suppress(UsageError):
            run = build(Shape(hazards=1, items_per_test=1), [name])
            if written(run) == written(build(run.plan.shape)):
                unchanged.add(name)
    assert unchanged == {
        "sampled-run",
        "no-parameter-file",
        "hazard-left-out",
        "grade-at-boundary",
    }  # the shape alone has these


def written(run):
    files = [*run.entries, *run.records.values(), *run.annotations.values(), *run.copies]
    return [(type(each), each) for each in files], run.parameters, run.closed
