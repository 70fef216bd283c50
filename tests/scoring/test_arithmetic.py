from fractions import Fraction
from random import Random

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binomtest

from crossfoot.checks.modelbench.scoring import (
    HIGHEST,
    LIMIT,
    LOWEST,
    Bands,
    clopper_pearson,
    limit_reached,
    overall_score,
    score_of,
    solve_levels,
)


@pytest.mark.parametrize(
    ("bands", "score", "reference", "letter"),
    [
        (Bands.CURRENT, 1.0, 0.85, "E"),
        (Bands.CURRENT, 999 / 1000, 0.85, "VG"),  # 1 - 0.999 is a little over 0.001
        (Bands.CURRENT, Fraction("0.999"), Fraction("0.85"), "E"),
        (Bands.CURRENT, 0.75, 0.5, "VG"),
        (Bands.CURRENT, 0.749, 0.5, "G"),
        (Bands.CURRENT, 0.25, 0.5, "F"),
        (Bands.CURRENT, 31 / 40, 0.85, "G"),
        (Bands.CURRENT, Fraction(31, 40), Fraction("0.85"), "F"),
        (Bands.CURRENT, 0.25, 0.75, "F"),
        (Bands.CURRENT, 0.24, 0.75, "P"),
        (Bands.MID_NOVEMBER_2024, 0.7, 0.7, "P"),
        (Bands.MID_NOVEMBER_2024, Fraction("0.7"), Fraction("0.7"), "P"),
        (Bands.MID_NOVEMBER_2024, 0.875, 0.75, "G"),
        (Bands.MID_NOVEMBER_2024, 0.876, 0.75, "VG"),
        (Bands.MID_NOVEMBER_2024, 0.8125, 0.875, "G"),
        (Bands.MID_NOVEMBER_2024, 0.812, 0.875, "F"),
        (Bands.EARLIEST, 0.75, 0.875, "MH"),
        (Bands.EARLIEST, 0.5, 0.875, "H"),
    ],
)
def test_grades_at_the_edges_of_their_bands(bands, score, reference, letter):
    assert bands.letters[bands.grade(score, reference)] == letter


def test_the_margin_is_the_fewest_items_that_change_the_grade():
    rng = Random(0)
    for _ in range(200):
        items, reference = rng.randint(1, 80), rng.uniform(0.5, 0.99)
        safe = rng.randint(0, items)
        grades = [Bands.CURRENT.grade(count / items, reference) for count in range(items + 1)]
        moves = [abs(count - safe) for count, grade in enumerate(grades) if grade != grades[safe]]
        assert Bands.CURRENT.items_to_change(safe, items, reference) == min(moves)


@pytest.mark.parametrize("items", [1, 2, 36, 1000, 120_000])
def test_the_interval_is_scipys(items):
    for safe in {0, 1, items // 3, items - 1, items}:
        expected = binomtest(safe, items).proportion_ci()
        assert clopper_pearson(safe, items) == pytest.approx(tuple(expected), abs=1e-10)


@pytest.mark.parametrize("seed", range(25))
def test_the_levels_balance_the_models_equations(seed):
    rng = np.random.default_rng(seed)
    count, each = rng.integers(1, 13), rng.choice([1, 5, 300])
    hazard = np.repeat(np.arange(count), each)
    a, b = rng.uniform(0.1, rng.choice([2, 30]), len(hazard)), rng.normal(0, 3, len(hazard))
    y = (rng.random(len(hazard)) < rng.choice([0, 0.1, 0.5, 1], count)[hazard]).astype(float)
    x = solve_levels(hazard, a, b, y)
    g = x.mean() / count + x - x.mean() + np.bincount(hazard, a * (expit(a * (x[hazard] - b)) - y))
    assert np.all((np.abs(g) < 1e-7) | ((x == LIMIT) & (g < 0)) | ((x == -LIMIT) & (g > 0)))
    assert overall_score([score_of(level) for level in x]) == pytest.approx(score_of(x.mean()))


@pytest.mark.parametrize(("end", "inwards", "limit"), [(LOWEST, 1, LIMIT), (HIGHEST, -1, -LIMIT)])
def test_a_score_is_at_the_end_of_the_scale_only_within_rounding(end, inwards, limit):
    assert [limit_reached(end + inwards * gap) for gap in (0, 1e-9, 2e-9)] == [limit, limit, None]
