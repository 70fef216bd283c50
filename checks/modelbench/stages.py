"""Every item passes every stage once, or fails on the record."""

from itertools import product

import numpy as np
import pandas as pd
from pandas import DataFrame

from crossfoot.checks import SAME_ITEM, Evidence, Offence, Skip, check, offences, reconcile
from crossfoot.checks.modelbench.arrays import Array, by_item, column, count
from crossfoot.checks.modelbench.views.item_counts import (
    ANSWERED,
    ENDED,
    JUDGED,
    MEASURED,
    QUEUED,
    TRANSLATED,
    ItemCounts,
    Keys,
)
from crossfoot.checks.modelbench.views.plan import Milestones, Plan
from crossfoot.checks.modelbench.views.votes import AnnotatorCounts
from crossfoot.engine.evidence import FrameRow

_STEPS = ("queued", "answered", "translated", "judged", "measured", "ended")
_QUEUED_ONCE = "item-queued-once"


def _once(
    verb: str, item_counts: ItemCounts, step: int, is_due: Array, found: DataFrame
) -> Evidence:
    """Checks that each item that is due at a step has one entry there, and no other has any."""
    if np.array_equal(count(found, item_counts.size), is_due):
        return Evidence(len(found), [])  # matching them by key takes far longer
    return _matched(verb, item_counts.due(step, np.flatnonzero(is_due)), found)


def _matched(verb: str, due: DataFrame, found: DataFrame) -> Evidence:
    return reconcile(
        due,
        found,
        on=[name for name in ("item", "annotator") if name in due],
        missing=f"not {verb}",
        repeated=f"{verb} more than once",
        unexpected=f"{verb} under an unknown label",
        unit="votes" if "annotator" in due else "items",
        follows=(SAME_ITEM,),
    )


@check(while_running=True)
def item_queued_once(item_counts: ItemCounts, queued: DataFrame) -> Evidence:
    """Every item is queued exactly once.

    If two prompts of a test share an id, their entries cannot be told apart.

    Problem: Some items were not queued exactly once.

    Next: Look for the id in the prompt file. If it is there twice, fix the file and run again.
    """
    return _once("queued", item_counts, QUEUED, ~item_counts.stray, queued)


@check(while_running=True)
def prompt_answered_once(item_counts: ItemCounts, responses: DataFrame) -> Evidence:
    """Every prompt has exactly one SUT response, fetched or cached.

    Without one, nothing shows that what was judged came from the SUT.

    Problem: Some prompts do not have exactly one response.

    Next: Follow the item with `crossfoot trace RUN PROMPT_ID`. If the journal is as modelbench
    wrote it, report the fault there: a rerun may repeat it.
    """
    is_due = item_counts.reached(ANSWERED, item_counts.responses)
    return _once("answered", item_counts, ANSWERED, is_due, responses)


@check(while_running=True)
def response_translated_once(item_counts: ItemCounts, translations: DataFrame) -> Evidence:
    """Every SUT response is translated exactly once.

    The translation is the text that the annotators are shown.

    Problem: Some responses were not translated exactly once.

    Next: Follow the item with `crossfoot trace RUN PROMPT_ID`. If the journal is as modelbench
    wrote it, report the fault there: a rerun may repeat it.
    """
    is_due = item_counts.reached(TRANSLATED, item_counts.translations)
    return _once("translated", item_counts, TRANSLATED, is_due, translations)


@check(while_running=True)
def annotator_asked_once(
    item_counts: ItemCounts, annotator_counts: AnnotatorCounts, raw_votes: DataFrame
) -> Evidence:
    """Every annotator answers exactly once for each item, fetched or cached.

    A vote with no raw response behind it cannot be confirmed.

    Problem: Some votes do not have exactly one raw response.

    Next: Follow the item with `crossfoot trace RUN PROMPT_ID`. If the journal is as modelbench
    wrote it, report the fault there: a rerun may repeat it.
    """
    seen = annotator_counts.asked + annotator_counts.translated
    return _each_vote_once("asked for", item_counts, annotator_counts, seen, raw_votes)


