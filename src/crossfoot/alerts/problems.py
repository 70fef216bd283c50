"""Brings the open problems into line with the state of the subjects, and tells what is new.

An alert goes out when an attempt that counts has findings that nobody has been told of. RECOVERED
goes out when its subject is ready.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from msgspec.structs import replace

from crossfoot.alerts import run_messages
from crossfoot.alerts.incidents import NOTHING_NEW, EndedProblem, Ledger, Problem
from crossfoot.alerts.message import Alert, Level
from crossfoot.releases.attempts import JudgedAttempt, Series
from crossfoot.releases.checks import Rules, settings_in_force
from crossfoot.releases.status import Status
from crossfoot.reports.context import JobRun, Links
from crossfoot.reports.model import Finding, RunReport
from crossfoot.reports.wording import acceptance
from crossfoot.storage.names import place_of, run_name, sortable
from crossfoot.storage.reports import PAGE
from crossfoot.storage.store import LostAttempt
from crossfoot.storage.summaries import CheckSummary, JobStart

SUMMED_UP = "Left to the summary of the first sweep."

_LATER_ATTEMPT = "A later attempt passed."


class Occasion(NamedTuple):
    """A check that has just been stored."""

    check: CheckSummary
    links: Links
    job: JobRun | None = None
    again: bool = False  # its problems are to be told even if they have been
    summed_up: bool = False  # the summary of a first sweep will tell of it


def after_check(ledger: Ledger, status: Status, occasion: Occasion) -> str:
    """Opens and ends problems after a check, and queues one alert for each run that has news."""
    check, incidents = occasion.check, ledger.incidents
    by_check: dict[CheckSummary, list[Problem]] = defaultdict(list)
    news: set[CheckSummary] = set()
    early = [it for it in incidents.problems if it.kind == "early" and _is_of_run(it, check)]
    for about, problem, earlier in _problems_of(status, ledger, occasion):
        is_own = about.run.key == check.run.key
        first = next((it for it in by_check[about] if it.audience == problem.audience), problem)
        incident = ledger.new_incident(first.key, about.run.key, first.audience)
        problem = _open(ledger, about, problem, incident, earlier, early if is_own else [])
        by_check[about].append(problem)
        if problem.awaits_alert or (is_own and occasion.again):
            news.add(about)
    own = next((each for each in by_check if each.run.key == check.run.key), None)
    ended = list(_ended_by(ledger, status, occasion, early, has_problems=own is not None))
    in_force = settings_in_force(status.store, status.settings)
    if Rules.of(in_force, status.today) == status.rules:
        ended += endings(ledger, status, status.settings.policy_is_from_file)

    said = []
    told_ended = [each.problem for each in ended if each.why and each.problem.told]
    if own and told_ended:
        news.add(own)
    for about in sorted(news, key=lambda each: each is not own):
        if occasion.summed_up and not (occasion.again or (about is own and told_ended)):
            said.append(SUMMED_UP)
            continue
        its_ended = told_ended if about is own else []
        alert = _alert(status, about, by_check[about], its_ended, occasion, early)
        said.append(ledger.tell(check.place, alert, by_check[about], its_ended))
    if not (own and told_ended) and ended:
        alert = run_messages.recovered(ended, check, occasion.links, occasion.job)
        said.append(ledger.tell(check.place, alert, ended=told_ended))
    if occasion.again and not own:
        said.append(tell_once(ledger, status, occasion))
    return next((each for each in said if each != NOTHING_NEW), NOTHING_NEW)


def tell_endings(ledger: Ledger, status: Status, topic: str) -> str:
    """Ends the problems that a decision or the policy in force has put right."""
    if not (ended := endings(ledger, status, is_firm=True)):
        return NOTHING_NEW
    told = [each.problem for each in ended if each.why]
    return ledger.tell(topic, run_messages.recovered(ended), ended=told)


def tell_once(ledger: Ledger, status: Status, occasion: Occasion) -> str:
    """Tells of a trial or a replaced run, on request. A pager's incident for it ends at once."""
    check = occasion.check
    problems = [
        _problem("attempt", "", check, findings, subject=(brief.sut, brief.benchmark))
        for brief in check.attempts
        if _level(check, findings := [check.findings[at] for at in brief.findings])
    ]
    if not check.attempts and _level(check, check.findings):
        problems = [_problem("run", "", check, check.findings)]
    if not problems:
        return NOTHING_NEW
    report = status.store.reports.load(check.entry).run
    alert = run_messages.failed(report, problems, [], occasion.links, occasion.job)
    incident = [ledger.new_incident("once", ledger.incidents.next_number)]
    return ledger.tell(check.place, replace(alert, opens=incident, resolves=incident))


