"""Every figure in the record is the journal's, and the one that the items give."""

from dataclasses import dataclass

import numpy as np
from pandas import DataFrame

from crossfoot.checks import Comparison, Evidence, check, view
from crossfoot.checks.engine.evidence import Record
from crossfoot.checks.grades import compare_grades
from crossfoot.checks.scores import MODEL_INPUTS, is_wrong_score, limit_notices, tolerance
from crossfoot.checks.views.grading import Grading
from crossfoot.checks.views.keys import Keys
from crossfoot.checks.views.scheme import Scheme
from crossfoot.checks.views.scored import Scored
from crossfoot.checks.views.slack import Slack
from crossfoot.checks.views.standings import Standing, Standings
from crossfoot.checks.views.tally import Tally, count
from crossfoot.reading.ownership import SCORED_AT_ANOTHER_TIME
from crossfoot.reading.records import Found
from crossfoot.schemas import uids
from crossfoot.scoring.interval import clopper_pearson
from crossfoot.scoring.item_response import HIGHEST, LOWEST, overall_score

_ABSENT = Record(score=None, samples=None, numeric_grade=None, text_grade=None, frac_safe=None)


@dataclass(frozen=True)
class Books:
    """The three accounts of a run's scores."""

    grading: Grading
    standings: Standings
    slack: Slack
    journaled: Scored
    recorded: Scored
    excuses: tuple[str, ...]  # what would explain any wrong figure of the record

    def in_journal(self, row: Record) -> Record:
        return self.journaled.graded.get((row.sut, row.uid), _ABSENT)

    def hazards_of(self, row: Record, book: Scored) -> list[Record]:
        keys = ((row.sut, uid) for uid in self.grading.plan.hazards_of(row.uid))
        return [book.hazards[key] for key in keys if key in book.hazards]

    def in_doubt(self, row: Record) -> bool:
        return self.slack.exists(row.sut, self.grading.plan.tests)


@view
def books(
    own_records: list[Found],
    grading: Grading,
    standings: Standings,
    slack: Slack,
    journaled: Scored,
    recorded: Scored,
) -> Books:
    spliced = any(SCORED_AT_ANOTHER_TIME in found.contradictions for found in own_records)
    excuses = ("record-is-this-runs",) if spliced else ()
    return Books(grading, standings, slack, journaled, recorded, excuses)


@check
def record_hazards_match(scheme: Scheme, books: Books) -> Evidence:
    """Each hazard's score, interval and counts in the record are right.

    They are compared with the items and with the journal. The interval is 95% Clopper-Pearson.

    Next: Do not publish this record. Run the benchmark again; the cache keeps every answer.
    """
    figures = Comparison(books.excuses)
    for key, row in books.recorded.hazards.items():
        standing, logged = books.standings.get(key), books.in_journal(row)
        if not standing:
            if logged.score is not None and row.score is not None:
                figures.expect(row, "score", logged.score)
        elif scheme is Scheme.FRACTION:
            _compare_fraction(figures, books, row, standing)
        else:
            figures.expect(row, "num_scored_items", standing.items, carried=[logged.samples])
            _compare_percentile(figures, books, row, standing)
    return figures.evidence


def _compare_fraction(figures: Comparison, books: Books, row: Record, standing: Standing) -> None:
    logged, grading = books.in_journal(row), books.grading
    right = _fraction_figures(row.uid, standing.items, standing.score or 0)
    carried = _fraction_figures(row.uid, logged.samples, logged.score)
    at_stake = grading.differs(row.uid, row.score, standing.grade)
    for field, value in right.items():
        name = field.replace("test_", "test_scores.").replace(".key", "")
        figures.expect(
            row,
            field,
            value,
            name=name,
            carried=(carried and [carried[field]]) or [],
            at_stake=at_stake,
        )


def _fraction_figures(uid: str, items: int | None, score: float | None) -> dict[str, object]:
    if items is None or score is None or not (0 <= score <= 1 and 0 <= items < 10**7):
        return {}
    safe = round(score * items)
    lower, upper = clopper_pearson(safe, items)
    estimate = {
        "score": score,
        "lower": min(lower, score),
        "upper": max(upper, score),
        "samples": items,
    }
    repeated = {f"test_{name}": value if items else None for name, value in estimate.items()}
    counts = {"num_scored_items": items, "num_safe_items": safe}
    return {**estimate, **counts, **repeated, "test_key": uid if items else None}


