"""The grid of checks against tests: which check found how much, and where."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from crossfoot.reports.model import SEVERITIES, CheckResult, RunReport
from crossfoot.reports.wording import checks_of, labels

MOST_TESTS = 36


class GridRow(NamedTuple):
    """`state` is a severity, or else pass, skipped or crashed."""

    name: str
    state: str
    remark: str
    by_test: list[int]  # offending rows
    elsewhere: int  # those in no test that is shown
    findings: Sequence[int] = ()


class Grid(NamedTuple):
    tests: dict[str, str]  # each one's label
    idle: list[bool]  # for each test, whether it had no items for a check to look at
    brief: list[GridRow]  # the checks that found something, and the others by family
    full: list[GridRow]


def grid(run: RunReport) -> Grid:
    """If there are too many tests to show, those with most offending rows are kept."""
    tests = list(dict.fromkeys(row["test"] for row in run.tables.sut))
    offending = sum((Counter(check.offending_by_test) for check in run.checks), Counter[str]())
    kept = set(sorted(tests, key=lambda test: -offending[test])[:MOST_TESTS])
    tests = [test for test in tests if test in kept]

    full = [_row(run, check, tests) for check in run.checks]
    order = ["crashed", *SEVERITIES]
    brief = [row for row in full if row.state in order]
    brief.sort(key=lambda row: (order.index(row.state), list(row.findings), row.remark != ""))
    families: dict[str, Counter[str]] = defaultdict(Counter)
    for check, row in zip(run.checks, full, strict=True):
        families[check.family.replace("_", " ").capitalize()][row.state] += 1
    brief += [
        GridRow(family, "pass", f"{states['pass']} passed", [0] * len(tests), 0)
        for family, states in families.items()
        if states["pass"]
    ]
    busy = {row["test"] for row in run.tables.consistency if row["queued"]}
    names = labels(run.tables.sut, "test")
    return Grid(
        {test: names[test] for test in tests}, [test not in busy for test in tests], brief, full
    )


def _row(run: RunReport, check: CheckResult, tests: list[str]) -> GridRow:
    by_test = [check.offending_by_test.get(test, 0) for test in tests]
    row = GridRow(check.id, check.status, "", by_test, check.offending - sum(by_test))
    holding = [
        (number, finding)
        for number, finding in enumerate(run.findings, 1)
        if check.id in checks_of(finding)
    ]
    if not holding:
        return row._replace(state="pass") if check.status == "passed" else row
    numbers, gravest = [number for number, _ in holding], holding[0][1]
    is_cause = any(finding.check == check.id for _, finding in holding)
    remark = "waived" if gravest.waived else "" if is_cause else "follows"
    return row._replace(state=gravest.severity, remark=remark, findings=numbers)
