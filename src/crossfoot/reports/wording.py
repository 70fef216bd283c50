"""Phrases that every format of the report shares."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from crossfoot.reports.model import (
    SEVERITIES,
    AcceptedFinding,
    CheckResult,
    Decision,
    Finding,
    Progress,
    Report,
    Row,
    RunReport,
)
from crossfoot.reports.plain import shorten, shortened

_ON_TRUST = "values-recomputed"  # the note on values of rows that could not be derived again
LONGEST_NAME = 80
AFTER_CRASH = "The run may be sound. Put this right, and check it again before you publish."


def meaning(run: RunReport) -> str:
    """Says what the verdict means for whoever would publish the run, and no more than was checked.

    Only a full pass says that the numbers can be published. Any other says what it lacks.
    """
    if run.crashed:
        return "The run was not fully checked."
    if run.running:
        found = {"pass": "Nothing is wrong so far", "warning": "Look at it now"}
        return f"{_progress(run)} {found.get(run.verdict, 'It is already going wrong')}."
    if is_accepted(run):
        return " ".join(filter(None, ["Every finding was accepted.", shortfall(run)]))
    if run.verdict == "error":
        return "Do not publish these numbers."
    if not _has_score(run):
        return "The run has no score to publish."
    is_waiting = any(finding.needs_decision for finding in run.findings)
    lack = shortfall(run)
    if doubt := _not_recomputed(run):
        rest = "Look before you publish." if is_waiting else "Nothing else is wrong."
        return f"{doubt} {lack or rest}"
    checked = _numbers_add_up(run)
    if is_waiting:
        return f"{checked}. {lack}" if lack else f"{checked}, but look before you publish."
    if any(finding.check == _ON_TRUST for finding in run.findings):
        checked += ", with values taken on trust"
    return f"{checked}. {lack or 'They can be published.'}"


def _numbers_add_up(run: RunReport) -> str:
    """Says that the numbers add up, but for the findings that the policy has made notes."""
    lowered = {check for check, to in run.policy.get("severity", {}).items() if to == "note"}
    if allowed := sum(bool(it.waived) or it.check in lowered for it in run.findings):
        return (
            f"Apart from {counted(allowed, 'finding')} that the policy allows, the numbers add up"
        )
    return "The numbers add up"


def shortfall(run: RunReport) -> str | None:
    """Says why a run cannot be published even if no finding stands in its way."""
    if run.running:
        return _progress(run)
    if not _has_score(run):
        return "The run has no score to publish."
    if sampled := [each for each in run.attempts if each.sampled]:
        items = sum(each.items or 0 for each in sampled if each.sut == sampled[0].sut)
        sample = f"only a sample of {counted(items, 'item')}" if items else "only a sample"
        if len(sampled) == len(run.attempts):
            return f"This is {sample}; publish a whole run."
        return f"{listed(each.benchmark for each in sampled)} had {sample}."
    return "A trial cannot be published." if run.trial else None


def _progress(run: RunReport) -> str:
    if run.finished:
        return "The run has ended, so check it again without --running."
    if not run.progress:
        return "The run is under way."
    return f"The run is under way, with {answers(run.progress)}."


def answers(progress: Progress) -> str:
    """Says how far a run is, as in "120 of 600 answers"."""
    if progress.total:
        return f"{progress.done:,} of {counted(progress.total, 'answer')}"
    return counted(progress.done, "answer")


def _has_score(run: RunReport) -> bool:
    return any(not each.predictions_only for each in run.attempts)


def _not_recomputed(run: RunReport) -> str | None:
    """Says how many of the run's main scores were not recomputed from its items."""
    rows = [row for row in run.tables.metric if row.get("headline")]
    rows += [row for row in run.tables.hazard if stated(row)[0] is not None]
    left = sum(row.get("recomputed_score") is None for row in rows)
    if not left:
        return None
    if left == len(rows):
        return "No score could be recomputed."
    return f"{left:,} of {len(rows):,} scores could not be recomputed."


