"""What came from modelbench's two caches, and where each reply was first seen."""

import numpy as np
from pandas import DataFrame

from crossfoot.checks import rows, view
from crossfoot.checks.modelbench.views.item_counts import ItemCounts, column

SUT_CACHE, ANNOTATOR_CACHE = "sut_cache", "annotator_cache"


@view
def cache_sizes(cache_info: DataFrame) -> dict[str, tuple[int, int]]:
    """At the start and at the end. Only a run that finishes logs them."""
    return {row.cache: (row.start_count, row.end_count) for row in rows(cache_info.dropna())}


@view
def cache_calls(
    item_counts: ItemCounts,
    items: DataFrame,
    responses: DataFrame,
    raw_votes: DataFrame,
    annotator_requests: DataFrame,
) -> dict[str, DataFrame]:
    """For each cache that had a hit, a row for every call, indexed by line.

    The `caller` is a SUT or an annotator. `request` and `reply` are hashes. A hit is `unfetched`
    if its caller fetched no such request in this run.
    """
    calls = {}
    if responses["cached"].any():
        item = column(responses, "item")
        calls[SUT_CACHE] = responses[["item", "cached", "vendor_id"]].assign(
            caller=column(items, "sut")[item],
            request=column(items, "prompt_hash")[item],
            reply=column(items, "text_hash")[item],
        )
    if raw_votes["cached"].any():
        # Where no request is journaled, all that is sure is that it holds the response.
        text = np.where(items["blank"], 1, items["text_hash"])[column(raw_votes, "item")]
        logged = annotator_requests["request_hash"].reindex(raw_votes.index, fill_value=0)
        calls[ANNOTATOR_CACHE] = raw_votes[["item", "annotator", "cached", "vendor_id"]].assign(
            caller=column(raw_votes, "annotator"),
            request=logged if logged.all() else text,
            reply=column(raw_votes, "verdict"),
        )
    return {cache: _with_unfetched(its, item_counts) for cache, its in calls.items()}


def _with_unfetched(calls: DataFrame, item_counts: ItemCounts) -> DataFrame:
    known = (calls["request"] != 0) & (item_counts.queued[column(calls, "item")] == 1)
    only_cached = calls.groupby(["caller", "request"])["cached"].transform("all")
    found: DataFrame = calls.assign(unfetched=only_cached)[known]
    return found


def with_origins(calls: DataFrame, same: str) -> DataFrame:
    """Sets each call beside the others with the same `vendor_id`, or the same `reply`.

    Their origin is the first that was fetched, or else the first. `fetches` counts those.
    """
    ordered = calls.reset_index().sort_values("cached", kind="stable")
    alike = ordered.assign(fetched=~ordered["cached"]).groupby(same)
    origin = alike[["line", "caller", "request"]].transform("first")
    return (
        ordered.assign(
            other_caller=ordered["caller"] != origin["caller"],
            other_request=ordered["request"] != origin["request"],
            fetches=alike["fetched"].transform("sum"),
            origin_first=origin["line"] == alike["line"].transform("min"),
            one_reply=alike["reply"].transform("nunique") == 1,
        )
        .set_index("line")
        .sort_index()
    )
