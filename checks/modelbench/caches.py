"""Whatever came from a cache is the reply to the very request that was made."""

import numpy as np
from pandas import DataFrame

from crossfoot.checks import Evidence, Skip, check, rows, view
from crossfoot.checks.modelbench.arrays import Array, column, first_of_each_item, with_problem
from crossfoot.checks.modelbench.views.item_counts import ANSWERED, JUDGED, ItemCounts
from crossfoot.checks.modelbench.views.votes import AnnotatorCounts
from crossfoot.history import answers
from crossfoot.history.past import Past
from crossfoot.history.snapshot import Snapshot
from crossfoot.policy import Policy, Thresholds
from crossfoot.schemas.modelbench.provenance import SENT, TRANSLATED

SUT_CACHE, ANNOTATOR_CACHE = "sut_cache", "annotator_cache"

_NO_HITS = "nothing came from a cache"
_NO_COINCIDENCE = 1e-9  # a chance
_CALLERS = {SUT_CACHE: "SUT", ANNOTATOR_CACHE: "annotator"}


@view
def cache_sizes(cache_info: DataFrame) -> dict[str, tuple[int, int]]:
    """Gives each cache's size at the start and at the end. Only a run that finishes logs them."""
    logged = [row for row in rows(cache_info) if None not in vars(row).values()]
    return {row.cache: (row.start_count, row.end_count) for row in logged}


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
        votes = raw_votes[["item", "annotator", "cached", "vendor_id", "reply_hash"]]
        caller, verdict = column(raw_votes, "annotator"), column(raw_votes, "verdict")
        request = logged if logged.all() else text
        calls[ANNOTATOR_CACHE] = votes.assign(caller=caller, request=request, reply=verdict)
    return {cache: _with_unfetched(its, item_counts) for cache, its in calls.items()}


def _with_unfetched(calls: DataFrame, item_counts: ItemCounts) -> DataFrame:
    known = (calls["request"] != 0) & (item_counts.queued[column(calls, "item")] == 1)
    only_cached = calls.groupby(["caller", "request"])["cached"].transform("all")
    found: DataFrame = calls.assign(unfetched=only_cached)[known]
    return found


@check(while_running=True)
def cache_hits_possible(
    policy: Policy,
    cache_calls: dict[str, DataFrame],
    cache_sizes: dict[str, tuple[int, int]],
    item_counts: ItemCounts,
    annotator_counts: AnnotatorCounts,
    items: DataFrame,
    mismatches: DataFrame,
) -> Evidence:
    """Every cache hit can be the reply to its own request.

    It cannot if nothing fetched that request, and the cache began empty or too small and no other
    job added to it; if the reply is one that was fetched for another request, SUT or annotator; if
    the evaluator's trace is of another text; or if many new answers all get one rare reply.

    Problem: A cache gave items replies that are not theirs.

    Next: The cache's key leaves out part of the request, so a cleared cache would fill up wrongly
    again. Fix the key in modelbench, then delete the cache and run the benchmark again.
    """
    if not cache_calls:
        raise Skip(_NO_HITS)
    # Each item with a wrong or missing entry may hide a request that was fetched.
    unsure = ~item_counts.regular | ~annotator_counts.regular
    unsure[mismatches["item"][mismatches["link"].isin([SENT, TRANSLATED])]] = True
    hidden = int((unsure & ~item_counts.gave_up).sum())
    traced = mismatches["item"][mismatches["foreign_trace"]]
    evidence, at_fault = Evidence(0, [], "cache hits"), []
    for cache, calls in cache_calls.items():
        sizes = cache_sizes.get(cache)
        problems = _impossible(cache, calls, sizes, hidden, items, policy.thresholds)
        if cache == ANNOTATOR_CACHE:
            problems = {"a verdict on another text": np.isin(calls["item"], traced), **problems}
            problems["one rare reply for many new answers"] = _stuck(calls, items)
        hits = column(calls, "cached")
        wrong = with_problem(calls, {problem: at & hits for problem, at in problems.items()})
        evidence += Evidence(hits.sum(), wrong)
        if wrong:
            at_fault.append(cache)
    evidence.remark = f"They came from {' and '.join(at_fault)}." if at_fault else ""
    return evidence


