"""The errors that Crossfoot reports to its user, and the exit codes."""

from enum import IntEnum

from crossfoot.redaction import redact


class ExitCode(IntEnum):
    PASSED = 0
    ERRORS_FOUND = 1
    USAGE = 2
    CROSSFOOT_FAILED = 3


class CrossfootError(Exception):
    """Crossfoot could not do its job. The message is for the user and holds no journal text."""

    exit_code = ExitCode.CROSSFOOT_FAILED

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


class UsageError(CrossfootError):
    """Wrong usage or configuration, or nothing to check."""

    exit_code = ExitCode.USAGE


class Refusal(CrossfootError):
    """The answer is no: the run is not ready, or the decision cannot be recorded."""

    exit_code = ExitCode.ERRORS_FOUND


def why_unchecked(error: Exception) -> str:
    """For the report of a run that raised. A usage error is raised again, as it holds for all."""
    if isinstance(error, UsageError):
        raise error
    return str(error).rstrip(".") if isinstance(error, CrossfootError) else type(error).__name__
