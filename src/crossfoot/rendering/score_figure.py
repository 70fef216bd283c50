"""The picture of each score on its grade bands, with its interval and what lost items allow."""

from collections.abc import Sequence
from itertools import pairwise
from math import floor
from typing import NamedTuple, TypeVar

from crossfoot.rendering.axis import Axis
from crossfoot.rendering.run_tables import finding_numbers, main_scores, score_groups, score_range
from crossfoot.reports.model import Row, RunReport
from crossfoot.reports.wording import named_grade, stated

_SHADES = 5
_SAME_SCORE = 1e-6

Value = TypeVar("Value", float, str)


class Band(NamedTuple):
    grade: str
    name: str | None
    start: float
    end: float
    shade: int


class Score(NamedTuple):
    """One row of the picture. `stated` is the run's own score; a run that stopped has none."""

    label: str
    name: str | None
    is_overall: bool
    stated: float | None
    recomputed: float | None  # if the run gave another, or none
    interval: tuple[float, float] | None
    loss_range: tuple[float, float] | None
    could_be: str | None
    findings: list[int]
    bands: Sequence[Band] = ()
    grade: str | None = None
    grade_name: str | None = None
    recomputed_grade: str | None = None  # its name, if the run gave another

    @property
    def is_wrong(self) -> bool:
        return None not in (self.stated, self.recomputed) or bool(self.recomputed_grade)

    @property
    def values(self) -> list[float]:
        ends = *(self.interval or ()), *(self.loss_range or ())
        return [each for each in (self.stated, self.recomputed, *ends) if each is not None]


class ScoreFigure(NamedTuple):
    subject: str
    scores: list[Score]
    axis: Axis


def score_figures(run: RunReport) -> list[ScoreFigure]:
    """One for each SUT and benchmark that has any score, all on one axis."""
    if run.tables.metric:
        rows = main_scores(run)
        tasks = {sut: [_task(run, row) for row in rows if row["sut"] == sut] for sut in run.suts}
        return [ScoreFigure(sut, its, Axis(0, 1)) for sut, its in tasks.items() if its]
    top = _full_marks(run)
    groups = {name: [_hazard(run, row, top) for row in rows] for name, rows in score_groups(run)}
    axis = _axis([each for its in groups.values() for each in its], top)
    return [
        ScoreFigure(subject, [each for each in its if each.values or not each.is_overall], axis)
        for subject, its in groups.items()
        if any(each.values for each in its)
    ]


def _full_marks(run: RunReport) -> int:
    """Whether scores are out of 1 or out of 100."""
    if run.scheme and run.scheme != "not recognised":
        return 100 if run.scheme.startswith("item response") else 1
    return 100 if any((stated(row)[0] or 0) > 1 for row in run.tables.hazard) else 1


def _task(run: RunReport, row: Row) -> Score:
    attempt = next((it for it in run.attempts if it.benchmark == row["benchmark"]), None)
    score, recomputed = _disputed(row, [row.get("score")], row.get("recomputed_score"))
    return Score(
        label=row["metric"],
        name=row["benchmark"],
        is_overall=bool(row.get("is_group")),
        stated=score,
        recomputed=recomputed,
        interval=_range(attempt.lower, attempt.upper) if attempt else None,
        loss_range=_range(row.get("worst_score"), row.get("best_score")),
        could_be=score_range(row),
        findings=finding_numbers(run, row["issues"]),
    )


def _hazard(run: RunReport, row: Row, top: int) -> Score:
    """With nothing to recompute from, the record is held to the journal."""
    scores = [row["record_score"], row["journal_score"]]
    grades = [None if it == "N/A" else it for it in (row["record_grade"], row["journal_grade"])]
    own_score = row["recomputed_score"] if row["samples"] else None
    own_grade = row["recomputed_grade"] if row["samples"] else None
    score, recomputed = _disputed(row, scores, scores[1] if own_score is None else own_score)
    grade, other_grade = _disputed(row, grades, own_grade or grades[1])
    return Score(
        label=row["label"],
        name=row.get("name"),
        is_overall="hazard" not in row,
        stated=score,
        recomputed=recomputed,
        interval=_range(row["lower"], row["upper"]),
        loss_range=_range(row["worst_score"], row["best_score"]),
        could_be=_could_be(row),
        findings=finding_numbers(run, row["issues"]),
        bands=_bands(row["bands"], top),
        grade=grade,
        grade_name=named_grade(row, grade),
        recomputed_grade=grade and named_grade(row, other_grade),
    )


def _disputed(
    row: Row, given: list[Value | None], right: Value | None
) -> tuple[Value | None, Value | None]:
    """What the run states, a wrong value before a right one, and then what it should have stated.

    A difference that no check found is within that check's tolerance.
    """
    stated = [value for value in given if value is not None]
    if row["issues"] and right is not None:
        for value in stated:
            if value != right if isinstance(value, str) else abs(value - right) > _SAME_SCORE:
                return value, right
    return (stated[0], None) if stated else (None, right)


def _could_be(row: Row) -> str | None:
    names = [named_grade(row, grade) for grade in row["possible_grades"]]
    if not names:
        return score_range(row)
    return f"{names[0]} {'to' if names[2:] else 'or'} {names[-1]}" if names[1:] else None


def _range(low: float | None, high: float | None) -> tuple[float, float] | None:
    return None if low is None or high is None or low == high else (low, high)


def _bands(starts: list[Row], top: int) -> list[Band]:
    """A band with no rank of its own takes its shade from its place."""
    return [
        Band(
            band["grade"],
            band.get("name"),
            band["from"],
            following["from"],
            band.get("rank") or 1 + at * (_SHADES - 1) // max(1, len(starts) - 1),
        )
        for at, (band, following) in enumerate(pairwise([*starts, {"from": top}]))
    ]


def _axis(scores: list[Score], top: int) -> Axis:
    """It starts below every value and each second-worst grade. Percentiles get the whole scale."""
    edges = [band.start for each in scores for band in each.bands[1:2]]
    lowest = min([*edges, *(value for each in scores for value in each.values), top])
    return Axis(floor(max(0, 20 * lowest - 0.5)) / 20 if top == 1 else 0, top)