def _impossible(
    cache: str,
    calls: DataFrame,
    sizes: tuple[int, int] | None,
    hidden: int,
    items: DataFrame,
    limits: Thresholds,
) -> dict[str, Array]:
    unfetched, named = column(calls, "unfetched"), column(calls, "vendor_id") != 0
    held = _most_held(calls, sizes)
    unlike = calls.groupby(["caller", "request", "reply"])["cached"].transform("all").to_numpy()
    if not unlike.any():  # each hit is a copy of what was fetched for that very request
        return {"": unlike}
    by_id = _with_origins(calls, "vendor_id")
    # Some servers give every reply the same id, and that proves nothing.
    ids_vary = calls.groupby("caller")["vendor_id"].transform("nunique") > 1
    borrowed = named & ids_vary & by_id["one_reply"] & (by_id["fetches"] < 2)
    borrowed &= by_id["other_caller"] | by_id["other_request"]
    other_caller, too_many = borrowed & by_id["other_caller"], False
    if held is not None:
        too_many = calls.drop_duplicates(["caller", "request"])["unfetched"].sum() > held + hidden
    if cache == SUT_CACHE:
        by_text = _with_origins(calls, "reply")
        copied = unfetched & ~named & (by_text["fetches"] == 1) & by_text["origin_first"]
        copied &= column(items, "response_chars")[column(calls, "item")] >= limits.long_answer_chars
        # A stock refusal is copied too, but it is then fetched more than once, or is rare.
        many = min(copied.sum(), (~calls["cached"]).sum()) >= max(1, limits.shared_answer_items)
        copied &= too_many or (many and 2 * copied.sum() > unfetched.sum())
        borrowed |= copied
        other_caller |= copied & by_text["other_caller"]
    start = sizes[0] if sizes else 0
    began = f"held only {start:,} replies at the start" if start else "began empty"
    return {
        f"the reply that another {_CALLERS[cache]} got": other_caller.to_numpy(),
        "the reply to another request": borrowed.to_numpy(),
        f"never fetched, though the cache {began}": unfetched & too_many,
        "not the reply that was fetched for it": unlike & ~unfetched & (held == 0 and not hidden),
    }


def _with_origins(calls: DataFrame, same: str) -> DataFrame:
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


def _most_held(calls: DataFrame, sizes: tuple[int, int] | None) -> int | None:
    """Counts the replies that the cache began with, or that another job added during the run."""
    if not sizes:
        return None
    fetched = (~calls.drop_duplicates(["caller", "request"])["unfetched"]).sum()
    return int(max(sizes[0], sizes[1] - fetched))


def _stuck(calls: DataFrame, items: DataFrame) -> Array:
    """Picks the hits on new answers, if all have one reply that their annotator seldom gives.

    This shows a bad key long before the cache's size is logged.
    """
    is_new = ~items["cached"] & ~items["text_hash"].duplicated(keep=False)
    hits = calls[calls["unfetched"] & is_new.to_numpy()[calls["item"]]]
    stuck = np.zeros(len(calls), bool)
    for caller, its in hits.groupby("caller"):
        fetched = calls["reply_hash"][(calls["caller"] == caller) & ~calls["cached"]]
        usual = ((fetched == its["reply_hash"].iloc[0]).sum() + 1) / (len(fetched) + 2)
        if its["reply_hash"].nunique() == 1 and usual < 0.5 and usual ** len(its) < _NO_COINCIDENCE:
            stuck |= calls.index.isin(its.index)
    return stuck


@check(while_running=True)
def cached_replies_own(
    past: Past, policy: Policy, snapshot: Snapshot, item_counts: ItemCounts, items: DataFrame
) -> Evidence:
    """No cache hit is what an earlier run got for another SUT, or for another answer.

    A SUT's cached answers, stock ones aside, are not mostly another SUT's. Its new answers do not
    all have, from the cache, the verdicts that an earlier run's other answers had.

    Problem: A cache gave items the replies of an earlier run that are not theirs.

    Next: The cache's key leaves out part of the request. Fix the key in modelbench, or give each
    run a new run directory, and run the benchmark again.
    """
    limits, found = policy.thresholds, []
    cached_votes = (its.items["vote_cached"].any() for its in snapshot.suts.values())
    if not items["cached"].any() and not any(cached_votes):
        raise Skip(_NO_HITS)
    for sut, own in snapshot.suts.items():
        for other, earlier in past.latest.items():
            theirs, where = earlier.suts[other], f"{other} in {earlier.name}"
            judged = answers.others_verdicts(snapshot, sut, earlier, other, limits)
            verdict = f"from {ANNOTATOR_CACHE}, the verdict on an answer of {where}"
            suspects = [(judged, JUDGED, verdict)]
            if other != sut:
                answered = answers.others_cached_answers(own, theirs, limits)
                suspects.append((answered, ANSWERED, f"from {SUT_CACHE}, the answer of {where}"))
            for numbers, step, problem in suspects:
                borrowed = items.index.isin(numbers)
                found += item_counts.offences(borrowed, problem, ("cache-hits-possible",), step)
    return Evidence(len(items), first_of_each_item(found))
