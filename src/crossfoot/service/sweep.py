"""Sweeps one folder: queues a check for every journal in it that is ready and has had none."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import httpx
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun

from crossfoot.alerts.compose import about_backlog
from crossfoot.alerts.outbox import Outbox
from crossfoot.errors import CrossfootError
from crossfoot.logs import log
from crossfoot.service.folders import journals_in, require_folder
from crossfoot.service.queueing import is_abandoned, queue_check, requeue
from crossfoot.service.readiness import Readiness
from crossfoot.service.states import ALERT_NOT_DELIVERED, CHECKS_CRASHED, VERDICT_NAMES
from crossfoot.settings import Settings
from crossfoot.storage.backlogs import Backlog
from crossfoot.storage.names import Revision
from crossfoot.storage.store import Store

_CHECKED = (*VERDICT_NAMES.values(), ALERT_NOT_DELIVERED, CHECKS_CRASHED)
_ASK_AGAIN_SECONDS = 30  # how often the server is asked about a check that has no receipt yet
_LATE_RECORD_SECONDS = 24 * 3600  # how long after a check its missing record is looked for
_MOST_RUNS = 3  # of a flow run that ends well and yet leaves no receipt in this store


class Sweep:
    def __init__(
        self,
        folder: str,
        settings: Settings,
        store: Store,
        client: SyncPrefectClient,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._folder = folder
        self._settings = settings
        self._store = store
        self._client = client
        self._clock = clock
        self._readiness = Readiness(settings, clock)
        self._queued: dict[str, tuple[float, FlowRun]] = {}  # by revision key, with when we asked
        self._settled: set[str] = set()  # checked, and no record is awaited
        self._problems: list[Exception] = []

    def once(self) -> None:
        self._problems = []
        revisions = self._revisions()
        backlog = self._backlog(revisions)
        checked = self._store.checked.revision_keys()
        for revision in revisions:
            with self._apart():
                if revision.key in checked:
                    self._look_for_late_record(revision)
                elif revision.key not in backlog and self._readiness.is_ready(revision):
                    self._queue(revision)
        if backlog:
            old = [each for each in revisions if each.key in backlog and each.key not in checked]
            self._work_off(backlog, old)
        self._readiness.forget_all_but({revision.key for revision in revisions})
        if self._problems:
            raise self._problems[0]

    @contextmanager
    def _apart(self) -> Iterator[None]:
        """One bad journal holds up no other. Its error is raised at the end of the sweep."""
        try:
            yield
        except httpx.TransportError:  # the server is away, for every journal alike
            raise
        except Exception as error:
            self._problems.append(error)

    def _revisions(self) -> list[Revision]:
        require_folder(self._folder)
        revisions = []
        for journal in journals_in(self._folder):
            with self._apart():
                revisions.append(Revision.of(journal))
        return revisions

    def _backlog(self, revisions: list[Revision]) -> Backlog:
        backlog = self._store.backlogs.get(self._folder)
        if backlog is None:
            backlog = {each.key: each.journal for each in revisions if self._was_over(each)}
            self._store.backlogs.set(self._folder, backlog)
            log.info("First sweep.", folder=self._folder, runs_already_there=len(backlog))
        return backlog

    def _was_over(self, revision: Revision) -> bool:
        with self._apart():
            return self._readiness.is_over(revision)
        return False

    def _work_off(self, backlog: Backlog, unchecked: list[Revision]) -> None:
        """Queues a few at a time, so that a new run never waits behind all the old ones."""
        waiting = under_way = 0
        for revision in unchecked:
            if under_way == self._settings.parallel_checks:
                break
            if not (
                self._readiness.is_past_waiting(revision) or self._readiness.is_ready(revision)
            ):
                waiting += 1
            elif not is_abandoned(self._queue(revision)):
                under_way += 1
        if not waiting and not under_way:
            self._sum_up(backlog, {revision.key for revision in unchecked})

    def _sum_up(self, backlog: Backlog, abandoned: set[str]) -> None:
        receipts = {key: self._store.checked.receipt(key) for key in backlog}
        verdicts = {
            backlog[key]: receipt.verdict if receipt else None
            for key, receipt in receipts.items()
            if receipt or key in abandoned  # any other has gone, or changed and alerts as usual
        }
        alert = about_backlog(self._folder, verdicts)
        Outbox(self._settings, self._store.files).post(alert)
        self._store.backlogs.set(self._folder, {})
        log.info(f"The first sweep is done: {alert.lines[0]}", folder=self._folder)

    def _queue(self, revision: Revision) -> FlowRun:
        """Asking again is harmless, and replaces a flow run that someone has deleted."""
        asked, known = self._queued.get(revision.key, (0.0, None))
        if known and self._clock() - asked < _ASK_AGAIN_SECONDS:
            return known
        flow_run = queue_check(self._client, revision)
        self._queued[revision.key] = self._clock(), flow_run
        if not known:
            log.info("Queued a check.", journal=revision.journal)
        has_verdict = flow_run.state_name in _CHECKED
        if has_verdict and not self._store.checked.receipt(revision.key):
            if flow_run.run_count >= _MOST_RUNS:
                del self._queued[revision.key]
                raise CrossfootError("The checks and the sweep have different `reports` settings.")
            requeue(self._client, flow_run, "The store has no report of this check.")
        return flow_run

    def _look_for_late_record(self, revision: Revision) -> None:
        if revision.key in self._settled:
            return
        now = self._clock()
        is_recent = revision.key in self._queued or now - revision.modified < _LATE_RECORD_SECONDS
        receipt = self._store.checked.receipt(revision.key) if is_recent else None
        since = receipt.checked.timestamp() if receipt and receipt.awaits_record else 0
        if now - since < _LATE_RECORD_SECONDS:
            if self._readiness.probe(revision).awaits_files:
                return
            queue_check(self._client, revision, occasion="+record")
            log.info("Queued a check with the record that came late.", journal=revision.journal)
        self._settled.add(revision.key)
        self._queued.pop(revision.key, None)
