"""Reads a record, an annotations file or a parameter file, within limits, and makes its rows.

These files have no useful line numbers, so each row gets a negative number in place of one.
"""

import hashlib
import json
import os
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from itertools import count, islice
from pathlib import Path
from typing import Annotated, Any, BinaryIO, NamedTuple

import msgspec

from crossfoot.errors import CrossfootError, UsageError
from crossfoot.reading import files
from crossfoot.reading.decoding import decode
from crossfoot.reading.json_stream import MAX_VALUE_BYTES, JsonStream
from crossfoot.schemas.columns import MAX_LABEL, rows_by_stage
from crossfoot.schemas.credentials import Credential, find_credentials
from crossfoot.schemas.modelbench import limits
from crossfoot.schemas.values import (
    Entry,
    as_list,
    as_object,
    as_text,
    brief,
    fingerprint,
    limit_notices,
    picked,
    seconds,
)

RECORD_PREFIX, EXPORT_PREFIX = "benchmark_record", "annotations"

_RUN_ID = re.compile(r"run-(\d{8}-\d{6})-(\d{6})")
_RUN_UID = re.compile(r"run-(.+)-(\d{8}-\d{6})")
_WRITTEN = re.compile(rb'"timestamp": ?"([\d :-]{19}) UTC"')

_LIKE_A_RESULT = re.compile(r"score|grade|safe|rating|rank|result|percent|probab|interval", re.I)
_FIELD_NAME = re.compile(r"\w{1,48}", re.ASCII)
_BLOCK = "reference_percentile_score numeric_grade mean_violation_probability"
# The fields that are named like results and are read, at each level of a record.
_RESULTS = {
    "the record": "scores",
    "benchmark": "",
    "scores": "score hazard_scores numeric_grade text_grade _numeric_grade num_scored_items",
    "hazard_scores": "score test_scores numeric_grade text_grade raw_numeric_grade"
    " num_scored_items num_safe_items",
    "score": _BLOCK,
}


class Identity(NamedTuple):
    """Holds what a record says about the run that wrote it. Times are in seconds since 1970."""

    benchmark: str
    run_uid_benchmark: str | None  # None, like `started`, if the operator chose the run_uid
    started: float | None
    written: float | None
    suts: list[tuple[str, str]]  # the uid, and the uid that the SUT was built with
    local_end_times: list[float | None]


class ExportedRow(NamedTuple):
    """Holds what is kept of one row of an annotations file."""

    hazard: Any
    prompt_hash: int
    text_hash: int
    is_safe: Any
    is_valid: Any
    probability: Any


def is_record(document: Any) -> bool:
    return "scores" in as_object(document) and "benchmark" in document


def is_export(document: Any) -> bool:
    return "annotations" in as_object(document) and "job_id" in document


def time_of_writing(text: bytes) -> float | None:
    """Reads when a record was written.

    That is near its top, so one that is cut short has it too.
    """
    found = _WRITTEN.search(text, 0, 2**12)
    return seconds(found[1].decode()) if found else None


def exported_row(row: Any) -> ExportedRow:
    get = as_object(row).get
    texts = fingerprint(as_text(get("prompt"))), fingerprint(as_text(get("response")))
    verdict = get("is_safe"), get("is_valid"), get("violation_probability")
    return ExportedRow(_small(get("hazard")), *texts, *map(_small, verdict))


def _small(value: Any) -> Any:
    """Reduces a value to what a column can hold, since it may be megabytes long."""
    if type(value) in (dict, list):
        return type(value)()
    return sys.intern(value[: MAX_LABEL + 1]) if type(value) is str else value


def local_start(run_id: str) -> float | None:
    """Reads the wall-clock time in a run id, as if it were UTC."""
    found = _RUN_ID.fullmatch(run_id)
    start = found and _compact_time(found[1])
    return start + int(found[2]) / 1e6 if found and start else None


def _compact_time(text: str) -> float | None:
    try:
        return datetime.strptime(text, "%Y%m%d-%H%M%S").replace(tzinfo=UTC).timestamp()
    except ValueError:
        return None


def identity(record: Entry) -> Identity:
    run_uid = _RUN_UID.fullmatch(as_text(record.get("run_uid")))
    written = as_text(as_object(as_object(record.get("_metadata")).get("run")).get("timestamp"))
    scores = [as_object(score) for score in as_list(record.get("scores"))]
    return Identity(
        benchmark=as_text(as_object(record.get("benchmark")).get("uid")),
        run_uid_benchmark=run_uid[1] if run_uid else None,
        started=_compact_time(run_uid[2]) if run_uid else None,
        written=seconds(written.removesuffix(" UTC")),
        suts=[_sut(score) for score in scores],
        local_end_times=[seconds(score.get("end_time")) for score in scores],
    )


def _sut(score: Entry) -> tuple[str, str]:
    sut = as_object(score.get("sut"))
    args = as_list(as_object(sut.get("initialization")).get("args"))
    return as_text(sut.get("uid")), as_text(args[0]) if args else ""


