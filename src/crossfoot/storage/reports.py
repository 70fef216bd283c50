"""Stored reports. Each check adds one, and none is ever replaced.

    checks/NUMBER-RANDOM.json                    the summary of a check, written first
    records/SHA256.json                          a copy of a result file that was checked
    runs/BENCHMARK/STARTED+PLACE+CHECKED/NAME    the report's attachments
    runs/BENCHMARK/STARTED+PLACE+CHECKED.json    the report, written last
    untold/CHECKED                               a check whose alert has not been queued yet
    cache/summaries-1.zst                        many summaries in one file, which can be deleted

A summary outlasts its report, so a report that is lost or was never written leaves a trace.
"""

import hashlib
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from secrets import token_hex
from typing import Any, NamedTuple, TypeVar

import msgspec
import zstandard
from msgspec.structs import replace

from crossfoot.reports.model import FORMAT_VERSION, Attempt, RunReport
from crossfoot.storage.files import DamagedFile, Files, StoreError
from crossfoot.storage.names import UNKNOWN_START, Entry, place_of, safe_name, sortable
from crossfoot.storage.summaries import CheckSummary, Circumstances, summarise
from crossfoot.storage.upgrade import checks_without_reports, upgraded

# The attachments of a report
PAGE = "report.html"
ROWS = "offending-rows.csv"

_CACHE = "cache/summaries-1.zst"
_TRUST_SECONDS = 600  # for so long, a remote file that was found whole is not read again
_MOST_UNCACHED = 200  # summaries that are read one by one before the cache is written again


class StoredReport(msgspec.Struct, frozen=True, kw_only=True):
    """The JSON of `--format json` for one run, with a few keys more."""

    format_version: int = FORMAT_VERSION
    checked: datetime
    flow_run_url: str | None = None
    policy_overrides: dict[str, Any] = {}
    attachments: list[str] = []
    copies: list[str] = []  # the digests of the result files that were kept
    trial: bool = False
    circumstances: Circumstances = Circumstances()
    runs: tuple[RunReport]

    @property
    def run(self) -> RunReport:
        return self.runs[0]


class _RunAttempts(msgspec.Struct):
    attempts: list[Attempt] = []


class _StoredAttempts(msgspec.Struct):
    runs: tuple[_RunAttempts]
    format_version: int
    circumstances: Circumstances | None = None


class _Versioned(msgspec.Struct):
    format_version: int


Stored = TypeVar("Stored", StoredReport, _StoredAttempts)


class Listing(NamedTuple):
    """Every check that has left a trace in the store."""

    checks: list[CheckSummary]
    gone: set[Entry]  # the checks among them that have no report
    unreadable: list[Entry]  # reports that are gone or damaged, and have no summary


