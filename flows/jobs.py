"""The flow that runs a benchmark job and queues a check of what it wrote."""

from pathlib import Path
from typing import Any

from prefect import flow, get_client
from prefect.client.schemas.objects import State
from prefect.states import Completed

from crossfoot.alerts.channels import DeliveryError
from crossfoot.alerts.compose import about_job
from crossfoot.alerts.outbox import Outbox
from crossfoot.errors import CrossfootError, UsageError
from crossfoot.logs import log
from crossfoot.service import run_log
from crossfoot.service.commands import run_command
from crossfoot.service.current import current_flow_run, current_link, flow_settings
from crossfoot.service.folders import revisions_in
from crossfoot.service.locks import lock
from crossfoot.service.queueing import JOB_FLOW, submit
from crossfoot.service.states import failed_state, guarded
from crossfoot.storage.files import Files

run_log.connect()


@flow(name=JOB_FLOW, flow_run_name="job {job}", persist_result=False, retries=0)
@guarded
def run_job(job: str) -> State[Any]:
    """Runs a benchmark job, then queues a check of its new journal, however it exited.

    Args:
        job: The name of a job in crossfoot.toml, which alone holds the commands.
    """
    settings = flow_settings()
    if job not in settings.jobs:
        raise UsageError(f"The settings have no job {job!r}.")
    definition, flow_run = settings.jobs[job], current_flow_run()
    attempt = f"{flow_run.id}-{flow_run.run_count}"
    logs = Path(definition.working_directory, ".crossfoot", "logs")

    # Two runs at once would overwrite each other's record. A Prefect concurrency limit would do,
    # but it ends the flow run, and so the benchmark, when a restart of the server loses its lease.
    with lock(logs / f"{job}.lock") as is_alone:
        if not is_alone:
            return Completed(name="Skipped", message="The job is still running.")
        before = revisions_in(definition.run_directory)
        log.info("Starting the job.", job=job)
        succeeded, outcome = run_command(definition, logs / f"{job}-{attempt}.log")
        new = [each.journal for each in revisions_in(definition.run_directory) - before]

    if not new:
        alert = about_job(job, attempt, outcome, current_link())
        outbox = Outbox(settings, Files(settings.reports))
        outbox.post(alert)
        try:
            outbox.deliver(alert.subject)
        except DeliveryError as error:
            outcome += f" {error}"
        return failed_state("NoJournal", CrossfootError(outcome))
    with get_client(sync_client=True) as client:
        checks = ", ".join(flow_run.name for flow_run in submit(client, new))
    outcome += f" Queued a check of {checks}."
    if succeeded:
        return Completed(name="CheckQueued", message=outcome)
    return failed_state("CommandFailed", CrossfootError(outcome))
