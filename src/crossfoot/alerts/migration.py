"""Reads what Crossfoot 0.1.0 told, so that it is not told again and its incidents can end.

It kept each alert as alerts/SUBJECT/NNNN+SIGNATURE.json. The subject was a journal's location, a
job or `serve`, and it was also the key of the incident.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime
from itertools import takewhile
from posixpath import basename, dirname

import msgspec
from msgspec.structs import replace

from crossfoot.alerts import outcomes
from crossfoot.alerts.incidents import Incidents, Outcome
from crossfoot.alerts.message import Alert, Audience, Level
from crossfoot.errors import CrossfootError
from crossfoot.reports.model import RunOutline
from crossfoot.reports.wording import checks_of
from crossfoot.storage.files import DamagedFile, Files, StoreError
from crossfoot.storage.names import absolute
from crossfoot.storage.reports import UNKNOWN_START, Entry, Reports, StoredReport


class _OldAlert(msgspec.Struct):
    subject: str
    signature: str  # "passed" for a recovery, and "failed" if there was no verdict
    level: Level
    audience: Audience
    headline: str
    lines: list[str]
    link: str | None = None


def is_from_0_1(name: str) -> bool:
    return re.search(r"(^|\+)\d{4}\+\w[\w-]*\.json$", name) is not None


def read_alert(files: Files, name: str) -> Alert | None:
    old = files.read_json(name, _OldAlert)
    if old is None:
        return None
    return Alert(
        level=old.level,
        headline=old.headline,
        lines=old.lines,
        links={"Flow run": old.link} if old.link else {},
        audience=old.audience,
        opens=[old.subject] * (old.level != "recovery"),
        resolves=[old.subject] * (old.level == "recovery"),
    )


def incidents(files: Files) -> Incidents:
    """Empty for a store that it did not write."""
    reports = Reports(files)
    runs = {key: each.run for key, each in _old_reports(reports, reports.entries()).items()}
    found = Incidents(is_upgraded=bool(runs))
    unresolved = {name: _unresolved(files, name) for name in files.names("alerts")}
    summaries = [
        said[-1] for name, said in unresolved.items() if said and name.startswith("backlog-")
    ]
    for subject, said in unresolved.items():
        if said and said[-1] not in summaries:
            found.problems += _problems(said, runs.get(subject), summaries)

    for run in runs.values():
        for outcome in outcomes.of_run(run, [], None):
            found.note_try(outcome)
    return found


def has_told(files: Files, run: RunOutline) -> bool:
    """Whether it checked this very run, as far as can be known without digests."""
    started = outcomes.start_of(run)
    reports, place = Reports(files), outcomes.place_of(run.journal)
    entries = [each for each in reports.entries() if _start_of(each) == started]
    here = [each for each in entries if each.journal_key == place]
    old = _old_reports(reports, here)
    if started and not old:  # it may have been moved
        old = _old_reports(reports, entries)
    return any(_is_unchanged(run, each) for each in old.values())


def _is_unchanged(run: RunOutline, stored: StoredReport) -> bool:
    """Checks have been added and changed since, so other findings count only in changed files."""
    old = stored.run
    if old.verdict == "error" and run.verdict == "pass":
        return False
    is_untouched = bool(old.records) == any(each.role == "record" for each in run.files)
    is_untouched &= not any(_is_newer(each.path, stored.checked) for each in run.files)
    return is_untouched or _offences(old, old) == _offences(run, old)


def _old_reports(reports: Reports, entries: list[Entry]) -> dict[str, StoredReport]:
    """Each journal's last, by its location key."""
    found = {}
    for entry in sorted(entries, key=lambda entry: entry.checked):
        with suppress(StoreError):
            if not (stored := reports.load(entry)).run.crossfoot_version:
                found[entry.journal_key] = stored
    return found


def _start_of(entry: Entry) -> datetime | None:
    return None if entry.started == UNKNOWN_START else datetime.fromisoformat(entry.started)


def _unresolved(files: Files, subject: str) -> list[_OldAlert]:
    """Its alerts since the last recovery, oldest first."""
    said: list[_OldAlert] = []
    for name in filter(is_from_0_1, files.names(f"alerts/{subject}")):
        with suppress(DamagedFile):
            said += filter(None, [files.read_json(f"alerts/{subject}/{name}", _OldAlert)])
    return list(takewhile(lambda alert: alert.signature != "passed", said[::-1]))[::-1]


def _problems(
    said: list[_OldAlert], run: RunOutline | None, summaries: list[_OldAlert]
) -> list[Outcome]:
    last = said[-1]
    own = Outcome(kind="work", key=last.subject, name=last.headline, signature=last.signature)
    found = [own] if last.signature == "failed" or not run else []
    if job := last.subject.startswith("job-") and re.search(r"job (\S+)", last.headline):
        found = [replace(own, kind="job", name=job[0], job=(job[1], None))]
    told = [*said]
    if run and any(alert.signature != "failed" for alert in said):
        found += [each for each in outcomes.of_run(run, [], None) if each.level]
        told += [summary for summary in summaries if _lists(summary, run.journal)]
    return [
        replace(
            each,
            level=each.level or last.level,
            incidents=sorted({alert.subject for alert in told}),
            told=sorted({alert.audience for alert in told}),
        )
        for each in found
    ]


def _lists(summary: _OldAlert, journal: str) -> bool:
    """Its second line names the folder, and each later one a journal in it."""
    folder, *journals = (line.partition(": ")[2] for line in summary.lines[1:])
    return any(journal == f"{folder}/{each}" for each in journals)


def _is_newer(path: str, time: datetime) -> bool:
    with suppress(CrossfootError):
        age = Files(dirname(absolute(path))).age(basename(path))
        return age is None or age < (datetime.now(UTC) - time).total_seconds()
    return True


def _offences(run: RunOutline, old: RunOutline) -> dict[str, int]:
    """The rows behind a run's warnings and errors, for each check that ran for `old`."""
    failed = {check for each in outcomes.causes(run.findings) for check in checks_of(each)}
    failed &= {check.id for check in old.checks if check.status != "skipped"}
    return {check.id: check.offending for check in run.checks if check.id in failed}
