"""The flow that runs a benchmark job and queues a check of what it wrote."""

from typing import Any

from prefect import flow, get_client
from prefect.artifacts import create_link_artifact
from prefect.client.schemas.objects import State
from prefect.states import Completed
from prefect.utilities.urls import url_for

from crossfoot.errors import CrossfootError, UsageError
from crossfoot.logs import log
from crossfoot.rendering.markdown import escaped
from crossfoot.reports.plain import printable
from crossfoot.service.failures import presentable
from crossfoot.service.flow_runs import run_log
from crossfoot.service.flow_runs.current import (
    current_flow_run,
    current_link,
    flow_settings,
    is_attended,
)
from crossfoot.service.flow_runs.queueing import JOB_FLOW
from crossfoot.service.flow_runs.states import BAD_REQUEST, CHECKER_FAILED, failed_state, guarded
from crossfoot.service.jobs.records import JobAttempt
from crossfoot.service.jobs.runner import JobRunner
from crossfoot.service.locks import lock

run_log.connect()


@flow(name=JOB_FLOW, flow_run_name="job {job}", persist_result=False, retries=0)
@guarded
def run_job(job: str, suts: list[str] = [], resume: bool = False) -> State[Any]:  # noqa: B006
    """Runs a benchmark job, then queues a check of each new run, however its command exited.

    Args:
        job: The name of a job in crossfoot.toml, which alone holds the commands.
        suts: The models to run, from the job's own. Leave it empty for all of them.
        resume: Run each model again in the folder of its last attempt, so that only the lost
            items are fetched. With no models chosen, it takes those that failed.
    """
    settings = flow_settings()
    with get_client(sync_client=True) as client:
        try:
            runner = JobRunner(job, settings, client)
            chosen = runner.choose(suts, resume)
        except UsageError as error:
            return failed_state(BAD_REQUEST if is_attended() else CHECKER_FAILED, error)
        # Two runs at once could share a folder. A Prefect concurrency limit would do, but it ends
        # the flow run, and so the benchmark, when a restart of the server loses its lease.
        with lock(runner.logs / f"{job}.lock") as is_alone:
            if not is_alone:
                return Completed(name="Skipped", message="The job is still running.")
            progress = runner.begin(chosen, current_flow_run(), current_link())
            for sut in chosen:
                _link_to_checks(runner.attempt(progress, sut, resume))
    return _final_state(progress.attempts)


def _link_to_checks(attempt: JobAttempt) -> None:
    text = f"The check of {printable(attempt.run.sut or 'the run')}"
    try:
        for check in attempt.checks:
            if link := url_for("flow-run", obj_id=check):
                log.info(f"{text}: {link}")  # the flow run's page opens on its log
                create_link_artifact(link, escaped(text), description=escaped(text))
    except Exception as error:  # the other models still run
        log.warning("The link to a check was not stored.", reason=str(presentable(error)))


def _final_state(attempts: list[JobAttempt]) -> State[Any]:
    message = " ".join(
        f"{f'For {each.run.sut}, the' if each.run.sut else 'The'} command {each.run.ending}"
        f"{'' if each.journals else ', and left no run'}. Its output is in {each.run.log}."
        for each in attempts
    )
    if not all(each.journals for each in attempts):
        return failed_state("NoJournal", CrossfootError(message))
    if not all(each.run.succeeded for each in attempts):
        return failed_state("CommandFailed", CrossfootError(message))
    return Completed(name="CheckQueued", message=message)
