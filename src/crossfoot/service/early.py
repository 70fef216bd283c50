"""Checks what a run has written while it is still under way, and warns early if it is doomed.

Each look reads the whole run, so looks become rarer as it grows, but never so rare that a fault
could spoil much of it unseen. They take turns in one thread, which keeps the memory at that of one
check.
"""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from crossfoot import pipeline, recording
from crossfoot.alerts.job_messages import early_advice
from crossfoot.logs import log
from crossfoot.reading import files
from crossfoot.redaction import redact
from crossfoot.reports.model import Progress, RunReport
from crossfoot.schemas.discovery import reader_of
from crossfoot.settings import Settings
from crossfoot.storage.jobs import JobRecords
from crossfoot.storage.store import Store

_SHARE_OF_A_CORE = 0.035  # for one run. The looks that are made whatever they cost come on top
_MOST_UNSEEN = 0.025  # the share of a run's items that may be answered between two looks
_LEAST_GROWTH = 0.01  # of a run's size, unless its progress on the board is getting old
_PROGRESS_SECONDS = 60
_HOW_TO_STOP = "To stop it, send its process SIGTERM. One Ctrl-C may not stop the spending."


@dataclass(frozen=True)
class Look:
    """The last look at a run."""

    size: int = 0
    time: float = 0
    cpu_seconds: float = 0
    done: int = 0  # the items that had been answered
    longest_wait: float = math.inf  # in which, at the run's pace, `_MOST_UNSEEN` are answered

    def is_outdated(self, size: int, now: float) -> bool:
        """Says whether the run, at this size, is due for another look.

        Two rules hold whatever a look costs. A run that has doubled is due, since a fault from the
        start shows in the first replies. So is one that has gone on for `longest_wait`.
        """
        waited = now - self.time
        if size == self.size:
            return False
        if size >= 2 * self.size or waited >= self.longest_wait:
            return True
        has_grown = abs(size - self.size) >= _LEAST_GROWTH * self.size
        is_affordable = waited * _SHARE_OF_A_CORE >= self.cpu_seconds
        return is_affordable and (has_grown or waited >= _PROGRESS_SECONDS)

    def next(self, size: int, now: float, cpu_seconds: float, progress: Progress | None) -> "Look":
        """Describes the look after this one. Even the fastest run gets half a core at most."""
        if progress is None:
            return Look(size, now, cpu_seconds, self.done, self.longest_wait)
        wait = self.longest_wait
        if self.size and progress.done > self.done:
            seconds_an_item = (now - self.time) / (progress.done - self.done)
            wait = _MOST_UNSEEN * (progress.total or progress.done) * seconds_an_item
        return Look(size, now, cpu_seconds, progress.done, max(wait, cpu_seconds))


class EarlyLooks:
    """`unchecked` gives the runs that have no check yet, and says which are under way."""

    def __init__(
        self,
        store: Store,
        unchecked: Callable[[], Mapping[str, bool]],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._store, self._unchecked, self._clock = store, unchecked, clock
        self._looks: dict[str, Look] = {}
        self._on_board: set[str] | None = None  # redacted journals

    def once(self, settings: Settings) -> None:
        unchecked = self._unchecked()
        self._clear_board(set(map(redact, unchecked)))
        self._looks = {each: self._looks.get(each, Look()) for each in unchecked if unchecked[each]}
        for journal, last in self._looks.items():
            try:
                size = files.version(journal).size
            except Exception:  # each back end raises classes of its own, and the sweep reports them
                continue
            if last.is_outdated(size, self._clock()):
                began, report = time.thread_time(), None
                try:
                    report = self._check(journal, settings)
                    # A run that has ended meanwhile is about to get its own check.
                    if report and self._unchecked().get(journal):
                        self._tell(journal, settings, report)
                finally:
                    cost, progress = time.thread_time() - began, report.progress if report else None
                    self._looks[journal] = last.next(size, self._clock(), cost, progress)

    def _tell(self, journal: str, settings: Settings, report: RunReport) -> None:
        """Shows the run on the board, alerts of its findings, and has its job stop it if it may."""
        jobs = JobRecords(self._store.files)
        job = jobs.running_in(journal)
        if errors := [each.check for each in report.findings if each.severity == "error"]:
            jobs.stop_early(journal, errors)
        assert self._on_board is not None
        self._on_board.add(redact(journal))
        stop = early_advice(job, report) if job else _HOW_TO_STOP
        recording.note_running(self._store, settings, report, job=job, stop=stop)

    def _check(self, journal: str, settings: Settings) -> RunReport | None:
        """Returns no report if the run has ended, or cannot be read just now."""
        try:
            reader = reader_of(journal)
            scan = reader.scan(journal) if reader.logs_while_running else None
        except Exception:  # it is being rewritten, or else its own check says what is wrong
            return None
        if scan is None or scan.refusal:
            return None
        inputs = recording.inputs_for(self._store, settings, scan, running=True)
        report, run = pipeline.check(journal, inputs, lambda _: scan)
        if run is None:
            log.warning("An early look failed.", journal=journal, reason=report.findings[0].message)
        has_news = report.progress or report.findings
        return report if run and has_news and not report.finished else None

    def _clear_board(self, unchecked: set[str]) -> None:
        """Takes runs off the board that have been checked or deleted."""
        if self._on_board is None:
            self._on_board = {each.journal for each in self._store.running.all()}
        for journal in self._on_board - unchecked:
            self._store.running.remove(journal)
        self._on_board &= unchecked
