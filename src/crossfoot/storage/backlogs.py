"""The runs that each watched folder held at its very first sweep, until they are summed up."""

from contextlib import suppress

import msgspec

from crossfoot.errors import CrossfootError
from crossfoot.storage.files import DamagedFile, Files
from crossfoot.storage.names import journal_key, location_key

Backlog = dict[str, str]  # redacted journals, by `journal_key`


class Backlogs:
    def __init__(self, files: Files) -> None:
        self._files = files

    def get(self, folder: str) -> Backlog | None:
        """Empty once it is summed up. None before the first sweep, and if its file is damaged."""
        return self._read(f"{location_key(folder)}.json")

    def set(self, folder: str, backlog: Backlog) -> None:
        self._files.write(f"watched/{location_key(folder)}.json", msgspec.json.encode(backlog))

    def holds(self, journal: str) -> bool:
        """Whether a summary that is still to come will tell of the journal as it is now."""
        try:
            key = journal_key(journal)
        except CrossfootError:  # it has gone, and the summary leaves it out
            return False
        return any(key in (self._read(name) or {}) for name in self._files.names("watched"))

    def _read(self, name: str) -> Backlog | None:
        with suppress(DamagedFile):
            return self._files.read_json(f"watched/{name}", Backlog)
        return None
