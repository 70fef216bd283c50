"""Work that `serve` repeats for ever, and whose lasting failure is itself an alert."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from crossfoot.alerts.compose import about_outage, about_working
from crossfoot.alerts.outbox import Outbox, send_unrecorded
from crossfoot.logs import log
from crossfoot.service.failures import presentable
from crossfoot.settings import Settings
from crossfoot.storage.files import Files, StoreError

PATIENCE_SECONDS = 60  # a shorter outage, such as a restart, wakes nobody


class Duties:
    """Each duty is named by what completes "could not …". One outage makes one alert."""

    def __init__(
        self,
        duties: Mapping[str, Callable[[], None]],
        settings: Settings,
        files: Files,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._duties = duties
        self._settings = settings
        self._outbox = Outbox(settings, files)
        self._clock = clock
        self._failing: dict[str, tuple[float, str]] = {}  # since when, and why
        self._told: set[str] | None = None  # None at first: an earlier process may have told
        self._told_unrecorded = False

    def once(self) -> None:
        for what, work in self._duties.items():
            self._attempt(what, work)
        limit = self._clock() - PATIENCE_SECONDS
        lasting = {what for what, (since, _) in self._failing.items() if since <= limit}
        if lasting - (self._told or set()):
            self._tell_of_failure({what: reason for what, (_, reason) in self._failing.items()})
        elif not self._failing and self._told != set():
            with suppress(StoreError):  # tried again after the next pass
                self._tell_of_recovery()

    def _attempt(self, what: str, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            reason = str(presentable(error))
            if what not in self._failing:
                log.error(f"Cannot {what}.", reason=reason)
            since, _ = self._failing.get(what, (self._clock(), ""))
            self._failing[what] = since, reason
        else:
            if self._failing.pop(what, None):
                log.info(f"Can {what} again.")

    def _tell_of_failure(self, reasons: Mapping[str, str]) -> None:
        alert = about_outage(reasons)
        try:
            self._outbox.post(alert)
        except StoreError:
            if not send_unrecorded(alert, self._settings):
                return
            self._told_unrecorded = True
        self._told = set(reasons)

    def _tell_of_recovery(self) -> None:
        alert = about_working()
        if self._told_unrecorded:
            self._told_unrecorded = not send_unrecorded(alert, self._settings)
        else:
            self._outbox.post(alert)
            self._told = set()
