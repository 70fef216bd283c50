"""The wording of every alert."""

from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from crossfoot.alerts.message import LONGEST_LINE, Alert, Audience, Level, inert, shorten
from crossfoot.reports.model import Finding, RunReport, Verdict, worst
from crossfoot.storage.names import absolute, digest, location_key, run_name

PASSED = "passed"  # the signature of anything that is in order
FAILED = "failed"  # the signature of a check that gave no verdict
TOP_CAUSES = 3
LONGEST_LIST = 120

ADVICE: dict[Verdict, str] = {
    "error": "Do not publish these numbers.",
    "warning": "The books balance, but look before you publish.",
    "pass": "The run passes.",
}
EFFECTS = {
    True: "A grade is at stake.",
    None: "The effect on grades is not known.",
    False: "No grade is at stake.",
}


def about_run(report: RunReport, link: str | None = None, overridden: bool = False) -> Alert:
    """The alert for a checked run. For one that passes it is a recovery, sent only if due."""
    findings = causes(report)
    crashed = [check.id for check in report.crashed]
    level: Level = "recovery" if report.verdict == "pass" else report.verdict
    lines = [standing(report)]
    if overridden:
        lines.append("This verdict comes from a rerun with policy overrides.")
    lines += [f"Benchmark: {_listed(report.benchmarks)}", f"SUT: {_listed(report.suts)}"]
    lines += [f"- {_cause(finding)}" for finding in findings[:TOP_CAUSES]]
    if len(findings) > TOP_CAUSES:
        lines.append(f"- and {len(findings) - TOP_CAUSES} more in the report")
    lines.append(f"Journal: {absolute(report.journal)}")

    # Wording is left out, so that an upgrade does not make old findings new.
    facts = sorted(
        repr((each.check, each.severity, each.count, each.grade_at_stake, each.examples))
        for each in findings
    )
    name = report.run_id or run_name(report.journal)
    return Alert(
        subject=location_key(report.journal),
        signature=digest(repr((facts, crashed))) if findings or crashed else PASSED,
        level="failure" if crashed else level,
        audience="error" if report.verdict == "error" else "warning",
        headline=f"{_listed(report.suts)}, {name}" if report.suts else name,
        lines=lines,
        link=link,
    )


def about_failure(subject: str, what: str, *details: str, link: str | None = None) -> Alert:
    """Crossfoot could not do its work. `what` completes "could not …"."""
    return Alert(
        subject=subject,
        signature=FAILED,
        level="failure",
        audience="error",
        headline=f"could not {what}",
        lines=["Crossfoot itself failed, so silence does not mean that all is well.", *details],
        link=link,
    )


def about_failed_check(journal: str, *details: str, link: str | None = None) -> Alert:
    details = (*details, f"Journal: {absolute(journal)}")
    return about_failure(location_key(journal), f"check {run_name(journal)}", *details, link=link)


def about_stuck(alert: Alert, reasons: Sequence[str]) -> Alert:
    """Passes on an alert that its own URLs have not taken for a long time."""
    details = [*reasons, f"The alert: {alert.title}", *alert.lines]
    return about_failure(alert.subject, "deliver an alert", *details, link=alert.link)


def about_outage(reasons: Mapping[str, str]) -> Alert:
    """`serve` keeps failing at these steps."""
    alert = about_failure("serve", " or ".join(reasons), *dict.fromkeys(reasons.values()))
    return replace(alert, signature=digest(repr(sorted(reasons))))


def about_working() -> Alert:
    """Follows `about_outage` once every step succeeds again."""
    return Alert(
        subject="serve",
        signature=PASSED,
        level="recovery",
        audience="error",
        headline="serve works again",
        lines=["The failure that Crossfoot reported is over."],
    )


def about_job(job: str, attempt: str, problem: str, link: str | None = None) -> Alert:
    """A job that left nothing to check. Each attempt is a subject, so each one alerts."""
    return Alert(
        subject=f"job-{job}-{digest(attempt)}",
        signature="no-journal",
        level="error",
        audience="error",
        headline=f"job {job} left no journal",
        lines=["There is no run to check.", problem],
        link=link,
    )


def about_backlog(folder: str, verdicts: Mapping[str, Verdict | None]) -> Alert:
    """Sums up the journals that were in a folder before it was watched. None is not checked."""
    words: dict[Verdict | None, str] = {
        "error": "with errors",
        None: "not checked",
        "warning": "with warnings",
    }
    counts = Counter(verdicts.values())
    faulty = [f"{counts[verdict]} {word}" for verdict, word in words.items() if counts[verdict]]
    overall = worst(verdict or "error" for verdict in counts)
    lines = [", ".join([*faulty, f"{counts['pass']} passed."]), f"Folder: {folder}"]
    for verdict, word in words.items():
        lines += [
            f"- {word}: {journal.removeprefix(folder).lstrip('/')}"
            for journal in sorted(verdicts, reverse=True)
            if verdicts[journal] == verdict
        ]
    return Alert(
        subject=f"backlog-{location_key(folder)}",
        signature=PASSED if overall == "pass" else "summary",
        level="recovery" if overall == "pass" else overall,
        audience="error" if overall == "error" else "warning",
        headline=f"first sweep of {run_name(folder)}, {len(verdicts)} already there",
        lines=lines,
    )


def about_test(audience: Audience) -> Alert:
    return Alert(
        subject=f"test-{audience}",
        signature="test",
        level="test",
        audience=audience,
        headline=f"{audience}s arrive here",
        lines=["Someone ran crossfoot test-alert. Nothing is wrong."],
    )


def standing(report: RunReport) -> str:
    """What the verdict means for whoever would publish the run."""
    if report.crashed:
        crashed = _listed([check.id for check in report.crashed])
        return f"The run is not fully checked. These checks crashed: {crashed}."
    return f"{ADVICE[report.verdict]} {_effect_on_grades(causes(report))}".strip()


def in_brief(report: RunReport) -> str:
    """One line, for the state of a flow run."""
    first = [finding.message for finding in causes(report)[:1]]
    return shorten(inert(" ".join([standing(report), *first])), LONGEST_LINE)


def causes(report: RunReport) -> list[Finding]:
    """The findings that decide the verdict, errors first."""
    findings = (finding for finding in report.findings if finding.severity != "note")
    return sorted(findings, key=lambda finding: finding.severity != "error")


def _cause(finding: Finding) -> str:
    return f"{finding.severity}, {finding.check}: {finding.message}"


def _effect_on_grades(findings: Sequence[Finding]) -> str:
    found = {finding.grade_at_stake for finding in findings}
    return next((effect for at_stake, effect in EFFECTS.items() if at_stake in found), "")


def _listed(ids: Sequence[str]) -> str:
    return shorten(", ".join(ids), LONGEST_LIST) or "unknown"
