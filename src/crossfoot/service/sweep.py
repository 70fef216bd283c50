"""Sweeps a folder, and queues a check of every run in it that is ready and has not had one.

Each run is in one of four phases, and each sweep moves it as far as it can go:

    UNREAD    Its files are new or have changed. Once they stand still for a sweep, it is probed.
    WAITING   It has not ended, or lacks a file. It is queued once it is whole or has gone quiet.
    QUEUED    It has a flow run.
    DONE      The store has dealt with it. It costs nothing until one of its folders changes.

A change to its files, or to unclaimed files beside them, takes a run back to UNREAD. The runs that
are DONE are kept in the store, under sweeps/, so that a restart reads none of them.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import msgspec
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun
from prefect.exceptions import ObjectNotFound

from crossfoot import recording
from crossfoot.alerts.notifier import Notifier
from crossfoot.errors import CrossfootError
from crossfoot.logs import log
from crossfoot.reading import files
from crossfoot.redaction import redact
from crossfoot.releases.status import Status
from crossfoot.reports.model import Verdict
from crossfoot.schemas.discovery import journal_of
from crossfoot.service.queueing import (
    GAVE_UP,
    Revision,
    Unreadable,
    has_verdict,
    is_abandoned,
    queue_check,
    requeue,
)
from crossfoot.service.watched_folder import WatchedFolder, make_folder, require_folder
from crossfoot.settings import Settings
from crossfoot.storage.files import DamagedFile
from crossfoot.storage.jobs import JobRecords
from crossfoot.storage.names import absolute, digest, location_key, place_of
from crossfoot.storage.store import Store

_MOST_PROBES = 25  # in one sweep, so that a new run never waits behind all the old ones
_PROBE_BYTES_PER_SECOND = 1e6  # a journal that keeps growing is probed no faster than this
_LONGEST_PAUSE_FOR_SIZE = 30
_LONGEST_PAUSE = 300  # between probes that show nothing new
_CLAIM_SECONDS = 3  # a new run has this long to claim its files, before its neighbours are probed
_COPY_SECONDS = 10  # a copy can keep its old dates, and set its permissions or its record last
_STORE_SECONDS = 3  # how often the store is asked about a queued run
_SERVER_SECONDS = 30  # how often the server is, and the store about a run that waits
_GAVE_UP_SECONDS = 3600  # then a check that was given up gets another try
_MOST_REPEATS = 2  # of a flow run that ends well and yet leaves no report in this store


class Phase(Enum):
    UNREAD = auto()
    WAITING = auto()
    QUEUED = auto()
    DONE = auto()


class Stamps(NamedTuple):
    """Digests of the sizes and dates of a run's files, and of the unclaimed files beside them."""

    own: str = ""
    nearby: str = ""


class Layout(msgspec.Struct, frozen=True):
    """Where a run's files were when it was last probed, and their stamps then."""

    files: list[str]
    folders: list[str]  # where more of them could appear
    stamps: Stamps = msgspec.field(default=Stamps(), name="look")
    checked_as: str | None = None  # the journal that its report names, once it is DONE

    @property
    def places(self) -> set[str]:
        return {*self.folders, *map(files.parent, self.files)}


@dataclass(eq=False)
class WatchedRun:
    """What the sweeps know of one run."""

    journal: str
    layout: Layout
    changed: float  # when a sweep last saw one of its own files change
    phase: Phase = Phase.UNREAD
    own_stamp: str = ""  # at the last sweep
    done: Layout | None = None  # its layout when it was last DONE
    due: float = 0  # it is not probed, or asked about, before then
    is_under_way: bool = False

    revision: Revision | None = None  # from its last probe
    probed: float = 0
    fruitless_probes: int = 0
    problem: str | None = None  # why its last probe failed

    flow_run: FlowRun | None = None
    server_asked: float = 0
    unreported_checks: int = 0  # how often its flow run ended well and left no report
    verdict: Verdict | None = None  # of its check, if that was made at this place


