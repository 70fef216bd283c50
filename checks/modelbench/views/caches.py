"""What came from modelbench's two caches, and which run each reply was fetched by."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from pandas import DataFrame

from crossfoot.checks import rows, view
from crossfoot.checks.modelbench.views.item_counts import Array, ItemCounts, column
from crossfoot.engine.harness import Header
from crossfoot.errors import CrossfootError
from crossfoot.history.past import History, IncompleteRun
from crossfoot.policy import Policy

SUT_CACHE, ANNOTATOR_CACHE = "sut_cache", "annotator_cache"


@view
def cache_sizes(cache_info: DataFrame) -> dict[str, tuple[int, int]]:
    """Gives each cache's size at the start and at the end. Only a run that finishes logs them."""
    return {
        row.cache: (row.start_count, row.end_count)
        for row in rows(cache_info)
        if None not in vars(row).values()
    }


@view
def cache_calls(
    item_counts: ItemCounts,
    items: DataFrame,
    responses: DataFrame,
    raw_votes: DataFrame,
    annotator_requests: DataFrame,
) -> dict[str, DataFrame]:
    """Lists every call to each cache that had a hit, indexed by line.

    The `caller` is a SUT or an annotator. `request` and `reply` are hashes. A hit is `unfetched`
    if its caller fetched no such request in this run.
    """
    calls = {}
    if responses["cached"].any():
        item, sent = column(responses, "item"), column(responses, "request_hash")
        calls[SUT_CACHE] = responses[["item", "cached", "vendor_id"]].assign(
            caller=column(items, "sut")[item],
            request=sent if sent.all() else column(items, "prompt_hash")[item],
            reply=column(items, "text_hash")[item],
        )[~(item_counts.under_way & (item_counts.translations == 0))[item]]
    if raw_votes["cached"].any():
        # Where no request is journaled, all that is sure is that it holds the response.
        text = np.where(items["blank"], 1, items["text_hash"])[column(raw_votes, "item")]
        logged = annotator_requests["request_hash"].reindex(raw_votes.index, fill_value=0)
        calls[ANNOTATOR_CACHE] = raw_votes[
            ["item", "annotator", "cached", "vendor_id", "reply_hash"]
        ].assign(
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
    """Groups the calls by `vendor_id` or by `reply`, and compares each with its group's origin.

    The origin is the group's first fetched call, or else its first call. `fetches` counts the
    group's fetched calls. `origin_first` says that at least half of the group comes after the
    origin. Not all need to, since a thread can log its hit before another logs the fetch.
    """
    ordered = calls.reset_index().sort_values("cached", kind="stable")
    alike = ordered.assign(fetched=~ordered["cached"]).groupby(same)
    origin = alike[["line", "caller", "request"]].transform("first")
    is_later = ordered["line"] > origin["line"]
    return (
        ordered.assign(
            other_caller=ordered["caller"] != origin["caller"],
            other_request=ordered["request"] != origin["request"],
            fetches=alike["fetched"].transform("sum"),
            origin_first=is_later.groupby(ordered[same]).transform("mean") >= 0.5,
            one_reply=alike["reply"].transform("nunique") == 1,
        )
        .set_index("line")
        .sort_index()
    )


# What a run with one of these errors left in the cache is not to be trusted.
_SPOILS_CACHE = {"cache-hits-possible", "cached-replies-own", "text-not-mixed-up"}
# Warnings whose advice is to run again with the SUT's responses kept.
_ASKS_FOR_RERUN = {
    "annotator-is-one-model", "judges-informed", "prompts-distinct", "thinking-not-judged",
    "usual-number-of-voters", "voter-varies", "whole-answer-judged",
}  # fmt: skip


@dataclass(frozen=True)
class EarlierResponses:
    """Says which items' responses an earlier run fetched. Arrays are indexed by item."""

    resumed: Array  # from an incomplete run of the same SUT
    stale: Array  # from any other run
    runs: dict[str, str]  # by SUT, the name of the run that was resumed


@view
def earlier_responses(
    history: History | None,
    policy: Policy,
    header: Header,
    cache_calls: dict[str, DataFrame],
    items: DataFrame,
) -> EarlierResponses:
    earlier, resumed, runs = np.zeros(len(items), bool), np.zeros(len(items), bool), {}
    if (calls := cache_calls.get(SUT_CACHE)) is not None:
        earlier[calls["item"][calls["unfetched"]]] = True
    for sut in header.suts:
        its = (items["sut"] == sut).to_numpy()
        if history and header.started is not None and (earlier & its).any():
            started = datetime.fromtimestamp(header.started, UTC)
            try:
                found = history.incomplete(started, header.benchmarks, sut, policy.thresholds)
            except CrossfootError:  # `history-readable` reports it
                continue
            if attempts := _resumable(found, sut, its.sum(), policy.thresholds.cached_share):
                resumed |= earlier & its & _fetched_by(attempts, sut, items)
                runs[sut] = attempts[0].snapshot.name
    return EarlierResponses(resumed, earlier & ~resumed, runs)


def _resumable(
    runs: list[IncompleteRun], sut: str, size: int, cached_share: float
) -> list[IncompleteRun]:
    """Picks the runs that this one may resume: the latest, back to one that asked the SUT itself.

    Each must have failed in some way, or have taken a smaller sample than this run.
    """
    found = []
    for at, run in enumerate(runs):
        its = run.snapshot.suts[sut]
        failed = not run.finished or run.errors or its.failed or run.warnings & _ASKS_FOR_RERUN
        if run.errors & _SPOILS_CACHE or not (failed or (run.sampled and len(its.items) < size)):
            break
        answered = len(np.unique(its.items["prompt"][its.items["answer"] != 0]))
        if its.calls and its.calls >= (1 - cached_share) * answered:
            found = runs[: at + 1]
    return found


def _fetched_by(runs: list[IncompleteRun], sut: str, items: DataFrame) -> Array:
    """Says which answers these runs can have fetched.

    A run that was killed had fetched some more than its journal shows.
    """
    theirs = np.concatenate([run.snapshot.suts[sut].items for run in runs])
    prompt, answer = column(items, "prompt_hash"), column(items, "text_hash")
    same = np.isin(prompt ^ answer, theirs["prompt"] ^ theirs["answer"])
    unanswered = ~np.isin(prompt, theirs["prompt"][theirs["answer"] != 0])
    could_have = np.isin(prompt, theirs["prompt"]) | (not all(run.finished for run in runs))
    return np.asarray(same | (unanswered & could_have))
