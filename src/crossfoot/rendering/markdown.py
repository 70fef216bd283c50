"""The report for a pull request, a CI summary or a Prefect artifact, in GitHub's Markdown."""

import re
from collections.abc import Iterable, Iterator

from crossfoot.rendering import facts
from crossfoot.rendering.tables import (
    ReportTable,
    audit_tables,
    offending_table,
    plain_table,
    run_tables,
)
from crossfoot.reports import wording
from crossfoot.reports.model import Finding, Report, RunReport
from crossfoot.reports.plain import cell, printable

_SIGNS = {"pass": "✅", "warning": "⚠️", "error": "❌", "note": "📝"}
_MOST_UNFOLDED_ROWS = 20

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
    """Renders a report. With several runs it leaves out audits and tables, to fit a comment."""
    if len(report.runs) == 1:
        return joined([*_verdict_and_findings(report.runs[0]), *_details(report.runs[0])])
    blocks = list(_list(report))
    for run in report.runs:
        if wording.first_problem(run):
            blocks += _verdict_and_findings(run)
    checked = (block for run in report.runs for block in (escaped(facts.subject(run)), _facts(run)))
    return joined([*blocks, _folded("What was checked", checked)])


def summary(run: RunReport, address: str | None = None) -> str:
    """Renders the verdict, findings and files with no HTML. `address` is the stored report's."""
    stored = address and f"Stored report: {code(address)}"
    return joined(
        [*_verdict_and_findings(run, fold=False), "### What was checked", _facts(run), stored]
    )


def joined(blocks: Iterable[str | None]) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"


def escaped(text: str) -> str:
    """Returns one line that reads as `text` does, and formats, links and notifies nothing."""
    inert = _LIVE.sub(rf"\1{_WORD_JOINER}", printable(text).strip())
    safe = _MARKUP.sub(lambda mark: _ENTITIES.get(mark[0], f"\\{mark[0]}"), inert)
    return re.sub(r"^(\d+)([.)](?!\S))", r"\1\\\2", safe)  # nor a numbered list


def code(text: str) -> str:
    """Makes a code span, which can be copied exactly. It is not safe inside a table."""
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    space = "" if fence == "`" else " "
    return f"{fence}{space}{printable(text)}{space}{fence}"


def bullets(texts: Iterable[str]) -> str:
    return "\n".join(f"- {escaped(text)}" for text in texts)


def table(shown: ReportTable) -> str:
    headings = [escaped(column.full_heading) for column in shown.columns]
    rule = ["--:" if numeric else ":--" for numeric in shown.numeric]
    rows = [[escaped(cell(value)) for value in row.values] for row in shown.rows]
    if shown.has_findings:
        headings, rule = [*headings, "Findings"], [*rule, ":--"]
        for cells, row in zip(rows, shown.rows, strict=True):
            cells.append(", ".join(map(str, row.findings)))
    text = "\n".join(f"| {' | '.join(cells)} |" for cells in [headings, rule, *rows])
    return joined([text, escaped(shown.remark)]).rstrip()


def _list(report: Report) -> Iterator[str]:
    tone, _, counts = facts.banner_of_all(report)
    yield f"# {_SIGNS[tone]} {counts}"
    rows = [
        {
            "verdict": f"{_SIGNS[banner.tone]} {banner.word.lower()}",
            "run": run.journal,
            "sut": run.suts,
            "problem": facts.problem(run),
        }
        for run, banner in zip(report.runs, map(facts.banner, report.runs), strict=True)
    ]
    yield table(plain_table("", rows, len(rows), {"sut": facts.model_heading(report.runs)}))


