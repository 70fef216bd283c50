"""`crossfoot check`."""

from typing import TYPE_CHECKING

import click

from crossfoot.cli import options

if TYPE_CHECKING:
    from crossfoot.checks.engine.run import Run
    from crossfoot.reports.model import RunReport


@click.command("check")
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
    """Check runs in the terminal. Stores nothing and sends nothing.

    A PATH is a journal, a run directory, or a folder that is searched for runs.
    """
    from crossfoot.cli.output import exit_code, show
    from crossfoot.cli.runs import each_run, journals_at
    from crossfoot.reports.model import Report, unchecked

    journals, missing = journals_at(paths)
    report = Report(runs=list(each_run(_conclude, unchecked, journals, config, record)))
    show(report, format)
    context.exit(max(missing, exit_code(report, fail_on)))


def _conclude(run: "Run") -> "RunReport":
    from crossfoot import pipeline

    return pipeline.conclude(run)
