"""The closed forms behind the selective-risk certificate: its p-values and its floor."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr, rel_entr

from crossfoot.stats.arrays import Floats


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
