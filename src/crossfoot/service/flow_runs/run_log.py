"""Puts Crossfoot's events in the log of the flow run, and keeps Prefect's noise out of it."""

import logging
from functools import cache

from prefect.context import FlowRunContext
from prefect.logging.handlers import APILogHandler

from crossfoot.errors import CrossfootError
from crossfoot.logs import STANDARD_LOGGER
from crossfoot.service.flow_runs.queueing import CHECK_FLOW
from crossfoot.service.flow_runs.states import ErrorsFound


@cache
def connect() -> None:
    handler = APILogHandler()
    handler.addFilter(lambda _record: FlowRunContext.get() is not None)
    STANDARD_LOGGER.addHandler(handler)
    logging.getLogger("prefect.task_runs").addFilter(_is_not_a_task_state)
    logging.getLogger("prefect.flow_runs").addFilter(_is_not_our_own_ending)


def _is_not_a_task_state(record: logging.LogRecord) -> bool:
    """Forty such lines would bury the findings, and the list of tasks shows the same."""
    is_ours = getattr(record, "flow_name", None) == CHECK_FLOW
    return not (is_ours and str(record.msg).startswith(("Finished in state", "Task run failed")))


def _is_not_our_own_ending(record: logging.LogRecord) -> bool:
    """Prefect logs a failed state that a deployment returns as an unexpected exception."""
    return not (record.exc_info and isinstance(record.exc_info[1], ErrorsFound | CrossfootError))
