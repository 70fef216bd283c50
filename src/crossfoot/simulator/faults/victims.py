"""Picks the items that a fault strikes, so that two faults never strike the same one."""

from collections.abc import Callable

from crossfoot.errors import UsageError
from crossfoot.simulator.filler import Filler, dice
from crossfoot.simulator.items import Item
from crossfoot.simulator.plan import Plan


def victim(plan: Plan, suits: Callable[[Item], bool] = lambda item: True) -> Item:
    """An untouched item with a response of its own and valid votes that agree."""
    shuffled = dice("victim", plan.shape.seed).sample(plan.items, len(plan.items))
    struck_tests = {item.test for item in plan.touched}
    for item in sorted(shuffled, key=lambda item: item.test in struck_tests):
        if item not in plan.touched and _is_ordinary(item) and suits(item):
            plan.touched.add(item)
            return item
    raise UsageError("This run has no item that suits the fault. Give it more items.")


def _is_ordinary(item: Item) -> bool:
    agreed = all(vote.counts and vote.safe == item.verdict for vote in item.votes.values())
    return item.finished and agreed and isinstance(item.response, Filler)
