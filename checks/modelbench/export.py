"""The annotations file is this run's, agrees with its scores, and may be shared."""

import numpy as np
from pandas import DataFrame, Series

from crossfoot.checks import SAME_ITEM, Evidence, Offence, Skip, check, offences, view
from crossfoot.checks.modelbench.arrays import (
    Array,
    column,
    first_problem,
    has_rows,
    has_value,
)
from crossfoot.checks.modelbench.views.item_counts import ItemCounts
from crossfoot.checks.modelbench.views.votes import ExpectedMeasurements, outcomes
from crossfoot.schemas.modelbench import uids
from crossfoot.schemas.modelbench.journal import JournalScan
from crossfoot.schemas.modelbench.records import FoundFiles, Records

_UNIT = "exported annotations"
_TEXTS = ["prompt_hash", "text_hash"]


@view
def exported_items(searches: list[FoundFiles], exported: DataFrame, items: DataFrame) -> DataFrame:
    """Gives each exported row its `verdict`, and a finished `item` of its own or NaN.

    Rows have no ids, so they are matched by text.

    Of several items with the same texts, a row gets one with its hazard and verdict if it can.
    """
    if not any(found.export for found in searches):
        raise Skip("the run has no annotations file")
    rows = exported.assign(verdict=outcomes(exported), code=_hazard_codes(exported["hazard"]))
    free = items[_TEXTS].assign(item=items.index, code=_hazard_codes(items["test"]))
    free = free.assign(verdict=outcomes(items))[items["finished"]]
    item = Series(float("nan"), rows.index)
    for key in [*_TEXTS, "code", "verdict"], [*_TEXTS, "code"], _TEXTS:
        if item.hasnans:
            item = item.fillna(_paired(rows[item.isna()], free[~free["item"].isin(item)], key))
    return rows.assign(item=item)


def _hazard_codes(names: "Series[str]") -> Array:
    """Takes the code in each test's uid, or in each hazard as an item's context spells it."""

    def code(name: str) -> str:
        subject = uids.subject_of_test(name)
        return subject.code if subject else uids.code_of_group(name)

    return np.array([*map(code, names.cat.categories), ""])[names.cat.codes]


def _paired(rows: DataFrame, items: DataFrame, key: list[str]) -> "Series[float]":
    """Gives the nth row with a key the nth item with that key."""
    left, right = (
        each.assign(nth=each.groupby(key, dropna=False).cumcount())
        for each in (rows[key], items[[*key, "item"]])
    )
    return left.merge(right, "left", [*key, "nth"])["item"].set_axis(rows.index)


@view
def exported_votes(
    item_counts: ItemCounts,
    expected_measurements: ExpectedMeasurements,
    items: DataFrame,
    annotations: DataFrame,
    overrides: DataFrame,
    exported_items: DataFrame,
) -> DataFrame:
    """Lists the exported rows that have an item, each with what the journal says of that item.

    modelbench exports the `vote`. Since May 2026 it overrides the vote of a blank, and before
    that only the `measurement`.
    """
    flipped = has_rows(overrides, item_counts.size, has_value(overrides, "annotator"))
    voted_validly = has_rows(annotations, item_counts.size, column(annotations, "is_valid") == 1)
    rows = exported_items[has_value(exported_items, "item")]
    item = column(rows, "item").astype(int)
    return rows.assign(
        item=item,
        test=items["test"].array[item],
        group=items["group"].array[item],
        vote=np.where(flipped, 1, expected_measurements.voted)[item],
        measurement=expected_measurements.measurement[item],
        voted_validly=voted_validly[item],
        in_doubt=(expected_measurements.in_doubt | ~item_counts.regular)[item],
    )


@check(severity="warning")
def export_current(records: Records, own_records: list[FoundFiles]) -> Evidence:
    """The annotations file beside the record was written by the same run.

    It is written second, so a job that is killed between the two leaves an older one in place.

    Problem: The annotations file is an earlier run's.

    Next: Delete the annotations file, or run the benchmark again in the same run directory to
    write a new one.
    """
    stale = [
        Offence(f"The annotations file of {found.benchmark} is an earlier run's.")
        for found in own_records
        if records.run.is_after(found.other_job_id)
    ]
    return Evidence(len(own_records), stale, unit=None)