def _verdict_and_findings(run: RunReport, fold: bool = True) -> Iterator[str]:
    tone, word, meaning = facts.banner(run)
    yield f"## {_SIGNS[tone]} {word}: {escaped(meaning)}"
    yield f"{escaped(facts.subject(run))}, in {code(run.journal)}"
    yield f"{wording.counts(run)} **{facts.TRIAL}**" if run.trial else wording.counts(run)
    for check in run.crashed:
        yield f"### {_SIGNS['error']} Crashed: {escaped(check.id)}"
        yield from (escaped(wording.crash(check)), f"**Next:** {wording.AFTER_CRASH}")
    for number, finding in enumerate(run.findings, 1):
        yield from _finding(run, number, finding)
        for title, block in _evidence(run, finding):
            yield from [_folded(title, [block])] if fold else [f"**{title}**", block]


def _finding(run: RunReport, number: int, finding: Finding) -> Iterator[str]:
    heading = f"{number}. {finding.severity.capitalize()}: {escaped(wording.heading(finding))}"
    check = f" {code(finding.check)}" if finding.problem else ""
    yield f"### {_SIGNS[finding.severity]} {heading}{check}"
    risk = wording.grade_risk(finding)
    yield escaped(finding.message) + (f" **{escaped(risk)}**" if risk else "")
    yield escaped(finding.analysis or "")
    if settlement := wording.settlement(run, finding):
        yield escaped(settlement)
    elif finding.needs_decision:
        if finding.advice:
            yield f"**Next:** {_with_code(wording.advice_parts(run, finding))}"
        if command := wording.see(run, finding):
            yield f"**See:** {code(command)}"


def _evidence(run: RunReport, finding: Finding) -> Iterator[tuple[str, str]]:
    if finding.consequences:
        explained = (f"{each.check}: {each.message}" for each in finding.consequences)
        yield "What it explains", bullets(explained)
    if finding.needs_decision and (rows := offending_table(run, finding)):
        block = table(rows)
        if finding.count > len(rows.rows):
            block += f"\n\nAll of them: {code(wording.all_rows(run))}"
        yield rows.title, block


def _with_code(parts: list[str]) -> str:
    """Joins `parts`, which are prose and code in turn."""
    return "".join(
        code(part)
        if at % 2
        else re.sub(r"\S(.*\S)?", lambda words: escaped(words[0]), printable(part))
        for at, part in enumerate(parts)
    )


def _details(run: RunReport) -> Iterator[str]:
    for place, kind in enumerate(run_tables(run)):
        blocks = [*_tables(kind), escaped(kind[0].legend)]
        if place == 0 and sum(len(each.rows) for each in kind) <= _MOST_UNFOLDED_ROWS:
            yield from (f"### {kind[0].title}", *blocks)
        else:
            yield _folded(kind[0].title, blocks)
    for audit in run.audits:
        yield from (f"### Audit: {escaped(audit.name)}", bullets(audit.conclusions))
        if tables := audit_tables(audit):
            yield _folded("Its tables", _tables(tables))
    if reasons := wording.skipped(run):
        lines = (f"{', '.join(checks)}: {reason}." for reason, checks in reasons.items())
        yield _folded("Skipped checks", [bullets(lines)])
    yield _folded("What was checked", [_facts(run)])


def _facts(run: RunReport) -> str:
    lines = [f"**{name}:** {escaped(value)}" for name, value in facts.facts(run).items()]
    for role, path, sha256 in facts.files(run):
        digest = f", SHA-256 {code(sha256)}" if sha256 else ""
        lines.append(f"**{role.capitalize()}:** {code(path)}{digest}")
    lines += [f"**Decision:** {escaped(each)}" for each in facts.decisions(run)]
    return "\n".join(f"- {line}" for line in lines)


def _tables(tables: Iterable[ReportTable]) -> Iterator[str]:
    for each in tables:
        yield from (f"#### {escaped(each.subject or each.title)}", table(each))


def _folded(summary: str, blocks: Iterable[str]) -> str:
    """Folds blocks under `summary`, which is HTML and so must never come from a run."""
    return joined([f"<details><summary>{summary}</summary>", *blocks, "</details>"]).rstrip()
