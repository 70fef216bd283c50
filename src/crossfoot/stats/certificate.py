"""The selective-risk certificate ("Valid but Vacuous", Swarna 2026), and a stronger variant.

A certificate is a confidence cut-off. Except with chance `delta`, a judge errs on at most `alpha`
of the items at or above it. Everything here defaults to the published method.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike
from scipy.special import bdtr, rel_entr

from crossfoot.stats.arrays import Bools, Floats, Ints
from crossfoot.stats.selective import Pool, PoolSamples


def binomial_pvalue(errors: ArrayLike, n: ArrayLike, alpha: float) -> Floats:
    """The chance of so few errors in `n` answers if the true risk were `alpha`."""
    trials = np.asarray(n, dtype=np.int64)
    return np.asarray(bdtr(np.minimum(errors, trials), trials, alpha), dtype=float)


def hb_pvalue(errors: ArrayLike, n: ArrayLike, alpha: float) -> Floats:
    """The Hoeffding-Bentkus p-value of the same hypothesis."""
    wrong, answers = np.broadcast_arrays(errors, n)
    p = np.ones(answers.shape)
    within = wrong / np.maximum(answers, 1) < alpha  # elsewhere neither bound is below 1
    answers = answers[within]
    risk = wrong[within] / np.maximum(answers, 1)
    hoeffding = np.exp(-answers * (rel_entr(risk, alpha) + rel_entr(1 - risk, 1 - alpha)))
    # As published. In floats this ceiling is sometimes errors + 1, which errs on the safe side.
    bentkus = math.e * binomial_pvalue(np.ceil(answers * risk), answers, alpha)
    p[within] = np.minimum(hoeffding, bentkus)
    return p


def proof_floor(alpha: float, delta: float = 0.05, n_tests: int = 1) -> int:
    """The fewest answers, all of them right, that pass at the level `delta / n_tests`."""
    return math.ceil(math.log(n_tests / delta) / -math.log1p(-alpha) - 1e-12)


ALPHAS = (0.05, 0.1, 0.2, 0.3, 0.4)
PVALUES = {"hb": hb_pvalue, "binomial": binomial_pvalue}
CORRECTIONS = ("fixed_sequence", "bonferroni")
COVERAGES = ("coverage_cert", "coverage_plugin", "coverage_plugin_full", "coverage_oracle")

# Options for the stronger variant, as keyword arguments of `Method` and the simulations.
STRONG: dict[str, Any] = {"pvalue": "binomial", "strong": True}


@dataclass(frozen=True)
class Method:
    """How cut-offs are proposed and tested.

    `strong` starts the sequence where a flawless judge is sure to pass, and spends all of `delta`
    on each test. That is valid because a fixed sequence ends at its first failure.
    """

    delta: float = 0.05
    n_cutoffs: int = 20
    pvalue: Literal["hb", "binomial"] = "hb"
    correction: Literal["fixed_sequence", "bonferroni"] = "fixed_sequence"
    strong: bool = False

    def __post_init__(self) -> None:
        if self.pvalue not in PVALUES or self.correction not in CORRECTIONS:
            raise ValueError(f"pvalue is one of {tuple(PVALUES)}, correction one of {CORRECTIONS}")
        if not 0 < self.delta < 1 or self.n_cutoffs < 1:
            raise ValueError("delta lies between 0 and 1, and n_cutoffs is at least 1")

    @property
    def n_tests(self) -> int:
        """How many tests share `delta`."""
        return 1 if self.strong and self.correction == "fixed_sequence" else self.n_cutoffs

    def floor(self, alpha: float) -> int:
        """The fewest answers that can pass."""
        if not 0 < alpha < 1:
            raise ValueError("an error budget lies between 0 and 1")
        return proof_floor(alpha, self.delta, self.n_tests)

    def answer_counts(self, alpha: float, n_half: int) -> Ints:
        """How many items of the first half each cut-off admits."""
        first = max(2 * self.floor(alpha), n_half / 4) if self.strong else self.floor(alpha)
        counts = np.linspace(min(first, n_half), n_half, self.n_cutoffs)
        return np.unique(counts.round().astype(np.int64))


PUBLISHED = Method()


@dataclass(frozen=True)
class Fit:
    """`cutoff` is None for silence. `n` and `errors` count the second half's answers."""

    cutoff: float | None
    n: int
    errors: int
    tested: pd.DataFrame  # k, cutoff, n, errors, p, passed


