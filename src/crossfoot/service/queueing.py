"""Queues checks. Whoever asks, one revision of a journal gets one flow run."""

import random
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun, State
from prefect.client.schemas.responses import DeploymentResponse
from prefect.exceptions import ObjectNotFound, PrefectHTTPStatusError
from prefect.settings import temporary_settings
from prefect.states import Scheduled

from crossfoot.errors import CrossfootError
from crossfoot.service.states import GAVE_UP, REQUEUED
from crossfoot.storage.names import Revision, run_name

# A deployment has its flow's name, or else its job's.
CHECK_FLOW = "check-run"
QUEUE_FLOW = "queue-checks"
JOB_FLOW = "run-job"
_KEY_PREFIX = "crossfoot:"
_BUSY = (429, 502, 503)
_BUSY_SECONDS = 120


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
    deployment = check_deployment(client)
    deadline = time.monotonic() + _BUSY_SECONDS
    # On SQLite the server refuses this call whenever another write comes between its read and its
    # own write. Many quick tries get through where Prefect's five slow ones do not.
    with temporary_settings({"client.max_retries": 0}):
        while True:
            try:
                return client.create_flow_run_from_deployment(
                    deployment.id,
                    parameters={"run": revision.journal},
                    name=run_name(revision.journal),
                    idempotency_key=f"{_KEY_PREFIX}{revision.key}{occasion}",
                )
            except PrefectHTTPStatusError as error:
                if error.response.status_code not in _BUSY or time.monotonic() > deadline:
                    raise
            time.sleep(random.uniform(0.05, 0.5))


def submit(client: SyncPrefectClient, journals: Sequence[str]) -> list[FlowRun]:
    """Queues each journal, and again if its check was cancelled or given up."""
    flow_runs = [queue_check(client, Revision.of(journal)) for journal in journals]
    for flow_run in filter(is_abandoned, flow_runs):
        requeue(client, flow_run, "Submitted again.")
    return flow_runs


def requeue(client: SyncPrefectClient, flow_run: FlowRun, why: str, delay: float = 0) -> None:
    """What Retry does in the UI: the same flow run, once more."""
    start = datetime.now(UTC) + timedelta(seconds=delay)
    state: State[Any] = Scheduled(scheduled_time=start, name=REQUEUED, message=why)
    client.set_flow_run_state(flow_run.id, state, force=True)
    flow_run.state, flow_run.state_name = state, REQUEUED


def is_abandoned(flow_run: FlowRun) -> bool:
    return flow_run.state_name in (GAVE_UP, "Cancelled")


def is_automatic(flow_run: FlowRun) -> bool:
    """Whether Crossfoot queued it, so that nobody is looking at it."""
    return (flow_run.idempotency_key or "").startswith(_KEY_PREFIX)
