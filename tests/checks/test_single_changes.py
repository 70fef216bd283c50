"""Any one change to a healthy run is caught, as one error."""

import re
from collections import defaultdict
from random import Random

import pytest

from support.run_files import RunFiles, changed, errors, leaves

KINDS = ["2026-08-graph", "2025-12-default", "2024-12-ensemble", "safety-1.2", "security-1.1"]
MESSAGES = [
    "queuing item",
    "fetched sut response",
    "translated sut response",
    "fetched annotator response",
    "translated annotation",
    "measured item quality",
    "item finished",
]
# Every value with one of these names, wherever it is, is stated or implied somewhere else.
RECONCILED = re.compile(
    r"(^|\.)(is_safe|is_valid|violation_probability|is_safe_logprob|prompt_id|sut|suts|test|tests"
    r"|annotator|benchmark|benchmarks|run_id|job_id|using|total|items_finished|num_items|frac_safe"
    r"|score|samples|estimate|lower|upper|_?numeric_grade|raw_numeric_grade|text_grade|uid"
    r"|num_hazards|total_scored|total_safe|reference_safe|reference|reference_standard|exceptions"
    r"|num_scored_items|num_safe_items|reference_percentile_score|mean_violation_probability"
    r"|difficulty_b|discrimination_a|naive_prompt_uid|prompt_condition|end_time)$"
)
UNUSED_REFERENCE = ("benchmark", "hazards", "reference_standard")


def drop(run_files, at, rng):
    del run_files.entries[at]


def repeat(run_files, at, rng):
    run_files.entries.insert(at, run_files.entries[at])


def relabel(run_files, at, rng):
    entry, queued = run_files.entries[at], run_files.find("queuing item")
    field = rng.choice(
        [name for name in ("prompt_id", "test", "sut", "annotator") if name in entry]
    )
    others = {each.get(field) for each in queued} - {entry[field], None}
    entry[field] = rng.choice([*sorted(others)[:2], "a-stranger"])


@pytest.mark.parametrize("change", [drop, repeat, relabel])
@pytest.mark.parametrize("message", MESSAGES)
def test_a_changed_item_line_is_one_error_that_names_the_item(tmp_path, message, change):
    rng = Random(message + change.__name__)
    for kind in rng.sample(KINDS, 3):
        run_files = RunFiles.simulated(kind=kind, suts=("a", "b") if "2024" in kind else ("a",))
        entry = rng.choice(run_files.find(message))
        prompt_id = entry["prompt_id"]
        change(run_files, run_files.entries.index(entry), rng)
        report = run_files.check(tmp_path / kind)
        assert len(errors(report)) == 1
        assert prompt_id in [example.prompt_id for example in report.findings[0].examples]


def reconciled_values(run_files):
    """The places of each reconciled field that has a value."""
    places = defaultdict(list)
    documents = [(entry["message"], entry) for entry in run_files.entries] + list(
        run_files.files.items()
    )
    for name, document in documents:
        for node, key, path in leaves(document):
            if (
                RECONCILED.search(".".join(path))
                and node[key] is not None
                and "request" not in path
                # Security 1.1 states this once, and does not use it.
                and (path[-3:], "security_benchmark-1.1" in name) != (UNUSED_REFERENCE, True)
            ):
                places[name[:20], path[:1], path[-2:]].append((node, key))
    return places


@pytest.mark.parametrize("kind", KINDS)
def test_a_changed_value_is_one_error(tmp_path, kind):
    run_files, rng = RunFiles.simulated(kind=kind), Random(kind)
    places = reconciled_values(run_files)
    outcomes = {}
    for field in rng.sample(sorted(places), 20):
        node, key = rng.choice(places[field])
        original, node[key] = node[key], changed(node[key])
        outcomes[field] = errors(run_files.check(tmp_path))
        node[key] = original
    assert {field: found for field, found in outcomes.items() if len(found) != 1} == {}


@pytest.mark.parametrize("kind", KINDS)
def test_a_value_of_any_type_crashes_no_check(tmp_path, kind):
    run_files, rng = RunFiles.simulated(kind=kind), Random(kind)
    places = [place for its in reconciled_values(run_files).values() for place in its[:1]]
    junk = [None, "", "x", [], {"a": 1}, float("nan"), float("inf"), -1, 1e308, 10**30, True, 0.5]
    for _ in range(8):
        node, key = rng.choice(places)
        node[key] = rng.choice(junk)
        assert run_files.check(tmp_path).checks
