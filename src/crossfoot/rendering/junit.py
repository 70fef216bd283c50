"""The report for a CI system: a test suite for each run, and a test case for each check."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from crossfoot.rendering import facts
from crossfoot.rendering.tables import family_name
from crossfoot.reports import wording
from crossfoot.reports.model import CheckResult, Finding, Report, RunReport
from crossfoot.reports.plain import printable

_COUNTED = {"tests": "", "failures": "/failure", "errors": "/error", "skipped": "/skipped"}


def render(report: Report, fail_on: str = "error") -> str:
    """Renders a report. A case fails only where it would make the exit code 1."""
    root = Element("testsuites", name="crossfoot")
    for run in report.runs:
        suite = _add(root, "testsuite", name=f"{facts.subject(run)} ({run.journal})")
        properties = _add(suite, "properties")
        for name, value in _properties(run):
            _add(properties, "property", name=name, value=value)
        for check in run.checks:
            _case(suite, run, check, fail_on)
        if run.verdict != "error" and (lack := wording.shortfall(run)):
            _skip(_new_case(suite, run, "run", "can-be-published"), lack)
    for each in root, *root:
        for name, child in _COUNTED.items():
            each.set(name, str(len(each.findall(f".//testcase{child}"))))
    root.attrib.pop("skipped")  # the schema has none here
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _properties(run: RunReport) -> Iterator[tuple[str, str]]:
    yield "Verdict", run.verdict
    yield "Meaning", wording.meaning(run)
    yield from facts.facts(run).items()
    yield from ((f"SHA-256 of {file.path}", file.sha256) for file in run.files)


def _case(suite: Element, run: RunReport, check: CheckResult, fail_on: str) -> None:
    """Adds a check's case. One fault fails one case, and its consequences' cases are skipped."""
    case = _new_case(suite, run, family_name(run, check) or "checks", check.id)
    own = [finding for finding in run.findings if finding.check == check.id]
    causes = [it.check for it in run.findings if check.id in wording.checks_of(it)]
    text = "\n\n".join("\n".join(map(printable, _lines(run, finding))) for finding in own)
    if check.status == "crashed":
        _add(case, "error", message=wording.crash(check)).text = wording.AFTER_CRASH
    elif own and own[0].severity in ("error", fail_on):
        _add(case, "failure", message=wording.heading(own[0]), type=own[0].severity).text = text
    elif own:
        # GitLab drops the output of a case that passed, and shows the text of one that is skipped.
        if waiting := [finding for finding in own if finding.needs_decision]:
            _add(case, "skipped", message=f"warning: {wording.heading(waiting[0])}").text = text
        _add(case, "system-out").text = text
    elif causes:
        _skip(case, f"what it found follows from {causes[0]}")
    elif check.status == "skipped":
        _skip(case, check.reason or "")


def _new_case(suite: Element, run: RunReport, family: str, name: str) -> Element:
    """Adds a case. Jenkins splits `classname` at its last dot, into the run and the family."""
    return _add(suite, "testcase", classname=f"{run.journal}.{family.replace('.', '_')}", name=name)


def _skip(case: Element, reason: str) -> None:
    """Gives the reason twice, since Jenkins reads the attribute and GitLab the text."""
    _add(case, "skipped", message=reason).text = printable(reason)


def _lines(run: RunReport, finding: Finding) -> Iterator[str]:
    yield f"{finding.severity}: {wording.heading(finding)}"
    yield from filter(None, [finding.message, wording.grade_risk(finding), finding.analysis])
    if settlement := wording.settlement(run, finding):
        yield settlement
    elif finding.needs_decision:
        yield f"Next: {wording.advice(run, finding)}"
        if command := wording.see(run, finding):
            yield f"See: {command}"


def _add(parent: Element, tag: str, **attributes: str) -> Element:
    """Adds an element. It spells out the characters that XML cannot hold."""
    return SubElement(parent, tag, {name: printable(text) for name, text in attributes.items()})