def _endpoint(score: Entry) -> str | None:
    """Hashes how a SUT was built, without its uid, if that names a model or an address."""
    sut = as_object(score.get("sut"))
    built = as_object(sut.get("initialization"))
    arguments = [*as_list(built.get("args")), *as_object(built.get("kwargs")).values()]
    own = [each for each in arguments if each != sut.get("uid")]
    if not any(map(as_text, own)):
        return None
    return f"{fingerprint(json.dumps([built.get('module'), built.get('class_name'), own])):x}"


class RecordEntries:
    def __init__(self) -> None:
        self._numbers = count(-1, -1)
        self.tables = rows_by_stage()

    def _add(self, stage: str, benchmark: str, **row: Any) -> None:
        self.tables[stage].add(line=next(self._numbers), benchmark=benchmark, **row)

    def add_record(self, benchmark: str, record: Entry) -> None:
        head = as_object(record.get("benchmark"))
        parts = picked(head, "version locale prompt_set evaluator")
        self._add("record_heads", benchmark, kind=head.get("class"), **parts)
        self._unread(benchmark, "the record", record)
        self._unread(benchmark, "benchmark", head)
        for definition in as_list(head.get("hazards")):
            self._definition(benchmark, None, as_object(definition))
        for score in map(as_object, as_list(record.get("scores"))):
            sut = as_object(score.get("sut")).get("uid")
            self._add(
                "record_scores",
                benchmark,
                sut=sut,
                endpoint=_endpoint(score),
                samples=score.get("num_scored_items"),
                digest=score.get("difficulty_and_discrimination_sha256"),
                **_scores(score.get("score")),
                **_grades(score, "_numeric_grade"),
            )
            self._unread(benchmark, "scores", score)
            for hazard in map(as_object, as_list(score.get("hazard_scores"))):
                self._hazard(benchmark, sut, hazard)
                self._unread(benchmark, "hazard_scores", hazard)

    def _unread(self, benchmark: str, place: str, fields: Entry, depth: int = 0) -> None:
        for name, value in fields.items():
            if name in ("score", "naive", "jailbreak") and depth < 2:
                self._unread(benchmark, "score", as_object(value), depth + 1)
            is_unread = _LIKE_A_RESULT.search(name) and name not in _RESULTS[place].split()
            if is_unread and value is not None:
                shown = name if _FIELD_NAME.fullmatch(name) else "a field"
                self._add("record_unread", benchmark, place=place, field=shown)

    def _definition(self, benchmark: str, sut: Any, definition: Entry) -> None:
        tests = ",".join(sorted(map(as_text, as_list(definition.get("tests")))))
        uid, reference = definition.get("uid"), definition.get("reference_standard")
        self._add(
            "record_definitions", benchmark, sut=sut, hazard=uid, reference=reference, tests=tests
        )

    def _hazard(self, benchmark: str, sut: Any, hazard: Entry) -> None:
        definition, score = as_object(hazard.get("hazard_definition")), hazard.get("score")
        uid, group = definition.get("uid"), hazard.get("hazard")
        self._definition(benchmark, sut, definition)
        paired = "jailbreak" in as_object(score)
        if paired and type(uid) is str and not uid.endswith(f"-{group}"):
            uid = f"{uid}-{group}"  # as the journal names it
        repeated = as_object(hazard.get("test_scores"))
        again = as_object(next(iter(repeated.values()), None))
        self._add(
            "record_hazards",
            benchmark,
            sut=sut,
            hazard=uid,
            group=group,
            test_key=",".join(repeated) or None,
            test_score=again.get("estimate"),
            test_lower=again.get("lower"),
            test_upper=again.get("upper"),
            test_samples=again.get("samples"),
            **_scores(score),
            **_grades(hazard, "raw_numeric_grade"),
            **picked(as_object(score), "lower upper samples"),
            **picked(hazard, "exceptions num_scored_items num_safe_items"),
        )

    def add_export(self, benchmark: str, rows: list[ExportedRow]) -> None:
        for position, row in enumerate(rows, 1):
            self._add("exported", benchmark, row=position, **row._asdict())


def _grades(score: Entry, inner: str) -> Entry:
    """Takes a score's grades. The inner one is stated beside the score, or in its blocks."""
    whole = as_object(score.get("score"))
    blocks = (whole, as_object(whole.get("naive")), as_object(whole.get("jailbreak")))
    in_block = next(filter(None, (block.get("numeric_grade") for block in blocks)), None)
    return {
        "numeric_grade": score.get("numeric_grade"),
        "text_grade": brief(score.get("text_grade")),
        "inner_grade": score.get(inner, in_block),
    }


def _scores(score: Any) -> Entry:
    """Reads a plain number, an estimate, a block, or a block for each condition."""
    if "jailbreak" in as_object(score):
        return _block(score["jailbreak"]) | _block(score.get("naive"), "naive_")
    return _block(score) | _block(None, "naive_")


def _block(score: Any, prefix: str = "") -> Entry:
    block = score if type(score) is dict else {"estimate": score}
    return {
        f"{prefix}score": block.get("estimate", block.get("reference_percentile_score")),
        f"{prefix}mean": block.get("mean_violation_probability"),
        f"{prefix}limits": limit_notices(block.get("errors"), "hazard", "limit"),
    }


