"""Rules that turn a number into one of a few levels, at thresholds that the data only bracket."""

from itertools import pairwise

import numpy as np

from crossfoot.stats.arrays import Floats, Ints
from crossfoot.stats.rules.curves import close
from crossfoot.stats.rules.model import Rule, in_words, roundest

MOST_LEVELS = 7
POINTS_PER_LEVEL = 2  # with fewer, the steps are a lookup table and describe nothing


def best_thresholds(name: str, x: Floats, y: Floats, among: Ints) -> Rule | None:
    """The rising or falling steps that agree with the most of the rows `among`."""
    known = among[np.isfinite(x[among])]
    values, counts = np.unique(y[among], return_counts=True)
    if len(values) > MOST_LEVELS:  # then an output that occurs once is no level, but a deviation
        known = known[np.isin(y[known], values[counts > 1])]
    points, point = np.unique(x[known], return_inverse=True)
    levels, level = np.unique(y[known], return_inverse=True)
    if not 2 <= len(levels) <= min(MOST_LEVELS, len(points) / POINTS_PER_LEVEL):
        return None
    seen = np.zeros((len(levels), len(points)), dtype=np.int64)
    np.add.at(seen, (level, point), 1)
    (rising, up), (falling, down) = _best_rising(seen), _best_rising(seen[::-1])
    heights = levels[up] if rising >= falling else levels[::-1][down]

    changes = np.flatnonzero(np.diff(heights))
    if not len(changes):
        return None
    steps = [float(heights[0]), *heights[changes + 1].tolist()]
    brackets = list(zip(points[changes].tolist(), points[changes + 1].tolist(), strict=True))
    thresholds = [roundest(*bracket) for bracket in brackets]
    wrong = np.isnan(x) | ~close(np.take(steps, np.searchsorted(thresholds, x)), y)
    words = ", ".join(
        f"{before:g} to {after:g} between {low:.4g} and {high:.4g}"
        for (before, after), (low, high) in zip(pairwise(steps), brackets, strict=True)
    )
    branches = zip(steps, thresholds, strict=False)
    code = "".join(f"{step!r} if {name} <= {at!r} else " for step, at in branches) + repr(steps[-1])
    return Rule(f"steps in {in_words(name)}: {words}", code, 2.0 + len(thresholds), wrong)


def _best_rising(seen: Ints) -> tuple[int, Ints]:
    """Gives each point a level that never falls, agreeing with the most of `seen[level, point]`."""
    levels, points = seen.shape
    gained = np.hstack([np.zeros((levels, 1), dtype=np.int64), seen.cumsum(axis=1)])
    best = gained[0]  # the most agreements on the first so many points, with the levels so far
    head_starts = []
    for level in range(1, levels):
        head_starts.append(best - gained[level])
        best = np.maximum.accumulate(head_starts[-1]) + gained[level]
    chosen, end = np.zeros(points, dtype=np.int64), points
    for level in range(levels - 1, 0, -1):
        start = int(head_starts[level - 1][: end + 1].argmax())
        chosen[start:end], end = level, start
    return int(best[-1]), chosen
