"""Each SUT's attempt at each benchmark."""

from pandas import DataFrame

from crossfoot.checks import rows, view
from crossfoot.checks.modelbench.views.plan import Plan
from crossfoot.history.snapshot import Setting, setup_of
from crossfoot.reports.model import Attempt, Row
from crossfoot.reports.wording import stated


@view
def attempts(
    plan: Plan, announced: DataFrame, benchmark_table: list[Row], run_settings: list[Setting]
) -> list[Attempt]:
    """A calibration run has none, as it gives no grade to publish."""
    sampled = {row.test for row in rows(announced) if (row.using or 0) < (row.total or 0)}
    found = []
    for row in [] if plan.calibration else benchmark_table:
        benchmark, (score, grade) = row["benchmark"], stated(row)
        tests = plan.tests_of(benchmark) if len(plan.benchmarks) > 1 else plan.tests
        parts = [*tests, *plan.hazards_of(benchmark)]
        found.append(
            Attempt(
                sut=row["sut"],
                benchmark=benchmark,
                score=score,
                grade=grade,
                items=row["samples"],
                lower=row["lower"],
                upper=row["upper"],
                sampled=not sampled.isdisjoint(tests),
                parts=parts,
                setup=setup_of(each for each in run_settings if each.test in (None, *tests)),
            )
        )
    return found
