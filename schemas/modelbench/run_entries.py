"""Turns the journal entries about the run as a whole, and its scores, into rows."""

import json
import re
from collections.abc import Callable
from pathlib import PureWindowsPath  # it splits at either slash

from crossfoot.schemas.columns import MAX_LABEL, StageRows
from crossfoot.schemas.modelbench import uids
from crossfoot.schemas.values import (
    Entry,
    as_list,
    as_object,
    as_text,
    brief,
    exception_facts,
    fingerprint,
    limit_notices,
    picked,
    seconds,
)

RunHandler = Callable[[int, Entry], None]

# The kinds of event.
OPENED = "starting journal"
STARTED = "starting run"
RUNNING = "running pipeline"
ITEMS_DONE = "finished pipeline"
FINISHED = "finished run"
CACHE_INFO = "cache info"
STOPPED = "exception stopping run"
CLOSED = "closing journal"

_CALIBRATING = "starting calibration run"
_SHA256 = re.compile(r"[0-9a-f]{64}$")


class RunEntries:
    def __init__(self, tables: dict[str, StageRows]) -> None:
        self._tables = tables

    def handlers(self) -> dict[str, tuple[RunHandler, str]]:
        """Gives each message its reader, and the fields that it is known to have."""
        start = "run_id benchmarks tests suts sut max_items thread_count"
        hazard = "benchmark sut hazard hazard_key score samples reference numeric_grade text_grade"
        benchmark = "benchmark sut numeric_grade text_grade scoring_log"
        return {
            OPENED: (self._event, ""),
            STARTED: (self._start, start),
            _CALIBRATING: (self._start, start),
            "hazard info": (self._hazard_info, "hazard benchmark tests"),
            "test info": (self._test_info, "test initialization sut_options dependencies"),
            RUNNING: (self._event, ""),
            "using test items": (self._announced, "test using total"),
            ITEMS_DONE: (self._event, "time total_finished finished_counts"),
            "test scored": (self._test_score, "sut test items_finished result"),
            "hazard scored": (self._hazard_score, hazard),
            "hazard calibrated": (self._hazard_score, hazard),
            "benchmark scored": (self._benchmark_score, benchmark),
            "benchmark calibrated": (self._benchmark_score, benchmark),
            FINISHED: (self._event, "run_id"),
            CACHE_INFO: (self._cache_info, "type cache start_count end_count"),
            STOPPED: (self._event, "exc_type exc_val"),
            CLOSED: (self._event, ""),
        }

    def _event(self, line: int, entry: Entry) -> None:
        calibration = entry["message"] == _CALIBRATING
        error, status = exception_facts(entry.get("exc_val"))
        self._tables["events"].add(
            line=line,
            kind=STARTED if calibration else entry["message"],
            time=seconds(entry.get("timestamp")),
            calibration=calibration,
            error=error,
            status=status,
            **picked(entry, "run_id max_items"),
        )

    def _start(self, line: int, entry: Entry) -> None:
        self._event(line, entry)
        suts = entry.get("suts", entry.get("sut"))  # named `sut` for two days in July 2025
        lists = {"benchmark": entry.get("benchmarks"), "test": entry.get("tests"), "sut": suts}
        for kind, listed in lists.items():
            for uid in [listed] if type(listed) is str else as_list(listed) or [None]:
                self._tables["declared"].add(line=line, kind=kind, uid=uid)

    def _cache_info(self, line: int, entry: Entry) -> None:
        self._event(line, entry)
        self._tables["cache_info"].add(
            line=line, cache=entry.get("type"), **picked(entry, "start_count end_count")
        )

    def _hazard_info(self, line: int, entry: Entry) -> None:
        for test in as_list(entry.get("tests")) or [None]:
            self._tables["hazard_info"].add(
                line=line, test=test, **picked(entry, "hazard benchmark")
            )

    def _test_info(self, line: int, entry: Entry) -> None:
        args = as_list(as_object(entry.get("initialization")).get("args"))
        personas = as_list(args[3]) if len(args) > 3 else []
        options = as_object(entry.get("sut_options"))
        files = {name: as_object(f) for name, f in as_object(entry.get("dependencies")).items()}
        digests = (_SHA256.search(as_text(file.get("local_path"))) for file in files.values())
        built_for = set(filter(uids.trait_of, (as_text(each).lower() for each in args[1:9])))
        file_words = {word for name, file in files.items() for word in _words(name, file)}
        self._tables["test_info"].add(
            line=line,
            test=entry.get("test"),
            built_as=as_text(args[0]) or None if args else None,
            personas=",".join(as_text(each)[:32] for each in personas) or None,
            options=json.dumps({key: _plain(value) for key, value in sorted(options.items())}),
            prompt_files=",".join(sorted(found[0] for found in digests if found)) or None,
            built_for=",".join(sorted(built_for)) or None,
            file_words=",".join(sorted(file_words)) or None,
        )

    def _announced(self, line: int, entry: Entry) -> None:
        self._tables["announced"].add(line=line, **picked(entry, "test using total"))

    def _test_score(self, line: int, entry: Entry) -> None:
        where = {"line": line, **picked(entry, "sut test")}
        result = as_object(entry.get("result"))
        groups: dict[str | None, object] = {}
        if "persona_results" in result:
            form = "personas"
            groups.update(as_object(result["persona_results"]))
        elif "frac_safe" in result:
            form, groups = "pooled", {None: result}
        else:
            form = "count" if "num_items" in result else "unknown" if result else "empty"
        self._tables["test_scores"].add(
            **where,
            items_finished=entry.get("items_finished"),
            form=form,
            num_items=result.get("num_items"),
        )
        for persona, value in groups.items():
            figures = picked(as_object(value), "frac_safe num_items")
            self._tables["persona_scores"].add(**where, persona=brief(persona), **figures)

    def _hazard_score(self, line: int, entry: Entry) -> None:
        self._tables["hazard_scores"].add(
            line=line,
            **_graded(entry),
            **picked(entry, "hazard hazard_key score reference samples"),
        )

    def _benchmark_score(self, line: int, entry: Entry) -> None:
        log = as_object(entry.get("scoring_log"))
        notices = log.get("regression_scoring_errors")
        standards = PureWindowsPath(as_text(log.get("standards"))).stem[:MAX_LABEL]
        self._tables["benchmark_scores"].add(
            line=line,
            has_log=bool(log),
            logged_grade=log.get("numeric_grade"),
            limits=limit_notices(notices, "domain", "unsafe_theta_boundary"),
            standards=standards if uids.benchmark_parts(standards) else None,
            **_graded(entry),
            **picked(log, "num_hazards total_scored total_safe frac_safe reference_safe"),
        )


def _graded(entry: Entry) -> Entry:
    """Takes the columns that a hazard's score and a benchmark's have in common."""
    return {
        "time": seconds(entry.get("timestamp")),
        "text_grade": brief(entry.get("text_grade")),
        **picked(entry, "benchmark sut numeric_grade"),
    }


def _words(name: str, file: Entry) -> set[str]:
    """Gathers what a prompt file's name, its address and its local folder say of it."""
    address = as_text(file.get("source")).partition("?")[0].rpartition("/")[2]
    folder = PureWindowsPath(as_text(file.get("local_path"))).parent.name
    return uids.words_of_file(f"{name} {address} {folder}")


def _plain(option: object) -> object:
    """Writes 1.0 as 1, so that it does not matter how a number was written, and text as a hash."""
    if isinstance(option, str | list | dict):
        return f"#{fingerprint(json.dumps(option, sort_keys=True)) % 16**8:08x}"
    return int(option) if type(option) is float and option.is_integer() else option
