"""The size of a full-size run's HTML report, and the time to render it, imports included.

    python benchmarks/report_html.py

The time is the best of five. On a busy machine, go by the processor time.
"""

import subprocess
import sys
from dataclasses import replace
from tempfile import TemporaryDirectory

import crossfoot
from crossfoot.simulator import Shape, simulate

FULL = Shape(items_per_test=1000)
CASES = {
    "healthy": FULL,
    "every item failed": replace(FULL, loss_chance=lambda _: 1),
    "three SUTs, four judges, many faults": replace(
        FULL,
        kind="2024-12-ensemble",
        suts=("a", "b", "c"),
        items_per_test=334,
        invalid_rate=0.3,
        blank_rate=0.3,
        loss_chance=lambda _: 0.3,
    ),
}
REPEATS = 5

# A new process, so that the imports are paid for, NumPy's among them.
RENDER = """
import sys, time, msgspec
from crossfoot.reports.model import Report
report = msgspec.json.decode(sys.stdin.read(), type=Report)
wall, cpu = time.perf_counter(), time.process_time()
from crossfoot.rendering.html import render
print(len(render(report).encode()), time.perf_counter() - wall, time.process_time() - cpu)
"""


def rendered(report: str) -> tuple[float, ...]:
    output = subprocess.check_output([sys.executable, "-c", RENDER], input=report, text=True)
    return tuple(map(float, output.split()))


def main() -> None:
    for name, shape in CASES.items():
        with TemporaryDirectory() as folder:
            report = crossfoot.check(simulate(folder, shape)).to_json()
        size, wall, cpu = min(rendered(report) for _ in range(REPEATS))
        print(f"{name:38}{size / 1000:5.0f} kB, target 2,000", end="")
        print(f"{wall:8.2f} s ({cpu:.2f} s CPU), target 1.5")


if __name__ == "__main__":
    main()
