"""Formulas of one number: a scaled and shifted curve, perhaps clipped and rounded."""

import math
import statistics
from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from crossfoot.stats.arrays import Bools, Floats
from crossfoot.stats.rules.model import Rule, in_words

TOLERANCE = 1e-9
FEWEST_POINTS = 4  # two fix the line, and two more confirm it
FEWEST_FOR_BENDS = 20  # through fewer points, any bent curve passes once it is rounded
TRIAL_LINES = 40
LEAST_SHARE = 0.3  # of the points, that must lie on a line
PLATEAUS = 3  # the commonest outputs, which clipping or a deviation may have caused


class Shape(NamedTuple):
    words: str
    code: str
    of: Callable[[Floats], Floats]

    def at(self, x: Floats) -> Floats:
        """NaN where the shape is not defined."""
        with np.errstate(all="ignore"):
            values = self.of(x.astype(float))
        return np.where(np.isfinite(values), values, math.nan)


_normal_cdf = np.vectorize(statistics.NormalDist().cdf, otypes=[float])

STRAIGHT = Shape("{}", "{}", np.asarray)
SHAPES = (
    STRAIGHT,
    Shape("the square of {}", "{} ** 2", np.square),
    Shape("the square root of {}", "math.sqrt({})", np.sqrt),
    Shape("the logarithm of {}", "math.log({})", np.log),
    Shape("the exponential of {}", "math.exp({})", np.exp),
    Shape("the reciprocal of {}", "(1 / {})", np.reciprocal),
    Shape("the absolute value of {}", "abs({})", np.abs),
    Shape(
        "the logistic function of {}", "(1 / (1 + math.exp(-{})))", lambda x: 1 / (1 + np.exp(-x))
    ),
    Shape("the log-odds of {}", "math.log({0} / (1 - {0}))", lambda x: np.log(x / (1 - x))),
    Shape("the normal CDF of {}", "(math.erfc(-{} / 2**0.5) / 2)", _normal_cdf),
)


class Rounding(NamedTuple):
    words: str
    code: str
    of: Callable[[Floats], Floats]
    bias: float  # its mean effect, in units of the last digit


ROUNDINGS = (
    Rounding("rounded", "round", np.round, 0.0),
    Rounding("rounded down", "math.floor", np.floor, -0.5),
    Rounding("rounded up", "math.ceil", np.ceil, 0.5),
)


class Curve(NamedTuple):
    shape: Shape
    scale: float = 1.0
    offset: float = 0.0
    low: float = -math.inf
    high: float = math.inf
    rounding: Rounding | None = None
    decimals: int = 0

    def finish(self, shaped: Floats) -> Floats:
        """Everything after the shape."""
        y = np.clip(self.scale * shaped + self.offset, self.low, self.high)
        unit = 10**self.decimals
        return np.asarray(self.rounding.of(y * unit) / unit) if self.rounding else y

    def rule(self, name: str, x: Floats, y: Floats) -> Rule:
        words, code = self.shape.words.format(in_words(name)), self.shape.code.format(name)
        size = 1.0 + (self.shape is not STRAIGHT)
        if abs(self.scale) != 1:
            words, code = f"{abs(self.scale):.6g} times {words}", f"{abs(self.scale)!r} * {code}"
            size += 1
        if self.scale < 0:
            words = f"{self.offset:.6g} minus {words}" if self.offset else f"minus {words}"
            code, size = f"{self.offset!r} - {code}", size + 1
        elif self.offset:
            words += f" {'plus' if self.offset > 0 else 'minus'} {abs(self.offset):.6g}"
            code, size = f"{code} + {self.offset!r}", size + 1
        if math.isfinite(self.low):
            words, code = f"{words}, at least {self.low:.6g}", f"max({code}, {self.low!r})"
            size += 1
        if math.isfinite(self.high):
            words, code = f"{words}, at most {self.high:.6g}", f"min({code}, {self.high!r})"
            size += 1
        if self.rounding:
            unit = 10**self.decimals
            words += f", {self.rounding.words} to the nearest {1 / unit:g}"
            code, size = f"{self.rounding.code}(({code}) * {unit}) / {unit}", size + 1
        return Rule(words, code, size, ~close(self.finish(self.shape.at(x)), y))


