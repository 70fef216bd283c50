import math

import numpy as np
import pandas as pd
import pytest

from crossfoot.stats import mechdetect
from support.shared import needs_shared


@needs_shared
def test_decisions_agree_with_the_original(reference):
    for case in reference("mechdetect/decisions.json"):
        found = mechdetect.decide(case["complete"], case["shuffled"], case["excluded"])
        expected = [math.nan if case[p] is None else case[p] for p in ("p1", "p2")]
        assert [found.p1, found.p2] == pytest.approx(expected, rel=1e-6, nan_ok=True)
        assert found.mechanism == case["verdict"]


@needs_shared
@pytest.mark.e2e
@pytest.mark.parametrize("number", range(8))
def test_fold_scores_and_verdicts_agree_with_the_original(reference, number):
    case, table = reference("mechdetect/cases.json")[number], reference("mechdetect/table.csv")
    mask = table[f"mask_{case['name']}"] == 1
    features = table.loc[:, ~table.columns.str.startswith("mask_")].copy()
    if case["blanked"]:
        features[case["column"]] = features[case["column"]].mask(mask)

    found = mechdetect.detect(features, case["column"], mask)

    assert found.mechanism == case["verdict"]
    if case["p1"] is not None:
        for task, scores in found.scores.items():
            assert scores == pytest.approx(case["scores"][task], abs=1e-9)


@pytest.fixture
def table():
    generator = np.random.default_rng(0)
    return pd.DataFrame({"kind": generator.choice(["a", "b"], 200), "size": generator.random(200)})


def test_tells_a_loss_by_another_column_from_a_loss_by_the_column_itself(table, monkeypatch):
    monkeypatch.setattr(mechdetect, "ROUNDS", 5)
    assert mechdetect.detect(table, "size", table["kind"] == "a").mechanism == "MAR"
    assert mechdetect.detect(table, "size", table["size"] > 0.5).mechanism == "MNAR"


def test_fewer_masked_rows_than_folds_is_undefined(table):
    found = mechdetect.detect(table, "size", table.index < 9)
    assert found.mechanism == "MCAR"
    assert math.isnan(found.p1)


def test_rejects_a_mask_or_column_that_does_not_belong(table):
    with pytest.raises(ValueError, match="one value for each row"):
        mechdetect.detect(table, "size", [1, 0])
    with pytest.raises(ValueError, match="'weight'"):
        mechdetect.detect(table, "weight", table.index < 50)
