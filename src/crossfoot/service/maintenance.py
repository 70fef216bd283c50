"""All that `serve` repeats for ever. A lasting failure is an alert, and success is a heartbeat."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import httpx
from prefect.client.orchestration import SyncPrefectClient

from crossfoot.alerts.notifier import Notifier
from crossfoot.logs import log
from crossfoot.reading.files import is_url
from crossfoot.redaction import redact
from crossfoot.service.failures import presentable
from crossfoot.service.flow_runs.supervisor import Supervisor
from crossfoot.service.jobs.monitor import JobMonitor
from crossfoot.service.sweep.sweep import Sweep
from crossfoot.settings import Settings
from crossfoot.storage.store import Store

PATIENCE_SECONDS = 60  # a shorter outage, such as a restart, wakes nobody
HEARTBEAT_SECONDS = 60
_SUPERVISION_SECONDS = 10
_JOB_SECONDS = 3
_REMOTE_SWEEP_SECONDS = 3  # at least: object stores charge for each listing
_PING_SECONDS = 5


@dataclass
class _Step:
    what: str  # completes "could not …"
    work: Callable[[], None]
    pause: float = 0
    due: float = 0
    failure: tuple[float, str] | None = None  # since when, and why


class Maintenance:
    def __init__(
        self,
        settings: Settings,
        folders: Sequence[str],
        store: Store,
        client: SyncPrefectClient,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._settings, self._clock = settings, clock
        self._notifier = Notifier(settings, store.files)
        self._supervisor = Supervisor(settings, store, client, clock)
        jobs = JobMonitor(settings, store, client, clock)
        self._steps = [
            *(
                _Step(
                    f"sweep {redact(folder)}",
                    Sweep(folder, settings, store, client, clock).once,
                    _REMOTE_SWEEP_SECONDS * is_url(folder),
                )
                for folder in folders
            ),
            _Step("watch over the flow runs", self._supervisor.once, _SUPERVISION_SECONDS),
            _Step("watch over the jobs", jobs.once, _JOB_SECONDS),
        ]
        self._told: set[str] | None = None  # None at first: an earlier process may have told
        self._next_heartbeat = 0.0

    def bury_leftovers(self) -> None:
        self._supervisor.bury_leftovers()

    def once(self) -> None:
        for step in self._steps:
            if self._clock() >= step.due:
                self._attempt(step)
        failures = {step.what: step.failure for step in self._steps if step.failure}
        limit = self._clock() - PATIENCE_SECONDS
        lasting = {what for what, (since, _) in failures.items() if since <= limit}
        if lasting - (self._told or set()):
            reasons = dict.fromkeys(reason for _, reason in failures.values())
            self._notifier.failed("serve", " or ".join(failures), *reasons)
            self._told = set(failures)
        elif not failures:
            if self._told != set():
                self._notifier.works_again("serve")
                self._told = set()
            self._send_heartbeat()

    def _attempt(self, step: _Step) -> None:
        try:
            step.work()
        except Exception as error:
            reason = str(presentable(error))
            if not step.failure:
                log.error(f"Cannot {step.what}.", reason=reason)
            step.failure = step.failure[0] if step.failure else self._clock(), reason
        else:
            if step.failure:
                log.info(f"Can {step.what} again.")
            step.failure = None
        step.due = self._clock() + step.pause

    def _send_heartbeat(self) -> None:
        """Whoever has the URL can ping it, so it is never shown."""
        if not self._settings.heartbeat_url or self._clock() < self._next_heartbeat:
            return
        self._next_heartbeat = self._clock() + HEARTBEAT_SECONDS
        try:
            url = self._settings.heartbeat_url.get_secret_value()
            response = httpx.get(url, timeout=_PING_SECONDS, follow_redirects=True)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            log.warning("The heartbeat was not delivered.", reason=type(error).__name__)
        else:
            if not response.is_success:
                log.warning("The heartbeat was refused.", status=response.status_code)