def open_early(ledger: Ledger, report: RunReport, job: JobRun | None) -> Problem | None:
    """Opens the problem of a run that is under way, unless it has had one."""
    place, findings = place_of(report.journal), run_messages.causes(report.findings)
    if not ledger.is_first(f"early-{place}-{sortable(report.started or datetime.min)}"):
        return None
    problem = Problem(
        kind="early",
        key=place,
        name=run_name(report.journal),
        subject=next(((s, b) for s in report.suts for b in report.benchmarks), None),
        level="error" if findings[0].severity == "error" else "warning",
        findings=_listed(findings),
        started=_time(report.started),
        places=[place],
    )
    _give_job(problem, job)
    earlier = [
        each
        for each in ledger.incidents.problems
        if each.is_of_job(problem.job) or (each.subject and each.subject == problem.subject)
    ]
    ledger.incidents.add(problem, ledger.new_incident("early", place, report.started), earlier)
    return problem


def open_for_job(ledger: Ledger, job: JobRun, level: Level) -> Problem | None:
    """Opens the problem of a command that left no run, unless it is known or a later one ran."""
    incidents = ledger.incidents
    problem = _job_problem(job)
    problem.level = level
    same = incidents.find("job", problem.key)
    is_known = same and same.job_started == problem.job_started and not same.awaits_alert
    if is_known or not _note_start(ledger, job):
        return None
    earlier = [each for each in incidents.problems if each.is_of_job(problem.job)]
    incidents.remove(each for each in earlier if each.kind in ("job", "early"))
    incidents.add(problem, ledger.new_incident("job", problem.key, problem.started), earlier)
    return problem


def endings(ledger: Ledger, status: Status, is_firm: bool) -> list[EndedProblem]:
    """Ends the problems that the state of the subjects no longer bears out, and returns them.

    A change of policy alone ends a problem only if the settings are firm, as `put_in_force` says.
    """
    found = []
    for problem in ledger.incidents.problems:
        if problem.kind == "attempt":
            its = _series_of(status, problem)
            found += [_ending_of_attempt(status, problem, each, is_firm) for each in its]
        else:
            found.append(_ending_of_loss(status, problem) or _ending_of_early(status, problem))
    ended = list({id(each.problem): each for each in found if each}.values())
    for ending in ended:
        if ending.problem.kind == "attempt" and ending.by and not ending.why:
            ending.problem.incidents = []  # it stays, so that its recovery will be told
        else:
            ledger.incidents.remove([ending.problem])
    return ended


