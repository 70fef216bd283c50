"""`crossfoot run`: the Prefect flow, once for each journal."""

import os
import time
from contextlib import ExitStack
from typing import TYPE_CHECKING

import click

from crossfoot.cli import options
from crossfoot.errors import CrossfootError, ExitCode, UsageError

if TYPE_CHECKING:
    from crossfoot.flows.journal_check import JournalCheck
    from crossfoot.service.server import LocalServer


@click.command()
@options.paths
@options.format
@options.record
@options.config
@options.fail_on
@click.pass_context
def command(
    context: click.Context,
    paths: tuple[str, ...],
    format: str,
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
    report, codes, began = Report(runs=[]), [missing], time.time()

    with ExitStack() as stack:
        # The journals are read, and the server starts, while the imports below go on.
        futures = stack.enter_context(scans(oldest_first))
        with no_collection():
            from crossfoot.service.failures import only_presentable_errors
            from crossfoot.service.server import prefect_server

            stack.enter_context(only_presentable_errors())
            server = stack.enter_context(prefect_server())

            from crossfoot import pipeline
            from crossfoot.alerts.channels import validate_channels
            from crossfoot.alerts.outbox import Outbox
            from crossfoot.flows.journal_check import HeadStart, JournalCheck
            from crossfoot.settings import load_settings
            from crossfoot.storage.files import Files

            settings = load_settings(config)
            pipeline.prepare(settings, oldest_first[0])
            validate_channels(settings)

        is_shown = False
        for journal, scan in zip(oldest_first, futures, strict=True):
            check = JournalCheck(
                journal, settings, record=record, head_start=HeadStart(began, scan)
            )
            if server and server.is_starting and check.try_report() and len(journals) == 1:
                show(Report(runs=[check.report]), format)
                is_shown = True
            if failure := _run_flow(check, record, server):
                if isinstance(failure, UsageError):  # it would be the same for every journal
                    raise failure
                click.echo(f"crossfoot: {failure}", err=True)
                codes.append(failure.exit_code)
            report.runs.append(check.try_report() or unchecked(journal, str(failure).rstrip(".")))
        places = {journal: place for place, journal in enumerate(journals)}
        report.runs.sort(key=lambda run: places[run.journal])
        if not is_shown:
            show(report, format)
        if ExitCode.CROSSFOOT_FAILED not in codes:  # with no sweep, nothing else would send these
            Outbox(settings, Files(settings.reports)).deliver()
    context.exit(max(*codes, exit_code(report, fail_on)))


def _run_flow(
    check: "JournalCheck", record: str | None, server: "LocalServer | None"
) -> CrossfootError | None:
    """Returns what went wrong on Crossfoot's side, if anything."""
    from crossfoot.flows.checking import check_run, prepared_check
    from crossfoot.flows.tasks import await_recording
    from crossfoot.service.failures import presentable
    from crossfoot.service.states import VERDICT_NAMES
    from crossfoot.storage.names import absolute

    token = prepared_check.set(check)
    try:
        if server:
            server.wait()
        state = check_run(absolute(check.journal), record or "", return_state=True)
        if server and state.name in VERDICT_NAMES.values():
            await_recording(state.state_details.flow_run_id)
    except Exception as error:  # Prefect is out of reach, and the run is checked all the same
        failure = presentable(error)
        check.tell_of_failure(failure, link=None)
        return failure
    finally:
        prepared_check.reset(token)
    outcome = state.result(raise_on_failure=False)
    if isinstance(outcome, Exception) and state.name not in VERDICT_NAMES.values():
        return presentable(outcome)
    return None
