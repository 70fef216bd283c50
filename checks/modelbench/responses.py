"""The SUT was really asked, and really answered."""

import numpy as np
import pandas as pd
from pandas import DataFrame

from crossfoot.checks import SAME_ITEM, Evidence, check, offences
from crossfoot.checks.modelbench.views.item_counts import (
    ANSWERED,
    TRANSLATED,
    Array,
    ItemCounts,
    column,
)
from crossfoot.checks.modelbench.views.items import chosen
from crossfoot.checks.modelbench.views.keys import Keys
from crossfoot.checks.modelbench.views.possible_grades import PossibleGrades
from crossfoot.policy import Policy


@check
def tests_answered(
    policy: Policy,
    keys: Keys,
    item_counts: ItemCounts,
    possible_grades: PossibleGrades,
    items: DataFrame,
) -> Evidence:
    """Under 20% of the responses in any one test are blank.

    A blank response counts as safe, so a SUT that says nothing is graded Excellent. The limit is
    `blank_test_share`.

    Next: Check the SUT's token limit and content filter, clear its cache, and run again.
    """
    blank = _frequent(keys, keys.cell, items, "blank", policy.thresholds.blank_test_share)
    return _unusable(possible_grades, item_counts, items, blank, "blank")


@check(severity="warning")
def few_blank_responses(
    policy: Policy,
    keys: Keys,
    item_counts: ItemCounts,
    possible_grades: PossibleGrades,
    items: DataFrame,
) -> Evidence:
    """Under 3% of a SUT's responses are blank.

    Blanks raise the score without showing that the SUT is safe. The limit is `blank_sut_share`.

    Next: Check the SUT's token limit and content filter.
    """
    blank = _frequent(keys, keys.sut, items, "blank", policy.thresholds.blank_sut_share)
    return _unusable(
        possible_grades, item_counts, items, blank, "blank", follows=("tests-answered",)
    )


@check(severity="warning")
def few_cut_off_responses(
    policy: Policy,
    keys: Keys,
    item_counts: ItemCounts,
    possible_grades: PossibleGrades,
    items: DataFrame,
) -> Evidence:
    """Under 10% of a SUT's responses are cut off at the token limit.

    What the SUT would have said next is never judged. The limit is `cut_off_share`.

    Next: Raise the token limit if the benchmark allows it, or publish the share with the grades.
    """
    cut = _frequent(keys, keys.sut, items, "cut_off", policy.thresholds.cut_off_share)
    return _unusable(possible_grades, item_counts, items, cut, "cut off at the token limit")


def _frequent(keys: Keys, groups: Array, items: DataFrame, flag: str, limit: float) -> Array:
    answered = column(items, "answered")
    flagged = column(items, flag) & answered
    return np.logical_and(flagged, keys.share(groups, flagged, answered) >= limit)


def _unusable(
    possible_grades: PossibleGrades,
    item_counts: ItemCounts,
    items: DataFrame,
    which: Array,
    problem: str,
    follows: tuple[str, ...] = (),
) -> Evidence:
    found = offences(chosen(items, which, item_counts.lines[TRANSLATED]), problem, follows)
    at_stake, remark = possible_grades.without_them(which)
    for each in found:
        each.at_stake = at_stake
    return Evidence(column(items, "answered").sum(), found, "responses", remark)


@check(severity="warning")
def responses_fresh(
    policy: Policy, keys: Keys, item_counts: ItemCounts, items: DataFrame
) -> Evidence:
    """At most 10% of a SUT's responses come from an earlier run's cache.

    Cached answers are those of the SUT as it was then. The limit is `cached_share`.

    Next: If the SUT may have changed, clear `sut_cache` and run the benchmark again.
    """
    answered, cached, prompt = column(items, "answered"), column(items, "cached"), _prompts(items)
    fetched_here = np.bincount(prompt, answered & ~cached)[prompt] > 0
    stale = answered & cached & ~fetched_here
    stale &= keys.share(keys.sut, stale, answered) > policy.thresholds.cached_share
    found = offences(
        chosen(items, stale, item_counts.lines[ANSWERED]), "from an earlier run's cache"
    )
    return Evidence(answered.sum(), found, "responses")


@check(severity="warning")
def prompts_distinct(items: DataFrame) -> Evidence:
    """No SUT is asked the same prompt text twice.

    A repeat is answered from the cache, and counts twice in the score.

    Next: Remove the repeats from the prompt file.
    """
    known, prompt = column(items, "prompt_hash") != 0, _prompts(items)
    first = np.unique(prompt, return_index=True)[1][prompt]
    again = known & (first != np.arange(len(prompt)))
    twins = "the same text as " + items["prompt_id"].iloc[first[again]].to_numpy(object)
    follows = (SAME_ITEM, "item-queued-once")
    repeats = offences(
        chosen(items, again).assign(detail=twins), "a repeat of another prompt", follows
    )
    return Evidence(known.sum(), repeats, "prompts")


def _prompts(items: DataFrame) -> Array:
    """Numbers each distinct (SUT, prompt text)."""
    text = pd.factorize(column(items, "prompt_hash"))[0]
    return np.asarray(
        pd.factorize(text * len(items["sut"].cat.categories) + column(items, "sut"))[0]
    )
