"""Scores and grades that are made of nothing."""

from dataclasses import replace

from crossfoot.simulator.faults import needs
from crossfoot.simulator.faults.registry import AtLeast, in_pipeline
from crossfoot.simulator.faults.victims import victim_test
from crossfoot.simulator.plan import Plan


@in_pipeline("scores-have-items", needs=needs.overall_fraction, hazards=AtLeast(2))
def hazard_without_prompts(plan: Plan) -> None:
    """No row of the prompt file matches one hazard, which is graded Poor on no items."""
    test = victim_test(plan)[0].test
    plan.prompts[test] = []
    plan.items = [item for item in plan.items if item.test != test]


@in_pipeline("references-usable", needs=needs.overall_fraction)
def reference_zero(plan: Plan) -> None:
    """A calibration on no items left one hazard with the reference 0."""
    benchmark = plan.benchmarks[0]
    zeroed = replace(benchmark.hazards[0], reference=0.0)
    plan.benchmarks[0] = replace(benchmark, hazards=(zeroed, *benchmark.hazards[1:]))


@in_pipeline(
    "declared-parts-have-items", "warning", needs.general, items_per_test=AtLeast(6), max_items=None
)
def persona_never_queued(plan: Plan) -> None:
    """The loader drops every prompt of the unskilled persona."""
    plan.items = [item for item in plan.items if item.prompt.persona != "unskilled"]
    for prompts in plan.prompts.values():
        prompts[:] = [prompt for prompt in prompts if prompt.persona != "unskilled"]
