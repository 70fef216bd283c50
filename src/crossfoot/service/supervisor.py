"""Watches over flow runs: one that dies or fails raises an alert, and a check is tried again."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowFilter, FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import FlowRunSort
from prefect.events.filters import EventFilter
from prefect.states import Crashed, Failed
from prefect.utilities.urls import url_for

from crossfoot.alerts.compose import about_failed_check, about_failure
from crossfoot.alerts.message import Alert
from crossfoot.alerts.outbox import Outbox
from crossfoot.errors import CrossfootError
from crossfoot.logs import log
from crossfoot.service.folders import journal_or_itself
from crossfoot.service.queueing import CHECK_FLOW, JOB_FLOW, QUEUE_FLOW, requeue
from crossfoot.service.states import CHECKER_FAILED, GAVE_UP
from crossfoot.settings import Settings
from crossfoot.storage.store import Store

_RETRY_DELAYS = (0, 30, 300)  # seconds
_FAILURES = [CHECKER_FAILED, "Crashed", "Failed", "TimedOut"]
_REPEATABLE = (CHECK_FLOW, QUEUE_FLOW)  # a benchmark job costs too much to repeat unasked
_SLOW_START = timedelta(minutes=15)  # how long a flow run may take to get a worker and a process


class Supervisor:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        client: SyncPrefectClient,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._clock = clock
        self._zombie_after = timedelta(seconds=settings.sweep.zombie_seconds)
        self._store = store
        self._outbox = Outbox(settings, store.files)
        self._client = client

    def once(self) -> None:
        for flow in CHECK_FLOW, QUEUE_FLOW, JOB_FLOW:
            for flow_run in self._flow_runs(flow, state={"type": {"any_": ["PENDING", "RUNNING"]}}):
                if self._is_zombie(flow_run):
                    self._declare_dead(flow_run, "Its process stopped giving signs of life.")
            for flow_run in self._flow_runs(flow, state={"name": {"any_": _FAILURES}}):
                self._follow_up(flow, flow_run)
        self._require_a_worker()

    def bury_leftovers(self) -> None:
        """For the start of a private server, when any check that seems to be running is dead."""
        for flow in _REPEATABLE:
            for flow_run in self._flow_runs(flow, state={"type": {"any_": ["PENDING", "RUNNING"]}}):
                self._declare_dead(flow_run, "crossfoot serve was killed while this was running.")

    def put_back(self, since: datetime) -> None:
        """Queues again, with no alert, the checks that a clean stop has cut short."""
        cut_short = {"type": {"any_": ["CANCELLING", "CANCELLED", "CRASHED"]}}
        for flow in _REPEATABLE:
            for flow_run in self._flow_runs(flow, FlowRunSort.START_TIME_DESC, state=cut_short):
                if flow_run.state and flow_run.state.timestamp >= since:
                    requeue(self._client, flow_run, "crossfoot serve was stopped.")

    def _flow_runs(
        self, flow: str, sort: FlowRunSort = FlowRunSort.EXPECTED_START_TIME_ASC, **criteria: object
    ) -> list[FlowRun]:
        """One page, which is enough: what is dealt with drops out, and the next pass goes on."""
        criteria["deployment_id"] = {"is_null_": False}  # `crossfoot run` answers to its caller
        return self._client.read_flow_runs(
            flow_filter=FlowFilter.model_validate({"name": {"any_": [flow]}}),
            flow_run_filter=FlowRunFilter.model_validate(criteria),
            sort=sort,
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

    def _follow_up(self, flow: str, flow_run: FlowRun) -> None:
        """The alert comes first. If the store is down this raises, and the run waits for it."""
        reason = (flow_run.state and flow_run.state.message) or "It ended with no reason given."
        history = self._client.read_flow_run_states(flow_run.id)
        failures = sum(state.name in _FAILURES for state in history)
        # A worker that fails once to start a process is not worth waking anyone for.
        if flow not in _REPEATABLE or flow_run.run_count or failures > 1:
            journal = flow_run.parameters.get("run")
            summed_up = journal is not None and self._store.backlogs.holds(journal)
            self._outbox.post(_alert(flow, flow_run, reason), summed_up=summed_up)
        if flow in _REPEATABLE and failures <= len(_RETRY_DELAYS):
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
            CHECK_FLOW,
            state={"type": {"any_": ["SCHEDULED"]}},
            next_scheduled_start_time={"before_": since},
        )
        if overdue and not self._flow_runs(CHECK_FLOW, start_time={"after_": since}):
            raise CrossfootError("Checks are queued, and no worker has started one in 15 minutes.")


def _alert(flow: str, flow_run: FlowRun, reason: str) -> Alert:
    link, parameters = url_for(flow_run), flow_run.parameters
    if flow == CHECK_FLOW:
        return about_failed_check(journal_or_itself(parameters.get("run", "")), reason, link=link)
    if flow == JOB_FLOW:
        what = f"finish job {parameters.get('job')}"
        return about_failure(f"job-{flow_run.id}-{flow_run.run_count}", what, reason, link=link)
    return about_failure(f"queue-{flow_run.id}", "queue checks", reason, link=link)
