"""The steps of a check. `crossfoot check` calls them in turn, and the flow wraps each in a task."""

from collections.abc import Mapping
from typing import Any

from pandas import CategoricalDtype, DataFrame

from crossfoot.catalogue import load_catalogue
from crossfoot.checks.engine import conclusion
from crossfoot.checks.engine.run import Run
from crossfoot.history.past import History
from crossfoot.reading.journal import Scan, scan_journal
from crossfoot.reading.parameters import read_parameters
from crossfoot.reading.records import read_records
from crossfoot.reports.model import CheckResult, RunReport, Verdict, worst
from crossfoot.schemas import frames
from crossfoot.schemas.columns import Table
from crossfoot.schemas.frames import Violation
from crossfoot.settings import Settings

__all__ = [
    "STAGES",
    "Run",
    "check_journal",
    "conclude",
    "families",
    "family_verdict",
    "prepare",
    "read",
    "reconcile",
    "validate",
]

STAGES = tuple(frames.MODELS)


class _Violations(dict[str, list[Violation]]):
    """Validates a stage when it is first asked for."""

    def __init__(self, built: Mapping[str, tuple[DataFrame, list[Violation]]]) -> None:
        self._built = built

    def __missing__(self, stage: str) -> list[Violation]:
        return self.setdefault(stage, frames.validate(stage, *self._built[stage]))


def prepare(settings: Settings) -> None:
    """Does the set-up that needs no journal, which `read` would otherwise do."""
    load_catalogue(settings)
    frames.prepare()


def read(
    journal: str,
    settings: Settings,
    record: str | None = None,
    scan: Scan | None = None,
    record_seen: bool = False,
    history: History | None = None,
) -> Run:
    """Reads a journal and its record into frames.

    `scan` is the journal if it has been read already. `record_seen` says that the record was
    checked once, so that it is no finding if it has been overwritten since. `history` gives the
    checks of that family the earlier runs.
    """
    catalogue = load_catalogue(settings)
    parameter_files = [read_parameters(path) for path in settings.policy.parameter_files]
    scan = scan or scan_journal(journal)
    records = read_records(scan, record, settings.record_folders)
    tables = scan.tables | records.tables
    vocabularies = {name: _vocabulary(tables, name) for name in ("annotator", "member")}
    built = {stage: frames.build(stage, tables[stage], vocabularies) for stage in STAGES}
    given: dict[str, Any] = {
        "scan": scan,
        "records": records,
        "policy": settings.policy,
        "parameter_files": parameter_files,
        "record_seen": record_seen,
        "history": history,
        "violations": _Violations(built),
    }
    return Run(catalogue, given | {stage: frame for stage, (frame, _) in built.items()})


def _vocabulary(tables: Mapping[str, Table], name: str) -> CategoricalDtype:
    """One set of labels for all frames, so that their codes can be compared."""
    having = (table for table in tables.values() if name in table.names)
    return frames.labels(sorted({label for table in having for label in table.labels(name)}))


def validate(run: Run, stage: str) -> int:
    """Validates one stage's frame against its Pandera model, and counts the violations."""
    return len(run["violations"][stage])


def families(run: Run) -> list[str]:
    return list(dict.fromkeys(check.family for check in run.catalogue.checks.values()))


def reconcile(run: Run, family: str) -> list[CheckResult]:
    checks = (check for check in run.catalogue.checks.values() if check.family == family)
    return [conclusion.result(run.examine(check)) for check in checks]


def family_verdict(run: Run, family: str) -> Verdict:
    """Of the causes in a family that has been reconciled. Consequences do not count."""
    results = reconcile(run, family)
    if any(result.status == "crashed" for result in results):
        return "error"
    judged = conclusion.judge(run) if any(result.offending for result in results) else []
    return worst(row.severity for row in judged if row.check.family == family and not row.cause)


def conclude(run: Run) -> RunReport:
    """Runs any checks that have not run, and makes the report."""
    report = conclusion.report(run)
    if report.verdict == "pass":
        return report
    from crossfoot.audits.automatic import analyse

    return analyse(run, report)


def check_journal(journal: str, settings: Settings, record: str | None = None) -> RunReport:
    return conclude(read(journal, settings, record))