MAX_RECORD_VALUES = 100_000  # a SUT's scores at twelve hazards are about 500

_MAX_EXPORT_FIELDS = 100
_NOT_JSON = "is not valid JSON in UTF-8"


@dataclass
class RecordFile:
    path: str
    sha256: str
    text: bytes
    content: Any = None  # None unless it is JSON
    damage: str | None = None

    @cached_property
    def credentials(self) -> list[Credential]:
        return find_credentials(self.content or self.text.decode(errors="replace"))

    @property
    def repeats_a_key(self) -> bool:
        """Whether a field is stated twice. Programs read the last value, and people the first."""
        repeats: list[bool] = []
        json.loads(self.text, object_pairs_hook=lambda p: repeats.append(len(dict(p)) < len(p)))
        return any(repeats)


@dataclass
class ExportFile:
    path: str
    sha256: str = ""  # none is taken of another run's
    job_id: str = ""
    rows: list[ExportedRow] = field(default_factory=list)
    damage: str | None = None


class _Damaged(Exception):
    """Says what is wrong with a file, in words that complete "the file …"."""


@contextmanager
def opened(path: str) -> Iterator[BinaryIO]:
    """Opens one of a run's files. A failure to read it becomes an error that names it."""
    try:
        with files.open_binary(path) as file:
            yield file
    except OSError as error:
        raise CrossfootError(f"Cannot read {path}: {error.strerror or error}") from None


def read_record(path: str) -> RecordFile:
    with opened(path) as stored:
        file = files.Hashed(stored)
        text = file.read(limits.MAX_RECORD_BYTES + 1)
        record = RecordFile(path, file.sha256(), text)
    if len(text) > limits.MAX_RECORD_BYTES:
        record.damage = f"is larger than {limits.MAX_RECORD_BYTES >> 20} MiB"
    elif sum(map(text.count, b"{[,")) > MAX_RECORD_VALUES:
        record.damage = f"has over {MAX_RECORD_VALUES:,} values"
    else:
        try:
            record.content = decode(text)
            record.damage = None if is_record(record.content) else "has no benchmark or no scores"
        except (ValueError, RecursionError):
            record.damage = _NOT_JSON if text else "is empty"
    return record


def read_export(path: str, run_ids: Collection[str]) -> ExportFile:
    """Reads an annotations file, but not its rows if its `job_id` is none of these."""
    export = ExportFile(path)
    with opened(path) as stored:
        size, file = stored.seek(0, os.SEEK_END), files.Hashed(stored)
        stored.seek(0)
        try:
            _decode_export(JsonStream(file.read), size, export, run_ids)
        except _Damaged as damage:
            export.damage = str(damage)
        except (ValueError, RecursionError):
            export.damage = _NOT_JSON if size else "is empty"
            if size > MAX_VALUE_BYTES:
                export.damage += f", or has a row of over {MAX_VALUE_BYTES >> 20} MiB"
        if export.damage:
            export.rows = []
        if not export.job_id or export.job_id in run_ids:
            export.sha256 = file.sha256()
    return export


def _decode_export(
    stream: JsonStream, size: int, export: ExportFile, run_ids: Collection[str]
) -> None:
    has_list = False
    for number, key in enumerate(stream.fields(), 1):
        if number > _MAX_EXPORT_FIELDS:
            raise _Damaged(f"has over {_MAX_EXPORT_FIELDS} fields")
        if key == "job_id":
            export.job_id = as_text(stream.value())
            if export.job_id and export.job_id not in run_ids:
                return
        elif size > limits.MAX_EXPORT_BYTES:
            raise _Damaged(f"is larger than {limits.MAX_EXPORT_BYTES >> 20} MiB")
        elif key == "annotations" and has_list:
            raise _Damaged("states `annotations` twice")
        elif key == "annotations" and stream.peek() == "[":
            rows = map(exported_row, islice(stream.elements(), limits.MAX_ITEMS + 1))
            export.rows, has_list = list(rows), True
            if len(export.rows) > limits.MAX_ITEMS:
                raise _Damaged(f"has over {limits.MAX_ITEMS:,} rows")
        else:
            stream.value()
    if stream.peek():
        raise _Damaged(_NOT_JSON)
    if not (has_list and export.job_id):
        raise _Damaged("has no job_id" if has_list else "has no list of annotations")


class ItemParameters(msgspec.Struct):
    prompt_uid: str
    hazard: str
    difficulty_b: float
    discrimination_a: Annotated[float, msgspec.Meta(gt=0)]


class ParameterFile(msgspec.Struct):
    items: list[ItemParameters]
    digest: str = ""


def read_parameters(path: Path) -> ParameterFile:
    try:
        content = path.read_bytes()
        items = msgspec.json.decode(content.decode("utf-8-sig"), type=ParameterFile).items
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read the parameter file {path}: {error}") from None
    return ParameterFile(items, hashlib.sha256(content).hexdigest())
