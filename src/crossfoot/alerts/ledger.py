"""Keeps the incidents in the store, where one process at a time changes them and queues alerts.

incidents/open.json     the open problems, and when each subject was last tried
incidents/seen/NAME     a run's bytes and findings, or a summary, that has been dealt with
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

import msgspec
from msgspec.structs import replace

from crossfoot.alerts import migration, outbox, service_messages
from crossfoot.alerts.channels import channels_for
from crossfoot.alerts.incidents import Incidents, Outcome
from crossfoot.alerts.message import Alert
from crossfoot.logs import log
from crossfoot.redaction import redact
from crossfoot.settings import Settings
from crossfoot.storage.files import DamagedFile, Files, StoreError
from crossfoot.storage.names import digest

NOTHING_NEW = "Nothing new to tell."
_FILE = "incidents/open.json"


class Ledger:
    """One turn at the incidents. Nothing is written until `open_ledger` ends."""

    def __init__(self, files: Files, settings: Settings, incidents: Incidents) -> None:
        self.files = files
        self.incidents = incidents
        self.alerts: list[tuple[str, int, Alert]] = []
        self.marks: dict[str, str] = {}
        self._settings = settings
        self._open_before = incidents.open

    def new_incident(self, *identity: object) -> str:
        """Two stores can share a pager, so the store is a part of the key."""
        return f"crossfoot-{digest(' '.join(map(str, [self.files.address(''), *identity])))}"

    def first_seen(self, name: str, note: str = "seen") -> str | None:
        """The note from the first time that this was asked, or None if this is the first."""
        content = self.files.read(f"incidents/seen/{name}")
        if not content:
            self.marks[name] = note
        return content.decode(errors="replace") if content else None

    def tell(
        self,
        topic: str,
        alert: Alert,
        about: Sequence[Outcome] = (),
        ended: Sequence[Outcome] = (),
    ) -> str:
        """Queues an alert on the problems that it is `about` and on those that have `ended`."""
        urgent = [each for each in about if each.audience == alert.audience]
        alert = replace(
            alert,
            headline=redact(alert.headline),
            lines=[redact(line) for line in alert.lines],
            also_to=sorted({audience for each in ended for audience in each.told}),
            opens=sorted({*alert.opens, *(key for each in urgent for key in each.incidents)}),
            resolves=sorted({*alert.resolves, *(self._open_before - self.incidents.open)}),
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
        self.alerts.append((topic, self.incidents.next_number, alert))
        self.incidents.next_number += 1
        return alert.title


@contextmanager
def open_ledger(files: Files, stores: Sequence[Files], settings: Settings) -> Iterator[Ledger]:
    """It takes over the problems that the `stores` after `files` kept while `files` failed."""
    # Reading an old store can take longer than a lock lasts.
    first = migration.incidents(files) if files.age(_FILE) is None else Incidents()
    with files.lock("incidents/lock"):
        try:
            incidents, is_damaged = files.read_json(_FILE, Incidents) or first, False
        except DamagedFile:
            incidents, is_damaged = Incidents(), True
        before = b"" if is_damaged or incidents is first else msgspec.json.encode(incidents)
        spares = {each: _read(each) for each in stores[stores.index(files) + 1 :]}
        incidents.problems += [
            problem
            for spare in spares.values()
            for problem in spare.problems
            if not incidents.problem_of(problem)
        ]
        ledger = Ledger(files, settings, incidents)
        if is_damaged:
            ledger.tell("incidents", service_messages.incidents_lost(files.address(_FILE)))
        yield ledger

        with ExitStack() as undo:
            for topic, number, alert in ledger.alerts:  # first, so that none is lost in a crash
                undo.callback(files.remove, outbox.post(files, topic, number, alert))
            if (after := msgspec.json.encode(incidents)) != before:
                files.write(_FILE, after)
            undo.pop_all()
        for name, note in ledger.marks.items():
            files.write(f"incidents/seen/{name}", note.encode())
        for store, spare in spares.items():
            if spare.problems:
                with suppress(StoreError):
                    store.write(_FILE, msgspec.json.encode(replace(spare, problems=[])))


def may_be_open(outcome: Outcome, stores: Sequence[Files]) -> bool:
    """A look without the lock, for callers that ask often."""
    with suppress(StoreError):
        if stores[0].age(_FILE) is None and stores[0].names("alerts"):
            return True  # Crossfoot 0.1.0 wrote it
    return any(_read(files).problem_of(outcome) for files in stores)


def _read(files: Files) -> Incidents:
    with suppress(StoreError):
        return files.read_json(_FILE, Incidents) or Incidents()
    return Incidents()
