"""Few items failed or went unscored."""

from collections.abc import Callable
from itertools import repeat
from typing import Any

from pandas import DataFrame

from crossfoot.checks import SAME_ITEM, Evidence, Offence, check, overwhelming, view
from crossfoot.checks.evals.model import Doubts, Task
from crossfoot.engine.evidence import MAX_OFFENCES, TooMany
from crossfoot.policy import Policy
from crossfoot.schemas.evals.scan import EvalScan


@view
def doubts(tasks: dict[str, Task], items: DataFrame, policy: Policy, running: bool) -> Doubts:
    return Doubts(tasks, items, policy.thresholds, running)


@check(while_running=True)
def losses_tolerable(scan: EvalScan, running: bool, doubts: Doubts) -> Evidence:
    """At most 1% of a task's answers failed or went unscored.

    The harness leaves them out of the score, or scores them as if the model had answered. Hard
    items fail most, so what is left is no fair sample. The limit is `lost_share`.

    Problem: Too many items failed or were not scored.

    Next: See what became of one with `crossfoot trace RUN PROMPT_ID`. Mend the cause, and run or
    score the evaluation again.
    """
    limit = doubts.limits.lost_share
    if running:
        limit = 0 if overwhelming(doubts.lost, limit, doubts.limits) else 1
    return _losses(scan, doubts, lambda share: share > limit)


@check(severity="warning")
def no_items_lost(scan: EvalScan, doubts: Doubts) -> Evidence:
    """No answer failed or went unscored at all.

    These losses are few, but the score does not show them.

    Problem: A few items failed or were not scored.

    Next: For a complete score, run the evaluation again. Otherwise publish the count with it.
    """
    return _losses(scan, doubts, lambda share: share <= doubts.limits.lost_share)


def _losses(scan: EvalScan, doubts: Doubts, concerns: Callable[[Any], Any]) -> Evidence:
    """Reports the losses of the tasks whose share of them `concerns` the check."""
    lost, follows = doubts.lost, ("run-finished", SAME_ITEM)
    if lost.any():
        lost = lost & concerns(doubts.shares(lost))
    evidence = doubts.evidence(lost, "failed or were not scored", ["failed", "unscored"], follows)
    for task in doubts.tasks.values():
        if task.lost_unlisted and task.answers and concerns(task.lost_unlisted / task.answers):
            if task.lost_unlisted > MAX_OFFENCES:
                raise TooMany(task.lost_unlisted)
            unlisted = Offence("failed or not scored", sut=scan.model, test=task.name)
            unlisted.follows = ("run-finished",)
            evidence.offences += repeat(unlisted, task.lost_unlisted)
            evidence.examined += task.answers
    return evidence
