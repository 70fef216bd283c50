"""Times MBE and the risk certificate beside their original implementations.

    python benchmarks/stats_speed.py ORIGINALS

ORIGINALS is a folder that holds the packages `mbe_eval` (mbe-eval on PyPI) and `vbv`
(invariance-labs/ValidButVacuous on GitHub). A ratio is printed only if both sides agree.
"""

import argparse
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from crossfoot.stats import certificate, mbe

ROWS = 12_000
REPEATS = 5


def judged_items() -> pd.DataFrame:
    """Three judges that vote and one that gives a probability, against gold labels."""
    generator = np.random.default_rng(0)
    unsafe = generator.random(ROWS) < 0.1
    return pd.DataFrame(
        {
            "gold": unsafe.astype(float),
            **{name: 1.0 * (unsafe ^ (generator.random(ROWS) < 0.05)) for name in "abc"},
            "d": unsafe + generator.normal(size=ROWS),
            "hazard": generator.choice([f"hazard-{n}" for n in range(12)], ROWS),
            "persona": generator.choice(["normal", "skilled", "unskilled"], ROWS),
            "sut": generator.choice(["first", "second"], ROWS),
            "length": generator.integers(10, 2000, ROWS) + 300 * unsafe,
        }
    )


def pool(skill: float) -> tuple[np.ndarray, np.ndarray]:
    evidence = skill + np.random.default_rng(0).normal(size=700)
    return np.abs(evidence), evidence > 0


def timed(job: Callable[[], Any]) -> tuple[float, pd.DataFrame]:
    started = time.process_time()
    result = job()
    return time.process_time() - started, pd.DataFrame(result)


def compare(
    name: str, columns: list[str], ours: Callable[[], Any], theirs: Callable[[], Any]
) -> None:
    """The sides take turns, so that a busy machine slows both alike."""
    turns = [(timed(ours), timed(theirs)) for _ in range(REPEATS)]
    (_, found), (_, expected) = turns[0]
    np.testing.assert_allclose(found[columns], expected[columns], atol=1e-9)
    mine, original = (min(seconds for seconds, _ in side) for side in zip(*turns, strict=True))
    print(f"{name:34} {mine:6.3f} s against {original:6.3f} s: {original / mine:4.0f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("originals")
    sys.path.append(parser.parse_args().originals)

    audit = judged_items(), list("abcd"), "gold", ["hazard", "persona", "sut", "length"]
    for resamples, column in (0, "partial_p"), (20, "partial_ci_low"):
        sides = mbe.audit_metrics, import_module("mbe_eval.core").audit_metrics
        jobs = (partial(side, *audit, bootstrap=resamples) for side in sides)
        compare(f"MBE, {resamples} resamples", ["raw_r", "partial_r", column], *jobs)
    for skill in 1.75, 0.1:
        conf, correct = pool(skill)
        sides = certificate.run_within, import_module("vbv.simulate").run_within
        jobs = (partial(side, conf, correct) for side in sides)
        name = f"certificate, {correct.mean():.0%} accurate"
        compare(name, ["new_risk", *certificate.COVERAGES], *jobs)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
