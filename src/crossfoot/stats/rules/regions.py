"""Finds simple conditions that hold for every row that breaks a rule."""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from crossfoot.stats.arrays import Bools, Floats
from crossfoot.stats.losses import Field
from crossfoot.stats.rules.model import Column, Region, Rows, roundest, spoken

MOST_LEVELS = 3
COINCIDENCE = 1e-3  # the highest chance that scattered rows would all fall in a region
FLAG_COINCIDENCE = 0.25  # lenient, as a flag is suspected beforehand


class Features:
    """The columns that a region may be about. Numbers give ranges, anything else categories."""

    def __init__(self, columns: Rows) -> None:
        self.columns = columns
        self.numbers = {
            name: column.astype(float)
            for name, column in columns.items()
            if column.dtype.kind in "iuf"
        }
        self.categories = {
            name: pd.factorize(column)
            for name, column in columns.items()
            if name not in self.numbers
        }

    def fields(self) -> list[Field]:
        return [Field.of(name, pd.Series(column)) for name, column in self.columns.items()]

    def covering(self, wrong: Bools) -> list[tuple[Region, Bools]]:
        """The regions that hold all of `wrong` by more than chance, with their rows.

        The simplest come first, and of those the smallest.
        """
        single = list(self._conditions(wrong))
        found = [(region, inside) for _, region, inside in single]
        for (name, first, rows), (other, second, other_rows) in combinations(single, 2):
            both = rows & other_rows
            if name != other and both.sum() < min(rows.sum(), other_rows.sum()):
                found.append((_both(first, second), both))
        telling = (pair for pair in found if _beyond_chance(*pair, int(wrong.sum())))
        return sorted(telling, key=lambda pair: (pair[0].size, pair[1].sum()))

    def _conditions(self, wrong: Bools) -> Iterator[tuple[str, Region, Bools]]:
        for name, (codes, levels) in self.categories.items():
            hit = np.unique(codes[wrong])
            if len(hit) <= min(MOST_LEVELS, len(levels) - 1) and hit[0] >= 0:
                yield name, _one_of(name, sorted(levels[hit].tolist())), np.isin(codes, hit)
        for name, numbers in self.numbers.items():
            for region in _ranges(name, numbers, wrong):
                yield name, region, region.contains(self.numbers)


def _beyond_chance(region: Region, inside: Bools, wrong_rows: int) -> bool:
    share = float(inside.mean())
    if region.is_flag:
        return share**wrong_rows < FLAG_COINCIDENCE
    return share ** max(0, wrong_rows - region.size) < COINCIDENCE


def _one_of(name: str, levels: list[object]) -> Region:
    def contains(rows: Rows) -> Bools:
        return pd.Series(rows[name], dtype=object).isin(levels).to_numpy()

    if isinstance(levels[0], bool):
        # A flag is named `thing_state`, such as `response_blank`.
        thing, _, state = name.rpartition("_")
        negation = "" if levels[0] else "not "
        words = f"{spoken(thing or 'row')} is {negation}{state}"
        return Region(words, negation + name, contains, 1, is_flag=levels[0])
    words = f"{spoken(name)} is {' or '.join(map(str, levels))}"
    code = f"{name} == {levels[0]!r}" if len(levels) == 1 else f"{name} in {tuple(levels)!r}"
    return Region(words, code, contains, len(levels))


def _ranges(name: str, numbers: Floats, wrong: Bools) -> Iterator[Region]:
    """Each bound is a round number between the last wrong row and the next one."""
    first, last = float(numbers[wrong].min()), float(numbers[wrong].max())
    if not math.isfinite(first + last):
        return
    finite = numbers[np.isfinite(numbers)]
    below, above = finite[finite < first], finite[finite > last]
    low = roundest(float(below.max()), first) if len(below) else None
    high = roundest(last, float(above.min())) if len(above) else None
    if low is not None:
        words = f"{spoken(name)} is over {low:,.10g}"
        yield Region(words, f"{name} > {low!r}", lambda rows: _within(rows[name], low, math.inf), 1)
    if high is not None:
        words = f"{spoken(name)} is at most {high:,.10g}"
        code = f"{name} <= {high!r}"
        yield Region(words, code, lambda rows: _within(rows[name], -math.inf, high), 1)
    if low is not None and high is not None:
        words = f"{spoken(name)} is over {low:,.10g} and at most {high:,.10g}"
        code = f"{low!r} < {name} <= {high!r}"
        yield Region(words, code, lambda rows: _within(rows[name], low, high), 2)


def _within(numbers: Column, low: float, high: float) -> Bools:
    return (numbers > low) & (numbers <= high)


def _both(first: Region, second: Region) -> Region:
    return Region(
        f"{first.words} and {second.words}",
        f"{first.code} and {second.code}",
        lambda rows: first.contains(rows) & second.contains(rows),
        first.size + second.size,
    )
