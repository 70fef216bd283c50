"""The report as one HTML file, with no script and nothing to fetch."""

from crossfoot.rendering import pages, tables
from crossfoot.rendering.flow_figure import flows
from crossfoot.rendering.grid import grid
from crossfoot.rendering.score_figure import score_figures
from crossfoot.reports.model import Report
from crossfoot.reports.plain import shortened


def render(report: Report) -> str:
    figures = {"flows": flows, "score_figures": score_figures, "grid": grid}
    journals = shortened((run.journal for run in report.runs), "/")[1]
    return pages.fill("report.html", report=report, journals=journals, tables=tables, **figures)
