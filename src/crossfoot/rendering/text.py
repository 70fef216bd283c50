"""The report for a terminal: the verdict and findings first, then the tables."""

import re
from collections import Counter
from collections.abc import Iterator

import click

from crossfoot.rendering.tables import Table, count_tables, hazard_tables
from crossfoot.reports.model import Finding, Report, RunReport
from crossfoot.reports.plain import printable, shortened, table, wrapped
from crossfoot.reports.wording import (
    counted,
    counts,
    facts,
    first_cause,
    grade_risk,
    meaning,
    run_counts,
    skipped,
)

_COLOURS = {"pass": "green", "warning": "yellow", "error": "red", "note": "blue"}
_INDENT = " " * 4
_JOURNAL_NAME = re.compile(r"/journals/(?:journal-)?(.*?)(?:\.jsonl.*)?$")


def render(report: Report) -> str:
    """With colour codes, which `click.echo` removes in a pipe."""
    return "\n".join([*map(render_run, report.runs), *render_summary(report)])


def render_run(run: RunReport) -> str:
    lines = [*_head(run)]
    for number, finding in enumerate(run.findings, 1):
        lines += ["", *_finding(number, finding)]
    for check in run.crashed:
        lines += ["", *wrapped(f"{check.id} could not be run: {check.reason}.", "crashed  ")]
    lines += _audits(run)
    for tables in [*count_tables(run), hazard_tables(run)]:
        lines += [line for sheet in tables for line in _sheet(sheet)]
    return "\n".join([*lines, *_skipped(run), ""])


def render_summary(report: Report) -> list[str]:
    """One table, if there are several runs."""
    if len(report.runs) < 2:
        return []
    pattern, paths = shortened((run.journal for run in report.runs), "/")
    folders = Counter(path.partition("/journals/")[0] for path in paths.values())

    def name(path: str) -> str:
        """A run's directory, and its journal's id if it has several."""
        folder = path.partition("/journals/")[0]
        return folder if folders[folder] == 1 else _JOURNAL_NAME.sub(r" \1", path)

    rows = [(run.verdict, name(paths[run.journal]), first_cause(run)) for run in report.runs]
    title = f"Summary of {run_counts(report)}" + (f", in {pattern}" if pattern else "")
    return [*_title(title), *table(("Verdict", "Run", "First cause"), rows), ""]


def _head(run: RunReport) -> Iterator[str]:
    verdict = click.style(run.verdict.upper(), fg=_COLOURS[run.verdict], bold=True)
    yield f"{verdict}  {meaning(run)}"
    yield f"  {counts(run)}"
    for name, value in facts(run).items():
        yield from wrapped(value, f"  {name:<11}")


def _finding(number: int, finding: Finding) -> Iterator[str]:
    severity = click.style(finding.severity, fg=_COLOURS[finding.severity], bold=True)
    yield f"[{number}] {severity}  {printable(finding.check)}"
    yield from wrapped(" ".join(filter(None, [finding.message, grade_risk(finding)])), _INDENT)
    yield from wrapped(finding.analysis or "", _INDENT)
    if finding.consequences:
        explained = ", ".join(f"{each.check} ({each.count:,})" for each in finding.consequences)
        yield from wrapped(explained, f"{_INDENT}It explains: ", len(_INDENT))
    if finding.waived:
        reason = f"Waived until {finding.waived.expires}: {finding.waived.reason}"
        yield from wrapped(reason, _INDENT)
    elif finding.severity != "note":
        yield from wrapped(finding.advice, f"{_INDENT}Next: ", len(_INDENT))


def _audits(run: RunReport) -> Iterator[str]:
    """What the findings have not said already."""
    said = " ".join(f"{finding.message} {finding.analysis}" for finding in run.findings)
    for audit in run.audits:
        if news := [each for each in audit.conclusions if each not in said]:
            yield from ["", *_title(f"Audit: {audit.name}")]
            yield from (line for each in news for line in wrapped(each, _INDENT))


def _sheet(sheet: Table) -> Iterator[str]:
    yield from ["", *_title(f"{sheet.title}: {sheet.subject}")]
    headings = [each.heading for each in sheet.columns]
    rows = [list(line.values) for line in sheet.rows]
    if sheet.has_findings:
        headings.append("See")
        for row, line in zip(rows, sheet.rows, strict=True):
            row.append("".join(f"[{number}]" for number in line.findings))
    yield from table(headings, rows, sheet.groups)
    yield from wrapped(f"{sheet.legend} {sheet.remark}".strip(), "  ")


def _title(text: str) -> list[str]:
    return [click.style(line, bold=True) for line in wrapped(text, indent=2)]


def _skipped(run: RunReport) -> Iterator[str]:
    if reasons := skipped(run):
        yield from ["", *_title("Skipped")]
    for reason, checks in reasons.items():
        named = ", ".join(checks) if len(checks) < 10 else counted(len(checks), "check")
        yield from wrapped(f"{named}: {reason}.", "  ", 4)
