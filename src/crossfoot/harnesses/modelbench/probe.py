"""Tells a sweep how far a run has got, without checking it."""

from collections.abc import Sequence

from crossfoot.engine.harness import Probe
from crossfoot.harnesses.modelbench.journal import scan_journal
from crossfoot.harnesses.modelbench.records import read_records
from crossfoot.schemas.modelbench.run_entries import CACHE_INFO, CLOSED


def probe(journal: str, record_folders: Sequence[str] = ()) -> Probe:
    scan = scan_journal(journal)
    kinds = list(scan.tables["events"].column("kind"))
    # Before 2025 there is no closing entry, and the two about the caches come last.
    closed = not scan.cut and (CLOSED in kinds or kinds.count(CACHE_INFO) >= 2)
    records = read_records(scan, folders=record_folders)
    whole = all(
        found.record and not found.damage and not records.run.is_after(found.other_job_id)
        for found in records.searches
    )
    return Probe(closed, not whole, [journal, *(f.path for f in records.files)], records.folders)
