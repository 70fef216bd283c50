"""Reads what Crossfoot 0.1.0 told, so that it is not told again and its incidents can end.

It kept each alert as alerts/SUBJECT/NNNN+SIGNATURE.json. The subject was a journal's place, a job
or `serve`, and it was also the key of the incident.
"""

import re
from contextlib import suppress
from datetime import datetime
from itertools import takewhile

import msgspec
from msgspec.structs import replace

from crossfoot.alerts.incidents import FILE, Incidents, Problem
from crossfoot.alerts.message import Alert, Audience, Level
from crossfoot.storage.files import DamagedFile, Files, StoreError
from crossfoot.storage.names import run_name
from crossfoot.storage.reports import Reports
from crossfoot.storage.summaries import CheckSummary


class _OldAlert(msgspec.Struct):
    subject: str
    signature: str  # "passed" for a recovery, and "failed" if there was no verdict
    level: Level
    audience: Audience
    headline: str
    lines: list[str]
    link: str | None = None


def is_from_0_1(name: str) -> bool:
    return re.search(r"(^|[+/])\d{4}\+\w[\w-]*\.json$", name) is not None


def read_alert(files: Files, name: str) -> Alert | None:
    """Reads a queued alert of any release."""
    if not is_from_0_1(name):
        return files.read_json(name, Alert)
    if not (old := files.read_json(name, _OldAlert)):
        return None
    is_recovery = old.level == "recovery"
    return Alert(
        level=old.level,
        headline=old.headline,
        lines=old.lines,
        links={"Flow run": old.link} if old.link else {},
        audience=old.audience,
        opens=[] if is_recovery else [old.subject],
        resolves=[old.subject] if is_recovery else [],
    )


def is_due(files: Files) -> bool:
    """Says whether a store has sent alerts, and has no file of its incidents yet."""
    with suppress(StoreError):
        return files.age(FILE) is None and bool(files.names("alerts"))
    return False


def incidents(files: Files) -> Incidents:
    """Gives the incidents of a store that has no file of them. Only 0.1.0 left any open."""
    checks = sorted(Reports(files).listing().checks, key=lambda each: each.entry.checked)
    old = {it.place: it for it in checks if not (it.circumstances.number or it.files or it.trial)}
    said = {name: _unresolved(files, name) for name in files.names("alerts")}
    summaries = [its[-1] for name, its in said.items() if its and name.startswith("backlog-")]
    problems = []
    for subject, its in said.items():
        is_of_no_check = its and (its[-1].signature == "failed" or subject not in old)
        if is_of_no_check and its[-1] not in summaries:
            problems.append(_with_told(_problem_of_alert(its[-1]), its))
    for place, check in old.items():
        told = [*said.get(place, []), *(each for each in summaries if _lists(each, check.journal))]
        problems += [_with_told(each, told) for each in _problems_of_check(check)]
    return Incidents(problems=problems)


def _unresolved(files: Files, subject: str) -> list[_OldAlert]:
    """Lists a subject's alerts since its last recovery, oldest first."""
    said: list[_OldAlert] = []
    for name in filter(is_from_0_1, files.names(f"alerts/{subject}")):
        with suppress(DamagedFile):
            said += filter(None, [files.read_json(f"alerts/{subject}/{name}", _OldAlert)])
    return list(takewhile(lambda alert: alert.signature != "passed", said[::-1]))[::-1]


def _problem_of_alert(alert: _OldAlert) -> Problem:
    problem = Problem(
        kind="work",
        key=alert.subject,
        name=alert.headline,
        level=alert.level,
        signature=alert.signature,
    )
    if job := alert.subject.startswith("job-") and re.search(r"job (\S+)", alert.headline):
        return replace(problem, kind="job", name=job[0], job=(job[1], None))
    return problem


def _problems_of_check(check: CheckSummary) -> list[Problem]:
    if check.verdict == "pass":
        return []
    problem = Problem(
        kind="run",
        key=check.place,
        name=run_name(check.journal),
        level="failure" if check.crashed else check.verdict,
        started=datetime.fromisoformat(check.started) if check.started else None,
        places=[check.place],
    )
    subjects = [(each.sut, each.benchmark) for each in check.attempts]
    return [replace(problem, kind="attempt", subject=each) for each in subjects] or [problem]


def _with_told(problem: Problem, alerts: list[_OldAlert]) -> Problem:
    incidents, told = {each.subject for each in alerts}, {each.audience for each in alerts}
    return replace(problem, incidents=sorted(incidents), told=sorted(told))


def _lists(summary: _OldAlert, journal: str) -> bool:
    """Says whether a first sweep's summary names a journal. Its second line names the folder."""
    folder, *journals = (line.partition(": ")[2] for line in summary.lines[1:])
    return any(journal == f"{folder}/{each}" for each in journals)