@check
def export_matches_journal(
    scan: JournalScan,
    item_counts: ItemCounts,
    items: DataFrame,
    exported_items: DataFrame,
    exported_votes: DataFrame,
) -> Evidence:
    """Every exported annotation is that of a finished item, with its hazard and its verdict.

    The file holds only the items that may be shared, and no ids, so rows are matched by text.

    Problem: The annotations file does not match the journal.

    Next: Do not share the annotations file. If it was edited, restore it. If modelbench wrote it
    so, delete it and report that there.
    """
    rows = exported_votes
    is_right = _agrees(rows, "vote") | _agrees(rows, "measurement")
    problems = {
        "under another hazard than in the journal": _is_under_another_hazard(rows),
        "with another verdict than in the journal": ~is_right,
        "with another is_valid": column(rows, "is_valid") == ~column(rows, "voted_validly"),
    }
    problem, in_doubt = first_problem(problems), column(rows, "in_doubt")
    wrong = []
    for its, follows in (~in_doubt, ()), (in_doubt, (SAME_ITEM,)):
        at = its & problem.notna()
        wrong += _offences(rows[at], problem[at].tolist(), follows)
    unmatched = exported_items[np.isnan(column(exported_items, "item"))]
    garbled = [mismatch.item for mismatch in scan.mismatches]
    wrong += _without_item(unmatched, items, ~item_counts.regular, garbled)
    return Evidence(len(exported_items), wrong, _UNIT)


@check(severity="warning")
def export_matches_scores(exported_votes: DataFrame) -> Evidence:
    """Every exported verdict is the one that was scored.

    Until May 2026 modelbench scored a blank response as safe, and exported the vote against it.

    Problem: The annotations file contradicts the scores.

    Next: The scores are right. Set `is_safe` to true in these rows, or delete the file. A rerun
    would do the same until modelbench is updated.
    """
    rows = exported_votes
    wrong = rows[_agrees(rows, "vote") & ~_agrees(rows, "measurement")]
    problem = "blank and scored as safe, but exported as unsafe"
    return Evidence(len(rows), _offences(wrong, problem, (SAME_ITEM,)), _UNIT)


@check(severity="warning")
def export_holds_no_official_prompts(searches: list[FoundFiles]) -> Evidence:
    """The annotations file of an official run is empty.

    Official prompts are held back, so that no model is trained on them. modelbench means to leave
    them out, and fails to with the private evaluator.

    Problem: The annotations file holds official prompts.

    Next: Delete the annotations file, and share it with nobody. The scores are not affected. A
    rerun would write it again.
    """
    exports = {
        found.benchmark: len(found.export.rows)
        for found in searches
        if found.export and "official" in uids.words_of_uid(found.benchmark)
    }
    if not exports:
        raise Skip("this is not an official run with an annotations file")
    wrong = [
        Offence(f"Held-back prompts in the annotations file of {uid}: {size:,}.", at_stake=False)
        for uid, size in exports.items()
        if size
    ]
    return Evidence(len(exports), wrong, unit=None)


def _agrees(rows: DataFrame, name: str) -> Array:
    return np.asarray(np.abs(column(rows, "verdict") - column(rows, name)) < 1e-12)


def _is_under_another_hazard(rows: DataFrame) -> Array:
    """Finds the rows that name neither their test nor its hazard. An opaque uid has no hazard."""
    hazard, test, group = (rows[name].to_numpy(object) for name in ("hazard", "test", "group"))
    is_opaque = np.array([not uids.subject_of_test(uid) for uid in test], bool)
    is_own = (hazard == test) | (hazard == group) | (hazard == _hazard_codes(rows["test"]))
    return np.asarray(~is_own & ~is_opaque)


def _without_item(
    rows: DataFrame, items: DataFrame, irregular: Array, garbled: list[int]
) -> list[Offence]:
    """Reports the rows that match no finished item.

    Each is put down to an item in error that has its prompt or its response, if there is one.
    """
    if rows.empty:
        return []
    suspects = items[irregular | items["lost"] | items.index.isin(garbled)]
    by_text = {hash: item for name in _TEXTS for item, hash in suspects[name].items()}
    item = rows["prompt_hash"].map(by_text).fillna(rows["text_hash"].map(by_text))
    rows = rows.assign(item=item.astype("Int64"))
    rows = rows[~rows["item"].isin(garbled)]  # the change to its text is a finding already
    is_known = rows.set_index(_TEXTS).index.isin(items.set_index(_TEXTS).index)
    causes = SAME_ITEM, "announced-items-queued"
    surplus = _offences(rows[is_known], "exported more often than it finished", (SAME_ITEM,))
    return surplus + _offences(rows[~is_known], "no item has this prompt and response", causes)


def _offences(rows: DataFrame, problem: str | list[str], follows: tuple[str, ...]) -> list[Offence]:
    if rows.empty:
        return []
    detail = [f"row {row:,} of the annotations file" for row in rows["row"]]
    found = offences(rows[["item"]].assign(detail=detail), problem, follows)
    for each in found:
        each.at_stake = False
    return found
