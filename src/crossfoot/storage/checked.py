"""Receipts: which files have been checked, by their content.

    receipts/places/JOURNAL.json              the latest check of the run at that place
    receipts/contents/SHA256/FILES.json       a check of that journal with those files, anywhere
    checked/JOURNAL+SIZE+DATE                 as Crossfoot 0.1.0 wrote them

A damaged receipt counts as none, so its run is checked again.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from os.path import basename

import msgspec

from crossfoot.errors import CrossfootError
from crossfoot.reports.model import CheckedFile, RunReport, Verdict
from crossfoot.storage.files import DamagedFile, Files
from crossfoot.storage.names import digest, journal_key, location_key

_RECORD_FAMILIES = ("record", "record_figures", "export")


class Receipt(msgspec.Struct, frozen=True):
    """It is written once the check's alert is safe in the outbox."""

    verdict: Verdict
    checked: datetime
    record_agreed: bool  # this check or an earlier one saw the record and found no error in it
    files: dict[str, str] = {}  # their names by SHA-256, the journal first
    is_copy: bool = False  # these files were checked at another place
    awaits_record: bool = False  # only in 0.1.0: the record was not there


class Checked:
    def __init__(self, files: Files) -> None:
        self._files = files

    def at(self, journal: str) -> Receipt | None:
        return self._read(f"receipts/places/{location_key(journal)}.json")

    def of_content(self, journal_sha256: str) -> list[Receipt]:
        """The latest first."""
        folder = f"receipts/contents/{journal_sha256}"
        receipts = filter(None, (self._read(f"{folder}/{n}") for n in self._files.names(folder)))
        return sorted(receipts, key=lambda receipt: receipt.checked, reverse=True)

    def of_version_1(self, journal: str) -> Receipt | None:
        return self._read(f"checked/{journal_key(journal)}")

    def record_agreed(self, journal: str, scanned: Sequence[CheckedFile]) -> bool:
        """Whether the last check of this journal, wherever it was, found its record right."""
        with suppress(CrossfootError):  # the run is still checked, and storing it then fails aloud
            receipts = self.of_content(scanned[0].sha256) if scanned else []
            receipt = receipts[0] if receipts else self.of_version_1(journal)
            return receipt is not None and receipt.record_agreed
        return False

    def note(self, journal: str, report: RunReport, record_seen: bool = False) -> None:
        errors = [each for each in report.findings if each.severity == "error"]
        failed = {each.check for each in errors}
        failed |= {each.check for error in errors for each in error.consequences}
        is_faulty = any(
            check.family in _RECORD_FAMILIES and (check.id in failed or check.status == "crashed")
            for check in report.checks
        )
        agreed = (bool(report.records) or record_seen) and not is_faulty
        names = names_by_content({each.path: each.sha256 for each in report.files})
        receipt = Receipt(report.verdict, datetime.now(UTC), agreed, names)
        self.add(journal, receipt, by_content=bool(content_identity(report)))

    def add(self, journal: str, receipt: Receipt, by_content: bool) -> None:
        content = msgspec.json.encode(receipt)
        if by_content and receipt.files:
            name = f"{next(iter(receipt.files))}/{digest(' '.join(sorted(receipt.files)))}"
            self._files.write(f"receipts/contents/{name}.json", content)
        self._files.write(f"receipts/places/{location_key(journal)}.json", content)

    def _read(self, name: str) -> Receipt | None:
        with suppress(DamagedFile):
            return self._files.read_json(name, Receipt)
        return None


def content_identity(report: RunReport) -> str | None:
    """Its journal's SHA-256. Runs that are killed early leave the same bytes, and have none."""
    return report.files[0].sha256 if report.files and (report.run_id or report.finished) else None


def names_by_content(sha256_by_path: Mapping[str, str]) -> dict[str, str]:
    return {sha256: basename(path.partition("?")[0]) for path, sha256 in sha256_by_path.items()}
