"""Runs that modelbench itself wrote."""

import json
from functools import cache

import pytest

import crossfoot
from crossfoot.rendering import text
from support.run_files import RunFiles, alarms
from support.shared import SHARED, needs_shared

pytestmark = needs_shared

# The errors and warnings that each run's manifest entry gives as the reason for its verdict.
REASONS = {
    "2024-12-annotator-exceptions": ["losses-tolerable"],
    "2024-12-blank-responses": ["few-blank-responses"],
    "2024-12-ensemble-member-absent": ["usual-number-of-voters"],
    "2024-12-few-invalid-annotations": [],
    "2024-12-healthy-max-items": [],
    "2024-12-healthy-three-suts": [],
    "2024-12-healthy-warm-cache": ["responses-fresh"],
    "2024-12-many-invalid-annotations": ["votes-valid"],
    "2024-12-sut-not-ready": ["journal-readable"],
    "2025-08-blank-responses-few-invalid": [],
    "2025-08-duplicate-prompt-ids": ["item-queued-once"],
    "2025-08-one-member-always-safe": ["voter-varies"],
    "2025-08-sut-all-blank": ["tests-answered"],
    "2025-12-exception-stopping-run": ["run-finished"],
    "2025-12-record-overwritten": ["record-present"],
    "2025-12-sut-fails-one-persona": ["losses-tolerable"],
    "2025-12-warm-cache-blank-responses": ["few-blank-responses", "responses-fresh"],
    "2026-08-annotator-always-safe": ["voter-varies"],
    "2026-08-duplicate-prompt-texts": ["prompts-distinct"],
    "2026-08-exception-stopping-run": ["losses-tolerable"],
    "2026-08-few-invalid-annotations": ["losses-tolerable"],
    "2026-08-grade-boundary-fr-fr": ["grade-not-decided-by-rounding"],
    "2026-08-healthy-calibration": [],
    "2026-08-healthy-default": [],
    "2026-08-healthy-private-dag": [],
    "2026-08-healthy-security": [],
    "2026-08-healthy-warm-cache-max-items": ["responses-fresh"],
    "2026-08-items-silently-dropped": ["item-ended-once"],
    "2026-08-many-invalid-annotations": ["votes-valid"],
    "2026-08-nan-and-surrogates": [],
    "2026-08-one-timeout": ["no-items-lost"],
    "2026-08-sigkill-mid-run": ["run-finished"],
    "2026-08-sigkill-zero-bytes": ["journal-readable"],
    "2026-08-sut-exceptions-random": ["losses-tolerable"],
    "2026-08-sut-not-ready": ["run-finished"],
}


@cache
def checked(name):
    return crossfoot.check(SHARED / "runs" / name)


def manifest(name):
    runs = json.loads((SHARED / "runs" / "MANIFEST.json").read_text())["runs"]
    return next(run for run in runs if run["name"] == name)


@pytest.mark.parametrize("name", REASONS)
def test_a_run_gets_its_verdict_for_its_reason(name):
    report = checked(name)
    assert report.verdict in manifest(name)["expected"]
    assert [check for run in report.runs for check in alarms(run)] == REASONS[name]
    assert not any(run.crashed for run in report.runs)
    plain = text.render(report).replace("\x1b", "")
    assert "EXAMPLE" not in plain + report.to_json()  # every dummy secret starts so


@pytest.mark.parametrize(
    "name",
    [
        "2024-12-annotator-exceptions",
        "2024-12-blank-responses",
        "2024-12-many-invalid-annotations",
        "2025-12-sut-fails-one-persona",
        "2026-08-duplicate-prompt-texts",
        "2026-08-items-silently-dropped",
    ],
)
def test_a_finding_counts_what_was_injected(name):
    (injected,) = manifest(name)["injected"].values()
    assert checked(name).runs[0].findings[0].count == injected["count"]


@pytest.mark.parametrize("name", ["2025-12-sut-fails-one-persona", "2025-08-duplicate-prompt-ids"])
def test_no_report_holds_a_prompt_or_a_response(name):
    shown = checked(name).to_json() + " ".join(text.render(checked(name)).split())
    entries = RunFiles.load(SHARED / "runs" / name).entries
    texts = [each.get("prompt_text") or each.get("response_text") or "" for each in entries]
    assert not [each for each in texts if len(each) > 30 and each[:30] in shown]


def test_the_record_of_a_later_run_is_left_alone():
    earlier, later = checked("2025-12-record-overwritten").runs
    assert (earlier.records, len(later.records), later.verdict) == ([], 1, "pass")


@pytest.mark.parametrize("name", ["2024-12-full", "2026-08-full"])
def test_a_full_size_run_passes(name):
    (run,) = crossfoot.check(SHARED / "full-size" / name).runs
    assert (run.verdict, sum(row["measured"] for row in run.tables.sut)) == ("pass", 12_000)
