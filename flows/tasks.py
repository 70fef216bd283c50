"""The steps of a check as Prefect tasks. Each one's state says how that step went."""

import logging
import time
from collections.abc import Callable
from typing import Any, ParamSpec
from uuid import UUID

from prefect import Task, get_client, get_run_logger
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.filters import TaskRunFilter
from prefect.client.schemas.objects import State
from prefect.states import Completed

from crossfoot import pipeline
from crossfoot.alerts.channels import DeliveryError
from crossfoot.alerts.compose import causes
from crossfoot.alerts.message import inert, shorten
from crossfoot.flows import artifacts
from crossfoot.flows.current import current_flow_run, current_link
from crossfoot.flows.journal_check import JournalCheck
from crossfoot.logs import log
from crossfoot.service.states import ALERT_NOT_DELIVERED, failed_state, guarded, verdict_state
from crossfoot.storage.names import run_name

Arguments = ParamSpec("Arguments")
Work = Callable[Arguments, State[Any]]

_MOST_TAGS = 10  # of each kind
_RECORDING_SECONDS = 30


def _step(name: str) -> Callable[[Work[Arguments]], Task[Arguments, State[Any]]]:
    def decorate(work: Work[Arguments]) -> Task[Arguments, State[Any]]:
        return Task(
            guarded(work),
            task_run_name=name,
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=0,
        )

    return decorate


@_step("read")
def read(check: JournalCheck) -> State[Any]:
    """Reads the journal and its record, once."""
    log.info("Read the journal.", journal=check.journal, run_id=check.run.header.run_id)
    return Completed()


@_step("validate {stage}")
def validate(check: JournalCheck, stage: str) -> State[Any]:
    """Validates one stage's frame against its schema."""
    violations = pipeline.validate(check.run, stage)
    return verdict_state("error" if violations else "pass", f"Schema violations: {violations:,}.")


@_step("reconcile {family}")
def reconcile(check: JournalCheck, family: str) -> State[Any]:
    """Runs one family of checks."""
    results = pipeline.reconcile(check.run, family)
    outcomes = [
        f"{status.capitalize()}: {', '.join(ids)}."
        for status in ("crashed", "failed", "skipped", "passed")
        if (ids := [result.id for result in results if result.status == status])
    ]
    if all(result.status == "skipped" for result in results):
        return Completed(name="Skipped", message=" ".join(outcomes))
    return verdict_state(pipeline.family_verdict(check.run, family), " ".join(outcomes))


@_step("conclude")
def conclude(check: JournalCheck) -> State[Any]:
    """Folds the findings under their causes, and names and tags the flow run."""
    report, flow_run = check.report, current_flow_run()
    log.info("Checked.", verdict=report.verdict, causes=[each.check for each in causes(report)])
    for finding in causes(report):  # the page that an alert links to opens on the log
        level = logging.ERROR if finding.severity == "error" else logging.WARNING
        get_run_logger().log(level, "%s: %s", finding.check, inert(finding.message))
    tags = [
        shorten(inert(f"{kind}:{uid}"), 120)
        for kind, uids in (("benchmark", report.benchmarks), ("sut", report.suts))
        for uid in uids[:_MOST_TAGS]
    ]
    name = shorten(inert(", ".join(report.suts)), 60)
    name = f"{name} {inert(run_name(check.journal))}".strip()
    with get_client(sync_client=True) as client:
        client.update_flow_run(flow_run.id, name=name, tags=sorted({*flow_run.tags, *tags}))
    return Completed()


@_step("store")
def store(check: JournalCheck) -> State[Any]:
    """Adds the report to the store."""
    address = check.store(current_link())
    log.info("Stored the report.", at=address)
    return Completed(message=address)


@_step("alert")
def alert(check: JournalCheck) -> State[Any]:
    """Sends one message if the findings are news."""
    outcome = check.post_alert(current_link())
    try:
        check.deliver()
    except DeliveryError as error:
        return failed_state(ALERT_NOT_DELIVERED, error)
    return Completed(message=outcome)


@_step("publish")
def publish(check: JournalCheck, address: str | None) -> State[Any]:
    """Publishes the summary and the tables as artifacts."""
    artifacts.publish(check.report, address)
    return Completed()


def await_recording(flow_run_id: UUID | None) -> None:
    """The server records tasks a while after they end, and forgets them if it is stopped first."""
    last = {"flow_run_id": {"any_": [flow_run_id]}, "name": {"any_": [publish.name]}}
    deadline = time.monotonic() + _RECORDING_SECONDS
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            found = client.read_task_runs(task_run_filter=TaskRunFilter.model_validate(last))
            if any(each.end_time for each in found):
                return
            time.sleep(0.1)
