"""Rules that compute a number, such as a score or a grade, from one of several quantities."""

import math
import statistics
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from crossfoot.stats.arrays import Floats, Ints
from crossfoot.stats.losses import as_field
from crossfoot.stats.rules.curves import STRAIGHT, Curve, close, exact_curves, shapes_of
from crossfoot.stats.rules.model import Columns, Description, Rule
from crossfoot.stats.rules.search import evenly_spaced, search
from crossfoot.stats.rules.thresholds import best_thresholds

MOST_FITTED = 400  # rows that a curve is fitted to; it is then held against all of them
FEWEST_FOR_NOISE = 40
MOST_NOISE = 0.1  # as a share of the output's variance
STRIKING = 4.0  # standard errors


def describe(
    inputs: Columns,
    y: Floats,
    context: pd.DataFrame | None = None,
    known: Sequence[Rule] = (),
    levels: bool = False,
) -> Description:
    """`inputs` are the quantities that the outputs `y` may follow; `known` are more rules to try.

    The outputs are finite. An input may be NaN where it is not defined. `levels` says that the
    outputs are grades, through which a rounded curve would pass only by luck.
    """

    def rules(among: Ints) -> Iterator[Rule]:
        yield from known
        values, counts = np.unique(y[among], return_counts=True)
        if counts.max() > 1:
            mode = float(values[counts.argmax()])
            yield Rule(f"always {mode:.6g}", repr(mode), 1.0, ~close(np.array(mode), y))
        fitted = evenly_spaced(among, MOST_FITTED)
        for name, x in inputs.items():
            curves = () if levels else exact_curves(x[fitted], y[fitted])
            yield from (curve.rule(name, x, y) for curve in (Curve(STRAIGHT), *curves))
            yield from filter(None, [best_thresholds(name, x, y, among)])

    features = pd.DataFrame({**inputs, **({} if context is None else context)})
    found = search(lambda among: [*{rule.code: rule for rule in rules(among)}.values()], features)
    if not found.rules and not levels and len(y) >= FEWEST_FOR_NOISE:
        return _with_noise(inputs, y, features.apply(as_field))
    return found


def _with_noise(inputs: Columns, y: Floats, fields: pd.DataFrame) -> Description:
    """The curves whose residuals are small and show no pattern, closest first."""
    fits = []
    for name, x in inputs.items():
        for shape, u in shapes_of(x):
            if np.ptp(u) > 0:
                scale, offset = statistics.linear_regression(u.tolist(), y.tolist())
                errors = y - scale * u - offset
                if 0 < errors.var() <= MOST_NOISE * y.var() and _patternless(errors, x, fields):
                    fits.append((float(errors.std()), Curve(shape, scale, offset).rule(name, x, y)))
    fits.sort(key=lambda fit: fit[0])
    return Description([rule for _, rule in fits], noise=fits[0][0] if fits else 0.0)


def _patternless(residuals: Floats, x: Floats, fields: pd.DataFrame) -> bool:
    """Neighbours do not resemble each other, and no level of a field is off centre."""
    z = residuals / residuals.std()
    in_order = z[np.argsort(x)]
    if in_order[1:] @ in_order[:-1] > STRIKING * math.sqrt(len(z)):
        return False
    levels = (pd.Series(z, fields.index).groupby(fields[name], dropna=False) for name in fields)
    return all(
        (its.sum() ** 2 / its.size()).sum() <= its.ngroups + STRIKING * math.sqrt(2 * its.ngroups)
        for its in levels
    )
