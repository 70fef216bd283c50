"""The files that the flow stores beside a run's report."""

from crossfoot.engine.run import Run
from crossfoot.history.snapshot import encode
from crossfoot.history.stored import SNAPSHOT, is_sound
from crossfoot.rendering import csv
from crossfoot.rendering.index import PAGE
from crossfoot.rendering.stored_pages import ROWS, run_page
from crossfoot.reports.model import RunReport


def attachments(run: Run, report: RunReport) -> dict[str, bytes]:
    """For `store.reports.add`. A run that no later run will be compared with needs no snapshot."""
    files = {}
    if report.verdict != "pass" or any(finding.waived for finding in report.findings):
        files[ROWS] = (csv.header() + csv.offending_rows(run, report)).encode()
    files[PAGE] = run_page(report, files.get(ROWS)).encode()
    if is_sound(report):
        files[SNAPSHOT] = encode(run[run.checklist.snapshot])
    return files
