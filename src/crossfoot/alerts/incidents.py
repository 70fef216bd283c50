"""The open problems and their incidents, and how each new outcome changes them."""

from datetime import datetime
from typing import Literal

import msgspec
from msgspec.structs import replace

from crossfoot.alerts.message import Audience, Level, audience_of

FIRST_NUMBER = 10_000  # Crossfoot 0.1.0 numbered its alerts with four digits


class Outcome(msgspec.Struct, kw_only=True):
    """How one thing stands. Unless its level is None, it is a problem."""

    # An attempt at a subject, a job's command for one model, a run that names no subject,
    # or work of Crossfoot's own.
    kind: Literal["attempt", "job", "run", "work"]
    key: str  # which one of its kind
    name: str  # the same for a reader
    subject: tuple[str, str] | None = None  # an attempt's SUT and benchmark
    level: Level | None = None
    signature: str = ""  # outcomes of one run with one signature say the same
    run: str = ""
    started: datetime | None = None
    sampled: bool = False
    job: tuple[str, str | None] | None = None  # the job that made the run, and its model
    job_started: datetime | None = None
    digest: str | None = None  # of the run's files
    places: list[str] = []  # the location keys of the run and its copies
    # What has been done about a problem:
    times: int = 1  # in a row
    incidents: list[str] = []
    told: list[Audience] = []
    awaits_alert: bool = False  # it was left to a summary, or there was no URL

    @property
    def audience(self) -> Audience:
        return audience_of(self.level or "warning")

    def is_same_run(self, other: "Outcome") -> bool:
        if self.kind == other.kind == "run":
            return not set(self.places).isdisjoint(other.places)
        return (self.kind, self.key, self.run) == (other.kind, other.key, other.run)

    def follows(self, earlier: "Outcome") -> bool:
        """Whether it is a later try at the same thing. A job's own problem names no benchmark."""
        if self.kind == earlier.kind == "attempt":
            is_related = self.key == earlier.key
        else:
            is_related = self.job is not None and earlier.job in (self.job, (self.job[0], None))
        if self.started and earlier.started:
            return is_related and self.started > earlier.started
        return is_related

    def replaces(self, earlier: "Outcome") -> bool:
        """Of one that it follows. A sample recovers nothing, and displaces no whole attempt."""
        if earlier.kind == "job":
            return self.kind == "job" or bool(self.level)
        is_comparable = not self.sampled or (earlier.sampled and bool(self.level))
        return self.kind == "attempt" and is_comparable


class Incidents(msgspec.Struct, kw_only=True):
    """Subjects that fail in one run share an incident, which ends with the last of them."""

    format_version: int = 1
    next_number: int = FIRST_NUMBER  # of an alert
    problems: list[Outcome] = []
    latest: dict[str, datetime] = {}  # when the last whole try at each subject or job started
    is_upgraded: bool = False  # the store has reports of Crossfoot 0.1.0

    @property
    def open(self) -> set[str]:
        return {incident for problem in self.problems for incident in problem.incidents}

    def is_late(self, outcome: Outcome) -> bool:
        """Whether a later try has been checked already."""
        later = [self.latest.get(outcome.key)]
        if outcome.sampled:
            later += [each.started for each in self.problems if each.key == outcome.key]
        return any(outcome.started and start and outcome.started < start for start in later)

    def problem_of(self, outcome: Outcome) -> Outcome | None:
        return next(filter(outcome.is_same_run, self.problems), None)

    def recover(self, outcome: Outcome, is_first_check: bool = True) -> list[Outcome]:
        """Ends the problems that a good outcome puts right, and returns them."""
        is_next_try = is_first_check and not self.is_late(outcome)
        ended = [
            each
            for each in self.problems
            if outcome.is_same_run(each)
            or (is_next_try and outcome.follows(each) and outcome.replaces(each))
        ]
        self.problems = [each for each in self.problems if each not in ended]
        self.note_try(outcome)
        return ended

    def add(self, outcome: Outcome, incident: str) -> Outcome | None:
        """Returns the problem if it is new. It opens `incident` unless it carries one on."""
        same = self.problem_of(outcome)
        was_told = same and same.signature == outcome.signature and not same.awaits_alert
        if was_told or self.is_late(outcome):
            return None
        earlier = [each for each in self.problems if each is not same and outcome.follows(each)]
        related = [same, *earlier] if same else earlier
        # A job that is cut short and the run that it leaves are one failure.
        times = (
            each.times + (not each.job_started or each.job_started != outcome.job_started)
            for each in earlier
            if each.told
        )
        problem = replace(
            outcome,
            times=same.times if same else max(times, default=1),
            incidents=sorted({key for each in related for key in each.incidents}) or [incident],
            told=sorted({audience for each in related for audience in each.told}),
            awaits_alert=True,
        )
        replaced = [same, *filter(outcome.replaces, earlier)]
        self.problems = [*(each for each in self.problems if each not in replaced), problem]
        self.note_try(outcome)
        return problem

    def note_try(self, outcome: Outcome) -> None:
        is_whole_try = outcome.kind != "run" and not outcome.sampled
        if outcome.started and is_whole_try and not self.is_late(outcome):
            self.latest[outcome.key] = outcome.started
