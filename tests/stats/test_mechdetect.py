import math

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold, cross_val_score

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
def test_verdicts_on_the_originals_fold_scores_agree(reference):
    for case in reference("mechdetect/cases.json"):
        tasks = (case["scores"][task] for task in ("complete", "shuffled", "excluded"))
        assert mechdetect.decide(*tasks).mechanism == case["verdict"]


@needs_shared
@pytest.mark.e2e
@pytest.mark.parametrize("number", range(8))
def test_fold_scores_agree_with_the_original(reference, number, monkeypatch):
    """Each case fits another one of its ten folds."""

    def one_fold(learner, features, mask, cv, scoring):
        fold = list(StratifiedKFold(cv).split(features, mask))[number]
        return cross_val_score(learner, features, mask, cv=[fold], scoring=scoring)

    monkeypatch.setattr(mechdetect, "cross_val_score", one_fold)
    case, table = reference("mechdetect/cases.json")[number], reference("mechdetect/table.csv")
    mask = table[f"mask_{case['name']}"] == 1
    features = table.loc[:, ~table.columns.str.startswith("mask_")].copy()
    if case["blanked"]:
        features[case["column"]] = features[case["column"]].mask(mask)

    found = mechdetect.detect(features, case["column"], mask)

    for task, scores in found.scores.items():
        expected = math.nan if case["p1"] is None else case["scores"][task][number]
        assert scores[0] == pytest.approx(expected, abs=1e-9, nan_ok=True)


@pytest.fixture
def table():
    generator = np.random.default_rng(0)
    return pd.DataFrame({"kind": generator.choice(["a", "b"], 200), "size": generator.random(200)})


def test_tells_a_loss_by_another_column_from_a_loss_by_the_column_itself(table, monkeypatch):
    monkeypatch.setattr(mechdetect, "ROUNDS", 2)
    assert mechdetect.detect(table, "size", table["kind"] == "a").mechanism == "MAR"
    assert mechdetect.detect(table, "size", table["size"] > 0.5).mechanism == "MNAR"


@pytest.mark.parametrize("masked", [9, 10, 11])
def test_it_needs_a_masked_row_for_each_fold(table, masked, monkeypatch):
    monkeypatch.setattr(mechdetect, "ROUNDS", 1)
    found = mechdetect.detect(table.assign(size=0), "size", table.index < masked)
    assert found.mechanism == "MCAR"
    assert math.isnan(found.p1) == (masked < 10)


def test_rejects_a_mask_or_column_that_does_not_belong(table):
    with pytest.raises(ValueError, match="one value for each row"):
        mechdetect.detect(table, "size", [1, 0])
    with pytest.raises(ValueError, match="'weight'"):
        mechdetect.detect(table, "weight", table.index < 50)
