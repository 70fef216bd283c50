"""The flow that runs a benchmark job and queues a check of what it wrote."""

from typing import Any

from prefect import flow, get_client
from prefect.client.schemas.objects import State
from prefect.settings import temporary_settings

from crossfoot.errors import UsageError
from crossfoot.flows.flow_run import (
    current_flow_run,
    failed_state,
    flow_settings,
    guarded,
    is_attended,
)
from crossfoot.service.jobs.runner import JobRunner
from crossfoot.service.queueing import BAD_REQUEST, CHECKER_FAILED, JOB_FLOW

_ANSWER_SECONDS = 15


@flow(name=JOB_FLOW, flow_run_name="job {job}", persist_result=False, retries=0)
@guarded
def run_job(job: str, suts: list[str] = [], resume: bool = False) -> State[Any]:  # noqa: B006
    """Runs a benchmark job, then queues a check of each new run, however its command exited.

    Args:
        job: The name of a job in crossfoot.toml, which alone holds the commands.
        suts: The models to run, from the job's own. Leave it empty for all of them.
        resume: Run each model again in the folder of its last attempt, where its harness may keep
            what it has fetched. With no models chosen, it takes those that failed or were not run.
    """
    settings = flow_settings()
    # A server that fails must not hold up a stop. The monitor does later what is left undone.
    with (
        temporary_settings({"client.max_retries": 0}),
        get_client({"timeout": _ANSWER_SECONDS}, sync_client=True) as client,
    ):
        try:
            return JobRunner(job, settings, client, current_flow_run()).run(suts, resume)
        except UsageError as error:
            return failed_state(BAD_REQUEST if is_attended() else CHECKER_FAILED, error)
