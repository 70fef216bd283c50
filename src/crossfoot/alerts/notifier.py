"""The one entry to alerts. Its methods decide, queue and say what they did; `deliver` sends."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from crossfoot.alerts import migration, outbox, problems, run_messages, service_messages
from crossfoot.alerts.incidents import FILE, NOTHING_NEW, Incidents, Ledger, Problem, read_incidents
from crossfoot.alerts.message import Alert
from crossfoot.alerts.outbox import in_first_that_works, with_fallbacks
from crossfoot.alerts.problems import SUMMED_UP, Occasion
from crossfoot.redaction import redact
from crossfoot.releases.checks import put_in_force
from crossfoot.releases.status import RunStanding, Status
from crossfoot.reports.context import JobRun, Links
from crossfoot.reports.model import RunReport, Verdict
from crossfoot.settings import Settings
from crossfoot.storage.files import DamagedFile, Files, StoreError
from crossfoot.storage.names import Entry, digest, place_of, run_name, safe_name
from crossfoot.storage.store import Store

_NO_ALERT = "A trial sends no alert."


class Notified(NamedTuple):
    said: str  # the alert's title, or why there is none
    standing: RunStanding  # of the run, in the light of all its checks


class Notifier:
    """Only the methods that are given a `Store` need it to work."""

    def __init__(self, settings: Settings, files: Files) -> None:
        self._settings = settings
        self._stores = with_fallbacks(files, settings)

    def run_stored(
        self,
        store: Store,
        entry: Entry,
        links: Links,
        *,
        job: JobRun | None,
        again: bool,
        summed_up: bool,
    ) -> Notified:
        """Tells what a stored check has changed.

        `again` also sends what is not new. With `summed_up`, `first_sweep_done` will tell of it.
        """
        with self._ledger(self._stores[0]) as ledger:
            status = Status(store, self._settings)
            if not (check := status.check(entry)):
                raise StoreError(f"The store has lost the report {entry.path}.")
            occasion = Occasion(check, links, job, again, summed_up)
            if check.trial:
                said = problems.tell_once(ledger, status, occasion) if again else _NO_ALERT
                return Notified(said, status.standing(entry))
            # A team with no settings file puts its variables in force by using them on a new run.
            is_from_file = self._settings.policy_is_from_file
            if is_from_file or not status.run_of(check).checks[1:]:
                put_in_force(store, self._settings, is_firm=is_from_file)
            return Notified(problems.after_check(ledger, status, occasion), status.standing(entry))

    def state_changed(self, store: Store, journal: str | None = None) -> str:
        """Sends RECOVERED for the subjects that a decision or the policy has made ready."""
        if not self._may_be_open(lambda problem: problem.kind != "work" or bool(problem.places)):
            return NOTHING_NEW
        with self._ledger(self._stores[0]) as ledger:
            topic = place_of(journal) if journal else "recovered"
            return problems.tell_endings(ledger, Status(store, self._settings), topic)

    def run_going_wrong(
        self, report: RunReport, stop: str, links: Links, job: JobRun | None
    ) -> str:
        """Sends the one EARLY alert of a run that is under way. Its final check carries that on."""

        def tell(ledger: Ledger) -> str:
            if not (problem := problems.open_early(ledger, report, job)):
                return NOTHING_NEW
            alert = run_messages.early(report, problem, stop, links, job)
            return ledger.tell(problem.key, alert, [problem])

        return self._anywhere(tell)

    def check_failed(
        self,
        journal: str,
        *details: str,
        link: str | None = None,
        report: RunReport | None = None,
        job: JobRun | None = None,
        summed_up: bool = False,
    ) -> str:
        """Tells that a run could not be checked. The next check at that place ends the problem."""
        place, name = place_of(journal), f"the check of {run_name(journal)}"
        problem = Problem(kind="work", key=place, name=name, signature="failed", places=[place])
        alert = run_messages.check_failed(journal, details, link, report, job)
        return self._raise(place, problem, alert, summed_up)

    def failed(self, subject: str, what: str, *details: str, link: str | None = None) -> str:
        """Tells that Crossfoot could not do `what`, as a `problem`."""
        return self.problem(subject, service_messages.failure(what, details, link))

    def problem(self, subject: str, alert: Alert) -> str:
        """Sends an alert once, until `works_again` or until its headline changes."""
        key = redact(subject)
        problem = Problem(kind="work", key=key, name=key, signature=digest(alert.headline))
        return self._raise(safe_name(key), problem, alert)

    def works_again(self, subject: str, headline: str = "serve works again") -> str:
        key = redact(subject)

        def end(ledger: Ledger) -> str:
            ended = list(filter(None, [ledger.incidents.find("work", key)]))
            ledger.incidents.remove(ended)
            return ledger.tell(safe_name(key), service_messages.works_again(headline), ended=ended)

        is_open = self._may_be_open(lambda problem: (problem.kind, problem.key) == ("work", key))
        return self._anywhere(end) if is_open else NOTHING_NEW

    def job_problem(self, job: JobRun, alert: Alert) -> str:
        """Tells once of a command that left no run. The job's next run for that model ends it."""

        def tell(ledger: Ledger) -> str:
            if not (problem := problems.open_for_job(ledger, job, alert.level)):
                return NOTHING_NEW
            lines = [*alert.lines[:1], *run_messages.repeat_lines([problem]), *alert.lines[1:]]
            return ledger.tell(safe_name(problem.key), replace(alert, lines=lines), [problem])

        return self._anywhere(tell)

    def tell_once(self, key: str, alert: Alert) -> str:
        """Sends an alert that opens no incident, unless one has been sent under this key."""

        def tell(ledger: Ledger) -> str:
            name = safe_name(key)
            return ledger.tell(name, alert) if ledger.is_first(name) else NOTHING_NEW

        return self._anywhere(tell)

    def first_sweep_done(self, folder: str, verdicts: Mapping[str, Verdict | None]) -> str:
        """Sums up the runs that a folder held. The problems left to this share its one incident."""
        places = {place_of(journal): verdict for journal, verdict in verdicts.items()}
        topic = f"first-sweep-{place_of(folder)}"

        def sum_up(ledger: Ledger) -> str:
            open_here = (it for it in ledger.incidents.problems if places.keys() & it.places)
            untold = [each for each in open_here if each.awaits_alert]
            is_healthy = set(places.values()) <= {"pass"} and not untold
            if is_healthy or not ledger.is_first(f"{topic}-{digest(str(sorted(places.items())))}"):
                return NOTHING_NEW
            found = dict(verdicts)
            for problem in untold:
                if not problem.told:
                    problem.incidents = [ledger.new_incident(topic, problem.audience)]
            for journal in (each for each in verdicts if verdicts[each] == "pass"):
                if any(place_of(journal) in each.places for each in untold):
                    found[journal] = "warning"  # an older run that was checked later shows a change
            return ledger.tell(topic, service_messages.first_sweep(folder, found), untold)

        return self._anywhere(sum_up)

    def deliver(self, journal: str | None = None, *, at_once: bool = False) -> None:
        """Sends one run's alerts now, or else all that are due, or with `at_once` all there are."""
        outbox.Outbox(self._settings, self._stores).deliver(journal and place_of(journal), at_once)

    def is_pending(self, journal: str) -> bool:
        """Says whether an alert about this run has yet to reach some URL."""
        return outbox.Outbox(self._settings, self._stores).is_pending(place_of(journal))

    def _raise(self, topic: str, problem: Problem, alert: Alert, summed_up: bool = False) -> str:
        def tell(ledger: Ledger) -> str:
            known = list(filter(None, [ledger.incidents.find("work", problem.key)]))
            if any(it.signature == problem.signature and not it.awaits_alert for it in known):
                return NOTHING_NEW
            own = replace(problem, level=alert.level)
            ledger.incidents.remove(known)
            ledger.incidents.add(own, ledger.new_incident("work", own.key, ""), known)
            return SUMMED_UP if summed_up else ledger.tell(topic, alert, [own])

        return self._anywhere(tell)

    def _may_be_open(self, is_wanted: Callable[[Problem], bool]) -> bool:
        """Looks for a problem without the lock, for callers that ask often."""
        if migration.is_due(self._stores[0]):
            return True
        return any(any(map(is_wanted, read_incidents(each).problems)) for each in self._stores)

    def _anywhere(self, change: Callable[[Ledger], str]) -> str:
        def in_store(files: Files) -> str:
            with self._ledger(files) as ledger:
                return change(ledger)

        return in_first_that_works(self._stores, in_store)

    @contextmanager
    def _ledger(self, files: Files) -> Iterator[Ledger]:
        """Locks the incidents in `files`, and afterwards saves them and queues the alerts.

        It takes over the problems that the fallbacks kept while `files` failed.
        """
        with files.lock("incidents/lock"):
            try:
                stored, is_damaged = files.read_json(FILE, Incidents), False
            except DamagedFile:
                stored, is_damaged = None, True
            before = stored and msgspec.json.encode(stored)
            incidents = stored or (Incidents() if is_damaged else migration.incidents(files))
            spares = {
                it: read_incidents(it) for it in self._stores[self._stores.index(files) + 1 :]
            }
            for problem in (each for spare in spares.values() for each in spare.problems):
                if not incidents.find(problem.kind, problem.key):
                    incidents.problems.append(problem)
            ledger = Ledger(files, self._settings, incidents)
            if is_damaged:
                ledger.tell("incidents", service_messages.incidents_lost(files.address(FILE)))
            yield ledger

            with ExitStack() as undo:
                for topic, number, alert in ledger.alerts:  # first, so that a crash loses none
                    undo.callback(files.remove, outbox.post(files, topic, number, alert))
                if (after := msgspec.json.encode(incidents)) != before:
                    files.write(FILE, after)
                undo.pop_all()
            for name in ledger.marks:
                files.claim(name)
            for spare, kept in spares.items():
                if kept.problems:
                    with suppress(StoreError):
                        spare.write(FILE, msgspec.json.encode(replace(kept, problems=[])))
