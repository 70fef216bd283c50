"""The records that lm-eval and Inspect each make for the checks that they share.

A harness's `items` view is a frame with a row for each logged answer, and these columns:

- `item`, `sut`, `test` and `prompt_id` say which answer it is.
- `value` is the headline's value for it.
- Each of KINDS holds a phrase where it applies.
- `reply_hash` is a hash of the reply or of its log-likelihoods, and 0 if there is none.
  `reply_chars` is its length, and `is_likelihood` says which of the two it is.
- `answer_hash` is a hash of the option that was picked or of the answer that was read, and
  `target_hash` is one of the right answer. Each is 0 if it is unknown.
- `chance` is the `value` that a guess would get on average, and NaN if there are no options.
"""

from collections.abc import Sequence
from math import isclose, isnan, sqrt
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossfoot.reports.model import Setting
from crossfoot.schemas.evals.scan import EvalScan

KINDS = ("failed", "unscored", "blank", "unparsed", "cut_off", "limited")
NO_SAMPLES = "there are no samples to recompute it from"

Floats = NDArray[np.float64]
Flags: TypeAlias = "pd.Series[bool]"


class Figure(NamedTuple):
    """A number that a run states, and what it should be."""

    stated: float
    recomputed: float | None = None
    reason: str = ""  # why it is not recomputed
    margin: float = 1e-9
    doubt: str = ""  # why its samples make it impossible, where its rule is only presumed

    @property
    def is_wrong(self) -> bool:
        due = self.recomputed
        if due is None or (isnan(self.stated) and isnan(due)):
            return False
        # A sum of single-precision values is good to about six digits.
        return not isclose(self.stated, due, rel_tol=1e-6, abs_tol=self.margin)

    def unless_wrong(self, reason: str) -> "Figure":
        """Leaves a figure unconfirmed, and not wrong, if it differs under a presumed rule."""
        return Figure(self.stated, None, reason) if self.is_wrong else self


def closest(stated: float, candidates: Sequence[float]) -> Figure:
    """Compares a figure with the first candidate that agrees, or else with the very first."""
    figures = [Figure(stated, each) for each in candidates]
    return next((each for each in figures if not each.is_wrong), figures[0])


class Metric(NamedTuple):
    """One stated score of a task or a group."""

    task: str
    name: str
    score: Figure
    stderr: Figure | None = None
    items: int | None = None  # its denominator
    is_share: bool = False  # it is the mean of values from 0 to 1
    is_group: bool = False
    explained: bool = False  # what it is made from is known to be wrong
    advice: str = ""  # what to do if it is wrong, where a bug of the harness is the likely cause
    caution: str = ""  # why a table must not use it without a decision


class Task(NamedTuple):
    """One task of a run, which is one attempt."""

    name: str
    headline: Metric | None
    chosen: int | None  # how many of its items the run took
    available: int | None
    answers: int | None  # how many it should hold
    no_samples: str = ""  # why it has none
    samples_left_behind: bool = False  # they were logged, and are not with the results
    has_stop_sequences: bool = False
    lost_unlisted: int = 0  # losses that only its counts show, for want of samples
    groups: Sequence[str] = ()  # whose scores it is part of
    settings: Sequence[Setting] = ()
    predictions_only: bool = False  # it was asked for replies and no score
    on_trust: str = ""  # which of its items' values were not derived again, and why

    @property
    def sampled(self) -> bool:
        return self.chosen is not None and self.chosen < (self.available or 0)


def variance(values: Floats) -> float:
    return float(values.var(ddof=1)) if len(values) > 1 else 0.0


def standard_error(values: Floats) -> float:
    return sqrt(variance(values) / len(values))


def are_shares(values: Floats) -> bool:
    return bool(((values >= 0) & (values <= 1)).all())


def name_items(scan: EvalScan, items: pd.DataFrame) -> pd.DataFrame:
    """Adds `sut` and `prompt_id` to a frame that has `item`."""
    ids = np.array([id for _, _, id in scan.keys], object)
    return items.assign(sut=scan.model, prompt_id=ids[items["item"].to_numpy()])


def phrase_where(applies: Any, phrase: str) -> "pd.Categorical[str]":
    """Makes a column of `items` that has the phrase where it applies."""
    return pd.Categorical.from_codes(np.asarray(applies, np.int8) - 1, pd.Index([phrase]))
