"""The names of things in the store. Whatever they are made from, they are safe in any store."""

import hashlib
import os
import re
from contextlib import suppress
from datetime import UTC, datetime
from posixpath import basename
from typing import NamedTuple

import msgspec

from crossfoot.errors import CrossfootError
from crossfoot.reading.files import Version, is_url, reason, version
from crossfoot.redaction import redact

UNKNOWN_START = "unknown"

_TIME_IN_NAME = re.compile(
    r"(?P<time>\d{4}-?\d\d-?\d\d[T-]\d\d-?\d\d-?\d\d(?:[.-]\d{6})?)(?P<zone>[+-]\d\d-\d\d)?"
)
_TASK_IN_NAME = re.compile(r"[+-]\d\d-\d\d_(.+)_[A-Za-z0-9]{22}\.")


class Entry(msgspec.Struct, frozen=True, order=True, array_like=True, gc=False):
    """The name of one stored report. Entries sort by the run's start."""

    started: str
    place: str
    checked: str
    benchmark_key: str

    @property
    def path(self) -> str:
        """Gives the report's file, relative to the store's root."""
        return f"{self._stem}.json"

    def attachment_path(self, name: str) -> str:
        return f"{self._stem}/{name}"

    @property
    def _stem(self) -> str:
        return f"runs/{self.benchmark_key}/{self.started}+{self.place}+{self.checked}"


class TimeInName(NamedTuple):
    time: datetime  # by the clock of the machine that wrote it
    zone: str | None  # only Inspect states it


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:12]


def safe_name(text: str, identity: str | None = None) -> str:
    """Makes a readable file name. Its digest keeps apart texts that read alike."""
    readable = re.sub(r"[^A-Za-z0-9_.-]+", "-", redact(text)).strip(".-")[:90]
    return f"{readable or 'unnamed'}-{digest(identity or text)}"


def plain_name(text: str) -> str:
    """Returns the text itself if it is a safe file name, and else its `safe_name`."""
    return text if re.fullmatch(r"(\w[\w.-]{0,89})?", text, re.ASCII) else safe_name(text)


def absolute(location: str) -> str:
    """Gives the path or URL in a form that means the same in any working directory."""
    location = location.removeprefix("file://")
    return location.rstrip("/") if is_url(location) else os.path.abspath(location)


def run_name(journal: str) -> str:
    """Names a run after its main file, as in `run-20261231-020000-000001`."""
    return basename(redact(journal).rstrip("/")).removeprefix("journal-").partition(".jsonl")[0]


def time_in_name(journal: str) -> TimeInName | None:
    """Reads the time that each harness writes into the name of a run's main file."""
    if found := _TIME_IN_NAME.search(basename(journal)):
        digits = "".join(filter(str.isdigit, found["time"])).ljust(20, "0")
        with suppress(ValueError):
            return TimeInName(datetime.strptime(digits, "%Y%m%d%H%M%S%f"), found["zone"])
    return None


def task_in_name(journal: str) -> str | None:
    """Reads the task that Inspect writes into a log's name, between the time and an id."""
    found = _TASK_IN_NAME.search(basename(journal))
    return found[1] if found else None


def location_key(location: str) -> str:
    """Gives a key for a file or folder that is the same for every spelling of its path."""
    place = absolute(location)
    if not is_url(place):
        place = os.path.realpath(place)
    return safe_name(run_name(place), place)


def place_of(journal: str) -> str:
    """Gives the key of a run's place. It is the same with and without a URL's credentials."""
    return location_key(redact(journal))


def sortable(time: str | datetime) -> str:
    """Writes a time in UTC as the store's names have it, so that text sorts as time does."""
    moment = datetime.fromisoformat(time) if isinstance(time, str) else time
    in_utc = moment.astimezone(UTC) if moment.tzinfo else moment
    return in_utc.strftime("%Y%m%dT%H%M%S.%fZ")


def journal_version(journal: str) -> Version:
    try:
        return version(absolute(journal))
    except Exception as error:  # each back end raises classes of its own
        raise CrossfootError(f"Cannot read {journal}: {reason(error)}.") from None
