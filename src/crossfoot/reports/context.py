"""What is known of a run from outside its files: links to it, and the job that made it."""

from datetime import datetime
from typing import Literal

import msgspec


class Links(msgspec.Struct, frozen=True):
    """Where to read more about a check. Each is a URL or a path."""

    report: str | None = None  # the HTML page
    rows: str | None = None  # the CSV of offending rows
    flow_run: str | None = None


# Why a command was ended, or not started: by a person, by `timeout_seconds`, by `stop_early`, by
# errors in its preflight, by a signal to the flow run, or by the death of the flow run.
Stop = Literal["cancel", "timeout", "early", "preflight", "shutdown", "crash"]


class JobRun(msgspec.Struct, frozen=True, kw_only=True):
    """One start of a job's command."""

    job: str
    sut: str | None = None
    started: datetime
    ending: str  # completes "The command …", such as "exited with code 1"
    succeeded: bool = False
    stop: Stop | None = None
    cause: str | None = None  # sentences on why it left no run
    stops_early: bool = False  # the job has `stop_early`
    early_errors: list[str] = []  # the checks for whose errors it was stopped
    log: str | None = None
    run_directory: str | None = None
    link: str | None = None  # to the job's flow run
    subjects: list[tuple[str, str]] = []  # the models and benchmarks of its earlier attempts
