"""The closed forms behind the selective-risk certificate: p-values, floors and ceilings."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr, rel_entr

from crossfoot.stats.arrays import Floats

NORMAL = NormalDist()


def binomial_pvalue(errors: ArrayLike, n: ArrayLike, alpha: float) -> Floats:
    """The chance of so few errors in `n` answers if the true risk were `alpha`."""
    trials = np.asarray(n, dtype=np.int64)
    return np.asarray(bdtr(np.minimum(errors, trials), trials, alpha), dtype=float)


def hb_pvalue(errors: ArrayLike, n: ArrayLike, alpha: float) -> Floats:
    """The Hoeffding-Bentkus p-value of the same hypothesis."""
    wrong, answers = np.broadcast_arrays(errors, n)
    p = np.ones(answers.shape)
    within = wrong / np.maximum(answers, 1) < alpha  # elsewhere neither bound is below 1
    answers = answers[within]
    risk = wrong[within] / np.maximum(answers, 1)
    hoeffding = np.exp(-answers * (rel_entr(risk, alpha) + rel_entr(1 - risk, 1 - alpha)))
    # As published. In floats this ceiling is sometimes errors + 1, which errs on the safe side.
    bentkus = math.e * binomial_pvalue(np.ceil(answers * risk), answers, alpha)
    p[within] = np.minimum(hoeffding, bentkus)
    return p


def proof_floor(alpha: float, delta: float = 0.05, n_tests: int = 1) -> int:
    """The fewest answers, all of them right, that pass at the level `delta / n_tests`."""
    return math.ceil(math.log(n_tests / delta) / -math.log1p(-alpha) - 1e-12)


def conditional_ceiling(delta: float, s: float) -> float | None:
    """The most a valid rule that speaks at rate `s` may fail when it speaks; None if no limit."""
    return delta / s if s > delta else None


def silence_buys_validity(q: float, delta: float) -> float:
    """The speaking rate at which a rule that fails with chance `q` becomes valid."""
    return delta / max(q, delta)


def luck_ceiling(p: float, n: int, n_cutoffs: int = 1) -> float:
    """The most by which a pass of probability `p`, on `n` answers, understates the risk."""
    return math.sqrt(math.log(n_cutoffs / p) / (2 * n))


def gaussian_luck_factor(p: float) -> float:
    """The expected understatement, in standard deviations."""
    return 0.0 if p == 1 else NORMAL.pdf(NORMAL.inv_cdf(p)) / p


def gaussian_luck(p: float, n: int, risk: float) -> float:
    """The expected understatement of `risk`."""
    return math.sqrt(risk * (1 - risk) / n) * gaussian_luck_factor(p)


def wilson(k: int, n: int, level: float = 0.95) -> tuple[float, float]:
    """The Wilson interval for `k` of `n`."""
    if n == 0:
        return 0.0, 1.0
    z = NORMAL.inv_cdf((1 + level) / 2)
    centre, margin = k + z**2 / 2, z * math.sqrt(k * (n - k) / n + z**2 / 4)
    return max(0.0, (centre - margin) / (n + z**2)), min(1.0, (centre + margin) / (n + z**2))
