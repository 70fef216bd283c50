"""The picture of one SUT's scores over time."""

from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

from crossfoot.rendering.axis import Axis
from crossfoot.reports.model import Verdict

_MARGIN = 0.06  # of the range, on each side
_LEAST_RANGE = 0.02  # of the highest score, so that a flat trend does not look wild
_LEAST_SECONDS = 3600

Point = tuple[float, float]


class Night(NamedTuple):
    started: datetime
    verdict: Verdict
    score: float | None  # None if the benchmark has no overall score
    hazards: dict[str, float]


class Trend(NamedTuple):
    lines: dict[str | None, list[Point]]
    dots: dict[Verdict, list[Point]]
    x: Axis
    y: Axis
    dates: list[datetime]


def trend(nights: list[Night]) -> Trend | None:
    """`nights` are oldest first. No line passes through a run in error."""
    if len(nights) < 2:
        return None
    lines: dict[str | None, list[Point]] = defaultdict(list)  # by hazard; None is overall
    dots: dict[Verdict, list[Point]] = defaultdict(list)
    for night in nights:
        day = night.started.timestamp()
        overall = {} if night.score is None else {None: night.score}
        dots[night.verdict] += [(day, score) for score in (overall or night.hazards).values()]
        if night.verdict != "error":
            for hazard, score in [*night.hazards.items(), *overall.items()]:
                lines[hazard].append((day, score))
    xs, ys = zip(
        *(point for its in (*lines.values(), *dots.values()) for point in its), strict=True
    )
    low, high = _padded(ys, _LEAST_RANGE * max(1, *ys), _MARGIN)
    x = Axis(*_padded(xs, _LEAST_SECONDS, 0.02))
    return Trend(lines, dots, x, Axis(high, low), [nights[0].started, nights[-1].started])


def _padded(values: tuple[float, ...], least: float, margin: float) -> Point:
    middle = (min(values) + max(values)) / 2
    half = max(max(values) - min(values), least) * (0.5 + margin)
    return middle - half, middle + half
