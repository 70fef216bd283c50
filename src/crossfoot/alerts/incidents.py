"""The problems that people have been told of, and the pagers' incidents for them.

    incidents/open.json     the open problems
    incidents/seen/NAME     an alert that is sent only once, and has been

They record what was said. What is true is for `releases/status.py` to decide.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from crossfoot.alerts.channels import channels_for
from crossfoot.alerts.message import Alert, Audience, Level, audience_of
from crossfoot.logs import log
from crossfoot.redaction import redact
from crossfoot.settings import Settings
from crossfoot.storage.files import Files, StoreError
from crossfoot.storage.names import digest

NOTHING_NEW = "Nothing new to tell."
FILE = "incidents/open.json"

_FIRST_NUMBER = 10_000  # so that alerts sort after any with the four digits of earlier releases


class Problem(msgspec.Struct, kw_only=True):
    """Something that is wrong, and what has been said about it."""

    # An attempt at a subject, a job's command for one model, a run that names no subject,
    # a run that is under way, or work of Crossfoot's own.
    kind: Literal["attempt", "job", "run", "early", "work"]
    key: str  # which one of its kind
    name: str  # the same for a reader
    subject: tuple[str, str] | None = None  # its model and benchmark
    level: Level = "error"
    findings: list[str] | None = None  # those that were told, if that is known
    signature: str = ""  # what was told of a problem that has no findings
    started: datetime | None = None
    sampled: bool = False  # the attempt is not the one that counts for its subject
    job: tuple[str, str | None] | None = None  # the job that made the run, and its model
    job_started: datetime | None = None
    digest: str | None = None  # the content of the run's files
    places: list[str] = []
    times: int = 1  # in a row
    incidents: list[str] = []
    told: list[Audience] = []
    awaits_alert: bool = False  # it was left to a summary, or there was no URL

    @property
    def audience(self) -> Audience:
        return audience_of(self.level)

    def is_of_job(self, job: tuple[str, str | None] | None) -> bool:
        """Says whether it is of this job and model, or of the job as a whole."""
        return job is not None and self.job in (job, (job[0], None))


class EndedProblem(NamedTuple):
    """A problem that is over."""

    problem: Problem
    why: str = ""  # a sentence; with none, nothing has become ready and only pagers are told
    by: str | None = None  # the person who accepted it


class Incidents(msgspec.Struct, kw_only=True):
    """Subjects that fail in one run share an incident, which ends with the last of them."""

    format_version: int = 1
    next_number: int = _FIRST_NUMBER  # of an alert
    problems: list[Problem] = []
    latest: dict[str, datetime] = {}  # when each job last started a command that has ended

    @property
    def open(self) -> set[str]:
        return {incident for problem in self.problems for incident in problem.incidents}

    def find(self, kind: str, key: str) -> Problem | None:
        return next((it for it in self.problems if (it.kind, it.key) == (kind, key)), None)

    def remove(self, ended: Iterable[Problem]) -> None:
        gone = set(map(id, ended))
        self.problems = [each for each in self.problems if id(each) not in gone]

    def add(self, problem: Problem, incident: str, earlier: Sequence[Problem] = ()) -> None:
        """Opens a problem. It carries on the incidents of `earlier` ones, or else opens its own."""
        # A job that is cut short and the run that it leaves are one failure.
        times = (each.times + (not _is_same_try(each, problem)) for each in earlier if each.told)
        problem.times = max(times, default=1)
        problem.incidents = sorted({key for it in earlier for key in it.incidents}) or [incident]
        problem.told = sorted({audience for each in earlier for audience in each.told})
        problem.awaits_alert = True
        self.problems.append(problem)


def _is_same_try(one: Problem, other: Problem) -> bool:
    is_same_command = one.job_started is not None and one.job_started == other.job_started
    return is_same_command or (one.started or one.digest) == (other.started or other.digest)


class Ledger:
    """One process's turn at the incidents. The notifier saves it when the turn ends."""

    def __init__(self, files: Files, settings: Settings, incidents: Incidents) -> None:
        self.files = files
        self.incidents = incidents
        self.alerts: list[tuple[str, int, Alert]] = []
        self.marks: list[str] = []
        self._settings = settings
        self._open_before = incidents.open

    def new_incident(self, *identity: object) -> str:
        """Makes an incident's key. Two stores can share a pager, so the store is a part of it."""
        return f"crossfoot-{digest(' '.join(map(str, [self.files.address(''), *identity])))}"

    def is_first(self, name: str) -> bool:
        """Says whether this name is asked about for the first time."""
        self.marks.append(f"incidents/seen/{name}")
        return self.files.age(self.marks[-1]) is None

    def tell(
        self,
        topic: str,
        alert: Alert,
        about: Sequence[Problem] = (),
        ended: Sequence[Problem] = (),
    ) -> str:
        """Queues an alert on the problems that it is `about`, and on those that have `ended`.

        It also resolves each incident that has lost its last problem. Returns what was done.
        """
        urgent = [each for each in about if each.audience == alert.audience]
        resolved = self._open_before - self.incidents.open
        alert = replace(
            alert,
            headline=redact(alert.headline),
            lines=[redact(line) for line in alert.lines],
            also_to=sorted({audience for each in ended for audience in each.told}),
            opens=sorted({*alert.opens, *(key for each in urgent for key in each.incidents)}),
            resolves=sorted({*alert.resolves, *resolved}),
        )
        if alert.audience and not channels_for(alert.audience, self._settings):
            variable = f"CROSSFOOT_{alert.audience.upper()}_URLS"
            log.warning(
                f"{variable} is not set, so here is the alert.\n{alert.title}\n{alert.body()}"
            )
            if not alert.also_to:
                return f"No {alert.audience} URL is set, so the alert was only logged."
        elif alert.audience:
            for problem in about:
                problem.told = sorted({*problem.told, alert.audience})
                problem.awaits_alert = False
        if not (alert.audiences or alert.resolves):
            return NOTHING_NEW
        self._open_before -= resolved
        self.alerts.append((topic, self.incidents.next_number, alert))
        self.incidents.next_number += 1
        return alert.title


def read_incidents(files: Files) -> Incidents:
    """Reads the incidents without the lock. If they cannot be read, there are none."""
    with suppress(StoreError):
        return files.read_json(FILE, Incidents) or Incidents()
    return Incidents()
