"""Which journals have been checked: one small file per revision, so a sweep needs one listing."""

from datetime import datetime

import msgspec

from crossfoot.reports.model import Verdict
from crossfoot.storage.files import Files


class Receipt(msgspec.Struct, frozen=True):
    """The latest check of one revision. It is written once the alert is safe in the outbox."""

    verdict: Verdict
    checked: datetime
    awaits_record: bool  # the run finished, and its record was not there
    record_agreed: bool  # this check or an earlier one saw the record and found no fault in it


class Checked:
    def __init__(self, files: Files) -> None:
        self._files = files

    def revision_keys(self) -> set[str]:
        return set(self._files.names("checked"))

    def receipt(self, revision_key: str) -> Receipt | None:
        return self._files.read_json(f"checked/{revision_key}", Receipt)

    def note(self, revision_key: str, receipt: Receipt) -> None:
        self._files.write(f"checked/{revision_key}", msgspec.json.encode(receipt))
