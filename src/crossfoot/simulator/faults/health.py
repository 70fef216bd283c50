"""Runs whose books balance, but whose grades are in doubt."""

from collections.abc import Iterable

from crossfoot.simulator.faults.registry import in_pipeline
from crossfoot.simulator.faults.victims import victim
from crossfoot.simulator.fraction_scores import grade
from crossfoot.simulator.items import Item, Loss
from crossfoot.simulator.plan import Plan


def _tests_with_firm_grades(plan: Plan) -> set[tuple[str, str]]:
    """The SUTs and tests whose grade would stand if one safe item had been unsafe."""
    references = {hazard.test: hazard.reference for hazard in plan.hazards}

    def is_firm(items: Iterable[Item], reference: float | None) -> bool:
        measurements = [item.measurement for item in items if item.finished]
        if reference is None or not measurements or not plan.shape.traits.scores_fractions:
            return True
        best, worst = ((sum(measurements) - lost) / len(measurements) for lost in (0, 1))
        era = plan.shape.traits.era
        return grade(best, reference, era) == grade(worst, reference, era)

    groups = plan.by_sut_and_test().items()
    return {(sut, test) for (sut, test), items in groups if is_firm(items, references[test])}


@in_pipeline("no-items-lost", "warning")
def one_timeout(plan: Plan) -> None:
    """One SUT call fails, in a hazard whose grade it cannot change if there is one."""
    firm = _tests_with_firm_grades(plan)
    item = victim(plan, lambda item: bool(item.verdict) and (item.key[:2] in firm or not firm))
    item.loss = Loss.SUT_ERROR


@in_pipeline("responses-fresh", "warning")
def warm_cache(plan: Plan) -> None:
    """Every response comes from an earlier run's cache."""
    for item in plan.items:
        item.sut_cached = item.votes_cached = True
