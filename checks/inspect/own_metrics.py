"""Confirms a task's own metric where a one-line rule gives its value.

Such a rule is only presumed. Agreement confirms a figure, and disagreement refutes nothing.
"""

import re
from itertools import permutations
from math import isfinite, sqrt
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas import DataFrame

from crossfoot.checks.evals.model import Figure, Floats

OWN_RULE = "it is a metric that Crossfoot has no rule for"

# The more rules are tried, the likelier it is that one agrees by chance.
_MOST_COLUMNS = 50
_MOST_IN_RATIOS = 12
_MOST_LEVELS = 11  # distinct values of a column, for the share of each

_SPREAD = re.compile(r"std|standard.?(err|dev)|variance|(?<![a-z])(se|sem|sd|var)(?![a-z])", re.I)
ACCURACY = re.compile(r"(?<![a-z])acc(uracy)?$", re.I)
_SHARE = re.compile(r"(?<![a-z])(acc|accuracy|rate|share|frequency|fraction)(?![a-z])", re.I)
_NO_PLAIN_SHARE = re.compile(r"macro|balanced|weighted|adjusted|norm|avg|mean|final|@|_at_", re.I)


class RuleValues(NamedTuple):
    """Holds the values that the one-line rules give for one scorer's scores."""

    means: dict[str, list[float]]  # by column
    plain: list[float]  # also for a figure of 0 or 1, which many rules give by chance
    others: list[float]
    spreads: list[float]


def score_columns(values: DataFrame) -> DataFrame:
    """Gives a column of numbers for each key, and a column of flags for each word that it holds."""
    rows = values.set_index("item" if "decided" in values else [values.index, "item"])
    columns = {}
    for key, its in rows.groupby("key", observed=True):
        its = its[~its.index.duplicated()]
        if its["understood"].any():
            columns[str(key)] = its["number"]
        if "word" in its and its["is_word"].any() and its["word"].nunique() <= _MOST_LEVELS:
            columns |= {f"#{key} {word}": its["word"] == word for word in its["word"].unique()}
    return DataFrame(columns, dtype=float)


def measure_columns(measures: DataFrame) -> DataFrame:
    """Gives a column for each number in the scores' metadata."""
    wide = measures.reset_index().pivot(index=["line", "item"], columns="field", values="number")
    return wide.add_prefix("#")


def candidates(tables: list[DataFrame]) -> RuleValues:
    """Applies each rule to each table of columns."""
    found = RuleValues({}, [], [], [])
    for table in tables:
        columns = {str(name): its.dropna().to_numpy() for name, its in table.items()}
        columns = {name: its for name, its in list(columns.items())[:_MOST_COLUMNS] if len(its)}
        for name, numbers in columns.items():
            found.means.setdefault(name, []).append(float(numbers.mean()))
            if not name.startswith("#"):
                found.plain.append(1 - float(numbers.mean()))
            shares = [float(each.mean()) for each in (numbers > 0, numbers >= 0.5)]
            (found.plain if len(columns) == 1 else found.others).extend(shares)
            found.others.extend(_of_one_column(numbers))
            found.spreads.extend(_spreads(numbers) + _spreads((numbers > 0).astype(float)))
        sums = [float(each.sum()) for each in columns.values()][:_MOST_IN_RATIOS]
        for part, other in permutations(sums, 2):
            wholes = other, part + other, len(table) - other
            found.others.extend(part / whole for whole in wholes if whole)
    return found


def confirm(stated: float, name: str, found: RuleValues) -> tuple[Figure, str | None]:
    """Gives the figure with the value of a rule that agrees, and the column if it is its mean."""
    scales = [1, 100] if stated > 1 else [1]
    if _SPREAD.search(name) and (figure := _agreeing(stated, found.spreads, scales)):
        return figure, None
    if stated > 1 and ACCURACY.search(name):  # it can only be a percentage
        scales = [100] if stated <= 100 else []
    for column, its in found.means.items():
        if figure := _agreeing(stated, its, scales, _rounding(stated)):
            return figure, column
    rules = found.plain if stated in (0, 1) else found.plain + found.others
    return _agreeing(stated, rules, scales) or Figure(stated, None, OWN_RULE), None


def impossible_share(stated: float, name: str, table: DataFrame) -> str:
    """Says why the scores cannot give a figure that is named like a share of them, if so."""
    if not (len(table) and isfinite(stated) and _SHARE.search(name)) or _SPREAD.search(name):
        return ""
    words = set(re.findall("[a-z]+", name.lower()))
    keys = [key for key in table if not key or words & set(re.findall("[a-z]+", str(key).lower()))]
    flags = [table[key] for key in keys if table[key].isin((0, 1)).all()]
    if not flags or _NO_PLAIN_SHARE.search(name):
        return ""
    # It may be a share of some of the samples, or of what one of their keys counts.
    counts = table.loc[:, (table % 1 == 0).all()].sum()
    wholes = np.concatenate([np.arange(1, len(table) + 1), counts[counts > 0]])
    share, margin = stated, _rounding(stated)
    if stated > 1:
        share, margin = share / 100, margin / 100
    if 0 <= share <= 1 and (abs(np.round(share * wholes) / wholes - share) <= margin).any():
        return ""
    return f"no share of {len(table):,} samples is {stated:.4g}"


def _of_one_column(numbers: Floats) -> list[float]:
    found = [float(numbers.sum()), float(np.median(numbers)), 1 - float(numbers.mean())]
    found += [float(numbers.min()), float(numbers.max())]
    if numbers.any():
        found.append(float(numbers[numbers != 0].mean()))
    levels = pd.Series(numbers).value_counts(normalize=True).sort_index(ascending=False)
    if len(levels) <= _MOST_LEVELS:  # the share of each value, of those from it up, and of the rest
        found += [*levels, *levels.cumsum(), *(1 - levels.cumsum())]
    return found


def _spreads(numbers: Floats) -> list[float]:
    """Lists the variance, the standard deviation and the standard error, by n and by n - 1."""
    variances = [float(numbers.var(ddof=each)) for each in (0, 1) if len(numbers) > each]
    return [it for each in variances for it in (each, sqrt(each), sqrt(each / len(numbers)))]


def _agreeing(
    stated: float, values: list[float], scales: list[int], rounding: float = 1e-9
) -> Figure | None:
    """Finds a value that is the stated one on one of the scales. Coarse rounding does not count."""
    for scale in scales:
        margin = rounding if rounding < 0.001 * scale else 1e-9
        for value in values:
            if not (figure := Figure(stated, scale * value, margin=margin)).is_wrong:
                return figure
    return None


def _rounding(stated: float) -> float:
    """Gives the most that a figure can have lost, if it was rounded to the digits that it has."""
    places = next((each for each in range(9) if round(stated, each) == stated), 9)
    return 0.501 * 10.0**-places