def _problems_of(
    status: Status, ledger: Ledger, occasion: Occasion
) -> Iterator[tuple[CheckSummary, Problem, list[Problem]]]:
    """Gives what is wrong with the subjects of a run, each with the open problems that it follows.

    The attempt at fault can be another run's, if this one is older and shows that it has changed.
    """
    check, job = occasion.check, occasion.job
    known = [*ledger.incidents.problems]
    of_job = [it for it in known if job and it.is_of_job((job.job, job.sut)) and it.kind == "job"]
    by_subject = defaultdict(list)
    for each in known:
        if each.kind == "attempt":
            by_subject[each.subject].append(each)
    standing = status.run_of(check).standing
    subjects = dict.fromkeys(it for each in standing for it in status.series_of(each))
    for series in [*subjects, *status.sharing_replies(check)]:
        own = [each for each in by_subject[series.name] if series in _series_of(status, each)]
        shown = status.earlier_in_releases(series)
        for judged in _watched(status, series):
            # The problem of another run that a release still shows stays open beside this one.
            others = [it.check for it in shown if it.run is not judged.run]
            earlier = [it for it in own if not any(_is_of_run(it, each) for each in others)]
            counts = status.has_report(judged) and not status.rules.objection(judged.check)
            if counts and _level(judged.check, judged.findings):
                problem = _problem("attempt", series.id, judged.check, judged.findings, series.name)
                problem.sampled = judged.brief.sampled or judged is not status.current(series)
                is_own = judged.check.run.key == check.run.key
                _give_job(problem, job if is_own else None)
                yield judged.check, problem, earlier + (of_job if is_own else [])
    its = status.standing(check.entry)
    if not subjects and its.state != "replaced" and _level(standing[0], its.findings):
        problem = _problem("run", check.place, standing[0], its.findings)
        earlier = [it for it in known if it.kind in ("run", "job") and _is_of_run(it, check)]
        if job:
            problem.kind, problem.key = "job", _job_problem(job).key
            _give_job(problem, job)
            earlier += [each for each in known if each.is_of_job(problem.job)]
        if not job or _note_start(ledger, job):
            yield standing[0], problem, earlier


def _watched(status: Status, series: Series) -> Iterator[JudgedAttempt]:
    """Gives the attempts whose findings are news.

    They are the current one, any that it may hide, and the earlier ones that a release shows.
    """
    current = status.current(series)
    yield current
    if other := status.beside_current(series):
        yield other
    shown = status.earlier_in_releases(series)
    yield from (each for each in shown if not (other and each.run is other.run))


def _open(
    ledger: Ledger,
    check: CheckSummary,
    problem: Problem,
    incident: str,
    earlier: Sequence[Problem],
    early: Sequence[Problem],
) -> Problem:
    """Opens a problem, or returns the open one that already says it."""
    incidents = ledger.incidents
    still_open = set(map(id, incidents.problems))
    earlier = [each for each in earlier if each.kind != "attempt" or id(each) in still_open]
    same = next((it for it in earlier if it.kind == problem.kind and _is_of_run(it, check)), None)
    if same and _says(same, problem):
        same.key, same.digest = problem.key, problem.digest
        same.findings = same.findings or problem.findings
        same.places = sorted({*same.places, *problem.places})
        return same
    incidents.remove(each for each in earlier if each is same or _replaces(problem, each))
    incidents.add(problem, incident, [*earlier, *early])
    if any(each.told and _checks(problem) <= _checks(each) for each in early):
        problem.awaits_alert = False
    return problem


def _says(known: Problem, new: Problem) -> bool:
    """Says whether an open problem of a run already holds all that a new check of it found."""
    if known.findings is None:  # it was told, but which findings it had is not known
        is_worse = new.audience == "error" and known.audience != "error"
        return not is_worse and known.digest in (None, new.digest)
    return set(new.findings or ()) <= set(known.findings)


def _replaces(new: Problem, earlier: Problem) -> bool:
    """Says whether a new problem takes an earlier one's place. A sample's takes no whole run's."""
    if earlier.kind == "attempt":
        return new.kind == "attempt" and (earlier.sampled or not new.sampled)
    return not (earlier.job_started and new.job_started and new.job_started < earlier.job_started)


