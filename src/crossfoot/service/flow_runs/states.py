"""How flow runs and tasks end, under the names that the Prefect UI shows."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

from prefect.client.schemas.objects import State
from prefect.states import Completed, Failed

from crossfoot.errors import CrossfootError
from crossfoot.redaction import redact
from crossfoot.reports.model import Verdict
from crossfoot.service.failures import presentable

Arguments = ParamSpec("Arguments")

VERDICT_NAMES: dict[Verdict, str] = {
    "pass": "Passed",
    "warning": "PassedWithWarnings",
    "error": "ErrorsFound",
}
ALERT_NOT_DELIVERED = "AlertNotDelivered"  # it is pending, and a sweep sends it
CHECKS_CRASHED = "ChecksCrashed"  # there is a report, with gaps
BAD_REQUEST = "BadRequest"  # a person asked for something impossible, and sees this
REFUSED = "Refused"  # a decision was not recorded, and whoever asked sees why
CHECKER_FAILED = "CheckerFailed"  # the supervisor alerts, and queues the run again
REQUEUED = "Requeued"
GAVE_UP = "GaveUp"


class ErrorsFound(Exception):
    """What a Python caller gets in place of a result when a run has errors."""


def verdict_state(verdict: Verdict, message: str, result: object = None) -> State[Any]:
    if verdict == "error":
        return Failed(name=VERDICT_NAMES[verdict], message=message, data=ErrorsFound(message))
    return Completed(name=VERDICT_NAMES[verdict], message=message, data=result)


def failed_state(name: str, error: CrossfootError) -> State[Any]:
    return Failed(name=name, message=redact(str(error)), data=error)


def guarded(work: Callable[Arguments, State[Any]]) -> Callable[Arguments, State[Any]]:
    """Turns an exception into a state. Prefect would log its text, which can quote a secret."""

    @wraps(work)
    def guarded_work(*args: Arguments.args, **kwargs: Arguments.kwargs) -> State[Any]:
        try:
            return work(*args, **kwargs)
        except Exception as error:
            return failed_state(CHECKER_FAILED, presentable(error))

    return guarded_work
