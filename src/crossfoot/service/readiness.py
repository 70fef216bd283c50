"""Decides when a journal that a sweep has found is ready for its check."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

from crossfoot.engine.harness import Probe
from crossfoot.harnesses import harness_of
from crossfoot.settings import Settings
from crossfoot.storage.names import Revision

_COPY_SECONDS = 10  # a copy can keep its old dates, and its record is then a moment behind


@dataclass
class _Sighting:
    first: float
    probe: Probe | None = None
    next_probe: float = 0


class Readiness:
    def __init__(self, settings: Settings, clock: Callable[[], float] = time.time) -> None:
        self._settings = settings
        self._clock = clock
        self._sightings: dict[str, _Sighting] = {}

    def is_ready(self, revision: Revision) -> bool:
        """Whether it is complete, or has waited long enough for its end or for its record."""
        limits = self._settings.sweep
        if revision.key not in self._sightings:  # a journal that keeps growing is never read
            self._sighting(revision)
            return False
        if self._is_unchanged_for(revision, max(limits.quiet_seconds, limits.record_wait_seconds)):
            return True
        found = self.probe(revision)
        if not found.ended:
            return self._is_unchanged_for(revision, limits.quiet_seconds)
        if found.awaits_files:
            return self._is_unchanged_for(revision, limits.record_wait_seconds)
        return True

    def is_past_waiting(self, revision: Revision) -> bool:
        """Whether a journal that is over is too old to wait for its record. Reads nothing."""
        return self._clock() - revision.modified >= self._settings.sweep.record_wait_seconds

    def is_over(self, revision: Revision) -> bool:
        """Whether nothing more will be written to it."""
        age = self._clock() - revision.modified
        return age >= self._settings.sweep.quiet_seconds or self.probe(revision).ended

    def probe(self, revision: Revision) -> Probe:
        """Reads a revision once, and then ever more rarely for as long as its record is missing."""
        sighting, now = self._sighting(revision), self._clock()
        if sighting.probe is None or (sighting.probe.awaits_files and now >= sighting.next_probe):
            sighting.probe = harness_of(revision.journal).probe(
                revision.journal, self._settings.record_folders
            )
            sighting.next_probe = now + (now - sighting.first) / 8
        return sighting.probe

    def forget_all_but(self, revision_keys: Collection[str]) -> None:
        self._sightings = {key: v for key, v in self._sightings.items() if key in revision_keys}

    def _sighting(self, revision: Revision) -> _Sighting:
        return self._sightings.setdefault(revision.key, _Sighting(self._clock()))

    def _is_unchanged_for(self, revision: Revision, seconds: float) -> bool:
        """By the file's date, which outlasts a restart, or by our clock, if the two disagree."""
        now = self._clock()
        seen = now - self._sighting(revision).first
        return seen >= seconds or (now - revision.modified >= seconds and seen >= _COPY_SECONDS)
