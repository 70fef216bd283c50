"""Deletes Crossfoot's old flow runs from the Prefect server. The store keeps their reports.

Prefect's own vacuum would also delete the runs of any other flow on that server.
"""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowFilter, FlowRunFilter
from prefect.client.schemas.objects import TERMINAL_STATES
from prefect.exceptions import ObjectNotFound

from crossfoot.service.flow_runs.credentials import blocks_last_used_before
from crossfoot.service.flow_runs.queueing import ACCEPT_FLOW, CHECK_FLOW, JOB_FLOW, QUEUE_FLOW

_FLOWS = FlowFilter.model_validate(
    {"name": {"any_": [CHECK_FLOW, QUEUE_FLOW, JOB_FLOW, ACCEPT_FLOW]}}
)


def prune(
    client: SyncPrefectClient, keep_days: float, most: int = 200, now: datetime | None = None
) -> None:
    """Deletes up to `most`, with their tasks, logs and artifacts, and as many URLs' credentials."""
    limit = (now or datetime.now(UTC)) - timedelta(days=min(keep_days, 36_500))
    ended = {"state": {"type": {"any_": TERMINAL_STATES}}, "end_time": {"before_": limit}}
    old = FlowRunFilter.model_validate(ended)
    for flow_run in client.read_flow_runs(flow_filter=_FLOWS, flow_run_filter=old, limit=most):
        with suppress(ObjectNotFound):  # another process is pruning too
            delete_artifacts(client, flow_run.id)
            client.delete_flow_run(flow_run.id)
    for block in blocks_last_used_before(client, limit)[:most]:
        with suppress(ObjectNotFound):
            client.delete_block_document(block)


def delete_artifacts(client: SyncPrefectClient, flow_run_id: UUID) -> None:
    its = FlowRunFilter.model_validate({"id": {"any_": [flow_run_id]}})
    for artifact in client.read_artifacts(flow_run_filter=its):
        client.delete_artifact(artifact.id)
