"""Finds the files of an lm-eval run, and reads them once, to rows that hold no text.

A run is a results file and a samples file for each task. Only the time in their names ties them
together. Files that were renamed are paired only in a folder that holds one results file.
"""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from crossfoot.errors import CrossfootError
from crossfoot.reading import files
from crossfoot.reading.decoding import decode
from crossfoot.reading.limits import MAX_TEXT_BYTES, Refused, require
from crossfoot.reading.lines import Lines, head
from crossfoot.reports.model import CheckedFile
from crossfoot.schemas.columns import rows_by_stage
from crossfoot.schemas.credentials import find_credentials
from crossfoot.schemas.evals.scan import (
    Damage,
    EvalScan,
    Remedies,
    file_name,
    hashed_file,
    model_name,
    plausible_time,
    read_json,
    siblings,
)
from crossfoot.schemas.lm_eval.filters import Patterns
from crossfoot.schemas.lm_eval.results import Aggregation, ResultsFile
from crossfoot.schemas.lm_eval.samples import Entries, SampleRows, TaskFacts
from crossfoot.schemas.lm_eval.settings import run_settings, task_settings
from crossfoot.schemas.reader import Probe, Reader, Watch, Words
from crossfoot.schemas.values import MAX_NAME, as_object, seconds

MAX_JSON_BYTES = 512 * 2**20  # of a results file, and of samples that are one JSON array
MAX_TASKS = 5_000  # and groups
MAX_FIGURES = 100_000  # in the results

_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d[-:]\d\d[-:]\d\d(?:\.\d+)?")
_ENDING = re.compile(r"\.(jsonl?)(?:\.zst|\.zstd|\.gz)?$", re.I)
_USUAL_NAME = re.compile(rf"(results|samples_.+)_{_TIME.pattern}{_ENDING.pattern}")
_OBJECT = re.compile(rb'\s*\{\s*"')
_RESULTS = re.compile(rb'"results"\s*:\s*\{')
_OWN_KEY = re.compile(rb'"(configs|group_subtasks)"\s*:\s*\{|_stderr,[^"]{1,200}"\s*:')
_BEFORE_0_4 = re.compile(rb'\s*\{\s*"results"\s*:\s*\{.*"versions"\s*:\s*\{', re.DOTALL)
_ROW = re.compile(rb'\s*\[?\s*\{\s*"doc_id"\s*:[^,]{1,600},\s*"doc"\s*:')
_REPLIES = re.compile(rb'"filtered_resps"\s*:\s*\[')


@dataclass
class ResultsScan(EvalScan):
    remedies = Remedies(
        token_limit="Raise `max_gen_toks` in `--gen_kwargs`, and run again.",
        no_samples="Run again with `--log_samples`.",
        samples_left_behind="Put the samples files back beside the results file.",
    )

    tasks: dict[str, TaskFacts] = field(default_factory=dict)
    children: dict[str, list[str]] = field(default_factory=dict)  # by group
    indented_members: dict[str, list[str]] = field(default_factory=dict)  # tasks, by group
    aggregations: dict[tuple[str, str, str], Aggregation] = field(default_factory=dict)
    limit: float | None = None
    contradictions: list[tuple[str, str | None]] = field(default_factory=list)  # with their tasks
    is_misnamed: bool | None = None
    strays: dict[str, str] = field(default_factory=dict)  # files of tasks that the results lack
    patterns_gave_up: bool = False
    uses_cache: bool = False


