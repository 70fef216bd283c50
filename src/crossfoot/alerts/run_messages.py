"""The wording of alerts about a run: what is wrong, whether it matters, and what to do."""

from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from crossfoot.alerts import service_messages
from crossfoot.alerts.incidents import EndedProblem, Problem
from crossfoot.alerts.job_messages import job_lines, rerun_line
from crossfoot.alerts.message import Alert, Level, audience_of, code, shell
from crossfoot.reports import wording
from crossfoot.reports.context import JobRun, Links
from crossfoot.reports.model import Finding, RunReport
from crossfoot.reports.wording import listed
from crossfoot.storage.names import absolute, run_name
from crossfoot.storage.summaries import CheckSummary

MOST_FINDINGS = 3

_GRAVEST_FIRST: tuple[Level, ...] = ("failure", "error", "warning")
_ORDINALS = {2: "second", 3: "third", 4: "fourth", 5: "fifth"}


def failed(
    run: RunReport,
    problems: Sequence[Problem],
    ended: Sequence[Problem],
    links: Links,
    job: JobRun | None,
    told_early: Collection[str] = (),
) -> Alert:
    """Tells of a run's findings. Those of the checks in `told_early` are only named."""
    level = next(each for each in _GRAVEST_FIRST if any(p.level == each for p in problems))
    found = causes(run.findings)
    new = [each for each in found if each.check not in told_early] or found
    problem = "A check crashed." if run.crashed else wording.heading(new[0])
    suts = [sut for sut, _ in _subjects(p for p in problems if p.level == level)]
    lines = [*_meaning(run, problems), *repeat_lines(problems)]
    if run.trial:
        lines.append("This is a trial, which changes no state and no incident.")
    lines += job_lines(job)
    lines += finding_lines(replace(run, findings=new))
    if old := [each.check for each in found if each not in new]:
        lines.append(f"What the early alert said still holds: {listed(old)}.")
    lines += _next_steps(run, level, job)
    if ended:
        lines.append(f"No longer a problem: {_names(ended)}.")
    return Alert(
        level=level,
        audience=audience_of(level),
        headline=f"{_who(suts or run.suts, run.journal, job)}: {problem}",
        lines=[*lines, _run_line(run.journal)],
        links=_links(links, job),
    )


def early(run: RunReport, problem: Problem, stop: str, links: Links, job: JobRun | None) -> Alert:
    """Tells of a run that is under way: what is wrong, how far the run is, and how to stop it."""
    progress = f", with {wording.answers(run.progress)}" if run.progress else ""
    outlook = "it is already going wrong" if problem.level == "error" else "it needs a look"
    return Alert(
        level=problem.level,
        is_early=True,
        audience=problem.audience,
        headline=f"{_who(run.suts, run.journal, job)}: {wording.heading(causes(run.findings)[0])}",
        lines=[
            f"The run is under way{progress}, and {outlook}.",
            stop or "To stop it, send SIGTERM to the benchmark's process.",
            *finding_lines(run),
            _run_line(run.journal),
        ],
        links=_links(links, job),
    )


def recovered(
    endings: Sequence[EndedProblem],
    check: CheckSummary | None = None,
    links: Links = Links(),  # noqa: B008
    job: JobRun | None = None,
) -> Alert:
    """Tells which problems are over, and why. `check` is the one that has just been stored."""
    shown = [each for each in endings if each.why] or endings
    problems = [each.problem for each in shown]
    suts = [sut for sut, _ in _subjects(problems)] or (check.suts if check else [])
    who = listed(suts, 2) or problems[0].name
    if by := next(filter(None, (each.by for each in shown)), None):
        headline = f"{who} was accepted by {by}"
    elif check and check.verdict != "pass" and not _subjects(problems):
        headline = f"{run_name(check.journal)} is checked, and has findings"
    else:
        headline = f"{who} passes"
    whys = dict.fromkeys(each.why for each in shown if each.why)
    lines = [f"No longer a problem: {_names(problems)}.", *whys, *job_lines(job)]
    if check:
        lines.append(_run_line(check.journal))
    links = replace(links, rows=None)
    return Alert(level="recovery", headline=headline, lines=lines, links=_links(links, job))


def check_failed(
    journal: str,
    details: Sequence[str],
    link: str | None,
    report: RunReport | None,
    job: JobRun | None,
) -> Alert:
    """Tells of a check that failed. It gives any findings, since they may be stored nowhere."""
    command = shell("crossfoot", "run", absolute(journal))
    lines = [*details, *job_lines(job), f"Next: remove the cause, then {command}"]
    lines += finding_lines(report) if report else []
    return service_messages.failure(f"check {run_name(journal)}", lines, link)


