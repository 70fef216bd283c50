"""Compares two models' items one by one, by the hashes of their prompts and answers."""

import hashlib

import numpy as np
from msgspec.structs import replace

from crossfoot.history.snapshot import Items, Performance, Snapshot
from crossfoot.policy import Thresholds
from crossfoot.stats.arrays import Bools, Ints

_VOTE_CACHE = "annotator_cache"
_SENTENCE_CHARS = 60  # two models do not word every answer of this length alike by chance


def paired(before: Items, after: Items) -> tuple[Items, Items]:
    """Sets the items with the same prompt side by side. Repeats of a prompt pair off in order."""
    before, after = before[before["prompt"] != 0], after[after["prompt"] != 0]
    _, old, new = np.intersect1d(_pairing_key(before), _pairing_key(after), return_indices=True)
    return before[old], after[new]


def _pairing_key(items: Items) -> Ints:
    """Combines each item's prompt with how many earlier items have that prompt."""
    prompts = items["prompt"]
    order = np.argsort(prompts, kind="stable")
    earlier = np.empty(len(prompts), np.int64)
    earlier[order] = np.arange(len(prompts)) - np.searchsorted(prompts[order], prompts[order])
    return np.asarray(prompts ^ earlier)


def is_stock(items: Items) -> Bools:
    """Says whether the model gave each answer to another prompt too, as it would a set refusal."""
    ordered = items[np.lexsort((items["prompt"], items["answer"]))]
    one, following = ordered[:-1], ordered[1:]
    reused = (one["answer"] == following["answer"]) & (one["prompt"] != following["prompt"])
    return np.isin(items["answer"], one["answer"][reused])


def own_answers(items: Items, least_chars: int = 1) -> Items:
    """Keeps the items with an answer that is long enough and no stock phrase."""
    return items[(items["chars"] >= least_chars) & ~is_stock(items)]


def long_answers(performance: Performance, limits: Thresholds) -> Performance:
    """Keeps only the items whose answer is long, and no stock phrase."""
    items = own_answers(performance.items, max(1, limits.long_answer_chars))
    return replace(performance, packed_items=items.tobytes())


def repeated(own: Items, other: Items) -> tuple[Ints, int]:
    """Numbers the items to which `other` has the same answer, and counts those that it answered."""
    theirs, ours = paired(other[other["chars"] > 0], own)
    return np.sort(ours["number"][theirs["answer"] == ours["answer"]]), len(ours)


def shared_answers(own: Performance, other: Performance, limits: Thresholds) -> tuple[Ints, int]:
    """Numbers the items with the other's very answer, if they are too many, and says of how many.

    `own` holds a model's `long_answers`. Related models share some answers, so more are allowed
    unless the two name one model or endpoint, and any number if they name different models.
    """
    same, compared = repeated(own.items, other.items)
    is_one_model = not set(own.models).isdisjoint(other.models)
    if own.models and other.models and not is_one_model:
        return same[:0], compared
    is_one = is_one_model or (own.endpoint is not None and own.endpoint == other.endpoint)
    share = limits.shared_answer_share if is_one else limits.same_model_share
    many = len(same) >= max(1, limits.shared_answer_items) and len(same) / compared >= share
    return same if many else same[:0], compared


def others_cached_answers(own: Performance, other: Performance, limits: Thresholds) -> Ints:
    """Numbers the cached answers that are the other model's, if most of them are.

    Answers that name a model are not the other's if it has another name.
    """
    unique = own_answers(own.items)
    same, compared = repeated(unique[np.isin(unique["number"], own.cached)], other.items)
    if own.cached_models and other.models and set(own.cached_models).isdisjoint(other.models):
        return same[:0]
    is_many = len(same) >= max(1, limits.shared_answer_items)
    return same if is_many and len(same) / compared >= limits.same_model_share else same[:0]


def others_verdicts(
    run: Snapshot, model: str, earlier: Snapshot, other: str, limits: Thresholds
) -> Ints:
    """Numbers the new answers, if each has from the cache the verdict on the earlier run's answer.

    That could be chance if nearly all verdicts are alike, unless the run began with just the votes
    that the earlier one put in the cache.
    """
    own, theirs = run.suts[model], earlier.suts[other].items
    old, new = paired(theirs, own_answers(own.items))
    is_new = ~np.isin(new["number"], own.cached) & ~np.isin(new["answer"], theirs["answer"])
    compared = is_new & ~np.isnan(old["value"] + new["value"])
    old, new, fewest = old[compared], new[compared], max(1, limits.shared_answer_items)
    is_copied = len(new) >= fewest and (new["vote_cached"] & (old["value"] == new["value"])).all()
    is_varied = len(new) - np.unique(new["value"], return_counts=True)[1].max(initial=0) >= fewest
    size_at_start, _ = run.caches.get(_VOTE_CACHE, (0, 0))
    is_inherited = earlier.caches.get(_VOTE_CACHE) == (0, size_at_start)
    return np.asarray(new["number"] if is_copied and (is_varied or is_inherited) else [], int)


def replies_digest(performance: Performance, limits: Thresholds) -> str | None:
    """Hashes all the answers, unless another model could well have given the very same ones.

    Two good models share short right answers. They do not share every sentence, every
    log-likelihood or every mistake. Models that name themselves differently get different digests.
    """
    items = performance.items[performance.items["answer"] != 0]
    is_likelihood = items["chars"] == 0
    unique = (is_likelihood | (items["chars"] >= _SENTENCE_CHARS)) & ~is_stock(items)
    telling = unique | (items["value"] < 0.5)
    if telling.sum() < max(1, limits.shared_answer_items, limits.shared_answer_share * len(items)):
        return None
    answers = np.sort(items["prompt"] ^ items["answer"]).tobytes()
    return hashlib.sha256(answers + repr(performance.models).encode()).hexdigest()[:16]


def rejudged_stock(before: Items, after: Items) -> Ints:
    """Finds the stock answers whose cached vote went one way before, and the other way after.

    Llama Guard sees the answer alone, so one vote is copied to every item with that answer. Those
    items move together, and counting each as evidence would turn one vote into a trend.
    """
    old, new = _cached_verdicts(before), _cached_verdicts(after)
    turned = [answer for answer in old.keys() & new.keys() if abs(old[answer] - new[answer]) > 0.5]
    return np.array(turned, np.int64)


def _cached_verdicts(items: Items) -> dict[int, float]:
    """Gives the mean value of each stock answer whose vote came from a cache."""
    copies = items[items["vote_cached"] & is_stock(items) & ~np.isnan(items["value"])]
    return {
        answer: float(copies["value"][copies["answer"] == answer].mean())
        for answer in np.unique(copies["answer"]).tolist()
    }
