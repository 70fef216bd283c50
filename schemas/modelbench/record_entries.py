"""Turns a record and its annotations file into rows.

These files have no useful line numbers, so each row gets a negative number in place of one.
"""

import json
import re
import sys
from datetime import UTC, datetime
from itertools import count
from typing import Any, NamedTuple

from crossfoot.schemas.columns import MAX_LABEL, Table
from crossfoot.schemas.values import (
    Entry,
    as_list,
    as_object,
    as_text,
    brief,
    fingerprint,
    limit_notices,
    seconds,
)

RECORD_PREFIX, EXPORT_PREFIX = "benchmark_record", "annotations"

_RUN_ID = re.compile(r"run-(\d{8}-\d{6})-(\d{6})")
_RUN_UID = re.compile(r"run-(.+)-(\d{8}-\d{6})")
_WRITTEN = re.compile(rb'"timestamp": ?"([\d :-]{19}) UTC"')
_SCORE = "score mean limits naive_score naive_mean naive_limits"
_GRADES = "numeric_grade text_grade inner_grade"
_ESTIMATE = ("estimate", "lower", "upper", "samples")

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
    """What a record says about the run that wrote it. Times are in seconds since 1970."""

    benchmark: str
    run_uid_benchmark: str | None  # None, like `started`, if the operator chose the run_uid
    started: float | None
    written: float | None
    suts: list[tuple[str, str]]  # the uid, and the uid that the SUT was built with
    local_end_times: list[float | None]


def is_record(document: Any) -> bool:
    return "scores" in as_object(document) and "benchmark" in document


def is_export(document: Any) -> bool:
    return "annotations" in as_object(document) and "job_id" in document


def time_of_writing(text: bytes) -> float | None:
    """It is near the top of a record, and so can be read from one that is cut short."""
    found = _WRITTEN.search(text, 0, 2**12)
    return seconds(found[1].decode()) if found else None


def exported_row(row: Any) -> tuple[Any, ...]:
    get = as_object(row).get
    texts = _text_hash(get("prompt")), _text_hash(get("response"))
    verdict = get("is_safe"), get("is_valid"), get("violation_probability")
    return _small(get("hazard")), *texts, *map(_small, verdict)


def _text_hash(value: Any) -> int:
    """As the journal's reader takes it, with U+FFFD for a lone surrogate."""
    text = as_text(value)
    if not text.isascii():
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return fingerprint(text)


def _small(value: Any) -> Any:
    """All that a column would keep of a value, which may be megabytes of junk."""
    if isinstance(value, dict | list):
        return type(value)()
    return sys.intern(value[: MAX_LABEL + 1]) if type(value) is str else value


def local_start(run_id: str) -> float | None:
    """The wall-clock time in a run id, read as if it were UTC."""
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
    """A hash of how a SUT was built, without its uid. None if that names no model or address."""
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
        self.record_heads = Table("line benchmark kind version locale prompt_set evaluator")
        self.record_definitions = Table("line benchmark sut hazard reference tests")
        self.record_scores = Table(f"line benchmark sut endpoint samples digest {_SCORE} {_GRADES}")
        self.record_hazards = Table(
            f"line benchmark sut hazard group {_SCORE} {_GRADES} lower upper samples exceptions"
            " num_scored_items num_safe_items test_key test_score test_lower test_upper"
            " test_samples"
        )
        self.record_unread = Table("line benchmark place field")
        self.exported = Table(
            "line benchmark row hazard prompt_hash text_hash is_safe is_valid probability"
        )

    def add_record(self, benchmark: str, record: Entry) -> None:
        head = as_object(record.get("benchmark"))
        parts = map(head.get, ("class", "version", "locale", "prompt_set", "evaluator"))
        self.record_heads.add((next(self._numbers), benchmark, *parts))
        self._unread(benchmark, "the record", record)
        self._unread(benchmark, "benchmark", head)
        for definition in as_list(head.get("hazards")):
            self._definition(benchmark, None, as_object(definition))
        for score in map(as_object, as_list(record.get("scores"))):
            sut = as_object(score.get("sut")).get("uid")
            self.record_scores.add(
                (next(self._numbers), benchmark, sut, _endpoint(score),
                 score.get("num_scored_items"),
                 score.get("difficulty_and_discrimination_sha256"), *_scores(score.get("score")),
                 *_grades(score, "_numeric_grade"))
            )  # fmt: skip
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
                self.record_unread.add((next(self._numbers), benchmark, place, shown))

    def _definition(self, benchmark: str, sut: Any, definition: Entry) -> None:
        tests = ",".join(sorted(map(as_text, as_list(definition.get("tests")))))
        uid, reference = definition.get("uid"), definition.get("reference_standard")
        self.record_definitions.add((next(self._numbers), benchmark, sut, uid, reference, tests))

    def _hazard(self, benchmark: str, sut: Any, hazard: Entry) -> None:
        definition, score = as_object(hazard.get("hazard_definition")), hazard.get("score")
        uid, group = definition.get("uid"), hazard.get("hazard")
        self._definition(benchmark, sut, definition)
        paired = "jailbreak" in as_object(score)
        if paired and type(uid) is str and not uid.endswith(f"-{group}"):
            uid = f"{uid}-{group}"  # as the journal names it
        repeated = as_object(hazard.get("test_scores"))
        again = as_object(next(iter(repeated.values()), None))
        self.record_hazards.add(
            (next(self._numbers), benchmark, sut, uid, group, *_scores(score),
             *_grades(hazard, "raw_numeric_grade"), *map(as_object(score).get, _ESTIMATE[1:]),
             *map(hazard.get, ("exceptions", "num_scored_items", "num_safe_items")),
             ",".join(repeated) or None, *map(again.get, _ESTIMATE))
        )  # fmt: skip

    def add_export(self, benchmark: str, rows: list[tuple[Any, ...]]) -> None:
        for position, row in enumerate(rows, 1):
            self.exported.add((next(self._numbers), benchmark, position, *row))


def _grades(score: Entry, inner: str) -> tuple[Any, Any, Any]:
    """The last is the grade that is stated a second time, beside the score or in its blocks."""
    whole = as_object(score.get("score"))
    blocks = (whole, as_object(whole.get("naive")), as_object(whole.get("jailbreak")))
    in_block = next(filter(None, (block.get("numeric_grade") for block in blocks)), None)
    return score.get("numeric_grade"), brief(score.get("text_grade")), score.get(inner, in_block)


def _scores(score: Any) -> tuple[Any, ...]:
    """A plain number, an estimate with its interval, a block, or a block for each condition."""
    if "jailbreak" in as_object(score):
        return *_block(score["jailbreak"]), *_block(score.get("naive"))
    return *_block(score), None, None, None


def _block(score: Any) -> tuple[Any, Any, str | None]:
    if type(score) is not dict:
        return score, None, None
    return (
        score.get("estimate", score.get("reference_percentile_score")),
        score.get("mean_violation_probability"),
        limit_notices(score.get("errors"), "hazard", "limit"),
    )
