"""Measures what Prefect adds to a check, and what `serve` costs.

    python benchmarks/flow_speed.py [run] [serve] [idle] [watch] [--repeats 5]

Everything happens in a temporary folder, with servers and a webhook of its own on loopback.
"""

import argparse
import os
import random
import re
import resource
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import psutil
import zstandard

from crossfoot.service.early import EarlyLooks
from crossfoot.settings import Settings
from crossfoot.storage.store import Store

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.operations import Background, environment, new_run, run_id, run_module, until
from support.receivers import Webhook

SMALL_RUNS = 20
WATCHED_RUNS = 2000
FULL_SIZE = {"hazards": 12, "items_per_test": 1000}
LONG_TEXTS = {"prompt_length": 400, "response_length": 1500}
IDLE_SECONDS = 60
RECORDING_SECONDS = 6  # the server writes a run's events up to 5 seconds after it


class Cost(NamedTuple):
    seconds: float
    cpu: float


def show(what: str, figures: list[float], unit: str) -> None:
    spread = f"  ({min(figures):.1f} to {max(figures):.1f})" if figures[1:] else ""
    print(f"{what:60}{statistics.median(figures):6.1f} {unit}{spread}", flush=True)


def crossfoot(folder: Path, *arguments: object) -> Cost:
    """With an empty store, so that each repeat does the same work."""
    shutil.rmtree(folder / ".crossfoot", ignore_errors=True)
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    result = run_module("crossfoot", *arguments, env=environment(folder), cwd=folder)
    assert result.returncode in (0, 1), result.stderr
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Cost(time.perf_counter() - start, sum(after[:2]) - sum(before[:2]))


def run(folder: Path, repeats: int) -> None:
    for number in range(SMALL_RUNS):
        new_run(folder / f"runs/{number}", *["dropped-item"] * (number % 5 == 4))
    first = crossfoot(folder, "run", "runs/0")
    show("run, one small run, the very first time", [first.seconds], "s")
    show("run, one small run", [crossfoot(folder, "run", "runs/0")[0] for _ in range(repeats)], "s")
    pairs = [[crossfoot(folder, each, "runs") for each in ("check", "run")] for _ in range(repeats)]
    show(f"check, {SMALL_RUNS} small runs", [check.seconds for check, _ in pairs], "s")
    show(f"run, {SMALL_RUNS} small runs", [flow.seconds for _, flow in pairs], "s")
    show("  against check", [flow.seconds / check.seconds for check, flow in pairs], "times")
    show("  in CPU time", [flow.cpu / check.cpu for check, flow in pairs], "times")


@contextmanager
def serving(folder: Path) -> Iterator[tuple[Background, Webhook]]:
    (folder / "watched").mkdir(exist_ok=True)
    arguments = ("crossfoot", "serve", "--watch", "watched", "--port", 0)
    with (
        Webhook() as webhook,
        Background(*arguments, env=environment(folder, **webhook.environment), cwd=folder) as serve,
    ):
        serve.wait_for("Prefect UI")
        yield serve, webhook
        serve.process.terminate()
        serve.process.wait()


def cpu(serve: Background) -> float:
    """Of `serve` and its children, which count the flow runs that have ended."""
    process = psutil.Process(serve.process.pid)
    return sum(sum(each.cpu_times()[:4]) for each in (process, *process.children()))


