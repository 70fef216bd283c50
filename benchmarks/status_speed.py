"""Times `crossfoot status` over many stored runs against `crossfoot check` on one small run.

python benchmarks/status_speed.py [--runs 2000] [--repeats 5]
"""

import argparse
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from crossfoot import pipeline
from crossfoot.settings import Settings
from crossfoot.simulator import Shape, simulate
from crossfoot.storage.store import Store

MODELS = 12


def fill(folder: Path, runs: int) -> Path:
    """Stores one real report many times, as that many nights of twelve models."""
    journal = simulate(folder / "run", Shape())
    report, store = pipeline.check_journal(str(journal), Settings()), Store(str(folder / "store"))
    for number in range(runs):
        sut = f"model-{number % MODELS}"
        night = replace(
            report,
            journal=f"/runs/{number}.jsonl",
            started=(datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=number)).isoformat(),
            suts=[sut],
            attempts=[replace(each, sut=sut) for each in report.attempts],
        )
        store.reports.add(night)
    (folder / "crossfoot.toml").write_text('reports = "store"')
    return journal


def seconds(folder: Path, *arguments: str) -> float:
    began = time.perf_counter()
    command = [sys.executable, "-m", "crossfoot", *arguments]
    subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        folder = Path(name)
        journal = str(fill(folder, options.runs))
        pairs = [
            (seconds(folder, "status"), seconds(folder, "check", journal))
            for _ in range(options.repeats)
        ]
    status, check = map(median, zip(*pairs, strict=True))
    print(f"status over {options.runs:,} runs {status:.2f} s, check of one {check:.2f} s")
    print(f"ratio {status / check:.2f}")


if __name__ == "__main__":
    main()
