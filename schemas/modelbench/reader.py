"""Finds and reads a modelbench run: a journal, with a record and annotations for each benchmark."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from crossfoot.schemas.modelbench.journal import scan_journal
from crossfoot.schemas.modelbench.records import read_records
from crossfoot.schemas.modelbench.run_entries import CACHE_INFO, CLOSED
from crossfoot.schemas.reader import Probe, Reader, Scan, Watch, Words

_ENTRY = re.compile(
    rb'"message": ?"(starting (journal|run|calibration run)|queuing item|test info|item finished)"'
)


class ModelbenchReader(Reader):
    name = "modelbench"
    words = Words("journal", model="SUT", task="test", judge="annotator", prompts="prompt file")
    tables = ("sut", "annotator", "hazard", "benchmark", "consistency", "voter")
    file_names = re.compile(r".*\.jsonl(\.zst|\.zstd|\.gz)?|journal.*\.(zst|zstd|gz)", re.I)
    skipped_folders = frozenset({"sut_cache", "annotator_cache"})
    logs_while_running = True

    def recognise(self, path: str, start: bytes) -> str | None:
        """Accepts a file that is named or placed like a journal, however damaged it is.

        A journal in UTF-16 is accepted too, so that it gets a message about its encoding.
        """
        file = PurePath(path)
        is_named = file.name.lower().startswith("journal") or file.parent.name == "journals"
        return path if is_named or _ENTRY.search(start.replace(b"\0", b"")) else None

    def scan(self, journal: str, watch: Watch | None = None) -> Scan:
        return scan_journal(journal, watch)

    def probe(self, journal: str, record_folders: Sequence[str] = ()) -> Probe:
        scan = scan_journal(journal, outline=True)
        kinds = list(scan.tables["events"].column("kind"))
        # Before 2025 there is no closing entry, and the two about the caches come last.
        closed = not scan.cut and (CLOSED in kinds or kinds.count(CACHE_INFO) >= 2)
        records = read_records(scan, folders=record_folders)
        whole = all(
            found.record and not found.damage and not records.run.is_after(found.other_job_id)
            for found in records.searches
        )
        own = [*scan.files, *records.files]
        sha256s = {each.path: each.sha256 for each in own}
        return Probe(closed, not whole, [each.path for each in own], records.folders, sha256s)
