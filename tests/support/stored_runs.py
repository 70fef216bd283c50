"""Checks a run, stores its report and queues its alerts, as the flow does, with no Prefect."""

from pathlib import Path

from msgspec.structs import replace

from crossfoot import pipeline, recording
from crossfoot.reports.context import Links
from crossfoot.schemas.discovery import only_journal, scan_run
from crossfoot.storage.store import Store

_SILENT = {}  # the examinations that found nothing, by all that they depend on


def check_and_store(settings, path, job=None, **fields):
    """`fields` replace those of the report before it is stored."""
    store, journal = Store(settings.reports), only_journal(str(path))
    scan = scan_run(journal)
    run = pipeline.read(journal, recording.inputs_for(store, settings, scan, job=job), scan)
    report = replace(evaluate(run), **fields)
    entry = recording.store_report(store, run, report)
    recording.queue_alerts(store, settings, entry, Links(), job=job)
    return report


def evaluate(run):
    """Does what `pipeline.evaluate` does, but repeats no check that found nothing in these files.

    Stories check the same run again and again. Whatever looks at the store or the clock is run.
    """
    files = [(Path(each.path).parts[-2:], each.sha256) for each in run.files]
    silent = _SILENT.setdefault(
        repr((files, run.policy, run.inputs.job, run.inputs.record_seen)), {}
    )
    checks = run.catalogue.checks.values()
    run.examinations |= {each.id: silent[each] for each in checks if each in silent}
    report = pipeline.evaluate(run)
    changing = _changing(run.catalogue.views)
    for each in run.examinations.values():
        is_silent = each.status != "crashed" and not each.evidence.offences
        if is_silent and changing.isdisjoint(each.check.needs):
            silent[each.check] = each
    return report


def _changing(views):
    """Names all that is derived from the earlier runs or from the time."""
    names = {"history", "now"}
    while more := {name for name, it in views.items() if not names.isdisjoint(it.needs)} - names:
        names |= more
    return names
