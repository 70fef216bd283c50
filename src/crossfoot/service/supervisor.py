"""Watches over flow runs: alerts of one that dies, tries a check again, and deletes old ones."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID

import msgspec
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowFilter, FlowRunFilter
from prefect.client.schemas.objects import TERMINAL_STATES, BlockDocument, FlowRun, State, StateType
from prefect.client.schemas.sorting import FlowRunSort
from prefect.events.filters import EventFilter
from prefect.exceptions import ObjectNotFound
from prefect.states import Crashed, Failed
from prefect.utilities.urls import url_for

from crossfoot import recording
from crossfoot.alerts.notifier import Notifier
from crossfoot.errors import CrossfootError
from crossfoot.logs import log
from crossfoot.schemas.discovery import only_journal
from crossfoot.service.queueing import (
    ACCEPT_FLOW,
    ALERT_NOT_DELIVERED,
    CHECK_FLOW,
    CHECKER_FAILED,
    GAVE_UP,
    JOB_FLOW,
    QUEUE_FLOW,
    REPEATABLE_FLOWS,
    SECRET_BLOCK_NAME,
    as_parameter,
    from_parameter,
    requeue,
)
from crossfoot.settings import Settings
from crossfoot.storage.files import Files
from crossfoot.storage.jobs import JobRecords
from crossfoot.storage.names import digest
from crossfoot.storage.store import Store

_RETRY_DELAYS = (0, 30, 300)  # seconds
_FAILURES = [CHECKER_FAILED, "Crashed", "Failed", "TimedOut"]
_UNDER_WAY = {"any_": ["PENDING", "RUNNING"]}
_RECONNECTION_SECONDS = 90  # what outlives the server needs three heartbeats to be heard again
_SIGNAL_DELAY = timedelta(seconds=5)  # a signal to all our processes may reach a flow run first
_SLOW_START = timedelta(minutes=15)  # how long a flow run may take to get a worker and a process


class Supervisor:
    """Follows up the flow runs of deployments, so that none fails unnoticed."""

    def __init__(
        self,
        settings: Settings,
        store: Store,
        client: SyncPrefectClient,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._clock = clock
        self._zombie_after = timedelta(seconds=settings.sweep.zombie_seconds)
        self._settings, self._store = settings, store
        self._jobs = JobRecords(store.files)
        self._notifier = Notifier(settings, store.files)
        self._client = client
        self._answering_since: float | None = None  # the server, without a break

    def once(self) -> None:
        """Marks silent flow runs as crashed, and follows up each one that has failed."""
        state = {"operator": "or_", "type": _UNDER_WAY, "name": {"any_": _FAILURES}}
        since, self._answering_since = self._answering_since or self._clock(), None
        flow_runs = self._flow_runs([*REPEATABLE_FLOWS, JOB_FLOW], state=state)
        self._answering_since = since
        would_hear = self._clock() - since >= _RECONNECTION_SECONDS
        for flow_run in flow_runs:
            if "job" in flow_run.parameters and self._jobs.is_open(flow_run.id):
                continue  # the monitor of jobs sees to it
            if would_hear and flow_run.state_name not in _FAILURES and self._is_zombie(flow_run):
                self._declare_dead(flow_run, "Its process stopped giving signs of life.")
                flow_run = self._client.read_flow_run(flow_run.id)
            if flow_run.state_name in _FAILURES:
                self._follow_up(flow_run)
        mark_delivered(self._client, self._settings, self._store.files)
        self._require_a_worker()

    def requeue_interrupted(self, stop: datetime) -> None:
        """Queues again, with no alert, the checks that a stop of `serve` has cut short."""
        states = {"type": {"any_": ["PENDING", "RUNNING", "CANCELLED", "CRASHED"]}}
        for flow_run in self._flow_runs(REPEATABLE_FLOWS, newest_first=True, state=states):
            state = flow_run.state
            is_cut = state and (not state.is_final() or state.timestamp >= stop - _SIGNAL_DELAY)
            if is_cut and not self._was_cancelled_by_hand(flow_run):
                requeue(self._client, flow_run, "crossfoot serve was stopped.")

    def _was_cancelled_by_hand(self, flow_run: FlowRun) -> bool:
        """Looks for the state Cancelling, which only Cancel in the UI gives a flow run."""
        states = sorted(self._client.read_flow_run_states(flow_run.id), key=lambda s: s.timestamp)
        return any(state.is_cancelling() for state in states[-2:])

    def mark_dead_checks(self) -> None:
        """Marks as crashed each check that seems to run on a server that has only just started."""
        for flow_run in self._flow_runs(REPEATABLE_FLOWS, state={"type": _UNDER_WAY}):
            self._declare_dead(flow_run, "crossfoot serve was killed while this was running.")

    def _flow_runs(
        self, flows: Sequence[str], newest_first: bool = False, **criteria: object
    ) -> list[FlowRun]:
        """Reads one page. What is dealt with drops out, so the next pass reads the rest."""
        criteria["deployment_id"] = {"is_null_": False}  # `crossfoot run` answers to its caller
        return self._client.read_flow_runs(
            flow_filter=FlowFilter.model_validate({"name": {"any_": flows}}),
            flow_run_filter=FlowRunFilter.model_validate(criteria),
            sort=FlowRunSort.START_TIME_DESC
            if newest_first
            else FlowRunSort.EXPECTED_START_TIME_ASC,
        )

    def _is_zombie(self, flow_run: FlowRun) -> bool:
        state = flow_run.state
        assert state is not None
        now = datetime.fromtimestamp(self._clock(), UTC)
        since = now - (_SLOW_START if state.is_pending() else self._zombie_after)
        if state.timestamp > since:
            return False
        heartbeats = {
            "occurred": {"since": since, "until": now + self._zombie_after},
            "event": {"name": ["prefect.flow-run.heartbeat"]},
            "resource": {"id": [f"prefect.flow-run.{flow_run.id}"]},
        }
        return not self._client.read_events(EventFilter.model_validate(heartbeats), limit=1).events

    def _declare_dead(self, flow_run: FlowRun, why: str) -> None:
        # Not forced, so the server refuses it if the run has ended meanwhile.
        self._client.set_flow_run_state(flow_run.id, Crashed(message=why))

    def _follow_up(self, flow_run: FlowRun) -> None:
        flow = self._client.read_flow(flow_run.flow_id).name
        reason = (flow_run.state and flow_run.state.message) or "It ended with no reason given."
        history = self._client.read_flow_run_states(flow_run.id)
        failures = sum(state.name in _FAILURES for state in history)
        # A worker that fails once to start a process is not worth waking anyone for.
        if flow not in REPEATABLE_FLOWS or flow_run.run_count or failures > 1:
            self._alert(flow, flow_run, reason)
        if flow in REPEATABLE_FLOWS and failures <= len(_RETRY_DELAYS):
            requeue(self._client, flow_run, reason, _RETRY_DELAYS[failures - 1])
            log.warning("A flow run failed and is queued again.", name=flow_run.name, reason=reason)
        else:
            self._client.set_flow_run_state(
                flow_run.id, Failed(name=GAVE_UP, message=reason), force=True
            )
            log.error("A flow run failed and is given up.", name=flow_run.name, reason=reason)

    def _require_a_worker(self) -> None:
        since = datetime.fromtimestamp(self._clock(), UTC) - _SLOW_START
        overdue = self._flow_runs(
            [CHECK_FLOW],
            state={"type": {"any_": ["SCHEDULED"]}},
            next_scheduled_start_time={"before_": since},
        )
        if overdue and not self._flow_runs([CHECK_FLOW], start_time={"after_": since}):
            raise CrossfootError("Checks are queued, and no worker has started one in 15 minutes.")

    def _alert(self, flow: str, flow_run: FlowRun, reason: str) -> None:
        link, parameters = url_for(flow_run), flow_run.parameters
        if flow == JOB_FLOW:
            job = parameters.get("job")
            self._notifier.failed(f"schedule {job}", f"start job {job}", reason, link=link)
        elif flow == QUEUE_FLOW:
            path = parameters.get("path")
            self._notifier.failed(f"queue {path}", f"queue the checks of {path}", reason, link=link)
        elif not parameters.get("policy_overrides"):  # a trial pages nobody
            journal = parameters.get("run", "")
            with suppress(CrossfootError):  # the failure may be that it is no journal
                journal = only_journal(from_parameter(journal))
            recording.check_failed(
                self._store,
                self._settings,
                journal,
                reason,
                link=link,
                job=self._jobs.of(journal),
                summed_up=self._store.backlogs.holds(journal),
            )


def hold_back(
    client: SyncPrefectClient, flow_run: FlowRun, state: State[Any], journal: str, files: Files
) -> None:
    """Keeps, in a flow run's labels, the state that it is to get once its alert is delivered."""
    held = _HeldState(state.type, state.name, state.message, as_parameter(journal))
    client.update_flow_run_labels(flow_run.id, {_label(files): msgspec.json.encode(held).decode()})


