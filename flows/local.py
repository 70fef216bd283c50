"""The check flow as `crossfoot run` starts it: with its own settings, and reading already."""

from contextlib import ExitStack, suppress
from typing import Any

import fastapi.encoders  # noqa: F401  (Prefect would import it only once the server is up)
from prefect import flow
from prefect.client.schemas.objects import State
from prefect.context import SyncClientContext

from crossfoot.errors import CrossfootError
from crossfoot.flows.checking import check_run, run_tasks
from crossfoot.redaction import redact
from crossfoot.service.failures import presentable
from crossfoot.service.flow_runs.states import VERDICT_NAMES
from crossfoot.service.run_check import RunCheck
from crossfoot.service.server.local import LocalServer
from crossfoot.storage.names import absolute


def run_locally(
    check: RunCheck, server: LocalServer | None, kept_open: ExitStack
) -> CrossfootError | None:
    """Returns what went wrong on Crossfoot's side, if anything.

    Prefect's client goes in `kept_open`, since a new one for each run would load every certificate.
    """

    @flow(name=check_run.name, description=check_run.description, persist_result=False, retries=0)
    def check_given_run(run: str, record: str) -> State[Any]:  # the UI shows these
        return run_tasks(check, notes=[])

    shown = absolute(check.request.journal), check.request.record or ""
    try:
        if server:
            server.wait()
        kept_open.enter_context(SyncClientContext.get_or_create())
        state = check_given_run(*map(redact, shown), return_state=True)
    except Exception as error:  # Prefect is out of reach, and the run is checked all the same
        if not check.report:
            with suppress(CrossfootError):
                check.conclude(check.read())
        check.alert_of_failure(presentable(error), link=None)
        return presentable(error)
    outcome = state.result(raise_on_failure=False)
    if isinstance(outcome, Exception) and state.name not in VERDICT_NAMES.values():
        return presentable(outcome)
    return None
