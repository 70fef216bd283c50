"""The commands that use Prefect or send alerts: `run`, `serve`, `submit` and `test-alert`."""

import os
from contextlib import suppress
from urllib.parse import urlencode

import click

from crossfoot.cli import options
from crossfoot.cli.output import exit_code, show
from crossfoot.cli.runs import journals_at
from crossfoot.errors import CrossfootError, ExitCode, UsageError
from crossfoot.redaction import redact
from crossfoot.reports.model import Report


@click.command("run")
@options.paths
@options.format
@options.tables
@options.record
@options.config
@options.fail_on
@click.pass_context
def run_command(
    context: click.Context,
    paths: tuple[str, ...],
    format: str,
    tables: bool,
    record: str | None,
    config: str | None,
    fail_on: str,
) -> None:
    """Check runs through Prefect: store the report, publish artifacts and send alerts.

    Uses the configured Prefect server, or else starts one for the duration.
    """
    if config:  # the flow reads the settings for itself
        os.environ["CROSSFOOT_CONFIG"] = os.path.abspath(config)
    # The report and Crossfoot's own log say all that Prefect's console would.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")

    from crossfoot.service.local_server import own_server

    journals, missing = journals_at(paths)
    if not os.environ.get("PREFECT_API_URL"):  # it stays unused if a profile names a server
        own_server("api", 0)

    from crossfoot.alerts.channels import validate_channels
    from crossfoot.service.connection import only_presentable_errors, prefect_server
    from crossfoot.settings import load_settings

    # Bad settings end the command here, before the server has begun to make its database.
    settings = load_settings()
    validate_channels(settings)
    with only_presentable_errors(), prefect_server() as server:
        # The server starts while these are imported, and while the templates are compiled.
        from prefect import get_client
        from prefect.context import SyncClientContext

        from crossfoot.alerts.notifier import Notifier
        from crossfoot.flows.checking import call_check_run
        from crossfoot.releases.pages import refresh_pages
        from crossfoot.rendering import html
        from crossfoot.service.supervisor import mark_delivered, prune
        from crossfoot.storage.store import Store

        if server:
            html.prepare()
            with suppress(CrossfootError, RuntimeError):  # each check reports a server that is down
                server.wait()
                context.with_resource(SyncClientContext.get_or_create())  # one for all the checks
        reports, codes = {}, [missing]
        # A journal's name holds its start, and each run is compared with those stored before it.
        for journal in sorted(journals, key=os.path.basename):
            reports[journal], failure = call_check_run(journal, record, server)
            if failure:
                click.echo(f"crossfoot: {failure}", err=True)
                codes.append(failure.exit_code)
        report = Report(runs=[reports[journal] for journal in journals])
        show(report, format, tables)
        refresh_pages(settings)
        if ExitCode.CROSSFOOT_FAILED not in codes:  # with no `serve`, nothing else would do these
            store = Store(settings.reports)
            Notifier(settings, store.files).deliver(at_once=True)
            with get_client(sync_client=True) as client:
                mark_delivered(client, settings, store.files)
                if server:  # a few more than it added, so that no one command is held up
                    prune(client, settings.keep_days, min(2 * len(journals), 200))
    context.exit(max(*codes, exit_code(report, fail_on)))


