"""Sends a job's digest when it is over, and says when a scheduled job has not run."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from uuid import UUID

from msgspec.structs import replace
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun

from crossfoot.alerts.notifier import Notifier
from crossfoot.service.flow_runs.queueing import has_verdict, is_abandoned, queue_check
from crossfoot.service.jobs.records import JobAttempt, JobProgress, JobRecords
from crossfoot.service.jobs.results import JobResults
from crossfoot.service.server.links import pages_url
from crossfoot.service.sweep.folders import journals_in
from crossfoot.service.sweep.revisions import Revision, Unreadable
from crossfoot.settings import Job, Settings
from crossfoot.storage.store import Store

GRACE = timedelta(minutes=15)  # how late a job may start
_CUT_SHORT = "was cut short"  # its command may live on, so the sweep says when its run is over


class JobMonitor:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        client: SyncPrefectClient,
        clock: Callable[[], float],
    ) -> None:
        self._settings, self._store, self._client, self._clock = settings, store, client, clock
        self._records = JobRecords(store.files)
        self._notifier = Notifier(settings, store.files)
        self._missed: dict[str, datetime] = {}

    def once(self) -> None:
        for name, job in self._settings.jobs.items():
            if job.cron:
                self._require_start(name, job)
        for progress in self._records.open():
            self._follow(progress)

    def _require_start(self, name: str, job: Job) -> None:
        """By the store, so that it covers a paused schedule, no worker and a stopped `serve`."""
        now, last = datetime.fromtimestamp(self._clock(), UTC), self._records.last_start(name)
        if last is None or last[0] != job.schedule:
            self._records.note_start(name, job.schedule, now)
            return
        due = _next_due(job.cron, job.timezone, last[1])
        if due and now - due >= GRACE and self._missed.get(name) != due:
            self._notifier.job_missed(name, due)
            self._missed[name] = due

    def _follow(self, progress: JobProgress) -> None:
        for flow_run in self._flow_runs([progress.flow_run]):
            is_final = flow_run.state is not None and flow_run.state.is_final()
            if flow_run.run_count == progress.number and not is_final:
                return
        if progress not in self._records.open():  # it has gone on since it was read
            return
        for attempt in progress.attempts:
            if attempt.is_running:  # it was cancelled or killed
                written = journals_in(attempt.run.run_directory or "").items()
                began = attempt.run.started.timestamp()
                attempt.journals = [each for each, version in written if version.modified >= began]
                attempt.run = replace(attempt.run, ending=_CUT_SHORT, succeeded=False)
                self._records.save(progress)
            elif attempt.journals and not attempt.checks and attempt.run.ending != _CUT_SHORT:
                self._queue_late(attempt)
                self._records.save(progress)
        if len(progress.suts) > 1:
            checks = self._flow_runs([each for a in progress.attempts for each in a.checks])
            if not all(has_verdict(each) or is_abandoned(each) for each in checks):
                return
            self._send_digest(progress)
        self._records.close(progress)

    def _queue_late(self, attempt: JobAttempt) -> None:
        """The server was out of reach when it ended, and the digest must wait for its checks."""
        for journal in attempt.journals:
            with suppress(Unreadable):  # the sweep reports it
                revision = Revision(journal, self._settings.record_folders)
                attempt.checks.append(queue_check(self._client, revision).id)

    def _send_digest(self, progress: JobProgress) -> None:
        attempts = {each.run.sut: each for each in progress.attempts}
        stored = JobResults(self._store)
        results = [stored.result(sut, attempts.get(sut)) for sut in progress.suts]
        board = pages_url(self._client, self._store.files)
        self._notifier.job_ended(progress.job, progress.started, results, board)

    def _flow_runs(self, ids: Sequence[UUID]) -> list[FlowRun]:
        """Those that have not been deleted."""
        criteria = FlowRunFilter.model_validate({"id": {"any_": ids}})
        return self._client.read_flow_runs(flow_run_filter=criteria) if ids else []


@lru_cache
def _next_due(cron: str, timezone: str, after: datetime) -> datetime | None:
    """By the scheduler's own rules, whose import is slow."""
    from prefect.server.schemas.schedules import CronSchedule

    schedule = CronSchedule(cron=cron, timezone=timezone)
    dates = asyncio.run(schedule.get_dates(n=1, start=after + timedelta(seconds=1)))
    return dates[0] if dates else None
