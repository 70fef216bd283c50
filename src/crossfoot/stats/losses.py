"""Did lost rows bias a mean? Bounds, what the losses depend on, and the reweighted mean."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crossfoot.stats.arrays import Bools, Floats, Ints
from crossfoot.stats.exact import stratified_p, upper_tail

ALPHA = 0.025
BINS = 10
MOST_CLUSTERS = 12


@dataclass(frozen=True)
class Field:
    """Something known about each row before it was lost, as a level of a few."""

    name: str
    codes: Ints  # an index into `labels`, or -1 where the value is unknown
    labels: list[str]

    @classmethod
    def of(cls, name: str, values: pd.Series) -> "Field":
        """Numbers are cut into deciles; anything else is a category."""
        if pd.api.types.is_bool_dtype(values) or not pd.api.types.is_numeric_dtype(values):
            codes, levels = pd.factorize(values, sort=True)
            return cls(name, codes, [str(level) for level in levels])
        bins = quantile_bins(values.to_numpy(dtype=float, na_value=math.nan), BINS)
        ranges = values[bins >= 0].groupby(bins[bins >= 0]).agg(["min", "max"]).to_numpy()
        labels = [f"{low:,.6g}" + f" to {high:,.6g}" * int(high > low) for low, high in ranges]
        return cls(name, bins, labels)

    def among(self, rows: Bools) -> "Field":
        return Field(self.name, self.codes[rows], self.labels)

    def crossed(self, other: "Field") -> "Field":
        known = (self.codes >= 0) & (other.codes >= 0)
        return Field(
            f"{self.name} and {other.name}",
            np.where(known, self.codes * len(other.labels) + other.codes, -1),
            [f"{first}, {second}" for first in self.labels for second in other.labels],
        )


@dataclass(frozen=True)
class Cluster:
    """A level that lost too many rows. Rows of a stronger cluster are not counted again."""

    field: str
    level: str
    lost: int
    rows: int
    p: float  # multiplied by the number of levels tested


@dataclass(frozen=True)
class Dependence:
    p: float  # of the most striking level, multiplied by the number of levels tested
    levels: int
    clusters: list[Cluster]  # empty when nothing was found
    other_lost: int
    other_rows: int


@dataclass(frozen=True)
class StandIn:
    """Whether a stand-in for the verdict calls lost rows unsafe more often than their peers."""

    p: float
    lost: int  # lost rows that have a stand-in, and a kept peer that has one
    unsafe: int
    expected: float


@dataclass(frozen=True)
class Reweighted:
    score: float
    unmatched: int  # lost rows with no scored row in their finest stratum


def bounds(safe: float, scored: int, lost: int) -> tuple[float, float]:
    """The full score if every lost row was unsafe, and if every one was safe."""
    return safe / (scored + lost), (safe + lost) / (scored + lost)


def dependence(fields: Sequence[Field], lost: Bools, alpha: float = ALPHA) -> Dependence:
    """Finds the levels that lost too many rows. Random losses give any at most `alpha` of the time.

    The strongest level is set aside and the rest tested again, so that a field is not blamed for
    merely overlapping with the cause.
    """
    levels = sum(np.count_nonzero(_count(field, np.ones_like(lost))) for field in fields)
    remaining = np.ones_like(lost)
    clusters: list[Cluster] = []
    smallest_p = 1.0
    while len(clusters) < MOST_CLUSTERS and (found := _strongest(fields, lost, remaining)):
        p, field, level = found
        p = min(1.0, p * levels)
        smallest_p = min(smallest_p, p)
        if p >= alpha:
            break
        inside = remaining & (field.codes == level)
        lost_inside = int(lost[inside].sum())
        clusters.append(Cluster(field.name, field.labels[level], lost_inside, int(inside.sum()), p))
        remaining &= ~inside
    other_lost = int(lost[remaining].sum())
    return Dependence(smallest_p, int(levels), clusters, other_lost, int(remaining.sum()))


def stand_in_test(lost: Bools, unsafe: Floats, strata: Sequence[Field]) -> StandIn | None:
    """Compares lost and kept rows within strata. `unsafe` is 1, 0, or NaN for no stand-in.

    None means that dependence on the verdict is not identifiable.
    """
    known = ~np.isnan(unsafe)
    cells = _cells(strata, len(lost))[known]
    is_lost, is_unsafe = lost[known], unsafe[known] > 0
    total = np.bincount(cells)
    hits, drawn, marked = (
        np.bincount(cells[rows], minlength=len(total))
        for rows in (is_lost & is_unsafe, is_lost, is_unsafe)
    )
    mixed = (drawn > 0) & (drawn < total)
    if not mixed.any():
        return None
    hits, drawn, marked, total = hits[mixed], drawn[mixed], marked[mixed], total[mixed]
    return StandIn(
        p=stratified_p(hits, drawn, marked, total),
        lost=int(drawn.sum()),
        unsafe=int(hits.sum()),
        expected=float((drawn * marked / total).sum()),
    )


def reweighted(values: Floats, strata: Sequence[Field]) -> Reweighted:
    """The mean with every stratum at its planned size. A lost row is NaN in `values`.

    A stratum that lost all its rows borrows from a coarser one: the last field is dropped first.
    """
    scored = ~np.isnan(values)
    filled = values.copy()
    unmatched = []
    for depth in range(len(strata), -1, -1):
        cells = _cells(strata[:depth], len(values))
        with np.errstate(invalid="ignore"):
            means = np.bincount(cells, np.where(scored, values, 0)) / np.bincount(cells, scored)
        filled = np.where(np.isnan(filled), means[cells], filled)
        unmatched.append(int(np.isnan(filled).sum()))
    return Reweighted(float(filled.mean()), unmatched[0])


def quantile_bins(numbers: Floats, bins: int) -> Ints:
    """Cuts numbers into at most `bins` groups of like size, keeping ties together. NaN gets -1."""
    known = np.isfinite(numbers)
    codes = np.full(len(numbers), -1)
    if known.any():
        below = np.searchsorted(np.sort(numbers[known]), numbers[known])
        codes[known] = np.unique(below * bins // known.sum(), return_inverse=True)[1]
    return codes


def _strongest(
    fields: Sequence[Field], lost: Bools, among: Bools
) -> tuple[float, Field, int] | None:
    """The level with the smallest upper tail. Of two alike, the one with the higher excess."""
    candidates = []
    for field in fields:
        rows, hits = _count(field, among), _count(field, among & lost)
        total, marked = int(rows.sum()), int(hits.sum())
        for level in np.flatnonzero(hits * total > rows * marked).tolist():
            p = upper_tail(int(hits[level]), int(rows[level]), marked, total)
            excess = hits[level] - rows[level] * marked / total
            candidates.append((p, -excess, field, level))
    if not candidates:
        return None
    p, _, field, level = min(candidates, key=lambda candidate: candidate[:2])
    return p, field, level


def _count(field: Field, rows: Bools) -> Ints:
    return np.bincount(field.codes[rows] + 1, minlength=len(field.labels) + 1)[1:]


def _cells(fields: Sequence[Field], rows: int) -> Ints:
    """One number for each combination of levels. Unknown is a level here."""
    cells = np.zeros(rows, dtype=np.int64)
    for field in fields:
        cells = pd.factorize(cells * (len(field.labels) + 1) + field.codes + 1)[0]
    return cells
