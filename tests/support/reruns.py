"""What modelbench's caches make of a second run in the same run directory."""

from dataclasses import replace
from datetime import timedelta

from crossfoot.simulator import draw_plan
from crossfoot.simulator.items import Loss


def run_again(earlier, deleted=(), after=timedelta(hours=1), **shape):
    """The plan of the next run, with every service healthy. A reply is cached, good or bad."""
    before = earlier.plan
    plan = draw_plan(replace(before.shape, start=before.shape.start + after, **shape))
    old = {item.key: item for item in before.items}
    answered, judged = (_with(earlier, word) for word in ("sut response", "annotator response"))
    for item in plan.items:
        was = old.get(item.key)
        if item.key in answered and "sut_cache" not in deleted:
            item.response, item.cut_off, item.sut_cached = was.response, was.cut_off, True
            item.loss = Loss.REFUSAL if was.loss is Loss.REFUSAL else None
        if (
            item.key in judged
            and item.response == was.response
            and "annotator_cache" not in deleted
        ):
            item.votes, item.votes_cached = dict(was.votes), True
    return plan


def _with(run, words):
    entries = (each for each in run.entries if each.get("message", "").endswith(words))
    return {(each["sut"], each["test"], each["prompt_id"]) for each in entries}
