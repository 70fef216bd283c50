"""Records that a person accepts a run's findings, or the loss of an attempt."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from shlex import quote
from typing import NamedTuple
from urllib.parse import unquote

from msgspec.structs import replace

from crossfoot.errors import CrossfootError, Refusal, UsageError
from crossfoot.reading import files
from crossfoot.redaction import redact
from crossfoot.releases.attempts import accepts
from crossfoot.releases.checks import check_order
from crossfoot.releases.status import RunStanding, Status
from crossfoot.reports.model import AcceptedFinding, Decision, Finding
from crossfoot.reports.wording import heading, listed
from crossfoot.schemas.discovery import find_journals, reader_of
from crossfoot.storage.names import absolute, place_of
from crossfoot.storage.store import LostAttempt
from crossfoot.storage.summaries import CheckSummary


class Acceptance(NamedTuple):
    """What a decision accepted, and how things stand after it."""

    accepted: list[Finding]  # none if it accepted the loss of an attempt
    refusal: str | None  # why the run's files still may not go out
    undelivered: str | None = None  # why its alert is still pending
    journal: str | None = None

    @property
    def summary(self) -> list[str]:
        lines = [f"Accepted {each.check}: {heading(each)}" for each in self.accepted]
        if not self.accepted:
            lines.append("Accepted the loss of that attempt. The one before it counts.")
        if self.refusal:
            lines.append(f"{'The run' if self.accepted else 'That'} is still {self.refusal}")
        elif self.accepted:
            lines.append("The run is ready.")
        return [*lines, *filter(None, [self.undelivered])]


def decide(status: Status, target: str, by: str, reason: str, checks: Sequence[str]) -> Acceptance:
    """Stores a decision on a run's warnings and on the errors of `checks`, or on a lost attempt.

    `target` is a run's path or an address in the store. Raises Refusal if no decision can help.
    """
    if not by.strip() or not reason.strip():
        raise UsageError("A decision needs a name and a reason.")
    found = _at_address(status, unquote(target)) or _at_path(status, target)
    losses = _losses(status, found) if isinstance(found, CheckSummary) else found
    decided = datetime.now(UTC).isoformat(timespec="microseconds")
    decision = Decision(
        by=by.strip(), reason=reason.strip(), decided=decided, digest="", findings=[]
    )
    if isinstance(found, CheckSummary) and not losses:
        accepted = _chosen(status, found, checks)
        findings = [AcceptedFinding.of(each) for each in accepted]
        status.store.decisions.add(replace(decision, digest=found.run.content, findings=findings))
        after = Status(status.store, status.settings, status.today)
        return Acceptance(accepted, after.standing(found.entry).refusal, journal=found.journal)
    for key in {each.key for each in losses}:
        status.store.decisions.add(replace(decision, digest=key))
    after = Status(status.store, status.settings, status.today)
    held = sorted(
        {it for each in losses for it in after.losses.subjects(each)}, key=lambda it: it.name
    )
    refusals = (RunStanding(it.state, it.reason).refusal for it in map(after.current, held))
    return Acceptance([], next(filter(None, refusals), None), journal=losses[0].journal)


def _at_address(status: Status, target: str) -> CheckSummary | list[LostAttempt] | None:
    """Finds what a path or URL of the store names: a report, one of its files or a lost attempt."""
    if "+" not in target:
        return None
    for check in status.listing.checks:
        if check.entry.path.removesuffix(".json") in target:
            if check.trial:
                raise Refusal("That report is of a trial, which changes no state.")
            return _standing_check(status, check)
    return [it for it in status.losses.all if it.address.removesuffix(".json") in target] or None


def _at_path(status: Status, path: str) -> CheckSummary | list[LostAttempt]:
    """Finds the check of the files at a path. If they are gone, it finds the last check there."""
    journals: list[str] = []
    with suppress(CrossfootError):
        journals = find_journals(path)
    if journals[1:]:
        raise UsageError(f"{path} holds {len(journals)} runs. Name one, such as {journals[-1]}.")
    top = redact(absolute(journals[0] if journals else path))

    def is_there(journal: str | None, place: str) -> bool:
        return place == place_of(top) or f"{journal}/".startswith(f"{top}/")

    here = (each for each in status.losses.open if is_there(each.journal, each.place))
    if lost := list(filter(status.is_pending, here)):
        return lost
    if journals:
        return _check_of_bytes(status, journals[0], path)
    there = [it for it in status.listing.checks if is_there(it.journal, it.place) and not it.trial]
    if not there:
        raise UsageError(f"There is no run at {path}, and the store has none that was there.")
    if len({each.place for each in there}) > 1:
        raise UsageError(f"{path} held several runs. Name one, such as {there[-1].journal}.")
    return _standing_check(status, max(there, key=check_order))


def _check_of_bytes(status: Status, journal: str, path: str) -> CheckSummary:
    """Finds the standing check of a run's files as they are now. Some may have been overwritten."""
    own = reader_of(journal).probe(journal, status.settings.record_folders).files
    digests = [files.sha256(each) for each in own]
    for check in reversed(status.checks_by.get(digests[0], [])):
        if check.fits_name(journal) and set(digests) <= set(check.files):
            return _standing_check(status, check)
    raise Refusal(
        "These bytes are not those of the run's latest check, or it was never checked. "
        f"Check them first: crossfoot run {quote(path)}"
    )


def _standing_check(status: Status, check: CheckSummary) -> CheckSummary:
    """Gives the check that stands for these files, or refuses if the run now has others."""
    if found := status.standing_check(check):
        return found
    raise Refusal(f"The run is {status.standing(check.entry).refusal}")


def _losses(status: Status, check: CheckSummary) -> list[LostAttempt]:
    """Lists the losses of a check whose files were refused, or whose report is gone."""
    refused = filter(status.is_pending, status.losses.open)
    gone = filter(None, (each.judged.lost for each in status.counting(check) if each.judged))
    return [each for each in (*refused, *gone) if each.address == check.entry.path]


def _chosen(status: Status, check: CheckSummary, checks: Sequence[str]) -> list[Finding]:
    """Picks the findings that the decision covers, among those of the attempts that count."""
    if check.crashed:
        raise Refusal(f"The check {check.crashed} crashed, which cannot be accepted.")
    if not check.run.content:
        raise Refusal(f"Check it again first: crossfoot run {quote(check.journal)}")
    standing = status.standing(check.entry)
    if standing.state == "replaced" and not (standing.rows or standing.findings):
        raise Refusal(f"A decision would change nothing. The run is {standing.refusal}")
    decided = [it for it in check.findings if any(accepts(each, it) for each in standing.decisions)]
    findings = [*standing.findings, *decided]
    if unknown := [name for name in checks if name not in {each.check for each in findings}]:
        its = ", ".join(dict.fromkeys(each.check for each in findings)) or "none"
        raise Refusal(f"The run has no error or warning of {listed(unknown)}. It has {its}.")
    chosen = [each for each in findings if each.severity != "error" or each.check in checks]
    if standing.findings and not any(each in chosen for each in standing.findings):
        options = " ".join(f"--check {each.check}" for each in standing.findings)
        raise Refusal(f"The run has errors and no warning. To accept them, add {options}")
    if not chosen:
        state = f" It is {standing.refusal}" if standing.refusal else ""
        other = f" To decide on that, accept {quote(standing.target)}" if standing.target else ""
        raise Refusal(f"The run has nothing to accept.{state}{other}")
    return chosen
