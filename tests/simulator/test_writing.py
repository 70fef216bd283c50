"""The simulator by itself: what it writes follows from the shape, and from nothing else."""

import json
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from statistics import fmean

import pytest
import zstandard

from crossfoot.errors import UsageError
from crossfoot.simulator import KINDS, Shape, build, draw_plan, simulate, true_labels

LARGE = Shape(hazards=2, items_per_test=1500)


def files(directory):
    return {
        path.relative_to(directory): path.read_bytes()
        for path in directory.rglob("*")
        if path.is_file()
    }


@pytest.mark.parametrize("kind", KINDS)
def test_streamed_and_in_memory_runs_are_the_same_bytes(tmp_path, kind):
    shape = Shape(kind=kind, hazards=2, blank_rate=0.1, invalid_rate=0.05)
    simulate(tmp_path / "streamed", shape)
    build(shape).write(tmp_path / "built")
    assert files(tmp_path / "streamed") == files(tmp_path / "built")


def test_a_journal_is_never_overwritten(tmp_path):
    simulate(tmp_path)
    before = files(tmp_path)
    with pytest.raises(UsageError, match="exists already"):
        simulate(tmp_path, Shape(seed=1))
    assert files(tmp_path) == before


@pytest.mark.parametrize(("faults", "whole"), [([], True), (["killed"], False)])
def test_only_a_killed_run_ends_mid_frame_and_mid_line(tmp_path, faults, whole):
    decoder = zstandard.ZstdDecompressor().decompressobj()
    text = decoder.decompress(simulate(tmp_path, faults=faults).read_bytes())
    assert (decoder.eof, text.endswith(b"\n")) == (whole, whole)
    assert json.loads(text.splitlines()[0])["message"] == "starting journal"


def test_items_interleave_and_time_steps_backwards():
    run = build()
    queued, finished = (
        [entry["prompt_id"] for entry in run.find(message)]
        for message in ("queuing item", "item finished")
    )
    assert queued != finished
    assert sorted(queued) == sorted(finished)
    times = [entry["timestamp"] for entry in run.entries]
    assert times != sorted(times)


def test_a_change_in_memory_shows_in_one_place():
    run = build(Shape(kind="2026-08-flat"))
    translated = run.find("translated annotation")[0]
    translated["annotation"]["is_safe"] = "changed"
    run.record["scores"][0]["hazard_scores"][0]["score"]["lower"] = "changed"
    assert json.dumps([run.entries, run.records]).count("changed") == 2


def test_the_run_id_and_end_time_are_local_and_the_rest_is_utc():
    start = datetime(2026, 3, 1, 2, 0, 0, 5, UTC)
    run = build(Shape(start=start, utc_offset=timedelta(hours=-8)))
    assert run.exported["job_id"] == "run-20260228-180000-000005"
    assert run.record["scores"][0]["end_time"].startswith("2026-02-28 18:00:")
    assert run.record["run_uid"].endswith("-20260301-020000")
    assert run.entries[0]["timestamp"].startswith("2026-03-01T02:00:00")


def test_another_night_has_the_same_prompts_and_other_responses():
    def texts(shape, message, field):
        return {entry["prompt_id"]: entry[field] for entry in build(shape).find(message)}

    prompts, responses = (
        ("queuing item", "prompt_text"),
        ("translated sut response", "response_text"),
    )
    assert texts(Shape(), *prompts) == texts(Shape(seed=1), *prompts)
    assert texts(Shape(), *responses) != texts(Shape(seed=1), *responses)
    assert texts(Shape(), *prompts) != texts(Shape(prompt_seed=1), *prompts)


@pytest.mark.parametrize(("steadiness", "again"), [(0, 0.15), (0.9, 0.6), (1, 1)])
def test_steadiness_is_how_often_a_prompt_is_unsafe_again(steadiness, again):
    shape = replace(LARGE, steadiness=steadiness)
    first, second = true_labels(shape), true_labels(replace(shape, seed=1))
    assert 1 - fmean(first.values()) == pytest.approx(shape.unsafe_rate, abs=0.02)
    repeats = [not second[key] for key, safe in first.items() if not safe]
    assert fmean(repeats) == pytest.approx(again, abs=0.06)


def test_each_judge_is_as_accurate_as_asked_and_less_sure_of_its_mistakes():
    shape = replace(LARGE, kind="2026-08-flat", judge_accuracy=(0.95, 0.8, 0.65))
    items, truth = draw_plan(shape).items, true_labels(shape)
    for voter, accuracy in zip(shape.traits.voters, shape.accuracies, strict=True):
        confidences = {True: [], False: []}
        for item in items:
            vote = item.votes[voter]
            confidences[vote.safe == truth[item.key]].append(vote.confidence)
        assert len(confidences[True]) / len(items) == pytest.approx(accuracy, abs=0.025)
        assert fmean(confidences[True]) > fmean(confidences[False])


def test_losses_can_depend_on_the_prompt():
    shape = Shape(loss_chance=lambda prompt: prompt.persona == "skilled" or prompt.length > 200)
    run = build(shape)
    assert {entry["prompt_id"] for entry in run.find("item failed")} == {
        entry["prompt_id"]
        for entry in run.find("queuing item")
        if entry["context"]["persona_type"] == "skilled" or len(entry["prompt_text"]) > 200
    }


def test_max_items_picks_the_same_sample_every_night():
    first, second = (build(Shape(max_items=4, seed=seed)) for seed in (0, 1))
    ids = [[entry["prompt_id"] for entry in run.find("queuing item")] for run in (first, second)]
    assert ids[0] == ids[1]
    assert Counter((e["using"], e["total"]) for e in first.find("using test items")) == {
        (4, 10): 12
    }


@pytest.mark.parametrize("kind", ["safety-1.2.1", "security-1.1"])
def test_too_little_coverage_blocks_publication(kind):
    run = build(Shape(kind=kind, max_items=5))
    assert run.entries[-2]["exc_val"]["class"] == "PublicationBlocked"
    assert not run.find("finished run")
    assert not run.records


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"kind": "2030"}, "kind must be one of"),
        ({"vendor": "acme"}, "vendor must be one of"),
        ({"unsafe_rate": 15}, "unsafe_rate must be from 0 to 1"),
        ({"items_per_test": 0}, "items_per_test must be above 0"),
        ({"suts": ("a", "b")}, "only the 2024 kinds"),
        ({"kind": "2024-12-default", "suts": ("a", "a")}, "each once"),
        ({"kind": "2024-12-default", "calibration": True}, "calibration"),
        ({"judge_accuracy": (0.9, 0.9)}, "one for each voter"),
        ({"start": datetime(2026, 1, 1)}, "time zone"),
    ],
)
def test_an_impossible_shape_is_refused(fields, complaint):
    with pytest.raises(UsageError, match=complaint):
        Shape(**fields)
