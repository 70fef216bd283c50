"""What `crossfoot serve` does until it is stopped: it runs the flows, and repeats its duties.

A duty that keeps failing is an alert. While all of them succeed, a heartbeat is sent.
"""

import asyncio
import signal
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import partial
from typing import Any, cast
from uuid import UUID

import psutil
from prefect.client.orchestration import SyncPrefectClient
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.settings import temporary_settings

from crossfoot import recording
from crossfoot.alerts.channels import send_heartbeat, validate_channels
from crossfoot.alerts.notifier import Notifier
from crossfoot.errors import CrossfootError, UsageError
from crossfoot.logs import log
from crossfoot.reading.files import is_url
from crossfoot.redaction import redact
from crossfoot.releases.pages import write_pages
from crossfoot.service.connection import presentable
from crossfoot.service.early import EarlyLooks
from crossfoot.service.jobs.lifecycle import JobMonitor
from crossfoot.service.local_server import LocalServer
from crossfoot.service.locks import RENEW_SECONDS
from crossfoot.service.prefect_internals import make_runners_outlast_failures
from crossfoot.service.queueing import REPEATABLE_FLOWS
from crossfoot.service.supervisor import Supervisor, prune
from crossfoot.service.sweep import FolderSweep, Rechecks, folders_to_sweep
from crossfoot.settings import Settings, load_settings
from crossfoot.storage.store import Store

_PATIENCE_SECONDS = 60  # a shorter outage, such as a restart, wakes nobody
_HEARTBEAT_SECONDS = 60
_SUPERVISION_SECONDS = 10
_JOB_SECONDS = 3
_SETTINGS_SECONDS = 3
_RECHECK_SECONDS = 60
_BUSY_RECHECK_SECONDS = 5
_REMOTE_SECONDS = 3  # between sweeps, at least: object stores charge for each listing
_PRUNE_SECONDS = 3600
_RECONNECT_SECONDS = 10
_RUNNER_STOP_SECONDS = 10  # how long the runners get to end their own flow runs
_STOP_SECONDS = 50
_POLL_SECONDS = 2
_STOP_POLL_SECONDS = 0.5
_FEW_RETRIES: dict[Any, int] = {"client.max_retries": 1}  # Prefect's five would take a minute


class Service:
    """The threads of `serve`.

    `deployments` makes those that the settings call for. With none, a work pool runs the flows.
    """

    def __init__(
        self,
        settings: Settings,
        store: Store,
        watch: Sequence[str],
        deployments: Callable[[Settings], list[RunnerDeployment]] | None,
        client: SyncPrefectClient,
    ) -> None:
        self._store, self._client, self._deployments = store, client, deployments
        self._stopping = threading.Event()
        self._maintenance = Maintenance(settings, watch, store, client, on_change=self._deploy)
        self._early_looks = EarlyLooks(Store(settings.reports), self._maintenance.unchecked)
        # Jobs and decisions have a runner of their own, so that they never wait behind checks.
        self._check_runner = DeploymentRunner(client, settings.parallel_checks)
        self._other_runner = DeploymentRunner(client, limit=None)
        self._deploy(settings)

    def run(
        self, server: LocalServer, announce: Callable[[], None], renew_lock: Callable[[], None]
    ) -> None:
        """Returns after SIGINT or SIGTERM."""
        for stop_signal in signal.SIGINT, signal.SIGTERM:
            signal.signal(stop_signal, lambda *_: self._stopping.set())
        maintenance = self._maintenance
        interval = maintenance.settings.sweep.interval_seconds
        threads = [self._repeat(renew_lock, RENEW_SECONDS)]
        if server.has_ui:  # the Prefect server is our own, and has only just started
            maintenance.supervisor.mark_dead_checks()
        with temporary_settings(_FEW_RETRIES):  # a duty is tried again anyway
            maintenance.once()  # a run that comes after the announcement is not an old one
            announce()
            self._repeat(
                lambda: prune(self._client, maintenance.settings.keep_days), _PRUNE_SECONDS
            )
            threads += [
                self._repeat(maintenance.once, interval),
                self._repeat(lambda: self._early_looks.once(maintenance.settings), interval),
                self._repeat(lambda: maintenance.notifier.deliver(), interval),
            ]
        if self._deployments:
            threads += [
                self._repeat(partial(runner.run_until, self._stopping), _RECONNECT_SECONDS)
                for runner in (self._check_runner, self._other_runner)
            ]
        while not self._stopping.wait(1):
            if server.process.poll() is not None:
                self._end_without_server()
        with temporary_settings(_FEW_RETRIES):
            self._stop(threads, server)

    def _deploy(self, settings: Settings) -> None:
        if self._deployments:
            deployments = self._deployments(settings)
            self._check_runner.serve([d for d in deployments if d.flow_name in REPEATABLE_FLOWS])
            self._other_runner.serve(
                [d for d in deployments if d.flow_name not in REPEATABLE_FLOWS]
            )

    def _stop(self, threads: list[threading.Thread], server: LocalServer) -> None:
        log.info("Stopping.")
        began = datetime.now(UTC)
        _join(threads, _RUNNER_STOP_SECONDS)
        # A runner ends a flow run only once the server has answered, and a job must not wait.
        for child in psutil.Process().children():
            if child.pid != server.process.pid:
                with suppress(psutil.Error):
                    child.terminate()
        _join(threads, _STOP_SECONDS)
        if self._deployments:
            _logged(partial(self._maintenance.supervisor.requeue_interrupted, began))

    def _repeat(self, work: Callable[[], None], pause: float) -> threading.Thread:
        def repeat() -> None:
            failure = None
            while not self._stopping.is_set():
                failure = _logged(work, failure)
                self._stopping.wait(pause)

        # The context holds Prefect's settings, and with them the server's address.
        thread = threading.Thread(target=copy_context().run, args=(repeat,), daemon=True)
        thread.start()
        return thread

    def _end_without_server(self) -> None:
        self._stopping.set()
        reason = "The local server has died. Start crossfoot serve again."
        self._maintenance.notifier.failed("serve", "keep serving", reason)
        _logged(partial(self._maintenance.notifier.deliver, at_once=True))
        raise CrossfootError(reason)