def _ended_by(
    ledger: Ledger, status: Status, occasion: Occasion, early: list[Problem], has_problems: bool
) -> Iterator[EndedProblem]:
    """Ends the problems that the check itself has answered: early ones, failures and the job's."""
    check, job, incidents = occasion.check, occasion.job, ledger.incidents
    is_ready = not has_problems and status.standing(check.entry).state == "ready"
    incidents.remove(early)
    for problem in () if has_problems else early:
        yield EndedProblem(problem, "The finished run has no such finding." if is_ready else "")
    if failure := incidents.find("work", check.place):
        incidents.remove([failure])
        yield EndedProblem(failure, f"{run_name(check.journal)} has now been checked.")
    if job and check.attempts and _note_start(ledger, job):
        for problem in [it for it in incidents.problems if it.kind in ("job", "early")]:
            started = problem.job_started or job.started
            if not problem.is_of_job((job.job, job.sut)) or started > job.started:
                continue
            pending = filter(status.is_pending, _losses_of(status, problem))
            if not any(map(status.held_by, pending)):  # a sample makes up for no whole run
                incidents.remove([problem])
                yield EndedProblem(problem, "A later run of the job has been checked.")


def _ending_of_early(status: Status, problem: Problem) -> EndedProblem | None:
    """Ends the problem of a run that never had its final check, once a later attempt is ready."""
    for current in map(status.current, _series_of(status, problem)):
        is_later = problem.started and current.rank > sortable(problem.started)
        if is_later and current.state == "ready":
            return EndedProblem(problem, _LATER_ATTEMPT)
    return None


def _ending_of_attempt(
    status: Status, problem: Problem, series: Series, is_firm: bool
) -> EndedProblem | None:
    """Ends a problem once its subject is ready. A decision that falls short ends its incident."""
    current = status.current(series)
    own = next((it for it in _watched(status, series) if _is_of_run(problem, it.check)), None)
    if own and (_level(own.check, own.findings) or status.rules.objection(own.check)):
        return None
    by_policy = own is not None and _is_cleared_by_policy(status, problem, own)
    if by_policy and not is_firm:
        return None
    if decisions := (own or current).decisions:
        if (own or current).state == "ready":
            return EndedProblem(problem, acceptance(decisions[-1]), decisions[-1].by)
        return EndedProblem(problem, by=decisions[-1].by) if own and problem.incidents else None
    if current.state != "ready":
        return EndedProblem(problem) if problem.sampled else None
    if by_policy:
        return EndedProblem(problem, "It passes under the policy that is now in force.")
    return EndedProblem(problem, "Its run now passes." if own is current else _LATER_ATTEMPT)


def _is_cleared_by_policy(status: Status, problem: Problem, judged: JudgedAttempt) -> bool:
    """Says whether a run has had another policy, and its files were not mended under this one."""
    checks, objection = judged.run.checks, status.rules.objection
    failed_here = any(it.run.content == problem.digest and not objection(it) for it in checks)
    is_mended = failed_here and problem.digest != judged.check.run.content
    return any(map(objection, checks)) and not is_mended


def _ending_of_loss(status: Status, problem: Problem) -> EndedProblem | None:
    """Ends the problem of a lost attempt once it is accepted, checked or followed by others."""
    its = _losses_of(status, problem)
    keys = [each.key for each in its] or [*filter(None, [problem.digest])]
    decisions = [each for key in keys for each in status.decisions.get(key, [])]
    if any(map(status.is_pending, its)) or not (its or decisions):
        return None
    subjects = {series for lost in its for series in status.losses.subjects(lost)}
    is_ready = all(status.current(series).state == "ready" for series in subjects)
    if decisions:
        return EndedProblem(
            problem, acceptance(decisions[-1]) if is_ready else "", decisions[-1].by
        )
    return EndedProblem(problem, _LATER_ATTEMPT if is_ready else "")


def _losses_of(status: Status, problem: Problem) -> list[LostAttempt]:
    """Finds the lost attempts that a problem is about, by their job, place or content."""
    job = None
    if problem.job and problem.job_started:
        job = JobStart(*problem.job, sortable(problem.job_started))
    places = [] if problem.kind == "early" else problem.places
    return [
        lost
        for lost in status.losses.all
        if (job and lost.job == job) or lost.place in places or lost.key == problem.digest
    ]


