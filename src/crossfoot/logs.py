"""Structured logging. Events go to standard error and, within a flow, to its Prefect run log."""

import logging

import structlog
from structlog.typing import EventDict

from crossfoot.redaction import redact

STANDARD_LOGGER = logging.getLogger("crossfoot")


def _render(_logger: object, _method: str, event: EventDict) -> str:
    """Writes the message and its fields. With `repr`, no id can forge a line or terminal code."""
    message, newline, details = str(event.pop("event")).partition("\n")
    fields = (f"{key}={value!r}" for key, value in event.items())
    return redact(" ".join([message, *fields]) + newline + details)


# A logger of our own leaves the structlog configuration of a host program alone.
log: structlog.stdlib.BoundLogger = structlog.wrap_logger(
    STANDARD_LOGGER,
    processors=[structlog.contextvars.merge_contextvars, _render],
    wrapper_class=structlog.stdlib.BoundLogger,
)

_to_stderr = logging.StreamHandler()
_to_stderr.setFormatter(logging.Formatter("%(asctime)s %(levelname)-7s %(message)s", "%H:%M:%S"))
STANDARD_LOGGER.addHandler(_to_stderr)
STANDARD_LOGGER.setLevel(logging.INFO)
STANDARD_LOGGER.propagate = False