def _join(threads: list[threading.Thread], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))


def _logged(work: Callable[[], None], last_failure: str | None = None) -> str | None:
    """Does the work, and returns why it failed, if it did. A failure is logged when it is new."""
    try:
        work()
    except Exception as error:
        failure = str(presentable(error))
        if failure != last_failure:
            log.error(failure)
        return failure
    return None


@dataclass
class _Duty:
    what: str  # completes "could not …"
    work: Callable[[], None]
    pause: float = 0
    due: float = 0
    failure: tuple[float, str] | None = None  # since when, and why


class Maintenance:
    """Sweeps the folders and watches over the flow runs and jobs, by the settings as they are now.

    `watch` holds the folders besides those of the settings.
    """

    def __init__(
        self,
        settings: Settings,
        watch: Sequence[str],
        store: Store,
        client: SyncPrefectClient,
        clock: Callable[[], float] = time.time,
        on_change: Callable[[Settings], None] = lambda _settings: None,
    ) -> None:
        self._watch, self._store, self._client = watch, store, client
        self._clock, self._on_change = clock, on_change
        self._reload = _Duty("read the settings", self._reload_settings, _SETTINGS_SECONDS)
        self._told: set[str] | None = None  # None at first: an earlier process may have told
        self._next_heartbeat = 0.0
        self._sweeps: list[FolderSweep] = []
        self._use(settings)

    def unchecked(self) -> dict[str, bool]:
        """Returns the runs that have no check yet, and says of each whether it is under way."""
        return {journal: it for sweep in self._sweeps for journal, it in sweep.unchecked.items()}

    def _use(self, settings: Settings) -> None:
        """Makes the duties afresh. They lose nothing by that, since the store is their memory."""
        store, client, clock = self._store, self._client, self._clock
        self.settings, self.notifier = settings, Notifier(settings, store.files)
        self.supervisor = Supervisor(settings, store, client, clock)
        self._rechecks = Rechecks(settings, store, client)
        self._pages_are_of: object = None
        self._recheck = _Duty("check runs again", self._check_again)
        folders = folders_to_sweep(settings, self._watch)
        self._sweeps = [FolderSweep(each, settings, store, client, clock) for each in folders]
        self._duties = [
            *(
                _Duty(
                    f"sweep {redact(folder)}", sweep.once, _REMOTE_SECONDS if is_url(folder) else 0
                )
                for folder, sweep in zip(folders, self._sweeps, strict=True)
            ),
            self._recheck,
            _Duty("write the pages", self._write_pages, _SUPERVISION_SECONDS),
            _Duty("watch over the flow runs", self.supervisor.once, _SUPERVISION_SECONDS),
            _Duty(
                "watch over the jobs", JobMonitor(settings, store, client, clock).once, _JOB_SECONDS
            ),
        ]

    def _reload_settings(self) -> None:
        settings = load_settings()
        if settings == self.settings:
            return
        if settings.reports != self.settings.reports:
            raise UsageError("The setting `reports` has changed. Restart crossfoot serve.")
        validate_channels(settings)
        self._on_change(settings)
        self._use(settings)
        log.info("The settings have changed, and the new ones are in force.")

    def _check_again(self) -> None:
        """Follows a change of policy or of date: queues the checks, and tells of recoveries."""
        self._recheck.pause = _RECHECK_SECONDS
        if self._rechecks.queue_some(self._sweeps):
            self._recheck.pause = _BUSY_RECHECK_SECONDS
        recording.settle(self._store, self.settings)

    def _write_pages(self) -> None:
        """Keeps the stored pages true to what changes with no check: the date and lost runs."""
        now = date.today(), self._store.files.names("lost")
        if now != self._pages_are_of:
            write_pages(self._store, self.settings)
            self._pages_are_of = now

    def once(self) -> None:
        """Does the duties that are due, and then alerts or sends the heartbeat."""
        self._attempt(self._reload)
        for duty in self._duties:
            self._attempt(duty)
        failures = {
            duty.what: duty.failure for duty in (self._reload, *self._duties) if duty.failure
        }
        limit = self._clock() - _PATIENCE_SECONDS
        lasting = {what for what, (since, _) in failures.items() if since <= limit}
        if lasting - (self._told or set()):
            reasons = dict.fromkeys(reason for _, reason in failures.values())
            self.notifier.failed("serve", " or ".join(failures), *reasons)
            self._told = set(failures)
        elif not failures:
            if self._told != set():
                self.notifier.works_again("serve")
                self._told = set()
            self._send_heartbeat()

    def _attempt(self, duty: _Duty) -> None:
        if self._clock() < duty.due:
            return
        try:
            duty.work()
        except Exception as error:
            reason = str(presentable(error))
            if not duty.failure:
                log.error(f"Cannot {duty.what}.", reason=reason)
            duty.failure = duty.failure[0] if duty.failure else self._clock(), reason
        else:
            if duty.failure:
                log.info(f"Can {duty.what} again.")
            duty.failure = None
        pause = min(duty.pause, _RECONNECT_SECONDS) if duty.failure else duty.pause
        duty.due = self._clock() + pause

    def _send_heartbeat(self) -> None:
        if not self.settings.heartbeat_url or self._clock() < self._next_heartbeat:
            return
        self._next_heartbeat = self._clock() + _HEARTBEAT_SECONDS
        send_heartbeat(self.settings.heartbeat_url.get_secret_value())


