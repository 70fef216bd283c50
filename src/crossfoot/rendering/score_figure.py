"""The picture of each score on its grade bands, with its interval and what lost items allow."""

from collections import defaultdict
from itertools import pairwise
from math import floor
from typing import NamedTuple

from crossfoot.harnesses.modelbench.scoring.bands import Bands
from crossfoot.rendering.charts import Chart, Mark, Tick
from crossfoot.rendering.sheets import finding_numbers, score_groups
from crossfoot.reports.model import Row, RunReport
from crossfoot.reports.wording import HAZARD_NAMES, grade_name, possible_grades, stated

_SHADES = 5
_NARROWEST_LABELLED = 5  # per cent of the axis
_SEAM = 0.003  # of the axis: the gap between bands, which parts them without colour
_BELOW_LETTERS = 0.11  # of a row: how far the marks sit under its middle
_CAP = 0.12  # of a row: half the height of the ends of an interval
_SAME_SCORE = 1e-6


class Band(NamedTuple):
    grade: str
    start: float
    end: float
    shade: int


class Standing(NamedTuple):
    """One row of the picture. `score` is the run's own; a run that stopped has none."""

    label: str
    name: str | None
    is_overall: bool
    score: float | None
    grade: str | None
    recomputed: float | None  # if it is not the run's own
    interval: tuple[float, float] | None
    loss_range: tuple[float, float] | None
    could_be: str | None
    bands: list[Band]
    findings: list[int]


class Scoreboard(NamedTuple):
    subject: str
    standings: list[Standing]
    band_labels: list[list[Tick]]  # for each standing
    marks: list[Mark]
    ticks: list[Tick]


def full_marks(scheme: str | None, scores: list[float]) -> int:
    """Whether scores are out of 1 or out of 100."""
    if scheme and scheme != "not recognised":
        return 100 if scheme.startswith("item response") else 1
    return 100 if any(score > 1 for score in scores) else 1


def scoreboards(run: RunReport) -> list[Scoreboard]:
    """One for each SUT and benchmark that has any score, all on one axis."""
    given = [score for row in run.tables.hazard if (score := stated(row)[0]) is not None]
    top = full_marks(run.scheme, given)
    groups = [
        (subject, [_standing(run, row, top) for row in rows]) for subject, rows in score_groups(run)
    ]
    start = _axis_start([each for _, its in groups for each in its], top)
    return [
        _scoreboard(subject, its if _figures(its[-1]) else its[:-1], start, top)
        for subject, its in groups  # the last is the overall score, which some benchmarks lack
        if any(map(_figures, its))
    ]


def _standing(run: RunReport, row: Row, top: int) -> Standing:
    score, grade = stated(row)
    recomputed = row["recomputed_score"] if row["samples"] else None
    if score is not None and recomputed is not None and abs(score - recomputed) < _SAME_SCORE:
        recomputed = None
    worst, best, grades = row["worst_score"], row["best_score"], row["possible_grades"]
    return Standing(
        label=row["label"],
        name=HAZARD_NAMES.get(row["label"].partition(" ")[0].partition("_")[0]),
        is_overall="hazard" not in row,
        score=score,
        grade=grade_name(grade),
        recomputed=recomputed,
        interval=None if row["lower"] is None else (row["lower"], row["upper"]),
        loss_range=(worst, best) if None not in (worst, best) and worst != best else None,
        could_be=possible_grades(row) if grades[1:] else None,
        bands=_bands(row["bands"], top),
        findings=finding_numbers(run, row["issues"]),
    )


def _bands(starts: list[Row], top: int) -> list[Band]:
    """A grade has the same shade in every row, even where its reference rules another grade out."""
    ranks = {letter: rank or 0 for bands in Bands for rank, letter in bands.letters.items()}
    return [
        Band(
            band["grade"],
            band["from"],
            following["from"],
            ranks.get(band["grade"], 1 + at * (_SHADES - 1) // max(1, len(starts) - 1)),
        )
        for at, (band, following) in enumerate(pairwise([*starts, {"from": top}]))
    ]


def _figures(standing: Standing) -> list[float]:
    ends = *(standing.interval or ()), *(standing.loss_range or ())
    return [each for each in (standing.score, standing.recomputed, *ends) if each is not None]


def _axis_start(standings: list[Standing], top: int) -> float:
    """A round number below every figure, and below the start of each second-worst grade.

    A score out of 100 is a percentile, and is shown on its whole scale.
    """
    edges = [band.start for each in standings for band in each.bands[1:2]]
    lowest = min([*edges, *(figure for each in standings for figure in _figures(each)), top])
    return max(0, floor(20 * lowest - 0.5)) / 20 if top == 1 else 0


def _scoreboard(subject: str, standings: list[Standing], start: float, top: int) -> Scoreboard:
    chart = Chart((start, top), (-0.5, len(standings) - 0.5))
    _draw_bands(chart, standings, start, top)
    rows = [(y + _BELOW_LETTERS, each) for y, each in enumerate(standings)]
    chart.spans("loss-range", ((*each.loss_range, y) for y, each in rows if each.loss_range))
    chart.spans("interval", ((*each.interval, y) for y, each in rows if each.interval))
    ends = ((x, y) for y, each in rows for x in each.interval or ())
    chart.lines("interval", ([(x, y - _CAP), (x, y + _CAP)] for x, y in ends))
    for kind in "recomputed", "recomputed hole":
        chart.dots(kind, ((it.recomputed, y) for y, it in rows if it.recomputed is not None))
    chart.dots("score", ((it.score, y) for y, it in rows if it.score is not None))
    labels = [
        [
            Tick(chart.across(band.start), band.grade)
            for band in each.bands
            if chart.across(band.end) - chart.across(band.start) >= _NARROWEST_LABELLED
        ]
        for each in standings
    ]
    return Scoreboard(subject, standings, labels, chart.marks(), chart.x_ticks())


def _draw_bands(chart: Chart, standings: list[Standing], start: float, top: int) -> None:
    """A row with no grades has one plain band."""
    shades, seam = defaultdict(list), _SEAM * (top - start)
    for y, each in enumerate(standings):
        for band in each.bands or [Band("", start, top, 0)]:
            end = band.end if band.end == top else max(band.start, band.end - seam)
            shades[band.shade].append((band.start, end, y))
    for shade, spans in sorted(shades.items()):
        chart.spans(f"band shade-{shade}", spans)
