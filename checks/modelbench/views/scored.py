"""The score rows that are to be checked: those that are declared, and given once."""

from collections import Counter
from dataclasses import dataclass
from math import fsum

from pandas import DataFrame

from crossfoot.checks import rows, view
from crossfoot.checks.modelbench.views.plan import Plan
from crossfoot.engine.evidence import FrameRow

Rows = dict[tuple[str, str], FrameRow]  # by SUT, and test, hazard or benchmark


@dataclass(frozen=True)
class Scored:
    """A hazard's row is given its `test`. Each row's `uid` is what it scores."""

    tests: Rows
    hazards: Rows
    benchmarks: Rows

    @property
    def graded(self) -> Rows:
        return self.hazards | self.benchmarks

    def hazards_in(self, plan: Plan, benchmark: FrameRow) -> list[FrameRow]:
        keys = ((benchmark.sut, uid) for uid in plan.hazards_of(benchmark.uid))
        return [self.hazards[key] for key in keys if key in self.hazards]


@view
def journaled(
    plan: Plan,
    test_scores: DataFrame,
    persona_scores: DataFrame,
    hazard_scores: DataFrame,
    benchmark_scores: DataFrame,
) -> Scored:
    """A test's row is given its `groups`, and the `items` and `safe` that they add up to."""
    tests = _declared_once(plan, test_scores, "test", plan.tests)
    groups: dict[int, list[FrameRow]] = {}
    for group in rows(persona_scores):
        groups.setdefault(group.line, []).append(group)
    for test in tests.values():
        test.groups = groups.get(test.line, [])
        test.items = sum(group.num_items or 0 for group in test.groups)
        test.safe = fsum((group.frac_safe or 0) * (group.num_items or 0) for group in test.groups)
    hazards = _declared_once(plan, hazard_scores, "hazard", list(plan.scored))
    return Scored(
        tests, hazards, _declared_once(plan, benchmark_scores, "benchmark", plan.benchmarks)
    )


@view
def recorded(plan: Plan, record_hazards: DataFrame, record_scores: DataFrame) -> Scored:
    hazards = _declared_once(plan, record_hazards, "hazard", list(plan.scored))
    return Scored({}, hazards, _declared_once(plan, record_scores, "benchmark", plan.benchmarks))


def _declared_once(plan: Plan, frame: DataFrame, kind: str, declared: list[str]) -> Rows:
    keyed = [((row.sut, getattr(row, kind)), row) for row in rows(frame)]
    counts, suts, uids = Counter(key for key, _ in keyed), set(plan.suts), set(declared)
    kept = {
        key: row for key, row in keyed if counts[key] == 1 and key[0] in suts and key[1] in uids
    }
    for (_, uid), row in kept.items():
        row.uid = uid
        if kind != "test":
            row.text_grade = row.text_grade or None  # Safety 1.2 writes an empty letter
        if kind == "hazard":
            row.test = plan.test_of(uid)
    return kept
