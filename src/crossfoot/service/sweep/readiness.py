"""One run in a watched folder: when it is worth reading, and when it is ready for its check."""

from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from crossfoot.reading import files
from crossfoot.service.sweep.revisions import Revision
from crossfoot.settings import Sweep

_COPY_SECONDS = 10  # a copy can keep its old dates, and its record is then a moment behind
_BYTES_PER_SECOND = 4e6  # a journal that keeps growing is read no faster than this, on average
_LONGEST_PAUSE = 600
_LONGEST_PAUSE_FOR_SIZE = 30


class Look(NamedTuple):
    """Digests of the sizes and dates of a run's files, and of the unclaimed ones beside it."""

    own: str = ""
    nearby: str = ""


class Seen(msgspec.Struct, frozen=True):
    """A run as it was last read."""

    files: list[str]
    folders: list[str]
    look: Look = Look()

    @property
    def places(self) -> set[str]:
        return {*self.folders, *map(files.parent, self.files)}


@dataclass(eq=False)
class WatchedRun:
    journal: str
    seen: Seen
    changed: float  # when a sweep last saw one of its own files change
    is_settled: bool = False  # as it is now, it needs no check
    was_settled: bool = False
    revision: Revision | None = None  # if it has been read since it changed
    problem: str | None = None  # why the last reading failed
    _own: str = ""
    _last_read: float = 0
    _size: int = 0
    _vain_readings: int = 0
    _nearby_changed: float | None = None

    def __post_init__(self) -> None:
        self._own, self.places = self.seen.look.own, self.seen.places

    def is_worth_reading(self, look: Look, now: float) -> bool:
        """Not while it is being written, and ever more rarely while reading shows nothing new."""
        pause = min(2**self._vain_readings - 1, _LONGEST_PAUSE)
        if look.own != self._own:
            self._own, self.changed, self._vain_readings = look.own, now, 0
            self.revision, self.is_settled = None, False
            return False
        is_nearby_new = look.nearby != self.seen.look.nearby
        if not (self.revision or self.is_settled):
            for_size = min(self._size / _BYTES_PER_SECOND, _LONGEST_PAUSE_FOR_SIZE)
            return now - self._last_read >= max(pause, 0 if is_nearby_new else for_size)
        self._nearby_changed = (self._nearby_changed or now) if is_nearby_new else None
        return self._nearby_changed is not None and now - self._nearby_changed >= pause

    def was_read(self, revision: Revision, seen: Seen, now: float) -> None:
        if seen.files == self.seen.files and (self.revision or self.is_settled):
            self._vain_readings += 1
        else:
            self.is_settled = False
            self.changed = now if self.revision or self.was_settled else self.changed
        self.revision = None if self.is_settled else revision
        self.seen, self.places, self.problem = seen, seen.places, None
        self._own, self._size = seen.look.own, revision.size
        self._last_read, self._nearby_changed = now, None

    def was_unreadable(self, problem: str, now: float) -> None:
        self.revision, self.is_settled, self.problem = None, False, problem
        self._last_read, self._vain_readings = now, self._vain_readings + 1

    def settle(self) -> None:
        self.is_settled = self.was_settled = True
        self.revision = None
        self._vain_readings = max(self._vain_readings, 2)  # a new run claims its files meanwhile

    def has_rested(self, seconds: float, now: float) -> bool:
        """By the files' dates, which outlast a restart, or by our clock, if the two disagree."""
        assert self.revision is not None
        watched, age = now - self.changed, now - self.revision.modified
        return watched >= seconds or (age >= seconds and watched >= _COPY_SECONDS)

    def is_ready(self, limits: Sweep, now: float) -> bool:
        """Whether it is complete, or has waited long enough for its end or its other files."""
        assert self.revision is not None
        if not self.revision.probe.ended:
            return self.has_rested(limits.quiet_seconds, now)
        return not self.revision.probe.awaits_files or self.has_rested(
            limits.record_wait_seconds, now
        )