class LmEvalReader(Reader):
    name = "lm-eval"
    words = Words("results file")
    tables = ("metric", "answer")
    file_names = re.compile(r".*\.jsonl?(\.zst|\.zstd|\.gz)?", re.I)
    _last_name = ""  # of results with an unusual name, so that not every task lists the folder

    def recognise(self, path: str, start: bytes) -> str | None:
        """Gives the results file of a file's run, or else the run's first samples file."""
        if _is_results(path, start):
            return path
        if not _is_samples(path, start):
            return None
        time, folder = _time_in(path), path.removesuffix(file_name(path))
        known = folder + self._last_name if _time_in(self._last_name) == time else None
        if time and _exists(usual := known or f"{folder}results_{time}.json"):
            return usual
        beside = siblings(path)
        results = _results_among(beside)
        if same_time := [each for each in results if time and _time_in(each) == time]:
            self._last_name = file_name(same_time[0])
            return same_time[0]
        if len(results) == 1 and not (time and _time_in(results[0])):
            return results[0]
        alike = (each for each in beside.values() if time and _time_in(each) == time)
        return next((each for each in alike if _is_samples(each, head(each))), path)

    def scan(self, journal: str, watch: Watch | None = None) -> ResultsScan:
        scan = ResultsScan(self.name, journal, rows_by_stage())
        try:
            _read_run(scan, watch)
        except Refused as refusal:
            return ResultsScan(self.name, journal, rows_by_stage(), [], scan.files, str(refusal))
        return scan

    def probe(self, journal: str, record_folders: Sequence[str] = ()) -> Probe:
        """Says whether all the samples are there yet. lm-eval writes them after its results."""
        folders = [files.parent(journal)]
        try:
            results = read_results(journal, [])
        except Refused:
            return Probe(ended=True, awaits_files=True, files=[journal], folders=folders)
        samples, whole, sha256s = _samples_files(journal, results), set(), {}
        for task in results.task_hashes.keys() & samples.keys():
            with hashed_file(samples[task]) as file, suppress(Refused):
                lines = sum(block.count(b"\n") for block in Lines(file).blocks())
                sha256s[samples[task]] = file.sha256()
                filters = {filter for _, filter in results.score_keys(task)}
                if lines >= len(filters) * (results.effective(task) or 0):
                    whole.add(task)
        awaits_files = whole != results.task_hashes.keys()
        return Probe(True, awaits_files, [journal, *samples.values()], folders, sha256s)


def read_results(path: str, read: list[CheckedFile]) -> ResultsFile:
    """Reads a results file, and adds it to `read` whatever it holds. Raises Refused."""
    is_orphan = _is_samples(path, head(path))
    with hashed_file(path) as file:
        try:
            if is_orphan:
                raise Refused(
                    "This is a samples file, and no results file beside it has the same time in "
                    "its name. Put the run's results file there, under the names that lm-eval gave."
                )
            document = read_json(Lines(file), MAX_JSON_BYTES)
        except ValueError as error:
            raise Refused(f"The results file cannot be read: {error}.") from None
        finally:
            read.append(CheckedFile("samples" if is_orphan else "results", path, file.sha256()))
    keys = "results", "configs", "group_subtasks"
    parts = [as_object(as_object(document).get(key)) for key in keys]
    if not parts[0]:
        raise Refused("The file has no results.")
    require(max(map(len, parts)), MAX_TASKS, "tasks and groups")
    require(sum(len(as_object(each)) for each in parts[0].values()), MAX_FIGURES, "figures")
    require(max(map(len, chain(*parts))), MAX_NAME, "characters in a task's name")
    return ResultsFile(document)


def entries(lines: Lines, path: str) -> Entries:
    """Yields the rows of a samples file, which until mid-2024 is one JSON array."""
    if head(path).lstrip().startswith(b"["):
        try:
            yield from numbered(read_json(lines, MAX_JSON_BYTES))
        except ValueError:
            yield 0, None
        return
    for line, text in chain.from_iterable(lines.batches()):
        try:
            yield line, decode(text)
        except (ValueError, RecursionError):
            if not text.isspace():
                yield line, None


def numbered(rows: list[Any]) -> Entries:
    """Numbers rows that have no lines, from -1 down."""
    return ((-at, row) for at, row in enumerate(rows, 1))


