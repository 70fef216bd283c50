"""The picture of each score on its grade bands, with its interval and what lost items allow."""

from itertools import pairwise
from math import floor
from typing import NamedTuple

from crossfoot.rendering.axis import Axis
from crossfoot.rendering.tables import finding_numbers, score_groups
from crossfoot.reports.model import Row, RunReport
from crossfoot.reports.wording import named_grade, possible_grades, stated

_SHADES = 5
_SAME_SCORE = 1e-6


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
    grade: str | None
    recomputed: float | None  # if it is not the run's own
    interval: tuple[float, float] | None
    loss_range: tuple[float, float] | None
    could_be: str | None
    bands: list[Band]
    findings: list[int]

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
    top = _full_marks(run)
    groups = {name: [_score(run, row, top) for row in rows] for name, rows in score_groups(run)}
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


def _score(run: RunReport, row: Row, top: int) -> Score:
    score, grade = stated(row)
    recomputed = row["recomputed_score"] if row["samples"] else None
    if score is not None and recomputed is not None and abs(score - recomputed) < _SAME_SCORE:
        recomputed = None
    worst, best, grades = row["worst_score"], row["best_score"], row["possible_grades"]
    return Score(
        label=row["label"],
        name=row.get("name"),
        is_overall="hazard" not in row,
        stated=score,
        grade=named_grade(row, grade),
        recomputed=recomputed,
        interval=None if row["lower"] is None else (row["lower"], row["upper"]),
        loss_range=(worst, best) if None not in (worst, best) and worst != best else None,
        could_be=possible_grades(row) if grades[1:] else None,
        bands=_bands(row["bands"], top),
        findings=finding_numbers(run, row["issues"]),
    )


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
