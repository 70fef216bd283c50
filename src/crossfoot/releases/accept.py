"""Records that a person accepts a run's findings, for the bytes that were checked."""

from collections.abc import Sequence
from datetime import UTC, datetime
from shlex import quote
from typing import NamedTuple

from crossfoot.alerts.channels import DeliveryError
from crossfoot.alerts.notifier import Notifier
from crossfoot.errors import Refusal, UsageError
from crossfoot.harnesses import harness_of
from crossfoot.harnesses.discovery import only_journal
from crossfoot.releases.runs import RunReader, StoredCheck, StoredRuns
from crossfoot.releases.subjects import Judgement, judge, unaccepted
from crossfoot.releases.verify import sha256_of
from crossfoot.rendering.stored_pages import StoredPages
from crossfoot.reports.model import AcceptedFinding, Attempt, Decision, Finding
from crossfoot.reports.wording import heading
from crossfoot.settings import Settings
from crossfoot.storage.store import Store


class Acceptance(NamedTuple):
    accepted: list[Finding]
    attempts: list[tuple[Attempt, Judgement]]  # as they are after the decision
    undelivered: str | None

    @property
    def summary(self) -> list[str]:
        accepted = [f"Accepted {each.check}: {heading(each)}" for each in self.accepted]
        states = [
            f"{attempt.sut} on {attempt.benchmark}: {state}." + f" {reason}" * (state != "ready")
            for attempt, (state, reason) in self.attempts
        ]
        return accepted + states + ([self.undelivered] if self.undelivered else [])


def accept(
    settings: Settings, run: str, by: str, reason: str, checks: Sequence[str] = ()
) -> Acceptance:
    """Accepts the run's warnings, and the errors of `checks`. Raises Refusal if it cannot."""
    if not by.strip() or not reason.strip():
        raise UsageError("A decision needs a name and a reason.")
    store = Store(settings.reports)
    check = _stored_check(RunReader(store.reports).runs(), run, settings)
    report = check.run
    if report.crashed:
        raise Refusal(f"The check {report.crashed[0].id} crashed, which cannot be accepted.")
    assert report.digest
    accepted = _chosen(report.findings, store.decisions.of(report), checks)
    decision = Decision(
        by=by.strip(),
        reason=reason.strip(),
        decided=datetime.now(UTC).isoformat(timespec="microseconds"),
        digest=report.digest,
        findings=[AcceptedFinding.of(finding) for finding in accepted],
    )
    store.decisions.add(decision)
    decisions = store.decisions.of(report)
    attempts = [(attempt, judge(report, attempt, decisions)) for attempt in report.attempts]
    settled = [
        attempt
        for attempt in report.attempts
        if not unaccepted([report.findings[at] for at in attempt.findings], decisions)
    ]
    StoredPages(store).write(check.entry)
    undelivered = _resolve_alert(settings, store, check, settled, decision)
    return Acceptance(accepted, attempts, undelivered)


def _resolve_alert(
    settings: Settings, store: Store, check: StoredCheck, settled: list[Attempt], decision: Decision
) -> str | None:
    """Returns why the message is still pending, if it is. The decision stands all the same."""
    notifier, report = Notifier(settings, store.files), store.reports.load(check.entry).run
    notifier.run_accepted(report, settled, decision.by, decision.reason)
    try:
        notifier.deliver(report.journal)
    except DeliveryError as error:
        return str(error)
    return None


def _stored_check(runs: StoredRuns, run: str, settings: Settings) -> StoredCheck:
    """The standing check of the run's files as they are now. Some may have been overwritten."""
    journal = only_journal(run)
    own = harness_of(journal).probe(journal, settings.record_folders).files
    digests = {sha256_of(path) for path in own}
    for check in reversed(runs.standing):
        if digests <= {file.sha256 for file in check.run.files}:
            return check
    raise Refusal(
        "These bytes are not those of the run's latest check, or it was never checked. "
        f"Check them first: crossfoot run {quote(run)}"
    )


def _chosen(
    findings: list[Finding], decisions: list[Decision], checks: Sequence[str]
) -> list[Finding]:
    waiting = [finding for finding in findings if finding.needs_decision]
    if unknown := [name for name in checks if name not in {each.check for each in waiting}]:
        raise Refusal(f"The run has no error or warning of {unknown[0]}.")
    if chosen := [each for each in waiting if each.severity != "error" or each.check in checks]:
        return chosen
    if errors := unaccepted(waiting, decisions):
        options = " ".join(f"--check {each.check}" for each in errors)
        raise Refusal(f"The run has errors and no warning. To accept them, add {options}")
    raise Refusal("The run has nothing to accept.")
