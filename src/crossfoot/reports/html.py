"""The report as one HTML file, with no script and nothing to fetch."""

from crossfoot.reports import pages, sheets
from crossfoot.reports.flow_figure import flows
from crossfoot.reports.grid import grid
from crossfoot.reports.model import Report
from crossfoot.reports.plain import shortened
from crossfoot.reports.score_figure import scoreboards


def render(report: Report) -> str:
    figures = {"flows": flows, "scoreboards": scoreboards, "grid": grid}
    journals = shortened((run.journal for run in report.runs), "/")[1]
    return pages.fill("report.html", report=report, journals=journals, sheets=sheets, **figures)
