"""Finds the records and annotations files that belong to a journal's run.

A record is a run's by its names and times, and never by its scores.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from os.path import basename
from typing import Any, NamedTuple

from crossfoot.errors import CrossfootError, UsageError
from crossfoot.reading import files
from crossfoot.reports.model import CheckedFile
from crossfoot.schemas.columns import StageRows
from crossfoot.schemas.modelbench.journal import JournalScan, scan_journal
from crossfoot.schemas.modelbench.result_files import (
    EXPORT_PREFIX,
    RECORD_PREFIX,
    ExportFile,
    Identity,
    RecordEntries,
    RecordFile,
    identity,
    is_export,
    local_start,
    read_export,
    read_record,
    time_of_writing,
)
from crossfoot.schemas.modelbench.run_entries import FINISHED, STARTED
from crossfoot.schemas.modelbench.uids import benchmark_parts

SCORED_AT_ANOTHER_TIME = "end_time is not when the journal scored the SUT"

_ZONE_STEP = 15 * 60
_CLOCK_ERROR = 1.0  # seconds, between two clock readings of the same moment
_SHORTLY = 60.0  # from making a run_uid to opening the journal
_AT_ONCE = 5.0  # from closing the journal to writing the record
_AT_LATEST = 600.0  # likewise, on the slowest machine
_ALL_TIMES = 3  # of starting, of scoring and of writing
_CLOCK_CHANGES = (0, 3600, -3600)  # daylight saving can begin or end during a run


@dataclass(frozen=True)
class RunFacts:
    """Holds what a journal says about its own run. Times are in seconds since 1970."""

    run_ids: list[str]
    benchmarks: list[str]
    suts: set[str]
    first: float
    last: float
    scoring: tuple[float, float]  # from the first hazard scored to the last benchmark scored
    expects_record: bool

    @property
    def local_start(self) -> float | None:
        return next(filter(None, map(local_start, self.run_ids)), None)

    @property
    def zone_offset(self) -> float | None:
        local = self.local_start
        return None if local is None else round((local - self.first) / _ZONE_STEP) * _ZONE_STEP

    def is_before(self, job_id: str | None) -> bool:
        return self._seconds_until(job_id) > 0

    def is_after(self, job_id: str | None) -> bool:
        return self._seconds_until(job_id) < -_CLOCK_ERROR

    def cannot_have_written(self, time: float | None) -> bool:
        return time is not None and not -2 * _CLOCK_ERROR <= time - self.last <= _AT_LATEST

    def _seconds_until(self, job_id: str | None) -> float:
        """Counts the seconds from this run's start to another's, or 0 if either is not known."""
        theirs, ours = local_start(job_id or ""), self.local_start
        return theirs - ours if theirs and ours else 0


@dataclass(frozen=True)
class Claim:
    """Holds the evidence that one record is a run's."""

    signs_for: int
    contradictions: list[str]
    other_suts: bool
    has_export: bool
    named_by_export: bool

    @property
    def holds(self) -> bool:
        """Says whether the record is the run's.

        Most signs decide, so a record with one wrong field is still compared, and then reported.
        """
        if self.other_suts and not self.named_by_export:
            return self.signs_for >= _ALL_TIMES and not self.contradictions and not self.has_export
        return self.signs_for > len(self.contradictions) + self.other_suts


def run_facts(scan: JournalScan) -> RunFacts:
    tables = scan.tables
    events, declared = tables["events"].rows(), tables["declared"].rows()
    scores = tables["hazard_scores"].rows() + tables["benchmark_scores"].rows()
    times, scoring = _times(events) or [0.0], _times(scores) or [0.0]

    def uids(kind: str) -> list[str]:
        scored = [row[kind] for row in scores]
        listed = [row["uid"] for row in declared if row["kind"] == kind]
        return [uid for uid in dict.fromkeys(scored + listed) if type(uid) is str]

    ends = [event for event in events if event["kind"] in (STARTED, FINISHED)]
    return RunFacts(
        run_ids=[event["run_id"] for event in ends if type(event["run_id"]) is str],
        benchmarks=uids("benchmark"),
        suts=set(uids("sut")),
        first=times[0],
        last=times[-1],
        scoring=(min(scoring), max(scoring)),
        expects_record=any(event["kind"] == FINISHED for event in ends)
        and not any(event["calibration"] for event in ends),
    )


