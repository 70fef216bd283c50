"""Compares an attempt with other attempts, whatever order they were checked in.

A report holds what the history checks found in the store of its day. Since then an earlier run may
have arrived, or been accepted, so the board asks here and does not take the report's word.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from typing import NamedTuple

from crossfoot.history import answers, changes
from crossfoot.history.changes import ModelChange, ScoreChange
from crossfoot.history.past import StoredAttempt
from crossfoot.history.snapshot import (
    Performance,
    Snapshot,
    StatedScore,
    UnreadableSnapshot,
    decode,
)
from crossfoot.policy import Policy, Thresholds, Waiver
from crossfoot.reports import comparison
from crossfoot.reports.comparison import SettingChange
from crossfoot.reports.model import SEVERITIES, Attempt, Finding, SettingTopic, Severity, Waived

SETTING_CHECKS: dict[SettingTopic, str] = {
    "references": "references-unchanged",
    "prompts": "prompt-files-unchanged",
    "judges": "annotators-unchanged",
    "options": "sut-options-unchanged",
}
# The checks against the last ready attempt, with their default severities.
_DRIFT_SEVERITIES: dict[str, Severity] = {
    **dict.fromkeys(SETTING_CHECKS.values(), "warning"),
    "scores-steady": "warning",
    "grades-steady": "warning",
    "grades-clear-of-noise": "note",
    "stock-answers-judged-alike": "note",
    "failures-steady": "warning",
    "latency-steady": "warning",
}
DRIFT_CHECKS = frozenset(_DRIFT_SEVERITIES)
# The checks against the runs of other models.
CACHED_REPLIES, SHARED_REPLIES = PEER_CHECKS = "cached-replies-own", "answers-not-shared"
MISDATED = "start-in-past"
# Of every check whose findings the board works out for itself. A cause comes before its effects.
DEFAULT_SEVERITIES: dict[str, Severity] = {
    **_DRIFT_SEVERITIES,
    CACHED_REPLIES: "error",
    SHARED_REPLIES: "warning",
    MISDATED: "warning",
}
# The check that explains a change of grade, by that change's cause.
GRADE_CAUSES = {changes.NEW_REFERENCE: "references-unchanged", changes.SCORE_MOVED: "scores-steady"}


class Drift(NamedTuple):
    """One difference from another attempt."""

    check: str
    sentence: str
    test: str | None
    follows: str | None = None  # the check that would explain it
    rows: int = 1  # how many offending rows it stands for
    examined: int = 1


@dataclass(frozen=True)
class AttemptChange:
    """An attempt against the last ready attempt at its subject."""

    earlier: StoredAttempt
    attempt: Attempt
    performance: Performance | None
    limits: Thresholds
    attempts: int  # in its run, which share the allowance of false alarms

    @cached_property
    def earlier_performance(self) -> Performance | None:
        return stored_performance(self.earlier)

    @cached_property
    def measured(self) -> ModelChange:
        """Compares the items. If either attempt has none stored, it compares the stated scores."""
        before, after = self.earlier.attempt, self.attempt
        old, new = self.earlier_performance, self.performance
        if not (old and new):
            old, new = _stated_only(before), _stated_only(after)
        if before.metric != after.metric:  # its score measures something else
            old = Performance({}, old.packed_items, old.failed, old.calls, old.latency)
        stderrs = {after.benchmark: (changes.stated_stderr(before), changes.stated_stderr(after))}
        since = self.earlier.run_name
        return ModelChange(after.sut, since, old, new, self.limits, self.attempts, stderrs)

    def setting_drifts(self) -> Iterator[Drift]:
        """Gives one for each check that has changed settings, and each test that they concern."""
        by_check = defaultdict(list)
        for each in comparison.changes_over_time(self.earlier.attempt, self.attempt):
            by_check[SETTING_CHECKS[each.topic]].append(each)
        for check, its in by_check.items():
            sentence = f"Since {self.earlier.run_name}, {comparison.describe(its)}."
            tests = (it.test for each in its for it in hazards_concerned(each, self.performance))
            for test in dict.fromkeys(tests) or [self.attempt.benchmark]:
                yield Drift(check, sentence, test)

    def drifts(self) -> Iterator[Drift]:
        measured = self.measured
        yield from self.setting_drifts()
        for score in sorted(measured.scores, key=lambda each: each.p or 0):
            if score.moved:
                yield self._of_score("scores-steady", score, measured.score_sentence(score))
            if score.regraded:
                cause = measured.grade_cause(score)
                check = "grades-steady" if cause else "grades-clear-of-noise"
                drift = self._of_score(check, score, measured.grade_sentence(score))
                yield drift._replace(follows=GRADE_CAUSES.get(cause or ""))
        if len(measured.rejudged_items):
            sentence = f"{measured.model} gives {measured.rejudged_phrase}."
            yield Drift("stock-answers-judged-alike", sentence, None)
        if measured.failures_jumped:
            yield Drift("failures-steady", measured.failure_sentence, self.attempt.benchmark)
        if measured.latency_jumped:
            yield Drift("latency-steady", measured.latency_sentence, self.attempt.benchmark)

    def _of_score(self, check: str, score: ScoreChange, said: str) -> Drift:
        return Drift(check, f"Since {self.earlier.run_name}, {said}.", score.after.test)


def hazards_concerned(change: SettingChange, performance: Performance | None) -> list[StatedScore]:
    """Lists the hazards that a setting belongs to. It is none if that is the whole benchmark."""
    hazards = {k: it for k, it in performance.scores.items() if it.hazard} if performance else {}
    if change.topic == "references":
        own = change.name.removeprefix("reference.")
        return [it for key, it in hazards.items() if own in (key.split()[0], it.hazard)]
    return list(hazards.values()) if change.kind == "protocol" and change.topic != "judges" else []


def findings(
    earlier: StoredAttempt, later: StoredAttempt, policy: Policy, today: date
) -> list[Finding]:
    """Lists the findings of DRIFT_CHECKS that a person must accept before `later` is ready."""
    limits, attempts = policy.thresholds, len(later.run.attempts)
    change = AttemptChange(earlier, later.attempt, stored_performance(later), limits, attempts)
    return as_findings(change.drifts(), later.attempt.sut, policy, today)


def borrowed(
    model: str, benchmark: str, own: Snapshot, latest: Mapping[str, Snapshot], limits: Thresholds
) -> Iterator[Drift]:
    """Lists what a model's run has taken from earlier runs, as the two PEER_CHECKS find it.

    `latest` has the latest sound run of each model.
    """
    performance = own.suts[model]
    long_answers = answers.long_answers(performance, limits)
    for other, earlier in latest.items():
        theirs, where = earlier.suts[other], f"{other} in {earlier.name}"
        cached = len(answers.others_verdicts(own, model, earlier, other, limits))
        if other != model:
            cached += len(answers.others_cached_answers(performance, theirs, limits))
            same, compared = answers.shared_answers(long_answers, theirs, limits)
            if len(same):
                said = f"{len(same):,} of {compared:,} long answers are those of {where}."
                yield Drift(SHARED_REPLIES, said, benchmark, CACHED_REPLIES, len(same), compared)
        if cached:
            said = f"A cache gave {cached:,} items the answers or verdicts of {where}."
            yield Drift(CACHED_REPLIES, said, benchmark, None, cached, len(performance.items))


def stored_performance(stored: StoredAttempt) -> Performance | None:
    """Reads an attempt's items from its run's snapshot, unless that is gone or damaged."""
    return performances_in(stored.snapshot() or b"").get(
        (stored.attempt.sut, stored.attempt.benchmark)
    )


@lru_cache(maxsize=8)  # the tasks of a run are asked for in turn, and share one snapshot
def performances_in(snapshot: bytes) -> Mapping[tuple[str, str], Performance]:
    """Splits a stored snapshot by model and benchmark. A damaged one has nothing."""
    try:
        return decode(snapshot).by_subject()
    except UnreadableSnapshot:
        return {}


def _stated_only(attempt: Attempt) -> Performance:
    test = attempt.benchmark if attempt.metrics else None
    score = StatedScore(attempt.benchmark, None, test, [], attempt.score, attempt.grade)
    return Performance({attempt.benchmark: score}, b"", None)


def as_findings(drifts: Iterable[Drift], model: str, policy: Policy, today: date) -> list[Finding]:
    """Applies the policy's severities and waivers, and leaves out what another finding explains."""
    by_check: dict[str, list[Drift]] = defaultdict(list)
    for each in drifts:
        by_check[each.check].append(each)
    found: dict[str, Finding] = {}
    for check, default in DEFAULT_SEVERITIES.items():
        severity = policy.severity.get(check, default)
        its = [each for each in by_check[check] if not _is_explained(each, severity, found)]
        if severity == "note":
            continue
        waivers = {each: _waiver(each, its, model, policy, today) for each in its}
        used = filter(None, waivers.values())
        if unwaived := [each.sentence for each in its if not waivers[each]]:
            message = " ".join(dict.fromkeys(unwaived))
            found[check] = Finding(check, severity, message, len(unwaived), problem=unwaived[0])
        elif severity == "error" and (uncapped := [it for it in used if _is_uncapped(it)]):
            waived = Waived(uncapped[0].reason, str(uncapped[0].expires), uncapped_error=True)
            said = its[0].sentence
            found[check] = Finding(check, "note", said, len(its), problem=said, waived=waived)
    return sorted(found.values(), key=lambda each: SEVERITIES.index(each.severity))


def _is_explained(drift: Drift, severity: Severity, found: Mapping[str, Finding]) -> bool:
    cause = found.get(drift.follows or "")
    return cause is not None and SEVERITIES.index(cause.severity) <= SEVERITIES.index(severity)


def _waiver(
    drift: Drift, alike: Sequence[Drift], model: str, policy: Policy, today: date
) -> Waiver | None:
    """Finds a waiver that covers a drift and allows all like it, and one with a cap if it can."""

    def covers(waiver: Waiver, each: Drift) -> bool:
        scopes = (waiver.check, each.check), (waiver.sut, model), (waiver.test, each.test)
        return all(not glob or (name and fnmatchcase(name, glob)) for glob, name in scopes)

    for waiver in sorted(policy.waivers, key=_is_uncapped):
        rows = sum(each.rows for each in alike if covers(waiver, each))
        is_within_cap = (waiver.max_rows is None or rows <= waiver.max_rows) and (
            waiver.max_share is None or drift.rows <= waiver.max_share * drift.examined
        )
        if today <= waiver.expires and is_within_cap and covers(waiver, drift):
            return waiver
    return None


def _is_uncapped(waiver: Waiver) -> bool:
    return waiver.max_rows is None and waiver.max_share is None
