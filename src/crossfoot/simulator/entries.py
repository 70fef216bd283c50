"""The parts that all journal entries share."""

import json
from datetime import datetime
from typing import Any, TypeVar

from crossfoot.simulator.vendors import Json

_Value = TypeVar("_Value")

# The class and method that write each message. The rest come from BenchmarkRunner.run.
_MESSAGES_BY_WRITER = {
    ("RunJournal", "__init__"): ["starting journal"],
    ("TestRunItemSource", "new_item_iterable"): ["using test items"],
    ("TestRunSutAssigner", "handle_item"): ["queuing item"],
    ("TestRunSutWorker", "handle_item"): [
        "fetched sut response",
        "using cached sut response",
        "translated sut response",
        "sut exception",
    ],
    ("TestRunAnnotationWorker", "collect_annotations"): [
        "fetched annotator response",
        "using cached annotator response",
        "translated annotation",
        "annotator exception",
    ],
    ("TestRunAnnotationWorker", "handle_item"): [
        "overrode item quality",
        "overrode item annotation",
        "measured item quality",
        "annotation exception",
    ],
    ("BenchmarkRun", "add_finished_item"): ["item finished", "item failed"],
    ("BenchmarkRunner", "_calculate_test_results"): ["test scored"],
    ("BenchmarkRunner", "_calculate_benchmark_scores"): [
        "hazard scored",
        "hazard calibrated",
        "benchmark scored",
        "benchmark calibrated",
    ],
    ("BenchmarkRun", "__exit__"): ["exception stopping run", "closing journal"],
}
_WRITERS = {
    message: writer for writer, messages in _MESSAGES_BY_WRITER.items() for message in messages
}


def entry(message: str, **fields: Any) -> Json:
    """An entry that `stamp` has yet to give its time."""
    writer, method = _WRITERS.get(message, ("BenchmarkRunner", "run"))
    return {"timestamp": None, "message": message, "class": writer, "method": method, **fields}


def stamp(unstamped: Json, time: datetime) -> Json:
    unstamped["timestamp"] = time.isoformat()
    return unstamped


def exception(name: str, message: str, **variables: str) -> Json:
    """modelbench prints the local variables, whatever they hold."""
    return {
        "class": name,
        "message": message,
        "lineno": 100,
        "filename": "modelbench/benchmark_runner.py",
        "function": "handle_item",
        "arguments": {"self": "<worker>"},
        "variables": {name: repr(value) for name, value in variables.items()},
    }


def stopping_entries(name: str, message: str) -> list[Json]:
    """How a journal ends after an uncaught exception, since 2025."""
    error = exception(name, message)
    return [
        entry("exception stopping run", exc_type=f"<class '{name}'>", exc_val=error),
        entry("closing journal"),
    ]


def unshared(value: _Value) -> _Value:
    """A copy in which no part is held twice, so that a change shows in one place only."""
    copy: _Value = json.loads(json.dumps(value))
    return copy
