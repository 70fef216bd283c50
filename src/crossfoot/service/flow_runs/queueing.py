"""Queues checks. Whoever asks, one revision of a run gets one flow run."""

from datetime import UTC, datetime, timedelta
from typing import Any

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun, State
from prefect.client.schemas.responses import DeploymentResponse
from prefect.exceptions import ObjectNotFound
from prefect.states import Scheduled

from crossfoot.errors import CrossfootError
from crossfoot.service.flow_runs import states
from crossfoot.service.flow_runs.credentials import as_parameter
from crossfoot.service.sweep.revisions import Revision
from crossfoot.storage.names import run_name

# A deployment has its flow's name, or else its job's.
CHECK_FLOW = "check-run"
QUEUE_FLOW = "queue-checks"
JOB_FLOW = "run-job"
ACCEPT_FLOW = "accept-run"
_KEY_PREFIX = "crossfoot:"


def check_deployment(client: SyncPrefectClient) -> DeploymentResponse:
    try:
        return client.read_deployment_by_name(f"{CHECK_FLOW}/{CHECK_FLOW}")
    except ObjectNotFound:
        raise CrossfootError(
            f"The Prefect server has no deployment {CHECK_FLOW}. "
            "Start `crossfoot serve`, or deploy prefect.yaml."
        ) from None


def queue_check(client: SyncPrefectClient, revision: Revision, occasion: str = "") -> FlowRun:
    """Returns the flow run that there is already, if any. A new `occasion` gets its own."""
    return client.create_flow_run_from_deployment(
        check_deployment(client).id,
        parameters={"run": as_parameter(revision.journal)},
        name=run_name(revision.journal),
        idempotency_key=f"{_KEY_PREFIX}{revision.key}{occasion}",
    )


def submit(client: SyncPrefectClient, revision: Revision) -> FlowRun:
    """Queues it, and again if its check was cancelled or given up."""
    flow_run = queue_check(client, revision)
    if is_abandoned(flow_run):
        requeue(client, flow_run, "Submitted again.")
    return flow_run


def requeue(client: SyncPrefectClient, flow_run: FlowRun, why: str, delay: float = 0) -> None:
    """What Retry does in the UI: the same flow run, once more."""
    start = datetime.now(UTC) + timedelta(seconds=delay)
    state: State[Any] = Scheduled(scheduled_time=start, name=states.REQUEUED, message=why)
    client.set_flow_run_state(flow_run.id, state, force=True)
    flow_run.state, flow_run.state_name = state, states.REQUEUED


def has_verdict(flow_run: FlowRun) -> bool:
    names = (*states.VERDICT_NAMES.values(), states.ALERT_NOT_DELIVERED, states.CHECKS_CRASHED)
    return flow_run.state_name in names


def is_abandoned(flow_run: FlowRun) -> bool:
    return flow_run.state_name in (states.GAVE_UP, states.BAD_REQUEST, "Cancelled")


def is_automatic(flow_run: FlowRun) -> bool:
    """Whether Crossfoot queued it, so that nobody is looking at it."""
    return (flow_run.idempotency_key or "").startswith(_KEY_PREFIX)
