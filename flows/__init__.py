"""The Prefect flows and their tasks."""

from typing import TYPE_CHECKING, Any

import crossfoot.service  # noqa: F401  (turns Prefect's telemetry off before anything imports it)

if TYPE_CHECKING:
    from crossfoot.flows.checking import check_run

__all__ = ["check_run"]


def __getattr__(name: str) -> Any:
    """Imports the flow on first use, since queueing a check needs no pandas."""
    if name != "check_run":
        raise AttributeError(name)
    from crossfoot.flows.checking import check_run

    return check_run
