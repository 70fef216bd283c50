"""Shows by simulation that the certificate's stronger variant keeps its guarantee.

    python benchmarks/stats_certificate.py [--draws 2000]

Each judge is a pool of 20,000 items, so the risk of a cut-off on the whole pool is its true risk.
A certificate fails when that is over the budget. The guarantee allows this in 5% of draws, and a
judge that is barely over budget at every confidence comes closest.
"""

import argparse
from collections.abc import Iterator

import numpy as np

from crossfoot.stats import certificate
from crossfoot.stats.arrays import Bools, Floats

POOL = 20_000
BUDGET = 0.05
CONFIDENCE = np.linspace(1, 0.5, POOL)


def erring(chance: Floats | float) -> Bools:
    """Which items are right, with the errors spaced evenly so that the true risk is exact."""
    expected = np.cumsum(np.broadcast_to(chance, POOL))
    return np.diff(np.ceil(expected), prepend=0) == 0


def judges() -> Iterator[tuple[str, Floats, Bools]]:
    doubt = np.linspace(0, 1, POOL)
    yield "flawless", CONFIDENCE, erring(0.0)
    yield "96% right, errs when unsure", CONFIDENCE, erring(0.36 * doubt**8)
    yield "85% right, errs when unsure", CONFIDENCE, erring(0.6 * doubt**3)
    yield "5.01% wrong at every confidence", CONFIDENCE, erring(0.0501)
    yield "3% wrong, rising to 9%", CONFIDENCE, erring(0.03 + 0.06 * doubt)
    yield "errs most when surest", CONFIDENCE, erring(0.08 - 0.058 * doubt)
    yield "two vote margins", 1.0 * (doubt < 0.8), erring(np.where(doubt < 0.8, 0.02, 0.175))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--draws", type=int, default=2000)
    draws = parser.parse_args().draws

    print(f"{'judge':33}{'labels':>7}  {'method':10}{'speaks':>8}{'coverage':>10}{'fails':>7}")
    for name, conf, correct in judges():
        for labels in 560, 3000:
            for method, options in ("published", {}), ("strong", certificate.STRONG):
                splits = certificate.run_within(conf, correct, [BUDGET], draws, labels, **options)
                speaks, coverage = splits["spoke"].mean(), splits["coverage_cert"].mean()
                fails = (splits["pool_risk"] > BUDGET).mean()
                print(f"{name:33}{labels:7}  {method:10}{speaks:8.1%}{coverage:10.1%}{fails:7.1%}")


if __name__ == "__main__":
    main()
