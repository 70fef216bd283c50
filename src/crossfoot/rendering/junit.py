"""The report for a CI system: a test suite for each run, and a test case for each check."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from crossfoot.rendering import facts
from crossfoot.reports import wording
from crossfoot.reports.model import CheckResult, Finding, Report, RunReport
from crossfoot.reports.plain import printable

_COUNTED = {"tests": "", "failures": "/failure", "errors": "/error", "skipped": "/skipped"}


def render(report: Report, fail_on: str = "error") -> str:
    """A case fails where the exit code would be 1, so a warning only under `fail_on`."""
    root = Element("testsuites", name="crossfoot")
    for run in report.runs:
        suite = _add(root, "testsuite", name=f"{facts.subject(run)} ({run.journal})")
        properties = _add(suite, "properties")
        for name, value in _properties(run):
            _add(properties, "property", name=name, value=value)
        for check in run.checks:
            _case(suite, run, check, fail_on)
    for each in root, *root:
        for name, child in _COUNTED.items():
            each.set(name, str(len(each.findall(f".//testcase{child}"))))
    root.attrib.pop("skipped")  # the schema has none here
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _properties(run: RunReport) -> Iterator[tuple[str, str]]:
    yield "Verdict", run.verdict
    yield from facts.facts(run).items()
    yield from ((f"SHA-256 of {file.path}", file.sha256) for file in run.files)


def _case(suite: Element, run: RunReport, check: CheckResult, fail_on: str) -> None:
    """One fault fails one case. A check that found only its consequences is skipped."""
    case = _add(suite, "testcase", classname=run.journal, name=check.id)
    own = [finding for finding in run.findings if finding.check == check.id]
    causes = [it.check for it in run.findings if check.id in wording.checks_of(it)]
    text = "\n\n".join("\n".join(map(printable, _lines(run, finding))) for finding in own)
    if check.status == "crashed":
        _add(case, "error", message=wording.crash(check)).text = wording.AFTER_CRASH
    elif own and own[0].severity in ("error", fail_on):
        _add(case, "failure", message=wording.heading(own[0]), type=own[0].severity).text = text
    elif own:
        _add(case, "system-out").text = text
    elif causes:
        _add(case, "skipped", message=f"what it found follows from {causes[0]}")
    elif check.status == "skipped":
        _add(case, "skipped", message=check.reason or "")


def _lines(run: RunReport, finding: Finding) -> Iterator[str]:
    yield f"{finding.severity}: {wording.heading(finding)}"
    yield from filter(None, [finding.message, wording.grade_risk(finding), finding.analysis])
    if settlement := wording.settlement(run, finding):
        yield settlement
    elif finding.severity != "note":
        yield f"Next: {wording.advice(run, finding)}"
        if command := wording.see(run, finding):
            yield f"See: {command}"


def _add(parent: Element, tag: str, **attributes: str) -> Element:
    """XML cannot hold a control character or half of a surrogate pair, so they are spelt out."""
    return SubElement(parent, tag, {name: printable(text) for name, text in attributes.items()})