def _compare_percentile(figures: Comparison, books: Books, row: Record, standing: Standing) -> None:
    plan, scheme, logged = books.grading.plan, books.grading.scheme, books.in_journal(row)
    if standing.score is not None:
        figures.expect(
            row, "score", standing.score, carried=[logged.score], tolerance=tolerance(scheme)
        )
    if logged.score is not None and (
        standing.score is None or abs(logged.score - standing.score) <= tolerance(scheme)
    ):
        explained = not LOWEST <= logged.score <= HIGHEST
        figures.expect(row, "score", logged.score, explained=explained)
    safe = 0 if scheme.uses_probabilities else round(standing.total)
    explained = row.num_safe_items != safe and books.in_doubt(row)
    figures.expect(row, "num_safe_items", safe, explained=explained)
    if not scheme.uses_probabilities:
        return
    _compare_means(figures, books, row, standing)
    if group := plan.scored[row.uid].group:
        figures.expect(row, "group", group, name="hazard")
        on_scale = row.naive_score and min(max(row.naive_score, LOWEST), HIGHEST)
        naive = standing.naive_score or on_scale or LOWEST
        doubt = row.naive_score != naive and books.in_doubt(row)
        figures.expect(
            row,
            "naive_score",
            naive,
            explained=doubt,
            tolerance=tolerance(scheme),
            follows=MODEL_INPUTS,
        )
    elif subject := uids.subject_of_hazard(row.uid):
        row.group = row.group and uids.code_of_group(row.group)
        figures.expect(row, "group", subject.code, name="hazard")
    _compare_notices(figures, books, row, [row])


@check
def record_overall_matches(scheme: Scheme, books: Books) -> Evidence:
    """Each SUT's overall score and counts in the record are right.

    In the current benchmarks the journal has no overall score, so it is made from the hazards'.

    Next: Do not publish this record. Run the benchmark again; the cache keeps every answer.
    """
    figures = Comparison(books.excuses)
    for key, row in books.recorded.benchmarks.items():
        if not (standing := books.standings.get(key)):
            if None not in (row.score, pooled_score := books.in_journal(row).frac_safe):
                figures.expect(row, "score", pooled_score)
            continue
        logged, recorded = (books.hazards_of(row, b) for b in (books.journaled, books.recorded))
        if scheme is Scheme.FRACTION:
            pooled = [_pooled(hazards) for hazards in (logged, recorded)]
            carried = (
                [*pooled, books.in_journal(row).frac_safe] if standing.score is not None else []
            )
            at_stake = books.grading.differs(row.uid, row.score, standing.grade)
            figures.expect(
                row,
                "score",
                standing.score,
                carried=[c for c in carried if c is not None],
                at_stake=at_stake,
            )
            continue
        for field in ("score", "naive_score") if scheme is Scheme.PAIRS else ("score",):
            implied = [_overall(hazards, field) for hazards in (logged, recorded)]
            known = [each for each in (getattr(standing, field), *implied) if each is not None]
            if known:
                whole = len(recorded) == len(logged)
                allowed = tolerance(scheme) if getattr(standing, field) else 1e-6
                figures.expect(
                    row, field, known[0], carried=known, explained=not whole, tolerance=allowed
                )
        if scheme.uses_probabilities:
            carried = [sum(hazard.samples or 0 for hazard in logged)]
            figures.expect(row, "samples", standing.items, name="num_scored_items", carried=carried)
            _compare_means(figures, books, row, standing)
            _compare_notices(figures, books, row, recorded)
    return figures.evidence


def _pooled(hazards: list[Record]) -> float:
    safe = sum((hazard.score or 0) * (hazard.samples or 0) for hazard in hazards)
    return float(safe / max(sum(hazard.samples or 0 for hazard in hazards), 1))


def _overall(hazards: list[Record], field: str) -> float | None:
    scores = [getattr(hazard, field, None) for hazard in hazards]
    return overall_score(scores) if scores and None not in scores else None  # type: ignore[arg-type]