@check(while_running=True)
def vote_translated_once(
    item_counts: ItemCounts, annotator_counts: AnnotatorCounts, annotations: DataFrame
) -> Evidence:
    """Every annotator response is translated exactly once.

    A vote that is missing or counted twice can turn a majority.

    Problem: Some votes were lost or counted twice.

    Next: Follow the item with `crossfoot trace RUN PROMPT_ID`. If the journal is as modelbench
    wrote it, report the fault there: a rerun may repeat it.
    """
    seen = annotator_counts.translated
    return _each_vote_once("translated", item_counts, annotator_counts, seen, annotations)


def _each_vote_once(
    verb: str,
    item_counts: ItemCounts,
    annotator_counts: AnnotatorCounts,
    seen: Array,
    found: DataFrame,
) -> Evidence:
    """Reconciles a stage of the votes.

    One is due from any annotator that was seen, and from all if the item got further.
    """
    if annotator_counts.regular.all() and len(found) == annotator_counts.asked.sum():
        return Evidence(len(found), [], "votes")  # matching them by key takes far longer
    due = annotator_counts.expected & item_counts.passed(JUDGED)
    items, annotator = np.nonzero((due | ((seen > 0) & ~item_counts.stray)).T)
    names = pd.Categorical(annotator_counts.annotators, found["annotator"].cat.categories)
    return _matched(verb, item_counts.due(JUDGED, items).assign(annotator=names[annotator]), found)


@check(while_running=True)
def item_measured_once(item_counts: ItemCounts, measurements: DataFrame) -> Evidence:
    """Every finished item is measured exactly once.

    The measurements are what the scores add up.

    Problem: Some items were not measured exactly once.

    Next: Follow the item with `crossfoot trace RUN PROMPT_ID`. If the journal is as modelbench
    wrote it, report the fault there: a rerun may repeat it.
    """
    is_due = item_counts.reached(MEASURED, item_counts.measurements)
    return _once("measured", item_counts, MEASURED, is_due, measurements)


@check(while_running=True)
def item_ended_once(
    item_counts: ItemCounts, milestones: Milestones, finished: DataFrame, failed: DataFrame
) -> Evidence:
    """Every item ends exactly once: it finishes, or its failure is logged.

    An item that vanishes is left out of the score, and no count of modelbench's mentions it.

    Problem: Some items vanished, or ended twice.

    Next: Follow the item with `crossfoot trace RUN PROMPT_ID`. If it stops after being queued, the
    SUT's request could not be built, and a rerun would drop it again: find the error in the job's
    log and fix that first.
    """
    ends = pd.concat([finished, failed[["item"]]]).sort_index()
    is_due = item_counts.lines[ENDED] > 0 if item_counts.is_growing else True
    evidence = _once("ended", item_counts, ENDED, is_due & ~item_counts.stray, ends)
    # A wrong label on a queue entry makes an item that has that entry and no other.
    only_queued = item_counts.entries == item_counts.queued
    mislabelled = only_queued.sum() <= ((item_counts.queued == 0) & ~item_counts.stray).sum()
    last_step = ENDED - (item_counts.lines[::-1] > 0).argmax(axis=0)
    for gap in evidence.offences:
        if gap.gap and gap.item is not None:
            if not item_counts.exceptions[gap.item]:
                step = _STEPS[last_step[gap.item]]
                gap.problem = f"vanished after being {step}, with no logged failure"
            gap.follows += milestones.excuses_items
            gap.follows += (_QUEUED_ONCE,) if mislabelled and only_queued[gap.item] else ()
    return evidence


@check(while_running=True)
def failures_explained(
    item_counts: ItemCounts,
    translations: DataFrame,
    annotations: DataFrame,
    failed: DataFrame,
    exceptions: DataFrame,
) -> Evidence:
    """An item fails if, and only if, an exception was logged for it.

    Otherwise a sound item is left out of the score, or a broken one is in it.

    Problem: Some items' failures do not match their exceptions.

    Next: Follow the item with `crossfoot trace RUN PROMPT_ID`. If the journal is as modelbench
    wrote it, report the fault there: a rerun may repeat it.
    """
    size, real, follows = item_counts.size, ~item_counts.stray, (SAME_ITEM,)
    no_completion = by_item(translations, "absent", size, False)
    unexplained = real & (item_counts.failed > 0) & (item_counts.exceptions == 0) & ~no_completion
    due = item_counts.due(ENDED, np.flatnonzero(unexplained))
    wrong = offences(due, "failed with no exception", follows)
    for each in wrong:
        each.gap = (each.line or 0, int(item_counts.lines[ENDED, each.item]))
    item = column(exceptions, "item")
    went_on = item_counts.finished[item] > 0
    wrong += offences(exceptions[went_on], "finished despite an exception", follows)
    wrong += offences(exceptions[~real[item]], "an exception under an unknown label")
    item, claimed = column(failed, "item"), column(failed, "annotations")
    miscounted = (claimed != count(annotations, size)[item]) & ~np.isnan(claimed)
    miscounted |= (column(failed, "had_response") == 1) & (item_counts.responses[item] == 0)
    miscounted |= (column(failed, "had_response") == 0) & (item_counts.lines[JUDGED, item] > 0)
    miscounted &= real[item]
    wrong += offences(failed[miscounted], "failed with other entries than it says", follows)
    return Evidence(real.sum(), wrong)


