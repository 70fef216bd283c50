"""The deployments of `crossfoot serve`. prefect.yaml declares the same for a work pool."""

from typing import Any

import crossfoot.service  # noqa: F401  (turns Prefect's telemetry off before anything imports it)

# isort: split
from prefect import Flow
from prefect.deployments.runner import RunnerDeployment
from prefect.events import DeploymentEventTrigger
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from crossfoot.errors import UsageError
from crossfoot.flows.accepting import accept_run
from crossfoot.flows.checking import check_run
from crossfoot.flows.fan_out import queue_checks
from crossfoot.flows.jobs import run_job
from crossfoot.settings import Job, Settings

RUN_FINISHED = "modelbench.run.finished"


def all_deployments(settings: Settings) -> list[RunnerDeployment]:
    return check_deployments() + job_deployments(settings)


def check_deployments() -> list[RunnerDeployment]:
    # The event goes to queue-checks, so that it shares one flow run with any other trigger.
    trigger = DeploymentEventTrigger(
        name="Check a finished modelbench run",
        expect={RUN_FINISHED},
        parameters={"path": "{{ event.payload.path }}"},
    )
    return [
        _deployment(check_run, check_run.name),
        _deployment(queue_checks, queue_checks.name, triggers=[trigger]),
        _deployment(accept_run, accept_run.name),
    ]


def job_deployments(settings: Settings) -> list[RunnerDeployment]:
    return [_job_deployment(name, job) for name, job in settings.jobs.items()]


def _job_deployment(name: str, job: Job) -> RunnerDeployment:
    try:
        schedules = [Cron(job.cron, timezone=job.timezone)] if job.cron else []
        return _deployment(run_job, name, parameters={"job": name}, schedules=schedules)
    except ValueError:
        raise UsageError(f"Bad settings: jobs.{name} has a wrong cron or timezone.") from None


def _deployment(flow: Flow[..., Any], name: str, **options: Any) -> RunnerDeployment:
    summary = (flow.description or "").partition("Args:")[0].strip()
    return RunnerDeployment.from_flow(
        flow, name, description=summary, entrypoint_type=EntrypointType.MODULE_PATH, **options
    )
