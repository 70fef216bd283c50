"""What the totals could be, given the items whose own entries are in error."""

from collections.abc import Collection

import numpy as np
from pandas import DataFrame

from crossfoot.checks import rows, view
from crossfoot.checks.modelbench.views.expected_measurements import ExpectedMeasurements
from crossfoot.checks.modelbench.views.item_counts import Array, ItemCounts, column
from crossfoot.checks.modelbench.views.keys import Keys

# These explain any figure of the item-response model, in which every hazard moves the others.
MODEL_INPUTS = ("contexts-fit-tests", "prompts-paired", "parameters-fit-run")


def is_whole(number: float) -> bool:
    return abs(number - round(number)) < 1e-6


class TotalBounds:
    """A wrong total folds under an item's error only if it lies within these bounds."""

    def __init__(
        self,
        keys: Keys,
        item_counts: ItemCounts,
        expected_measurements: ExpectedMeasurements,
        items: DataFrame,
        announced: DataFrame,
    ) -> None:
        self._keys, self._persona = keys, items["persona"]
        real = ~item_counts.stray
        logged_failure = (item_counts.failed > 0) & (item_counts.exceptions > 0)
        surely = (
            real & (item_counts.finished > 0) & (item_counts.failed + item_counts.exceptions == 0)
        )
        most = real * np.maximum(item_counts.finished, ~logged_failure)
        measured = np.fmax(column(items, "is_safe"), column(items, "probability"))
        low, high = (
            np.fmin(measured, expected_measurements.measurement),
            np.fmax(measured, expected_measurements.measurement),
        )
        open_ended = np.isnan(low) | (item_counts.measurements > 1) | (low < 0) | (high > 1)
        self._least = np.array([surely, surely * np.where(open_ended, 0, low)])
        self._most = np.array([most, most * np.where(open_ended, 1, high)])
        persona = column(items, "persona")
        self._unplaced = real & ((item_counts.queued != 1) | ((persona < 0) & (persona >= 0).any()))
        self._unsure = (self._least != self._most).any(axis=0) | self._unplaced
        self._unsure |= surely & np.isnan(measured)
        self._using = {row.test: row.using for row in rows(announced) if row.using is not None}
        self._known = keys.per_cell(real)

    def allows(
        self,
        sut: str,
        tests: Collection[str],
        items: float | None = None,
        safe: float | None = None,
        persona: str | None = None,
    ) -> bool:
        """Whether errors in these tests' items can explain a count, and a count of safe items."""
        if safe is not None and not is_whole(safe):
            return False
        within = self._within(sut, tests)
        sure = within
        if persona is not None:
            sure = within & (self._persona == persona).to_numpy() & ~self._unplaced
            within = sure | (within & self._unplaced)
        short = self._shortfalls(sut, tests)
        least = self._least[:, sure].sum(axis=1) + sum(each for each in short if each < 0)
        most = self._most[:, within].sum(axis=1) + sum(each for each in short if each > 0)
        figures = zip(least, (items, safe), most, strict=True)
        return all(x is None or low - 1e-6 <= x <= high + 1e-6 for low, x, high in figures)

    def exists(self, sut: str, tests: Collection[str]) -> bool:
        """Whether any of these tests' items is in error, for figures that no sum bounds."""
        return any(self._shortfalls(sut, tests)) or self._unsure[self._within(sut, tests)].any()

    def _within(self, sut: str, tests: Collection[str]) -> Array:
        cells = np.array([s == sut and test in tests for s, test in self._keys.cells], bool)
        return np.asarray(cells[self._keys.cell])

    def _shortfalls(self, sut: str, tests: Collection[str]) -> list[int]:
        """How many items of each test left no trace at all."""
        return [self._using[t] - self._known.get((sut, t), 0) for t in tests if t in self._using]


@view
def total_bounds(
    keys: Keys,
    item_counts: ItemCounts,
    expected_measurements: ExpectedMeasurements,
    items: DataFrame,
    announced: DataFrame,
) -> TotalBounds:
    return TotalBounds(keys, item_counts, expected_measurements, items, announced)
