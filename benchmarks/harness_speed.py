"""Times `crossfoot check` on an lm-eval run and an Inspect log, and on ones ten times as large.

    python benchmarks/harness_speed.py LM_EVAL_RUN INSPECT_LOG [--repeats N] [--work DIR]
        [--inspect-python PATH]

Each is a healthy run with one epoch, whose samples are repeated to make the larger one. The
baseline for lm-eval calls json.loads on each row, and that for Inspect is Inspect's own reader.
Unless you name a Python that has Inspect, uv installs it in an environment of its own. Times and
memory are taken as in check_speed.py.
"""

import argparse
import hashlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from math import sqrt
from pathlib import Path

import zstandard
from check_speed import Command, check, mebibytes, seconds, show

import crossfoot
from crossfoot.reading.lines import Lines

ROOT = Path(__file__).parents[1]
TIMES = 10
PLAIN_PASS = """
import io, json, sys, zstandard
for path in sys.argv[1:]:
    for line in io.BufferedReader(zstandard.open(path)) if path.endswith("zst") else open(path):
        json.loads(line)
"""
INSPECTS_OWN = """
import sys
from inspect_ai.log import read_eval_log, recompute_metrics
recompute_metrics(read_eval_log(sys.argv[1]))
"""
# It runs beside Inspect, which teaches `zipfile` Zstandard. Inspect's own writer takes far longer.
LARGER_LOG = """
import json, sys, zipfile, inspect_ai.log
small, large = zipfile.ZipFile(sys.argv[1]), zipfile.ZipFile(sys.argv[2], "w", 93)
times = int(sys.argv[3])
read = lambda name: json.loads(small.read(name))
copies = lambda rows, key: [row | {key: f"{n}-{row[key]}"} for n in range(times) for row in rows]
header, reductions = read("header.json"), read("reductions.json")
samples = copies([read(name) for name in small.namelist() if name.startswith("samples/")], "id")
for sample in samples:
    large.writestr(f"samples/{sample['id']}_epoch_1.json", json.dumps(sample))
size = len(samples)
header["eval"]["dataset"] |= {"samples": size, "sample_ids": [each["id"] for each in samples]}
header["results"] |= {"total_samples": size, "completed_samples": size}
for score, reduction in zip(header["results"]["scores"], reductions):
    score["scored_samples"] = size
    score["metrics"]["stderr"]["value"] *= ((size / times - 1) / (size - 1)) ** 0.5
    reduction["samples"] = copies(reduction["samples"], "sample_id")
large.writestr("summaries.json", json.dumps(copies(read("summaries.json"), "id")))
large.writestr("reductions.json", json.dumps(reductions))
large.writestr("header.json", json.dumps(header))
large.close()
"""


def larger_run(run: Path, folder: Path) -> None:
    """Writes each document ten times, with the counts, hashes and standard errors that follow."""
    (path,) = run.rglob("results_*.json")
    results = json.loads(path.read_bytes())
    folder.mkdir()
    for task, counts in results["n-samples"].items():
        (samples,) = run.rglob(f"samples_{task}_{path.stem.removeprefix('results_')}.*")
        with samples.open("rb") as file:
            rows = [json.loads(line) for line in b"".join(Lines(file).blocks()).splitlines()]
        size = counts["effective"]
        rows = [row | {"doc_id": row["doc_id"] + n * size} for n in range(TIMES) for row in rows]
        text = "".join(json.dumps(row) + "\n" for row in rows)
        name = f"{samples.name.removesuffix('.zst')}.zst"
        (folder / name).write_bytes(zstandard.compress(text.encode()))
        hashes = "".join(row["doc_hash"] + row["prompt_hash"] + row["target_hash"] for row in rows)
        results["task_hashes"][task] = hashlib.sha256(hashes.encode()).hexdigest()
        counts |= dict.fromkeys(counts, size * TIMES)
    for name, entry in results["results"].items():
        size = entry.pop("sample_len", 1)
        entry.pop("sample_count", None)
        for key in [key for key in entry if "_stderr," in key]:
            scale = sqrt((size - 1) / (size * TIMES - 1))
            entry[key] = entry[key] * scale if name in results["configs"] else "N/A"
    results.pop("groups", None)
    (folder / path.name).write_text(json.dumps(results))


def compare(
    name: str, runs: tuple[Path, Path], baseline: Callable[[Path], Command], repeats: int
) -> None:
    """Times `check` and a baseline on a run and on the larger one."""
    if unsound := [str(run) for run in runs if crossfoot.check(run).verdict != "pass"]:
        sys.exit(f"{unsound[0]} is not a healthy run.")
    commands = *map(check, runs), *map(baseline, runs)
    small, large, their_small, their_large = seconds(*commands, repeats=repeats)
    print(name)
    show("check", small, "s")
    show("check, ten times the items", large, "s")
    show("ten times the items / once", large / small, "x")
    show("check / baseline", small / their_small, "x")
    show("check / baseline, ten times the items", large / their_large, "x")
    show("check's memory", mebibytes(check(runs[0])), "MiB")
    show("check's memory, ten times the items", mebibytes(check(runs[1])), "MiB")


def inspect_environment(folder: Path) -> Path:
    uv, python = ROOT / "scripts" / "uv", folder / "bin" / "python"
    if not python.exists():
        subprocess.run([uv, "venv", "--quiet", folder], check=True)
        install = [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", python]
        subprocess.run([*install, "inspect-ai==0.3.299"], check=True)
    return python


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("lm_eval_run", type=Path)
    parser.add_argument("inspect_log", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--work", type=Path, help="keeps the larger runs between calls")
    parser.add_argument("--inspect-python", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = given.work or Path(temporary)
        work.mkdir(exist_ok=True)
        run, log = work / "lm-eval", work / "larger.eval"
        if not run.exists():
            larger_run(given.lm_eval_run, run)
        python = given.inspect_python or inspect_environment(work / "inspect-environment")
        if not log.exists():
            enlarge = [python, "-c", LARGER_LOG, given.inspect_log, log, str(TIMES)]
            subprocess.run(enlarge, check=True)

        def plain_pass(run: Path) -> Command:
            return [sys.executable, "-c", PLAIN_PASS, *run.rglob("samples_*")]

        def own_reader(log: Path) -> Command:
            return [python, "-c", INSPECTS_OWN, log]

        compare("lm-eval", (given.lm_eval_run, run), plain_pass, given.repeats)
        compare("inspect", (given.inspect_log, log), own_reader, given.repeats)


if __name__ == "__main__":
    main()
