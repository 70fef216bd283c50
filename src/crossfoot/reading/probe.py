"""Tells a sweep how far a run has got, without checking it."""

from collections.abc import Sequence
from typing import NamedTuple

from crossfoot.reading.journal import scan_journal
from crossfoot.reading.records import read_records
from crossfoot.schemas.run_entries import CACHE_INFO, CLOSED, FINISHED


class Probe(NamedTuple):
    closed: bool  # nothing more will be written to the journal
    finished: bool
    awaits_record: bool  # the run writes a record, and its own is not there whole


def probe(journal: str, record_folders: Sequence[str] = ()) -> Probe:
    scan = scan_journal(journal)
    kinds = list(scan.tables["events"].column("kind"))
    # Before 2025 there is no closing entry, and the two about the caches come last.
    closed = not scan.cut and (CLOSED in kinds or kinds.count(CACHE_INFO) >= 2)
    searches = read_records(scan, folders=record_folders).searches
    whole = all(found.record and not found.damage and not found.stale_export for found in searches)
    return Probe(closed, FINISHED in kinds, not whole)