def _times(rows: list[dict[str, Any]]) -> list[float]:
    return [row["time"] for row in rows if row["time"] is not None and row["time"] == row["time"]]


def claim(run: RunFacts, benchmark: str, record: Identity, job_id: str | None) -> Claim:
    """Weighs whether a record is the run's.

    `job_id` is that of the annotations file beside the record, if there is one.
    """
    named = job_id in run.run_ids
    generated = record.started is not None and bool(benchmark_parts(record.run_uid_benchmark or ""))
    started = record.started is not None and -_CLOCK_ERROR <= run.first - record.started <= _SHORTLY
    ended = [_ended_in_time(run, local) for local in record.local_end_times]
    written = None if record.written is None else record.written - run.last
    objections = {
        "benchmark.uid is not the journal's benchmark": record.benchmark != benchmark,
        "run_uid names another benchmark": generated and record.run_uid_benchmark != benchmark,
        "run_uid has another start time than the journal": generated and not started,
        SCORED_AT_ANOTHER_TIME: False in ended,
        "_metadata.run.timestamp is before the journal's end": (written or 0) < -2 * _CLOCK_ERROR,
    }
    at_once = written is not None and -2 * _CLOCK_ERROR <= written <= _AT_ONCE
    return Claim(
        signs_for=named + started + (True in ended) + at_once,
        contradictions=[objection for objection, raised in objections.items() if raised],
        other_suts=bool(record.suts) and not any(run.suts.intersection(s) for s in record.suts),
        has_export=job_id is not None,
        named_by_export=named,
    )


def _ended_in_time(run: RunFacts, local: float | None) -> bool | None:
    offset = run.zone_offset
    if offset is None:
        return None
    earliest, latest = run.scoring[0] - _CLOCK_ERROR, run.scoring[1] + _CLOCK_ERROR
    return local is not None and any(
        earliest <= local - offset + change <= latest for change in _CLOCK_CHANGES
    )


_DEEPEST_OUTPUT = 4  # folders below the run directory
_NOT_OUTPUT = {"journals", "logs", "tests", "sut_cache", "annotator_cache"}
_JOURNAL_PREFIX = "journal-run-"  # then the time at which the run began
_MAX_EARLIER = 30  # journals that are opened in search of a SUT's previous run
_MAX_RENAMED = 50  # JSON files of one folder that are opened though their names say nothing
_JSON_NAME = re.compile(r"[^.].*\.json(?!l).*", re.IGNORECASE)  # also x.json.bak
_RECORD_KEY = re.compile(rb'"(_metadata|benchmark|run_uid|scores)"\s*:')
_EXPORT_KEY = re.compile(rb'"(job_id|annotations)"\s*:')


class Candidates(NamedTuple):
    records: list[str]
    exports: list[str]


def usual_folders(journal: str) -> list[str]:
    """Lists the folders around the journal, and around the file that it is a link to."""
    folders = []
    for path in journal, real_path(journal):
        beside = files.parent(path)
        run = files.parent(beside)
        webs = [files.join(each, "web") for each in (run, files.parent(run))]  # the 2024 default
        folders += [files.join(run, "records"), files.join(beside, "records"), beside, run, *webs]
    return folders


def output_folders(journal: str) -> list[str]:
    """Lists the folders of a run directory that modelbench's `-o` could have named."""
    journals = files.parent(real_path(journal))
    if basename(journals) != "journals":
        return []
    found, level = [], _subfolders(files.parent(journals))
    for _ in range(_DEEPEST_OUTPUT):
        level = [each for each in level if each.name not in _NOT_OUTPUT and each.name[0] != "."]
        inside = {each.path: _subfolders(each.path) for each in level}
        # A folder with journals of its own is another run directory.
        own = [path for path, its in inside.items() if all(e.name != "journals" for e in its)]
        found += own
        level = [each for path in own for each in inside[path]]
    return found


