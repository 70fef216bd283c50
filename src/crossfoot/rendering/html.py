"""The report as one HTML file, with no script and nothing to fetch."""

from collections.abc import Mapping
from typing import NamedTuple

from crossfoot.rendering import facts, pages
from crossfoot.rendering.flow_figure import flows
from crossfoot.rendering.grid import grid
from crossfoot.rendering.run_tables import run_tables
from crossfoot.rendering.score_figure import score_figures
from crossfoot.rendering.tables import Table, audit_tables, offending_table
from crossfoot.reports.model import Report, Row, RunReport
from crossfoot.reports.plain import shortened

MOST_ROWS = 1000  # of one finding. More are for a spreadsheet
_MOST_ROWS_AMONG_RUNS = 100
_WORST_FIRST = ("error", "warning", "pass")


class Link(NamedTuple):
    href: str
    text: str = ""


class Links(NamedTuple):
    """From a stored page. Each is relative."""

    all_runs: Link | None = None
    before: Link | None = None
    after: Link | None = None
    rows: Link | None = None


def render(
    report: Report, rows: Mapping[str, list[list[Row]]] | None = None, links: Links | None = None
) -> str:
    """`rows` are each journal's `csv.rows_by_finding`. Without them, a finding has its examples."""
    most = _MOST_ROWS_AMONG_RUNS if report.runs[1:] else MOST_ROWS

    def offending(run: RunReport, at: int) -> Table | None:
        its = (rows or {}).get(run.journal)
        return offending_table(run, run.findings[at], its[at][:most] if its else ())

    return pages.fill(
        "report.html",
        report=Report(runs=sorted(report.runs, key=lambda run: _WORST_FIRST.index(run.verdict))),
        nav=links or Links(),
        journals=shortened((run.journal for run in report.runs), "/")[1],
        facts=facts,
        offending=offending,
        flows=flows,
        score_figures=score_figures,
        grid=grid,
        run_tables=run_tables,
        audit_tables=audit_tables,
    )
