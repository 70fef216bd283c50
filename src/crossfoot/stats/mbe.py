"""Marginal Baseline Evaluation (Shadangi): does a metric predict a target beyond the controls?

A resample only changes how often each row counts. So the rows are coded once, ranks come from
weighted counts, and the regression runs on sums over cells of equal categories.
benchmarks/stats_speed.py shows what that gains over ranking and regressing each resample.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from crossfoot.stats.arrays import Floats, Ints

EFFECT = 0.2
WASHOUT = 0.1
FEWEST_FOR_RAW = 3
FEWEST_FOR_PARTIAL = 5
FEWEST_FOR_BOOTSTRAP = 8
GROUP_SEED_OFFSET = 10_000
ROUNDING_NOISE = 1e-11  # a share of a column's variance below which nothing is left of it


def audit_metrics(
    df: pd.DataFrame,
    metrics: Sequence[str],
    target: str,
    controls: Sequence[str] = (),
    groupby: str | Sequence[str] | None = None,
    bootstrap: int = 0,
    seed: int = 0,
    *,
    include_pooled: bool = True,
    cluster: str | None = None,
) -> pd.DataFrame:
    """A row per group and metric: rank correlation with `target`, before and after `controls`.

    `bootstrap` resamples add 95% intervals. They draw whole values of `cluster` if it is given.
    A metric or target that the controls explain fully has no partial correlation.
    """
    grouping = [groupby] if isinstance(groupby, str) else list(groupby or [])
    used = [*metrics, target, *controls, *([cluster] if cluster else [])]
    if unknown := [name for name in (*used, *grouping) if name not in df]:
        raise ValueError(f"no such columns: {', '.join(unknown)}")
    columns = {name: _Column.of(df[name]) for name in dict.fromkeys(used)}
    if texts := [name for name in (*metrics, target) if not columns[name].ordered]:
        raise ValueError(f"metrics and the target must be numbers: {', '.join(texts)}")

    cells = _Cells([columns[name] for name in dict.fromkeys(controls)], len(df))

    results = []
    for group, rows in _groups(df, grouping, include_pooled):
        first_seed = seed if group == "pooled" else seed + GROUP_SEED_OFFSET
        for position, metric in enumerate(metrics):
            names = [name for name in dict.fromkeys(controls) if name not in (metric, target)]
            sample = _MetricSample(
                rows,
                [columns[name] for name in (*names, metric, target)],
                cells,
                columns[cluster] if cluster else None,
            )
            result = {"group": group, "metric": metric, "target": target}
            result["controls"] = ",".join(names)
            intervals = _intervals(sample, bootstrap, first_seed + position)
            results.append(result | _estimates(sample) | intervals)
    return pd.DataFrame(results)


def classify(raw: float, partial: float) -> str:
    """What the controls did to a correlation."""
    if math.isnan(raw) or math.isnan(partial):
        return "insufficient-data"
    if abs(raw) >= EFFECT and abs(partial) < WASHOUT:
        return "washout"
    if raw <= -EFFECT and partial >= EFFECT:
        return "sign-inversion"
    if raw >= EFFECT and partial <= -EFFECT:
        return "reverse-inversion"
    if abs(partial) >= EFFECT:
        return "hidden-after-control" if abs(raw) < EFFECT else "survives"
    return "weak-or-mixed"


def classes_within(raw: tuple[float, float], partial: tuple[float, float]) -> set[str]:
    """Every class that some pair of values in the two intervals would get."""

    def corners(low: float, high: float) -> list[float]:
        landmarks = (-EFFECT, -WASHOUT, 0.0, WASHOUT, EFFECT)
        return [low, high, *(value for value in landmarks if low < value < high)]

    return {classify(r, p) for r in corners(*raw) for p in corners(*partial)}


def prevalence_cap(prevalence: float) -> float:
    """The highest rank correlation of a metric without ties with a 0/1 target."""
    return math.sqrt(3 * prevalence * (1 - prevalence))


@dataclass(frozen=True)
class _Column:
    codes: Ints  # -1 for a gap; in rising order of value if `ordered`
    ordered: bool

    @classmethod
    def of(cls, values: pd.Series) -> "_Column":
        if not pd.api.types.is_numeric_dtype(values):
            return cls(pd.factorize(np.asarray(values))[0], ordered=False)
        numbers = values.to_numpy(dtype=float, na_value=math.nan)
        codes, found = pd.factorize(numbers, use_na_sentinel=False)
        codes = np.argsort(np.argsort(found))[codes]
        return cls(np.where(np.isfinite(numbers), codes, -1), ordered=True)


class _Cells:
    """The combinations of categories that occur. A gap is a level here, of rows never used."""

    def __init__(self, controls: list[_Column], rows: int) -> None:
        self.of_row = np.zeros(rows, dtype=np.int64)
        self.indicators = np.ones((1, 1))  # a row per cell: the intercept, then each level
        for column in controls:
            if not column.ordered and rows:
                levels = column.codes.max() + 2
                self.of_row, pairs = pd.factorize(self.of_row * levels + column.codes + 1)
                level = pairs[:, None] % levels == np.arange(1, levels)
                self.indicators = np.hstack([self.indicators[pairs // levels], level])


class _MetricSample:
    """The complete rows of some columns, of which the last two are the metric and the target."""

    def __init__(
        self, rows: Ints, columns: list[_Column], cells: _Cells, cluster: _Column | None
    ) -> None:
        needed = [*columns, cluster] if cluster else columns
        rows = rows[np.logical_and.reduce([column.codes >= 0 for column in needed])[rows]]
        self.size = len(rows)
        self.clusters = pd.factorize(cluster.codes[rows])[0] if cluster else None
        self.ordered = [column.codes[rows] for column in columns if column.ordered]
        self.cells = cells.of_row[rows]
        self.indicators = cells.indicators[: self.cells.max(initial=0) + 1]

    def resample(self, generator: np.random.Generator) -> Floats:
        """How often each row is drawn."""
        units = self.size if self.clusters is None else int(self.clusters.max()) + 1
        counts = np.bincount(generator.integers(0, units, units), minlength=units).astype(float)
        return counts if self.clusters is None else counts[self.clusters]

    def correlations(self, weights: Floats) -> tuple[float, float, int]:
        """The raw and the partial correlation, and the rank of the design."""
        if self.size < FEWEST_FOR_RAW:
            return math.nan, math.nan, 0
        products = self._cross_products(weights)
        design, mixed, pair = products[:-2, :-2], products[:-2, -2:], products[-2:, -2:]
        spreads, directions = np.linalg.eigh(design)
        kept = spreads > ROUNDING_NOISE
        explained = directions[:, kept].T @ mixed / np.sqrt(spreads[kept])[:, None]
        partial = _correlation(pair - explained.T @ explained)
        enough = self.size >= FEWEST_FOR_PARTIAL
        return _correlation(pair), partial if enough else math.nan, int(kept.sum())

    def _cross_products(self, weights: Floats) -> Floats:
        """Of the indicators and the ranks, each scaled to unit length."""
        ranks = np.array([_centred_ranks(codes, weights) for codes in self.ordered])
        weighted = ranks * weights
        sums = np.array([np.bincount(self.cells, row) for row in weighted]) @ self.indicators
        levels = (self.indicators.T * np.bincount(self.cells, weights)) @ self.indicators
        products = np.vstack([np.hstack([levels, sums.T]), np.hstack([sums, weighted @ ranks.T])])
        lengths = np.sqrt(products.diagonal())
        lengths[lengths == 0] = 1
        return np.asarray(products / np.outer(lengths, lengths))


def _centred_ranks(codes: Ints, weights: Floats) -> Floats:
    counts = np.bincount(codes, weights)
    running = np.cumsum(counts)
    return np.asarray((running - (counts + running[-1]) / 2)[codes])


def _correlation(products: Floats) -> float:
    if min(products[0, 0], products[1, 1]) < ROUNDING_NOISE:
        return math.nan
    return max(-1.0, min(1.0, products[0, 1] / math.sqrt(products[0, 0] * products[1, 1])))


def _groups(df: pd.DataFrame, grouping: list[str], pooled: bool) -> Iterator[tuple[str, Ints]]:
    if pooled:
        yield "pooled", np.arange(len(df))
    for name in grouping:
        codes, keys = pd.factorize(df[name], sort=True, use_na_sentinel=False)
        for code, key in enumerate(keys):
            yield f"{name}={key}", np.flatnonzero(codes == code)


def _estimates(sample: _MetricSample) -> dict[str, Any]:
    raw, partial, design_rank = sample.correlations(np.ones(sample.size))
    return {
        "n": sample.size,
        "raw_r": raw,
        "raw_p": 0.0 if abs(raw) == 1 else _p_value(raw, sample.size - 2),
        "partial_r": partial,
        "partial_p": _p_value(partial, sample.size - 1 - design_rank),
        "delta_partial_minus_raw": partial - raw,
        "classification": classify(raw, partial),
    }


def _p_value(r: float, freedom: int) -> float:
    if freedom <= 0 or not abs(r) < 1:
        return math.nan
    return 2 * float(stdtr(freedom, -abs(r) * math.sqrt(freedom / max(1e-12, 1 - r * r))))


def _intervals(sample: _MetricSample, resamples: int, seed: int) -> dict[str, float]:
    if resamples <= 0 or sample.size < FEWEST_FOR_BOOTSTRAP:
        return {}
    generator = np.random.default_rng(seed)
    draws = [sample.correlations(sample.resample(generator)) for _ in range(resamples)]
    raw, partial, _ = np.array(draws).T
    intervals: dict[str, float] = {}
    for name, values in {"raw": raw, "partial": partial, "delta": partial - raw}.items():
        defined = values[~np.isnan(values)]
        low, high = np.quantile(defined, [0.025, 0.975]) if len(defined) else (math.nan, math.nan)
        intervals |= {f"{name}_ci_low": float(low), f"{name}_ci_high": float(high)}
    return intervals