def _written_by(run: RunFacts, folders: list[str]) -> Candidates:
    """Picks the records that are dated like the run's, since there can be one for every night."""
    names = {f"{RECORD_PREFIX}-{uid}.json" for uid in run.benchmarks}
    listed = [each for folder in folders for each in _listing(folder)]
    records = [
        each.path
        for each in listed
        if each.name in names and not run.cannot_have_written(time_of_writing(_start(each.path)))
    ]
    return Candidates(records, sorted({*map(export_beside, records)} & {e.path for e in listed}))


def candidates(folders: Iterable[str], benchmarks: list[str]) -> Candidates:
    """Lists the files that could be records or annotations, those named for a benchmark first."""
    named: dict[str, str] = {}
    renamed: list[str] = []
    for folder in folders:
        listed = [each for each in _listing(folder) if _JSON_NAME.fullmatch(each.name)]
        named |= {f.path: f.name for f in listed if any(uid in f.name for uid in benchmarks)}
        renamed += [each.path for each in listed if each.path not in named][:_MAX_RENAMED]
    found = Candidates([], [])
    for path in *named, *renamed:
        name = named.get(path, "")
        if name.startswith((RECORD_PREFIX, EXPORT_PREFIX)) and name.endswith(".json"):
            (found.exports if name.startswith(EXPORT_PREFIX) else found.records).append(path)
        elif _EXPORT_KEY.search(start := _start(path)):
            found.exports.append(path)
        elif _RECORD_KEY.search(start):
            found.records.append(path)
    return found


def distinct(paths: Iterable[str]) -> Iterator[str]:
    """Yields the first path to each file or folder."""
    seen = set()
    for path in paths:
        if (real := real_path(path)) not in seen:
            seen.add(real)
            yield path


def real_path(path: str) -> str:
    return path if files.is_url(path) else os.path.realpath(path)


def export_beside(record: str) -> str:
    """Returns the path of the annotations file that is named like a record."""
    name = os.path.basename(record).replace(f"{RECORD_PREFIX}-", f"{EXPORT_PREFIX}-")
    return files.join(files.parent(record), name)


def has_later_journal(journal: str) -> bool:
    """Says whether a later run has begun in the same run directory."""
    name = basename(real_path(journal))
    return any(each.name > name >= _JOURNAL_PREFIX for each in _journals_beside(journal))


def follows_whole_run(
    journal: str, sut: str, benchmarks: Sequence[str], max_items: int | None
) -> bool:
    """Says whether the SUT's previous run in this run directory left nothing to resume.

    That run finished, lost no items, and took the same sample as this one or none.
    """
    name = basename(real_path(journal))
    earlier = sorted(each.path for each in _journals_beside(journal) if each.name < name)
    for path in reversed(earlier[-_MAX_EARLIER:]):
        try:
            scan = scan_journal(path, outline=True)
        except CrossfootError:
            return False
        run = run_facts(scan)
        if not run.suts:  # it stopped before it could say whose run it was
            return False
        if sut in run.suts and not set(benchmarks).isdisjoint(run.benchmarks):
            return run.expects_record and _asked_everything(scan, sut, max_items)
    return False


def _asked_everything(scan: JournalScan, sut: str, max_items: int | None) -> bool:
    events, tests, scores = (scan.tables[n].rows() for n in ("events", "announced", "test_scores"))
    finished = {row["test"]: row["items_finished"] for row in scores if row["sut"] == sut}
    is_same_sample = all(event["max_items"] in (None, max_items) for event in events)
    return is_same_sample and all(finished.get(row["test"]) == row["using"] for row in tests)


def _journals_beside(journal: str) -> list[files.Child]:
    beside = _listing(files.parent(real_path(journal)))
    return [each for each in beside if each.name.startswith(_JOURNAL_PREFIX)]


def _listing(folder: str) -> list[files.Child]:
    return [each for each in _children(folder) if not each.is_folder]