class DeploymentRunner:
    """Runs up to `limit` flow runs of its deployments at once."""

    def __init__(self, client: SyncPrefectClient, limit: int | None) -> None:
        self._client = client
        self._served: dict[UUID, RunnerDeployment] = {}
        self._runner = Runner(
            query_seconds=_POLL_SECONDS, prefetch_seconds=0, limit=limit, pause_on_shutdown=False
        )

    def serve(self, deployments: Sequence[RunnerDeployment]) -> None:
        """Registers the deployments that are new or changed, and deletes those no longer given."""
        for deployment in deployments:
            if deployment not in self._served.values():
                self._served[cast(UUID, self._runner.add_deployment(deployment))] = deployment
        for id in [id for id, each in self._served.items() if each not in deployments]:
            del self._served[id]
            with suppress(ObjectNotFound):
                self._client.delete_deployment(id)

    def run_until(self, stopping: threading.Event) -> None:
        """Serves until `stopping` is set, and then cancels the flow runs that are under way.

        It raises if it cannot start, and can then be called again.
        """
        make_runners_outlast_failures()
        asyncio.run(self._serve(stopping))

    async def _serve(self, stopping: threading.Event) -> None:
        serving = asyncio.create_task(self._runner.start())
        while not (await asyncio.wait([serving], timeout=_STOP_POLL_SECONDS))[0]:
            if stopping.is_set() and self._runner.started:
                await self._runner.astop()
            elif self._runner.stopping:  # a flow run that was being started has its process now
                await self._runner.cancel_all()
        await serving
