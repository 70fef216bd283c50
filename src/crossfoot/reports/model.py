"""The report: one record that feeds every format, every alert and the store.

It holds ids, counts and line numbers, and never prompt or response text. Ids come from the
journal, so whatever shows one must escape it.
"""

import hashlib
from collections.abc import Iterable
from typing import Any, Literal

import msgspec

from crossfoot.redaction import redact

FORMAT_VERSION = 1

Severity = Literal["error", "warning", "note"]
Verdict = Literal["pass", "warning", "error"]
Status = Literal["passed", "failed", "skipped", "crashed"]
Row = dict[str, Any]
# "model" and "variant" tell subjects apart. "variant" and "protocol" must be equal down a column.
# "own" may differ between models, and "incidental" is never a finding.
SettingKind = Literal["model", "variant", "protocol", "own", "incidental"]
# It picks the history check that reports a change. Repeats of a run differ in their "seed".
SettingTopic = Literal["prompts", "judges", "options", "references", "seed"]

SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


class Example(msgspec.Struct, frozen=True):
    """Where one offending row is."""

    sut: str | None = None
    test: str | None = None
    prompt_id: str | None = None
    line: int | None = None
    hazard: str | None = None
    annotator: str | None = None
    detail: str | None = None
    file: str | None = None  # the name of the file that `line` is in, if it is not the journal


class Consequence(msgspec.Struct, frozen=True):
    """Rows of another check that a finding explains."""

    check: str
    message: str
    count: int
    examples: list[Example] = []


class Waived(msgspec.Struct, frozen=True):
    reason: str
    expires: str
    uncapped_error: bool = False  # it hid an error and has no cap, so a person must look


class Finding(msgspec.Struct, frozen=True):
    """One cause. A waived finding is a note that says why."""

    check: str
    severity: Severity
    message: str
    count: int
    examples: list[Example] = []
    consequences: list[Consequence] = []
    grade_at_stake: bool | None = None  # None where the question does not arise
    advice: str = ""
    analysis: str | None = None  # the conclusion of a statistical audit
    waived: Waived | None = None
    problem: str = ""  # its heading, in plain words
    possible_grades: str = ""  # a sentence on which grades are at stake, if any are
    held: bool = False  # a note that changes no verdict, and still has to be accepted

    @property
    def needs_decision(self) -> bool:
        """Says whether a person must accept it before the score can go out."""
        if self.waived:
            return self.waived.uncapped_error
        return self.severity != "note" or self.held


class CheckResult(msgspec.Struct, frozen=True):
    id: str
    status: Status
    examined: int
    reason: str | None = None
    family: str = ""
    offending: int = 0
    offending_by_test: dict[str, int] = {}


class Tables(msgspec.Struct, frozen=True):
    """The columns of each table are listed in docs/reports.md."""

    sut: list[Row] = []
    annotator: list[Row] = []
    hazard: list[Row] = []
    benchmark: list[Row] = []
    consistency: list[Row] = []
    voter: list[Row] = []
    metric: list[Row] = []
    answer: list[Row] = []


class Audit(msgspec.Struct, frozen=True):
    """The result of one statistical audit."""

    name: str
    conclusions: list[str]
    tables: dict[str, list[Row]] = {}


class CheckedFile(msgspec.Struct, frozen=True):
    role: Literal["journal", "record", "annotations", "results", "samples", "log"]
    path: str
    sha256: str  # of the bytes that were read


class Setting(msgspec.Struct, frozen=True):
    """One setting of an attempt, under its harness's own name. One that is not set is left out."""

    name: str
    value: str | int | float | bool  # free text, and whatever may be secret, is "#" and a hash
    kind: SettingKind
    topic: SettingTopic = "options"


class MetricValue(msgspec.Struct, frozen=True):
    """A score that a run states for a task, or for a group that holds the task."""

    benchmark: str
    metric: str
    score: float
    stderr: float | None = None
    weights: Literal["items", "tasks"] | None = None  # what a group's score is the mean over
    doubt: str | None = None  # why a table can use it only after a decision


