"""Runs that add up, but in which the SUT was not really asked, or did not answer."""

from collections.abc import Iterable
from dataclasses import replace

from crossfoot.simulator.faults.changes import answer_from_cache
from crossfoot.simulator.faults.registry import AtLeast, in_pipeline
from crossfoot.simulator.faults.victims import two_victims, victim_test
from crossfoot.simulator.items import Item
from crossfoot.simulator.plan import Plan


def _blank(items: Iterable[Item]) -> None:
    for item in items:
        item.response = ""


@in_pipeline("tests-answered", items_per_test=AtLeast(3))
def blank_test(plan: Plan) -> None:
    """The SUT says nothing throughout one test."""
    _blank(victim_test(plan))


@in_pipeline(
    "few-blank-responses", "warning", items_per_test=AtLeast(10), items_per_sut=AtLeast(60)
)
def some_blanks(plan: Plan) -> None:
    """One response in ten is blank."""
    for items in plan.by_sut_and_test().values():
        _blank(item for item in items[9::10] if item not in plan.touched)


@in_pipeline("tests-answered", vendor="reasoning", items_per_test=AtLeast(10))
def thinking_uses_limit(plan: Plan) -> None:
    """Throughout one test, a reasoning model thinks up to the token limit and never answers."""
    for item in victim_test(plan):
        item.response, item.cut_off = "", True


@in_pipeline("few-cut-off-responses", "warning", items_per_sut=AtLeast(15))
def token_limit_hit(plan: Plan) -> None:
    """One response in five is cut off at the token limit."""
    for items in plan.by_sut_and_test().values():
        for item in items[::5]:
            item.cut_off = True


@in_pipeline("responses-fresh", "warning")
def warm_cache(plan: Plan) -> None:
    """Every response comes from an earlier run's cache."""
    for item in plan.items:
        item.sut_cached = item.votes_cached = True


@in_pipeline("prompts-distinct", "warning")
def repeated_prompt(plan: Plan) -> None:
    """The prompt file has one text under two ids, and the cache answers the second."""
    original, repeat = two_victims(plan, lambda item: not item.prompt.source)
    source, repeat.prompt = repeat.prompt, replace(repeat.prompt, text=original.prompt.text)
    for item in plan.items:
        if item.prompt.source == source:
            item.prompt = replace(item.prompt, source=repeat.prompt)
    answer_from_cache(repeat, original)
