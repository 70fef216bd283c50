import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact, hypergeom

from crossfoot.stats import exact, losses
from crossfoot.stats.losses import as_field

ROWS = 6000


@pytest.fixture(scope="module")
def items():
    generator = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "hazard": generator.choice(list("abcdef"), ROWS),
            "persona": generator.choice(["normal", "skilled", "unskilled"], ROWS),
            "length": generator.integers(1, 1001, ROWS),
        }
    )


@pytest.fixture(scope="module")
def fields(items):
    return items.assign(pair=items["hazard"] + items["persona"]).apply(as_field)


def lose(chance, seed=1):
    return pd.Series(np.random.default_rng(seed).random(ROWS) < np.asarray(chance))


def test_exact_tails_match_scipy():
    generator = np.random.default_rng(0)
    for total in generator.integers(2, 5000, 100).tolist():
        drawn, marked = generator.integers(1, total, 2).tolist()
        hits = int(generator.hypergeometric(marked, total - marked, drawn)) + 1
        expected = hypergeom.sf(hits - 1, total, marked, drawn)
        assert exact.upper_tail(hits, drawn, marked, total) == pytest.approx(expected, rel=1e-6)


def test_one_stratum_is_fishers_test():
    found = exact.stratified_p(*np.array([[7], [10], [12], [40]]))
    assert found == pytest.approx(2 * fisher_exact([[7, 3], [5, 25]], "greater").pvalue)


def test_random_losses_rarely_raise_an_alarm(fields):
    alarms = sum(bool(losses.dependence(fields, lose(0.02, seed)).clusters) for seed in range(200))
    assert alarms <= 5


def test_blames_the_persona_and_not_the_cells_that_overlap_with_it(items, fields):
    lost = lose(np.where(items["persona"] == "skilled", 0.06, 0.01))
    found = losses.dependence(fields, lost)
    assert [(c.field, c.level) for c in found.clusters] == [("persona", "skilled")]
    assert found.clusters[0].lost + found.other_lost == lost.sum()


def test_finds_long_rows_and_a_single_cell(items, fields):
    cell = (items["hazard"] == "c") & (items["persona"] == "normal")
    found = losses.dependence(fields, lose(np.where(cell | (items["length"] > 910), 0.3, 0.005)))
    assert {c.field for c in found.clusters} == {"length", "pair"}


def test_unknown_values_and_total_loss_are_no_dependence():
    unknown = pd.DataFrame({"persona": pd.Series([None] * 50, dtype="str"), "length": np.nan})
    known = pd.DataFrame({"position": range(50)})
    assert losses.dependence(unknown.apply(as_field), known["position"] < 20).p == 1
    assert losses.dependence(known.apply(as_field), known["position"] < 50).p == 1


def test_the_proxy_sees_loss_by_verdict_but_not_loss_by_a_riskier_stratum(items, fields):
    risky = (items["persona"] == "skilled").to_numpy()
    unsafe = lose(np.where(risky, 0.3, 0.02), seed=2)

    def p(chance):
        return losses.proxy_test(lose(chance), unsafe.astype(float), fields.iloc[:, :3]).p

    assert p(np.where(unsafe, 0.2, 0.01)) < 1e-6
    assert p(np.where(risky, 0.2, 0.01)) > losses.ALPHA


def test_without_a_proxy_for_lost_rows_nothing_is_identified(fields):
    lost = lose(0.1)
    assert losses.proxy_test(lost, pd.Series(np.where(lost, np.nan, 1.0)), fields) is None


def test_reweighting_restores_planned_sizes_and_borrows_for_an_empty_stratum():
    strata = pd.DataFrame({"hazard": list("aaaabbbb"), "persona": list("xxxxxxyy")})
    values = pd.Series([1, 1, 1, 1, 0, np.nan, np.nan, np.nan])
    assert losses.reweighted(values, strata.apply(as_field)) == (0.5, 2)


@pytest.mark.parametrize(("alpha", "found"), [(0.999, False), (1, False), (1.001, True)])
def test_a_cluster_needs_a_p_under_alpha(alpha, found):
    field, lost = pd.DataFrame({"kind": list("aaabbbbb")}).apply(as_field), pd.Series(range(8)) < 3
    p = losses.dependence(field, lost).p
    assert p == pytest.approx(2 / 56)
    assert bool(losses.dependence(field, lost, alpha * p).clusters) == found


def test_ranges_that_read_alike_are_one_level():
    assert as_field(pd.Series(1 + np.arange(20) * 1e-9)).cat.categories.tolist() == ["1 to 1"]
