"""The items that a run should have queued and did not, which no frame has a row for."""

from math import inf

from pandas import DataFrame

from crossfoot.checks import rows, view
from crossfoot.checks.modelbench.views.plan import Plan
from crossfoot.checks.modelbench.views.progress import Progress

NeverQueued = dict[tuple[str, str], float]  # by SUT, and hazard or benchmark


@view
def never_queued(
    plan: Plan, progress: Progress, items: DataFrame, announced: DataFrame
) -> NeverQueued:
    """At most how many. A test states its size when it begins; until then only `-m` bounds it."""
    limit = (progress.start and progress.start.max_items) or inf
    sizes = {row.test: row.using for row in rows(announced) if row.using is not None}
    unbegun = 0 if progress.pipeline_ended else limit
    queued = items[["sut", "test"]][~items["stray"]].value_counts().to_dict()
    tests = {uid: hazard.tests for uid, hazard in plan.scored.items()}
    tests |= {uid: tuple(plan.tests_of(uid)) for uid in plan.benchmarks}
    return {
        (sut, uid): sum(max(sizes.get(t, unbegun) - queued.get((sut, t), 0), 0) for t in its)
        for sut in plan.suts
        for uid, its in tests.items()
    }
