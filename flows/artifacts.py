"""A report as Prefect artifacts: a summary that stands on its own, and the tables."""

import msgspec
from prefect.artifacts import create_markdown_artifact, create_table_artifact

from crossfoot.alerts.compose import standing
from crossfoot.alerts.message import inert
from crossfoot.reports.model import Example, Finding, Row, RunReport

_HEADINGS = {"pass": "Passed", "warning": "Passed with warnings", "error": "Errors found"}
_MOST_EXAMPLES = 3
_MOST_ROWS = 500


def publish(report: RunReport, address: str | None) -> None:
    """The UI lists the newest first, so the summary goes last."""
    checks = [
        {"check": each.id, "status": each.status, "examined": each.examined, "reason": each.reason}
        for each in report.checks
    ]
    tables: dict[str, list[Row]] = {**msgspec.structs.asdict(report.tables), "check": checks}
    for name, rows in reversed(tables.items()):
        if rows:
            shown = msgspec.json.decode(msgspec.json.encode(rows[:_MOST_ROWS]))  # NaN becomes null
            description = f"The {name} table: {len(shown):,} of {len(rows):,} rows"
            create_table_artifact(shown, key=f"crossfoot-{name}-table", description=description)
    create_markdown_artifact(
        summary(report, address), key="crossfoot-summary", description=_HEADINGS[report.verdict]
    )


def summary(report: RunReport, address: str | None) -> str:
    """Prefect renders HTML and loads images in Markdown, so every value is made inert."""
    facts = {
        "Benchmark": ", ".join(report.benchmarks),
        "SUT": ", ".join(report.suts),
        "Journal": report.journal,
        "Stored report": address,
    }
    blocks = [f"# {_HEADINGS[report.verdict]}", inert(standing(report))]
    for finding in report.findings:
        blocks += _finding(finding)
    blocks.append("## The run")
    blocks.append("\n".join(f"- **{key}:** {inert(text)}" for key, text in facts.items() if text))
    return "\n\n".join(blocks)


def _finding(finding: Finding) -> list[str]:
    details = [f"- At {_place(example)}" for example in finding.examples[:_MOST_EXAMPLES]]
    details += [f"- As a result: {inert(each.message)}" for each in finding.consequences]
    if finding.waived:
        details.append(f"- Waived until {finding.waived.expires}: {inert(finding.waived.reason)}")
    blocks = [
        f"## {finding.severity.capitalize()}: {inert(finding.check)}",
        f"**{inert(finding.message).strip()}**",
        "\n".join(details),
        finding.analysis and f"Analysis: {inert(finding.analysis)}",
        finding.advice and f"What to do: {inert(finding.advice)}",
    ]
    return [block for block in blocks if block]


def _place(example: Example) -> str:
    fields = msgspec.structs.asdict(example)
    detail = fields.pop("detail")
    place = ", ".join(f"{name} {value}" for name, value in fields.items() if value is not None)
    return inert(": ".join(filter(None, [place or "the run", detail])))
