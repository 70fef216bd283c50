"""Checks a run and stores its report, as the flow does, with no Prefect server."""

from msgspec.structs import replace

from crossfoot import pipeline
from crossfoot.harnesses.discovery import only_journal
from crossfoot.rendering.attachments import attachments
from crossfoot.storage.store import Store


def check_and_store(settings, path, record_seen=False, **fields):
    run = pipeline.read(only_journal(str(path)), settings, record_seen=record_seen)
    report = replace(pipeline.conclude(run), **fields)
    Store(settings.reports).reports.add(report, attachments(run, report), copies=run.copies)
    return report
