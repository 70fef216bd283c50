"""The steps of a check. `check` calls them in turn, and the flow wraps each in a task."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from crossfoot.catalogue import HARNESSES, load_catalogue
from crossfoot.engine import conclusion
from crossfoot.engine.harness import Inputs
from crossfoot.engine.run import Run
from crossfoot.errors import why_unchecked
from crossfoot.reports.model import CheckResult, RunReport, Verdict, unchecked, worst
from crossfoot.schemas import frames
from crossfoot.schemas.discovery import reader_of, scan_run
from crossfoot.schemas.reader import Scan
from crossfoot.settings import load_settings


class Checked(NamedTuple):
    report: RunReport
    run: Run | None = None  # there is none if Crossfoot failed to check it


def check(journal: str, inputs: Inputs, decode: Callable[[str], Scan] = scan_run) -> Checked:
    """Checks one run. A failure becomes a report that says so, unless it is a usage error."""
    try:
        run = read(journal, inputs, decode(journal))
        return Checked(evaluate(run), run)
    except Exception as error:
        return Checked(unchecked(journal, why_unchecked(error)))


def prepare(journal: str, config: str | None, **options: Any) -> Inputs:
    """Loads the settings, and all else that can be loaded while a run like this one is decoded."""
    settings, harness = load_settings(config), HARNESSES[reader_of(journal).name]
    load_catalogue(settings, harness)
    frames.prepare(harness.stages.values())
    conclusion.version("crossfoot")
    return Inputs(settings, **options)


def read(journal: str, inputs: Inputs, scan: Scan | None = None) -> Run:
    """Reads a run's files into frames. `scan` is the journal, if it has been decoded already."""
    scan = scan or scan_run(journal)
    harness = HARNESSES[scan.harness]
    if not harness.logs_while_running:  # it has written something, so it has ended
        inputs = replace(inputs, running=False)
    return Run(harness, load_catalogue(inputs.settings, harness), scan, inputs)


def stages(run: Run) -> list[str]:
    return list(run.harness.stages)


def validate(run: Run, stage: str) -> int:
    """Validates one stage's frame against its Pandera model, and counts the violations."""
    return len(run.stages.violations[stage])


def families(run: Run) -> list[str]:
    return list(dict.fromkeys(check.family for check in run.catalogue.checks.values()))


def reconcile(run: Run, family: str) -> list[CheckResult]:
    """Runs one family of checks."""
    checks = (check for check in run.catalogue.checks.values() if check.family == family)
    return [conclusion.result(run.examine(check)) for check in checks]


def family_verdict(run: Run, family: str) -> Verdict:
    """Gives the verdict on one family of checks. Consequences of other findings do not count."""
    results = reconcile(run, family)
    if any(result.status == "crashed" for result in results):
        return "error"
    judged = conclusion.judge(run) if any(result.offending for result in results) else []
    return worst(row.severity for row in judged if row.check.family == family and not row.cause)


def evaluate(run: Run) -> RunReport:
    """Runs any checks that have not run, and makes the report."""
    return conclusion.report(run)
