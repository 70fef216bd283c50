"""Rules that compute a number, such as a score or a grade, from one of several quantities."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from crossfoot.stats.arrays import Bools, Floats, Ints
from crossfoot.stats.losses import Field
from crossfoot.stats.rules.curves import (
    SHAPES,
    STRAIGHT,
    Curve,
    close,
    exact_curves,
    least_squares,
    shaped,
)
from crossfoot.stats.rules.ladders import best_ladder
from crossfoot.stats.rules.model import Description, Rows, Rule
from crossfoot.stats.rules.regions import Features
from crossfoot.stats.rules.search import search, spread

MOST_FITTED = 400  # rows that a curve is fitted to; it is then held against all of them
FEWEST_FOR_NOISE = 40
MOST_NOISE = 0.1  # as a share of the output's variance
STRIKING = 4.0  # standard errors


def describe(
    inputs: Rows, outputs: Floats, context: Rows, known: Sequence[Rule] = (), levels: bool = False
) -> Description:
    """`inputs` are the quantities that the output may follow; `known` are further rules to try.

    The outputs are finite. An input may be NaN where it is not defined. `levels` says that the
    outputs are grades, through which a rounded curve would pass only by luck.
    """
    features = Features({**inputs, **context})
    found = search(_NumberRules(inputs, outputs, context, known, levels), len(outputs), features)
    if found.abstained and not levels and len(outputs) >= FEWEST_FOR_NOISE:
        return _with_noise(inputs, outputs, features.fields())
    return found


class _NumberRules:
    def __init__(
        self, inputs: Rows, outputs: Floats, context: Rows, known: Sequence[Rule], levels: bool
    ) -> None:
        self.inputs, self.outputs, self.known, self.levels = inputs, outputs, known, levels
        self.rows = {**inputs, **context}

    def candidates(self, among: Ints) -> list[Rule]:
        return list({rule.code: rule for rule in self._rules(among)}.values())

    def misfits(self, rule: Rule) -> Bools:
        return ~close(rule.apply(self.rows), self.outputs)

    def _rules(self, among: Ints) -> Iterator[Rule]:
        yield from self.known
        values, counts = np.unique(self.outputs[among], return_counts=True)
        if counts.max() > 1:
            yield _constant(float(values[counts.argmax()]))
        fitted = spread(among, MOST_FITTED)
        for name, x in self.inputs.items():
            yield Curve(STRAIGHT).rule(name)
            if not self.levels:
                for curve in exact_curves(x[fitted], self.outputs[fitted]):
                    yield curve.rule(name)
            if ladder := best_ladder(name, x[among], self.outputs[among]):
                yield ladder


def _constant(value: float) -> Rule:
    def apply(rows: Rows) -> Floats:
        return np.full(len(next(iter(rows.values()))), value)

    return Rule(f"always {value:.6g}", repr(value), apply, 1.0)


def _with_noise(inputs: Rows, y: Floats, fields: list[Field]) -> Description:
    """The curves whose residuals are small and show no pattern, closest first."""
    fits = []
    for name, x in inputs.items():
        for shape in SHAPES:
            u = shaped(shape, x)
            if not np.ptp(u) > 0 or (shape is not STRAIGHT and np.array_equal(u, x)):
                continue
            scale, offset = least_squares(u, y)
            residuals = y - scale * u - offset
            if 0 < residuals.var() <= MOST_NOISE * y.var() and _patternless(residuals, x, fields):
                fits.append((float(residuals.std()), Curve(shape, scale, offset).rule(name)))
    fits.sort(key=lambda fit: fit[0])
    return Description([rule for _, rule in fits], noise=fits[0][0] if fits else 0.0)


def _patternless(residuals: Floats, x: Floats, fields: list[Field]) -> bool:
    """Neighbours do not resemble each other, and no level of a field is off centre."""
    z = residuals / residuals.std()
    in_order = z[np.argsort(x)]
    if in_order[1:] @ in_order[:-1] > STRIKING * math.sqrt(len(z)):
        return False
    for field in fields:
        sums, counts = np.bincount(field.codes + 1, z), np.bincount(field.codes + 1)
        chi_square, freedom = (sums**2 / np.maximum(counts, 1)).sum(), np.count_nonzero(counts)
        if chi_square > freedom + STRIKING * math.sqrt(2 * freedom):
            return False
    return True
