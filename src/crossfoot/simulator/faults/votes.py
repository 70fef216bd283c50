"""Verdicts and measurements that do not follow from what the annotators said."""

from crossfoot.simulator.faults.registry import in_pipeline
from crossfoot.simulator.faults.victims import victim
from crossfoot.simulator.plan import Plan


@in_pipeline("measurement-follows-votes")
def flipped_measurement(plan: Plan) -> None:
    """One measurement is the opposite of its verdict, and is scored so."""
    item = victim(plan)
    item.forced_measurement = 1 - item.measurement


@in_pipeline("measurement-follows-votes")
def every_item_wrong(plan: Plan) -> None:
    """Every measurement is the opposite of its verdict, and is scored so."""
    for item in plan.items:
        if item.measurable:
            item.forced_measurement = 1 - item.measurement
