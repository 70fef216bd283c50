"""The life cycle of each job, from which its alerts, its digest and its flow run's state derive.

    jobs/open/FLOW_RUN-N.json     a job that is under way or paused, or whose checks are under way
    jobs/ended/FLOW_RUN.json      the same, once all of it has been told
    jobs/latest/JOB.json          each model's latest turn
    jobs/journals/JOURNAL.json    the turn that wrote the run at that place
    jobs/contents/SHA256.json     the same, by the run's content
    jobs/stops/TURN.json          the early errors for which a running command is to be stopped
    jobs/started/JOB.json         when a scheduled job last started

A damaged file counts as none.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Literal, TypeVar
from uuid import UUID

import msgspec
from msgspec.structs import replace

from crossfoot.redaction import redact
from crossfoot.reports.context import JobRun
from crossfoot.storage.files import DamagedFile, Files, StoreError
from crossfoot.storage.names import absolute, digest, location_key

Shape = TypeVar("Shape")

# A job is running until it has finished, or until it is paused, cancelled or interrupted. Resume
# and Retry start a new `JobProgress` for the same flow run.
JobState = Literal["running", "paused", "finished", "cancelled", "interrupted"]

WAITING = "has not started"
STILL_RUNNING = "is still running"


class Turn(msgspec.Struct, kw_only=True):
    """One model's part in a job. It waits, runs and ends. Its locations are redacted."""

    run: JobRun
    has_started: bool = True  # its real command has, so it is an attempt
    ended: datetime | None = None
    subjects: list[tuple[str, str]] = []  # the models and benchmarks of the turns before it
    journals: list[str] = []
    checks: list[UUID] = []  # the flow runs that check those
    is_handed_over: bool = False  # its checks and its alert are queued

    @property
    def sut(self) -> str:
        """Its model, which is the empty string in a job without `suts`."""
        return self.run.sut or ""

    @property
    def is_waiting(self) -> bool:
        return self.run.ending == WAITING

    @property
    def is_running(self) -> bool:
        return self.run.ending == STILL_RUNNING

    @property
    def as_input(self) -> JobRun:
        """Gives the command as checks and alerts are given it."""
        return replace(self.run, subjects=self.subjects)


class JobProgress(msgspec.Struct, kw_only=True):
    """One run of a job, over all its models."""

    job: str
    flow_run: UUID
    number: int  # the flow run's count of starts, which Resume and Retry raise
    started: datetime
    suts: list[str]
    state: JobState = "running"
    turns: list[Turn] = msgspec.field(default_factory=list, name="attempts")
    link: str | None = None
    host: str | None = None  # where its process runs
    lock: str | None = None  # the file there that the process keeps locked while it lives

    def __post_init__(self) -> None:
        """Adds a waiting turn for each model that has none."""
        for sut in self.suts[len(self.turns) :]:
            run = JobRun(job=self.job, sut=sut or None, started=self.started, ending=WAITING)
            self.turns.append(Turn(run=run, has_started=False))

    @property
    def name(self) -> str:
        return f"jobs/open/{self.flow_run}-{self.number}.json"

    @property
    def current(self) -> Turn | None:
        """Gives the turn that is running, or else the next one."""
        return next((each for each in self.turns if each.is_running or each.is_waiting), None)


class JobRecords:
    def __init__(self, files: Files) -> None:
        self._files = files

    def of(self, journal: str, sha256: str | None = None) -> JobRun | None:
        """Gives the command that wrote a run, if a job did, even if the run has been moved."""
        content = sha256 and f"jobs/contents/{sha256}.json"
        with suppress(StoreError):  # the run is still checked, and storing it then fails aloud
            turn = self._read(_journal_name(journal), Turn)
            if turn and content:
                self._write(content, turn)
            elif content:
                turn = self._read(content, Turn)
            return turn.as_input if turn else self.running_in(journal)
        return None

    def running_in(self, journal: str) -> JobRun | None:
        """Gives the running command in whose folder a run lies."""
        place = redact(absolute(journal))
        for progress in self.open():
            turn = progress.current
            if turn and turn.is_running and place.startswith(f"{turn.run.run_directory}/"):
                return turn.as_input
        return None

    def stop_early(self, journal: str, checks: Sequence[str]) -> bool:
        """Asks for the command that is writing a run to be stopped, if its job has `stop_early`."""
        run = self.running_in(journal)
        if run and run.stops_early:
            self._write(_stop_name(run), list(checks))
        return bool(run and run.stops_early)

    def early_errors(self, run: JobRun) -> list[str] | None:
        """Gives the checks that `stop_early` was given for this command, if it was called."""
        return self._read(_stop_name(run), list[str])

    def open(self) -> list[JobProgress]:
        names = self._files.names("jobs/open")
        return list(filter(None, (self._read(f"jobs/open/{name}", JobProgress) for name in names)))

    def is_open(self, flow_run: UUID) -> bool:
        return any(each.flow_run == flow_run for each in self.open())

    def of_flow_run(self, flow_run: UUID) -> JobProgress | None:
        """Gives the flow run's latest record, whether it is open or not."""
        own = [each for each in self.open() if each.flow_run == flow_run]
        if own:
            return max(own, key=lambda each: each.number)
        return self._read(f"jobs/ended/{flow_run}.json", JobProgress)

    def latest(self, job: str) -> dict[str, Turn]:
        """Gives each model's latest turn in any run of the job."""
        return self._read(f"jobs/latest/{job}.json", dict[str, Turn]) or {}

    def save(self, progress: JobProgress) -> None:
        self._write(progress.name, progress)
        before = self.latest(progress.job)
        latest = before | {
            turn.sut: turn
            for turn in progress.turns
            if turn.run.started >= before.get(turn.sut, turn).run.started
        }
        if latest != before:
            self._write(f"jobs/latest/{progress.job}.json", latest)

    def save_journals(self, turn: Turn) -> None:
        """Notes that this turn wrote its runs, so that their checks learn how it ended."""
        for journal in turn.journals:
            self._write(_journal_name(journal), turn)

    def close(self, progress: JobProgress) -> None:
        self._write(f"jobs/ended/{progress.flow_run}.json", progress)
        self._files.remove(progress.name)

    def age(self, progress: JobProgress) -> float:
        """Gives the seconds since an open record was saved."""
        return self._files.age(progress.name) or 0

    def last_start(self, job: str) -> tuple[str, datetime] | None:
        """Gives the job's schedule when it last started, and the time."""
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


def _stop_name(run: JobRun) -> str:
    return f"jobs/stops/{digest(f'{run.job} {run.sut} {run.started.timestamp()}')}.json"
