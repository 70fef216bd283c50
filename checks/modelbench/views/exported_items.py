"""The item that each row of the annotations file is about. Rows have no ids, only texts."""

from pandas import DataFrame, Series

from crossfoot.checks import view
from crossfoot.schemas.modelbench import uids

_TEXTS = ["prompt_hash", "text_hash"]


@view
def exported_items(exported: DataFrame, items: DataFrame) -> DataFrame:
    """The exported rows, each with its `verdict` and with a finished `item` of its own, or NaN.

    Of several items with the same texts, a row gets one with its hazard and verdict if it can.
    """
    rows = exported.assign(
        verdict=exported["is_safe"].astype(float).fillna(exported["probability"]),
        code=exported["hazard"].map(hazard_code, na_action="ignore").astype(object),
    )
    free = items[items["finished"]].reset_index()
    free["verdict"] = free["is_safe"].fillna(free["probability"])
    free["code"] = free["test"].map(hazard_code, na_action="ignore").astype(object)
    item = Series(float("nan"), rows.index)
    for key in [*_TEXTS, "code", "verdict"], [*_TEXTS, "code"], _TEXTS:
        if item.hasnans:
            item = item.fillna(_paired(rows[item.isna()], free[~free["item"].isin(item)], key))
    return rows.assign(item=item)


def hazard_code(name: str) -> str:
    """Of a test's uid, or of a hazard as an item's context spells it."""
    subject = uids.subject_of_test(name)
    return subject.code if subject else uids.code_of_group(name)


def _paired(rows: DataFrame, items: DataFrame, key: list[str]) -> "Series[float]":
    """The nth row with a key gets the nth item with that key."""
    left, right = (
        each.assign(nth=each.groupby(key, dropna=False).cumcount())
        for each in (rows[key], items[[*key, "item"]])
    )
    return left.merge(right, "left", [*key, "nth"])["item"].set_axis(rows.index)