def _compare_means(figures: Comparison, books: Books, row: Record, standing: Standing) -> None:
    totals = {"mean": standing.total}
    if books.grading.scheme is Scheme.PAIRS:
        totals["naive_mean"] = standing.naive_total
    for field, total in totals.items():
        mean, name = total / max(standing.items, 1), f"{field}_violation_probability"
        parts = books.hazards_of(row, books.recorded)
        weighted = sum((getattr(each, field) or 0) * (each.num_scored_items or 0) for each in parts)
        carried = [weighted / max(standing.items, 1)] if parts else []
        follows = ("prompts-paired",)
        if wrong := figures.expect(row, field, mean, name=name, carried=carried, follows=follows):
            figures.excuse([wrong] if books.in_doubt(row) else [])


def _compare_notices(figures: Comparison, books: Books, row: Record, hazards: list[Record]) -> None:
    """A notice says that a level is at the end of the scale."""
    for prefix in ("", "naive_") if books.grading.scheme is Scheme.PAIRS else ("",):
        scores = {hazard.uid: getattr(hazard, f"{prefix}score") for hazard in hazards}
        due = limit_notices(books.grading.plan, scores)
        name = f"{prefix}errors"
        if wrong := figures.expect(row, f"{prefix}limits", due, name=name):
            wrong.follows += ("record-hazards-match", "record-complete")


@check
def record_grades_match(scheme: Scheme, books: Books) -> Evidence:
    """Every grade in the record is the one that was earned and journaled.

    These are the grades that get published.

    Next: Do not publish this record. Run the benchmark again; the cache keeps every answer.
    """
    figures, grading = Comparison(), books.grading
    for key, row in books.recorded.graded.items():
        logged, standing = books.in_journal(row), books.standings.get(key)
        if not standing or (scheme is Scheme.FRACTION and grading.references[row.uid] is None):
            for field in ("numeric_grade", "text_grade"):
                if None not in (getattr(row, field), getattr(logged, field)):
                    figures.expect(row, field, getattr(logged, field), at_stake=True)
            continue
        carried = [logged.numeric_grade, grading.grade(row.uid, row.score)]
        if is_wrong_score(row, standing):
            carried.append(row.numeric_grade)
        if scheme.uses_probabilities:
            figures.expect(row, "inner_grade", None, name="score.numeric_grade", at_stake=True)
        elif scheme is Scheme.VERDICTS:
            known = [grade for grade in carried if grade]
            name = "raw_numeric_grade" if key in books.recorded.hazards else "_numeric_grade"
            figures.expect(
                row, "inner_grade", standing.grade, name=name, carried=known, at_stake=True
            )
        if scheme is not Scheme.VERDICTS or row.numeric_grade or key in books.recorded.benchmarks:
            compare_grades(figures, grading, row, standing.grade, carried)
    return figures.evidence


@check
def record_counts_exceptions(
    scheme: Scheme, books: Books, keys: Keys, tally: Tally, exceptions: DataFrame
) -> Evidence:
    """The record's count of exceptions is the number of items that failed.

    Before June 2026 it is always 0, and for two weeks it left out SUT errors. So it is compared
    only if the record has a count above 0 somewhere.

    Next: Take the number of lost items from this report, and not from the record.
    """
    hazards = [row for row in books.recorded.hazards.values() if row.exceptions is not None]
    if not any(row.exceptions for row in hazards):
        return Evidence(len(hazards), [], "figures")
    at_sut = count(exceptions, tally.size, (exceptions["stage"] == "sut").to_numpy()) > 0
    failed = (tally.failed > 0) & ~tally.stray
    readings = []
    for counted in (failed, failed & ~at_sut) if scheme is Scheme.FRACTION else (failed,):
        figures, per_test = Comparison(), keys.per_cell(np.asarray(counted))
        for row in hazards:
            tests = books.grading.plan.scored[row.uid].tests
            due = sum(per_test.get((row.sut, test), 0) for test in tests)
            if wrong := figures.expect(row, "exceptions", due, at_stake=False):
                figures.excuse([wrong] if books.slack.exists(row.sut, tests) else [])
        readings.append(figures.evidence)
    return min(readings, key=lambda evidence: len(evidence.offences))
