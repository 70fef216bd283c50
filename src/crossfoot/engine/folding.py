"""Applies severities and waivers to the offences, and folds consequences under their causes."""

from bisect import bisect_right
from collections.abc import Iterator
from datetime import date
from fnmatch import fnmatchcase
from typing import NamedTuple

import msgspec

from crossfoot.engine.definitions import Check
from crossfoot.engine.evidence import SAME_ITEM, UPSTREAM, Offence
from crossfoot.engine.run import Examination, Run
from crossfoot.policy import Waiver
from crossfoot.reports.model import Severity


class NamedWaiver(NamedTuple):
    waiver: Waiver
    applies: bool  # it has not expired, and its rows are within its cap

    def covers(self, offence: Offence) -> bool:
        return _in_scope(self.waiver, offence.sut, offence.test)


def waivers_of(run: Run, examination: Examination, today: date) -> list[NamedWaiver]:
    """Lists the waivers that name a check. Those that apply come first, capped before uncapped."""
    found = [
        NamedWaiver(each, today <= each.expires and _is_within_cap(each, run, examination))
        for each in run.policy.waivers
        if _matches(each.check, examination.check.id)
    ]
    return sorted(
        found,
        key=lambda its: (its.applies, is_capped(its.waiver), its.waiver.expires),
        reverse=True,
    )


def is_capped(waiver: Waiver) -> bool:
    return waiver.max_rows is not None or waiver.max_share is not None


def _is_within_cap(waiver: Waiver, run: Run, examination: Examination) -> bool:
    evidence = examination.evidence
    if not is_capped(waiver):
        return True
    if evidence.too_many:
        return False
    covered = [each for each in evidence.offences if _in_scope(waiver, each.sut, each.test)]
    if waiver.max_rows is not None and len(covered) > waiver.max_rows:
        return False
    if waiver.max_share is None or not covered:
        return True
    # A share of one SUT's or one test's items must not be thinned out by the rest of the run.
    suts = {each.sut for each in covered}
    keys = run.scan.keys
    in_scope = sum(sut in suts and _in_scope(waiver, sut, test) for sut, test, _ in keys)
    examined = evidence.examined * in_scope / len(keys) if in_scope else evidence.examined
    return len(covered) / max(examined, len(covered)) <= waiver.max_share


def _in_scope(waiver: Waiver, sut: str | None, test: str | None) -> bool:
    return _matches(waiver.sut, sut) and _matches(waiver.test, test)


def _matches(pattern: str | None, name: str | None) -> bool:
    return pattern is None or (name is not None and fnmatchcase(name, pattern))


_WEIGHT = {"note": 0, "warning": 1, "error": 2}


class Judged(msgspec.Struct, eq=False, gc=False):
    offence: Offence
    check: Check
    severity: Severity
    waiver: Waiver | None  # it excuses nothing once it has expired, or beyond its cap
    waived: bool
    cause: "Judged | None" = None

    @property
    def root(self) -> "Judged":
        return self.cause.root if self.cause else self


def fold(run: Run, today: date) -> list[Judged]:
    """Judges every offence of the checks that have run, in their order. None is dropped."""
    examinations = (run.examinations[id] for id in run.catalogue.checks if id in run.examinations)
    judged = [list(_judge(run, examination, today)) for examination in examinations]
    causes = _Causes(judged)
    for rows in judged:
        for row in rows:
            row.cause = causes.of(row)
        causes.learn(rows)
    everything = [row for rows in judged for row in rows]
    _blame_damaged_lines(everything)
    return everything


def _judge(run: Run, examination: Examination, today: date) -> Iterator[Judged]:
    check, offences = examination.check, examination.evidence.offences
    severity = run.policy.severity.get(check.id, check.severity)
    can_be_waived = offences and (severity != "note" or examination.evidence.held)
    waivers = waivers_of(run, examination, today) if can_be_waived else []
    for offence in offences:
        waiver, waived = next((its for its in waivers if its.covers(offence)), (None, False))
        yield Judged(offence, check, "note" if waived else severity, waiver, waived)


class _Causes:
    """Finds what explains an offence, mostly among the errors of earlier checks."""

    def __init__(self, judged: list[list[Judged]]) -> None:
        self._by_check = {
            rows[0].check.id: max(rows, key=lambda row: _WEIGHT[row.severity])
            for rows in judged
            if rows
        }
        self._by_item: dict[int | None, Judged] = {}
        self._by_scope: dict[tuple[str | None, ...], Judged] = {}
        self._malformed: dict[tuple[str | None, int | None], Judged] = {}  # by file and line

    def learn(self, rows: list[Judged]) -> None:
        if not rows or rows[0].check.severity != "error":
            return
        for row in rows:
            offence = row.offence
            if offence.item is not None:
                self._by_item.setdefault(offence.item, row)
            if offence.malformed and offence.line:
                self._malformed.setdefault((offence.file, offence.line), row)
        scopes = {(row.offence.sut, row.offence.test): row for row in rows}
        for scope, row in scopes.items():
            self._by_scope |= {scope: row, scope[:1]: row, (): row}

    def of(self, row: Judged) -> Judged | None:
        for cause in self._candidates(row.offence):
            if cause and cause.check is not row.check and _may_absorb(cause, row):
                return cause
        return None

    def _candidates(self, offence: Offence) -> Iterator[Judged | None]:
        if self._malformed:
            yield self._malformed.get((offence.file, offence.line))
            if (first := self._by_item.get(offence.item)) and first.offence.malformed:
                yield first
        for name in offence.follows:
            if name == SAME_ITEM:
                yield self._by_item.get(offence.item)
            elif name == UPSTREAM:
                scopes = ((offence.sut, offence.test), (offence.sut,), ())
                yield next(filter(None, map(self._by_scope.get, scopes)), None)
            else:
                yield self._by_check.get(name)


def _blame_damaged_lines(judged: list[Judged]) -> None:
    """Folds missing entries under damaged lines. Each lost entry explains one gap around it."""
    lost = [(r.offence.line or 0, r) for r in judged for _ in range(r.offence.lost_entries)]
    lost.sort(key=lambda entry: entry[0])
    gaps = [(r.offence.gap, r) for r in judged if lost and r.offence.gap and not r.cause]
    for (after, before), row in sorted(gaps, key=lambda gap: gap[0][1] - gap[0][0]):
        at = bisect_right(lost, after, key=lambda entry: entry[0])
        if at < len(lost) and lost[at][0] < before and _may_absorb(lost[at][1], row):
            row.cause = lost.pop(at)[1]


def _may_absorb(cause: Judged, row: Judged) -> bool:
    """Says whether a row may fold under a cause.

    A cause that is waived or less severe takes only the same item's rows of its own family.
    """
    root = cause.root
    if root is row:
        return False
    alike = root.check.family == row.check.family and root.offence.item == row.offence.item
    return _WEIGHT[root.severity] >= _WEIGHT[row.severity] or (
        alike and row.offence.item is not None
    )