def causes(findings: Iterable[Finding]) -> list[Finding]:
    """Lists the errors among some findings, and then the warnings."""
    found = (each for each in findings if each.severity != "note")
    return sorted(found, key=lambda finding: finding.severity != "error")


def finding_lines(run: RunReport) -> list[str]:
    run = replace(run, journal=absolute(run.journal))
    findings = causes(run.findings)
    lines = [line for finding in findings[:MOST_FINDINGS] for line in _finding(run, finding)]
    if more := findings[MOST_FINDINGS:]:
        lines.append(f"The report has {wording.counted(len(more), 'more finding')}.")
    return list(dict.fromkeys(lines))


def repeat_lines(problems: Sequence[Problem]) -> list[str]:
    times = max(each.times for each in problems)
    if times == 1:
        return []
    repeated = [each for each in problems if each.times == times]
    which = "it" if len(repeated) == len(problems) else _names(repeated)
    if times in _ORDINALS:
        return [f"This is the {_ORDINALS[times]} time in a row that {which} has not passed."]
    return [f"That makes {times} times in a row that {which} has not passed."]


def _meaning(run: RunReport, problems: Sequence[Problem]) -> list[str]:
    if run.crashed:
        crashed = listed(check.id for check in run.crashed)
        return [
            f"Do not publish {_scores(problems)}: it was not fully checked. Crashed: {crashed}."
        ]
    blocked = [each for each in problems if each.level == "error"]
    warned = [each for each in problems if each.level == "warning"]
    sentences = []
    if blocked:
        sentences.append(f"Do not publish {_scores(blocked)}.")
    if warned:
        sentences.append(f"Look before you publish {_scores(warned)}.")
    at_fault = set(_subjects(problems))
    sound = (it for it in run.attempts if (it.sut, it.benchmark) not in at_fault)
    if passed := sum(each.verdict == "pass" for each in sound):
        sentences.append(f"{passed} of the run's {len(run.attempts)} results passed.")
    return [" ".join(sentences)]


def _finding(run: RunReport, finding: Finding) -> list[str]:
    lines = [
        f"{finding.severity.capitalize()}: {wording.heading(finding)} ({finding.check})",
        finding.message,
    ]
    if risk := wording.grade_risk(finding):
        lines.append(risk)
    if finding.advice:
        parts = wording.advice_parts(run, finding)
        parts[1::2] = map(code, parts[1::2])
        lines.append(f"Next: {''.join(parts)}")
    if command := wording.see(run, finding):
        lines.append(f"See: {code(command)}")
    return lines


def _next_steps(run: RunReport, level: Level, job: JobRun | None) -> list[str]:
    journal = absolute(run.journal)
    if level == "failure":
        return [f"Next: {shell('crossfoot', 'check', journal)} says where the check crashed."]
    lines = []
    if job:
        lines.append(rerun_line(job, run))
    accept = ["crossfoot", "accept", journal, "--by", "NAME", "--reason", "TEXT"]
    if level == "warning" and not run.trial:
        shown = causes(run.findings)[:MOST_FINDINGS]
        if not any("crossfoot accept" in each.advice for each in shown):
            lines.append(f"To publish it as it is: {shell(*accept)}")
    elif not (job or run.attempts or run.trial):
        lines.append(f"If it was no attempt at a score, end this alert: {shell(*accept)}")
    return lines


def _subjects(found: Iterable[Problem]) -> list[tuple[str, str]]:
    return [each.subject for each in found if each.subject]


def _names(found: Sequence[Problem]) -> str:
    """Names each model once, with its benchmarks. Other problems are named if there is no model."""
    benchmarks: dict[str, list[str]] = {}
    for sut, benchmark in _subjects(found):
        benchmarks.setdefault(sut, []).append(benchmark)
    suts: dict[str, list[str]] = {}
    for sut, its in benchmarks.items():
        suts.setdefault(listed(its), []).append(sut)
    named = "; ".join(f"{listed(its, 10)} on {where}" for where, its in suts.items())
    return named or listed(each.name for each in found)


def _scores(found: Sequence[Problem]) -> str:
    return _names(found) if _subjects(found) else "this run"


def _who(suts: Sequence[str], journal: str, job: JobRun | None) -> str:
    return listed(suts, 2) or (job and job.sut) or run_name(journal)


def _run_line(journal: str) -> str:
    return f"Run: {shell(absolute(journal))}"


def _links(links: Links, job: JobRun | None) -> dict[str, str]:
    targets = {
        "Report": links.report,
        "Offending rows": links.rows,
        "Flow run": links.flow_run,
        "Job": job and job.link,
    }
    return {label: target for label, target in targets.items() if target}