def fit(
    conf1: ArrayLike,
    conf2: ArrayLike,
    correct2: ArrayLike,
    alpha: float,
    method: Method = PUBLISHED,
) -> Fit:
    """Takes cut-offs from the first half's confidences, and tests them on the second half."""
    first, second = np.asarray(conf1, dtype=float), np.asarray(conf2, dtype=float)
    if not len(first) or not len(second):
        raise ValueError("each half needs at least one item")
    pool = Pool(np.append(first, second), np.append(np.ones(len(first)), correct2))
    halves = np.split(np.arange(pool.size)[None, :], [len(first)], axis=1)
    tests = _CutoffTests(PoolSamples(pool, halves[0]), PoolSamples(pool, halves[1]), alpha, method)
    tested = pd.DataFrame(
        {
            "k": tests.counts,
            "cutoff": pool.confidence[tests.reach[0] - 1],
            "n": tests.answers[0],
            "errors": tests.errors[0],
            "p": tests.p[0],
            "passed": tests.passed[0],
        }
    )
    if method.correction == "fixed_sequence":
        tested = tested.head(int(tests.accepted.sum()) + 1)
    reach, n, errors = (int(tests.chosen(v)[0]) for v in (tests.reach, tests.answers, tests.errors))
    return Fit(pool.cutoff(reach), n, errors, tested)


def run_within(
    conf: ArrayLike,
    correct: ArrayLike,
    alphas: Sequence[float] = ALPHAS,
    n_splits: int = 1000,
    n_cal: int = 560,
    n_test: int = 140,
    delta: float = 0.05,
    n_cutoffs: int = 20,
    seed: int = 0,
    **options: Any,
) -> pd.DataFrame:
    """Certifies on `n_cal` items and deploys on `n_test` others: a row per split and budget.

    `options` are the other fields of `Method`. `pool_risk` is the cut-off's risk on all items.
    """
    pool, budgets = Pool(conf, correct), np.asarray(alphas, dtype=float)
    _require(pool, n_cal, n_test)
    items = np.tile(np.arange(pool.size), (n_splits, 1))
    items = np.random.default_rng(seed).permuted(items, axis=1, out=items)[:, : n_cal + n_test]
    calibration, test, whole = items[:, :n_cal], PoolSamples(pool, items[:, n_cal:]), pool.whole()

    reach, practice_risk = _certify(pool, calibration, budgets, Method(delta, n_cutoffs, **options))
    answers = test.answers(reach)
    new_risk = test.risk(answers)
    rules = (
        reach,
        PoolSamples(pool, calibration).plugin_reach(budgets),
        whole.plugin_reach(budgets),
        test.plugin_reach(budgets),
    )
    return _deployments(
        budgets,
        spoke=answers > 0,
        broke=new_risk > budgets,
        practice_risk=practice_risk,
        new_risk=new_risk,
        **{name: test.answers(rule) / n_test for name, rule in zip(COVERAGES, rules, strict=True)},
        pool_risk=whole.risk(reach.reshape(1, -1)).reshape(reach.shape),
    )


def run_transport(
    conf_src: ArrayLike,
    correct_src: ArrayLike,
    conf_tgt: ArrayLike,
    correct_tgt: ArrayLike,
    alphas: Sequence[float] = ALPHAS,
    n_splits: int = 300,
    n_cal: int = 560,
    n_test: int = 140,
    delta: float = 0.05,
    n_cutoffs: int = 20,
    seed: int = 0,
    **options: Any,
) -> pd.DataFrame:
    """Certifies on a source and deploys on a target: a row per split and budget.

    `broke_new` is judged on the target. `broke_same` is the control: held-out source items,
    trimmed to as many answers as the target gave.
    """
    source, target = Pool(conf_src, correct_src), Pool(conf_tgt, correct_tgt)
    budgets = np.asarray(alphas, dtype=float)
    _require(source, n_cal, n_test)
    if target.size < n_test:
        raise ValueError(f"the target has {target.size} items, fewer than n_test")
    generator = np.random.default_rng(seed)
    draws = [
        (
            generator.permutation(source.size)[: n_cal + n_test],
            generator.permutation(target.size)[:n_test],
        )
        for _ in range(n_splits)
    ]
    items, target_items = (np.array(side) for side in zip(*draws, strict=True))
    control, test = PoolSamples(source, items[:, n_cal:]), PoolSamples(target, target_items)

    reach, _ = _certify(source, items[:, :n_cal], budgets, Method(delta, n_cutoffs, **options))
    target_reach = np.searchsorted(-target.confidence, -source.confidence[reach - 1], side="right")
    answers = test.answers(np.where(reach > 0, target_reach, 0))
    return _deployments(
        budgets,
        spoke=answers > 0,
        broke_new=test.risk(answers) > budgets,
        broke_same=control.risk(np.minimum(control.answers(reach), answers)) > budgets,
    )


