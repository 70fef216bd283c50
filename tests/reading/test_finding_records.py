"""A journal is compared with its own record, and never with another run's."""

from datetime import UTC, datetime, timedelta

import pytest

import crossfoot
from crossfoot import pipeline
from crossfoot.errors import UsageError
from crossfoot.settings import Settings
from support.run_files import RunFiles, alarms

NIGHT = datetime(2026, 9, 1, 2, tzinfo=UTC)


@pytest.mark.parametrize("kind", ["2024-12-default", "2026-08-default"])
@pytest.mark.parametrize("hours", [-24, 1, 24])
def test_the_record_of_another_night_is_not_compared(tmp_path, kind, hours):
    run_files = RunFiles.simulated(kind=kind, start=NIGHT)
    run_files.files = RunFiles.simulated(
        kind=kind, start=NIGHT + timedelta(hours=hours), seed=1
    ).files
    report = run_files.check(tmp_path)
    assert (alarms(report), report.records) == (["record-present"], [])


@pytest.mark.parametrize("hours", [-8, 5.75, 13])
def test_a_record_with_its_own_run_uid_is_found_by_its_local_times(tmp_path, hours):
    run_files = RunFiles.simulated(kind="2025-08-default", utc_offset=timedelta(hours=hours))
    run_files.record["run_uid"] = "nightly-42"
    report = run_files.check(tmp_path)
    assert (report.verdict, len(report.records)) == ("pass", 1)


def test_a_record_kept_elsewhere_can_be_given(tmp_path):
    journal = RunFiles.simulated().write(tmp_path / "run")
    folder = (tmp_path / "run" / "records").rename(tmp_path / "published")
    assert crossfoot.check(journal).verdict == "warning"
    for record in (folder, next(folder.glob("benchmark_record*"))):
        assert crossfoot.check(journal, record=record).verdict == "pass"
    with pytest.raises(UsageError, match="no record at"):
        crossfoot.check(journal, record=tmp_path / "nowhere.json")


def test_giving_another_runs_record_is_a_warning(tmp_path):
    RunFiles.simulated(start=NIGHT + timedelta(days=1)).write(tmp_path / "other")
    record = next((tmp_path / "other").rglob("benchmark_record*"))
    report = RunFiles.simulated(start=NIGHT).check(tmp_path / "run", record=record)
    assert alarms(report) == ["record-present"]
    assert "not this run's record" in report.findings[0].message


def test_a_record_that_was_checked_and_then_overwritten_is_no_finding(tmp_path):
    run_files = RunFiles.simulated()
    run_files.files.clear()
    run = pipeline.read(str(run_files.write(tmp_path)), Settings(), record_seen=True)
    assert pipeline.conclude(run).verdict == "pass"
