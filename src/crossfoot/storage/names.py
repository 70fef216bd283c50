"""Turns journals and ids into names that are safe in any store."""

import hashlib
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from posixpath import basename

import fsspec

from crossfoot.errors import CrossfootError
from crossfoot.reading.files import is_url


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:12]


def safe_name(text: str, identity: str | None = None) -> str:
    """A readable file name. Its digest keeps apart texts that read alike."""
    readable = re.sub(r"[^A-Za-z0-9_.-]+", "-", text).strip(".-")[:90]
    return f"{readable or 'unnamed'}-{digest(identity or text)}"


def absolute(location: str) -> str:
    """A path or URL that means the same in any working directory."""
    location = location.removeprefix("file://")
    return location.rstrip("/") if is_url(location) else os.path.abspath(location)


def run_name(journal: str) -> str:
    """`run-20261231-020000-000001`, for a journal with the usual name."""
    return basename(journal.rstrip("/")).removeprefix("journal-").partition(".jsonl")[0]


def location_key(location: str) -> str:
    """Identifies a journal or folder by where it is: two copies may have different faults."""
    place = absolute(location)
    if not is_url(place):
        place = os.path.realpath(place)
    return safe_name(run_name(place), place)


@dataclass(frozen=True)
class Revision:
    """A journal as it is now. One that grows or is replaced is checked again."""

    journal: str
    modified: float  # seconds since 1970
    key: str

    @classmethod
    def of(cls, journal: str) -> "Revision":
        try:
            fs, path = fsspec.url_to_fs(absolute(journal))
            size, modified = fs.size(path), 0.0
            with suppress(NotImplementedError):  # HTTP, for one, gives no time
                modified = fs.modified(path).timestamp()
        except Exception as error:  # each back end raises classes of its own
            raise CrossfootError(f"Cannot read {journal} ({type(error).__name__}).") from None
        return cls(absolute(journal), modified, f"{location_key(journal)}+{size}+{int(modified)}")
