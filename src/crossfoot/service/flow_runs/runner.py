"""Runs scheduled flow runs, each in a process of its own.

Prefect's runner starts a new interpreter for each, whose imports cost several times what a small
check does. This one forks them from a process that has done the imports once.
"""

import asyncio
import multiprocessing
import os
import signal
import socket
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from multiprocessing import forkserver
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any, NamedTuple
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun, State
from prefect.client.schemas.responses import FlowRunResponse, SetStateStatus
from prefect.events.clients import get_events_subscriber
from prefect.events.filters import EventFilter, EventNameFilter
from prefect.exceptions import ObjectNotFound
from prefect.settings import get_current_settings
from prefect.states import Cancelled, Crashed, Pending

from crossfoot.service.flow_runs import flow_process
from crossfoot.service.flow_runs.queueing import requeue
from crossfoot.service.flow_runs.states import REQUEUED

_FORKS = multiprocessing.get_context("forkserver")
_IMPORTED_ON_FIRST_USE = (
    "anyio._backends._asyncio",
    "prefect.task_engine",
    "prefect.utilities.visualization",
)
_POLL_SECONDS = 5  # for what falls due by the clock; an event tells of the rest at once
_STOP_SECONDS = 30  # from asking a flow run to stop to killing it
_STOPPED = "crossfoot serve was stopped."


class Served(NamedTuple):
    """A deployment. A job has no limit, and is too costly to start again unasked."""

    entrypoint: str
    limit: int | None


@dataclass
class _Started:
    flow_run: FlowRunResponse
    process: BaseProcess
    kill_at: float | None = None
    exit_code: int | None = None


def preload(modules: Sequence[str]) -> None:
    """Starts the process that flow runs are forked from, with Prefect's present settings."""
    os.environ.update(get_current_settings().to_environment_variables(exclude_unset=True))
    _FORKS.set_forkserver_preload([__name__, *_IMPORTED_ON_FIRST_USE, *modules])
    forkserver.ensure_running()


class Runner:
    def __init__(self, client: SyncPrefectClient, deployments: Mapping[UUID, Served]) -> None:
        self._client = client
        self._deployments = deployments
        self._started: dict[UUID, _Started] = {}
        self._woken, self._waker = socket.socketpair()

    def once(self) -> None:
        """Deals with what has ended or been cancelled, and starts what is due."""
        for started in self._started.values():  # first, as what has ended sets no further state
            started.exit_code = started.process.exitcode
        for started in list(self._started.values()):
            self._watch(started)
        if free := [id for id in self._deployments if self._has_room(id)]:
            now = datetime.now(UTC)
            for flow_run in self._client.get_scheduled_flow_runs_for_deployments(free, now, 20):
                if self._has_room(flow_run.deployment_id) and flow_run.id not in self._started:
                    self._start(flow_run)

    def wait(self) -> None:
        """Returns when there may be something to do."""
        ends = [each.process.sentinel for each in self._started.values() if each.exit_code is None]
        if self._woken in wait([self._woken, *ends], _POLL_SECONDS):
            self._woken.recv(4096)

    def wake(self) -> None:
        with suppress(BlockingIOError):  # it has been woken many times already
            self._waker.send(b".", socket.MSG_DONTWAIT)

    def listen(self) -> None:
        """Wakes the runner whenever a flow run is queued or cancelled, until the server goes."""
        names = ("Scheduled", "AwaitingRetry", REQUEUED, "Cancelling")
        wanted = EventFilter(event=EventNameFilter(name=[f"prefect.flow-run.{n}" for n in names]))

        async def listen() -> None:
            async with get_events_subscriber(wanted, reconnection_attempts=0) as events:
                async for _ in events:
                    self.wake()

        if self._deployments:
            with suppress(Exception):  # `once` says what is wrong with the server
                asyncio.run(listen())

    def stop(self) -> None:
        """Queues again, with no alert, what it cuts short. Jobs are cancelled."""
        while living := [each for each in self._started.values() if each.process.is_alive()]:
            for started in living:
                _interrupt(started)
            wait([each.process.sentinel for each in living], 1)
        for started in self._started.values():
            flow_run = self._read(started)
            if flow_run and flow_run.state_type in ("PENDING", "RUNNING", "CRASHED"):
                if self._served(flow_run.deployment_id).limit:
                    requeue(self._client, flow_run, _STOPPED)
                else:
                    self._end(flow_run.id, Cancelled(message=_STOPPED))

    def _has_room(self, deployment_id: UUID | None) -> bool:
        limit = self._served(deployment_id).limit
        running = [each.flow_run.deployment_id for each in self._started.values()]
        return limit is None or running.count(deployment_id) < limit

    def _served(self, deployment_id: UUID | None) -> Served:
        assert deployment_id
        return self._deployments[deployment_id]

    def _start(self, flow_run: FlowRunResponse) -> None:
        claim = self._client.set_flow_run_state(flow_run.id, Pending()).status
        if claim != SetStateStatus.ACCEPT:  # another runner has it, or it was cancelled
            return
        entrypoint, limit = self._served(flow_run.deployment_id)
        process = _FORKS.Process(target=flow_process.run, args=(entrypoint, flow_run.id, not limit))
        try:
            process.start()
        except (OSError, EOFError):
            self._end(flow_run.id, Crashed(message="Its process could not be started."))
        else:
            self._started[flow_run.id] = _Started(flow_run, process)

    def _watch(self, started: _Started) -> None:
        code, flow_run = started.exit_code, self._read(started)
        if code is None:
            if not flow_run or flow_run.state_type in ("CANCELLING", "CANCELLED"):
                _interrupt(started)
            return
        if flow_run and flow_run.state_type == "CANCELLING":
            self._end(flow_run.id, Cancelled())
        elif flow_run and flow_run.state_type in ("PENDING", "RUNNING"):
            how = f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
            self._end(flow_run.id, Crashed(message=f"Its process {how}."))
        self._started.pop(started.flow_run.id).process.close()

    def _read(self, started: _Started) -> FlowRun | None:
        with suppress(ObjectNotFound):  # someone has deleted it
            return self._client.read_flow_run(started.flow_run.id)
        return None

    def _end(self, flow_run_id: UUID, state: State[Any]) -> None:
        self._client.set_flow_run_state(flow_run_id, state, force=True)


def _interrupt(started: _Started) -> None:
    """Call it until the process ends: a signal that another thread takes wakes no blocked call."""
    assert started.process.pid
    started.kill_at = started.kill_at or time.monotonic() + _STOP_SECONDS
    is_late = time.monotonic() > started.kill_at
    with suppress(ProcessLookupError):
        os.kill(started.process.pid, signal.SIGKILL if is_late else signal.SIGINT)