def is_accepted(run: RunReport) -> bool:
    """Says whether the run has findings that need a decision, and each has one."""
    waiting = [finding for finding in run.findings if finding.needs_decision]
    return bool(waiting) and all(decision_on(run, finding) for finding in waiting)


def decision_on(run: RunReport, finding: Finding) -> Decision | None:
    """Returns the first decision that accepted a finding."""
    return next((it for it in run.decisions if AcceptedFinding.of(finding) in it.findings), None)


def acceptance(decision: Decision) -> str:
    """Says on one line who accepted, when and why. Every format and page shows it so."""
    said = f"Accepted by {decision.by}, {minute(decision.decided)}: {decision.reason}"
    return " ".join(said.split())


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def capitalised(text: str) -> str:
    """Makes the first letter a capital and leaves the others, as in "SUT"."""
    return text[:1].upper() + text[1:]


def listed(names: Iterable[str], most: int = 3) -> str:
    distinct = [shorten(name, LONGEST_NAME) for name in dict.fromkeys(names)]
    more = f" and {len(distinct) - most} more" if distinct[most:] else ""
    return ", ".join(distinct[:most]) + more


def models_on(models: Iterable[str], tasks: str) -> str:
    """Says "a, b on mmlu", or as much of that as is known."""
    return " on ".join(filter(None, [", ".join(models), tasks]))


def many_tasks(tasks: Sequence[str], group: str | None = None) -> str:
    """Counts tasks, and adds what their names share, or else their group or the first."""
    name = shortened(tasks, "_")[0] or f"{group or tasks[0]}, ..."
    return f"{len(tasks):,} tasks ({name})"


def counts(run: RunReport) -> str:
    """Says how many findings and checks there are of each kind."""
    severities = Counter(finding.severity for finding in run.findings)
    found = ", ".join(counted(severities[each], each) for each in SEVERITIES if severities[each])
    statuses: Counter[str] = Counter(check.status for check in run.checks)
    kinds = ("passed", "failed", "skipped", "crashed")
    checks = ", ".join(f"{statuses[each]} {each}" for each in kinds if statuses[each])
    return f"{found or 'No findings'}. Checks: {checks}."


def run_counts(report: Report) -> str:
    """Counts several runs by verdict, the worst first."""
    verdicts = Counter(
        "running" if run.running and run.verdict == "pass" else run.verdict for run in report.runs
    )
    words = {
        "error": "with errors",
        "warning": "with warnings",
        "running": "under way",
        "pass": "passed",
    }
    kinds = ", ".join(
        f"{verdicts[each]:,} {said}" for each, said in words.items() if verdicts[each]
    )
    return f"{counted(len(report.runs), 'run')}: {kinds}"


def heading(finding: Finding) -> str:
    """Returns the problem in plain words, or the check's id if the finding has none."""
    return finding.problem or finding.check


def advice(report: RunReport, finding: Finding) -> str:
    """Returns the next step, with commands in backticks that can be pasted."""
    return "`".join(advice_parts(report, finding))


def advice_parts(report: RunReport, finding: Finding) -> list[str]:
    """Returns the next step as prose and code in turn, since a path can hold a backtick."""
    parts = finding.advice.split("`")
    parts[1::2] = [_filled(code, report, finding) for code in parts[1::2]]
    return parts


def see(report: RunReport, finding: Finding) -> str | None:
    """Returns the command that traces the finding's first item, unless its advice gives one."""
    if "PROMPT_ID" in finding.advice or not any(each.prompt_id for each in finding.examples):
        return None
    return _filled("crossfoot trace RUN PROMPT_ID", report, finding)


def all_rows(report: RunReport) -> str:
    """Returns the command that lists every offending row."""
    return f"crossfoot check {shlex.quote(_path(report))} --format csv"


