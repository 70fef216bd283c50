"""Finds and reads the record and the annotations file that belong to a journal."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from crossfoot.errors import CrossfootError, UsageError
from crossfoot.harnesses.modelbench import limits
from crossfoot.harnesses.modelbench.journal import JournalScan, tables_of
from crossfoot.harnesses.modelbench.ownership import (
    OTHER_JOB_ID,
    RunFacts,
    claim,
    export_is_stale,
    run_facts,
)
from crossfoot.reading import files
from crossfoot.reading.decoding import decode
from crossfoot.reports.model import CheckedFile
from crossfoot.schemas.columns import Table
from crossfoot.schemas.modelbench import record_entries as entries
from crossfoot.schemas.modelbench.record_entries import EXPORT_PREFIX, RECORD_PREFIX, RecordEntries

_MAX_RENAMED = 50  # other JSON files of one folder that are opened in search of a renamed record


@dataclass
class Found:
    """The outcome of the search for one benchmark's files."""

    benchmark: str
    record: str | None = None  # the path, if the record is this run's
    export: str | None = None  # likewise
    absence: str = "there is no record"  # why `record` is None
    damage: list[str] = field(default_factory=list)
    contradictions: list[str] = field(default_factory=list)
    stale_export: bool = False
    files: list[CheckedFile] = field(default_factory=list)  # those read as this run's
    copies: dict[str, bytes] = field(default_factory=dict)  # of the record, by path


@dataclass
class Records:
    searches: list[Found]
    tables: dict[str, Table]
    folders: list[str]  # that were searched

    @property
    def files(self) -> list[CheckedFile]:
        return [file for found in self.searches for file in found.files]

    @property
    def copies(self) -> dict[str, bytes]:
        return {path: text for found in self.searches for path, text in found.copies.items()}


@dataclass
class _Document:
    path: str
    text: bytes
    content: Any = None
    damage: str | None = None

    def checked_as(self, role: Literal["record", "annotations"]) -> CheckedFile:
        return CheckedFile(role, self.path, hashlib.sha256(self.text).hexdigest())


def read_records(
    scan: JournalScan, record: str | None = None, folders: Sequence[str] = ()
) -> Records:
    """`record` names the file, or the one folder to search. `folders` adds to the usual places."""
    run, rows = run_facts(scan), RecordEntries()
    given, places = None, [*folders, *_usual_places(scan.journal)]
    if record:
        try:
            given, places = (None, [record]) if files.is_folder(record) else (record, [])
        except OSError:
            raise UsageError(f"There is no record at {record}.") from None
    searches = []
    for benchmark in run.benchmarks if run.expects_record else []:
        candidates = iter([given]) if given else _candidates(benchmark, places)
        searches.append(_search(run, benchmark, candidates, rows))
        if given:
            searches[-1].absence = "the file that was given is not this run's record"
    tables = tables_of(rows)
    for table in tables.values():
        table.pack()
    return Records(searches, tables, list(dict.fromkeys(places)))


def _usual_places(journal: str) -> list[str]:
    beside = files.parent(journal)
    run = files.parent(beside)
    webs = [files.join(folder, "web") for folder in (run, files.parent(run))]  # the 2024 default
    return [files.join(run, "records"), files.join(beside, "records"), beside, run, *webs]


def _candidates(benchmark: str, places: list[str]) -> Iterator[str]:
    """The files named for the benchmark first, then any that may have been renamed."""
    renamed: list[str] = []
    for place in dict.fromkeys(places):
        listed = [each for each in _listing(place) if not each.name.startswith(EXPORT_PREFIX)]
        yield from (child.path for child in listed if benchmark in child.name)
        renamed += [child.path for child in listed if benchmark not in child.name][:_MAX_RENAMED]
    yield from renamed


def _listing(folder: str) -> list[files.Child]:
    try:
        found = files.children(folder)
    except PermissionError:  # such as the folder above a run
        return []
    return [each for each in found if each.name.lower().endswith(".json") and not each.is_folder]


def _search(run: RunFacts, benchmark: str, paths: Iterator[str], rows: RecordEntries) -> Found:
    found = Found(benchmark)
    for position, path in enumerate(paths):
        record = _load(path, limits.MAX_RECORD_BYTES)
        named = f"{RECORD_PREFIX}-{benchmark}.json" in path
        if not entries.is_record(record.content):
            if named and position == 0 and not _overwritten(run, path, benchmark):
                found.damage = [f"the record {record.damage or 'has no benchmark or no scores'}"]
            continue
        identity = entries.identity(record.content)
        if not named and identity.benchmark != benchmark:
            continue
        export = _export(path, benchmark, run)
        job_id = entries.job_id(export.content) if export else None
        evidence = claim(run, benchmark, identity, job_id)
        if not evidence.holds:
            found.absence = "the record there was written by another run"
            continue
        found = Found(benchmark, record=path, contradictions=evidence.contradictions)
        found.files, found.copies = [record.checked_as("record")], {path: record.text}
        rows.add_record(benchmark, record.content)
        if export and not entries.is_export(export.content):
            found.damage.append(f"the annotations file {export.damage or 'has another form'}")
        elif export and evidence.named_by_export:
            found.export = export.path
            found.files.append(export.checked_as("annotations"))
            rows.add_export(benchmark, export.content)
        elif export and export_is_stale(run, job_id or ""):
            found.stale_export = True
        elif export:
            found.contradictions.append(OTHER_JOB_ID)
        break
    return found


def _overwritten(run: RunFacts, record: str, benchmark: str) -> bool:
    """Whether a later run wrote the files here, so that their damage is not this run's."""
    export = _export(record, benchmark, run)
    job_id = entries.job_id(export.content) if export else ""
    return bool(job_id) and job_id not in run.run_ids and not export_is_stale(run, job_id)


def _export(record: str, benchmark: str, run: RunFacts) -> _Document | None:
    """The annotations file beside a record: the one named like it, else one with the run's id."""
    twin = record.replace(RECORD_PREFIX + "-", EXPORT_PREFIX + "-")
    others = [each for each in _listing(files.parent(record)) if RECORD_PREFIX not in each.name]
    for name in (twin, f"{EXPORT_PREFIX}-{benchmark}.json"):
        for each in others:
            if each.name.startswith(EXPORT_PREFIX) and name.endswith(each.name):
                return _load(each.path, limits.MAX_EXPORT_BYTES)
    for each in others[:_MAX_RENAMED] if len(run.benchmarks) == 1 else []:
        if "_benchmark-" not in each.name or benchmark in each.name:
            export = _load(each.path, limits.MAX_EXPORT_BYTES)
            if entries.job_id(export.content) in run.run_ids:
                return export
    return None


def _load(path: str, most: int) -> _Document:
    try:
        with files.open_binary(path) as file:
            text = file.read(most + 1)
    except OSError as error:
        raise CrossfootError(f"Cannot read {path}: {error.strerror or error}") from None
    if len(text) > most:
        return _Document(path, text, damage=f"is larger than {most >> 20} MiB")
    try:
        return _Document(path, text, decode(text))
    except (ValueError, RecursionError):
        return _Document(path, text, damage="is not valid JSON in UTF-8" if text else "is empty")