def mark_delivered(client: SyncPrefectClient, settings: Settings, files: Files) -> None:
    """Gives each of this store's checks whose alert has now been delivered its verdict's state."""
    waiting = FlowRunFilter.model_validate({"state": {"name": {"any_": [ALERT_NOT_DELIVERED]}}})
    for flow_run in client.read_flow_runs(flow_run_filter=waiting):
        if label := flow_run.labels.get(_label(files)):
            held = msgspec.json.decode(str(label), type=_HeldState)
            if not Notifier(settings, files).is_pending(from_parameter(held.journal)):
                state: State[Any] = State(type=held.type, name=held.name, message=held.message)
                client.set_flow_run_state(flow_run.id, state, force=True)


class _HeldState(msgspec.Struct):
    type: StateType
    name: str | None
    message: str | None
    journal: str


def _label(files: Files) -> str:
    return f"crossfoot.undelivered.{digest(files.address(''))}"


def prune(
    client: SyncPrefectClient, keep_days: float, most: int = 200, now: datetime | None = None
) -> None:
    """Deletes up to `most` of Crossfoot's old flow runs, and as many URLs' credentials.

    The store keeps their reports. Prefect's own vacuum would also delete other people's flow runs.
    """
    limit = (now or datetime.now(UTC)) - timedelta(days=min(keep_days, 36_500))
    ours = FlowFilter.model_validate({"name": {"any_": [*REPEATABLE_FLOWS, JOB_FLOW, ACCEPT_FLOW]}})
    ended = {"state": {"type": {"any_": TERMINAL_STATES}}, "end_time": {"before_": limit}}
    old = FlowRunFilter.model_validate(ended)
    for flow_run in client.read_flow_runs(flow_filter=ours, flow_run_filter=old, limit=most):
        with suppress(ObjectNotFound):  # another process is pruning too
            delete_artifacts(client, flow_run.id)
            client.delete_flow_run(flow_run.id)
    for block in _secrets_last_used_before(client, limit)[:most]:
        with suppress(ObjectNotFound):
            client.delete_block_document(block)


def delete_artifacts(client: SyncPrefectClient, flow_run_id: UUID) -> None:
    its = FlowRunFilter.model_validate({"id": {"any_": [flow_run_id]}})
    for artifact in client.read_artifacts(flow_run_filter=its):
        client.delete_artifact(artifact.id)


def _secrets_last_used_before(client: SyncPrefectClient, limit: datetime) -> list[UUID]:
    """Goes by when each block was saved, which happens whenever its URL is queued."""
    blocks: list[BlockDocument] = []
    while page := client.read_block_documents(offset=len(blocks), include_secrets=False):
        blocks += page
    ours = (each for each in blocks if SECRET_BLOCK_NAME.fullmatch(each.name or ""))
    return [each.id for each in ours if each.updated and each.updated <= limit]
