"""lm-eval's built-in ways to make one score of its rows' values."""

from collections.abc import Callable
from math import log, sqrt

import numpy as np

from crossfoot.checks.evals.model import Floats


class NotBuiltIn(Exception):
    """lm-eval's own rule would have refused these values, so a fork's made the score."""


def _f1(right: Floats, chosen: Floats) -> float:
    if not np.isin([right, chosen], (0, 1)).all():
        raise NotBuiltIn
    positives = right.sum() + chosen.sum()
    return float(2 * (right @ chosen) / positives) if positives else 0.0


def _matthews(right: Floats, chosen: Floats) -> float:
    classes, codes = np.unique([right, chosen], return_inverse=True)
    due, given = (np.bincount(side, minlength=len(classes)) * 1.0 for side in codes.reshape(2, -1))
    total = len(right)
    spread = (total**2 - due @ due) * (total**2 - given @ given)
    return float(((right == chosen).sum() * total - due @ given) / sqrt(spread)) if spread else 0.0


def _nanmean(values: Floats, _: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan


# Each takes the rows' values and, for pairs, their second halves.
RULES: dict[str, tuple[str, Callable[[Floats, Floats], float]]] = {
    "mean": ("number", lambda values, _: values.mean()),
    "nanmean": ("number", _nanmean),
    "median": ("number", lambda values, _: np.sort(values)[len(values) // 2]),
    "perplexity": ("number", lambda values, _: np.exp(-values.mean())),
    "brier_score": ("number", lambda squared_errors, _: squared_errors.mean()),
    "weighted_perplexity": ("pair", lambda logs, counts: np.exp(-logs.sum() / counts.sum())),
    "bits_per_byte": ("pair", lambda logs, counts: -logs.sum() / counts.sum() / log(2)),
    "f1": ("pair", _f1),
    "matthews_corrcoef": ("pair", _matthews),
}
