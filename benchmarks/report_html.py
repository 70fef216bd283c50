"""The size of a full-size run's HTML report, and the time of `check` with it and with JSON.

    python benchmarks/report_html.py

Each time is the processor time of the whole command, the best of three.
"""

import os
import subprocess
import sys
from dataclasses import replace
from tempfile import TemporaryDirectory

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
REPEATS = 3


def check(folder: str, format: str) -> tuple[float, int]:
    """Seconds, and the bytes printed."""
    command = [sys.executable, "-m", "crossfoot", "check", folder, "--format", format]
    before = sum(os.times()[2:4])
    output = subprocess.run(command, capture_output=True).stdout
    return sum(os.times()[2:4]) - before, len(output)


def main() -> None:
    for name, shape in CASES.items():
        with TemporaryDirectory() as folder:
            simulate(folder, shape)
            (html, size), (json, _) = (
                min(check(folder, format) for _ in range(REPEATS)) for format in ("html", "json")
            )
        print(f"{name:38}{size / 1000:6.0f} kB  {html:.2f} s, {html / json:.2f} times JSON's")


if __name__ == "__main__":
    main()
