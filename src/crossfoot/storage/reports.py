"""Stored reports. Each check adds one, and none is ever replaced.

    runs/BENCHMARK/STARTED+JOURNAL+CHECKED.json    the report, written last
    runs/BENCHMARK/STARTED+JOURNAL+CHECKED/NAME    its attachments
    records/SHA256.json                            a copy of a record that was checked

The names alone say which runs a benchmark has and in what order, so a history needs one listing.
"""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from secrets import token_hex
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from crossfoot.reports.model import FORMAT_VERSION, RunOutline, RunReport
from crossfoot.storage.files import Files, StoreError
from crossfoot.storage.identity import run_key
from crossfoot.storage.migration import from_release_0_1
from crossfoot.storage.names import location_key, safe_name

UNKNOWN_START = "unknown"


class StoredReport(msgspec.Struct, frozen=True, kw_only=True):
    """The JSON of `--format json` for one run, with a few keys more."""

    format_version: int = FORMAT_VERSION
    checked: datetime
    flow_run_url: str | None = None
    policy_overrides: dict[str, Any] = {}
    attachments: list[str] = []
    copies: list[str] = []  # the digests of the records that were kept
    trial: bool = False
    runs: tuple[RunReport]

    @property
    def run(self) -> RunReport:
        return self.runs[0]


class StoredOutline(msgspec.Struct, frozen=True):
    """The little of a stored report that sign-off needs, which is far quicker to decode."""

    runs: tuple[RunOutline]
    format_version: int
    attachments: list[str] = []
    trial: bool = False

    @property
    def run(self) -> RunOutline:
        return self.runs[0]


Stored = TypeVar("Stored", StoredReport, StoredOutline)


class _Versioned(msgspec.Struct):
    format_version: int


@dataclass(frozen=True, order=True)
class Entry:
    """The name of one stored report. Entries sort by the run's start, then by the check's time."""

    started: str
    journal_key: str
    checked: str
    benchmark_key: str

    @property
    def path(self) -> str:
        """Relative to the store's root, as is `attachment_path`."""
        return f"{self._stem}.json"

    def attachment_path(self, name: str) -> str:
        return f"{self._stem}/{name}"

    @property
    def _stem(self) -> str:
        return f"runs/{self.benchmark_key}/{self.started}+{self.journal_key}+{self.checked}"


class Reports:
    def __init__(self, files: Files) -> None:
        self._files = files

    def add(
        self,
        report: RunReport,
        attachments: Mapping[str, bytes] | None = None,
        *,
        flow_run_url: str | None = None,
        policy_overrides: dict[str, Any] | None = None,
        copies: Mapping[str, bytes] | None = None,
    ) -> Entry:
        """`copies` are of the run's result files. A report that is listed has all its files."""
        attachments = attachments or {}
        kept = {hashlib.sha256(content).hexdigest(): content for content in (copies or {}).values()}
        now = datetime.now(UTC)
        entry = Entry(
            started=_sortable(report.started) if report.started else UNKNOWN_START,
            journal_key=location_key(report.journal),
            checked=f"{_sortable(now)}-{token_hex(2)}",
            benchmark_key=_benchmark_key(report.benchmarks),
        )
        stored = StoredReport(
            checked=now,
            flow_run_url=flow_run_url,
            policy_overrides=policy_overrides or {},
            attachments=sorted(attachments),
            copies=list(kept),
            trial=report.trial,
            runs=(report,),
        )
        for sha256, content in kept.items():
            self._files.write(f"records/{sha256}.json", content)
        for name, content in attachments.items():
            self._files.write(entry.attachment_path(name), content)
        self._files.write(entry.path, msgspec.json.encode(stored))
        return entry

    def load(self, entry: Entry) -> StoredReport:
        stored = self._decode(entry, StoredReport)
        if stored.run.crossfoot_version or stored.run.attempts:
            return stored
        trial = stored.trial or bool(stored.policy_overrides)
        return replace(stored, trial=trial, runs=(from_release_0_1(stored.run, trial),))

    def outline(self, entry: Entry) -> StoredOutline:
        stored = self._decode(entry, StoredOutline)
        if stored.run.crossfoot_version:
            return stored
        whole = self.load(entry)
        return replace(stored, trial=whole.trial, runs=whole.runs)

    def copy(self, sha256: str) -> bytes | None:
        """The record with this digest, if it is kept and whole."""
        content = self._files.read(f"records/{sha256}.json")
        is_whole = content is not None and hashlib.sha256(content).hexdigest() == sha256
        return content if is_whole else None

    def _decode(self, entry: Entry, shape: type[Stored]) -> Stored:
        content = self._files.read(entry.path) or b""
        try:
            version = msgspec.json.decode(content, type=_Versioned).format_version
            if version > FORMAT_VERSION:
                raise StoreError(f"{entry.path} has format {version}; upgrade Crossfoot.")
            return msgspec.json.decode(content, type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise StoreError(f"The stored report {entry.path} is damaged or gone.") from None

    def attachment(self, entry: Entry, name: str) -> bytes | None:
        return self._files.read(entry.attachment_path(name))

    def entries(self) -> list[Entry]:
        """Every stored report, reruns included, newest first."""
        folders = self._files.names("runs")
        return sorted((entry for key in folders for entry in self._entries(key)), reverse=True)

    def earlier_runs(self, benchmarks: Sequence[str], before: str | datetime) -> list[Entry]:
        """The latest report of each run of `benchmarks` that started earlier, newest first."""
        limit = _sortable(before)
        entries = self._entries(_benchmark_key(benchmarks))
        by_check = sorted((e for e in entries if e.started < limit), key=lambda e: e.checked)
        return sorted({entry.journal_key: entry for entry in by_check}.values(), reverse=True)

    def checks_of(self, run: RunOutline) -> list[RunReport]:
        """Those of a run that says when it began, oldest first and without trials."""
        started, checks = run.started and _sortable(run.started), []
        entries = self._entries(_benchmark_key(run.benchmarks))
        for entry in sorted(entries, key=lambda entry: entry.checked):
            with suppress(StoreError):  # the board reports it
                if entry.started == started and not (stored := self.load(entry)).trial:
                    checks += [stored.run] * (run_key(stored.run) == run_key(run))
        return checks

    def _entries(self, benchmark_key: str) -> list[Entry]:
        names = self._files.names(f"runs/{benchmark_key}")
        parts = (name.removesuffix(".json").split("+") for name in names if name.endswith(".json"))
        return [Entry(part[0], part[1], part[2], benchmark_key) for part in parts if len(part) == 3]


def _benchmark_key(benchmarks: Sequence[str]) -> str:
    return safe_name(" ".join(sorted(benchmarks)))


def _sortable(time: str | datetime) -> str:
    moment = datetime.fromisoformat(time) if isinstance(time, str) else time
    in_utc = moment.astimezone(UTC) if moment.tzinfo else moment
    return in_utc.strftime("%Y%m%dT%H%M%S.%fZ")
