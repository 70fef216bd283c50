"""From what the checks found to the report."""

from collections import Counter, defaultdict
from datetime import UTC, date, datetime
from typing import Any

from crossfoot.checks.engine.evidence import Offence
from crossfoot.checks.engine.findings import findings
from crossfoot.checks.engine.folding import Judged, fold
from crossfoot.checks.engine.run import Outcome, Run
from crossfoot.reports.model import CheckResult, Row, RunReport, Tables, worst

_BOOKKEEPING = ("journal", "stages", "text", "votes")  # families that find an item inconsistent


def judge(run: Run) -> list[Judged]:
    """Every offence of the checks that have run, folded under its cause."""
    ran = (run.outcomes[id] for id in run.catalogue.checks if id in run.outcomes)
    return fold(ran, run["policy"], date.today())


def result(outcome: Outcome) -> CheckResult:
    offences = outcome.evidence.offences
    return CheckResult(
        id=outcome.check.id,
        status=outcome.status,
        examined=outcome.evidence.examined,
        reason=outcome.reason,
        family=outcome.check.family,
        offending=len(offences),
        offending_by_test=dict(Counter(each.test for each in offences if each.test)),
    )


def report(run: Run) -> RunReport:
    """A crashed check leaves the run unchecked, so the verdict is then error."""
    checks = [result(run.examine(check)) for check in run.catalogue.checks.values()]
    crashed = any(check.status == "crashed" for check in checks)
    judged = judge(run)

    def viewed(name: str, otherwise: Any) -> Any:
        # What made a check crash can break a view too, and the findings must still come out.
        try:
            return run[name]
        except Exception:
            if not crashed:
                raise
            return otherwise

    def at_stake(offences: list[Offence]) -> bool | None:
        stakes = viewed("stakes", None)
        return stakes.of_offences(offences) if stakes else None

    found = findings(judged, run.outcomes, at_stake)
    progress, plan, scheme = run["progress"], viewed("plan", None), viewed("scheme", None)
    tables = Tables(**{name: viewed(f"{name}_table", []) for name in Tables.__struct_fields__})
    _mark_issues(tables, judged)
    return RunReport(
        journal=run["scan"].journal,
        verdict="error" if crashed else worst(finding.severity for finding in found),
        findings=found,
        checks=checks,
        tables=tables,
        run_id=progress.run_id,
        started=progress.began and datetime.fromtimestamp(progress.began, UTC).isoformat(),
        finished=bool(progress.finish and not progress.stop),
        benchmarks=plan.benchmarks if plan else [],
        suts=plan.suts if plan else [],
        scheme=scheme.value if scheme and tables.sut else None,
        records=[each.record for each in run["records"].searches if each.record],
    )


def _mark_issues(tables: Tables, judged: list[Judged]) -> None:
    """Lists in each row the checks that found an error or a warning there."""
    issues: dict[tuple[str | None, ...], dict[str, None]] = defaultdict(dict)
    in_error: dict[tuple[str | None, str | None], set[int]] = defaultdict(set)
    places: dict[tuple[Any, ...], None] = {}
    for row in judged:
        each = row.offence
        if row.severity != "note":
            places[row.check.id, each.sut, each.test, each.hazard, each.annotator] = None
        if each.item is not None and row.severity == "error" and row.check.family in _BOOKKEEPING:
            in_error[each.sut, each.test].add(each.item)
    for check, sut, test, hazard, annotator in places:
        for key in (test, None), (hazard, None), (test, annotator), (None, annotator):
            if any(key) or not (test or hazard or annotator):
                issues[sut, *key][check] = None

    def mark(rows: list[Row], subject: str | None, annotator: str | None = None) -> None:
        for row in rows:
            key = row.get(subject or ""), row.get(annotator or "")
            found = issues.get((row["sut"], *key), {})
            if any(key):
                found = issues.get((None, *key), {}) | found
            if subject == "hazard" and row["test"]:
                found = issues.get((row["sut"], row["test"], None), {}) | found
            row["issues"] = list(found)

    for cell in tables.consistency:
        cell["inconsistent"] = len(in_error[cell["sut"], cell["test"]])
    mark(tables.sut, "test")
    mark(tables.consistency, "test")
    mark(tables.annotator, "test", "annotator")
    mark(tables.voter, None, "voter")
    mark(tables.hazard, "hazard")
    mark(tables.benchmark, None)
