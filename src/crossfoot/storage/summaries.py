"""The summary of a stored check: the few facts from which the state of its subjects follows.

A year of nightly reports is too much to decode for one answer, and their summaries are not.
"""

import json
import re
from collections.abc import Iterable, Mapping
from datetime import date
from functools import lru_cache
from os.path import basename
from typing import Any

import msgspec
from pydantic import ValidationError

from crossfoot.policy import Policy
from crossfoot.reports.comparison import HISTORY_KINDS, Identity, identity
from crossfoot.reports.model import Attempt, Finding, RunOutline, RunReport, Verdict
from crossfoot.reports.wording import advice, checks_of, stated
from crossfoot.storage.names import Entry, digest, place_of, run_name

_RECORD_FAMILIES = ("record", "record_figures", "export")
_AMOUNT = re.compile(r"(?!1 of 1 )[\d,]+ of [\d,]+ [\w -]+(?=:)")


class RunIdentity(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A run, by its start, by its content and by its place."""

    key: str  # the same for every check of the run, even after a move or an edit
    content: str | None  # the same for copies of its files; decisions are stored under it
    place: str  # where its main file was


class JobStart(msgspec.Struct, frozen=True, array_like=True):
    """The start of a job's command for one model."""

    job: str
    sut: str | None
    started: str  # as `sortable` writes it


class Circumstances(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What is known at a check and is not in its report."""

    number: int = 0  # it orders the checks of a store, whatever their machines' clocks say
    extensions: str | None = None  # a digest of the plugins and the parameter files
    job: JobStart | None = None
    modified: str | None = None  # when the run's main file was last written
    harnesses: tuple[str, ...] = ()  # those whose files can have the main file's name


class AttemptSummary(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """One attempt of a stored check."""

    position: int = 0  # among the report's attempts
    sut: str
    benchmark: str
    model: Identity = ()  # the settings that tell checkpoints apart
    variant: Identity = ()  # those that tell variants of a task apart
    has_settings: bool = False  # without them it could be any checkpoint or variant
    settings: str | None = None  # a digest of those that history compares
    findings: tuple[int, ...] = ()  # positions among the summary's findings
    notes: tuple[str, ...] = ()  # the checks that made a note on it
    sampled: bool = False
    predictions_only: bool = False
    scored: bool = False  # the run finished, and gave it a score
    score: float | None = None
    grade: str | None = None
    metric: str | None = None
    lower: float | None = None
    upper: float | None = None
    groups: tuple[str, ...] = ()
    replies: str | None = None
    compared_with: str | None = None
    peers: str | None = None
    has_doubts: bool = False  # a table can show one of its metrics only after a decision


class CheckSummary(
    msgspec.Struct, frozen=True, eq=False, kw_only=True, omit_defaults=True, gc=False
):
    """One stored check of one run."""

    entry: Entry
    run: RunIdentity
    circumstances: Circumstances
    journal: str
    harness: str
    verdict: Verdict
    started: str | None = None  # ISO 8601, UTC
    finished: bool = False
    scored_at: float = 0  # a run that is scored again is a later version of itself
    trial: bool = False
    suts: tuple[str, ...] = ()
    benchmarks: tuple[str, ...] = ()
    attempts: tuple[AttemptSummary, ...] = ()
    findings: tuple[Finding, ...] = ()  # those that need a decision, without their examples
    crashed: str | None = None  # the first check that did
    digest: str | None = None  # as in the report
    files: tuple[str, ...] = ()  # the SHA-256 of each, the main file first
    copies: tuple[str, ...] = ()  # the SHA-256 of each result file that the store keeps
    lacks_copy: bool = False  # it has a result file to export that was not fit to keep
    record_agreed: bool | None = None  # whether its record had no error, if it saw one
    has_page: bool = False
    policy: str | None = None  # a digest, unless the report does not state its policy
    expires: date | None = None  # the last day of the first waiver to end, of those that it used

    @property
    def place(self) -> str:
        return self.entry.place

    def fits_name(self, journal: str) -> bool:
        """Says whether its bytes under this name are its run. All empty files are alike."""
        return self.run.content == self.digest or run_name(self.journal) == run_name(journal)


def identify(run: RunOutline) -> RunIdentity:
    """Gives the identity of the run that a report is about."""
    # Runs that die early leave the same bytes, such as none. Only their names tell them apart.
    name = None if run.run_id or run.finished else run_name(run.journal)
    content = digest(f"{run.digest} {name}") if run.digest and name else run.digest
    key: tuple[object, ...]
    if run.started:
        # An id can come from a file's name, so it counts only if the start is in whole seconds.
        start = run.started if "." in run.started else f"{run.started} {run.run_id}"
        key = run.harness, start, *sorted(run.suts), *sorted(run.benchmarks)
    else:
        key = (run.files[0].sha256, name) if run.files else (run.journal,)
    return RunIdentity(digest(repr(key)), content, place_of(run.journal))


def summarise(
    entry: Entry,
    run: RunReport,
    circumstances: Circumstances,
    copies: Iterable[str],
    has_page: bool,
) -> CheckSummary:
    """Makes the summary of a report. `copies` are the digests of the files that were kept."""
    waiting = [at for at, finding in enumerate(run.findings) if finding.needs_decision]
    records, copies = {each.sha256 for each in run.files if each.role == "record"}, tuple(copies)
    waived_until = [date.fromisoformat(each.waived.expires) for each in run.findings if each.waived]
    return CheckSummary(
        entry=entry,
        run=identify(run),
        circumstances=circumstances,
        journal=run.journal,
        harness=run.harness,
        verdict=run.verdict,
        started=run.started,
        finished=run.finished,
        scored_at=max((each.scored_at or 0 for each in run.attempts), default=0),
        trial=run.trial,
        suts=tuple(run.suts),
        benchmarks=tuple(run.benchmarks),
        attempts=tuple(_attempt_summary(run, at, waiting) for at in range(len(run.attempts))),
        findings=tuple(_without_examples(run, run.findings[at]) for at in waiting),
        crashed=run.crashed[0].id if run.crashed else None,
        digest=run.digest,
        files=tuple(dict.fromkeys(each.sha256 for each in run.files)),
        copies=copies,
        lacks_copy=len(copies) < min(len(records), len(run.benchmarks)),
        record_agreed=not _has_record_error(run) if run.records else None,
        has_page=has_page,
        policy=policy_digest(run.policy) if run.policy else None,
        expires=min(waived_until, default=None),
    )


def policy_digest(policy: Mapping[str, Any]) -> str:
    """Gives a digest of where a policy departs from the defaults.

    So a release that adds a threshold leaves it as it was, and so does a move of the folder.
    """
    return _policy_digest(json.dumps(policy))


@lru_cache(maxsize=16)
def _policy_digest(text: str) -> str:
    try:
        stated = Policy.model_validate_json(text).model_dump(mode="json", exclude_defaults=True)
    except ValidationError:  # it cannot be the policy in force
        return digest(text)
    stated["parameter_files"] = [basename(each) for each in stated.get("parameter_files", [])]
    return digest(json.dumps(stated, sort_keys=True))


def _attempt_summary(run: RunReport, position: int, waiting: list[int]) -> AttemptSummary:
    attempt = run.attempts[position]
    is_whole_run = run.finished and not attempt.predictions_only
    return AttemptSummary(
        position=position,
        sut=attempt.sut,
        benchmark=attempt.benchmark,
        model=identity(attempt.settings, ["model"]),
        variant=identity(attempt.settings, ["variant"]),
        has_settings=bool(attempt.settings),
        settings=digest(repr(identity(attempt.settings, HISTORY_KINDS))),
        findings=tuple(waiting.index(at) for at in attempt.findings if at in waiting),
        notes=tuple(run.findings[at].check for at in attempt.findings if at not in waiting),
        sampled=attempt.sampled,
        predictions_only=attempt.predictions_only,
        scored=is_whole_run and _has_score(run, attempt),
        score=attempt.score,
        grade=attempt.grade,
        metric=attempt.metric,
        lower=attempt.lower,
        upper=attempt.upper,
        groups=() if run.tables.hazard else tuple(attempt.parts),
        replies=attempt.replies,
        compared_with=attempt.compared_with,
        peers=attempt.peers,
        has_doubts=any(each.doubt for each in attempt.metrics),
    )


def _has_score(run: RunReport, attempt: Attempt) -> bool:
    """Says whether it has a score. Some benchmarks score each of their parts, and not the whole."""
    own = attempt.sut, attempt.benchmark
    hazards = (row for row in run.tables.hazard if (row["sut"], row["benchmark"]) == own)
    return attempt.score is not None or any(stated(row)[0] is not None for row in hazards)


def _without_examples(run: RunReport, finding: Finding) -> Finding:
    """Shortens a finding to what a row shows. Its amount is over the whole run."""
    amount = None if run.attempts[1:] else _AMOUNT.match(finding.message)
    problem = f"{finding.problem} {amount[0]}." if amount and finding.problem else finding.problem
    return Finding(
        finding.check,
        finding.severity,
        finding.message,
        finding.count,
        advice=advice(run, finding),
        waived=finding.waived,
        grade_at_stake=finding.grade_at_stake,
        possible_grades=finding.possible_grades,
        problem=problem or finding.message,
        held=finding.held,
    )


def _has_record_error(run: RunReport) -> bool:
    failed = {id for each in run.findings if each.severity == "error" for id in checks_of(each)}
    return any(
        check.family in _RECORD_FAMILIES and (check.id in failed or check.status == "crashed")
        for check in run.checks
    )
