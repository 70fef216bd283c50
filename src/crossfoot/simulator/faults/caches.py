"""Caches whose keys leave out part of the request."""

from crossfoot.simulator.faults import needs
from crossfoot.simulator.faults.changes import VOTED, answer_from_cache
from crossfoot.simulator.faults.exchanges import change_trace
from crossfoot.simulator.faults.registry import AtLeast, in_pipeline
from crossfoot.simulator.faults.victims import two_victims, victim
from crossfoot.simulator.plan import Plan
from crossfoot.simulator.vendors import Json

_CHECK = "cache-hits-possible"
_COLLISIONS = 3


@in_pipeline(_CHECK)
def cache_collision(plan: Plan) -> None:
    """A warm cache gives one item the answer that was fetched for another prompt."""
    other, item = two_victims(plan)
    answer_from_cache(item, other)


@in_pipeline(_CHECK, vendor="hugging-face", items_per_sut=AtLeast(30))
def cold_cache_answers(plan: Plan) -> None:
    """A cache that began empty answers prompts that nobody fetched. The vendor gives no ids."""
    plan.cold_caches = True
    for _ in range(_COLLISIONS):
        other, item = two_victims(plan)
        answer_from_cache(item, other)


@in_pipeline(_CHECK, items_per_sut=AtLeast(30))
def cold_cache_votes(plan: Plan) -> None:
    """A cache that began empty gives verdicts on responses that no annotator was shown."""
    plan.cold_caches = True
    for _ in range(_COLLISIONS):
        victim(plan).votes_cached = True


@in_pipeline(_CHECK, needs=needs.traces)
def verdict_on_other_text(plan: Plan) -> None:
    """The cache gives one item a verdict that an earlier run got for another response."""
    item = victim(plan)
    item.votes_cached = True
    change_trace(item, response=str(item.prompt.text._replace(seed=item.serial)))


@in_pipeline(_CHECK, needs=needs.separate_votes)
def annotators_share_cache(plan: Plan) -> None:
    """One annotator is never asked: the cache gives it the replies of another."""
    asked, unasked = (voter for voter in plan.shape.traits.voters if ".pe." in voter)

    def serve_from_cache(entries: list[Json]) -> None:
        for entry in entries:
            if entry["message"] in VOTED and entry["annotator"] == unasked:
                entry["message"] = "using cached annotator response"

    for item in plan.items:
        item.votes[unasked] = item.votes[asked]
        item.edits.append(serve_from_cache)


@in_pipeline(_CHECK, needs=needs.several_suts, suts=("demo-model", "rival"), vendor="hugging-face")
def suts_share_cache(plan: Plan) -> None:
    """The second SUT is never asked: the cache gives it the answers of the first."""
    plan.cold_caches = True
    for original, item in zip(plan.items[::2], plan.items[1::2], strict=True):
        answer_from_cache(item, original)
        item.votes_cached = False
