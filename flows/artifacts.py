"""A report as Prefect artifacts: a summary that stands on its own, and the tables."""

import msgspec
from prefect.artifacts import create_markdown_artifact, create_table_artifact

from crossfoot.alerts.compose import in_brief, standing
from crossfoot.alerts.message import inert
from crossfoot.reports.model import Example, Finding, RunReport

_HEADINGS = {"pass": "Passed", "warning": "Passed with warnings", "error": "Errors found"}
_MOST_EXAMPLES = 3
_MOST_ROWS = 500


def publish(report: RunReport, address: str | None) -> None:
    description = f"**Start here.** {in_brief(report)}"
    create_markdown_artifact(summary(report, address), "crossfoot-summary", description)
    for name, rows in msgspec.structs.asdict(report.tables).items():
        if rows:
            shown = msgspec.json.decode(msgspec.json.encode(rows[:_MOST_ROWS]))  # NaN becomes null
            cut = f"The first {_MOST_ROWS} of {len(rows):,} rows." if rows[_MOST_ROWS:] else None
            create_table_artifact(shown, f"crossfoot-{name}-table", cut)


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
    examples = (
        finding.examples[:_MOST_EXAMPLES] if finding.count > 1 else []
    )  # one is in the message
    details = [f"- {_place(example)}" for example in examples]
    details += [f"- As a result: {inert(each.message)}" for each in finding.consequences]
    if finding.waived:
        details.append(f"- Waived until {finding.waived.expires}: {inert(finding.waived.reason)}")
    blocks = [
        f"## {finding.severity.capitalize()}: {inert(finding.check)}",
        f"**{inert(finding.message).strip()}**",
        "\n".join(details),
        finding.advice and f"What to do: {finding.advice}",  # from the check's own docstring
        finding.analysis and f"Analysis: {inert(finding.analysis)}",
    ]
    return [block for block in blocks if block]


def _place(example: Example) -> str:
    fields = msgspec.structs.asdict(example)
    detail = fields.pop("detail")
    place = ", ".join(f"{name} {value}" for name, value in fields.items() if value is not None)
    return inert(": ".join(filter(None, [place or "The run", detail])))
