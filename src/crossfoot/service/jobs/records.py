"""What the store knows of jobs, so that an alert can name the job, the exit code and the log.

    jobs/open/ID.json             a run of a job that is under way, or whose checks are
    jobs/journals/JOURNAL.json    the attempt that wrote the journal at that place
    jobs/contents/SHA256.json     the same, by the journal's content
    jobs/latest/JOB.json          each model's latest attempt
    jobs/started/JOB.json         when a scheduled job last started

A damaged file counts as none.
"""

from contextlib import suppress
from datetime import datetime
from typing import TypeVar
from uuid import UUID

import msgspec
from msgspec.structs import replace

from crossfoot.alerts.context import JobRun
from crossfoot.checks.jobs import job_succeeded
from crossfoot.redaction import redact
from crossfoot.reports.model import Attempt, Finding, RunReport, worst
from crossfoot.storage.checked import content_identity
from crossfoot.storage.files import DamagedFile, Files, StoreError
from crossfoot.storage.names import absolute, location_key

Shape = TypeVar("Shape")

STILL_RUNNING = "is still running"


class JobAttempt(msgspec.Struct, kw_only=True):
    """One start of a job's command. Its locations are redacted."""

    run: JobRun
    subjects: list[tuple[str, str]] = []  # the SUTs and benchmarks of the attempts before it
    journals: list[str] = []
    checks: list[UUID] = []  # their flow runs

    @property
    def is_running(self) -> bool:
        return self.run.ending == STILL_RUNNING

    def applied_to(self, report: RunReport) -> RunReport:
        """Adds to the report of its run what only the job knows."""
        if report.verdict == "error" and not report.attempts:  # it died before it named its model
            return self._with_subjects(report)
        offences = job_succeeded(self.run.job, self.run.succeeded, self.run.ending).offences
        if report.verdict == "error" or not offences:
            return report
        failure = Finding(
            check=job_succeeded.id,
            severity=job_succeeded.severity,
            problem=job_succeeded.problem,
            message=offences[0].problem,
            count=1,
            advice=job_succeeded.advice.replace("the job's log", f"{self.run.log}"),
        )
        at = sum(each.severity != "note" for each in report.findings)  # notes come last

        def warned(attempt: Attempt) -> Attempt:
            positions = sorted([at, *(each + (each >= at) for each in attempt.findings)])
            return replace(attempt, verdict=worst([attempt.verdict, "warning"]), findings=positions)

        findings = [*report.findings[:at], failure, *report.findings[at:]]
        attempts = list(map(warned, report.attempts))
        return replace(report, verdict="warning", findings=findings, attempts=attempts)

    def _with_subjects(self, report: RunReport) -> RunReport:
        positions = list(range(len(report.findings)))
        suts = [sut for sut, _ in self.subjects] or [self.run.sut or ""]
        return replace(
            report,
            started=report.started or self.run.started.isoformat(),
            suts=report.suts or list(dict.fromkeys(filter(None, suts))),
            benchmarks=report.benchmarks or list(dict.fromkeys(b for _, b in self.subjects)),
            attempts=[
                Attempt(sut=sut, benchmark=benchmark, verdict="error", findings=positions)
                for sut, benchmark in self.subjects
            ],
        )


class JobProgress(msgspec.Struct, kw_only=True):
    """One run of a job, over all its models."""

    job: str
    flow_run: UUID
    number: int  # a flow run that is retried runs the job again
    started: datetime
    suts: list[str]
    link: str | None = None
    attempts: list[JobAttempt] = []

    @property
    def name(self) -> str:
        return f"jobs/open/{self.flow_run}-{self.number}.json"


class JobRecords:
    def __init__(self, files: Files) -> None:
        self._files = files

    def of(self, journal: str, report: RunReport) -> JobAttempt | None:
        """The attempt that wrote a run, if a job did. Once checked, it can be moved."""
        content = (sha256 := content_identity(report)) and f"jobs/contents/{sha256}.json"
        with suppress(StoreError):  # the run is still checked, and storing it then fails aloud
            ended = self._read(_journal_name(journal), JobAttempt)
            if ended and content:
                self._write(content, ended)
            elif content:
                ended = self._read(content, JobAttempt)
            return ended or self.running_in(journal)
        return None

    def run_at(self, journal: str) -> JobRun | None:
        """For a run that could not be checked, and so is known only by its place."""
        with suppress(StoreError):
            attempt = self._read(_journal_name(journal), JobAttempt) or self.running_in(journal)
            return attempt.run if attempt else None
        return None

    def running_in(self, journal: str) -> JobAttempt | None:
        attempts = (attempt for each in self.open() for attempt in each.attempts)
        place = redact(absolute(journal))
        running = (each for each in attempts if each.is_running)
        return next((e for e in running if place.startswith(f"{e.run.run_directory}/")), None)

    def open(self) -> list[JobProgress]:
        names = self._files.names("jobs/open")
        return list(filter(None, (self._read(f"jobs/open/{name}", JobProgress) for name in names)))

    def latest(self, job: str) -> dict[str, JobAttempt]:
        """By SUT, which is empty for a job without `suts`."""
        return self._read(f"jobs/latest/{job}.json", dict[str, JobAttempt]) or {}

    def save(self, progress: JobProgress) -> None:
        """Only its last attempt can have changed."""
        for attempt in progress.attempts[-1:]:
            for journal in attempt.journals:
                self._write(_journal_name(journal), attempt)
            latest = self.latest(progress.job) | {attempt.run.sut or "": attempt}
            self._write(f"jobs/latest/{progress.job}.json", latest)
        self._write(progress.name, progress)

    def close(self, progress: JobProgress) -> None:
        self._files.remove(progress.name)

    def last_start(self, job: str) -> tuple[str, datetime] | None:
        """Its schedule then, and the time."""
        return self._read(f"jobs/started/{job}.json", tuple[str, datetime])

    def note_start(self, job: str, schedule: str, time: datetime) -> None:
        self._write(f"jobs/started/{job}.json", (schedule, time))

    def _read(self, name: str, shape: type[Shape]) -> Shape | None:
        with suppress(DamagedFile):
            return self._files.read_json(name, shape)
        return None

    def _write(self, name: str, value: object) -> None:
        self._files.write(name, msgspec.json.encode(value))


def _journal_name(journal: str) -> str:
    return f"jobs/journals/{location_key(redact(journal))}.json"
