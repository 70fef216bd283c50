"""Times `status`, `table` and `verify` over a large store, against `check` on one small run.

python benchmarks/status_speed.py [--subjects 50] [--nights 365] [--repeats 3] [--folder DIR]
"""

import argparse
import hashlib
import json
import resource
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from crossfoot import pipeline
from crossfoot.engine.harness import Inputs
from crossfoot.policy import Thresholds
from crossfoot.releases.attempts import runs_digest
from crossfoot.settings import Settings
from crossfoot.simulator import Shape, simulate
from crossfoot.storage.store import Store


def fill(folder: Path, subjects: int, nights: int) -> None:
    """Stores one real report again and again, as each night's run of each model."""
    journal = simulate(folder / "run", Shape())
    report, run = pipeline.check(str(journal), Inputs(Settings()))
    assert run
    (record,) = run.copies.values()
    reports = Store(str(folder / "store")).reports
    reports.next_number = count(1).__next__  # type: ignore[method-assign]
    suts = [f"model-{number}" for number in range(subjects)]
    earlier: dict[str, str | None] = {}  # the digest of each model's last run
    runs: list[str] = []  # the digests of earlier nights' runs, oldest first
    for night in range(nights):
        peers = runs_digest(runs[: -Thresholds().history_peers - 1 : -1])
        for sut in suts:
            content = record + f"\n{sut} {night}".encode()
            (folder / "record.json").write_bytes(content)
            digests = {"record": hashlib.sha256(content).hexdigest()}
            files = [
                replace(it, sha256=digests.get(it.role, f"{it.sha256[:40]} {sut} {night}"))
                for it in report.files
            ]
            attempts = [
                replace(
                    it,
                    sut=sut,
                    replies=f"{sut} {night}",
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
            reports.add(own, copies={"record": content})
            earlier[sut] = own.digest
        runs += sorted(filter(None, earlier.values()))
    lists = f"suts = {json.dumps(suts)}\nbenchmarks = {json.dumps(report.benchmarks)}"
    (folder / "crossfoot.toml").write_text(f'reports = "store"\n[releases.r]\n{lists}')


def cpu_seconds(folder: Path, command: str) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    words = [sys.executable, "-m", "crossfoot", *command.split()]
    subprocess.run(words, cwd=folder, stdout=subprocess.DEVNULL, check=True)
    return float(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subjects", type=int, default=50)
    parser.add_argument("--nights", type=int, default=365)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="Keep the store here, or use the one there.")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        if not (folder / "crossfoot.toml").exists():
            fill(folder, options.subjects, options.nights)
        commands = "check run", "status", "status --release r", "table --release r"
        times = {
            command: median(cpu_seconds(folder, command) for _ in range(options.repeats))
            for command in (*commands, "verify record.json")
        }
    for command, seconds in times.items():
        print(f"{command:20}{seconds:5.2f} CPU s, {seconds / times['check run']:.1f} times check")


if __name__ == "__main__":
    main()