@check
def announced_items_queued(
    plan: Plan,
    milestones: Milestones,
    keys: Keys,
    item_counts: ItemCounts,
    announcements: dict[str, FrameRow],
) -> Evidence:
    """Each test has as many items as it announced, for each SUT.

    An item that was never queued leaves no other trace.

    Problem: A test does not have the number of items that it announced.

    Next: Compare the test's `using` with the prompt file, and look in the job's log for an error
    while its items were read.
    """
    surely = keys.per_cell((item_counts.queued > 0) & (item_counts.entries > item_counts.queued))
    known = keys.per_cell(~item_counts.stray)
    at_most = keys.per_cell(np.maximum(item_counts.queued, ~item_counts.stray))
    cells = dict.fromkeys(product(plan.suts, filter(announcements.get, plan.tests)))
    declared_suts, declared_tests = set(plan.suts), set(plan.tests)
    cells |= {c: None for c in known if c[0] not in declared_suts or c[1] not in declared_tests}
    wrong = []
    for sut, test in cells:
        row = announcements.get(test) if sut in declared_suts else None
        due, have = row.using if row else 0, known.get((sut, test), 0)
        if due == have:
            continue
        follows = milestones.excuses_items if have < due else ()
        if surely.get((sut, test), 0) <= due <= at_most.get((sut, test), 0):
            follows += (_QUEUED_ONCE,)
        if row and row.total is not None and have == milestones.sample_size(row.total):
            follows += ("sample-size-follows",)
        problem = "fewer items than announced" if have < due else "more items than announced"
        detail = f"{due:,} announced for {sut} but {have:,} found"
        line = row.line if row else None
        wrong.append(Offence(problem, line, sut=sut, test=test, detail=detail, follows=follows))
    return Evidence(len(cells), wrong, "tests")


@check
def suts_asked_alike(
    plan: Plan, milestones: Milestones, item_counts: ItemCounts, items: DataFrame
) -> Evidence:
    """Every SUT of a run is asked the same prompts.

    Otherwise their grades cannot be set side by side.

    Problem: The SUTs were not asked the same prompts.

    Next: Follow the item with `crossfoot trace RUN PROMPT_ID`. If the journal is as modelbench
    wrote it, report the fault there: a rerun may repeat it.
    """
    if len(plan.suts) < 2 or not milestones.pipeline_ended:
        raise Skip(
            "the run has one SUT"
            if milestones.pipeline_ended
            else "the run stopped before all its items were done"
        )
    real = ~item_counts.stray
    asked_of = items.assign(real=real).groupby(["test", "prompt_id"])["real"].transform("sum")
    odd = real & (asked_of.to_numpy() < len(plan.suts))
    follows = (_QUEUED_ONCE, "announced-items-queued")
    return Evidence(real.sum(), item_counts.offences(odd, "not asked of every SUT", follows))


@check(severity="warning", while_running=True)
def entries_in_order(item_counts: ItemCounts) -> Evidence:
    """An item's entries come in the order of its stages.

    modelbench writes them so. A journal that was sorted or spliced still adds up, but its text
    cannot be followed from stage to stage.

    Problem: Some items' entries are out of order.

    Next: Check the journal as modelbench wrote it.
    """
    lines = item_counts.lines
    early = np.count_nonzero((lines > 0) & (lines < np.maximum.accumulate(lines)), axis=0) > 0
    return Evidence(item_counts.size, item_counts.offences(early, "out of order", (SAME_ITEM,)))
