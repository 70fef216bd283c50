"""Did lost rows bias a mean? What the losses depend on, and the reweighted mean.

A field is something known about each row before it was lost, as a column of a few levels.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from crossfoot.stats.exact import stratified_p, upper_tail

ALPHA = 0.025
BINS = 10
MOST_CLUSTERS = 12


class Cluster(NamedTuple):
    """A level that lost too many rows. Rows of a stronger cluster are not counted again."""

    field: str
    level: str
    lost: int
    rows: int
    p: float  # multiplied by the number of levels tested


class Dependence(NamedTuple):
    p: float  # of the most striking level, multiplied by the number of levels tested
    clusters: list[Cluster]  # empty when nothing was found
    other_lost: int
    other_rows: int


class ProxyTest(NamedTuple):
    """Whether a proxy for the verdict calls lost rows unsafe more often than their peers."""

    p: float
    lost: int  # lost rows that have a proxy, and a kept peer that has one
    unsafe: int
    expected: float


def as_field(values: pd.Series) -> pd.Series:
    """Numbers are cut into deciles, named by their ranges. Anything else is a category."""
    if pd.api.types.is_bool_dtype(values) or not pd.api.types.is_numeric_dtype(values):
        return values.astype("category")
    bins = quantile_bins(values, BINS)
    names = {
        at: f"{low:,.6g}" + f" to {high:,.6g}" * (high > low)
        for at, low, high in values.groupby(bins).agg(["min", "max"]).itertuples()
    }
    return bins.map(names).astype(pd.CategoricalDtype(list(dict.fromkeys(names.values()))))


def quantile_bins(values: pd.Series, bins: int) -> pd.Series:
    """Numbers at most `bins` groups of like size, keeping ties together."""
    known = values.where(np.isfinite(values))
    return (known.rank(method="min") - 1) * bins // known.count()


def dependence(fields: pd.DataFrame, lost: pd.Series, alpha: float = ALPHA) -> Dependence:
    """Finds the levels that lost too many rows. Random losses give any at most `alpha` of the time.

    The strongest level is set aside and the rest tested again, so that a field is not blamed for
    merely overlapping with the cause.
    """
    tests, smallest_p = int(fields.nunique().sum()), 1.0
    clusters: list[Cluster] = []
    while len(clusters) < MOST_CLUSTERS and (found := sorted(_over_expected(fields, lost))):
        *_, strongest = found[0]
        p = min(1.0, strongest.p * tests)
        smallest_p = min(smallest_p, p)
        if p >= alpha:
            break
        clusters.append(strongest._replace(p=p))
        outside = fields[strongest.field] != strongest.level
        fields, lost = fields[outside], lost[outside]
    return Dependence(smallest_p, clusters, int(lost.sum()), len(lost))


def _over_expected(
    fields: pd.DataFrame, lost: pd.Series
) -> Iterator[tuple[float, float, int, Cluster]]:
    """Levels that lost more than their share, to be sorted by p, by excess and by field."""
    for position, (name, field) in enumerate(fields.items()):
        counts = lost.groupby(field).agg(["sum", "size"])
        all_lost, all_rows = counts.sum().tolist()
        for level, hits, rows in counts.itertuples():
            if (excess := hits - rows * all_lost / all_rows) > 0:
                p = upper_tail(hits, rows, all_lost, all_rows)
                yield p, -excess, position, Cluster(str(name), level, hits, rows, p)


def proxy_test(lost: pd.Series, unsafe: pd.Series, strata: pd.DataFrame) -> ProxyTest | None:
    """Compares lost and kept rows within strata. `unsafe` is 1, 0, or NaN for no proxy.

    None means that no stratum has both.
    """
    rows = pd.DataFrame({"hits": lost * unsafe, "lost": lost, "unsafe": unsafe, "rows": 1}).dropna()
    counts = rows.groupby(_stratum(strata)).sum().astype(int)
    mixed = counts[(counts["lost"] > 0) & (counts["lost"] < counts["rows"])]
    if mixed.empty:
        return None
    expected = (mixed["lost"] * mixed["unsafe"] / mixed["rows"]).sum()
    p = stratified_p(*mixed.to_numpy().T)
    return ProxyTest(p, int(mixed["lost"].sum()), int(mixed["hits"].sum()), expected)


def reweighted(values: pd.Series, strata: pd.DataFrame) -> tuple[float, int]:
    """The mean with every stratum at its planned size. A lost row is NaN in `values`.

    A stratum that lost all its rows borrows from a coarser one: the last field is dropped first.
    Also gives the number of rows that had to borrow.
    """
    filled, unfilled = values, []
    for depth in range(len(strata.columns), -1, -1):
        filled = filled.fillna(values.groupby(_stratum(strata.iloc[:, :depth])).transform("mean"))
        unfilled.append(int(filled.isna().sum()))
    return float(filled.mean()), unfilled[0]


def _stratum(fields: pd.DataFrame) -> pd.Series:
    """One number for each combination of levels. Unknown is a level here."""
    return fields.assign(whole=0).groupby([*fields, "whole"], dropna=False).ngroup()
