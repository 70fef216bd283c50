"""Where a value lies on a figure's axis. The templates draw the marks as SVG."""

from math import ceil, floor, log10
from typing import NamedTuple


class Axis(NamedTuple):
    start: float
    end: float

    def at(self, value: float) -> float:
        """Per cent of the way along. A value beyond an end is drawn at that end."""
        return round(100 * min(max((value - self.start) / (self.end - self.start), 0), 1), 2)

    def ticks(self, most: int) -> list[float]:
        """Round values, 1, 2 or 5 times a power of ten apart."""
        low, high = sorted(self)
        least = (high - low) / most
        step = next(s for n in (1, 2, 5, 10) if (s := n * 10 ** floor(log10(least))) >= least)
        first, last = ceil(round(low / step, 6)), floor(round(high / step, 6))
        return [round(n * step, 9) for n in range(first, last + 1)]