def _subfolders(folder: str) -> list[files.Child]:
    return [each for each in _children(folder) if each.is_folder]


def _children(folder: str) -> list[files.Child]:
    try:
        return files.children(folder)
    except PermissionError:  # such as the folder above a run
        return []


def _start(path: str) -> bytes:
    """Reads a file's first bytes, or nothing if it cannot be read. It may not be the run's."""
    with suppress(OSError), files.open_binary(path) as file:
        return file.read(2**10)
    return b""


@dataclass
class FoundFiles:
    """Holds one benchmark's files. Of several that claim the run, the first is the one compared."""

    benchmark: str
    records: list[RecordFile] = field(default_factory=list)
    exports: list[ExportFile] = field(default_factory=list)
    overwritten: bool = False  # a record of the benchmark is there, and is another run's
    contradictions: list[str] = field(default_factory=list)
    other_job_id: str | None = None  # of the annotations file beside the record

    @property
    def record(self) -> RecordFile | None:
        return next((each for each in self.records if not each.damage), None)

    @property
    def export(self) -> ExportFile | None:
        return next((each for each in self.exports if not each.damage), None)

    @property
    def damage(self) -> list[str]:
        damage = [f"The record {short(r.path)} {r.damage}." for r in self.records if r.damage]
        return damage + [
            f"The annotations file {short(e.path)} {e.damage}." for e in self.exports if e.damage
        ]


@dataclass
class Records:
    run: RunFacts
    searches: list[FoundFiles]
    folders: list[str]  # that were searched
    named_fits: bool | None  # whether the record that the user named is this run's, if one was

    @property
    def files(self) -> list[CheckedFile]:
        listed = []
        for found in self.searches:
            listed += [CheckedFile("record", each.path, each.sha256) for each in found.records]
            listed += [CheckedFile("annotations", each.path, each.sha256) for each in found.exports]
        return listed

    @property
    def copies(self) -> dict[str, bytes]:
        records = (found.record for found in self.searches)
        return {each.path: each.text for each in records if each and not each.credentials}

    def tables(self) -> dict[str, StageRows]:
        rows = RecordEntries()
        for found in self.searches:
            if found.record:
                rows.add_record(found.benchmark, found.record.content)
            if found.export:
                rows.add_export(found.benchmark, found.export.rows)
        for table in rows.tables.values():
            table.pack()
        return rows.tables


def short(path: str) -> str:
    """Gives a file's name and its folder's. The rest of a URL can hold credentials."""
    return f"{basename(files.parent(path)).rpartition('@')[2]}/{basename(path)}"


def read_records(
    scan: JournalScan, record: str | None = None, folders: Sequence[str] = ()
) -> Records:
    """Finds and reads the run's records and annotations files.

    `record` is a file or folder that must hold the run's record. `folders` are searched too.
    """
    run = run_facts(scan)
    named, own_folder = _named(record, run.benchmarks) if record else ([], None)
    usual = [*filter(None, [own_folder]), *folders, *usual_folders(scan.journal)]
    searched = list(distinct(usual))
    searches = [FoundFiles(uid) for uid in run.benchmarks if run.expects_record]
    if searches:
        search = _Search(scan.journal, run, named, candidates(searched, run.benchmarks))
        search.fill(searches, is_file=record in named)
    if not record and (lacking := [found for found in searches if not found.records]):
        others = [each for each in output_folders(scan.journal) if each not in searched]
        _Search(scan.journal, run, [], _written_by(run, others)).fill(lacking, is_file=False)
        searched += others
    if not record:
        return Records(run, searches, searched, None)
    fits = any(each.path in named for found in searches for each in found.records)
    return Records(run, searches if fits else [], searched, fits)


def _named(record: str, benchmarks: list[str]) -> tuple[list[str], str]:
    """Lists the files that the user's path stands for, and their folder."""
    try:
        if files.is_folder(record):
            return candidates([record], benchmarks).records, record
    except OSError:
        raise UsageError(f"There is no record at {record}.") from None
    return [record], files.parent(record)


