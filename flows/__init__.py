"""Prefect flows, and what queues them and watches over them."""

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crossfoot.flows.checking import check_run

__all__ = ["check_run"]

# Prefect reads these when it is imported, here and in every process started from here.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
os.environ.setdefault("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "false")
os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "180")
os.environ.setdefault("PREFECT_FLOWS_HEARTBEAT_FREQUENCY", "30")


def __getattr__(name: str) -> Any:
    """Imports the flow on first use, since queueing a check needs no pandas."""
    if name != "check_run":
        raise AttributeError(name)
    from crossfoot.flows.checking import check_run

    return check_run
