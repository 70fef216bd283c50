"""One check of one journal: the pipeline, the store and the outbox, with no Prefect in it."""

from concurrent.futures import Future
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, NamedTuple

from crossfoot import pipeline
from crossfoot.alerts.channels import DeliveryError
from crossfoot.alerts.compose import about_failed_check, about_run
from crossfoot.alerts.outbox import Outbox, send_unrecorded
from crossfoot.engine.harness import Scan
from crossfoot.engine.run import Run
from crossfoot.errors import CrossfootError
from crossfoot.history.stored import StoredHistory
from crossfoot.logs import log
from crossfoot.rendering.attachments import attachments
from crossfoot.reports.model import RunReport
from crossfoot.settings import Settings, with_policy_overrides
from crossfoot.storage.checked import Receipt
from crossfoot.storage.files import StoreError
from crossfoot.storage.names import Revision, location_key
from crossfoot.storage.store import Store

_RECORD_FAMILIES = ("record", "record_figures", "export")
_RECORD_PRESENT = "record-present"


class HeadStart(NamedTuple):
    """A reading of the journal that another process has begun."""

    began: float  # seconds since 1970
    scan: Future[Scan]


class JournalCheck:
    """`run` and `report` are worked out once, by whichever needs them first."""

    def __init__(
        self,
        journal: str,
        settings: Settings,
        *,
        record: str | None = None,
        policy_overrides: dict[str, Any] | None = None,
        notify_again: bool = False,
        head_start: HeadStart | None = None,
    ) -> None:
        self.journal = journal
        self._overrides = policy_overrides or {}
        self._settings = with_policy_overrides(settings, self._overrides)
        self._record = record
        self._notify_again = notify_again
        self._head_start = head_start
        self._store = Store(settings.reports)
        self._outbox = Outbox(settings, self._store.files)

    @cached_property
    def run(self) -> Run:
        # The revision is taken first, so a journal that grows meanwhile still counts as unchecked.
        modified, early = self._revision.modified, self._head_start
        scan = early.scan.result() if early and modified < early.began else None
        return pipeline.read(
            self.journal,
            self._settings,
            self._record,
            scan,
            record_seen=self._record_agreed_before,
            history=StoredHistory(self._store.reports),
        )

    @cached_property
    def report(self) -> RunReport:
        return pipeline.conclude(self.run)

    def try_report(self) -> RunReport | None:
        """The report, if one can be made. Why not is for the flow's tasks to say."""
        with suppress(Exception):
            return self.report
        return None

    def store(self, link: str | None) -> str:
        """Returns where the report is."""
        entry = self._store.reports.add(
            self.report,
            attachments(self.run, self.report),
            flow_run_url=link,
            policy_overrides=self._overrides,
        )
        return self._store.files.address(entry.path)

    def post_alert(self, link: str | None) -> str:
        """Only with its alert safe in the outbox does a journal count as checked."""
        alert = about_run(self.report, link, overridden=bool(self._overrides))
        summed_up = self._store.backlogs.holds(self.journal)
        outcome = self._outbox.post(alert, again=self._notify_again, summed_up=summed_up)
        self._store.checked.note(self._revision.key, self._receipt())
        return outcome

    def deliver(self) -> None:
        self._outbox.deliver(location_key(self.journal))

    def tell_of_failure(self, error: CrossfootError, link: str | None) -> None:
        """Includes the findings if there are any, since they may be stored nowhere."""
        report = self.try_report()
        findings = about_run(report).lines if report else []
        alert = about_failed_check(self.journal, str(error), *findings, link=link)
        try:
            self._outbox.post(alert, summed_up=self._store.backlogs.holds(self.journal))
            self.deliver()
        except StoreError:
            send_unrecorded(alert, self._settings)
        except DeliveryError as undelivered:
            log.error(str(undelivered))

    @cached_property
    def _revision(self) -> Revision:
        return Revision.of(self.journal)

    @cached_property
    def _record_agreed_before(self) -> bool:
        with suppress(StoreError):  # the run is still checked, and storing it then fails aloud
            receipt = self._store.checked.receipt(self._revision.key)
            return receipt is not None and receipt.record_agreed
        return False

    def _receipt(self) -> Receipt:
        faults = {
            check.id
            for check in self.report.checks
            if check.family in _RECORD_FAMILIES and check.status in ("failed", "crashed")
        }
        was_seen = bool(self.report.records) or self._record_agreed_before
        return Receipt(
            verdict=self.report.verdict,
            checked=datetime.now(UTC),
            awaits_record=_RECORD_PRESENT in faults,
            record_agreed=was_seen and not faults,
        )
