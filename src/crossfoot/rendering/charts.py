"""Draws the marks of each chart with Matplotlib.

A chart has no text and no colour of its own. The page sets its labels as HTML and styles each
kind of mark, so one drawing serves any width, dark mode and print, and no id is ever typeset.
"""

import io
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple
from xml.etree import ElementTree

from matplotlib import dates
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

SIZE = 720  # of the square that a chart is drawn in; the page stretches it

Point = tuple[float, float]

_SVG = "{http://www.w3.org/2000/svg}"
_MARK = "mark "
_HAIR = 1e-5  # of the width: a dot is a line this short, with a round cap


class Tick(NamedTuple):
    at: float  # per cent from the left, or from the top
    label: str


class Mark(NamedTuple):
    kind: str  # its CSS classes
    path: str


class Chart:
    """`x` runs from left to right, and `y` from top to bottom."""

    def __init__(self, x: Point, y: Point) -> None:
        self._x, self._y = x, y
        self._figure = Figure(figsize=(SIZE / 72, SIZE / 72), frameon=False)
        self._axes = self._figure.add_axes((0, 0, 1, 1), xlim=x, ylim=y[::-1])
        self._axes.set_axis_off()

    def lines(self, kind: str, lines: Iterable[Sequence[Point]]) -> None:
        self._add(kind, [Path(line) for line in lines if len(line) > 1])

    def spans(self, kind: str, spans: Iterable[tuple[float, float, float]]) -> None:
        """Each is a level line: where it begins, where it ends, and its `y`."""
        self.lines(kind, ([(self._within(a), y), (self._within(b), y)] for a, b, y in spans))

    def dots(self, kind: str, points: Iterable[Point]) -> None:
        hair = _HAIR * (self._x[1] - self._x[0])
        placed = ((self._within(x), y) for x, y in points)
        self.lines(kind, ([(x, y), (x + hair, y)] for x, y in placed))

    def area(self, kind: str, corners: Sequence[Point]) -> None:
        self._add(kind, [Path([*corners, corners[0]], closed=True)])

    def ribbon(self, kind: str, start: Point, end: Point, thickness: float) -> None:
        """An S-shaped band whose upper edge runs from `start` to `end`."""
        middle = (start[0] + end[0]) / 2
        upper = [start, (middle, start[1]), (middle, end[1]), end]
        lower = [(x, y + thickness) for x, y in reversed(upper)]
        curve = [Path.CURVE4] * 3
        codes = [Path.MOVETO, *curve, Path.LINETO, *curve, Path.CLOSEPOLY]
        self._add(kind, [Path([*upper, *lower, start], codes)])

    def across(self, x: float) -> float:
        """Per cent from the left."""
        return _per_cent(self._within(x), self._x)

    def x_ticks(self) -> list[Tick]:
        return _round_ticks(self._x, most=8)

    def y_ticks(self) -> list[Tick]:
        return _round_ticks(self._y, most=3)

    def date_ticks(self) -> list[Tick]:
        """For a chart whose `x` is in `days`."""
        first, last = self._x
        locator = dates.AutoDateLocator(UTC, minticks=2, maxticks=6)  # type: ignore[no-untyped-call]
        self._axes.xaxis.set_major_locator(locator)
        found = [day for day in locator() if first <= day <= last]
        step = found[1] - found[0] if len(found) > 1 else 1
        form = "%b %Y" if step > 27 else "%d %b" if step >= 1 else "%d %b %H:%M"
        times = dates.num2date(found, UTC)  # type: ignore[no-untyped-call]
        return [
            Tick(self.across(x), f"{time:{form}}") for x, time in zip(found, times, strict=True)
        ]

    def marks(self) -> list[Mark]:
        """In the order in which they were added."""
        svg = io.StringIO()
        FigureCanvasSVG(self._figure).print_svg(svg)  # type: ignore[no-untyped-call]
        return [
            Mark(name.removeprefix(_MARK), " ".join(path.attrib["d"].split()))
            for group in ElementTree.fromstring(svg.getvalue()).iter(f"{_SVG}g")
            if (name := group.get("id", "")).startswith(_MARK)
            for path in group
        ]

    def _add(self, kind: str, paths: list[Path]) -> None:
        if paths:
            path = Path.make_compound_path(*paths)
            path.should_simplify = False  # that would drop the dots
            self._axes.add_artist(PathPatch(path, gid=_MARK + kind, clip_on=False, snap=False))

    def _within(self, x: float) -> float:
        return min(max(x, self._x[0]), self._x[1])


def days(time: datetime) -> float:
    return float(dates.date2num(time))  # type: ignore[no-untyped-call]


def _round_ticks(ends: Point, most: int) -> list[Tick]:
    low, high = sorted(ends)
    values = MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low, high)
    inside = (value for value in (round(float(each), 9) for each in values) if low <= value <= high)
    return [Tick(_per_cent(value, ends), f"{value + 0:g}") for value in inside]


def _per_cent(value: float, ends: Point) -> float:
    return round(100 * (value - ends[0]) / (ends[1] - ends[0]), 2)
