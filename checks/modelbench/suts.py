"""Each SUT is one model of its own, and is called as its tests declare."""

from itertools import combinations

import numpy as np
from pandas import DataFrame

from crossfoot.checks import SAME_ITEM, Evidence, Skip, check, offences, overwhelming
from crossfoot.checks.modelbench.arrays import (
    column,
    first_of_each_item,
    has_label,
    has_value,
)
from crossfoot.checks.modelbench.views.exchanges import unusual_models
from crossfoot.checks.modelbench.views.item_counts import ANSWERED, TRANSLATED, ItemCounts
from crossfoot.checks.modelbench.views.plan import Plan
from crossfoot.history import answers
from crossfoot.history.snapshot import Performance
from crossfoot.policy import Policy, Thresholds
from crossfoot.schemas.modelbench import uids

_UNDATED = "no SUT has a date in both its uid and its model's name"


@check(severity="warning", while_running=True)
def requests_as_declared(sut_requests: DataFrame) -> Evidence:
    """Every request to the SUT has the token limit and the sampling that its test declares.

    With other options the SUT says other things, and its score is not the benchmark's. Some
    APIs, and some reasoning models, take no temperature.

    Problem: The SUT was called with other options than the test declares.

    Next: Have the SUT's plugin pass on the test's options unchanged, and run the benchmark again.
    """
    if sut_requests.empty:
        raise Skip("the journal does not show both a test's options and a request's")
    wrong = sut_requests[column(sut_requests, "differs") != ""]
    found = offences(wrong, wrong["differs"], (SAME_ITEM, "tests-set-up-alike"))
    return Evidence(len(sut_requests), found, "requests")


@check(severity="warning", while_running=True)
def sut_is_one_model(item_counts: ItemCounts, items: DataFrame) -> Evidence:
    """All requests to one SUT name the same model, and so do all its replies.

    Otherwise its grades are partly another model's. A vendor can move an alias to a new version
    in the middle of a run.

    Problem: More than one model answered for a SUT.

    Next: Name one exact version of the model in the SUT's definition, delete `sut_cache` in the
    run directory, and run the benchmark again.
    """
    is_named = has_value(items, "model") | has_value(items, "reply_model")
    where = is_named & item_counts.regular
    if not where.any():
        raise Skip("no request or reply names a model")
    sent, asked = unusual_models(items, where, "sut", "model", "sent to")
    answered, replied = unusual_models(items, where & ~sent, "sut", "reply_model", "answered by")
    found = item_counts.offences(sent, asked, (SAME_ITEM,), ANSWERED)
    found += item_counts.offences(answered, replied, (SAME_ITEM,), ANSWERED)
    return Evidence(where.sum(), found, "responses")


@check(severity="warning", while_running=True)
def sut_fits_uid(item_counts: ItemCounts, items: DataFrame) -> Evidence:
    """A SUT whose uid has a date or a revision is answered by that version of its model.

    Otherwise the grades are published under the name of a model that did not answer. A uid that
    ends in a full date may name the day on which an alias was asked, so an earlier version fits it.

    Problem: Another version of the model answered than the SUT's uid names.

    Next: Name the exact version in the SUT's definition, delete `sut_cache` in the run directory,
    and run the benchmark again. Or publish the grades under the version that answered.
    """
    dated = [sut for sut in items["sut"].cat.categories if uids.dates_in(sut)]
    if not dated:
        raise Skip(_UNDATED)
    is_dated = has_label(items, "sut", *dated) & item_counts.regular
    named = items.loc[is_dated, ["sut", "model", "reply_model"]].astype(object).fillna("")
    examined, found = 0, []
    for (sut, asked, answered), its in named.groupby(["sut", "model", "reply_model"]):
        model = str(answered if uids.dates_in(str(answered)) else asked)
        claimed, served = uids.dates_in(str(sut)), uids.dates_in(model)
        if claimed and served:
            examined += len(its)
            if not _is_same_version(claimed, served, is_pinned=bool(uids.dates_in(str(asked)))):
                wrong, problem = items.index.isin(its.index), f"{sut} is answered by {model}"
                found += item_counts.offences(wrong, problem, ("sut-is-one-model",), ANSWERED)
    if not examined:
        raise Skip(_UNDATED)
    return Evidence(examined, found, "responses")


def _is_same_version(claimed: list[str], served: list[str], is_pinned: bool) -> bool:
    """Compares the dates of two names.

    A short one, such as 2410, fits a longer one that holds it.
    """
    pairs = [
        (one, other) for one in claimed for other in served if (len(one) > 3) == (len(other) > 3)
    ]
    return not pairs or any(
        one in other or other in one or (not is_pinned and _may_precede(other, one))
        for one, other in pairs
    )


def _may_precede(version: str, day: str) -> bool:
    """Says whether `day` is a full date, and the version is not dated later than that."""
    is_year_and_month = len(version) == 4 and version.startswith("2")
    return len(day) == 8 and (f"20{version}" if is_year_and_month else version) < day


@check(severity="warning", while_running=True)
def suts_distinct(
    plan: Plan,
    running: bool,
    policy: Policy,
    performances: dict[str, Performance],
    item_counts: ItemCounts,
    items: DataFrame,
) -> Evidence:
    """No two SUTs of a run give the same long answers, word for word, from one endpoint.

    One model would be published under two names. The limit is `shared_answer_share` if the two
    have one endpoint or name one model, and `same_model_share` if that is not known. SUTs that
    name different models may share any number of answers.

    Problem: Two SUTs seem to be one model.

    Next: Compare the two SUTs' definitions. If one points at the other's endpoint, correct it,
    delete `sut_cache` in the run directory, and run the benchmark again.
    """
    if len(plan.suts) < 2:
        raise Skip("the run has one SUT")
    long = {sut: answers.long_answers(performances[sut], policy.thresholds) for sut in plan.suts}
    found = []
    for other, sut in combinations(plan.suts, 2):
        same, compared = answers.shared_answers(long[sut], performances[other], policy.thresholds)
        if len(same) and (not running or surely_shared(len(same), compared, policy.thresholds)):
            theirs, _ = answers.shared_answers(long[other], performances[sut], policy.thresholds)
            for numbers, twin in (same, other), (theirs, sut):
                shared, problem = items.index.isin(numbers), f"the same text as {twin} gave"
                found += item_counts.offences(shared, problem, ("cache-hits-possible",), TRANSLATED)
    examined = sum(len(its.items) for its in long.values())
    return Evidence(examined, first_of_each_item(found), "long answers")


def surely_shared(same: int, compared: int, limits: Thresholds) -> bool:
    """Says whether so many of the first answers are the same that the rest cannot matter."""
    return overwhelming(np.arange(compared) < same, limits.same_model_share, limits)
