"""What `crossfoot serve` repeats: the runner, the sweeps, the deliveries and the pruning."""

import signal
import threading
from collections.abc import Callable, Sequence
from contextvars import copy_context
from functools import partial
from typing import cast
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.deployments.runner import RunnerDeployment
from prefect.settings import temporary_settings

from crossfoot.alerts.notifier import Notifier
from crossfoot.errors import CrossfootError
from crossfoot.logs import log
from crossfoot.service.failures import presentable
from crossfoot.service.flow_runs.pruning import prune
from crossfoot.service.flow_runs.queueing import JOB_FLOW
from crossfoot.service.flow_runs.runner import Runner, Served
from crossfoot.service.maintenance import Maintenance
from crossfoot.service.server.local import LocalServer
from crossfoot.settings import Settings
from crossfoot.storage.store import Store

_PRUNE_SECONDS = 3600
_RECONNECT_SECONDS = 10
_STOP_SECONDS = 45


class Service:
    """With no deployments, a work pool runs the flows, and this runs none."""

    def __init__(
        self,
        settings: Settings,
        store: Store,
        folders: Sequence[str],
        deployments: Sequence[RunnerDeployment],
        client: SyncPrefectClient,
    ) -> None:
        self._settings = settings
        self._client = client
        self._notifier = Notifier(settings, store.files)
        self._maintenance = Maintenance(settings, folders, store, client)
        served = {cast(UUID, each.apply()): self._served(each) for each in deployments}
        self._runner = Runner(client, served)
        self._stopping = threading.Event()

    def run(self, server: LocalServer, announce: Callable[[], None]) -> None:
        """Returns after SIGINT or SIGTERM."""
        for stop_signal in signal.SIGINT, signal.SIGTERM:
            signal.signal(stop_signal, self._stop)
        # All of it is tried again anyway, and Prefect's own retries would hold it up for a minute.
        with temporary_settings({"client.max_retries": 1}):
            if server.has_ui:  # the Prefect server is our own, and has only just started
                self._maintenance.bury_leftovers()
            self._maintenance.once()  # a run that comes after the announcement is not an old one
            announce()
            self._serve(server)

    def _serve(self, server: LocalServer) -> None:
        interval, keep_days = self._settings.sweep.interval_seconds, self._settings.keep_days
        self._repeat(self._runner.listen, _RECONNECT_SECONDS)
        self._repeat(partial(prune, self._client, keep_days), _PRUNE_SECONDS)
        writers = [
            self._repeat(self._maintenance.once, interval),
            self._repeat(self._notifier.deliver, interval),
        ]
        run_flows = _Attempt(self._runner.once)
        try:
            while not self._stopping.is_set():
                if not server.is_alive:
                    self._end_without_server()
                run_flows()
                self._runner.wait()
            log.info("Stopping.")
        finally:
            self._stopping.set()
            _Attempt(self._runner.stop)()
            for thread in writers:
                thread.join(_STOP_SECONDS)

    def _served(self, deployment: RunnerDeployment) -> Served:
        assert deployment.entrypoint
        is_job = deployment.flow_name == JOB_FLOW
        return Served(deployment.entrypoint, None if is_job else self._settings.parallel_checks)

    def _stop(self, *_: object) -> None:
        self._stopping.set()
        self._runner.wake()

    def _repeat(self, work: Callable[[], None], pause: float) -> threading.Thread:
        def repeat() -> None:
            attempt = _Attempt(work)
            while not self._stopping.is_set():
                attempt()
                self._stopping.wait(pause)

        # The context holds Prefect's settings, and with them the server's address.
        thread = threading.Thread(target=copy_context().run, args=(repeat,), daemon=True)
        thread.start()
        return thread

    def _end_without_server(self) -> None:
        reason = "The local server has died. Start crossfoot serve again."
        self._notifier.failed("serve", "keep serving", reason)
        _Attempt(partial(self._notifier.deliver, at_once=True))()
        raise CrossfootError(reason)


class _Attempt:
    """Work whose failure is only logged, and only once for as long as it lasts."""

    def __init__(self, work: Callable[[], None]) -> None:
        self._work = work
        self._failure: str | None = None

    def __call__(self) -> None:
        last, self._failure = self._failure, None
        try:
            self._work()
        except Exception as error:
            self._failure = str(presentable(error))
            if self._failure != last:
                log.error(self._failure)
