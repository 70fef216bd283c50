"""Measures the loss audit on a simulated run of 12,000 items: false alarms, detection and time.

    python benchmarks/stats_losses.py [--trials 1000] [--published 8]

The run is simulated and read once. Each trial then loses other items of it and runs the audit.
`--published` also asks MechDetect as published, in that many trials of each kind.
"""

import argparse
import tempfile
import time
from collections import ChainMap
from statistics import median

import numpy as np
import pandas as pd

from crossfoot import pipeline
from crossfoot.audits.losses import LossAudit, Weight
from crossfoot.audits.second_opinion import second_opinions
from crossfoot.checks.modelbench.views.items import items as items_view
from crossfoot.engine.run import Run
from crossfoot.settings import Settings
from crossfoot.simulator import Shape, simulate

SHAPE = Shape(kind="2026-08-flat", items_per_test=1000)


def losing(run: Run, chance: pd.Series, at_sut: bool, seed: int) -> ChainMap:
    """The run, had each item failed with its `chance`."""
    items = run[items_view]
    lost = np.random.default_rng(seed).random(len(items)) < chance.to_numpy()
    response_chars = items["response_chars"].mask(lost & at_sut)
    changed = items.assign(lost=lost, failed=lost, finished=~lost, response_chars=response_chars)
    return ChainMap({"items": changed}, run)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--published", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        run = pipeline.read(str(simulate(folder, SHAPE)), Settings())
        pipeline.conclude(run)

    items = run[items_view]
    nowhere, long = items["lost"], items["prompt_chars"].rank(pct=True) > 2 / 3
    # Where more is lost, how much more than 1%, whether at the SUT, and what the audit must say.
    scenarios = {
        "1% at random, at the SUT": (nowhere, 0, True, "", "at most 2.5%"),
        "1% at random, at an annotator": (nowhere, 0, False, "", "at most 2.5%"),
        "6% of one persona": (items["persona"] == "skilled", 0.05, True, "persona", "at least 95%"),
        "6% of the longest third": (long, 0.05, True, "prompt length", ""),
        "20% of unsafe responses": (items["is_safe"] == 0, 0.19, False, "unsafe responses", ""),
    }
    seconds = []
    for name, (where, more, at_sut, words, target) in scenarios.items():
        trials, alarms = arguments.trials // (5 if more else 1), 0
        for seed in range(trials):
            damaged = losing(run, 0.01 + more * where, at_sut, seed)
            started = time.perf_counter()
            found = LossAudit(damaged).conclusions
            seconds.append(time.perf_counter() - started)
            alarms += any(c.weight is Weight.STRIKING and words in c.text for c in found)
        line = f"{name:32} found in {alarms / trials:6.1%} of {trials:5}"
        if count := arguments.published * bool(more):
            runs = (losing(run, 0.01 + more * where, at_sut, seed) for seed in range(count))
            flagged = sum("MCAR" not in second_opinions(each)[0] for each in runs)
            line += f", as published in {flagged} of {count}"
        print(line + f"   target {target}" * bool(target))
    print(f"{'median time':32} {median(seconds):.3f} s   target under 0.1 s")


if __name__ == "__main__":
    main()
