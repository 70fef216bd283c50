"""The flow run that is under way: its page, its settings, and whether a person started it."""

import os
from itertools import pairwise

from prefect import get_client
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext
from prefect.utilities.urls import url_for

from crossfoot.errors import UsageError
from crossfoot.service.flow_runs.queueing import is_automatic
from crossfoot.service.flow_runs.states import REQUEUED
from crossfoot.settings import Settings, load_settings


def current_flow_run() -> FlowRun:
    context = FlowRunContext.get()
    assert context is not None
    assert context.flow_run is not None
    return context.flow_run


def current_link() -> str | None:
    """The flow run's page, if the server has a UI."""
    return url_for(current_flow_run())


def flow_settings() -> Settings:
    # A worker runs each flow in a folder that it then deletes, and with it a store kept there.
    is_placed = os.environ.get("CROSSFOOT_CONFIG") or os.environ.get("CROSSFOOT_REPORTS")
    if current_flow_run().work_pool_name and not is_placed:
        raise UsageError("A worker needs CROSSFOOT_CONFIG or CROSSFOOT_REPORTS in its environment.")
    return load_settings()


def is_attended() -> bool:
    """Whether a person started it, with a deployment's form or with Retry, and sees it end."""
    flow_run = current_flow_run()
    by_event = flow_run.created_by is not None and flow_run.created_by.type == "AUTOMATION"
    unasked = is_automatic(flow_run) or flow_run.auto_scheduled or by_event
    return flow_run.deployment_id is not None and (not unasked or is_retried())


def is_retried() -> bool:
    """Whether a person, and not the supervisor, has started it again after it last ended."""
    with get_client(sync_client=True) as client:
        states = client.read_flow_run_states(current_flow_run().id)
    states.sort(key=lambda state: state.timestamp)
    restarts = [new for old, new in pairwise(states) if old.is_final() and not new.is_final()]
    return bool(restarts) and restarts[-1].name != REQUEUED
