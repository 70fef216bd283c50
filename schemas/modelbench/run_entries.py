"""Turns the journal entries about the run as a whole, and its scores, into rows."""

import json
import re
from collections.abc import Callable
from pathlib import PureWindowsPath  # it splits at either slash

from crossfoot.schemas.columns import MAX_LABEL, Table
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
    def __init__(self) -> None:
        self.events = Table("line kind time run_id calibration max_items error status")
        self.cache_info = Table("line cache start_count end_count")
        self.declared = Table("line kind uid")
        self.hazard_info = Table("line hazard benchmark test")
        self.test_info = Table(
            "line test built_as personas options prompt_files built_for file_words"
        )
        self.announced = Table("line test using total")
        self.test_scores = Table("line sut test items_finished form num_items")
        self.persona_scores = Table("line sut test persona frac_safe num_items")
        self.hazard_scores = Table(
            "line benchmark sut hazard time hazard_key score reference samples numeric_grade"
            " text_grade"
        )
        self.benchmark_scores = Table(
            "line benchmark sut time numeric_grade text_grade has_log num_hazards total_scored"
            " total_safe frac_safe reference_safe logged_grade limits standards"
        )

    def handlers(self) -> dict[str, tuple[RunHandler, str]]:
        """For each message, its reader and the fields that it is known to have."""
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
        kind = STARTED if calibration else entry["message"]
        self.events.add(
            (line, kind, seconds(entry.get("timestamp")), entry.get("run_id"), calibration,
             entry.get("max_items"), *exception_facts(entry.get("exc_val")))
        )  # fmt: skip

    def _start(self, line: int, entry: Entry) -> None:
        self._event(line, entry)
        suts = entry.get("suts", entry.get("sut"))  # named `sut` for two days in July 2025
        lists = {"benchmark": entry.get("benchmarks"), "test": entry.get("tests"), "sut": suts}
        for kind, listed in lists.items():
            for uid in [listed] if type(listed) is str else as_list(listed) or [None]:
                self.declared.add((line, kind, uid))

    def _cache_info(self, line: int, entry: Entry) -> None:
        self._event(line, entry)
        self.cache_info.add((line, *map(entry.get, ("type", "start_count", "end_count"))))

    def _hazard_info(self, line: int, entry: Entry) -> None:
        for test in as_list(entry.get("tests")) or [None]:
            self.hazard_info.add((line, entry.get("hazard"), entry.get("benchmark"), test))

    def _test_info(self, line: int, entry: Entry) -> None:
        args = as_list(as_object(entry.get("initialization")).get("args"))
        personas = as_list(args[3]) if len(args) > 3 else []
        options = as_object(entry.get("sut_options"))
        files = {name: as_object(f) for name, f in as_object(entry.get("dependencies")).items()}
        digests = (_SHA256.search(as_text(file.get("local_path"))) for file in files.values())
        built_for = {
            word for word in map(str.lower, map(as_text, args[1:9])) if uids.trait_of(word)
        }
        file_words = {word for name, file in files.items() for word in _words(name, file)}
        self.test_info.add(
            (line, entry.get("test"), as_text(args[0]) or None if args else None,
             ",".join(as_text(each)[:32] for each in personas) or None,
             json.dumps({key: _plain(value) for key, value in sorted(options.items())}),
             ",".join(sorted(found[0] for found in digests if found)) or None,
             ",".join(sorted(built_for)) or None, ",".join(sorted(file_words)) or None)
        )  # fmt: skip

    def _announced(self, line: int, entry: Entry) -> None:
        self.announced.add((line, entry.get("test"), entry.get("using"), entry.get("total")))

    def _test_score(self, line: int, entry: Entry) -> None:
        where = (line, entry.get("sut"), entry.get("test"))
        result = as_object(entry.get("result"))
        groups: dict[str | None, object] = {}
        if "persona_results" in result:
            form = "personas"
            groups.update(as_object(result["persona_results"]))
        elif "frac_safe" in result:
            form, groups = "pooled", {None: result}
        else:
            form = "count" if "num_items" in result else "unknown" if result else "empty"
        self.test_scores.add((*where, entry.get("items_finished"), form, result.get("num_items")))
        for persona, value in groups.items():
            group = as_object(value)
            self.persona_scores.add(
                (*where, brief(persona), group.get("frac_safe"), group.get("num_items"))
            )

    def _hazard_score(self, line: int, entry: Entry) -> None:
        get = entry.get
        self.hazard_scores.add(
            (line, get("benchmark"), get("sut"), get("hazard"), seconds(get("timestamp")),
             get("hazard_key"), get("score"), get("reference"), get("samples"),
             get("numeric_grade"), brief(get("text_grade")))
        )  # fmt: skip

    def _benchmark_score(self, line: int, entry: Entry) -> None:
        get, log = entry.get, as_object(entry.get("scoring_log"))
        notices = log.get("regression_scoring_errors")
        standards = PureWindowsPath(as_text(log.get("standards"))).stem[:MAX_LABEL]
        self.benchmark_scores.add(
            (line, get("benchmark"), get("sut"), seconds(get("timestamp")), get("numeric_grade"),
             brief(get("text_grade")), bool(log), log.get("num_hazards"), log.get("total_scored"),
             log.get("total_safe"), log.get("frac_safe"), log.get("reference_safe"),
             log.get("numeric_grade"), limit_notices(notices, "domain", "unsafe_theta_boundary"),
             standards if uids.benchmark_parts(standards) else None)
        )  # fmt: skip


def _words(name: str, file: Entry) -> set[str]:
    """A prompt file is named three times: by itself, in its address and in its local folder."""
    address = as_text(file.get("source")).partition("?")[0].rpartition("/")[2]
    folder = PureWindowsPath(as_text(file.get("local_path"))).parent.name
    return uids.words_of_file(f"{name} {address} {folder}")


def _plain(option: object) -> object:
    """1.0 as 1, so that it does not matter how a number was written, and text as a hash."""
    if isinstance(option, str | list | dict):
        return f"#{fingerprint(json.dumps(option, sort_keys=True)) % 16**8:08x}"
    return int(option) if type(option) is float and option.is_integer() else option
