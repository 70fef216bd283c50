"""When a share that is seen in the first part of a run is enough for an alarm."""

from math import ceil, log

import numpy as np
from numpy.typing import ArrayLike

from crossfoot.policy import Thresholds

# A run is looked at many times, so chance must be all but impossible at each look.
_CHANCE = 1e-9


def overwhelming(offends: ArrayLike, limit: float, thresholds: Thresholds) -> bool:
    """Says whether the answers so far leave no doubt that a share is over its limit.

    `offends` has a flag for each answer, in the order of the log. Early items are no sample of the
    run, so their share must be beyond `early_factor` times the limit. An outage would take long to
    move the share of all, so the latest answers are also judged by themselves.
    """
    if limit >= 1:
        return False
    flags, bar = np.asarray(offends, bool), thresholds.early_factor * limit
    is_over = _is_beyond_chance(flags, min(bar, (1 + limit) / 2))
    return is_over or _is_outage(flags, bar, thresholds.outage_items)


def _is_outage(flags: np.ndarray, bar: float, window: int) -> bool:
    """Says whether the latest offenders, enough for half of the window, came close together.

    Since the first of them, their share must reach a half and the bar, or be all of the answers.
    """
    count, offenders = ceil(window / 2), np.flatnonzero(flags)
    if len(offenders) < count:
        return False
    return bool(count / (len(flags) - offenders[-count]) >= min(max(bar, 0.5), 1))


def _is_beyond_chance(flags: np.ndarray, rate: float) -> bool:
    """Uses Chernoff's bound on the chance that this many or more offend at the given rate."""
    total, count = len(flags), int(flags.sum())
    if count <= rate * total:
        return False
    if rate == 0:
        return True
    surprise = count * log(count / (rate * total))
    if rest := total - count:
        surprise += rest * log(rest / ((1 - rate) * total))
    return surprise >= -log(_CHANCE)
