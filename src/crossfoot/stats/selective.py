"""Counts answers and errors above confidence cut-offs, in many samples of one pool at once.

The pool is sorted once, most confident first. A cut-off is then a *reach*: how many items of
the pool it admits. A reach of 0 admits none. benchmarks/stats_speed.py shows what this gains.
"""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crossfoot.stats.arrays import Floats, Ints


class Pool:
    def __init__(self, conf: ArrayLike, correct: ArrayLike) -> None:
        confidence, right = np.asarray(conf, dtype=float), np.asarray(correct, dtype=bool)
        if confidence.ndim != 1 or confidence.shape != right.shape or not len(right):
            raise ValueError("give one confidence and one correctness for each of some items")
        if np.isnan(confidence).any():
            raise ValueError("a confidence is NaN")
        order = np.argsort(-confidence, kind="stable")
        self.size = len(order)
        self.confidence: Floats = confidence[order]
        self.wrong = (~right[order]).astype(np.int32)
        self.place = np.argsort(order).astype(np.int32)  # of each item as given
        # A cut-off at an item's confidence admits everything that ties with it.
        self.reach = np.searchsorted(-self.confidence, -self.confidence, side="right")

    def cutoff(self, reach: int) -> float | None:
        return float(self.confidence[reach - 1]) if reach else None

    def whole(self) -> "PoolSamples":
        return PoolSamples(self, np.arange(self.size)[None, :])


class PoolSamples:
    """One sample of the pool per row of `items`. Arguments and results have a row per sample."""

    def __init__(self, pool: Pool, items: Ints) -> None:
        self.pool = pool
        self.count, self.size = items.shape
        self._places = pool.place[items]
        self._places.sort(axis=1)
        self._errors = np.zeros((self.count, self.size + 1), dtype=np.int32)
        np.cumsum(pool.wrong[self._places], axis=1, dtype=np.int32, out=self._errors[:, 1:])
        self._row = np.arange(self.count)[:, None]

    @cached_property
    def _line(self) -> Ints:
        """All samples on one rising line, so that a single search serves them."""
        return np.asarray(self._places + self._row * self.pool.size).ravel()

    def reach_of(self, counts: Ints) -> Ints:
        """The cut-offs at each sample's `counts`-th most confident items."""
        places = np.take_along_axis(self._places, np.maximum(counts - 1, 0), axis=1)
        return np.where(counts > 0, self.pool.reach[places], 0)

    def answers(self, reach: Ints) -> Ints:
        """How many items each cut-off admits."""
        found = np.searchsorted(self._line, reach + self._row * self.pool.size)
        return np.asarray(found - self._row * self.size)

    def errors(self, answers: Ints) -> Ints:
        """How many of the most confident `answers` items are wrong."""
        return np.take_along_axis(self._errors, answers, axis=1).astype(np.int64)

    def risk(self, answers: Ints) -> Floats:
        """The share that are wrong; 0 for no answers."""
        return self.errors(answers) / np.maximum(answers, 1)

    def plugin_reach(self, alphas: Floats) -> Ints:
        """With no guarantee: the end of the longest prefix whose error share is within budget."""
        longest_first = np.ascontiguousarray(self._errors[:, ::-1])
        too_long = [
            (longest_first <= _most_errors(alpha, self.size)[::-1].copy()).argmax(axis=1)
            for alpha in alphas
        ]
        return self.reach_of(self.size - np.column_stack(too_long))


def _most_errors(alpha: float, size: int) -> NDArray[np.int32]:
    """For each n up to `size`, the largest k with k / n <= alpha, as floats see it."""
    n = np.arange(size + 1)
    nearest = np.rint(alpha * n).astype(np.int32)
    return np.asarray(nearest - (nearest / np.maximum(n, 1) > alpha))
