"""Makes the report from what the checks found, and words each finding."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from itertools import product

from msgspec.structs import replace

from crossfoot.engine.evidence import Evidence, Offence
from crossfoot.engine.folding import Judged, fold, is_capped
from crossfoot.engine.harness import Header
from crossfoot.engine.run import Examination, Run
from crossfoot.policy import Waiver
from crossfoot.redaction import redact
from crossfoot.reports.model import (
    SEVERITIES,
    Attempt,
    Audit,
    CheckResult,
    Consequence,
    Example,
    Finding,
    RunReport,
    Verdict,
    Waived,
    worst,
)

version = cache(metadata.version)


def judge(run: Run) -> list[Judged]:
    """Judges every offence of the checks that have run, and folds it under its cause."""
    return fold(run, run.inputs.now.date())


def result(examination: Examination) -> CheckResult:
    offences = examination.evidence.offences
    return CheckResult(
        id=examination.check.id,
        status=examination.status,
        examined=examination.evidence.examined,
        reason=examination.reason,
        family=examination.check.family,
        offending=len(offences),
        offending_by_test=dict(Counter(each.test for each in offences if each.test)),
    )


def report(run: Run) -> RunReport:
    """Runs any checks that have not run, and makes the report. A crashed check is an error."""
    checks = [result(run.examine(check)) for check in run.catalogue.checks.values()]
    crashed = any(check.status == "crashed" for check in checks)
    judged = judge(run)
    groups = _group(judged)
    findings = [_finding(rows, run) for rows in groups]

    def verdict_on(positions: Iterable[int]) -> Verdict:
        return "error" if crashed else worst(findings[at].severity for at in positions)

    verdict = verdict_on(range(len(findings)))
    audits: list[Audit] = []
    if verdict != "pass" and not run.inputs.running:
        findings, audits = run.harness.analyse(run, findings)
    summary = run.harness.summarise(run, judged)
    header, attempts = run.header, summary.attempts
    if verdict == "error" and not attempts:
        header, attempts = _intended(run, crashed)
    concerning = zip(attempts, _findings_of(attempts, groups), strict=True)
    started = None if header.started is None else datetime.fromtimestamp(header.started, UTC)
    files = [replace(each, path=redact(each.path)) for each in run.files]
    return RunReport(
        journal=redact(run.scan.journal),
        verdict=verdict,
        findings=findings,
        checks=checks,
        tables=summary.tables,
        run_id=header.run_id,
        started=started.isoformat() if started else None,
        finished=header.finished,
        benchmarks=list(header.benchmarks),
        suts=list(header.suts),
        scheme=summary.scheme,
        records=list(dict.fromkeys(each.path for each in files if each.role == "record")),
        harness=run.scan.harness,
        crossfoot_version=version("crossfoot"),
        policy=run.policy.model_dump(mode="json"),
        files=files,
        audits=audits,
        running=run.inputs.running,
        progress=summary.progress,
        trial=run.is_trial,
        attempts=[replace(it, verdict=verdict_on(its), findings=its) for it, its in concerning],
    )


def _intended(run: Run, crashed: bool) -> tuple[Header, list[Attempt]]:
    """Says what a failed run with no attempts set out to do, so that no earlier pass stands.

    If its files do not tell, it is what its job ran before.
    """
    header, job = run.header, run.inputs.job
    subjects = list(product(header.suts, header.benchmarks)) if crashed else []
    if job and not subjects:
        subjects = job.subjects
        suts = [sut for sut, _ in subjects] or ([job.sut] if job.sut else [])
        header = header._replace(
            started=header.started or job.started.timestamp(),
            suts=header.suts or list(dict.fromkeys(suts)),
            benchmarks=header.benchmarks or list(dict.fromkeys(each for _, each in subjects)),
        )
    return header, [Attempt(sut=sut, benchmark=benchmark) for sut, benchmark in subjects]


def _findings_of(attempts: list[Attempt], groups: list[list[Judged]]) -> list[list[int]]:
    """Lists the positions of the findings that concern each attempt.

    A finding concerns an attempt unless all its rows name another attempt's model or task.
    """
    suts = {each.sut for each in attempts}
    parts = {part for each in attempts for part in (each.benchmark, *each.parts)}
    places = [
        {(row.offence.sut, row.offence.test or row.offence.hazard) for row in rows}
        for rows in groups
    ]

    def concerns(attempt: Attempt, sut: str | None, part: str | None) -> bool:
        is_own_part = part == attempt.benchmark or part in attempt.parts or part not in parts
        return is_own_part and (sut == attempt.sut or sut not in suts)

    return [
        [at for at, its in enumerate(places) if any(concerns(each, *place) for place in its)]
        for each in attempts
    ]


MAX_EXAMPLES = 10
_MAX_PROBLEMS = 4
_MAX_NAMED = 5  # tasks in one sentence; the tests of one benchmark are only counted
_BEYOND_CAP = " That is more than its waiver allows."


def _group(judged: list[Judged]) -> list[list[Judged]]:
    """Groups the rows into findings, the most severe first.

    There is one for each check that has causes of its own, and one more for each waiver used.
    """
    groups: dict[tuple[str, Waiver | None], list[Judged]] = defaultdict(list)
    for row in judged:
        root = row.root
        groups[root.check.id, root.waiver if root.waived else None].append(row)
    return sorted(groups.values(), key=lambda rows: SEVERITIES.index(rows[0].root.severity))


def _finding(rows: list[Judged], run: Run) -> Finding:
    first, examinations = rows[0].root, run.examinations
    by_check: dict[str, list[Offence]] = defaultdict(list)
    for row in rows:
        by_check[row.check.id].append(row.offence)
    own = by_check.pop(first.check.id)
    evidence = examinations[first.check.id].evidence
    message = _message(own, evidence, run)
    waived = None
    if first.waiver and first.waived:
        uncapped = any(_hides_error_uncapped(row, run) for row in rows)
        waived = Waived(first.waiver.reason, first.waiver.expires.isoformat(), uncapped)
    elif lapsed := next((row.waiver for row in rows if row.waiver and not row.cause), None):
        is_expired = lapsed.expires < run.inputs.now.date()
        message += f" Its waiver expired on {lapsed.expires}." if is_expired else _BEYOND_CAP
    offences = [row.offence for row in rows]
    at_stake = None if first.check.severity == "note" else run.harness.grade_at_stake(run, offences)
    return Finding(
        check=first.check.id,
        severity=first.severity,
        problem=evidence.problem or first.check.problem,
        message=message,
        count=len(own),
        examples=_examples(own),
        consequences=[
            Consequence(
                check, _message(its, examinations[check].evidence, run), len(its), _examples(its)
            )
            for check, its in by_check.items()
        ],
        grade_at_stake=at_stake,
        possible_grades=run.harness.possible_grades(run, offences) if at_stake else "",
        advice=evidence.advice or first.check.advice,
        waived=waived,
        held=evidence.held and not waived and first.check.id not in run.policy.severity,
    )


def _hides_error_uncapped(row: Judged, run: Run) -> bool:
    waiver = row.waiver if row.waived else row.root.waiver
    is_error = run.policy.severity.get(row.check.id, row.check.severity) == "error"
    return is_error and waiver is not None and not is_capped(waiver)


def _message(offences: list[Offence], evidence: Evidence, run: Run) -> str:
    problems = Counter(offence.problem for offence in offences)
    if evidence.unit is None:
        sentences = list(problems)[:_MAX_PROBLEMS]
        if len(problems) > _MAX_PROBLEMS:
            sentences.append(f"There are {len(problems) - _MAX_PROBLEMS:,} more like these.")
    else:
        total = max(evidence.examined, len(offences))
        amount = f"{len(offences):,} of {total:,} {evidence.unit}"
        sentences = [
            f"{amount}: {_listed(problems)}.",
            _spread(offences, run),
            _first(offences, run),
        ]
    return " ".join(filter(None, [*sentences, evidence.remark]))


def _listed(problems: Counter[str]) -> str:
    if len(problems) == 1:
        return next(iter(problems))
    listed = [f"{problem} ({count:,})" for problem, count in problems.most_common(_MAX_PROBLEMS)]
    more = len(problems) - len(listed)
    return "; ".join([*listed, f"{more:,} more kinds"] if more else listed)


def _spread(offences: list[Offence], run: Run) -> str:
    """Says which tests or tasks the rows are in, unless the first row's place says it all."""
    tests = list(dict.fromkeys(offence.test or offence.hazard or "" for offence in offences))
    if "" in tests or len(offences) == 1:
        return ""
    if len(tests) == 1:
        return f"All are in {tests[0]}."
    if len(tests) <= _MAX_NAMED and set(tests) <= set(run.header.benchmarks):
        return f"They are in {', '.join(tests[:-1])} and {tests[-1]}."
    return f"They are in {len(tests):,} {run.harness.words.task}s."


