"""`crossfoot run`: the Prefect flow, once for each run."""

import os
from contextlib import ExitStack

import click

from crossfoot.cli import options
from crossfoot.errors import ExitCode, UsageError


@click.command()
@options.paths
@options.format
@options.tables
@options.record
@options.config
@options.fail_on
@click.pass_context
def command(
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
    # The report and Crossfoot's own log say all that Prefect's console would.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")

    from crossfoot.cli.output import exit_code, show
    from crossfoot.cli.runs import journals_at, no_collection
    from crossfoot.reports.model import Report, unchecked
    from crossfoot.workers import scans

    journals, missing = journals_at(paths)
    # A journal's name holds its start, and each run is compared with those stored before it.
    oldest_first = sorted(journals, key=os.path.basename)
    reports, codes = {}, [missing]

    with ExitStack() as stack:
        # The journals are read, and the server starts, while the imports below go on.
        futures = stack.enter_context(scans(oldest_first))
        with no_collection():
            from crossfoot.service.failures import only_presentable_errors
            from crossfoot.service.server.local import prefect_server

            stack.enter_context(only_presentable_errors())
            server = stack.enter_context(prefect_server())

            from prefect import get_client

            from crossfoot import pipeline
            from crossfoot.alerts.channels import validate_channels
            from crossfoot.alerts.notifier import Notifier
            from crossfoot.flows.local import run_locally
            from crossfoot.rendering import pages
            from crossfoot.rendering.stored_pages import StoredPages
            from crossfoot.service.flow_runs.pruning import prune
            from crossfoot.service.run_check import Request, RunCheck
            from crossfoot.settings import load_settings
            from crossfoot.storage.store import Store

            settings = load_settings(config)
            pipeline.prepare(settings, oldest_first[0])
            pages.prepare()
            validate_channels(settings)

        for journal, scan in zip(oldest_first, futures, strict=True):
            check = RunCheck(Request(journal, settings, record, scan=scan))
            if failure := run_locally(check, server, stack):
                if isinstance(failure, UsageError):  # it would be the same for every journal
                    raise failure
                click.echo(f"crossfoot: {failure}", err=True)
                codes.append(failure.exit_code)
            reports[journal] = check.report or unchecked(journal, str(failure).rstrip("."))
        report = Report(runs=[reports[journal] for journal in journals])
        show(report, format, tables)
        if ExitCode.CROSSFOOT_FAILED not in codes:  # with no sweep, nothing else would do these
            store = Store(settings.reports)
            StoredPages(store).write_recent()
            Notifier(settings, store.files).deliver(at_once=True)
            if server:  # a few more than it added, so that no one command is held up
                prune(get_client(sync_client=True), settings.keep_days, min(2 * len(journals), 200))
    context.exit(max(*codes, exit_code(report, fail_on)))
