"""Items that skip a stage, or pass it twice."""

from crossfoot.simulator.faults.registry import in_pipeline
from crossfoot.simulator.faults.victims import victim
from crossfoot.simulator.items import Loss
from crossfoot.simulator.plan import Plan


@in_pipeline("item-ended-once")
def dropped_item(plan: Plan) -> None:
    """An item is queued and never heard of again."""
    victim(plan).loss = Loss.SILENT