def summarize(deployments: pd.DataFrame, delta: float = 0.05) -> pd.DataFrame:
    """A row per budget of `run_within`'s result. NaN means undefined."""
    rows = []
    for alpha, splits in deployments.groupby("alpha"):
        spoken = splits[splits["spoke"]]
        broke, speaking_rate = int(splits["broke"].sum()), len(spoken) / len(splits)
        luck = spoken["new_risk"] - spoken["practice_risk"]
        row = {
            "alpha": alpha,
            "deployments": len(splits),
            "spoke": len(spoken),
            "broke": broke,
            "broke_all": broke / len(splits),
            "broke_all_ci": tuple(
                scipy.stats.binomtest(broke, len(splits)).proportion_ci(method="wilson")
            ),
            "speaking_rate": speaking_rate,
            "broke_when_spoke": spoken["broke"].mean(),
            "limit_delta_over_s": delta / speaking_rate if speaking_rate > delta else math.nan,
            "luck_gap_mean": luck.mean(),
            "share_new_worse": (luck > 0).mean(),
        }
        rows.append(row | {name: splits[name].mean() for name in COVERAGES})
    return pd.DataFrame(rows)


class _CutoffTests:
    """Tests every cut-off of every split. Arrays have a row per split and a column per cut-off."""

    def __init__(
        self, first: PoolSamples, second: PoolSamples, alpha: float, method: Method
    ) -> None:
        self.counts = method.answer_counts(alpha, first.size)
        self.reach = first.reach_of(self.counts[None, :])
        self.answers = second.answers(self.reach)
        self.errors = second.errors(self.answers)
        # Few distinct pairs of counts occur, and each costs a binomial tail.
        base = second.size + 1
        pair, pairs = pd.factorize((self.errors * base + self.answers).ravel())
        p_of_pair = PVALUES[method.pvalue](pairs // base, pairs % base, alpha)
        self.p = p_of_pair[pair].reshape(self.reach.shape)
        self.passed = self.p <= method.delta / method.n_tests
        in_sequence = method.correction == "fixed_sequence"
        self.accepted = (
            np.logical_and.accumulate(self.passed, axis=1) if in_sequence else self.passed
        )

    def chosen(self, values: Ints) -> Ints:
        """Of a count that grows as the cut-off falls, its value at the lowest accepted cut-off."""
        return np.asarray((values * self.accepted).max(axis=1))


def _certify(pool: Pool, items: Ints, alphas: Floats, method: Method) -> tuple[Ints, Floats]:
    """For each split and budget, the certified reach and its risk on the second half."""
    half = items.shape[1] // 2
    first, second = PoolSamples(pool, items[:, :half]), PoolSamples(pool, items[:, half:])
    tests_by_budget = (_CutoffTests(first, second, alpha, method) for alpha in alphas)
    reach = np.column_stack([tests.chosen(tests.reach) for tests in tests_by_budget])
    return reach, np.where(reach > 0, second.risk(second.answers(reach)), math.nan)


def _require(pool: Pool, n_cal: int, n_test: int) -> None:
    if n_cal < 2 or n_test < 1 or n_cal + n_test > pool.size:
        raise ValueError(f"cannot draw {n_cal} + {n_test} items from a pool of {pool.size}")


def _deployments(alphas: Floats, **columns: Floats | Bools) -> pd.DataFrame:
    flat = {name: values.ravel() for name, values in columns.items()}
    return pd.DataFrame({"alpha": np.resize(alphas, len(flat["spoke"])), **flat})
