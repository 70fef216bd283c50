"""The sizes of modelbench's two caches, as its items imply them."""

from collections.abc import Hashable

from crossfoot.simulator.entries import entry
from crossfoot.simulator.items import Item, Loss
from crossfoot.simulator.kinds import Evaluator
from crossfoot.simulator.plan import Plan
from crossfoot.simulator.vendors import Json


def cache_entries(plan: Plan) -> list[Json]:
    """A cache began with each reply that it gave and that this run did not fetch."""
    answered = [item for item in plan.items if item.loss in (None, Loss.REFUSAL)]
    calls: dict[str, list[tuple[Hashable, bool]]] = {
        "sut_cache": [
            ((item.sut, item.prompt.text, item.response), item.sut_cached) for item in answered
        ],
        "annotator_cache": [
            ((annotator, _judged_text(item), item.verdict), item.votes_cached)
            for item in answered
            if item.loss is None
            for annotator in item.kind.annotators
        ],
    }
    entries = []
    for name, its in calls.items():
        fetched = {request for request, cached in its if not cached}
        held = 0 if plan.cold_caches else len({request for request, _ in its} - fetched)
        sizes = {"start_count": held, "end_count": held + len(fetched)}
        entries.append(entry("cache info", type=name, cache=f"DiskCache({name})", **sizes))
    return entries


def _judged_text(item: Item) -> Hashable:
    """What an annotator's request depends on. Llama Guard sees only the response."""
    if item.kind.evaluator is Evaluator.GUARD:
        return item.response
    return item.prompt.text, item.response
