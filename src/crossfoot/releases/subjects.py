"""Each subject's current attempt, and the state that it gives the subject."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from crossfoot.releases.runs import StoredCheck, StoredRuns
from crossfoot.reports.board import State
from crossfoot.reports.model import AcceptedFinding, Attempt, Decision, Finding, RunOutline
from crossfoot.storage.decisions import Decisions
from crossfoot.storage.reports import Entry

Key = tuple[str, str]  # a SUT and a benchmark

_AMOUNT = re.compile(r"[\d,]+ of [\d,]+ [\w -]+(?=:)")


class Judgement(NamedTuple):
    state: State
    reason: str


@dataclass(frozen=True)
class Current:
    check: StoredCheck
    attempt: Attempt
    attempts: int  # how many the subject has had
    state: State
    reason: str


def current_attempts(runs: StoredRuns, decisions: Decisions) -> dict[Key, Current]:
    """The latest by start time, never the best. A sampled run does not displace a whole one."""
    tried: dict[Key, list[tuple[StoredCheck, Attempt]]] = defaultdict(list)
    for check in runs.standing:
        for attempt in check.run.attempts:
            tried[attempt.sut, attempt.benchmark].append((check, attempt))
    latest = {
        key: max(reversed(its), key=lambda pair: not pair[1].sampled) for key, its in tried.items()
    }
    decided = decisions.on({check.run.digest for check, _ in latest.values()})
    found = {}
    for key, (check, attempt) in latest.items():
        judgement = judge(check.run, attempt, decided.get(check.run.digest, []))
        if later := next((e for e in runs.unreadable if _may_replace(e, check.entry)), None):
            judgement = Judgement("blocked", f"{runs.unreadable[later]} It may be a later attempt.")
        found[key] = Current(check, attempt, len(tried[key]), *judgement)
    return found


def _may_replace(unreadable: Entry, entry: Entry) -> bool:
    is_later = (unreadable.started, unreadable.checked) > (entry.started, entry.checked)
    return is_later and unreadable.benchmark_key == entry.benchmark_key


def judge(run: RunOutline, attempt: Attempt, decisions: Sequence[Decision]) -> Judgement:
    if run.crashed:
        return Judgement("blocked", f"The check {run.crashed[0].id} crashed.")
    findings = [run.findings[at] for at in attempt.findings if run.findings[at].needs_decision]
    undecided = unaccepted(findings, decisions)
    if undecided and undecided[0].severity == "error":
        return Judgement("blocked", _reason(undecided))
    if not run.digest:
        return Judgement("review", "Its report has no digests of its files. Check it again.")
    if attempt.sampled:
        return Judgement("review", "It is only a sampled run.")
    if undecided:
        return Judgement("review", _reason(undecided))
    if not findings:
        return Judgement("ready", "It passed.")
    own = {AcceptedFinding.of(finding) for finding in findings}
    last = next(each for each in reversed(decisions) if own.intersection(each.findings))
    return Judgement("ready", f"Accepted by {last.by}: {last.reason}")


def unaccepted(findings: Sequence[Finding], decisions: Sequence[Decision]) -> list[Finding]:
    accepted = {finding for decision in decisions for finding in decision.findings}
    return [f for f in findings if f.needs_decision and AcceptedFinding.of(f) not in accepted]


def _reason(findings: list[Finding]) -> str:
    first, more = findings[0], f" ({len(findings) - 1} more)" if findings[1:] else ""
    if first.waived:
        return f"A waiver with no cap hides an error of {first.check}.{more}"
    if not first.problem:  # as Crossfoot 0.1.0 stored it
        return first.message + more
    amount = _AMOUNT.match(first.message)
    return f"{first.problem} {amount[0]}.{more}" if amount else first.problem + more
