"""The model really answered, and its answers could be read."""

import pandas as pd
from pandas import DataFrame

from crossfoot.checks import Evidence, check, offences, view
from crossfoot.checks.evals.losses import phrases
from crossfoot.checks.evals.model import Task
from crossfoot.checks.evals.ranges import hidden_by_score, shares_by_task
from crossfoot.policy import Policy


@view
def unread(policy: Policy, items: DataFrame) -> "pd.Series[bool]":
    """The blank and the unparsed answers of the tasks that have too many, not all of them blank."""
    unparsed = _flagged(items, "unparsed") & items["blank"].isna()
    found = _frequent(items, policy.thresholds.unread_share, "blank", "unparsed")
    return found & (shares_by_task(items, unparsed) > 0) if found.any() else found


@check(severity="warning")
def few_unread_answers(
    tasks: dict[str, Task], items: DataFrame, unread: "pd.Series[bool]"
) -> Evidence:
    """Under 3% of a task's answers are blank or could not be read.

    Such an answer counts as wrong, so the score measures the model's formatting, or the grader's,
    and not what the model knows. The limit is `unread_share`.

    Problem: Many answers could not be read, and were scored all the same.

    Next: Read one with `crossfoot trace RUN PROMPT_ID --show-text`. Then mend the prompt, the
    filter or the scorer, or publish the share with the score.
    """
    return _evidence(tasks, items, unread, "could not be read", "blank", "unparsed")


@check(severity="warning")
def few_blank_responses(
    policy: Policy, tasks: dict[str, Task], items: DataFrame, unread: "pd.Series[bool]"
) -> Evidence:
    """Under 3% of a task's answers are blank, or withheld by the provider's filter.

    They are scored as if the model had given them. The limit is `blank_sut_share`.

    Problem: Many answers are blank.

    Next: Check the model's token limit, stop sequences and content filter, and run again.
    """
    blank = _frequent(items, policy.thresholds.blank_sut_share, "blank")
    evidence = _evidence(tasks, items, blank, "were blank", "blank")
    for each, is_counted in zip(evidence.offences, unread[blank], strict=True):
        each.follows += ("few-unread-answers",) * is_counted
    return evidence


@check(severity="warning")
def few_cut_off_responses(policy: Policy, tasks: dict[str, Task], items: DataFrame) -> Evidence:
    """Under 10% of a task's answers are cut off, or stopped by a limit.

    They are scored as they stand. lm-eval does not record why an answer ended, so there only a
    `<think>` that is never closed shows it. The limit is `cut_off_share`.

    Problem: Many answers were cut off.

    Next: Raise the limit if the task allows it, or publish the share with the score.
    """
    cut = _frequent(items, policy.thresholds.cut_off_share, "limited", "cut_off")
    return _evidence(tasks, items, cut, "were cut off", "limited", "cut_off")


def _flagged(items: DataFrame, *kinds: str) -> "pd.Series[bool]":
    """A lost answer is reported as that."""
    is_lost = items["failed"].notna() | items["unscored"].notna()
    return items[list(kinds)].notna().any(axis=1) & ~is_lost


def _frequent(items: DataFrame, limit: float, *kinds: str) -> "pd.Series[bool]":
    flagged = _flagged(items, *kinds)
    return flagged & (shares_by_task(items, flagged) >= limit) if flagged.any() else flagged


def _evidence(
    tasks: dict[str, Task], items: DataFrame, which: "pd.Series[bool]", happened: str, *kinds: str
) -> Evidence:
    found = offences(items[which], phrases(items[which], *kinds))
    return Evidence(len(items), found, "answers", hidden_by_score(tasks, items, which, happened))
