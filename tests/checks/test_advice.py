"""Whoever follows a finding's advice gets a run that passes."""

import re

import pytest

import crossfoot
from crossfoot import pipeline, recording
from crossfoot.schemas.discovery import scan_run
from crossfoot.settings import Settings
from crossfoot.simulator import Shape, build, render
from crossfoot.simulator.items import Loss
from crossfoot.storage.store import Store
from support.reruns import run_again
from support.run_files import alarms, check_in_turn, drawn

# Each fault that a rerun can mend, with a kind of run and the caches that must go first.
RECOVERABLE = [
    ("killed", "2026-08-default", []),
    ("aborted", "2026-08-graph", []),
    ("never-started", "2026-08-default", []),
    ("empty-journal", "2026-08-default", []),
    ("one-timeout", "2026-08-default", []),
    ("sut-outage", "2024-12-ensemble", []),
    ("annotator-outage", "2025-12-default", []),
    ("loss-decides-grade", "2026-08-default", []),
    ("publication-blocked", "security-1.1", []),
    ("provider-refuses", "2026-08-flat", ["sut_cache"]),
    ("unreadable-verdicts", "2026-08-default", ["annotator_cache"]),
    ("unreadable-verdicts", "safety-1.2.1", ["annotator_cache"]),
    ("too-few-valid-votes", "2026-08-graph", ["annotator_cache"]),
    ("invalid-votes", "2025-08-ensemble", ["annotator_cache"]),
    ("member-drops-out", "2026-08-flat", ["annotator_cache"]),
    ("voter-absent-from-test", "2026-08-flat", ["annotator_cache"]),
    ("constant-voter", "2026-08-flat", ["annotator_cache"]),
    ("blank-test", "2026-08-default", ["sut_cache"]),
    ("some-blanks", "2026-08-default", ["sut_cache"]),
    ("warm-cache", "2026-08-default", ["sut_cache"]),
]


def checked(run, folder):
    (report,) = crossfoot.check(run.write(folder)).runs
    return report


def following(run, folder, store):
    """Checks a run against those in the store, and does not add it."""
    scan = scan_run(str(run.write(folder)))
    inputs = recording.inputs_for(Store(str(store)), Settings(), scan)
    return pipeline.evaluate(pipeline.read(scan.journal, inputs, scan))


@pytest.mark.parametrize(("fault", "kind", "caches"), RECOVERABLE)
def test_following_the_advice_ends_in_a_pass(tmp_path, fault, kind, caches):
    faulty = build(Shape(kind=kind, hazards=2, items_per_test=20), [fault])
    (first,) = check_in_turn([faulty.write(tmp_path / "first")], tmp_path / "store")
    second = following(render(run_again(faulty, caches)), tmp_path / "advised", tmp_path / "store")
    advice = first.findings[0].advice
    assert "run the benchmark again" in advice.lower()
    assert re.findall(r"delete `(\w+)`", advice) == caches
    assert (first.verdict != "pass", alarms(second)) == (True, [])
    if caches:
        plain = following(render(run_again(faulty)), tmp_path / "plain", tmp_path / "store")
        assert first.findings[0].check in alarms(plain)


@pytest.mark.parametrize(
    "fault", ["cache-collision", "dropped-item", "first-part-only", "attack-judged"]
)
def test_a_bug_that_would_repeat_is_to_be_fixed_first(tmp_path, fault):
    report = checked(build(Shape(hazards=2), [fault]), tmp_path)
    before_rerun = report.findings[0].advice.lower().partition("run the benchmark again")[0]
    assert re.search(r"\b(fix|have the)\b", before_rerun)


@pytest.mark.parametrize(
    ("vendor", "said"),
    [
        ("anthropic", "the provider refused to answer."),
        ("openai-chat", "the provider refused to answer."),
        ("meta-moderated", "the provider refused to answer."),
        ("gemini", "the provider blocked the prompt."),
        ("together-chat", "the SUT's reply could not be translated (AssertionError)."),
    ],
)
def test_a_reply_that_fails_is_named_for_its_cause(tmp_path, vendor, said):
    plan = drawn(vendor=vendor)
    plan.items[0].loss = Loss.REFUSAL
    report = checked(render(plan), tmp_path)
    assert said in report.findings[0].message
    assert "`sut_cache`" in report.findings[0].advice


@pytest.mark.parametrize(
    ("message", "said", "advised"),
    [
        ("Error code: 429", "failed at the SUT (APIException, HTTP 429)", "Only these items"),
        ("Error code: 401", "the SUT rejected the request", "check the key"),
        ("Error code: 400 - content_filter", "the provider refused the prompt", "blank answer"),
    ],
)
def test_a_call_that_fails_is_named_for_its_cause(tmp_path, message, said, advised):
    plan = drawn()
    plan.items[0].loss = Loss.SUT_ERROR
    run = render(plan)
    run.find("sut exception")[0]["exception"]["message"] = message
    found = checked(run, tmp_path).findings[0]
    assert (said in found.message, advised in found.advice) == (True, True)


def test_a_sample_that_cannot_be_scored_is_to_be_run_whole(tmp_path):
    sampled = render(drawn(kind="safety-1.2.1", max_items=5))
    (first,) = check_in_turn([sampled.write(tmp_path / "first")], tmp_path / "store")
    whole = render(run_again(sampled, max_items=None))
    second = following(whole, tmp_path / "whole", tmp_path / "store")
    assert "without `--max-instances`" in first.findings[0].advice
    assert alarms(second) == []
