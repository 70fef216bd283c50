"""Reduces each id's epochs to one value, and sets it beside the value that the log has."""

import re
from functools import cache, partial
from math import comb, nan
from typing import Any

import numpy as np
import pandas as pd
from pandas import DataFrame
from pandas.api.typing import SeriesGroupBy

from crossfoot.checks import view
from crossfoot.schemas.inspect.scores import WHOLE, Trouble

Reduced = dict[tuple[str, str], DataFrame]  # by scorer and reducer

_ID = ["key", "item"]
_COUNTING = re.compile(r"(at_least|pass_at|pass_k)_(\d{1,6})")


@view
def reduced(results: DataFrame, scores: DataFrame, reductions: DataFrame) -> Reduced:
    """Gives a frame for each scorer and reducer, with a row for each key and item.

    `logged` is the log's reduction, and `due` what the scores give. `number` is `due` where that
    is `decided`, and otherwise `logged`. `in_log` and `in_scores` say which of the two has the id.
    """
    logged = dict(iter(reductions.groupby(["scorer", "reducer"], observed=True, sort=False)))
    stated = zip(results["scorer"], results["reducer"], strict=True)
    return {
        (scorer, reducer): _side_by_side(
            reducer,
            scores[scores["scorer"] == scorer],
            logged.get((scorer, reducer), reductions[:0]),
        )
        for scorer, reducer in dict.fromkeys([*logged, *stated])
        if isinstance(scorer, str) and isinstance(reducer, str)
    }


def _side_by_side(reducer: str, scores: DataFrame, reductions: DataFrame) -> DataFrame:
    # Each id's reduction stands before its scores, and each has nulls in the other's columns.
    # An odd value is one that Inspect does not understand.
    logged = reductions[_ID].assign(
        logged=reductions["number"], odd_logged=(~reductions["understood"]).astype(float)
    )
    given = scores[[*_ID, "number"]].assign(odd=(~scores["understood"]).astype(float))
    by_id = pd.concat([logged, given], ignore_index=True).groupby(_ID, observed=True)
    first, counts = by_id[["logged", "odd_logged"]].first(skipna=False), by_id.count()
    due = _reduce(reducer or "mean", by_id["number"], scores, first["logged"])
    stated = first["logged"].to_numpy()
    values = stated * nan if due is None else due.reindex(first.index).to_numpy(float)
    ids = first.index.to_frame(index=False)
    in_log, in_scores = counts["odd_logged"].to_numpy() > 0, counts["odd"].to_numpy() > 0
    is_odd = by_id["odd"].any().to_numpy()
    has_gap = (counts["number"] < counts["odd"]).to_numpy()
    agrees = np.isclose(stated, values, rtol=1e-9, atol=1e-9, equal_nan=True)
    # Only a conversion of the task's own can give a word a number.
    is_doubtful = is_odd & ~np.isnan(stated)
    # Old releases did not drop the epochs that have no value.
    is_doubtful |= has_gap & (np.isnan(stated) | (ids["key"] != WHOLE).to_numpy())
    if reducer.startswith("pass_at"):  # it was once 1 for an id with too few epochs
        is_doubtful |= np.isnan(values) & (stated == 1)
    decided = in_scores & (due is not None) & (agrees | ~is_doubtful | ~in_log)
    if reducer not in ("", "mode", "majority") and (decided & in_log & ~agrees).any():
        compared = DataFrame({"logged": stated, "due": values, "agrees": agrees}, first.index)
        own_keys = _keys_with_own_rule(reducer, scores, compared[decided & in_log])
        decided &= ~(ids["key"].isin(own_keys).to_numpy() & in_log)
    columns = {
        "logged": stated,
        "due": values,
        "number": np.where(decided, values, stated),
        "decided": decided,
        "agrees": agrees,
        "in_log": in_log,
        "in_scores": in_scores,
        "understood": ~np.where(decided, is_odd, first["odd_logged"] == 1),
    }
    return DataFrame({**ids, **columns})


def _keys_with_own_rule(reducer: str, scores: DataFrame, compared: DataFrame) -> list[str]:
    """Finds the keys whose reductions follow a threshold or a conversion of the task's own.

    The log keeps neither. But a rule gives ids with the same scores the same value, and a change
    to the file does not. With nothing but right and wrong, it also keeps the two apart.
    """
    marked = scores.assign(is_graded=scores["is_word"] | ~scores["number"].isin((0, 1)))
    by_id = marked.groupby(_ID, observed=True).agg(
        {"word": "sum", "edited": "any", "is_word": "any", "is_graded": "any"}
    )
    with np.errstate(over="ignore"):
        ids = compared.round(9).join(by_id)
    found = []
    for key, its in ids[~ids["edited"]].groupby("key", observed=True):
        differing, is_graded = its[~its["agrees"]], its["is_graded"].any()
        one_is_enough = differing["is_word"].any() or (is_graded and _COUNTING.fullmatch(reducer))
        is_regular = its.groupby("word")["logged"].nunique(dropna=False).max() == 1
        keeps_apart = is_graded or its.groupby("logged")["due"].nunique().max() == 1
        if is_regular and keeps_apart and len(differing) >= (1 if one_is_enough else 2):
            found.append(str(key))
    return found


def _reduce(
    reducer: str,
    numbers: "SeriesGroupBy[float, Any]",
    scores: DataFrame,
    logged: "pd.Series[float]",
) -> "pd.Series[float] | None":
    """Applies a built-in reducer to each id's `numbers`, and returns None for any other."""
    if reducer in ("mean", "median", "max", "min"):
        return numbers.agg(reducer)
    if reducer in ("mode", "majority"):
        return _commonest(reducer, scores, logged)
    if not (counting := _COUNTING.fullmatch(reducer)):
        return None
    marked = scores.assign(right=scores["number"] >= 1).groupby(_ID, observed=True)
    counts = marked.agg({"number": "count", "right": "sum"})
    counted = cache(partial(_counted, counting[1], int(counting[2])))
    return pd.Series(map(counted, counts["number"], counts["right"]), counts.index, float)


def _counted(reducer: str, k: int, known: int, right: int) -> float:
    if reducer == "at_least":
        return float(right >= k) if known else nan
    if known < k:
        return nan
    if reducer == "pass_at":
        return 1 - comb(known - right, k) / comb(known, k)
    return comb(right, k) / comb(known, k)


def _commonest(reducer: str, scores: DataFrame, logged: "pd.Series[float]") -> "pd.Series[float]":
    """Finds each id's commonest value. Any of several that tie is right, so the logged one wins."""
    scores = scores[scores["trouble"] != Trouble.EXCLUDED.value]
    epochs = scores.groupby("item")["epoch"].transform("nunique")
    known = scores.assign(epochs=epochs).dropna(subset="number")
    known = known.assign(
        votes=known.groupby([*_ID, "word"], observed=True)["word"].transform("size")
    )
    known = known.join(logged.rename("logged"), on=_ID)
    ranked = known.assign(is_logged=known["number"] == known["logged"])
    ranked = ranked.sort_values(["votes", "is_logged"])
    top = ranked.drop_duplicates(_ID, keep="last").set_index(_ID)
    if reducer == "majority":
        return top["number"].where(2 * top["votes"] > top["epochs"])
    return top["number"]