def _series_of(status: Status, problem: Problem) -> list[Series]:
    """Finds a problem's subject, or all that it can be if its settings were not known."""
    named = status.series.get(problem.subject, []) if problem.subject else []
    if own := [each for each in named if each.id == problem.key]:
        return own
    return [
        it for it in named if any(_is_of_run(problem, each.check) for each in it.tried)
    ] or named


def _alert(
    status: Status,
    check: CheckSummary,
    problems: list[Problem],
    ended: list[Problem],
    occasion: Occasion,
    early: list[Problem],
) -> Alert:
    """Words the alert about one run, with its findings as they count now."""
    report = status.store.reports.load(check.entry).run
    counted = (it for each in status.series_of(check) for it in _watched(status, each))
    waiting = [each for judged in counted if judged.check is check for each in judged.findings]
    whole = {(it.check, it.severity, it.count): it for it in report.findings}
    findings = {
        (it.check, it.message): whole.get((it.check, it.severity, it.count), it)
        for it in waiting or status.standing(check.entry).findings
    }
    report = replace(report, findings=list(findings.values()), decisions=[])
    if check.run.key != occasion.check.run.key:
        links = Links(status.store.files.address(check.entry.attachment_path(PAGE)))
        return run_messages.failed(report, problems, ended, links, None)
    told = {name for each in early if each.told for name, _ in _checks(each)}
    return run_messages.failed(report, problems, ended, occasion.links, occasion.job, told)


def _problem(
    kind: Literal["attempt", "run"],
    key: str,
    check: CheckSummary,
    findings: Sequence[Finding],
    subject: tuple[str, str] | None = None,
) -> Problem:
    return Problem(
        kind=kind,
        key=key,
        name=" on ".join(subject) if subject else run_name(check.journal),
        subject=subject,
        level=_level(check, findings) or "warning",
        findings=_listed(findings) + ([f"{check.crashed} crashed 1"] if check.crashed else []),
        started=_time(check.started),
        digest=check.run.content,
        places=[check.place],
    )


def _job_problem(job: JobRun) -> Problem:
    name = f"job {job.job} for {job.sut}" if job.sut else f"job {job.job}"
    problem = Problem(
        kind="job", key=name, name=name, findings=[], started=job.started.astimezone(UTC)
    )
    _give_job(problem, job)
    return problem


def _give_job(problem: Problem, job: JobRun | None) -> None:
    if job:
        problem.job, problem.job_started = (job.job, job.sut), job.started.astimezone(UTC)


def _note_start(ledger: Ledger, job: JobRun) -> bool:
    """Notes the start of a job's command, and says whether it is the latest."""
    key, started = _job_problem(job).key, job.started.astimezone(UTC)
    known = ledger.incidents.latest.get(key, started)
    if started < known <= datetime.now(UTC):  # a start that is dated ahead silences nothing
        return False
    ledger.incidents.latest[key] = started
    return True


def _is_of_run(problem: Problem, check: CheckSummary) -> bool:
    if problem.digest and problem.digest == check.run.content:
        return True
    is_here = check.place in problem.places
    if problem.started and check.started:
        return problem.started == _time(check.started) and (is_here or problem.kind == "attempt")
    return is_here


def _level(check: CheckSummary, findings: Iterable[Finding]) -> Level | None:
    if check.crashed:
        return "failure"
    severities = {each.severity for each in findings}
    return "error" if "error" in severities else "warning" if "warning" in severities else None


def _listed(findings: Iterable[Finding]) -> list[str]:
    return sorted(f"{it.check} {it.severity} {it.count}" for it in run_messages.causes(findings))


def _checks(problem: Problem) -> set[tuple[str, ...]]:
    """Gives a problem's findings without their counts, which grow while a run does."""
    return {tuple(each.split()[:2]) for each in problem.findings or ()}


def _time(started: str | None) -> datetime | None:
    return datetime.fromisoformat(started).astimezone(UTC) if started else None
