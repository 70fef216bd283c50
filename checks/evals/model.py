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
from math import isclose, isfinite, isnan, sqrt
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossfoot.checks import Evidence, offences, overwhelming
from crossfoot.policy import Thresholds
from crossfoot.reports.model import Setting
from crossfoot.reports.plain import cell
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
    normalised: float | None = None  # its accuracy with log-likelihoods divided by their lengths

    @property
    def sampled(self) -> bool:
        return self.chosen is not None and self.chosen < (self.available or 0)


class Doubts:
    """Weighs a run's doubtful answers, task by task. A run that is under way has one task."""

    def __init__(
        self, tasks: dict[str, Task], items: pd.DataFrame, limits: Thresholds, running: bool
    ) -> None:
        self.tasks, self.items, self.limits, self._running = tasks, items, limits, running
        self.kinds = items[list(KINDS)].notna()
        self.valueless = self.lost = self.kinds["failed"] | self.kinds["unscored"]
        if unasked := [each.name for each in tasks.values() if each.predictions_only]:
            self.lost = self.kinds["failed"] | (self.valueless & ~items["test"].isin(unasked))

    def of_kind(self, kind: str) -> Flags:
        """Flags the answers of one of KINDS, apart from lost ones, which are reported as that."""
        return self.kinds[kind] & ~self.valueless

    def shares(self, which: Flags) -> "pd.Series[float]":
        """Gives each answer the share of its task's answers that are among `which`."""
        return which.groupby(self.items["test"].array, observed=True).transform("mean")

    def frequent(self, which: Flags, limit: float) -> Flags:
        """Keeps the flags of the tasks in which their share reaches the limit.

        While the run is under way, that takes overwhelming evidence. With one task, the flags can
        be those of any rows, such as its scores.
        """
        if not which.any():
            return which
        if self._running:
            return which & overwhelming(which, limit, self.limits)
        return which & ((self.shares(which) if len(self.tasks) > 1 else which.mean()) >= limit)

    def evidence(
        self, which: Flags, happened: str, kinds: list[str], follows: tuple[str, ...] = ()
    ) -> Evidence:
        """Reports each answer with its phrase for one or two `kinds`, the first if it has both."""
        if not which.any():
            return Evidence(len(which), [], "answers")
        found = self.items[which]
        phrases = found[kinds[0]].astype("str").fillna(found[kinds[-1]].astype("str"))
        remark = self.remark(which, happened)
        return Evidence(len(which), offences(found, phrases, follows), "answers", remark)

    def ranges(self, which: Flags) -> dict[str, tuple[float, float]]:
        """Gives each task's score with these answers all wrong and all right.

        A task has a range only if its headline is a sound mean of shares.
        """
        items = self.items
        stated = filter(None, (self.tasks[name].headline for name in items["test"][which].unique()))
        shares = [
            it.task for it in stated if it.is_share and not (it.explained or it.score.is_wrong)
        ]
        if not shares:
            return {}
        ends = items[["test", "item"]].assign(
            worst=items["value"].mask(which, 0), best=items["value"].mask(which, 1)
        )
        by_item = ends[ends["test"].isin(shares)].groupby(["test", "item"], observed=True).mean()
        by_task = by_item.groupby("test", observed=True).mean()
        return {task: (worst, best) for task, worst, best in by_task.itertuples()}

    def remark(self, which: Flags, happened: str) -> str:
        """Writes a sentence about the task that has the largest share of these answers."""
        if not which.any():
            return ""
        shares = which.groupby(self.items["test"].array, observed=True).mean()
        task = self.tasks[str(shares.idxmax())]
        fact = f"{shares.max():.1%} of the answers {happened}"
        ends = self.ranges(which).get(task.name)
        if not task.headline or not ends or np.isnan(ends).any():
            return f"In {task.name}, {fact}."
        score, worst, best = (cell(float(each)) for each in (task.headline.score.stated, *ends))
        could_be = f"up to {best}" if worst == score else f"anywhere from {worst} to {best}"
        return f"{task.name} scores {score}, but {fact}; it could be {could_be}."


def finite(value: float | None) -> float | None:
    return float(value) if value is not None and isfinite(value) else None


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
