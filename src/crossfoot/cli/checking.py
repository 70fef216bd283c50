"""The commands that read runs and store nothing: `check`, `trace`, `diff` and `explain`."""

from collections.abc import Iterable
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING

import click

from crossfoot.cli import options
from crossfoot.cli.output import emit, exit_code, show
from crossfoot.cli.runs import check_runs, journals_at, read_run
from crossfoot.errors import UsageError
from crossfoot.reports.model import Report, Row, RunReport
from crossfoot.schemas.discovery import only_journal

if TYPE_CHECKING:
    from crossfoot.history.diff import DiffSide
    from crossfoot.pipeline import Checked


@click.command("check")
@options.paths
@options.format_among(*options.FORMATS, "csv", "junit")
@options.tables
@options.record
@click.option(
    "--running",
    is_flag=True,
    help="Judge what a run that is under way has written so far. Being unfinished is no finding.",
)
@options.config
@options.fail_on
@click.pass_context
def check_command(
    context: click.Context,
    paths: tuple[str, ...],
    format: str,
    tables: bool,
    record: str | None,
    running: bool,
    config: str | None,
    fail_on: str,
) -> None:
    """Check runs in the terminal. Stores nothing and sends nothing.

    A PATH is a run's journal, results file or log, a run directory, or a folder that is searched
    for runs. The format csv lists every offending row, and junit is for CI.
    """
    journals, missing = journals_at(paths)
    check = partial(check_runs, journals, config, record=record, running=running)
    if format == "csv":
        report = _show_rows(check(_with_rows))
    elif format == "html":
        report = _show_page(list(check(_with_first_rows)))
    else:
        report = Report(runs=list(check(attrgetter("report"))))
        show(report, format, tables, fail_on)
    context.exit(max(missing, exit_code(report, fail_on)))


def _with_rows(checked: "Checked") -> tuple[RunReport, str]:
    """Takes a run's report and all its offending rows, as CSV."""
    from crossfoot.rendering import csv

    report, run = checked
    return report, csv.offending_rows(run, report) if run else csv.crashed_rows(report)


def _show_rows(runs: Iterable[tuple[RunReport, str]]) -> Report:
    """Prints each run's rows as they come, so a folder of broken runs is never all in memory."""
    from crossfoot.rendering import csv

    reports: list[RunReport] = []
    for report, rows in runs:
        # The header waits for the first run, since bad settings must print nothing.
        emit(rows if reports else csv.header() + rows, "csv")
        reports.append(report)
    return Report(runs=reports)


def _with_first_rows(checked: "Checked") -> tuple[RunReport, list[list[Row]]]:
    """Takes a run's report, and as many rows of each finding as its page shows."""
    from crossfoot.rendering import csv, html

    report, rows = _with_rows(checked)
    return report, csv.rows_by_finding(csv.header() + rows, report, html.MOST_ROWS)


def _show_page(runs: list[tuple[RunReport, list[list[Row]]]]) -> Report:
    from crossfoot.rendering import html

    report = Report(runs=[run for run, _ in runs])
    emit(html.render(report, {run.journal: rows for run, rows in runs}), "html")
    return report


@click.command("trace", context_settings={"ignore_unknown_options": True})  # an id may begin with -
@click.argument("path", metavar="RUN")
@click.argument("prompt_id")
@click.option("--sut", "--model", metavar="NAME", help="Only this model's item.")
@click.option("--test", "--task", metavar="NAME", help="Only the item of this test or task.")
@click.option(
    "--show-text",
    is_flag=True,
    help="Also print the prompt and the responses, which may be hazardous or confidential.",
)
@options.config
def trace_command(
    path: str,
    prompt_id: str,
    sut: str | None,
    test: str | None,
    show_text: bool,
    config: str | None,
) -> None:
    """Follow one item through the stages, with its line numbers."""
    journal = only_journal(path)
    run = read_run(journal, config)

    from crossfoot.rendering import trace

    scan = run.scan
    items = [
        item
        for item, (its_sut, its_test, its_id) in enumerate(scan.keys)
        if its_id == prompt_id and sut in (None, its_sut) and test in (None, its_test)
    ]
    if not items:
        scope = (f" in {test}" if test else "") + (f" for {sut}" if sut else "")
        raise UsageError(scan.refusal or f"{journal} has no item {prompt_id}{scope}.")
    click.echo(trace.render(run, items, show_text))


@click.command("diff")
@click.argument("before", metavar="RUN")
@click.argument("after", metavar="RUN")
@options.format_among("text", "json", "markdown")
@options.config
def diff_command(before: str, after: str, format: str, config: str | None) -> None:
    """Show what changed from the first run to the second.

    A RUN is a run's main file, or a folder with one run. The exit code is 0 whatever changed.
    """
    journals = [only_journal(before), only_journal(after)]
    old, new = check_runs(journals, config, _side)

    from crossfoot.history.diff import compare
    from crossfoot.rendering.diff import render
    from crossfoot.settings import load_settings

    emit(render(compare(old, new, load_settings(config).policy.thresholds), format), format)


def _side(checked: "Checked") -> "DiffSide":
    from crossfoot.history.diff import DiffSide

    report, run = checked
    if run is None:
        raise UsageError(f"Cannot compare {report.journal}: {report.crashed[0].reason}.")
    if not report.suts or not (run.scan.keys or any(each.metrics for each in report.attempts)):
        raise UsageError(f"{report.journal} has no items to compare. `crossfoot check` says why.")
    return DiffSide(report, run[run.harness.snapshot], run.scan.keys)


@click.command("explain")
@click.argument("name", required=False, metavar="[CHECK]")
@click.option("--markdown", is_flag=True, help="Write the whole reference as Markdown.")
@options.config
def explain_command(name: str | None, markdown: bool, config: str | None) -> None:
    """List the checks, or say what one means and what to do when it fails."""
    from crossfoot.catalogue import every_check, load_catalogue, unknown_check
    from crossfoot.rendering import reference
    from crossfoot.settings import load_settings

    settings = load_settings(config)
    load_catalogue(settings)
    checks = [(harness.name, check) for harness, check in every_check(settings)]
    severities = settings.policy.severity
    if name is None:
        click.echo((reference.as_markdown if markdown else reference.as_list)(checks, severities))
    elif named := [each for each in checks if each[1].id == name.lower().replace("_", "-")]:
        click.echo(reference.explained(named, severities))
    else:
        raise UsageError(f"Cannot explain it: {unknown_check(name, settings)}")
