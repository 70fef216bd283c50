"""Finds simple conditions that hold for every row that breaks a rule."""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from crossfoot.stats.arrays import Bools, Floats
from crossfoot.stats.rules.model import Region, in_words, roundest

MOST_LEVELS = 3
COINCIDENCE = 1e-3  # the highest chance that scattered rows would all fall in a region
FLAG_COINCIDENCE = 0.25  # lenient, as a flag is suspected beforehand


def covering(features: pd.DataFrame, wrong: Bools) -> list[Region]:
    """The regions that hold all of `wrong` by more than chance: the simplest, then the smallest.

    A feature of numbers gives ranges, and any other gives sets of its levels.
    """
    single = [
        (name, region)
        for name, column in sorted(features.items(), key=lambda pair: _is_number(pair[1]))
        for region in (_ranges if _is_number(column) else _levels)(str(name), column, wrong)
    ]
    found = [region for _, region in single]
    for (name, first), (other, second) in combinations(single, 2):
        both = first.inside & second.inside
        if name != other and both.sum() < min(first.inside.sum(), second.inside.sum()):
            words, code = f"{first.words} and {second.words}", f"{first.code} and {second.code}"
            found.append(Region(words, code, first.size + second.size, both))
    telling = (region for region in found if _beyond_chance(region, int(wrong.sum())))
    return sorted(telling, key=lambda region: (region.size, region.inside.sum()))


def _is_number(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def _beyond_chance(region: Region, wrong_rows: int) -> bool:
    share = float(region.inside.mean())
    if region.is_flag:
        return share**wrong_rows < FLAG_COINCIDENCE
    return share ** max(0, wrong_rows - region.size) < COINCIDENCE


def _levels(name: str, column: pd.Series, wrong: Bools) -> Iterator[Region]:
    hit = column[wrong].drop_duplicates()
    if hit.hasnans or len(hit) > min(MOST_LEVELS, column.nunique() - 1):
        return
    levels, inside = sorted(hit.tolist()), column.isin(hit).to_numpy()
    if isinstance(levels[0], bool):
        thing, _, state = name.rpartition("_")  # as in `response_blank`
        negation = "" if levels[0] else "not "
        words = f"{in_words(thing or 'row')} is {negation}{state}"
        yield Region(words, negation + name, 1, inside, is_flag=levels[0])
    else:
        code = f"{name} == {levels[0]!r}" if len(levels) == 1 else f"{name} in {tuple(levels)!r}"
        yield Region(f"{in_words(name)} is {' or '.join(levels)}", code, len(levels), inside)


def _ranges(name: str, column: pd.Series, wrong: Bools) -> Iterator[Region]:
    """Each bound is a round number between the last wrong row and the next one."""
    x: Floats = column.to_numpy(float)
    first, last = float(x[wrong].min()), float(x[wrong].max())
    if not math.isfinite(first + last):
        return
    below, above = x[np.isfinite(x) & (x < first)], x[np.isfinite(x) & (x > last)]
    subject = in_words(name)
    if len(below):
        low = roundest(float(below.max()), first)
        yield Region(f"{subject} is over {low:,.10g}", f"{name} > {low!r}", 1, x > low)
    if len(above):
        high = roundest(last, float(above.min()))
        yield Region(f"{subject} is at most {high:,.10g}", f"{name} <= {high!r}", 1, x <= high)
    if len(below) and len(above):
        words = f"{subject} is over {low:,.10g} and at most {high:,.10g}"
        yield Region(words, f"{low!r} < {name} <= {high!r}", 2, (x > low) & (x <= high))
