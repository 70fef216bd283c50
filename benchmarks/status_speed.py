"""Times `status`, `table`, `verify` and the pages over a large store, against a small `check`.

    python benchmarks/status_speed.py [--models 50] [--nights 365] [--tasks 1] [--folder DIR]

Each model has a report for each night. With several tasks the reports are lm-eval's, and otherwise
modelbench's. The pages are made from a store that has been read once, as under `serve`.
"""

import argparse
import hashlib
import json
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from msgspec.structs import replace

import crossfoot
from crossfoot import pipeline
from crossfoot.engine.harness import Inputs
from crossfoot.policy import Thresholds
from crossfoot.releases.attempts import runs_digest
from crossfoot.releases.pages import Pages
from crossfoot.releases.status import Status
from crossfoot.rendering import layout
from crossfoot.reports.model import RunReport, Tables
from crossfoot.settings import Settings, load_settings
from crossfoot.simulator import Shape, simulate
from crossfoot.storage.store import Store

LM_EVAL_RUN = Path(__file__).parents[1] / "examples/release/runs/lm-eval/demo__large"


def checked_run(folder: Path, tasks: int) -> tuple[RunReport, bytes]:
    """Checks a small run in `folder`, and gives its report with so many tasks, and its record."""
    if tasks == 1:
        report, run = pipeline.check(str(simulate(folder, Shape())), Inputs(Settings()))
        assert run
        (record,) = run.copies.values()
        return report, record
    [report] = crossfoot.check(shutil.copytree(LM_EVAL_RUN, folder)).runs
    first, names = report.attempts[0], [f"task_{number}" for number in range(tasks)]
    attempts = [
        replace(
            first,
            benchmark=name,
            findings=[],
            metrics=[replace(each, benchmark=name) for each in first.metrics],
        )
        for name in names
    ]
    tables = Tables(
        metric=report.tables.metric[:2] * tasks, answer=report.tables.answer[:1] * tasks
    )
    return replace(report, benchmarks=names, attempts=attempts, tables=tables), b""


def fill(folder: Path, models: int, nights: int, tasks: int) -> None:
    """Stores one real report again and again, as each night's run of each model."""
    report, record = checked_run(folder / "run", tasks)
    reports = Store(str(folder / "store")).reports
    reports.next_number = count(1).__next__  # type: ignore[method-assign]
    suts = [f"model-{number}" for number in range(models)]
    earlier: dict[str, str | None] = {}  # the digest of each model's last run
    runs: list[str] = []  # the digests of earlier nights' runs, oldest first
    for night in range(nights):
        peers = runs_digest(runs[: -Thresholds().history_peers - 1 : -1])
        for sut in suts:
            content = record + f"\n{sut} {night}".encode()
            (folder / "result.json").write_bytes(content)
            digests = dict.fromkeys(["record", "results"], hashlib.sha256(content).hexdigest())
            files = [
                replace(it, sha256=digests.get(it.role, f"{it.sha256[:40]} {sut} {night}"))
                for it in report.files
            ]
            attempts = [
                replace(
                    it,
                    sut=sut,
                    replies=f"{sut} {it.benchmark} {night}",
                    compared_with=earlier.get(sut),
                    peers=peers,
                )
                for it in report.attempts
            ]
            own = replace(
                report,
                journal=f"/runs/{sut}/{night}.jsonl",
                started=(datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=night)).isoformat(),
                suts=[sut],
                attempts=attempts,
                files=files,
            )
            reports.add(own, copies={"record": content} if record else None)
            earlier[sut] = own.digest
        runs += sorted(filter(None, earlier.values()))
    lists = f"suts = {json.dumps(suts)}\nbenchmarks = {json.dumps(report.benchmarks)}"
    (folder / "crossfoot.toml").write_text(f'reports = "store"\n[releases.r]\n{lists}')


def cpu_seconds(folder: Path, command: str) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    words = [sys.executable, "-m", "crossfoot", *command.split()]
    subprocess.run(words, cwd=folder, stdout=subprocess.DEVNULL, check=True)
    return float(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)


def page_seconds(store: Store, settings: Settings, path: str) -> float:
    before = time.process_time()
    Pages(store, settings).page(path, layout.Visit(layout.root_of(path), token="served"))
    return time.process_time() - before


def timers(folder: Path) -> dict[str, Callable[[], float]]:
    """Gives a function that times each command and each kind of page."""
    commands = (
        "check run",
        "status",
        "status --release r",
        "table --release r",
        "verify result.json",
    )
    settings = load_settings(folder / "crossfoot.toml")
    store = Store(settings.reports)
    row = Status(store, settings).board().rows[0]
    pages = {
        "overview page": layout.INDEX,
        "board page": layout.BOARD,
        "runs page": layout.RUNS,
        "release page": layout.release_path("r"),
        "subject page": layout.subject_path(row.id),
        "report page": layout.report_path(row.report or ""),
    }
    return {
        **{command: partial(cpu_seconds, folder, command) for command in commands},
        **{name: partial(page_seconds, store, settings, path) for name, path in pages.items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=50)
    parser.add_argument("--nights", type=int, default=365)
    parser.add_argument("--tasks", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="Keep the store here, or use the one there.")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        if not (folder / "crossfoot.toml").exists():
            fill(folder, options.models, options.nights, options.tasks)
        times = {
            name: median(timer() for _ in range(options.repeats))
            for name, timer in timers(folder).items()
        }
    for name, seconds in times.items():
        print(f"{name:20}{seconds:5.2f} CPU s, {seconds / times['check run']:.1f} times check")


if __name__ == "__main__":
    main()
