"""The files that are stored beside a run's report."""

from crossfoot.engine.run import Run
from crossfoot.history.snapshot import SNAPSHOT, encode
from crossfoot.rendering import csv, html
from crossfoot.rendering.layout import ReportPlace, Visit
from crossfoot.reports.model import Report, RunReport
from crossfoot.storage.reports import PAGE, ROWS

_ROOT = "../../../"  # the way from a report's page to the store's root


def attachments(run: Run, report: RunReport) -> dict[str, bytes]:
    """Makes the files by name. A failed run has a snapshot too, to tell when another resumes it."""
    files = {}
    if report.verdict != "pass" or any(it.waived or it.held for it in report.findings):
        files[ROWS] = (csv.header() + csv.offending_rows(run, report)).encode()
    files[PAGE] = report_page(report, files.get(ROWS), Visit(_ROOT), ReportPlace()).encode()
    snapshot = run.get(run.harness.snapshot, None)
    if snapshot and snapshot.suts:
        files[SNAPSHOT] = encode(snapshot)
    return files


def report_page(run: RunReport, rows: bytes | None, visit: Visit, place: ReportPlace) -> str:
    """Renders the page of a stored report. `rows` is its CSV file, if it has one."""
    listed = csv.rows_by_finding((rows or b"").decode(errors="replace"), run, html.MOST_ROWS)
    place = place._replace(download=ROWS if rows else None)
    return html.render(Report(runs=[run]), {run.journal: listed}, visit, place)