class _Search:
    def __init__(self, journal: str, run: RunFacts, named: list[str], found: Candidates) -> None:
        self._journal, self._run, self._named = journal, run, named
        # modelbench's own name is the one that gets published.
        self._records = sorted(
            distinct([*named, *found.records]),
            key=lambda path: (path not in named, not self._is_standard(path, RECORD_PREFIX)),
        )
        exports = sorted(found.exports, key=lambda p: not self._is_standard(p, EXPORT_PREFIX))
        self._exports = {
            real_path(path): read_export(path, run.run_ids) for path in distinct(exports)
        }

    def fill(self, searches: list[FoundFiles], is_file: bool) -> None:
        for path in self._records:
            record = read_record(path)
            uid = "" if record.damage else identity(record.content).benchmark
            is_given = is_file and path in self._named
            if found := _for_benchmark(searches, path, uid, or_first=is_given and not uid):
                self._add_record(found, record, is_given)
        for export in self._exports.values():
            is_whole = not export.damage or self._is_standard(export.path, EXPORT_PREFIX)
            found = _for_benchmark(searches, export.path, "", or_first=True)
            if found and export.job_id in self._run.run_ids and is_whole:
                found.exports.append(export)

    def _add_record(self, found: FoundFiles, record: RecordFile, is_given: bool) -> None:
        export = self._exports.get(real_path(export_beside(record.path)))
        job_id = export.job_id if export else None
        if record.damage:
            if is_given or self._stands_for_record(record.path):
                if self._is_another_runs(record, job_id):
                    found.overwritten = True
                else:
                    found.records.append(record)
            return
        about = identity(record.content)
        weighed = claim(self._run, found.benchmark, about, job_id)
        if not weighed.holds or self._is_overlapping_runs(about, job_id):
            found.overwritten = True
            return
        if not found.record:
            found.contradictions = weighed.contradictions
            if export and not export.job_id:
                found.exports.append(export)  # too damaged to name its run
            elif job_id not in self._run.run_ids:
                found.other_job_id = job_id
        if record.repeats_a_key:
            record.damage = "states a field twice"
        found.records.append(record)

    def _is_overlapping_runs(self, record: Identity, job_id: str | None) -> bool:
        """Says whether a record fits in every way the run that its annotations file names.

        Two jobs that run side by side can have the same times, to the second.
        """
        if job_id is None or job_id in self._run.run_ids:
            return False
        beside = _listing(files.parent(real_path(self._journal)))
        named = (each.path for each in beside if each.name.startswith(f"journal-{job_id}."))
        others = (run_facts(scan_journal(path, outline=True)) for path in named)
        claims = (claim(other, record.benchmark, record, job_id) for other in others)
        return any(each.holds and not each.contradictions for each in claims)

    def _stands_for_record(self, path: str) -> bool:
        """Says whether a damaged file is meant to be the record, going by its name and place."""
        return self._is_standard(path, RECORD_PREFIX) and (path in self._named or not self._named)

    def _is_another_runs(self, damaged: RecordFile, job_id: str | None) -> bool:
        """Says whether a damaged record is another run's.

        modelbench empties the record some seconds before it writes the next.
        """
        return (
            is_export(damaged.content)
            or self._run.is_before(job_id)
            or self._run.cannot_have_written(time_of_writing(damaged.text))
            or (not damaged.text and not self._named and has_later_journal(self._journal))
        )

    def _is_standard(self, path: str, prefix: str) -> bool:
        return any(basename(path) == f"{prefix}-{uid}.json" for uid in self._run.benchmarks)


def _for_benchmark(
    searches: list[FoundFiles], path: str, uid: str, or_first: bool
) -> FoundFiles | None:
    """Picks the benchmark that a file is named for, else the one that it names."""
    by_name = [each for each in searches if f"-{each.benchmark}.json" in basename(path)]
    by_uid = [each for each in searches if each.benchmark == uid]
    return next(iter(by_name + by_uid + (searches if or_first else [])), None)
