"""The pictures of one SUT's scores over time: the overall one, and one for each hazard or task."""

from collections.abc import Mapping
from datetime import datetime
from math import isfinite
from typing import NamedTuple

from crossfoot.rendering.axis import Axis
from crossfoot.reports.model import Verdict

_MARGIN = 0.08  # of the range, on each side
_LEAST_RANGE = 0.02  # of the highest score, so that a flat trend does not look wild
_LEAST_SECONDS = 3600


class Point(NamedTuple):
    started: datetime
    score: float
    verdict: Verdict


class Trend(NamedTuple):
    name: str | None  # None for the overall score
    points: list[Point]
    line: list[Point]  # it passes by a run in error, whose score can be any number
    y: Axis

    @property
    def change(self) -> float | None:
        """Since the first run."""
        return self.line[-1].score - self.line[0].score if self.line[1:] else None


class Trends(NamedTuple):
    overall: Trend | None
    parts: list[Trend]  # the one that has moved most comes first
    x: Axis
    dates: tuple[datetime, datetime]


def trends(scores: Mapping[str | None, list[Point]]) -> Trends | None:
    """Each list is oldest first. The parts share one scale, so that their moves compare."""
    kept = {name: [it for it in its if isfinite(it.score)] for name, its in scores.items()}
    kept = {name: points for name, points in kept.items() if points[1:]}
    if not kept:
        return None
    spans = {name: _span(_scores(points)) for name, points in kept.items()}
    is_fraction = {name: max(_scores(points)) <= 1 for name, points in kept.items()}
    widest = {
        kind: max((spans[n] for n in kept if n and is_fraction[n] == kind), default=0)
        for kind in (True, False)
    }
    parts = [
        _trend(name, kept[name], widest[is_fraction[name]])
        for name in sorted(filter(None, kept), key=lambda name: -spans[name])
    ]
    times = [point.started for points in kept.values() for point in points]
    first, last = min(times), max(times)
    x = _axis([first.timestamp(), last.timestamp()], _LEAST_SECONDS, margin=0)
    return Trends(_trend(None, kept[None], 0) if None in kept else None, parts, x, (first, last))


def _line(points: list[Point]) -> list[Point]:
    return [point for point in points if point.verdict != "error"]


def _scores(points: list[Point]) -> list[float]:
    return [min(max(point.score, -1e12), 1e12) for point in _line(points) or points]


def _span(values: list[float]) -> float:
    return max(values) - min(values)


def _trend(name: str | None, points: list[Point], least: float) -> Trend:
    scores = _scores(points)
    low, high = _axis(scores, max(least, _LEAST_RANGE * max(1, *map(abs, scores))), _MARGIN)
    return Trend(name, points, _line(points), Axis(high, low))


def _axis(values: list[float], least: float, margin: float) -> Axis:
    middle, half = (min(values) + max(values)) / 2, max(_span(values), least) * (0.5 + margin)
    return Axis(middle - half, middle + half)
