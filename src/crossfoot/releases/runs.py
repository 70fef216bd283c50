"""The runs in the store. A run can be checked many times, and its latest check stands."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from crossfoot.reports.model import AcceptedFinding, RunOutline
from crossfoot.storage.files import StoreError
from crossfoot.storage.reports import Entry, Reports, StoredOutline

_READERS = 16  # an object store answers each request slowly, and many at once


@dataclass(frozen=True)
class StoredCheck:
    entry: Entry
    run: RunOutline
    attachments: list[str]


@dataclass
class StoredRuns:
    standing: list[StoredCheck] = field(default_factory=list)  # one for each run, oldest first
    superseded: list[StoredCheck] = field(default_factory=list)  # by a later check of their run
    trials: list[StoredCheck] = field(default_factory=list)
    unreadable: dict[Entry, str] = field(default_factory=dict)  # and why


class RunReader:
    """A stored report never changes, so each is read once for as long as this reader lives."""

    def __init__(self, reports: Reports) -> None:
        self._reports = reports
        self._read: dict[Entry, StoredOutline] = {}

    def runs(self) -> StoredRuns:
        found, entries = StoredRuns(), self._reports.entries()

        def read(entry: Entry) -> None:
            try:
                self._read[entry] = self._reports.outline(entry)
            except StoreError as error:
                found.unreadable[entry] = str(error)

        with ThreadPoolExecutor(_READERS) as pool:
            list(pool.map(read, (entry for entry in entries if entry not in self._read)))

        checks_of: dict[tuple[str | None, ...], list[StoredCheck]] = defaultdict(list)
        for entry in sorted(entries, key=lambda entry: entry.checked):
            if stored := self._read.get(entry):
                check = StoredCheck(entry, stored.run, stored.attachments)
                (found.trials if stored.trial else checks_of[_identity(stored.run)]).append(check)
        for checks in checks_of.values():
            standing = _standing(checks)
            found.standing.append(standing)
            found.superseded += [check for check in checks if check is not standing]
        found.standing.sort(key=_start)
        return found


def _identity(run: RunOutline) -> tuple[str | None, ...]:
    """It outlasts a move, a new compression and an edit of any file."""
    if run.started:
        return run.harness, run.run_id, run.started, *sorted(run.suts)
    return (run.files[0].sha256 if run.files else run.journal,)


def _standing(checks: list[StoredCheck]) -> StoredCheck:
    """The latest check, unless all that is new in it is that a file has gone.

    The next run overwrites a record. The check that saw it still holds for the copy in the store.
    """
    standing = checks[0]
    for check in checks[1:]:
        has_fewer_files = bool(check.run.files) and _digests(check.run) < _digests(standing.run)
        if not (has_fewer_files and _open_findings(check.run) == _open_findings(standing.run)):
            standing = check
    return standing


def _digests(run: RunOutline) -> set[str]:
    return {file.sha256 for file in run.files}


def _open_findings(run: RunOutline) -> set[object]:
    found = {AcceptedFinding.of(each) for each in run.findings if each.needs_decision}
    return {*found, *(check.id for check in run.crashed)}


def _start(check: StoredCheck) -> tuple[str, str]:
    """A run that does not say when it began counts as older than any that does."""
    return check.entry.started if check.run.started else "", check.entry.checked
