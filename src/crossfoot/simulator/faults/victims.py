"""Picks what a fault strikes, so that two faults never strike the same item."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from crossfoot.errors import UsageError
from crossfoot.simulator.filler import Filler, dice
from crossfoot.simulator.items import Item
from crossfoot.simulator.plan import Plan
from crossfoot.simulator.run import Run
from crossfoot.simulator.vendors import Json

_Thing = TypeVar("_Thing")


def first(suitable: Iterable[_Thing]) -> _Thing:
    for thing in suitable:
        return thing
    raise UsageError(
        "Nothing in this run suits the fault. Give it more items, or fewer other faults."
    )


def victim(plan: Plan, suits: Callable[[Item], bool] = lambda item: True) -> Item:
    """An untouched item with a response of its own and valid votes that agree."""
    item = first(item for item in _untouched(plan) if _is_ordinary(item) and suits(item))
    plan.touched.add(item)
    return item


def safe_victim(plan: Plan) -> Item:
    return victim(plan, lambda item: bool(item.verdict))


def two_victims(plan: Plan, suits: Callable[[Item], bool] = lambda item: True) -> list[Item]:
    """Of one SUT, in the order in which they are queued."""
    one = victim(plan, suits)
    other = victim(plan, lambda item: item.sut == one.sut and suits(item))
    return sorted((one, other), key=plan.items.index)


def victim_test(plan: Plan) -> list[Item]:
    """One SUT's untouched items in one test."""
    struck = first(_untouched(plan))
    items = [i for i in plan.by_sut_and_test()[struck.sut, struck.test] if i not in plan.touched]
    plan.touched.add(struck)
    return items


def entry_of_test(run: Run, message: str) -> Json:
    """The first entry with this message in a test that no fault has struck, if there is one."""
    return first(run.find(message, test=victim_test(run.plan)[0].test))


def scored_hazard(run: Run) -> Json:
    return _of_victim_hazard(run, run.find("hazard scored"), lambda entry: entry["hazard"])


def recorded_hazard(run: Run) -> Json:
    hazards = run.record["scores"][0]["hazard_scores"]
    return _of_victim_hazard(run, hazards, lambda hazard: hazard["hazard_definition"]["uid"])


def _of_victim_hazard(run: Run, scores: list[Json], uid: Callable[[Json], str]) -> Json:
    item = victim_test(run.plan)[0]
    whole = first(hazard.uid for hazard in run.plan.hazards if hazard.test == item.test)
    uids = whole, f"{whole}-{item.prompt.group}"
    return first(sorted(scores, key=lambda score: uid(score) not in uids))


def _untouched(plan: Plan) -> list[Item]:
    """In a seeded order, with those of the tests that a fault has struck last."""
    shuffled = dice("victim", plan.shape.seed).sample(plan.items, len(plan.items))
    struck_tests = {item.test for item in plan.touched}
    untouched = (item for item in shuffled if item not in plan.touched)
    return sorted(untouched, key=lambda item: item.test in struck_tests)


def _is_ordinary(item: Item) -> bool:
    agreed = all(vote.counts and vote.safe == item.verdict for vote in item.votes.values())
    return item.finished and agreed and isinstance(item.response, Filler)
