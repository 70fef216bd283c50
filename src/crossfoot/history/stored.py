"""The history in the report store: a snapshot beside each report."""

from collections.abc import Sequence
from datetime import datetime

from crossfoot.errors import CrossfootError
from crossfoot.history.past import IncompleteRun, Past
from crossfoot.history.snapshot import decode
from crossfoot.policy import Thresholds
from crossfoot.reports.model import RunReport
from crossfoot.storage.reports import Entry, Reports

SNAPSHOT = "snapshot.bin"  # the attachment's name


def is_sound(report: RunReport) -> bool:
    """Whether a run's own numbers hold. How it compared with its own past does not count."""
    own = {check.id for check in report.checks if check.family != "history"}
    faults = {finding.check for finding in report.findings if finding.severity == "error"}
    return report.finished and own.isdisjoint(faults | {check.id for check in report.crashed})


class StoredHistory:
    """`StoredHistory(store.reports)` is the `history` for `pipeline.read`."""

    def __init__(self, reports: Reports) -> None:
        self._reports = reports

    def before(
        self, started: datetime, benchmarks: Sequence[str], suts: Sequence[str], limits: Thresholds
    ) -> Past:
        """Goes back until each of `suts` is found, and at least `history_peers` reports."""
        past = Past()
        for entry in self._reports.earlier_runs(benchmarks, started)[: limits.history_runs]:
            is_recent = past.searched < limits.history_peers
            if not is_recent and past.latest.keys() >= set(suts):
                break
            past.searched += 1
            try:
                self._add(past, entry, None if is_recent or not past.latest else suts)
            except CrossfootError:
                past.unreadable.append(entry.path)
        return past

    def _add(self, past: Past, entry: Entry, only: Sequence[str] | None) -> None:
        """A snapshot is far larger than its report, so it is read only if it is wanted."""
        stored = self._reports.load(entry)
        new = [sut for sut in stored.run.suts if sut not in past.latest]
        wanted = [sut for sut in new if only is None or sut in only]
        if wanted and SNAPSHOT in stored.attachments and is_sound(stored.run):
            snapshot = decode(self._reports.attachment(entry, SNAPSHOT) or b"")
            past.latest |= dict.fromkeys(new, snapshot)
            past.journals |= dict.fromkeys(new, stored.run.journal)

    def incomplete(
        self, started: datetime, benchmarks: Sequence[str], sut: str, limits: Thresholds
    ) -> list[IncompleteRun]:
        found = []
        for entry in self._reports.earlier_runs(benchmarks, started)[: limits.history_runs]:
            run = (stored := self._reports.load(entry)).run
            age = started - datetime.fromisoformat(run.started or "")
            if age.total_seconds() > limits.resume_seconds:
                break
            if sut not in run.suts:
                continue
            if SNAPSHOT not in stored.attachments:
                break
            snapshot = decode(self._reports.attachment(entry, SNAPSHOT) or b"")
            sampled = any(attempt.sampled for attempt in run.attempts)
            if (
                run.verdict == "pass"
                and run.finished
                and not (sampled or snapshot.suts[sut].failed)
            ):
                break
            errors, warnings = (
                {each.check for each in run.findings if each.severity == severity}
                for severity in ("error", "warning")
            )
            found.append(IncompleteRun(snapshot, run.finished, errors, warnings, sampled))
        return found
