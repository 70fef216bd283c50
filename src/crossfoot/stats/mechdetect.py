"""MechDetect as published (Jung, Chandler, Jäger and Biessmann; arXiv 2512.04138).

It asks whether a learner can predict which rows are faulty. The learner's hard predictions hide
any loss that is nowhere more likely than not, so `crossfoot.stats.losses` is the test to rely on.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import mannwhitneyu
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_score
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from crossfoot.stats.arrays import Bools, Floats

Mechanism = Literal["MCAR", "MAR", "MNAR"]

FOLDS = 10
ROUNDS = 200
SCORING = "balanced_accuracy"  # the paper takes the AUC of hard predictions, which equals this


@dataclass(frozen=True)
class Detection:
    """`p1` tests complete > shuffled and `p2` complete > excluded. NaN means undefined."""

    mechanism: Mechanism
    p1: float
    p2: float
    scores: dict[str, Floats]  # each task's balanced accuracy, by fold


def detect(
    table: pd.DataFrame, column: str, mask: ArrayLike, *, alpha: float = 0.05, seed: int = 1234
) -> Detection:
    """Says how the rows in `mask`, where `column` is faulty, came to be so.

    "MCAR" means that nothing was found, which is always the answer below ten masked rows.
    Unlike the original, the learner's early stopping is seeded, so the result repeats.
    """
    faulty = np.asarray(mask, dtype=bool)
    if faulty.shape != (len(table),):
        raise ValueError("the mask needs one value for each row of the table")
    if column not in table or table.shape[1] < 2:
        raise ValueError(f"the table needs the column {column!r} and at least one other")
    features = table.apply(_as_numbers)
    shuffled = np.random.RandomState(seed).permutation(faulty)
    excluded = complete = _fold_scores(features, faulty, seed)
    if features[column].nunique(dropna=False) > 1:  # else the learner never used it
        excluded = _fold_scores(features.drop(columns=column), faulty, seed)
    return decide(complete, _fold_scores(features, shuffled, seed), excluded, alpha)


def decide(
    complete: ArrayLike, shuffled: ArrayLike, excluded: ArrayLike, alpha: float = 0.05
) -> Detection:
    """Turns the three tasks' fold scores into a mechanism. An undefined p does not reject."""
    tasks = {"complete": complete, "shuffled": shuffled, "excluded": excluded}
    scores = {task: np.asarray(folds, dtype=float) for task, folds in tasks.items()}
    p1 = _p_greater(scores["complete"], scores["shuffled"])
    p2 = _p_greater(scores["complete"], scores["excluded"])
    mechanism: Mechanism = "MCAR"
    if p1 < alpha / 2:
        mechanism = "MNAR" if p2 < alpha / 2 else "MAR"
    return Detection(mechanism, p1, p2, scores)


def _as_numbers(column: pd.Series) -> pd.Series:
    """Text becomes the index of its value in sorted order; a gap stays a gap."""
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    return column.astype("str").rank(method="dense") - 1


def _fold_scores(features: pd.DataFrame, faulty: Bools, seed: int) -> Floats:
    if min(faulty.sum(), (~faulty).sum()) < FOLDS:  # some fold would hold a single class
        return np.full(FOLDS, math.nan)
    learner = HistGradientBoostingClassifier(max_iter=ROUNDS, random_state=seed)
    with threadpool_limits(1):  # on trees this small, more threads only wait for each other
        scores = cross_val_score(learner, features.to_numpy(), faulty, cv=FOLDS, scoring=SCORING)
    return np.asarray(scores, dtype=float)


def _p_greater(first: Floats, second: Floats) -> float:
    return float(mannwhitneyu(first, second, alternative="greater", method="asymptotic").pvalue)
