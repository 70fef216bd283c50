"""Everything that Crossfoot remembers, under one root. `reports.py` lists the reports' files.

decisions/CONTENT+DECIDED-RANDOM.json    what a person accepted
lost/STARTED+PLACE+NUMBER+HARNESSES      an attempt that has no usable report
running/PLACE.json                       a run that is under way
watched/FOLDER.json                      the runs that a folder held at its first sweep
"""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from secrets import token_hex

import msgspec

from crossfoot.redaction import redact
from crossfoot.reports.board import Running
from crossfoot.reports.model import Decision, RunOutline
from crossfoot.storage.files import DamagedFile, Files, StoreError
from crossfoot.storage.names import absolute, digest, location_key, place_of
from crossfoot.storage.reports import Reports
from crossfoot.storage.summaries import JobStart, identify


class Store:
    """`Store(settings.reports)`. Nothing is created until something is written."""

    def __init__(self, location: str) -> None:
        self.files = Files(location)
        self.reports = Reports(self.files)
        self.decisions = Decisions(self.files)
        self.lost = LostAttempts(self.files)
        self.running = RunsUnderWay(self.files)
        self.backlogs = Backlogs(self.files)


class Decisions:
    """What people accepted. Each decision is a file of its own, so none replaces another."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._known: dict[str, Decision | None] = {}

    def add(self, decision: Decision) -> None:
        time = "".join(filter(str.isdigit, decision.decided))
        name = f"decisions/{decision.digest}+{time}-{token_hex(4)}.json"
        self._files.write(name, msgspec.json.encode(decision))

    def all(self) -> dict[str | None, list[Decision]]:
        """Gives the decisions on each content, oldest first. A damaged one accepts nothing."""
        names = self._files.names("decisions")
        new = [name for name in names if not self._known.get(name)]
        self._known |= dict(zip(new, self._files.read_each(self._read, new), strict=True))
        found: dict[str | None, list[Decision]] = {}
        for decision in filter(None, map(self._known.get, names)):
            found.setdefault(decision.digest, []).append(decision)
        return found

    def of(self, run: RunOutline) -> list[Decision]:
        """Gives the decisions on this run's bytes, oldest first."""
        return self.all().get(identify(run).content, [])

    def _read(self, name: str) -> Decision | None:
        with suppress(DamagedFile):
            return self._files.read_json(f"decisions/{name}", Decision)
        return None


class LostAttempt(msgspec.Struct, frozen=True, kw_only=True):
    """An attempt that has no usable report, with whatever tells which subjects it was at."""

    reason: str  # a whole sentence
    started: str  # as `sortable` writes it; if that is not known, the latest that it can be
    place: str  # of its main file, or of its job
    number: int = 0  # the checks from this number on came after it
    after: str = ""  # with no number, the checks after this time came after it
    harnesses: tuple[str, ...] = ()  # those that it can be of; empty if it can be of any
    journal: str | None = None  # its main file, or its job's folder
    sha256: str | None = None  # of its main file
    suts: tuple[str, ...] = ()
    benchmarks: tuple[str, ...] = ()
    job: JobStart | None = None
    address: str = ""  # its file in the store
    content: str | None = None  # of its files, if they were checked and refused

    @property
    def key(self) -> str:
        """Gives what a decision on it is stored under, however often it is recorded."""
        return self.content or digest(f"lost {self.started} {self.place}")


class LostAttempts:
    """The attempts whose check failed, or whose job left no run."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._spare = Files(str(spare_folder(files.address(""))))

    def add(self, lost: LostAttempt) -> None:
        """Records one, even in a full store, since the file's name alone says enough.

        If the store takes no file at all, a folder on this machine keeps it until the store does.
        """
        name = f"lost/{lost.started}+{lost.place}+{lost.number}+{'.'.join(lost.harnesses)}"
        content = msgspec.json.encode(lost)
        try:
            self._files.write(name, content)
        except StoreError:
            with suppress(StoreError):
                self._files.claim(name)
            with suppress(StoreError):
                self._spare.write(name, content)

    def all(self) -> list[LostAttempt]:
        """Lists them, oldest first. Those that this machine has kept move to the store."""
        kept = {name: self._spare.read(name) or b"" for name in self._kept_here()}
        with suppress(StoreError):
            for name, content in kept.items():
                self._files.write(name, content)
                self._spare.remove(name)
        names = [f"lost/{name}" for name in self._files.names("lost")]
        stored = dict(zip(names, self._files.read_each(self._files.read, names), strict=True))
        found = (_lost_attempt(name, content) for name, content in sorted((stored | kept).items()))
        return list(filter(None, found))

    def _kept_here(self) -> list[str]:
        with suppress(StoreError):
            return [f"lost/{name}" for name in self._spare.names("lost")]
        return []


def _lost_attempt(name: str, content: bytes | None) -> LostAttempt | None:
    with suppress(msgspec.DecodeError, UnicodeDecodeError):
        lost = msgspec.json.decode(content or b"", type=LostAttempt)
        return msgspec.structs.replace(lost, address=name)
    with suppress(ValueError):
        started, place, number, harnesses = name.removeprefix("lost/").split("+")
        return LostAttempt(
            reason="The store could not take its report.",
            started=started,
            place=place,
            number=int(number),
            harnesses=tuple(filter(None, harnesses.split("."))),
            address=name,
        )
    return None


class RunsUnderWay:
    """The runs that have been looked at while they grow, until their final checks."""

    def __init__(self, files: Files) -> None:
        self._files = files

    def add(self, run: Running) -> None:
        self._files.write(f"running/{place_of(run.journal)}.json", msgspec.json.encode(run))

    def remove(self, journal: str) -> None:
        self.remove_at(place_of(journal))

    def remove_at(self, place: str) -> None:
        self._files.remove(f"running/{place}.json")

    def all(self) -> list[Running]:
        found = []
        for name in self._files.names("running"):
            with suppress(DamagedFile):
                found.append(self._files.read_json(f"running/{name}", Running))
        return list(filter(None, found))


class Backlogs:
    """The runs that each watched folder held at its very first sweep, until they are summed up.

    A backlog is a set of redacted journals.
    """

    def __init__(self, files: Files) -> None:
        self._files = files

    def get(self, folder: str) -> set[str] | None:
        """Returns None before the first sweep, or if the file is damaged."""
        return self._read(f"{location_key(folder)}.json")

    def put(self, folder: str, backlog: Collection[str]) -> None:
        by_place = {location_key(journal): journal for journal in sorted(backlog)}
        self._files.write(f"watched/{location_key(folder)}.json", msgspec.json.encode(by_place))

    def holds(self, journal: str) -> bool:
        """Says whether a summary that is still to come will tell of this run."""
        place = redact(absolute(journal))
        with suppress(StoreError):  # in doubt, the run gets an alert of its own
            return any(place in (self._read(name) or ()) for name in self._files.names("watched"))
        return False

    def _read(self, name: str) -> set[str] | None:
        with suppress(DamagedFile):
            stored = self._files.read_json(f"watched/{name}", dict[str, str])
            return None if stored is None else set(map(redact, stored.values()))
        return None


def spare_folder(identity: str) -> Path:
    """Gives the folder on this machine that stands in while a store is full or out of reach."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    return cache / "crossfoot" / digest(identity)
