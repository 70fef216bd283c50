"""What `crossfoot serve` repeats: the runner, the sweeps, the deliveries and the pruning."""

import signal
import threading
from collections.abc import Callable, Sequence
from contextvars import copy_context
from functools import partial

from prefect.client.orchestration import SyncPrefectClient
from prefect.deployments.runner import RunnerDeployment

from crossfoot.alerts.notifier import Notifier
from crossfoot.errors import CrossfootError
from crossfoot.logs import log
from crossfoot.service.failures import presentable
from crossfoot.service.maintenance import Maintenance
from crossfoot.service.pruning import prune
from crossfoot.service.queueing import JOB_FLOW
from crossfoot.service.runner import Runner, Served
from crossfoot.service.server import LocalServer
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
        folders: Sequence[str],
        deployments: Sequence[RunnerDeployment],
        client: SyncPrefectClient,
    ) -> None:
        self._settings = settings
        self._client = client
        store = Store(settings.reports)
        self._notifier = Notifier(settings, store.files)
        self.maintenance = Maintenance(settings, folders, store, client)
        self._runner = Runner(client, {each.apply(): self._served(each) for each in deployments})
        self._stopping = threading.Event()

    def run(self, server: LocalServer, announce: Callable[[], None]) -> None:
        """Returns after SIGINT or SIGTERM."""
        for stop_signal in signal.SIGINT, signal.SIGTERM:
            signal.signal(stop_signal, self._stop)
        self.maintenance.once()  # a run that comes after the announcement is never an old one
        interval = self._settings.sweep.interval_seconds
        threads = [
            self._repeat(self.maintenance.once, interval),
            self._repeat(self._notifier.deliver, interval),
            self._repeat(partial(prune, self._client, self._settings.keep_days), _PRUNE_SECONDS),
        ]
        self._repeat(self._runner.listen, _RECONNECT_SECONDS)
        announce()
        run_flows = _Repeated(self._runner.once)
        try:
            while server.is_alive and not self._stopping.is_set():
                run_flows()
                self._runner.wait()
            if not server.is_alive:
                self._end_without_server()
            log.info("Stopping.")
        finally:
            self._stopping.set()
            self._runner.stop()
            for thread in threads:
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
            attempt = _Repeated(work)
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
        self._notifier.deliver(at_once=True)
        raise CrossfootError(reason)


class _Repeated:
    """Work that is tried again whatever happens. A failure that lasts is logged once."""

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
