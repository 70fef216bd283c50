"""Checks a run, stores its report and queues its alerts, as the flow does, with no Prefect."""

from msgspec.structs import replace

from crossfoot import pipeline, recording
from crossfoot.reports.context import Links
from crossfoot.schemas.discovery import only_journal, scan_run
from crossfoot.storage.store import Store


def check_and_store(settings, path, job=None, **fields):
    """`fields` replace those of the report before it is stored."""
    store, journal = Store(settings.reports), only_journal(str(path))
    scan = scan_run(journal)
    run = pipeline.read(journal, recording.inputs_for(store, settings, scan, job=job), scan)
    report = replace(pipeline.evaluate(run), **fields)
    entry = recording.store_report(store, run, report)
    recording.queue_alerts(store, settings, entry, Links(), job=job)
    return report