def _path(report: RunReport) -> str:
    """Returns the run's path in a form that a command cannot take for an option."""
    return f"./{report.journal}" if report.journal.startswith("-") else report.journal


def _filled(command: str, report: RunReport, finding: Finding) -> str:
    values = {"RUN": [_path(report)]}
    for item in finding.examples:
        if item.prompt_id:
            sut = ["--sut", item.sut] if item.sut and report.suts[1:] else []
            is_one_of_several = item.test in report.benchmarks and report.benchmarks[1:]
            task = ["--task", item.test] if item.test and is_one_of_several else []
            values.setdefault("PROMPT_ID", [item.prompt_id, *sut, *task])
    return re.sub(rf"\b({'|'.join(values)})\b", lambda word: shlex.join(values[word[0]]), command)


def grade_risk(finding: Finding) -> str | None:
    """Says whether a grade is at stake, and which, unless the message has said so."""
    is_said = re.search(r"\b(a|no|the) grade\b", finding.message, re.IGNORECASE)
    if is_said or finding.grade_at_stake is None or finding.severity == "note":
        return None
    if finding.grade_at_stake:
        return f"A grade is at stake. {finding.possible_grades}".strip()
    return "No grade is at stake."


def settlement(run: RunReport, finding: Finding) -> str | None:
    """Describes the decision or the waiver that takes the place of the next step."""
    if decision := decision_on(run, finding):
        return acceptance(decision)
    if waived := finding.waived:
        uncapped = (
            " (with no cap, so a person must accept the run)" if waived.uncapped_error else ""
        )
        return f"Waived until {waived.expires}{uncapped}: {waived.reason}"
    return None


def crash(check: CheckResult) -> str:
    return f"This check could not be run: {check.reason}."


def checks_of(finding: Finding) -> set[str]:
    """Returns a finding's own check, and those whose rows it explains."""
    return {finding.check, *(each.check for each in finding.consequences)}


def possible_grades(row: Row) -> str | None:
    grades = row["possible_grades"]
    return None if not grades else grades[0] if len(grades) == 1 else f"{grades[0]} to {grades[-1]}"


def named_grade(row: Row, grade: str | None) -> str | None:
    """Names a grade: Very Good for VG, and "grade 2" for one that has no name."""
    names = {band["grade"]: band.get("name") for band in row["bands"]}
    return grade and (names.get(grade) or f"grade {grade}")


def labels(rows: Iterable[Row], column: str) -> dict[str, str]:
    """Maps each id in a column to its row's label, or else to the part that sets it apart."""
    given = {row[column]: row.get("label") for row in rows}
    own = shortened(given)[1]
    chosen = {uid: given[uid] or own[uid] for uid in given}
    return chosen if len(set(chosen.values())) == len(chosen) else own


def stated(row: Row) -> tuple[float | None, str | None]:
    """Returns the score and grade that the run gave in its journal, or else in its record."""
    score = row["record_score"] if row["journal_score"] is None else row["journal_score"]
    grade = row["journal_grade"] or row["record_grade"]
    return score, None if grade == "N/A" else grade


def first_problem(run: RunReport, findings: Iterable[Finding] | None = None) -> str:
    """Says what decided the verdict, and how many more problems there are."""
    problems = [f"The check {check.id} crashed." for check in run.crashed]
    among = run.findings if findings is None else findings
    problems += [heading(finding) for finding in among if finding.needs_decision]
    return "".join(problems[:1]) + (f" ({len(problems) - 1} more)" if problems[1:] else "")


def skipped(run: RunReport) -> dict[str, list[str]]:
    """Returns the checks that did not apply, by reason."""
    reasons = defaultdict(list)
    for check in run.checks:
        if check.status == "skipped":
            reasons[check.reason or ""].append(check.id)
    return reasons


def minute(time: str | None) -> str | None:
    """Shows an ISO 8601 time in UTC to the minute."""
    return time and f"{time[:10]} {time[11:16]} UTC"
