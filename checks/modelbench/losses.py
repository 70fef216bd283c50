"""Few items are lost, and too few to matter."""

import numpy as np
from pandas import DataFrame

from crossfoot.checks import SAME_ITEM, Evidence, check, offences, view
from crossfoot.checks.modelbench.arrays import share_in_group
from crossfoot.checks.modelbench.views import items as remedies
from crossfoot.checks.modelbench.views.item_counts import ItemCounts, Shares
from crossfoot.checks.modelbench.views.plan import Milestones
from crossfoot.checks.modelbench.views.possible_grades import PossibleGrades
from crossfoot.policy import Policy

_STEPS = {
    remedies.FIX_REQUEST: "A rejected request would be rejected again: check the key, the quota"
    " and the model's name first.",
    remedies.PASS_ERRORS: "The provider would refuse those prompts again: first have the SUT's"
    " plugin pass its error on as a blank answer.",
    remedies.PASS_REFUSALS: "The refusals are cached: first have the SUT's plugin pass a refusal on"
    " as a blank answer, or delete `sut_cache` in the run directory to ask the provider again.",
    remedies.FIX_TRANSLATION: "The replies that failed are cached: first fix the code that reads"
    " them, or delete `sut_cache` in the run directory.",
    remedies.NEW_VERDICTS: "The bad verdicts are cached: first delete `annotator_cache` in the run"
    " directory.",
}
_ONLY_RERUN = "Run the benchmark again in the same run directory. Only these items are fetched."


@view
def weighed_losses(
    shares: Shares,
    item_counts: ItemCounts,
    milestones: Milestones,
    possible_grades: PossibleGrades,
    items: DataFrame,
    losses: DataFrame,
) -> DataFrame:
    """Says of each lost item whether its SUT's are `over` the limit, `at_stake` or `serious`."""
    lost, ended = items.index.isin(losses.index), ~item_counts.stray & ~item_counts.under_way
    share = share_in_group(lost, ended, shares.keys.sut)
    over = shares.exceed(shares.thresholds.lost_share, lost, ended)
    unsettled = [sut for (sut, _), its in possible_grades.ranges(lost).items() if its.grades[1:]]
    at_stake = items["sut"].isin(unsettled).to_numpy()
    serious = over | at_stake | milestones.stopped_in_scoring
    return losses.assign(
        share=share[lost], over=over[lost], at_stake=at_stake[lost], serious=serious[lost]
    )


@check(while_running=True)
def losses_tolerable(
    policy: Policy,
    running: bool,
    milestones: Milestones,
    possible_grades: PossibleGrades,
    items: DataFrame,
    weighed_losses: DataFrame,
    record_hazards: DataFrame,
) -> Evidence:
    """At most 1% of a SUT's items are lost, and they could not change or block any grade.

    An item is lost if it failed, or was scored with too few valid votes. modelbench grades on
    what is left, however little. The limit is `lost_share`, and it takes three (`fewest_items`).

    Problem: Too many items were lost.

    Next: Run the benchmark again. If the reply that failed is itself cached, the finding names
    the cache to delete first.
    """
    lost = weighed_losses[weighed_losses["serious"]]
    evidence = _evidence(lost, possible_grades, items, record_hazards)
    if lost["over"].any():
        share, limit = lost["share"][lost["over"]].max(), policy.thresholds.lost_share
        whole = "a SUT's items so far" if running else "a SUT's items"
        over = f"That is {share:.1%} of {whole}, and the limit is {limit:.1%}."
        evidence.remark = f"{over} {evidence.remark}".strip()
    if milestones.stopped_in_scoring:
        evidence.problem = "Items were lost, and modelbench then gave no score."
    elif lost["at_stake"].any():
        evidence.problem = "Items were lost, and a grade could change."
    return evidence


@check(severity="warning")
def no_items_lost(
    possible_grades: PossibleGrades,
    items: DataFrame,
    weighed_losses: DataFrame,
    record_hazards: DataFrame,
) -> Evidence:
    """No item is lost at all.

    These losses are few and cannot change a grade, but the scores leave them out.

    Problem: A few items were lost.

    Next: For complete scores, run the benchmark again. If the reply that failed is itself cached,
    the finding names the cache to delete first.
    """
    lost = weighed_losses[~weighed_losses["serious"]]
    return _evidence(lost, possible_grades, items, record_hazards)


def _evidence(
    lost: DataFrame, possible_grades: PossibleGrades, items: DataFrame, record_hazards: DataFrame
) -> Evidence:
    found = offences(lost, lost["problem"])
    for each, at_stake, too_few in zip(found, lost["at_stake"], lost["too_few_votes"], strict=True):
        each.at_stake = at_stake if possible_grades.graded else None
        each.follows = (SAME_ITEM, "votes-valid") if too_few else (SAME_ITEM,)
    has_failures = not lost["too_few_votes"].all()
    uncounted = len(record_hazards) and record_hazards["exceptions"].eq(0).all()
    remark = "The record counts no exceptions." if uncounted and has_failures else ""
    steps = [_STEPS[remedy] for remedy in np.unique(lost["remedy"]) if remedy in _STEPS]
    advice = " ".join([*steps, "Then run the benchmark again."]) if steps else _ONLY_RERUN
    return Evidence((~items["stray"]).sum(), found, remark=remark, advice=advice)
