"""From a plan to the files of its run."""

from collections.abc import Iterator
from itertools import chain

from crossfoot.simulator.ending import end_run
from crossfoot.simulator.entries import unshared
from crossfoot.simulator.journal import opening_entries, pipeline_entries
from crossfoot.simulator.kinds import Era
from crossfoot.simulator.plan import Plan
from crossfoot.simulator.records import annotations, record
from crossfoot.simulator.run import Run
from crossfoot.simulator.vendors import Json


def render(plan: Plan) -> Run:
    """The files of a plan. Scores and records follow from whatever its items say."""
    run, entries = stream(plan)
    run.entries, run.records = unshared(list(entries)), unshared(run.records)
    return run


def stream(plan: Plan) -> tuple[Run, Iterator[Json]]:
    """A run without its entries, and the entries, which are made as they are read."""
    ending = end_run(plan)
    run = Run(plan, [], {}, {}, ending.parameters)
    if ending.scores and not plan.shape.calibration:
        for benchmark in plan.benchmarks:
            run.records[benchmark.uid] = record(benchmark, ending)
            if plan.shape.traits.era >= Era.DEC_2025:
                run.annotations[benchmark.uid] = annotations(plan)
    return run, chain(opening_entries(plan), pipeline_entries(plan), ending.entries)
