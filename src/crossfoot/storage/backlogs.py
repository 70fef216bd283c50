"""The runs that each watched folder held at its very first sweep, until they are summed up."""

import msgspec

from crossfoot.errors import CrossfootError
from crossfoot.storage.files import Files
from crossfoot.storage.names import Revision, location_key

Backlog = dict[str, str]  # journals, by revision key


class Backlogs:
    def __init__(self, files: Files) -> None:
        self._files = files

    def get(self, folder: str) -> Backlog | None:
        """None before the first sweep, and empty once the backlog has been summed up."""
        return self._read(f"{location_key(folder)}.json")

    def set(self, folder: str, backlog: Backlog) -> None:
        self._files.write(f"watched/{location_key(folder)}.json", msgspec.json.encode(backlog))

    def holds(self, journal: str) -> bool:
        """Whether a summary that is still to come will tell of the journal as it is now."""
        try:
            key = Revision.of(journal).key
        except CrossfootError:  # it has gone, and the summary leaves it out
            return False
        return any(key in (self._read(name) or {}) for name in self._files.names("watched"))

    def _read(self, name: str) -> Backlog | None:
        return self._files.read_json(f"watched/{name}", Backlog)