@click.command("serve")
@click.option("--watch", multiple=True, metavar="DIR", help="Check every run here. Repeatable.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    help="For the Prefect UI and the reports. Default: 4200, or 4201 beside a configured server.",
)
@click.option("--sweep-only", is_flag=True, help="Leave the deployments to a work pool.")
@options.config
def serve_command(
    watch: tuple[str, ...], port: int | None, sweep_only: bool, config: str | None
) -> None:
    """Serve the deployments and the reports, run the scheduled jobs and sweep the watched folders.

    Starts a Prefect server and UI on 127.0.0.1, with a password, unless one is configured.
    """
    if config:  # each flow run is a process of its own, and reads the settings afresh
        os.environ["CROSSFOOT_CONFIG"] = os.path.abspath(config)
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "WARNING")

    from crossfoot.alerts.channels import unsent_note, validate_channels
    from crossfoot.service import connection
    from crossfoot.service.local_server import DEFAULT_PORT, LocalServer
    from crossfoot.service.locks import only_serve
    from crossfoot.service.sweep import folders_to_sweep
    from crossfoot.service.watched_folder import require_folder
    from crossfoot.settings import load_settings
    from crossfoot.storage.store import Store

    settings = load_settings()
    validate_channels(settings)
    store = Store(settings.reports)
    folders = folders_to_sweep(settings, watch)
    for folder in folders:
        require_folder(folder)
    ui_port = DEFAULT_PORT if port is None else port
    with (
        connection.only_presentable_errors(),
        only_serve(store.files) as renew_lock,
        connection.prefect_server("all", ui_port) as own,
    ):
        if own and sweep_only:
            raise UsageError("--sweep-only needs the work pool's server in PREFECT_API_URL.")
        server = own or LocalServer("pages", ui_port + 1 if port is None else port)
        server.open(connection.password())

        # The server starts while these are imported.
        from prefect import get_client
        from prefect.settings import get_current_settings

        from crossfoot.catalogue import load_catalogue
        from crossfoot.deployments import all_deployments
        from crossfoot.service.serving import Service
        from crossfoot.service.site import PAGES_PATH

        load_catalogue(settings)  # a mistake in the policy or a plugin shows now, and not at night
        server.wait()
        # A proxy in front of our own Prefect UI is in front of the pages too.
        ui_url = get_current_settings().ui_url or ""
        origin = ui_url.rstrip("/").removesuffix("/v2") if own else server.address
        pages = f"{(settings.reports_url or origin + PAGES_PATH).rstrip('/')}/"
        connection.announce_pages(pages, store.files)

        lines = [f"Watching {redact(folder)}" for folder in folders]
        if not sweep_only:
            lines += [f"Job {name}: {job.schedule}" for name, job in settings.jobs.items()]
        if note := unsent_note(settings):
            lines.append(note)
        lines.append(f"Password: {connection.password_source()}")
        lines.append(f"Board and reports: {pages}")
        for name in settings.releases:
            lines.append(f"Release {name}: {pages}?{urlencode({'release': name})}")
        lines.append(f"Prefect UI: {redact(ui_url)}")
        with get_client(sync_client=True) as client:
            service = Service(
                settings, store, watch, None if sweep_only else all_deployments, client
            )
            service.run(server, lambda: click.echo("\n".join(lines)), renew_lock)


@click.command("submit")
@options.paths
@options.config
@click.pass_context
def submit_command(context: click.Context, paths: tuple[str, ...], config: str | None) -> None:
    """Queue one check for each run that has not had one as it is now.

    Uses the configured Prefect server, else that of `crossfoot serve` on its usual port.
    """
    from crossfoot.settings import load_settings

    journals, code = journals_at(paths)
    settings = load_settings(config)

    from prefect import get_client
    from prefect.client.schemas.objects import DeploymentStatus
    from prefect.utilities.urls import url_for

    from crossfoot.service.connection import only_presentable_errors, running_server
    from crossfoot.service.queueing import Unreadable, check_deployment, submit

    with (
        only_presentable_errors("Not queued. "),
        running_server(),
        get_client(sync_client=True) as client,
    ):
        for journal in journals:
            try:
                flow_run = submit(client, journal, settings)
                click.echo(f"{flow_run.state_name}  {redact(journal)}  {url_for(flow_run)}")
            except Unreadable as error:
                click.echo(f"crossfoot: Not queued. {error}", err=True)
                code = error.exit_code
        if check_deployment(client).status == DeploymentStatus.NOT_READY:
            click.echo("crossfoot: Queued, but nothing is serving the deployment now.", err=True)
    context.exit(code)


@click.command("test-alert")
@options.config
def test_alert_command(config: str | None) -> None:
    """Send a test message to every error URL and every warning URL."""
    from crossfoot.alerts import service_messages
    from crossfoot.alerts.channels import channels_for, send, unsent_note, validate_channels
    from crossfoot.settings import load_settings

    settings = load_settings(config)
    if not settings.error_urls and not settings.warning_urls:
        raise UsageError("No alert URL is set. Set CROSSFOOT_ERROR_URLS or CROSSFOOT_WARNING_URLS.")
    validate_channels(settings)
    failures = []
    for audience in "error", "warning":
        for channel in channels_for(audience, settings):
            sent = send(channel, service_messages.test(audience))
            if sent.failure:
                failures.append(sent.failure)
            else:
                click.echo(f"Sent a test {audience} to {channel.label}.")
    if note := unsent_note(settings):
        click.echo(note)
    if failures:
        raise CrossfootError(f"Not delivered: {'; '.join(dict.fromkeys(failures))}.")
