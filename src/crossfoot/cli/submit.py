"""`crossfoot submit`: queues checks and returns."""

import click

from crossfoot.cli import options
from crossfoot.cli.serve import DEFAULT_PORT


@click.command()
@options.paths
@click.pass_context
def command(context: click.Context, paths: tuple[str, ...]) -> None:
    """Queue one check for each journal that has not had one.

    Uses the configured Prefect server, else that of `crossfoot serve` on its usual port.
    """
    from crossfoot.cli.runs import journals_at
    from crossfoot.service.failures import only_presentable_errors

    journals, missing = journals_at(paths)

    from prefect import get_client, settings
    from prefect.client.schemas.objects import DeploymentStatus
    from prefect.utilities.urls import url_for

    from crossfoot.service.queueing import check_deployment, submit
    from crossfoot.service.server import HOST

    api_url = settings.get_current_settings().api.url or f"http://{HOST}:{DEFAULT_PORT}/api"
    with (
        only_presentable_errors("Not queued. "),
        settings.temporary_settings({"api.url": api_url}),
        get_client(sync_client=True) as client,
    ):
        for journal in journals:
            [flow_run] = submit(client, [journal])
            click.echo(f"{flow_run.state_name}  {journal}  {url_for(flow_run)}")
        if check_deployment(client).status == DeploymentStatus.NOT_READY:
            click.echo("crossfoot: Queued, but nothing is serving the deployment now.", err=True)
    context.exit(missing)
