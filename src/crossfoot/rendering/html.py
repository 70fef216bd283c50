"""The report as one HTML file with no script and nothing to fetch, and the templates' filling."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from crossfoot.rendering import facts, layout
from crossfoot.rendering.figures import flows, grid, score_figures
from crossfoot.rendering.layout import ReportPlace, Visit
from crossfoot.rendering.tables import (
    ReportTable,
    audit_tables,
    has_grades,
    offending_table,
    run_tables,
)
from crossfoot.reports import wording
from crossfoot.reports.model import Report, Row, RunReport
from crossfoot.reports.plain import cell, printable, shorten, shortened

LONGEST_TEXT = 4000
MOST_ROWS = 1000  # of one finding. More are for a spreadsheet
_MOST_ROWS_AMONG_RUNS = 100
_WORST_FIRST = ("error", "warning", "pass")


def render(
    report: Report,
    rows: Mapping[str, list[list[Row]]] | None = None,
    site: Visit | None = None,
    place: ReportPlace | None = None,
) -> str:
    """Renders a report. A finding lists its `rows`, which are by run, or else its examples.

    A stored report has `site` and `place`, and its banner says what the board says.
    """
    most = _MOST_ROWS_AMONG_RUNS if report.runs[1:] else MOST_ROWS

    def offending(run: RunReport, at: int) -> ReportTable | None:
        its = (rows or {}).get(run.journal)
        return offending_table(run, run.findings[at], its[at][:most] if its else ())

    return fill(
        "report.html",
        report=Report(runs=sorted(report.runs, key=lambda run: _WORST_FIRST.index(run.verdict))),
        site=site,
        stored=place,
        banner_of=lambda run: (place and place.banner) or facts.banner(run),
        journals=shortened((run.journal for run in report.runs), "/")[1],
        facts=facts,
        has_grades=has_grades,
        offending=offending,
        flows=flows,
        score_figures=score_figures,
        grid=grid,
        run_tables=run_tables,
        audit_tables=audit_tables,
    )


def problem_page(site: Visit, heading: str, text: str) -> str:
    """Renders what stands in for a page that cannot be shown."""
    return fill("problem.html", site=site, heading=heading, text=text)


def fill(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def prepare() -> None:
    """Compiles the templates now, for a caller that has to wait anyway."""
    for name in _environment().list_templates():
        _environment().get_template(name)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("crossfoot.rendering"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["cell"] = cell
    environment.filters["as_typed"] = escape  # a form's own text comes back with its line breaks
    environment.globals |= {"wording": wording, "layout": layout, "site": None, "section": None}
    return environment


def _shown(value: object) -> object:
    """Spells out control characters, since some of them would reorder the text around them."""
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    return printable(shorten(value, LONGEST_TEXT))
