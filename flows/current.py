"""The flow run that is under way: its page and its settings."""

import os

from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext
from prefect.utilities.urls import url_for

from crossfoot.errors import UsageError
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
