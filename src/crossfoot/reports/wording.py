"""Phrases that every format of the report shares."""

from collections import Counter

from crossfoot.reports.model import SEVERITIES, Finding, Row, RunReport

MEANINGS = {
    "pass": "The numbers add up.",
    "warning": "The numbers add up, but look before you publish.",
    "error": "Do not publish these numbers.",
}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def tally(run: RunReport) -> str:
    """How many findings and checks there are of each kind."""
    severities = Counter(finding.severity for finding in run.findings)
    found = ", ".join(counted(severities[each], each) for each in SEVERITIES if severities[each])
    statuses: Counter[str] = Counter(check.status for check in run.checks)
    kinds = ("passed", "failed", "skipped", "crashed")
    checks = ", ".join(f"{statuses[each]} {each}" for each in kinds if statuses[each])
    return f"{found or 'No findings'}. Checks: {checks}."


def stake(finding: Finding) -> str | None:
    if finding.grade_at_stake is None:
        return None
    return "A grade is at stake." if finding.grade_at_stake else "No grade is at stake."


def possible_grades(row: Row) -> str | None:
    grades = row["possible_grades"]
    return None if not grades else grades[0] if len(grades) == 1 else f"{grades[0]} to {grades[-1]}"
