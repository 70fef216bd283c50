"""Exact tests on counts.

scipy.stats has them, but every run with losses needs them and importing it costs 0.6 s.
"""

from functools import lru_cache

import numpy as np

from crossfoot.stats.arrays import Floats, Ints


def upper_tail(hits: int, drawn: int, marked: int, total: int) -> float:
    """The chance of `hits` or more marked rows among `drawn` rows picked at random."""
    fewest, chances = _hypergeometric(drawn, marked, total)
    return min(1.0, float(chances[max(0, hits - fewest) :].sum()))


def stratified_p(hits: Ints, drawn: Ints, marked: Ints, total: Ints) -> float:
    """The two-sided Cochran-Mantel-Haenszel test, one entry per stratum, in its exact form.

    The usual normal approximation raises false alarms when only a few rows are drawn.
    """
    fewest, chances = 0, np.ones(1)
    for stratum in zip(drawn.tolist(), marked.tolist(), total.tolist(), strict=True):
        fewest_here, chances_here = _hypergeometric(*stratum)
        fewest += fewest_here
        if len(chances_here) > 1:
            chances = np.convolve(chances, chances_here)
    seen = int(hits.sum()) - fewest
    return min(1.0, 2 * float(min(chances[seen:].sum(), chances[: seen + 1].sum())))


def format_p(p: float) -> str:
    return "p < 0.0001" if p < 0.0001 else f"p = {p:.2g}"


def _hypergeometric(drawn: int, marked: int, total: int) -> tuple[int, Floats]:
    """The fewest hits possible, and the chance of each count from there up."""
    fewest = max(0, drawn + marked - total)
    hits = np.arange(fewest, min(drawn, marked) + 1)
    log_factorial = _log_factorials(total.bit_length())
    log_weights = -(
        log_factorial[hits]
        + log_factorial[marked - hits]
        + log_factorial[drawn - hits]
        + log_factorial[total - marked - drawn + hits]
    )
    weights = np.exp(log_weights - log_weights.max())
    return fewest, weights / weights.sum()


@lru_cache
def _log_factorials(bits: int) -> Floats:
    return np.concatenate([[0.0], np.cumsum(np.log(np.arange(1, 2**bits)))])