class Attempt(msgspec.Struct, frozen=True, kw_only=True):
    """One run's try at a subject, which is one model on one benchmark or task."""

    sut: str
    benchmark: str
    verdict: Verdict = "pass"
    findings: list[int] = []  # the positions of the run's findings that concern it
    sampled: bool = False  # a limit left out some of the benchmark's items
    score: float | None = None  # as the run states it
    grade: str | None = None
    metric: str | None = None  # what the score is, if the benchmark has several
    items: int | None = None  # that were scored
    lower: float | None = None  # the ends of the score's 95% interval
    upper: float | None = None
    parts: list[str] = []  # its tests and hazards
    setup: dict[str, str] = {}  # hashes of what must be alike for scores to compare
    settings: list[Setting] = []
    predictions_only: bool = False  # it was asked for replies and no score
    metrics: list[MetricValue] = []  # the task's own and then its groups', each headline first
    replies: str | None = None  # a digest of them all, if no other model could give them by chance
    compared_with: str | None = None  # the digest of the earlier run that its history checks used
    peers: str | None = None  # a digest of the earlier runs that were searched for its answers
    scored_at: float | None = None  # when it was last scored or edited, in seconds since 1970


class AcceptedFinding(msgspec.Struct, frozen=True):
    """What makes a finding the same one when the same bytes are checked again."""

    check: str
    severity: Severity
    count: int

    @classmethod
    def of(cls, finding: Finding) -> "AcceptedFinding":
        return cls(finding.check, finding.severity, finding.count)


class Decision(msgspec.Struct, frozen=True, kw_only=True):
    """A person's acceptance of some findings, for the files with this digest only."""

    by: str
    reason: str
    decided: str  # ISO 8601, UTC
    digest: str
    findings: list[AcceptedFinding]


class Progress(msgspec.Struct, frozen=True):
    """How many answers a run has logged, and how many it will if that is known yet."""

    done: int
    total: int | None = None


class RunOutline(msgspec.Struct, frozen=True, kw_only=True):
    """A run's report without its bulk, which is all that sign-off reads."""

    journal: str
    verdict: Verdict
    findings: list[Finding]
    checks: list[CheckResult]
    run_id: str | None = None
    started: str | None = None  # ISO 8601, UTC
    finished: bool = False
    benchmarks: list[str] = []
    suts: list[str] = []
    harness: str = "modelbench"  # Crossfoot 0.1.0 read no other, and stored none of what follows
    crossfoot_version: str | None = None
    files: list[CheckedFile] = []
    attempts: list[Attempt] = []

    @property
    def digest(self) -> str | None:
        """Returns a digest of the run's files, which its copies share, or None if none was read."""
        named = sorted({f"{each.role} {each.sha256}" for each in self.files})
        return hashlib.sha256("\n".join(named).encode()).hexdigest() if named else None

    @property
    def crashed(self) -> list[CheckResult]:
        """Lists the checks that raised. A run with any is not fully checked, and is an error."""
        return [check for check in self.checks if check.status == "crashed"]


class RunReport(RunOutline, frozen=True, kw_only=True):
    tables: Tables
    scheme: str | None = None
    records: list[str] = []
    audits: list[Audit] = []
    policy: dict[str, Any] = {}
    running: bool = False  # only what it had written so far was judged
    progress: Progress | None = None  # of a run that is under way
    trial: bool = False  # checked with policy overrides or another run's record
    decisions: list[Decision] = []  # on these bytes, from the store


class Report(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    runs: list[RunReport]

    @property
    def verdict(self) -> Verdict:
        return worst(run.verdict for run in self.runs)

    def to_json(self) -> str:
        return msgspec.json.format(msgspec.json.encode(self)).decode()


def unchecked(journal: str, reason: str) -> RunReport:
    """Makes the report of a run that Crossfoot failed to read, so that it is not passed over."""
    failure = CheckResult("journal-readable", "crashed", 0, redact(reason), "journal")
    return RunReport(
        journal=redact(journal), verdict="error", findings=[], checks=[failure], tables=Tables()
    )


def worst(levels: Iterable[Severity | Verdict]) -> Verdict:
    """Returns the verdict that some severities or verdicts add up to."""
    found = set(levels)
    return "error" if "error" in found else "warning" if "warning" in found else "pass"