def folders_to_sweep(settings: Settings, more: Sequence[str]) -> list[str]:
    """Returns the watched folders, and each job's run directory, which it makes."""
    job_folders = [make_folder(job.run_directory) for job in settings.jobs.values()]
    return list(dict.fromkeys(map(absolute, (*more, *settings.watch, *job_folders))))


class FolderSweep:
    """The runs in one folder. Each call of `once` is a sweep."""

    def __init__(
        self,
        folder: str,
        settings: Settings,
        store: Store,
        client: SyncPrefectClient,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._top, self._settings, self._store = folder, settings, store
        self._client, self._clock = client, clock
        self._notifier = Notifier(settings, store.files)
        self._folder = WatchedFolder(folder)
        self._unreadable = _UnreadablePaths(folder, settings, store)
        self._file = f"sweeps/{location_key(folder)}+{digest(repr(settings.record_folders))}.json"
        self._saved: dict[str, Layout] | None = None
        self._backlog: set[str] | None = None  # redacted journals, until they are summed up
        self._runs: dict[str, WatchedRun] = {}
        self._status: Status | None = None  # one for each sweep that needs it
        # Another thread reads this, so it is replaced and never changed. It says of each run
        # that is not DONE whether it is under way.
        self.unchecked: Mapping[str, bool] = {}

    def once(self) -> None:
        require_folder(self._top)
        now, self._status = self._clock(), None
        if self._saved is None:
            self._load(now)
        self._find_changes(now)
        if self._backlog is None:
            self._backlog = self._first_backlog(now)

        active = [run for run in self._runs.values() if run.phase is not Phase.DONE]
        self._advance_all(active, self._backlog, now)
        left = [run for run in active if run.phase is not Phase.DONE and run.journal in self._runs]
        self.unchecked = {run.journal: run.is_under_way for run in left}
        self._unreadable.report(self._folder, left, now)

        if self._backlog and not any(_holds_up(run, self._backlog) for run in left):
            self._sum_up(self._backlog)
        if len(left) < len(active) and not self._backlog:
            self._save()
        if any(run.unreported_checks > _MOST_REPEATS for run in left):
            raise CrossfootError("The checks and the sweep have different `reports` settings.")

    def journals_by_report(self) -> dict[str, str]:
        """Says where each checked run is now, by the journal that its report names."""
        done = ((run.done, run.journal) for run in self._runs.values())
        return {layout.checked_as or redact(journal): journal for layout, journal in done if layout}

    def _find_changes(self, now: float) -> None:
        """Adds the new runs, drops those that are gone, and wakes those whose folders changed."""
        runs = self._runs
        probed = (run for run in runs.values() if run.revision and run.phase is not Phase.DONE)
        changed = self._folder.refresh(
            in_use={place for run in probed for place in run.layout.places},
            known=lambda: {place for run in runs.values() for place in run.layout.places},
        )
        if not changed:
            return
        journals = self._folder.journals(checked={each for each in runs if runs[each].done})
        gone = [runs.pop(journal) for journal in runs.keys() - journals]
        for journal in journals - runs.keys():
            runs[journal] = WatchedRun(journal, Layout([journal], []), changed=now)
        self._folder.set_owned(path for run in runs.values() for path in run.layout.files)
        for run in runs.values():
            if run.phase is Phase.DONE and changed & run.layout.places:
                run.phase, run.due = Phase.UNREAD, now + _CLAIM_SECONDS
        for run in gone:  # last, since the server may be out of reach
            self._withdraw(run)

    def _advance_all(self, runs: list[WatchedRun], backlog: set[str], now: float) -> None:
        """Takes the latest change first. Of the backlog, only a few are queued at a time."""
        probes, room = _MOST_PROBES, self._settings.parallel_checks
        for run in sorted(runs, key=lambda run: (bool(run.done), -run.changed, run.journal)):
            is_old = redact(run.journal) in backlog and not run.done
            if is_old and room <= 0 and run.phase is not Phase.QUEUED:
                continue
            try:
                if self._compare_stamps(run, now) and probes:
                    probes -= 1
                    self._probe(run, now)
                if run.phase is Phase.WAITING and self._is_ready(run, now):
                    self._queue(run, now)
                elif run.phase is Phase.WAITING and now >= run.due:
                    run.due = now + _SERVER_SECONDS
                    self._finish_if_checked(run)  # its job may have had it checked
                elif run.phase is Phase.QUEUED and now >= run.due:
                    self._follow(run, now)
            except Unreadable as error:
                run.phase, run.problem, run.is_under_way = Phase.UNREAD, str(error), False
                run.fruitless_probes += 1
                run.due = now + min(2**run.fruitless_probes - 1, _LONGEST_PAUSE)
            if is_old and run.flow_run and not is_abandoned(run.flow_run):
                room -= 1

    def _compare_stamps(self, run: WatchedRun, now: float) -> bool:
        """Moves a run to UNREAD if anything has changed. Returns whether to probe it now."""
        stamps = self._stamps(run.layout.files, run.layout.folders)
        if stamps.own != run.own_stamp:  # it is new, or it is being written
            if run.own_stamp and not run.revision:
                run.is_under_way = not run.done
            run.phase, run.own_stamp, run.changed = Phase.UNREAD, stamps.own, now
            run.fruitless_probes, run.due = 0, 0
            return False
        if run.done and stamps == run.done.stamps:
            run.phase = Phase.DONE
        elif run.phase is not Phase.UNREAD and stamps != run.layout.stamps:
            run.phase = Phase.UNREAD
            run.due = run.probed + min(2**run.fruitless_probes - 1, _LONGEST_PAUSE)
        if run.revision and stamps.nearby == run.layout.stamps.nearby:
            pause = min(run.revision.size / _PROBE_BYTES_PER_SECOND, _LONGEST_PAUSE_FOR_SIZE)
            return run.phase is Phase.UNREAD and now >= max(run.due, run.probed + pause)
        return run.phase is Phase.UNREAD and now >= run.due

    def _probe(self, run: WatchedRun, now: float) -> None:
        """Moves a run from UNREAD to WAITING, or to DONE."""
        revision = Revision(run.journal, self._settings.record_folders)
        own, folders = revision.probe.files, revision.probe.folders
        if own == run.layout.files:
            run.fruitless_probes += 1
        elif run.revision or run.done:
            run.changed = now
        self._folder.add_owned(own)
        run.layout = Layout(own, folders, self._stamps(own, folders))
        run.revision, run.own_stamp, run.probed = revision, run.layout.stamps.own, now
        run.phase, run.problem, run.due = Phase.WAITING, None, now + _SERVER_SECONDS
        is_quiet = now - revision.modified >= self._settings.sweep.quiet_seconds
        run.is_under_way = not (revision.probe.ended or is_quiet)
        self._finish_if_checked(run)

    def _is_ready(self, run: WatchedRun, now: float) -> bool:
        """Says whether a run is whole, or has waited long enough for what it lacks."""
        assert run.revision
        limits, probe = self._settings.sweep, run.revision.probe
        # The files' dates outlast a restart, and our own clock holds if those dates are wrong.
        watched, age = now - run.changed, now - run.revision.modified
        unchanged_for = max(watched, age) if watched >= _COPY_SECONDS else watched
        if not probe.ended:
            return unchanged_for >= limits.quiet_seconds
        if unchanged_for >= limits.record_wait_seconds:
            return True
        # A job's run also waits for the command's exit code, which its alert gives.
        return not (probe.awaits_files or JobRecords(self._store.files).running_in(run.journal))

    def _queue(self, run: WatchedRun, now: float) -> None:
        """Moves a run from WAITING to QUEUED, unless it has been checked or replaced meanwhile."""
        assert run.revision
        run.is_under_way = False
        if self._finish_if_checked(run):
            return
        if not run.done and journal_of(run.journal) != run.journal:
            self._folder.forget(self._runs.pop(run.journal).journal)
            return
        before, run.flow_run = run.flow_run, queue_check(self._client, run.revision)
        run.phase, run.due, run.server_asked = Phase.QUEUED, now + _STORE_SECONDS, now
        if not before or before.id != run.flow_run.id:
            run.unreported_checks = 0
            log.info("Queued a check.", journal=run.journal)

    def _follow(self, run: WatchedRun, now: float) -> None:
        """Moves a run from QUEUED to DONE, or sees to a flow run that has left no report."""
        assert run.revision
        assert run.flow_run
        run.due = now + (_SERVER_SECONDS if is_abandoned(run.flow_run) else _STORE_SECONDS)
        if self._finish_if_checked(run) or now - run.server_asked < _SERVER_SECONDS:
            return
        had_verdict = has_verdict(run.flow_run)
        # Asking again is harmless, and replaces a flow run that someone has deleted.
        flow_run = run.flow_run = queue_check(self._client, run.revision)
        run.server_asked = now
        if had_verdict and has_verdict(flow_run):
            run.unreported_checks += 1
            if run.unreported_checks <= _MOST_REPEATS:
                requeue(self._client, flow_run, "The store has no report of this check.")
        elif is_abandoned(flow_run):
            assert flow_run.state
            ending = "was cancelled" if flow_run.state.is_cancelled() else "failed"
            recording.record_lost(self._store, f"Its check {ending}.", journal=run.journal)
            waited = now - flow_run.state.timestamp.timestamp()
            if flow_run.state_name == GAVE_UP and waited >= _GAVE_UP_SECONDS:
                requeue(self._client, flow_run, "The cause may have gone.")

    def _finish_if_checked(self, run: WatchedRun) -> bool:
        """Moves a run to DONE if the store has dealt with it, and returns whether it has."""
        assert run.revision
        self._status = self._status or Status(self._store, self._settings)
        check = self._status.dealt_with(run.journal, run.revision.sha256s)
        if check:
            run.done = run.layout = msgspec.structs.replace(run.layout, checked_as=check.journal)
            run.verdict = check.verdict if check.place == place_of(run.journal) else None
            run.phase, run.flow_run, run.is_under_way = Phase.DONE, None, False
        return check is not None

    def _withdraw(self, run: WatchedRun) -> None:
        """Deletes the check of a run that is gone, unless it has started."""
        if run.flow_run:
            with suppress(ObjectNotFound):
                state = self._client.read_flow_run(run.flow_run.id).state
                if state and state.is_scheduled():
                    self._client.delete_flow_run(run.flow_run.id)

    def _stamps(self, own: Sequence[str], folders: Sequence[str]) -> Stamps:
        return Stamps(self._folder.stamp_of(own), self._folder.stamp_of_unowned(folders))

    def _load(self, now: float) -> None:
        try:
            self._saved = self._store.files.read_json(self._file, dict[str, Layout]) or {}
        except DamagedFile:  # the store's reports say the same, more slowly
            self._saved = {}
        for journal, layout in self._saved.items():
            run = WatchedRun(journal, layout, now, own_stamp=layout.stamps.own, done=layout)
            self._runs[journal] = run
        self._folder.set_owned(path for each in self._saved.values() for path in each.files)

    def _save(self) -> None:
        done = {
            journal: run.done
            for journal, run in self._runs.items()
            if run.done and all(redact(place) == place for place in run.done.places)
        }
        if done != self._saved:
            self._store.files.write(self._file, msgspec.json.encode(done))
            self._saved = done

    def _first_backlog(self, now: float) -> set[str]:
        """Returns the runs that had ended before the very first sweep, and are not summed up."""
        backlog = self._store.backlogs.get(self._top)
        if backlog is None:
            backlog = {redact(each) for each in self._runs if self._has_ended(each, now)}
            self._store.backlogs.put(self._top, backlog)
            log.info("First sweep.", folder=self._top, runs_already_there=len(backlog))
        return backlog

    def _has_ended(self, journal: str, now: float) -> bool:
        try:
            is_quiet = now - files.version(journal).modified >= self._settings.sweep.quiet_seconds
            return is_quiet or Revision(journal, self._settings.record_folders).probe.ended
        except Exception:  # each back end raises classes of its own, and its turn reports them
            return False

    def _sum_up(self, backlog: set[str]) -> None:
        """Sends one message for the backlog. It leaves out runs that were checked elsewhere."""
        status = self._status or Status(self._store, self._settings)
        stored = {each.journal: each.verdict for each in status.runs()}
        verdicts: dict[str, Verdict | None] = {j: stored[j] for j in backlog if j in stored}
        for run in self._runs.values():
            if redact(run.journal) in backlog and (run.verdict or not run.done):
                verdicts[redact(run.journal)] = run.verdict
        self._notifier.first_sweep_done(redact(self._top), verdicts)
        self._store.backlogs.put(self._top, set())
        backlog.clear()
        self._save()
        log.info("The first sweep is done.", folder=self._top, runs=len(verdicts))


def _holds_up(run: WatchedRun, backlog: set[str]) -> bool:
    """Says whether the summary of the backlog must wait for this run."""
    is_given_up = run.problem or (run.flow_run and is_abandoned(run.flow_run))
    return redact(run.journal) in backlog and not is_given_up


class _UnreadablePaths:
    """Reports each path in a folder that cannot be read: once, and once when that is over."""

    def __init__(self, folder: str, settings: Settings, store: Store) -> None:
        self._store, self._notifier = store, Notifier(settings, store.files)
        self._file = f"sweeps/{location_key(folder)}+unreadable.json"
        self._since: dict[str, float] = {}
        self._reported: set[str] | None = None

    def report(self, folder: WatchedFolder, unchecked: list[WatchedRun], now: float) -> None:
        if self._reported is None:
            try:
                self._reported = self._store.files.read_json(self._file, set[str]) or set()
            except DamagedFile:
                self._reported = set()
        runs = {redact(run.journal): run for run in unchecked if run.phase is Phase.UNREAD}
        problems = {redact(each.path): str(each) for each in folder.unsearchable}
        problems |= {path: run.problem for path, run in runs.items() if run.problem}
        self._since = {path: self._since.get(path, now) for path in problems}
        lasting = {path for path, since in self._since.items() if now - since >= _COPY_SECONDS}
        new = lasting - self._reported
        over = self._reported.difference(problems, runs)
        for path in new:
            log.error(problems[path])
            if path in runs and not runs[path].done:
                recording.record_lost(self._store, problems[path], journal=runs[path].journal)
            advice = "Mend it or remove it. The other runs are checked as usual."
            self._notifier.failed(f"read {path}", f"read {path}", problems[path], advice)
        for path in over:
            self._notifier.works_again(f"read {path}", f"{path} is no longer in the way")
        if new or over:
            self._reported = (self._reported | new) - over
            self._store.files.write(self._file, msgspec.json.encode(self._reported))


class Rechecks:
    """Checks runs again whose check no longer counts, as after a change of policy."""

    def __init__(self, settings: Settings, store: Store, client: SyncPrefectClient) -> None:
        self._settings, self._store, self._client = settings, store, client
        # A policy can come back, and then its earlier flow runs must not stand for the new checks.
        self._since = time.time_ns()
        self._tried: set[tuple[str, str]] = set()  # journals and occasions

    def queue_some(self, sweeps: Sequence[FolderSweep]) -> bool:
        """Keeps a few queued, so that no new run waits behind them. Returns whether any is."""
        status = Status(self._store, self._settings)
        occasion = f"+{digest(f'{status.rules!r} {self._since}')}"  # the rules include the date
        self._tried = {each for each in self._tried if each[1] == occasion}
        places = {old: new for each in sweeps for old, new in each.journals_by_report().items()}
        queued = 0
        for journal in status.to_check_again():
            if queued == self._settings.parallel_checks or (journal, occasion) in self._tried:
                continue
            with suppress(Unreadable):  # it stays in review, and its row says why
                revision = Revision(places.get(journal, journal), self._settings.record_folders)
                state = queue_check(self._client, revision, occasion).state
                if state and not state.is_final():
                    queued += 1
                    continue
            self._tried.add((journal, occasion))
        return queued > 0
