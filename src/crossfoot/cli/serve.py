"""`crossfoot serve`: checks every run that follows, until it is stopped."""

import os

import click

from crossfoot.cli import options
from crossfoot.errors import UsageError

DEFAULT_PORT = 4200


@click.command()
@click.option("--watch", multiple=True, metavar="DIR", help="Check every run here. Repeatable.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=DEFAULT_PORT,
    show_default=True,
    help="For the local Prefect server.",
)
@click.option("--sweep-only", is_flag=True, help="Leave the deployments to a work pool.")
@options.config
def command(watch: tuple[str, ...], port: int, sweep_only: bool, config: str | None) -> None:
    """Serve the deployments, run the scheduled jobs and sweep the watched folders.

    Starts a Prefect server and UI on 127.0.0.1 unless one is configured.
    """
    if config:  # each flow run is a process of its own, and reads the settings afresh
        os.environ["CROSSFOOT_CONFIG"] = os.path.abspath(config)
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "WARNING")

    from crossfoot.alerts.channels import validate_channels
    from crossfoot.service.failures import only_presentable_errors
    from crossfoot.service.folders import folders_to_sweep
    from crossfoot.service.server import prefect_server
    from crossfoot.settings import load_settings

    settings = load_settings()
    validate_channels(settings)
    folders = folders_to_sweep(settings, watch)
    with only_presentable_errors(), prefect_server(port, with_ui=True) as server:
        if server and sweep_only:
            raise UsageError("--sweep-only needs the work pool's server in PREFECT_API_URL.")
        from crossfoot.deployments.serving import Service  # while the server starts

        Service(settings, folders, sweep_only).run(server, announce=click.echo)
