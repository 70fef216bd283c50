"""Reports each path in a watched folder that cannot be read: once, and once when that is over."""

from collections.abc import Mapping
from contextlib import suppress

import msgspec

from crossfoot.alerts.notifier import Notifier
from crossfoot.logs import log
from crossfoot.redaction import redact
from crossfoot.storage.files import DamagedFile, Files
from crossfoot.storage.names import location_key

PATIENCE_SECONDS = 10  # a copy can set a folder's permissions last


class UnreadablePaths:
    def __init__(self, folder: str, notifier: Notifier, files: Files) -> None:
        self._notifier, self._files = notifier, files
        self._name = f"sweeps/{location_key(folder)}+unreadable.json"
        self._since: dict[str, float] = {}
        self._reported: set[str] = set()
        with suppress(DamagedFile):
            self._reported = files.read_json(self._name, set[str]) or set()

    def report(self, problems: Mapping[str, str], undecided: set[str], now: float) -> None:
        """`problems` are sentences, by path. The `undecided` paths have yet to be tried."""
        problems = {redact(path): problem for path, problem in problems.items()}
        self._since = {path: self._since.get(path, now) for path in problems}
        lasting = {path for path, since in self._since.items() if now - since >= PATIENCE_SECONDS}
        new = lasting - self._reported
        over = self._reported.difference(problems, map(redact, undecided))
        for path in new:
            log.error(problems[path])
            advice = "Mend it or remove it. The other runs are checked as usual."
            self._notifier.failed(f"read {path}", f"read {path}", problems[path], advice)
        for path in over:
            self._notifier.works_again(f"read {path}", f"{path} is no longer in the way")
        if new or over:
            self._reported = (self._reported | new) - over
            self._files.write(self._name, msgspec.json.encode(self._reported))
