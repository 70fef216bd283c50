"""`crossfoot serve`: checks every run that follows, until it is stopped."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING
from urllib.parse import urlencode

import click

from crossfoot.cli import options
from crossfoot.errors import UsageError

if TYPE_CHECKING:
    from crossfoot.settings import Settings


@click.command()
@click.option("--watch", multiple=True, metavar="DIR", help="Check every run here. Repeatable.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help="For the Prefect UI and the reports. Default: 4200, or 4201 beside a configured server.",
)
@click.option("--sweep-only", is_flag=True, help="Leave the deployments to a work pool.")
@options.config
def command(watch: tuple[str, ...], port: int | None, sweep_only: bool, config: str | None) -> None:
    """Serve the deployments and the reports, run the scheduled jobs and sweep the watched folders.

    Starts a Prefect server and UI on 127.0.0.1, with a password, unless one is configured.
    """
    if config:  # each flow run is a process of its own, and reads the settings afresh
        os.environ["CROSSFOOT_CONFIG"] = os.path.abspath(config)
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "WARNING")

    from crossfoot.alerts.channels import validate_channels
    from crossfoot.cli.runs import no_collection
    from crossfoot.service.failures import only_presentable_errors
    from crossfoot.service.sweep.folders import folders_to_sweep
    from crossfoot.settings import load_settings
    from crossfoot.storage.store import Store

    settings = load_settings()
    validate_channels(settings)
    store = Store(settings.reports)
    folders = folders_to_sweep(settings, watch)
    with only_presentable_errors(), ExitStack() as stack:
        with no_collection():
            from crossfoot.service.server.local import DEFAULT_PORT, LocalServer, prefect_server

            own = stack.enter_context(prefect_server("all", DEFAULT_PORT if port is None else port))
            if own and sweep_only:
                raise UsageError("--sweep-only needs the work pool's server in PREFECT_API_URL.")
            pages_port = DEFAULT_PORT + 1 if port is None else port
            server = own or stack.enter_context(LocalServer("pages", pages_port))

            from crossfoot.service.flow_runs.runner import (
                preload,  # the rest, while the server starts
            )

            if not sweep_only:
                preload(["crossfoot.deployments.preloaded"])

            from prefect import get_client

            from crossfoot.catalogue import load_catalogue
            from crossfoot.deployments.catalog import check_deployments, job_deployments
            from crossfoot.service.server.links import announce_pages
            from crossfoot.service.serving import Service

        load_catalogue(settings)  # a mistake in the policy or a plugin shows now, and not at night
        deployments = [] if sweep_only else check_deployments() + job_deployments(settings)
        server.wait()
        client = stack.enter_context(get_client(sync_client=True))
        pages = announce_pages(settings, server.address, server.has_ui)
        service = Service(settings, store, folders, deployments, client)
        lines = _announcement(settings, folders, pages, with_jobs=not sweep_only)
        service.run(server, announce=lambda: click.echo("\n".join(lines)))


def _announcement(
    settings: "Settings", folders: Sequence[str], pages: str, with_jobs: bool
) -> Iterator[str]:
    from prefect.settings import get_current_settings

    from crossfoot.alerts.channels import unsent_note
    from crossfoot.redaction import redact
    from crossfoot.service.server.password import whereabouts

    for folder in folders:
        yield f"Watching {redact(folder)}"
    for name, job in settings.jobs.items() if with_jobs else ():
        yield f"Job {name}: {job.schedule}"
    if note := unsent_note(settings):
        yield note
    yield f"Password: {whereabouts()}"
    yield f"Board and reports: {pages}"
    for name in settings.releases:
        yield f"Release {name}: {pages}?{urlencode({'release': name})}"
    yield f"Prefect UI: {redact(get_current_settings().ui_url or '')}"