def shapes_of(x: Floats) -> Iterator[tuple[Shape, Floats]]:
    """Each shape with its values, but for those that are straight at `x`."""
    for shape in SHAPES:
        u = shape.at(x)
        if shape is STRAIGHT or not np.array_equal(u, x):
            yield shape, u


def close(found: Floats, expected: Floats) -> Bools:
    return np.abs(found - expected) <= TOLERANCE * np.maximum(1, np.abs(expected))


def exact_curves(x: Floats, y: Floats) -> Iterator[Curve]:
    """For each shape, the plainest curve through the most points, if there is one."""
    values, counts = np.unique(y, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:PLATEAUS]
    plateaus = values[commonest[counts[commonest] > max(2, len(y) / len(values))]]
    sloped = ~np.isin(y, plateaus)
    if len(values) - len(plateaus) < FEWEST_POINTS:
        sloped[:] = True
    decimals = next(
        (d for d in range(7) if close(np.round(y[sloped], d), y[sloped]).mean() >= LEAST_SHARE),
        None,
    )
    for shape, u in shapes_of(x):
        usable = sloped & ~np.isnan(u)
        # Outputs with few decimals may be exact all the same.
        may_round = shape is STRAIGHT or len(y) >= FEWEST_FOR_BENDS
        for digits in dict.fromkeys((None, decimals if may_round else None)):
            if curve := _through(shape, u[usable], y[usable], digits):
                yield _clipped(curve, u, y, plateaus.tolist())


def _through(shape: Shape, u: Floats, y: Floats, decimals: int | None) -> Curve | None:
    """With `decimals`, only curves that round."""
    unit = 0.0 if decimals is None else 10.0**-decimals
    near = _on_best_line(u, y, unit)
    if near is None:
        return None
    u, y = u[near], y[near]
    fitted = statistics.linear_regression(u.tolist(), y.tolist()).slope
    scales = dict.fromkeys(float(f"{fitted:.{digits}g}") for digits in (1, 2, 3, 4, 12))
    best, most = None, LEAST_SHARE * len(y)
    for scale, rounding in product(scales, ROUNDINGS if unit else [None]):
        centre = float(np.median(y - scale * u)) - (rounding.bias * unit if rounding else 0)
        for offset in dict.fromkeys(round(centre, digits) + 0.0 for digits in (0, 1, 2, 3, 12)):
            curve = Curve(shape, scale, offset, rounding=rounding, decimals=decimals or 0)
            hits = int(close(curve.finish(u), y).sum())
            if hits == len(y):
                return curve
            if hits > most:
                best, most = curve, hits
    return best


def _on_best_line(u: Floats, y: Floats, unit: float) -> Bools | None:
    """Tries lines through pairs of points, and keeps the points within `unit` of the best."""
    if len(u) < FEWEST_POINTS:
        return None
    first, second = np.random.default_rng(0).integers(len(u), size=(2, TRIAL_LINES, 1))
    with np.errstate(all="ignore"):
        slopes = (y[second] - y[first]) / (u[second] - u[first])
        gaps = np.abs(y - y[first] - slopes * (u - u[first]))
    near = (gaps <= unit + TOLERANCE * np.maximum(1, np.abs(y))) & (slopes != 0)
    best: Bools = near[near.sum(axis=1).argmax()]
    distinct = min(len(np.unique(u[best])), len(np.unique(y[best])))
    return best if best.mean() >= LEAST_SHARE and distinct >= FEWEST_POINTS else None


def _clipped(curve: Curve, u: Floats, y: Floats, plateaus: list[float]) -> Curve:
    options = [
        curve._replace(low=low, high=high)
        for high, low in product([math.inf, *plateaus], [-math.inf, *plateaus])
        if low < high
    ]
    return max(options, key=lambda option: int(close(option.finish(u), y).sum()))
