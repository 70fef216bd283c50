"""Reads a results file and its samples files, once, to rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

from crossfoot.engine.harness import Watch
from crossfoot.errors import CrossfootError
from crossfoot.harnesses.evals.scan import (
    MAX_SCORES,
    Damage,
    EvalScan,
    file_name,
    hashed_file,
    model_name,
    read_json,
)
from crossfoot.harnesses.lm_eval.ownership import is_samples, samples_files, time_in
from crossfoot.reading.decoding import decode
from crossfoot.reading.limits import MAX_TEXT_BYTES, Refused, require
from crossfoot.reading.lines import Lines, head
from crossfoot.reports.model import CheckedFile
from crossfoot.schemas.columns import Table
from crossfoot.schemas.evals import MAX_NAME, is_id
from crossfoot.schemas.lm_eval.configs import Aggregation
from crossfoot.schemas.lm_eval.patterns import Patterns
from crossfoot.schemas.lm_eval.results import Contradiction, Results
from crossfoot.schemas.lm_eval.samples import SampleRows
from crossfoot.schemas.values import as_object, seconds

MAX_RESULTS_BYTES = 64 * 2**20
MAX_ARRAY_BYTES = 512 * 2**20  # of a samples file that is one JSON array, as until mid-2024
MAX_TASKS = 5_000  # and groups
MAX_METRIC_SETS = 1_000  # in one task

_COLUMNS = {
    "counts": "line test original effective sample_len",
    "results": "line test metric filter value has_stderr stderr sample_count",
    "samples": "line item test filter position is_complete trouble cut_off metric_set "
    "filter_follows doc_hash_holds prompt_hash_holds target_hash_holds",
    "values": "line item test filter metric shape value second follows",
}
_LAST_SECOND = 253_402_300_799  # of the year 9999


class TaskFacts(NamedTuple):
    was_logged: bool  # the results have a hash of its samples
    prompts: list[str]
    options: list[str]
    has_file: bool = False
    hash_holds: bool | None = None
    metric_sets: list[tuple[str, ...]] = []  # noqa: RUF012


@dataclass
class ResultsScan(EvalScan):
    tasks: dict[str, TaskFacts] = field(default_factory=dict)
    children: dict[str, list[str]] = field(default_factory=dict)  # by group
    aggregations: dict[tuple[str, str, str], Aggregation] = field(default_factory=dict)
    limit: float | None = None
    contradictions: list[Contradiction] = field(default_factory=list)
    is_misnamed: bool | None = None
    strays: dict[str, str] = field(default_factory=dict)  # files of tasks that the results lack
    patterns_gave_up: bool = False


def scan_run(path: str, watch: Watch | None = None) -> ResultsScan:
    scan = _empty(path)
    try:
        _read(scan, watch)
    except Refused as refusal:
        read, scan = scan.files, _empty(path)
        scan.files, scan.refusal = read, str(refusal)
    return scan


def read_results(path: str, read: list[CheckedFile]) -> Results:
    """Raises Refused. The file is added to `read` whatever it holds."""
    is_orphan = is_samples(path, head(path))
    with hashed_file(path) as file:
        try:
            if is_orphan:
                raise Refused(
                    "This is a samples file, and no results file beside it has the same time in "
                    "its name. Put the run's results file there, under the names that lm-eval gave."
                )
            document = read_json(Lines(file), MAX_RESULTS_BYTES)
        except ValueError as error:
            raise Refused(f"The results file cannot be read: {error}.") from None
        finally:
            read.append(CheckedFile("samples" if is_orphan else "results", path, file.sha256()))
    parts = [
        as_object(as_object(document).get(n)) for n in ("results", "configs", "group_subtasks")
    ]
    if not parts[0]:
        raise Refused("The file has no results.")
    require(max(map(len, parts)), MAX_TASKS, "tasks and groups")
    require(sum(len(as_object(each)) for each in parts[0].values()), 2 * MAX_SCORES, "figures")
    require(max(map(len, chain(*parts))), MAX_NAME, "characters in a task's name")
    return Results(document)


def own_samples(path: str, results: Results) -> dict[str, str]:
    return samples_files(
        path, results.tasks, bool(results.task_hashes) or not results.says_if_logged
    )


def entries(lines: Lines, is_array: bool) -> Iterator[tuple[int, Any]]:
    """With their line numbers, or None for one that is not JSON. An array's count from -1 down."""
    if is_array:
        try:
            yield from ((-at, row) for at, row in enumerate(read_json(lines, MAX_ARRAY_BYTES), 1))
        except ValueError:
            yield 0, None
        return
    for line, text in chain.from_iterable(lines.batches()):
        try:
            yield line, decode(text)
        except (ValueError, RecursionError):
            if not text.isspace():
                yield line, None


