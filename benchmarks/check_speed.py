"""Times whole `crossfoot` processes, side by side with a baseline.

    python benchmarks/check_speed.py [RUN...] [--against "COMMAND {}"] [--large] [--work DIR]
    python benchmarks/check_speed.py RUN... --earlier PATH/TO/crossfoot

Each RUN is a full-size run directory; by default one is simulated. The baseline only
decompresses the journal and calls json.loads on each line. Commands take turns, and a time is
the median. Memory is the peak over all of a command's processes together, with shared pages
counted once. It needs Linux.
"""

import argparse
import contextlib
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import psutil

from crossfoot.simulator import Shape, simulate

CROSSFOOT = [sys.executable, "-m", "crossfoot"]
LIBRARIES = [sys.executable, "-c", "import click, msgspec, pandera.pandas, pydantic_settings"]
BASELINE = """
import io, json, sys, zstandard
for line in io.BufferedReader(zstandard.open(sys.argv[1])):
    json.loads(line)
"""
FULL = Shape(items_per_test=1000, prompt_length=400, response_length=2750)  # 200 MB of text
TEN_TIMES = replace(FULL, items_per_test=10_000)
SMALL = replace(FULL, items_per_test=20)
FOLDER_SIZE = 8

# Python keeps its bytecode, as it does for any installed package.
ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": ENVIRONMENT}

Command = list[str | Path]


def seconds(*commands: Command, repeats: int) -> list[float]:
    def once(command: Command) -> float:
        start = time.perf_counter()
        done = subprocess.run(command, **QUIET | {"stderr": subprocess.PIPE})
        if done.returncode not in (0, 1) or b"Traceback" in done.stderr:
            sys.exit(f"This failed: {shlex.join(map(str, command))}")
        return time.perf_counter() - start

    rounds = [[once(command) for command in commands] for _ in range(repeats)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def mebibytes(command: Command) -> float:
    peak, process = 0, psutil.Popen(command, **QUIET)
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_full_info().pss for each in family))
        time.sleep(0.01)
    return peak / 2**20


def show(what: str, value: float, unit: str) -> None:
    print(f"  {what:50}{value:8.{0 if unit == 'MiB' else 2}f} {unit}", flush=True)


def journal_in(run: Path) -> Path:
    return next(run.rglob("*.jsonl.zst"))


def simulated(work: Path, name: str, shape: Shape, *faults: str) -> Path:
    if not (work / name).exists():
        simulate(work / name, shape, faults)
    return work / name


def check(run: Path, *options: str) -> Command:
    return [*CROSSFOOT, "check", run, *options]


def against_baseline(run: Path, other: str | None, repeats: int) -> None:
    print(run.name)
    baseline = [sys.executable, "-c", BASELINE, journal_in(run)]
    plain, ours = seconds(baseline, check(run), repeats=repeats)
    memory = mebibytes(check(run))
    show("baseline", plain, "s")
    show("check", ours, "s")
    show("check / baseline", ours / plain, "x")
    show("check's memory", memory, "MiB")
    if other:
        command = [part.replace("{}", str(journal_in(run))) for part in shlex.split(other)]
        theirs, ours = seconds(command, check(run), repeats=min(repeats, 3))
        their_memory = mebibytes(command)
        show("the other checker", theirs, "s")
        show("the other checker's memory", their_memory, "MiB")
        show("its time / ours", theirs / ours, "x")
        show("its memory / ours", their_memory / memory, "x")


def against_earlier(run: Path, program: str, repeats: int) -> None:
    """Sets `check` on a run of any harness beside that of another release."""
    print(run)
    theirs, ours, floor = seconds([program, "check", run], check(run), LIBRARIES, repeats=repeats)
    show("the earlier release", theirs, "s")
    show("check", ours, "s")
    show("check / the earlier release", ours / theirs, "x")
    show("only importing the libraries / the earlier release", floor / theirs, "x")
    show("check's memory", mebibytes(check(run)), "MiB")


def scaling(work: Path, repeats: int, large: bool) -> None:
    print("simulated runs")
    healthy = simulated(work, "full", FULL)
    wrong = simulated(work, "full-wrong", FULL, "every-item-wrong")
    for number in range(FOLDER_SIZE):
        shutil.copytree(healthy, work / "folder" / str(number), dirs_exist_ok=True)
    one, broken, many = seconds(*map(check, (healthy, wrong, work / "folder")), repeats=repeats)
    show("12,000 items", one, "s")
    show("every item wrong / healthy", broken / one, "x")
    show(f"a folder of {FOLDER_SIZE} / one", many / one, "x")
    show(f"a folder of {FOLDER_SIZE}: memory", mebibytes(check(work / "folder")), "MiB")
    if large:
        big = simulated(work, "ten-times", TEN_TIMES)
        big_wrong = simulated(work, "ten-times-wrong", TEN_TIMES, "every-item-wrong")
        one, ten, broken = seconds(check(healthy), check(big), check(big_wrong), repeats=3)
        show("120,000 items / 12,000", ten / one, "x")
        show("120,000 items: memory", mebibytes(check(big)), "MiB")
        show("120,000 items, every one wrong / healthy", broken / ten, "x")
        show("120,000 items, every one wrong: memory", mebibytes(check(big_wrong)), "MiB")


def interfaces(work: Path, repeats: int, large: bool) -> None:
    sizes = {"small": SMALL, "full": FULL} | ({"ten-times": TEN_TIMES} if large else {})
    runs = [simulated(work, name, shape) for name, shape in sizes.items()]
    api = [sys.executable, "-c", "import crossfoot, sys; crossfoot.check(sys.argv[1])"]
    commands = {
        f"check --format {form}": lambda run, form=form: check(run, "--format", form)
        for form in ("text", "json", "markdown", "html", "csv")
    }
    commands |= {
        "crossfoot.check()": lambda run: [*api, run],
        "trace": lambda run: [*CROSSFOOT, "trace", run, "sim_en_us_vcr_00001"],
        "diff": lambda run: [*CROSSFOOT, "diff", run, run],
        "audit losses": lambda run: [*CROSSFOOT, "audit", "losses", run],
        "audit rules": lambda run: [*CROSSFOOT, "audit", "rules", run],
    }
    print(f"{'seconds, by size of run':32}" + "".join(f"{name:>12}" for name in sizes))
    for name, command in commands.items():
        times = seconds(*map(command, runs), repeats=1 if large else repeats)
        print(f"  {name:30}" + "".join(f"{each:12.2f}" for each in times), flush=True)
    show("--help", *seconds([*CROSSFOOT, "--help"], repeats=repeats), "s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("runs", nargs="*", type=Path, metavar="RUN")
    parser.add_argument("--against", metavar="COMMAND", help="another checker; {} is the journal")
    parser.add_argument("--earlier", metavar="PROGRAM", help="only the RUNs, against this release")
    parser.add_argument("--large", action="store_true", help="also runs of 120,000 items")
    parser.add_argument("--quick", action="store_true", help="only the RUNs against the baseline")
    parser.add_argument("--work", type=Path, help="a folder in which to keep the simulated runs")
    parser.add_argument("--repeats", type=int, default=5)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = given.work or Path(temporary)
        seconds(check(simulated(work, "small", SMALL)), repeats=1)  # warms the caches
        if given.earlier:
            for run in given.runs:
                against_earlier(run, given.earlier, given.repeats)
            return
        for run in given.runs or [simulated(work, "full", FULL)]:
            against_baseline(run, given.against, given.repeats)
        if not given.quick:
            scaling(work, given.repeats, given.large)
            interfaces(work, given.repeats, given.large)


if __name__ == "__main__":
    main()
