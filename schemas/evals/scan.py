"""The parts of reading a run that do not depend on its layout."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

from crossfoot.errors import CrossfootError
from crossfoot.reading import files
from crossfoot.reading.decoding import decode
from crossfoot.reading.limits import Refused, require
from crossfoot.reading.lines import Lines
from crossfoot.schemas.credentials import Credential, find_credentials
from crossfoot.schemas.evals.settings import digest
from crossfoot.schemas.reader import Scan, Watch
from crossfoot.schemas.values import MAX_NAME

MAX_DAMAGE = 10_000  # entries that cannot be read
MAX_ITEMS = 2_000_000
MAX_VALUES = 10_000_000  # one for each sample and each of its metrics or scorers

_PACK_EVERY = 5_000
_YEAR_9999 = 253_370_764_800  # in seconds since 1970
_CREDENTIALS = re.compile(r"(?<=://)[^/]*@|\?.*")


class Damage(NamedTuple):
    """Something that could not be read."""

    problem: str
    test: str | None = None
    line: int | None = None
    detail: str | None = None


class Remedies(NamedTuple):
    """The advice of the shared checks that needs a harness's own words."""

    token_limit: str
    no_samples: str
    samples_left_behind: str


@dataclass
class EvalScan(Scan):
    remedies: ClassVar[Remedies]

    model: str = ""
    run_id: str | None = None
    started: float | None = None  # seconds since 1970
    is_partial: bool = False  # the main file is still being written
    entries: int = 0  # how many there are, readable or not
    damage: list[Damage] = field(default_factory=list)
    credentials: list[Credential] = field(default_factory=list)  # in the main file

    def add_damage(self, damage: Damage) -> None:
        self.damage.append(damage)
        require(len(self.damage), MAX_DAMAGE, "damaged entries")

    def add_item(self, task: str, id: str) -> int:
        self.keys.append((self.model, task, id))
        return len(self.keys) - 1

    def count_entry(self) -> int:
        """Counts an entry and gives its number. Now and then it packs the rows, to save memory."""
        self.entries += 1
        if not self.entries % _PACK_EVERY:
            self.pack()
        return self.entries

    def pack(self) -> None:
        require(len(self.keys), MAX_ITEMS, "items")
        for table in self.tables.values():
            table.pack()
            require(table.size, MAX_VALUES, "values")


@contextmanager
def hashed_file(path: str, watch: Watch | None = None) -> Iterator[files.Hashed]:
    try:
        with files.open_binary(path) as file:
            yield files.Hashed(watch(file) if watch else file)
    except OSError as error:
        raise CrossfootError(f"Cannot read {path}: {files.reason(error)}.") from None


def read_json(lines: Lines, most_bytes: int) -> Any:
    """Reads a file that is one JSON value. Raises ValueError, with a reason that quotes no text."""
    text = bytearray()
    for block in lines.blocks():
        text += block
        if len(text) > most_bytes:
            raise Refused(f"The file holds over {most_bytes >> 20:,} MiB of JSON.")
    if lines.cut or not text or text.isspace():
        raise ValueError(lines.cut or "it is empty")
    if b"\0" in text[:4]:
        raise Refused("This file is UTF-16, or is not text. Save it as UTF-8.")
    try:
        return decode(bytes(text))
    except (ValueError, RecursionError):
        raise ValueError("it is cut off, or is not JSON") from None


def siblings(path: str) -> dict[str, str]:
    """Lists the files in a file's folder by name, with their paths spelt as its own is."""
    prefix = path.removesuffix(file_name(path))
    found = files.children(files.parent(path))
    return {each.name: prefix + each.name for each in found if not each.is_folder}


def file_name(path: str) -> str:
    return path.rpartition("/")[2]


def plausible_time(seconds: float | None) -> float | None:
    return seconds if seconds is not None and 0 < seconds < _YEAR_9999 else None


@lru_cache(1024)  # it is asked for each call in a log
def model_name(name: str) -> str:
    """Takes credentials out of a model's name.

    It can be a URL, or run on into the next argument if the comma between them was left out.
    """
    name = (_CREDENTIALS.sub("", name) if "://" in name else name)[:MAX_NAME]
    if find_credentials(name):
        first = re.split(r"[\s;&?]", name)[0]
        return digest(name) if find_credentials(first) or not first else first
    return name or "unnamed"
