"""Small reports, for tests of what happens to a report once it is made."""

from crossfoot.reports.model import Example, Finding, RunReport, Tables, worst


def finding(severity="error", check="item-answered-once", count=1, **fields):
    defaults = {
        "message": f"{count} items vanished.",
        "examples": [Example(prompt_id="p1", line=7)],
    }
    return Finding(check=check, severity=severity, count=count, **defaults | fields)


def report(*findings, **fields):
    defaults = {
        "journal": "/runs/journals/journal-run-1.jsonl.zst",
        "run_id": "run-1",
        "started": "2026-09-01T02:00:00+00:00",
        "benchmarks": ["general-1.1"],
        "suts": ["demo-model"],
        "checks": [],
        "tables": Tables(),
    }
    verdict = worst(each.severity for each in findings)
    return RunReport(verdict=verdict, findings=list(findings), **defaults | fields)
