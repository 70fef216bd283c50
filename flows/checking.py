"""The main flow: checks one run, stores the report, alerts and publishes artifacts."""

from contextvars import ContextVar
from typing import Any

from prefect import flow
from prefect.client.schemas.objects import State
from structlog.contextvars import bind_contextvars, bound_contextvars

from crossfoot import pipeline
from crossfoot.alerts.compose import in_brief
from crossfoot.errors import CrossfootError, UsageError
from crossfoot.flows import run_log, tasks
from crossfoot.flows.current import current_flow_run, current_link, flow_settings
from crossfoot.flows.journal_check import JournalCheck
from crossfoot.harnesses.discovery import only_journal
from crossfoot.logs import log
from crossfoot.service import states
from crossfoot.service.failures import presentable
from crossfoot.service.queueing import CHECK_FLOW, is_automatic
from crossfoot.storage.names import run_name

# How `crossfoot run` hands over its settings and its head start. Parameters are public.
prepared_check: ContextVar[JournalCheck | None] = ContextVar("prepared_check", default=None)

run_log.connect()


@flow(name=CHECK_FLOW, persist_result=False, retries=0)
@states.guarded
def check_run(
    run: str,
    record: str = "",
    policy_overrides: dict[str, Any] = {},  # noqa: B006
    notify_again: bool = False,
) -> State[Any]:
    """Checks that the numbers of one modelbench run add up, and alerts if they do not.

    Args:
        run: A journal, or a run directory with one journal: an absolute path, or a URL.
        record: The run's benchmark record. Leave it empty to use the one beside the journal.
        policy_overrides: Changes to the policy for this check alone, such as
            {"thresholds": {"lost_share": 0.05}}.
        notify_again: Send the alert even if the same findings were sent before.
    """
    try:
        check = prepared_check.get() or JournalCheck(
            only_journal(run.strip()),
            flow_settings(),
            record=record.strip() or None,
            policy_overrides=policy_overrides,
            notify_again=notify_again,
        )
    except UsageError as error:
        return _unfinished(error)
    with bound_contextvars(run_id=run_name(check.journal)):
        try:
            return _steps(check)
        except Exception as error:
            return _unfinished(presentable(error), check)


def _steps(check: JournalCheck) -> State[Any]:
    _require(tasks.read(check, return_state=True))
    if check.run.header.run_id:
        bind_contextvars(run_id=check.run.header.run_id)
    for stage in pipeline.stages(check.run):
        _require(tasks.validate(check, stage, return_state=True))
    for family in pipeline.families(check.run):
        _require(tasks.reconcile(check, family, return_state=True))
    _require(tasks.conclude(check, return_state=True))
    stored = _require(tasks.store(check, return_state=True))
    alerted = _require(tasks.alert(check, return_state=True))
    _require(tasks.publish(check, stored.message, return_state=True))

    report, brief = check.report, in_brief(check.report)
    if alerted.is_failed():
        return states.failed_state(
            states.ALERT_NOT_DELIVERED, CrossfootError(f"{alerted.message} {brief}")
        )
    if report.crashed:
        return states.failed_state(states.CHECKS_CRASHED, CrossfootError(brief))
    return states.verdict_state(report.verdict, brief, report)


def _require(state: State[Any]) -> State[Any]:
    """A task that finds errors has done its work. Only one that could not do it stops the flow."""
    if state.name == states.CHECKER_FAILED:
        state.result()
    return state


def _unfinished(error: CrossfootError, check: JournalCheck | None = None) -> State[Any]:
    """A typing mistake wakes nobody. For a deployment's run, the supervisor alerts as well."""
    log.error(str(error))
    if isinstance(error, UsageError) and not is_automatic(current_flow_run()):
        return states.failed_state(states.BAD_REQUEST, error)
    if check:
        check.tell_of_failure(error, current_link())
    return states.failed_state(states.CHECKER_FAILED, error)
