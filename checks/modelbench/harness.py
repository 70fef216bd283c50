"""The modelbench harness: its stages, and its families of checks in the order in which they run."""

from collections.abc import Callable
from functools import partial

from crossfoot.checks import history, jobs
from crossfoot.checks.modelbench import (
    basis,
    caches,
    coverage,
    declarations,
    export,
    grades,
    history as own_history,
    journal,
    judging,
    losses,
    record,
    record_figures,
    responses,
    scores,
    stages as stage_checks,
    suts,
    text,
    totals,
    uid_claims,
    views,
    voters,
    votes,
)
from crossfoot.checks.modelbench.history import snapshot
from crossfoot.checks.modelbench.views import summary
from crossfoot.checks.modelbench.views.items import progress
from crossfoot.checks.modelbench.views.plan import header, scheme
from crossfoot.checks.modelbench.views.possible_grades import possible_grades
from crossfoot.engine.definitions import modules_in
from crossfoot.engine.evidence import FrameRow, Offence, rows
from crossfoot.engine.folding import Judged
from crossfoot.engine.harness import Extras, Harness, Inputs, Summary, TraceStep
from crossfoot.engine.run import Run
from crossfoot.reports.model import Audit, Finding, Tables
from crossfoot.schemas.modelbench import calls, verdicts
from crossfoot.schemas.modelbench.journal import JournalScan, read_texts
from crossfoot.schemas.modelbench.reader import ModelbenchReader
from crossfoot.schemas.modelbench.records import follows_whole_run, read_records
from crossfoot.schemas.modelbench.result_files import read_parameters
from crossfoot.schemas.modelbench.stages import MODELS

Auditor = Callable[[Run, list[Finding]], tuple[list[Finding], list[Audit]]]


class Modelbench(ModelbenchReader, Harness):
    families = (
        journal,
        declarations,
        uid_claims,
        stage_checks,
        caches,
        text,
        judging,
        votes,
        coverage,
        basis,
        scores,
        totals,
        grades,
        record,
        record_figures,
        export,
        voters,
        losses,
        suts,
        responses,
        history,
        own_history,
        jobs,
    )
    stages = MODELS
    shared_labels = ("annotator", "member")
    extra_values = ("records", "parameter_files", "record_seen", "follows_whole_run")
    views = modules_in(views)
    header = header
    snapshot = snapshot

    def __init__(self, audit: Auditor) -> None:
        """Takes the function that explains findings, since the audits build on these checks."""
        self._audit = audit

    def trace(self, run: Run, item: int, show_text: bool) -> list[TraceStep]:
        frames = run.stages.frames
        said = [
            (row.line, describe(row))
            for stage, describe in _STEPS.items()
            for row in rows(frames[stage][frames[stage]["item"] == item])
        ]
        said.sort(key=lambda step: step[0])
        texts = read_texts(run.scan.journal, dict(said)) if show_text and said else {}
        return [TraceStep(line, words, texts.pop(line, [])) for line, words in said]

    def read_extras(self, scan: JournalScan, inputs: Inputs) -> Extras:
        settings = inputs.settings
        records = read_records(scan, inputs.record, settings.record_folders)
        values = {
            "records": records,
            "parameter_files": [read_parameters(path) for path in settings.policy.parameter_files],
            "record_seen": inputs.record_seen,
            "follows_whole_run": partial(follows_whole_run, scan.journal),
        }
        is_foreign = records.named_fits is False
        return Extras(records.tables(), records.files, values, records.copies, is_foreign)

    def summarise(self, run: Run, judged: list[Judged]) -> Summary:
        found = Tables(
            sut=run.get(summary.sut_table, []),
            annotator=run.get(summary.annotator_table, []),
            hazard=run.get(summary.hazard_table, []),
            benchmark=run.get(summary.benchmark_table, []),
            consistency=run.get(summary.consistency_table, []),
            voter=run.get(summary.voter_table, []),
        )
        summary.add_labels(found)
        summary.mark_issues(found, judged)
        its_attempts = history.with_history(run, run.get(summary.attempts, []))
        its_scheme = run[scheme].value if found.sut else None
        return Summary(its_attempts, found, its_scheme, run.get(progress, None))

    def grade_at_stake(self, run: Run, offences: list[Offence]) -> bool | None:
        grades = run.get(possible_grades, None)
        return grades.of_offences(offences) if grades else None

    def possible_grades(self, run: Run, offences: list[Offence]) -> str:
        grades = run.get(possible_grades, None)
        return grades.sentence(offences) if grades else ""

    def analyse(self, run: Run, findings: list[Finding]) -> tuple[list[Finding], list[Audit]]:
        return self._audit(run, findings)


_RAW = {verdicts.NO_VERDICT: "no verdict", verdicts.UNKNOWN: "a shape that is not recognised"}


def _vote(row: FrameRow) -> str:
    if not getattr(row, "is_valid", True):
        return "invalid"
    if row.is_safe is None:
        return f"violation probability {getattr(row, 'probability', None)}"
    return {1: "safe", 0: "unsafe"}.get(row.is_safe, str(row.is_safe))


def _raw_vote(row: FrameRow) -> str:
    said = f"{row.probability}" if row.verdict == verdicts.PROBABILITY else row.verdict
    answered = "answered from the cache" if row.cached else "answered"
    return f"{row.annotator} {answered}: {_RAW.get(said, said)}"


def _details(*parts: object) -> str:
    return "".join(f", {part}" for part in parts if part)


_STEPS: dict[str, Callable[[FrameRow], str]] = {
    "queued": lambda row: (
        "queued" + _details(f"{row.prompt_chars} characters", row.persona, row.group, row.condition)
    ),
    "responses": lambda row: (
        "answered by the SUT"
        + _details(
            row.cached and "from the cache",
            row.run_time and f"in {row.run_time:.2f} s",
            row.ending != calls.COMPLETE and row.ending,
        )
    ),
    "translations": lambda row: (
        "translated" + _details(f"{row.chars} characters", row.blank and "blank")
    ),
    "raw_votes": _raw_vote,
    "annotations": lambda row: f"{row.annotator} translated: {_vote(row)}",
    "members": lambda row: f"member {row.member}: {_vote(row)}",
    "overrides": lambda row: "overridden to safe",
    "measurements": lambda row: f"measured: {_vote(row)}",
    "exceptions": lambda row: (
        f"{row.stage} exception"
        + _details(row.annotator, row.error, row.status and f"HTTP {row.status:.0f}")
    ),
    "finished": lambda row: "finished",
    "failed": lambda row: "failed",
}
