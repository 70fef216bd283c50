"""The files that the flow stores beside a run's report."""

from crossfoot.engine.run import Run
from crossfoot.history.snapshot import encode
from crossfoot.history.stored import SNAPSHOT, is_sound
from crossfoot.rendering import csv, html
from crossfoot.rendering.index import PAGE
from crossfoot.reports.model import Report, RunReport

ROWS = "offending-rows.csv"


def attachments(run: Run, report: RunReport) -> dict[str, bytes]:
    """For `store.reports.add`. A run that no later run will be compared with needs no snapshot."""
    files = {PAGE: html.render(Report(runs=[report])).encode()}
    if report.verdict != "pass":
        files[ROWS] = (csv.header() + csv.offending_rows(run, report)).encode()
    if is_sound(report):
        files[SNAPSHOT] = encode(run[run.checklist.snapshot])
    return files
