"""Few items failed or went unscored. Other families weigh their doubtful answers here too."""

from collections.abc import Callable
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
from pandas import DataFrame

from crossfoot.checks import SAME_ITEM, Evidence, Offence, check, offences, overwhelming, view
from crossfoot.checks.evals.model import KINDS, Flags, Task
from crossfoot.engine.evidence import MAX_OFFENCES, TooMany
from crossfoot.policy import Policy
from crossfoot.reports.plain import cell
from crossfoot.schemas.evals.scan import EvalScan

_FOLLOWS = ("run-finished", SAME_ITEM)


@view
def kinds(items: DataFrame) -> DataFrame:
    """Flags for each answer which of KINDS apply."""
    return items[list(KINDS)].notna()


@view
def lost(tasks: dict[str, Task], items: DataFrame, kinds: DataFrame) -> Flags:
    """Flags the answers that failed or lack a score that was asked for."""
    unscored = kinds["unscored"]
    if unasked := [each.name for each in tasks.values() if each.predictions_only]:
        unscored = unscored & ~items["test"].isin(unasked)
    return kinds["failed"] | unscored


@check(while_running=True)
def losses_tolerable(
    scan: EvalScan,
    policy: Policy,
    running: bool,
    tasks: dict[str, Task],
    items: DataFrame,
    lost: Flags,
) -> Evidence:
    """At most 1% of a task's answers failed or went unscored.

    The harness leaves them out of the score, or scores them as if the model had answered. Hard
    items fail most, so what is left is no fair sample. The limit is `lost_share`.

    Problem: Too many items failed or were not scored.

    Next: See what became of one with `crossfoot trace RUN PROMPT_ID`. Mend the cause, and run or
    score the evaluation again.
    """
    limit = policy.thresholds.lost_share
    if running:
        limit = 0 if overwhelming(lost, limit, policy.thresholds) else 1
    return _losses(scan, tasks, items, lost, lambda share: share > limit)


@check(severity="warning")
def no_items_lost(
    scan: EvalScan, policy: Policy, tasks: dict[str, Task], items: DataFrame, lost: Flags
) -> Evidence:
    """No answer failed or went unscored at all.

    These losses are few, but the score does not show them.

    Problem: A few items failed or were not scored.

    Next: For a complete score, run the evaluation again. Otherwise publish the count with it.
    """
    return _losses(scan, tasks, items, lost, lambda share: share <= policy.thresholds.lost_share)


def _losses(
    scan: EvalScan,
    tasks: dict[str, Task],
    items: DataFrame,
    lost: Flags,
    concerns: Callable[[Any], Any],
) -> Evidence:
    """Reports the losses of the tasks whose share of them `concerns` the check."""
    if lost.any():
        lost = lost & concerns(shares_by_task(items, lost))
    happened = "failed or were not scored"
    evidence = about_answers(tasks, items, lost, happened, ("failed", "unscored"), _FOLLOWS)
    for task in tasks.values():
        if task.lost_unlisted and task.answers and concerns(task.lost_unlisted / task.answers):
            if task.lost_unlisted > MAX_OFFENCES:
                raise TooMany(task.lost_unlisted)
            unlisted = Offence("failed or not scored", sut=scan.model, test=task.name)
            unlisted.follows = ("run-finished",)
            evidence.offences += repeat(unlisted, task.lost_unlisted)
            evidence.examined += task.answers
    return evidence


def frequent(flags: Flags, limit: float, policy: Policy, running: bool) -> Flags:
    """Keeps the flags of one task if their share reaches the limit, and otherwise clears them.

    While the run is under way, that takes overwhelming evidence.
    """
    if not flags.any():
        return flags
    if running:
        return flags & overwhelming(flags, limit, policy.thresholds)
    return flags & bool(flags.mean() >= limit)


def about_answers(
    tasks: dict[str, Task],
    items: DataFrame,
    which: Flags,
    happened: str,
    kinds: tuple[str, ...],
    follows: tuple[str, ...] = (),
) -> Evidence:
    """Reports each answer with its phrase for one or two `kinds`, the first if it has both."""
    if not which.any():
        return Evidence(len(items), [], "answers")
    found = items[which]
    phrases = found[kinds[0]].astype("str").fillna(found[kinds[-1]].astype("str"))
    remark = hidden_by_score(tasks, items, which, happened)
    return Evidence(len(items), offences(found, phrases, follows), "answers", remark)


def score_ranges(
    tasks: dict[str, Task], items: DataFrame, doubtful: Flags
) -> dict[str, tuple[float, float]]:
    """Gives the worst and best score of each task whose headline is a sound mean of shares."""
    headlines = filter(None, (tasks[name].headline for name in items["test"][doubtful].unique()))
    shares = [m.task for m in headlines if m.is_share and not (m.explained or m.score.is_wrong)]
    if not shares:
        return {}
    ends = items[["test", "item"]].assign(
        worst=np.where(doubtful, 0, items["value"]), best=np.where(doubtful, 1, items["value"])
    )
    by_item = ends[ends["test"].isin(shares)].groupby(["test", "item"], observed=True).mean()
    by_task = by_item.groupby("test", observed=True).mean()
    return {task: (worst, best) for task, worst, best in by_task.itertuples()}


def shares_by_task(items: DataFrame, which: Flags) -> "pd.Series[float]":
    """Gives each answer the share of its task's answers that are among `which`."""
    return which.groupby(items["test"].array, observed=True).transform("mean")


def hidden_by_score(
    tasks: dict[str, Task], items: DataFrame, doubtful: Flags, happened: str
) -> str:
    """Writes a sentence about the task that has the largest share of doubtful answers."""
    if not doubtful.any():
        return ""
    shares = doubtful.groupby(items["test"].array, observed=True).mean()
    task = tasks[str(shares.idxmax())]
    fact = f"{shares.max():.1%} of the answers {happened}"
    ends = score_ranges(tasks, items, doubtful).get(task.name)
    if not task.headline or not ends or np.isnan(ends).any():
        return f"In {task.name}, {fact}."
    score, worst, best = (cell(float(each)) for each in (task.headline.score.stated, *ends))
    could_be = f"up to {best}" if worst == score else f"anywhere from {worst} to {best}"
    return f"{task.name} scores {score}, but {fact}; it could be {could_be}."