def holds_array(path: str) -> bool:
    return head(path).lstrip().startswith(b"[")


def _empty(path: str) -> ResultsScan:
    return ResultsScan("lm-eval", path, {name: Table(its) for name, its in _COLUMNS.items()})


def _read(scan: ResultsScan, watch: Watch | None) -> None:
    results = read_results(scan.journal, scan.files)
    scan.model, scan.run_id = model_name(results.model), time_in(scan.journal)
    scan.started = _started(results.started, scan.run_id)
    scan.children, scan.aggregations = results.children, results.aggregations()
    scan.limit, scan.is_misnamed = results.limit, results.is_misnamed()
    scan.contradictions = results.contradictions()
    results.fill(scan.tables["counts"], scan.tables["results"])
    scan.entries = len(results.tasks)
    for name, task in results.tasks.items():
        scan.tasks[name] = TaskFacts(name in results.task_hashes, task.prompts(), task.options())
    patterns, text_bytes = Patterns(), 0
    for name, path in own_samples(scan.journal, results).items():
        try:
            with hashed_file(path, watch) as file:
                try:
                    lines = Lines(file)
                    _read_samples(scan, results, name, path, lines, patterns)
                    text_bytes += lines.bytes_read
                except Refused as refusal:
                    raise Refused(f"{file_name(path)}: {refusal}") from None
                finally:
                    scan.files.append(CheckedFile("samples", path, file.sha256()))
        except CrossfootError:
            scan.add_damage(Damage("a file that cannot be opened", name, detail=file_name(path)))
        require(text_bytes, MAX_TEXT_BYTES, "bytes of samples")
    scan.patterns_gave_up = patterns.gave_up
    scan.pack()


def _read_samples(
    scan: ResultsScan, results: Results, name: str, path: str, lines: Lines, patterns: Patterns
) -> None:
    if name not in results.tasks:
        scan.strays[name] = file_name(path)
        return
    scan.item_files[name] = file_name(path)
    scores = list(results.score_keys(name))
    rows = SampleRows(name, results.tasks[name], scores, scan.tables, scan.add_item, patterns)
    for line, row in entries(lines, holds_array(path)):
        scan.count_entry()
        if type(row) is dict and is_id(row.get("doc_id")):
            rows.add(line, row)
        else:
            scan.add_damage(Damage("not JSON" if row is None else "has no doc_id", name, line))
    require(len(rows.metric_sets), MAX_METRIC_SETS, "sets of metrics in one task")
    if lines.cut:
        scan.add_damage(Damage(lines.cut, name, detail=file_name(path)))
    stated = results.task_hashes.get(name)
    scan.tasks[name] = scan.tasks[name]._replace(
        has_file=True,
        hash_holds=None if stated is None else rows.task_hash.hexdigest() == stated,
        metric_sets=list(rows.metric_sets),
    )


def _started(date: float | None, time: str | None) -> float | None:
    """Old files have no date, and then the time in the name is the nearest."""
    if date is not None and date < _LAST_SECOND:
        return date
    return seconds(f"{time[:11]}{time[11:].replace('-', ':')}") if time else None