def _read_run(scan: ResultsScan, watch: Watch | None) -> None:
    results = read_results(scan.journal, scan.files)
    scan.model, scan.run_id = model_name(results.model), _time_in(scan.journal)
    named_time = re.sub(r"T(..).(..).", r"T\1:\2:", scan.run_id or "")
    scan.started = plausible_time(results.started) or plausible_time(seconds(named_time))
    scan.children, scan.aggregations = results.children, results.aggregations()
    scan.limit, scan.is_misnamed = results.limit, results.is_misnamed()
    scan.indented_members, scan.uses_cache = results.indented_members(), results.uses_cache
    scan.contradictions = list(results.contradictions())
    results.fill(scan.tables["counts"], scan.tables["results"])
    scan.entries = len(results.tasks)
    scan.credentials = find_credentials(results.without_items())
    patterns, text_bytes = Patterns(), 0
    paths, shared = _samples_files(scan.journal, results), run_settings(results.document)
    for name, task in results.tasks.items():
        own = task_settings(results.document, name, name in paths or bool(results.rows(name)))
        is_error_rate = next(iter(task.metrics.values()), {}).get("higher_is_better") is False
        scan.tasks[name] = TaskFacts(
            was_logged=name in results.task_hashes,
            headline=results.headline(name),
            settings=own + shared,
            predictions_only="bypass" in task.metrics,
            has_own_scorer=next(iter(task.metrics), None) not in task.built_in,
            zero_is_wrong=not is_error_rate and "bypass" not in task.metrics,
            has_stop_sequences=bool(task.stops),
            draws_on_own_items=task.draws_on_own_items,
        )

    def read_task(name: str, path: str, rows: Entries) -> None:
        if name in results.tasks:
            scan.item_files[name] = file_name(path)
            SampleRows(scan, results, name, scan.tasks[name], patterns).read(rows)
        else:
            scan.strays[name] = file_name(path)

    for name, path in paths.items():
        try:
            with hashed_file(path, watch) as file:
                try:
                    read_task(name, path, entries(lines := Lines(file), path))
                finally:
                    scan.files.append(CheckedFile("samples", path, file.sha256()))
            if lines.cut:
                scan.add_damage(Damage(lines.cut, name, detail=file_name(path)))
            text_bytes += lines.bytes_read
        except CrossfootError:
            scan.add_damage(Damage("a file that cannot be opened", name, detail=file_name(path)))
        except Refused as refusal:
            raise Refused(f"{file_name(path)}: {refusal}") from None
        require(text_bytes, MAX_TEXT_BYTES, "bytes of samples")
    for name in results.tasks:
        if name not in paths and (rows := results.rows(name)):
            read_task(name, scan.journal, numbered(rows))
    scan.patterns_gave_up = patterns.gave_up
    scan.pack()


def _is_samples(path: str, start: bytes) -> bool:
    name = file_name(path)
    is_named = name.startswith("samples_") and _USUAL_NAME.fullmatch(name)
    has_rows = is_named or _ROW.match(start) or _REPLIES.search(start)
    return bool(has_rows) and not _holds_results(start)


def _samples_files(path: str, results: ResultsFile) -> dict[str, str]:
    """Finds a run's samples files by task, including any whose task the results lack."""
    time, beside = _time_in(path), siblings(path)
    stems = {_ENDING.sub("", name): each for name, each in reversed(beside.items())}
    found = {}
    for stem, each in sorted(stems.items()) if time else ():
        task = stem.removeprefix("samples_").removesuffix(f"_{time}")
        is_named = stem.startswith("samples_") or task in results.tasks
        if each != path and is_named and stem.endswith(f"_{time}"):
            found[task] = each
    may_be_logged = results.task_hashes or "task_hashes" not in results.document
    if may_be_logged and not found and _results_among(beside) == [path]:
        return _renamed(path, results.tasks, list(filter(_ENDING.search, stems.values())))
    return found


def _time_in(path: str) -> str | None:
    return next(reversed(_TIME.findall(file_name(path))), None)


def _renamed(results: str, tasks: Collection[str], paths: list[str]) -> dict[str, str]:
    """Pairs each task with a renamed file, if just one has the task in its name."""
    by_task: dict[str, list[str]] = {}
    for path in paths:
        if not (_time_in(path) and _time_in(results)) and _is_samples(path, head(path)):
            named = [task for task in tasks if task in file_name(path) or len(tasks) == 1]
            if named:
                by_task.setdefault(max(named, key=len), []).append(path)
    return {task: its[0] for task, its in by_task.items() if len(its) == 1}


def _results_among(beside: dict[str, str]) -> list[str]:
    return [
        path
        for name, path in beside.items()
        if (ending := _ENDING.search(name)) and ending[1].lower() == "json"
        if not name.startswith(("samples_", ".")) and _is_results(path, head(path))
    ]


def _is_results(path: str, start: bytes) -> bool:
    """Goes by content, since other tools use the same names. A damaged file goes by its name."""
    name = file_name(path)
    is_named = name.startswith("results_") and _USUAL_NAME.fullmatch(name)
    is_damaged = not _OBJECT.match(start) or (len(start) < 2**16 and start.rstrip()[-1:] != b"}")
    return _holds_results(start) or bool(is_named and is_damaged)


def _holds_results(start: bytes) -> bool:
    start = start.replace(b"\0", b"").removeprefix(b"\xff\xfe")  # UTF-16 is refused with a reason
    has_results = _OBJECT.match(start) and not _ROW.match(start) and _RESULTS.search(start)
    return bool(has_results and (_OWN_KEY.search(start) or _BEFORE_0_4.match(start)))


def _exists(path: str) -> bool:
    try:
        return not files.is_folder(path)
    except OSError:
        return False
