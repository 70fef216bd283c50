"""The flow behind the event trigger and backfills."""

from typing import Any

from prefect import flow, get_client
from prefect.client.schemas.objects import State
from prefect.states import Completed

from crossfoot.harnesses.discovery import find_journals
from crossfoot.service import run_log
from crossfoot.service.queueing import QUEUE_FLOW, submit
from crossfoot.service.states import guarded

run_log.connect()


@flow(name=QUEUE_FLOW, persist_result=False, retries=0)
@guarded
def queue_checks(path: str) -> State[Any]:
    """Queues one check for each journal under a path that has not had one.

    Args:
        path: A journal, a run directory or a folder of runs: an absolute path, or a URL.
    """
    with get_client(sync_client=True) as client:
        flow_runs = submit(client, find_journals(path))
    return Completed(name="Queued", message=f"Journals with a check: {len(flow_runs):,}.")
