"""Names Crossfoot's flows and their states, and queues checks on the Prefect server.

Whoever asks, a run's files as they are at one moment get one flow run.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, cast

from prefect.blocks.system import Secret
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun, State
from prefect.client.schemas.responses import DeploymentResponse
from prefect.exceptions import ObjectNotFound
from prefect.states import Scheduled
from pydantic import SecretStr

from crossfoot.errors import CrossfootError, UsageError
from crossfoot.reading import files
from crossfoot.redaction import MASK, redact
from crossfoot.reports.model import Verdict
from crossfoot.schemas.discovery import reader_of
from crossfoot.settings import Settings
from crossfoot.storage.names import absolute, digest, location_key, run_name

# A deployment has its flow's name, or else its job's.
CHECK_FLOW = "check-run"
QUEUE_FLOW = "queue-checks"
JOB_FLOW = "run-job"
ACCEPT_FLOW = "accept-run"
REPEATABLE_FLOWS = (CHECK_FLOW, QUEUE_FLOW)  # a benchmark job costs too much to repeat unasked

VERDICT_NAMES: dict[Verdict, str] = {
    "pass": "Passed",
    "warning": "PassedWithWarnings",
    "error": "ErrorsFound",
}
ALERT_NOT_DELIVERED = "AlertNotDelivered"  # the alert is pending, and `serve` sends it
CHECKS_CRASHED = "ChecksCrashed"  # there is a report, with gaps
BAD_REQUEST = "BadRequest"  # a person asked for something impossible, and sees this
REFUSED = "Refused"  # a decision was not recorded, and whoever asked sees why
CHECKER_FAILED = "CheckerFailed"  # the supervisor alerts, and queues the run again
REQUEUED = "Requeued"
GAVE_UP = "GaveUp"
WITH_VERDICT = (*VERDICT_NAMES.values(), ALERT_NOT_DELIVERED, CHECKS_CRASHED)

SECRET_BLOCK_NAME = re.compile(r"crossfoot-[0-9a-f]{12}")
_SECRET_REFERENCE = re.compile(rf" \(({SECRET_BLOCK_NAME.pattern})\)$")
_KEY_PREFIX = "crossfoot:"


class Unreadable(CrossfootError):
    """One run cannot be read, which says nothing of the others."""


class Revision:
    """A run's files as they are at one moment. A change to any of them gives another `key`."""

    def __init__(self, journal: str, record_folders: Sequence[str]) -> None:
        self.journal = absolute(journal)
        with self._reading():
            self.probe = reader_of(self.journal).probe(self.journal, record_folders)
            versions = [files.version(path) for path in self.probe.files]
        self.key = f"{location_key(journal)}+{digest(repr(versions))}"
        self.size = sum(each.size for each in versions)
        self.modified = max(each.modified for each in versions)

    @cached_property
    def sha256s(self) -> list[str]:
        with self._reading():
            known = self.probe.sha256s
            return [known.get(path) or files.sha256(path) for path in self.probe.files]

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except CrossfootError as error:
            raise Unreadable(str(error)) from None
        except Exception as error:  # each back end raises classes of its own
            raise Unreadable(f"Cannot read {self.journal}: {files.reason(error)}.") from None


def submit(
    client: SyncPrefectClient, journal: str, settings: Settings, occasion: str = ""
) -> FlowRun:
    """Queues a check of a run as it is now, and again if that check was cancelled or given up.

    Raises `Unreadable` if the run cannot be read.
    """
    flow_run = queue_check(client, Revision(journal, settings.record_folders), occasion)
    if is_abandoned(flow_run):
        requeue(client, flow_run, "Submitted again.")
    return flow_run


def queue_check(client: SyncPrefectClient, revision: Revision, occasion: str = "") -> FlowRun:
    """Queues a check, or returns the flow run that there is. A new `occasion` gets its own."""
    return client.create_flow_run_from_deployment(
        check_deployment(client).id,
        parameters={"run": as_parameter(revision.journal)},
        name=run_name(revision.journal),
        idempotency_key=f"{_KEY_PREFIX}{revision.key}{occasion}",
    )


def requeue(client: SyncPrefectClient, flow_run: FlowRun, why: str, delay: float = 0) -> None:
    """Schedules the same flow run once more, as Retry does in the UI."""
    start = datetime.now(UTC) + timedelta(seconds=delay)
    state: State[Any] = Scheduled(scheduled_time=start, name=REQUEUED, message=why)
    client.set_flow_run_state(flow_run.id, state, force=True)
    flow_run.state, flow_run.state_name = state, REQUEUED


def check_deployment(client: SyncPrefectClient) -> DeploymentResponse:
    try:
        return client.read_deployment_by_name(f"{CHECK_FLOW}/{CHECK_FLOW}")
    except ObjectNotFound:
        raise CrossfootError(
            f"The Prefect server has no deployment {CHECK_FLOW}. "
            "Start `crossfoot serve`, or deploy prefect.yaml."
        ) from None


def has_verdict(flow_run: FlowRun) -> bool:
    return flow_run.state_name in WITH_VERDICT


def is_abandoned(flow_run: FlowRun) -> bool:
    """Says whether a check ended with no verdict, and will not be tried again unless asked."""
    return flow_run.state_name in (GAVE_UP, BAD_REQUEST, "Cancelled")


def is_automatic(flow_run: FlowRun) -> bool:
    """Says whether Crossfoot queued the flow run, so that nobody is looking at it."""
    return (flow_run.idempotency_key or "").startswith(_KEY_PREFIX)


def as_parameter(location: str) -> str:
    """Keeps a URL's credentials out of a flow run's parameters, which the UI and the API show.

    The parameter holds the redacted URL and the name of a Prefect Secret block with the whole one.
    """
    if redact(location) == location:
        return location
    name = f"crossfoot-{digest(location)}"
    Secret(value=SecretStr(location)).save(name, overwrite=True)
    return f"{redact(location)} ({name})"


def from_parameter(parameter: str) -> str:
    """Returns the location that `as_parameter` was given."""
    reference = _SECRET_REFERENCE.search(parameter)
    if not (reference and MASK in parameter):
        return parameter
    try:
        return cast(Secret[str], Secret.load(reference[1])).get()
    except ValueError:
        raise UsageError(f"The credentials of {parameter} are gone. Submit it again.") from None
