"""Times what Prefect adds to a check, each figure beside its target.

    python benchmarks/flow_speed.py [RUN] [--repeats 5]

RUN is a run directory with one journal; by default, a simulated one of 12,000 items. Everything
happens in a temporary folder, with a Prefect server and a webhook of its own on loopback.
"""

import argparse
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from crossfoot.storage.store import Store
from support.operations import Api, Background, environment, new_run, run_id, run_module, until
from support.receivers import Webhook, free_port
from support.sample_reports import report

FULL_SIZE = {"hazards": 12, "items_per_test": 1000}
STORED_REPORTS = 1000


def show(what: str, seconds: float, target: float | None = None) -> None:
    against = f"target {target:g} s: {'met' if seconds <= target else 'MISSED'}" if target else ""
    print(f"{what:58}{seconds:6.2f} s   {against}", flush=True)


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def time_crossfoot(command: str, run: Path, env: dict[str, str], folder: Path) -> float:
    return timed(
        lambda: run_module("crossfoot", command, run, env=env, cwd=folder).check_returncode()
    )


def embedded(run: Path, folder: Path) -> None:
    command = [sys.executable, "-m", "crossfoot", "run", str(run)]
    for occasion in "first", "later":
        start = time.perf_counter()
        with subprocess.Popen(
            command,
            env=environment(folder),
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as process:
            assert process.stdout
            process.stdout.readline()
            verdict = time.perf_counter() - start
            process.stdout.read()
        show(f"run, embedded server, {occasion} start: verdict shown", verdict)
        show(f"run, embedded server, {occasion} start: exit", time.perf_counter() - start)


def served(run: Path, folder: Path, repeats: int) -> None:
    api, watched = Api(free_port()), folder / "watched"
    watched.mkdir()
    arguments = ("crossfoot", "serve", "--watch", watched, "--port", api.port)
    with (
        Webhook() as webhook,
        Background(*arguments, env=environment(folder, **webhook.environment), cwd=folder) as serve,
    ):
        show("serve: until it prints the UI address", timed(lambda: serve.wait_for("Prefect UI")))
        env = environment(folder, PREFECT_API_URL=api.url)
        pairs = [
            (time_crossfoot("check", run, env, folder), time_crossfoot("run", run, env, folder))
            for _ in range(repeats)
        ]
        show("check (median)", statistics.median(check for check, _ in pairs))
        added = statistics.median(flow - check for check, flow in pairs)
        show("run on a running server, beyond check (median)", added, target=4)

        def until_its_alert(number: int) -> float:
            journal = new_run(folder / f"new-{number}", "flipped-measurement", **FULL_SIZE)
            time.sleep(random.uniform(0, 3))  # anywhere between two sweeps
            journal.parents[1].rename(watched / str(number))
            return timed(lambda: until(lambda: webhook.about(run_id(journal)), pause=0.05))

        slowest = max(map(until_its_alert, range(repeats)))
        show("a full-size run appears, until its alert (slowest)", slowest, target=30)
        serve.process.terminate()
        serve.process.wait()


def history(folder: Path) -> None:
    reports, first = Store(str(folder / "history")).reports, datetime(2024, 1, 1, tzinfo=UTC)
    for night in range(STORED_REPORTS):
        started = (first + timedelta(days=night)).isoformat()
        reports.add(report(journal=f"/runs/{night}.jsonl", started=started), {"report.html": b""})
    listing = timed(lambda: reports.earlier_runs(report().benchmarks, datetime.now(UTC)))
    show(f"listing a history of {STORED_REPORTS:,} stored reports", listing, target=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("run", nargs="?", type=Path)
    parser.add_argument("--repeats", type=int, default=5)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run = given.run.absolute() if given.run else new_run(folder / "run", **FULL_SIZE)
        embedded(run, folder)
        served(run, folder, given.repeats)
        history(folder)


if __name__ == "__main__":
    main()