def _first(offences: list[Offence], run: Run) -> str:
    first = offences[0]
    part = (first.test or first.hazard) if first.prompt_id else (first.hazard or first.test)
    is_told = len(offences) > 1 and len({each.test or each.hazard for each in offences}) == 1
    item = f"item {first.prompt_id}" if (first.prompt_id or "").isdigit() else first.prompt_id
    name = " in ".join(filter(None, [item, None if is_told else part]))
    line = f"line {first.line:,}" if first.line and first.line > 0 else None
    line = " of ".join(filter(None, [line, first.file]))
    sut = first.sut if run.header.suts[1:] else None
    place = ", ".join(filter(None, [sut, first.annotator, line]))
    where = f"{name} ({place})" if name and place else name or place
    said = ", ".join(filter(None, [where, first.detail]))
    return f"{'First' if len(offences) > 1 else 'Where'}: {said}." if said else ""


def _examples(offences: Iterable[Offence]) -> list[Example]:
    """Picks a finding's examples: the first row of each problem, and then the next rows."""
    seen: Counter[str] = Counter()
    ranked = []
    for offence in offences:
        if seen[offence.problem] < MAX_EXAMPLES:
            ranked.append((seen[offence.problem] > 0, offence))
            seen[offence.problem] += 1
    ranked.sort(key=lambda pair: pair[0])
    return [example(offence) for _, offence in ranked[:MAX_EXAMPLES]]


def example(offence: Offence) -> Example:
    return Example(
        sut=offence.sut,
        test=offence.test,
        prompt_id=offence.prompt_id,
        line=offence.line if offence.line and offence.line > 0 else None,
        hazard=offence.hazard,
        annotator=offence.annotator,
        detail=offence.detail or offence.problem,
        file=offence.file,
    )
