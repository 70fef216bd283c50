"""The report for a pull request or a CI summary, in GitHub's Markdown."""

import re
from collections.abc import Iterable, Iterator

from crossfoot.rendering import tables
from crossfoot.rendering.tables import Table
from crossfoot.reports import wording
from crossfoot.reports.model import Audit, Finding, Report, RunReport
from crossfoot.reports.plain import cell, printable

_SIGNS = {"pass": "✅", "warning": "⚠️", "error": "❌", "note": "📝"}

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_MARKUP = re.compile(
    r"""[&<>\\`*~|\[\]$\#]
    | (?<![^\W_])_ | _(?![^\W_])  # an underscore that is not inside a word
    | ^[-+=]  # what would open a list, or underline a heading
    """,
    re.VERBOSE,
)
# GitHub finds mentions, references, emoji and links after it has undone any escapes.
_LIVE = re.compile(r"(@|#|:(?=//|[\w+-]+:)|\bwww(?=\.)|\bGH-)", re.IGNORECASE)
_WORD_JOINER = "\u2060"


def render(report: Report) -> str:
    """With several runs, the tables of counts are left out, to fit a comment."""
    blocks = [] if len(report.runs) == 1 else list(_summary(report))
    for run in report.runs:
        blocks += _run(run, with_counts=len(report.runs) == 1)
    return joined(blocks)


def joined(blocks: Iterable[str | None]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def escaped(text: str) -> str:
    """One line that reads as `text` does, and formats, links and notifies nothing."""
    inert = _LIVE.sub(rf"\1{_WORD_JOINER}", printable(text).strip())
    safe = _MARKUP.sub(lambda mark: _ENTITIES.get(mark[0], f"\\{mark[0]}"), inert)
    return re.sub(r"^(\d+)([.)](?!\S))", r"\1\\\2", safe)  # nor a numbered list


def bullets(texts: Iterable[str]) -> str:
    return "\n".join(f"- {escaped(text)}" for text in texts)


def table(sheet: Table) -> str:
    headings = [escaped(column.full_heading) for column in sheet.columns]
    rule = ["--:" if numeric else ":--" for numeric in sheet.numeric]
    rows = [[_cell(value) for value in line.values] for line in sheet.rows]
    if sheet.has_findings:
        headings, rule = [*headings, "Findings"], [*rule, ":--"]
        for row, line in zip(rows, sheet.rows, strict=True):
            row.append(", ".join(map(str, line.findings)))
    text = "\n".join(f"| {' | '.join(row)} |" for row in [headings, rule, *rows])
    return joined([text, escaped(sheet.remark)]).rstrip()


def _cell(value: object) -> str:
    return escaped(value) if isinstance(value, str) else cell(value)


def _summary(report: Report) -> Iterator[str]:
    yield f"# {_SIGNS[report.verdict]} {wording.run_counts(report)}"
    rows = [
        {
            "verdict": f"{_SIGNS[run.verdict]} {run.verdict}",
            "journal": run.journal,
            "sut": run.suts,
            "first_cause": wording.first_cause(run),
        }
        for run in report.runs
    ]
    yield table(tables.plain_table("", rows, len(rows)))


def _run(run: RunReport, with_counts: bool) -> Iterator[str]:
    yield f"## {_SIGNS[run.verdict]} {run.verdict.capitalize()}: {wording.meaning(run)}"
    yield wording.counts(run)
    yield "\n".join(f"- **{name}:** {escaped(text)}" for name, text in wording.facts(run).items())
    for check in run.crashed:
        yield f"### {_SIGNS['error']} Crashed: {escaped(check.id)}"
        yield escaped(f"It could not be run: {check.reason}.")
    for number, finding in enumerate(run.findings, 1):
        yield from _finding(number, finding)
    for audit in run.audits:
        yield from _audit(audit, with_counts)
    if with_counts:
        for sheet in tables.hazard_tables(run):
            yield from (f"### Scores of {escaped(sheet.subject)}", table(sheet))
        for its in filter(None, tables.count_tables(run)):
            yield _folded(its[0].title, _tables(its))
    if reasons := wording.skipped(run):
        lines = (f"{', '.join(checks)}: {reason}." for reason, checks in reasons.items())
        yield _folded("Skipped checks", [bullets(lines)])


def _finding(number: int, finding: Finding) -> Iterator[str]:
    heading = f"{number}. {finding.severity.capitalize()}: {escaped(finding.check)}"
    yield f"### {_SIGNS[finding.severity]} {heading}"
    stake = wording.grade_risk(finding)
    yield escaped(finding.message) + (f" **{stake}**" if stake else "")
    if finding.waived:
        yield f"**Waived until {finding.waived.expires}:** {escaped(finding.waived.reason)}"
    elif finding.advice and finding.severity != "note":
        yield f"**Next:** {_with_code(finding.advice)}"
    if finding.analysis:
        yield f"**Analysis:** {escaped(finding.analysis)}"
    if finding.consequences:
        explained = (f"{each.check}: {each.message}" for each in finding.consequences)
        yield _folded("What it explains", [bullets(explained)])
    if finding.severity != "note" and (examples := tables.example_table(finding)):
        yield _folded(examples.title, [table(examples)])


def _with_code(advice: str) -> str:
    """Advice comes from a check's docstring, where backticks mark code."""
    parts = re.split(r"\s*(`[^`]+`)", printable(advice))
    return "".join(
        f" {part}" if at % 2 else " " * part.startswith(" ") + escaped(part)
        for at, part in enumerate(parts)
    ).strip()


def _audit(audit: Audit, with_tables: bool) -> Iterator[str]:
    yield f"### Audit: {escaped(audit.name)}"
    yield bullets(audit.conclusions)
    if with_tables and (own := tables.audit_tables(audit)):
        yield _folded("Its tables", _tables(own))


def _tables(shown: Iterable[Table]) -> Iterator[str]:
    for sheet in shown:
        yield from (f"#### {escaped(sheet.subject or sheet.title)}", table(sheet))


def _folded(summary: str, blocks: Iterable[str]) -> str:
    """`summary` is HTML, so it is never from a journal."""
    return joined([f"<details><summary>{summary}</summary>", *blocks, "</details>"]).rstrip()
