"""What `crossfoot serve` runs: the runners, the sweeps, the supervisor and the deliveries."""

import asyncio
import signal
import threading
import time
from collections.abc import Callable, Sequence
from contextvars import copy_context
from datetime import UTC, datetime, timedelta
from functools import partial

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.deployments.runner import RunnerDeployment
from prefect.runner import Runner
from prefect.settings import get_current_settings

from crossfoot.alerts.compose import about_outage
from crossfoot.alerts.outbox import Outbox
from crossfoot.catalogue import load_catalogue
from crossfoot.deployments.catalog import check_deployments, job_deployments
from crossfoot.errors import CrossfootError
from crossfoot.logs import log
from crossfoot.service.failures import presentable
from crossfoot.service.outages import Duties
from crossfoot.service.server import LocalServer
from crossfoot.service.supervisor import Supervisor
from crossfoot.service.sweep import Sweep
from crossfoot.settings import Settings
from crossfoot.storage.store import Store

_STOP_SECONDS = 45
_RESEND_SWEEPS = 5  # a receiver that is down is left alone for this many sweeps


class Service:
    """With `sweep_only`, a work pool runs the deployments, and this registers and runs none."""

    def __init__(self, settings: Settings, folders: Sequence[str], sweep_only: bool) -> None:
        load_catalogue(settings)  # a mistake in the policy or a plugin shows now, and not at night
        self._settings = settings
        self._folders = folders
        self._store = Store(settings.reports)
        self._outbox = Outbox(settings, self._store.files)
        self._stopping = threading.Event()
        # Jobs take hours, so they have a runner of their own and never take a check's place.
        runners = [
            (check_deployments(), settings.parallel_checks),
            (job_deployments(settings), None),
        ]
        self._runners = [] if sweep_only else [each for each in runners if each[0]]

    def run(self, server: LocalServer | None, announce: Callable[[str], None]) -> None:
        """Returns after SIGINT or SIGTERM."""
        if server:
            server.wait()
        with get_client(sync_client=True) as client:
            client.hello()
            supervisor = Supervisor(self._settings, self._store, client)
            if server:
                supervisor.bury_leftovers()
            for deployments, _ in self._runners:
                for deployment in deployments:
                    deployment.apply()
            duties = self._duties(client, supervisor)
            for stop_signal in signal.SIGINT, signal.SIGTERM:
                signal.signal(stop_signal, lambda *_: self._stopping.set())
            duties.once()  # a run that appears after the announcement is never taken for an old one
            threads = [
                self._repeat(duties.once),
                self._repeat(self._outbox.deliver),
                *(self._repeat(partial(self._run_runner, *each)) for each in self._runners),
            ]
            self._announce(announce)
            while not self._stopping.is_set():
                if server and not server.is_alive:
                    self._end_without_server()
                time.sleep(0.2)

            log.info("Stopping.")
            since = datetime.now(UTC) - timedelta(seconds=2)  # Ctrl-C reaches the checks first
            deadline = time.monotonic() + _STOP_SECONDS
            for thread in threads:
                thread.join(max(deadline - time.monotonic(), 0))
            if self._runners:
                supervisor.put_back(since)

    def _announce(self, say: Callable[[str], None]) -> None:
        for folder in self._folders:
            say(f"Watching {folder}")
        for name, job in self._settings.jobs.items() if self._runners else ():
            say(f"Job {name}: {f'{job.cron} ({job.timezone})' if job.cron else 'on request'}")
        if not self._settings.warning_urls:
            unsent = "warnings" if self._settings.error_urls else "alerts"
            say(f"CROSSFOOT_WARNING_URLS is not set, so {unsent} are only logged.")
        say(f"Prefect UI: {get_current_settings().ui_url}")

    def _duties(self, client: SyncPrefectClient, supervisor: Supervisor) -> Duties:
        duties = {
            f"sweep {folder}": Sweep(folder, self._settings, self._store, client).once
            for folder in self._folders
        }
        duties["watch over the flow runs"] = supervisor.once
        return Duties(duties, self._settings, self._store.files)

    def _repeat(self, work: Callable[[], None]) -> threading.Thread:
        def repeat() -> None:
            while not self._stopping.is_set():
                try:
                    work()
                except Exception as error:
                    log.error(str(presentable(error)))
                    self._stopping.wait(self._settings.sweep.interval_seconds * _RESEND_SWEEPS)
                self._stopping.wait(self._settings.sweep.interval_seconds)

        # The context holds Prefect's settings, and with them the server's address.
        thread = threading.Thread(target=copy_context().run, args=(repeat,), daemon=True)
        thread.start()
        return thread

    def _run_runner(self, deployments: Sequence[RunnerDeployment], limit: int | None) -> None:
        """A runner gives up when the server is away for long. It is then started again."""

        async def run() -> None:
            runner = Runner(
                query_seconds=1, prefetch_seconds=0, limit=limit, pause_on_shutdown=False
            )
            for deployment in deployments:
                await runner.aadd_deployment(deployment)
            running = asyncio.create_task(runner.start())
            while not running.done():
                await asyncio.wait([running], timeout=0.2)
                if self._stopping.is_set() and runner.started:
                    await runner.astop()
            await running

        asyncio.run(run())

    def _end_without_server(self) -> None:
        reason = "The local Prefect server has died. Start crossfoot serve again."
        alert = about_outage({"keep serving": reason})
        self._stopping.set()
        self._outbox.post(alert)
        self._outbox.deliver(alert.subject)
        raise CrossfootError(reason)