def serve(folder: Path, repeats: int) -> None:
    with serving(folder) as (server, webhook):

        def one_run(name: str, **shape: int) -> Cost:
            """The time until its alert, and all the CPU time until `serve` is idle again."""
            journal = new_run(folder / name, "flipped-measurement", suts=(name,), **shape)
            time.sleep(random.uniform(0, 1))  # anywhere between two sweeps
            before, start = cpu(server), time.perf_counter()
            journal.parents[1].rename(folder / "watched" / name)
            until(lambda: webhook.about(run_id(journal)), pause=0.05)
            seconds = time.perf_counter() - start
            time.sleep(RECORDING_SECONDS)
            return Cost(seconds, cpu(server) - before)

        first, *small = [one_run(f"small-{number}") for number in range(repeats + 1)]
        large = [one_run(f"large-{number}", **FULL_SIZE) for number in range(repeats)]
    show("serve, the first small run after its start", [first.cpu], "CPU s")
    show("serve, a small run with an alert", [each.cpu for each in small], "CPU s")
    show("from a small run's end to its alert", [each.seconds for each in small], "s")
    show("from the end of 12,000 items to their alert", [each.seconds for each in large], "s")


def idle(folder: Path, _repeats: int) -> None:
    """The runs are copies of one that was checked, which count as checked too."""
    new_run(folder / "run")
    crossfoot(folder, "run", "run")
    for number in range(WATCHED_RUNS):
        shutil.copytree(folder / "run", folder / f"watched/{number}")
    with serving(folder) as (server, _):
        until(lambda: "first sweep is done" in server.output, seconds=900, pause=2)
        time.sleep(RECORDING_SECONDS)
        before = cpu(server)
        time.sleep(IDLE_SECONDS)
        used = cpu(server) - before
    show(f"idle serve, watching {WATCHED_RUNS:,} checked runs", [used], "CPU s a minute")


def watch(folder: Path, _repeats: int) -> None:
    """Makes real looks at full-size journals, whose calls come evenly by a simulated clock."""

    def outage_in(*hazards: str) -> dict[str, Any]:
        return {"loss_chance": lambda prompt: float(prompt.hazard in hazards)}

    cases: list[tuple[str, int, dict[str, Any]]] = [
        ("healthy", 20, {}),
        ("healthy", 5, {}),
        ("blank from the start", 20, {"blank_rate": 1.0}),
        ("an outage from 50%", 20, outage_in("prv", "ipv", "iwp", "hte", "ssh", "sxc")),
        ("an outage from 83.3%", 5, outage_in("ssh", "sxc")),
    ]
    for number, (name, minutes, shape) in enumerate(cases):
        source = new_run(folder / str(number), **FULL_SIZE, **LONG_TEXTS, **shape)
        with patch.dict(os.environ, environment(folder), clear=True):
            settings = Settings(reports=str(folder / f"store-{number}"))
            used, warned_at = play(source, settings, 60 * minutes)
        if warned_at is None:
            show(f"watching {minutes} minutes, {name}", [used], "% of a core")
        else:
            show(f"EARLY in {minutes} minutes, {name}", [warned_at], "% of the replies")


def play(source: Path, settings: Settings, seconds: int) -> tuple[float, float | None]:
    """Returns the looks' share of a core, and the share of the replies at the first problem."""
    text, journal, now, used = zstandard.open(source).read(), str(source), 0, 0.0
    calls = [each.start() for each in re.finditer(rb"(?m)^.{0,200}queuing item", text)]
    store = Store(settings.reports)
    looks = EarlyLooks(store, lambda: {journal: True}, lambda: now)
    for now in range(1, seconds):
        start, end = (calls[len(calls) * each // seconds] for each in (now - 1, now))
        with source.open("wb" if now == 1 else "ab") as file:
            file.write(zstandard.compress(text[0 if now == 1 else start : end]))
        began = time.process_time()
        looks.once(settings)
        used += time.process_time() - began
        for run in store.running.all():
            if run.problem and run.progress:
                return 100 * used / now, 100 * run.progress.done / 12_000
    return 100 * used / seconds, None


def main() -> None:
    parts = {each.__name__: each for each in (run, serve, idle, watch)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", help=f"Of {', '.join(parts)}. Default: all.")
    parser.add_argument("--repeats", type=int, default=5)
    given = parser.parse_args()
    for part in given.parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[part](Path(folder), given.repeats)


if __name__ == "__main__":
    main()