class Reports:
    """What is stored never changes, so each summary is read once for as long as this lives."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._summaries: dict[str, CheckSummary] = {}  # by the path that each was read from
        self._uncached = 0
        self._attempts: dict[Entry, list[Attempt]] = {}
        self._whole_copies: set[str] = set()
        self._trusted_since = time.monotonic()
        # These are for going through a report task by task.
        self.recall = lru_cache(maxsize=8)(self.load)
        self.recall_attachment = lru_cache(maxsize=8)(self.attachment)

    def add(
        self,
        report: RunReport,
        attachments: Mapping[str, bytes] | None = None,
        *,
        flow_run_url: str | None = None,
        policy_overrides: dict[str, Any] | None = None,
        copies: Mapping[str, bytes] | None = None,
        circumstances: Circumstances = Circumstances(),  # noqa: B008
        untold: bool = False,
    ) -> Entry:
        """Stores a report. `copies` are of the run's result files.

        With `untold`, the check counts as unfinished until `mark_told`.
        """
        attachments = attachments or {}
        kept = {hashlib.sha256(content).hexdigest(): content for content in (copies or {}).values()}
        now, circumstances = datetime.now(UTC), replace(circumstances, number=self.next_number())
        entry = Entry(
            started=sortable(report.started) if report.started else UNKNOWN_START,
            place=place_of(report.journal),
            checked=f"{sortable(now)}-{token_hex(2)}",
            benchmark_key=benchmark_key(report.benchmarks),
        )
        stored = StoredReport(
            checked=now,
            flow_run_url=flow_run_url,
            policy_overrides=policy_overrides or {},
            attachments=sorted(attachments),
            copies=list(kept),
            trial=report.trial,
            circumstances=circumstances,
            runs=(report,),
        )
        if untold:
            self._files.claim(f"untold/{entry.checked}")
        summary = msgspec.json.encode(_summary(entry, stored))
        self._files.write(f"checks/{circumstances.number:09}-{token_hex(4)}.json", summary)
        for sha256, content in kept.items():
            self._files.write(f"records/{sha256}.json", content)
        for name, content in attachments.items():
            self._files.write(entry.attachment_path(name), content)
        self._files.write(entry.path, msgspec.json.encode(stored))
        return entry

    def next_number(self) -> int:
        """Gives a number above that of every check so far."""
        named = (name.partition("-")[0] for name in reversed(self._files.names("checks")))
        last = next((int(number) for number in named if number.isdecimal()), 0)
        return 1 + max([last, *(each.circumstances.number for each in self._summaries.values())])

    def mark_told(self, entry: Entry) -> None:
        self._files.remove(f"untold/{entry.checked}")

    def untold(self) -> set[str]:
        """Gives the `checked` of each entry whose alert has not been queued."""
        return set(self._files.names("untold"))

    def load(self, entry: Entry) -> StoredReport:
        """Reads a whole report, in today's form. Raises StoreError if it is gone or damaged."""
        stored = self._decode(entry, StoredReport)
        if stored.circumstances.number:
            return stored
        run = upgraded(stored.run, stored.trial or bool(stored.policy_overrides))
        return replace(stored, trial=run.trial, runs=(run,))

    def attempts(self, entry: Entry) -> list[Attempt]:
        """Reads only a report's attempts, which is far quicker. Raises as `load` does."""
        if (attempts := self._attempts.get(entry)) is None:
            stored = self._decode(entry, _StoredAttempts)
            run = stored.runs[0] if stored.circumstances else self.load(entry).run
            attempts = self._attempts[entry] = run.attempts
        return attempts

    def has_copy(self, sha256: str) -> bool:
        """Says whether the result file with this digest is kept and whole."""
        if sha256 not in self._whole_copies and self.copy(sha256) is None:
            return False
        self._whole_copies.add(sha256)
        return True

    def attachment(self, entry: Entry, name: str) -> bytes | None:
        return self._files.read(entry.attachment_path(name))

    def copy(self, sha256: str) -> bytes | None:
        """Reads the result file with this digest, if it is kept and whole."""
        content = self._files.read(f"records/{sha256}.json")
        is_whole = content is not None and hashlib.sha256(content).hexdigest() == sha256
        return content if is_whole else None

    def entries(self) -> list[Entry]:
        """Lists every stored report, reruns included, newest first."""
        return sorted(self._list_reports()[0], reverse=True)

    def listing(self) -> Listing:
        """Gives the summary of every check. That of a report with none is made from the report."""
        if self._files.is_local or time.monotonic() - self._trusted_since > _TRUST_SECONDS:
            self._attempts, self._whole_copies, self._trusted_since = {}, set(), time.monotonic()
        reports, folders = self._list_reports()  # first, since a summary precedes its report
        names = [f"checks/{name}" for name in self._files.names("checks")]
        if not self._summaries:
            self._summaries = self._read_cache()
        self._read_new(dict.fromkeys(names))
        found = {it.entry: it for name in names if (it := self._summaries.get(name))}
        bare = {entry.path: entry for entry in reports if entry not in found}
        self._read_new(bare)
        found |= {it.entry: it for path in bare if (it := self._summaries.get(path))}
        if self._uncached > _MOST_UNCACHED:
            self._write_cache([*names, *bare])
        unreadable = sorted((reports | folders) - found.keys())
        places = (each.place for each in (*found, *unreadable))
        unreadable += checks_without_reports(self._files, places)
        return Listing(list(found.values()), found.keys() - reports, unreadable)

    def _list_reports(self) -> tuple[set[Entry], set[Entry]]:
        """Lists the entries that have a report, and those that have a folder of attachments."""
        reports: set[Entry] = set()
        folders: set[Entry] = set()
        keys = self._files.names("runs")
        listed = self._files.read_each(self._files.names, [f"runs/{key}" for key in keys])
        for key, names in zip(keys, listed, strict=True):
            for name in names:
                if len(parts := name.removesuffix(".json").split("+")) == 3:
                    entry = Entry(parts[0], parts[1], parts[2], key)
                    (reports if name.endswith(".json") else folders).add(entry)
        return reports, folders

    def _read_new(self, paths: Mapping[str, Entry | None]) -> None:
        """Reads the summaries that are not known yet: from their own files, or from reports."""

        def read(path: str) -> CheckSummary | None:
            with suppress(DamagedFile):
                if entry := paths[path]:
                    return _summary(entry, self.load(entry))
                return self._files.read_json(path, CheckSummary)
            return None

        new = [path for path in paths if path not in self._summaries]
        for path, summary in zip(new, self._files.read_each(read, new), strict=True):
            if summary:
                self._summaries[path] = summary
                self._uncached += 1

    def _read_cache(self) -> dict[str, CheckSummary]:
        with suppress(zstandard.ZstdError, msgspec.DecodeError):
            if content := self._files.read(_CACHE):
                packed = zstandard.decompress(content)
                return msgspec.msgpack.decode(packed, type=dict[str, CheckSummary])
        return {}

    def _write_cache(self, paths: list[str]) -> None:
        known = {path: self._summaries[path] for path in paths if path in self._summaries}
        compressor = zstandard.ZstdCompressor(write_checksum=True)
        with suppress(StoreError):  # a reader may have no right to write
            self._files.write(_CACHE, compressor.compress(msgspec.msgpack.encode(known)))
        self._uncached = 0

    def _decode(self, entry: Entry, shape: type[Stored]) -> Stored:
        content = self._files.read(entry.path) or b""
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            stored = msgspec.json.decode(content, type=shape)
            if stored.format_version <= FORMAT_VERSION:
                return stored
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            version = msgspec.json.decode(content, type=_Versioned).format_version
            if version > FORMAT_VERSION:
                raise DamagedFile(f"{entry.path} has format {version}; upgrade Crossfoot.")
        raise DamagedFile(f"The stored report {entry.path} is damaged or gone.")


def benchmark_key(benchmarks: Sequence[str]) -> str:
    """Gives the name of the folder that holds the reports of these benchmarks."""
    return safe_name(" ".join(sorted(benchmarks)))


def _summary(entry: Entry, stored: StoredReport) -> CheckSummary:
    has_page = PAGE in stored.attachments
    return summarise(entry, stored.run, stored.circumstances, stored.copies, has_page)
