import math

import numpy as np
import pandas as pd
import pytest

from crossfoot.stats import mbe
from support.shared import needs_shared


@needs_shared
def test_audits_agree_with_the_original(reference, assert_rows_agree):
    items = reference("mbe/items.csv")
    for case in reference("mbe/audits.json"):
        if case["compare"]:
            found = mbe.audit_metrics(items.iloc[: case["head"]], **case["args"])
            assert list(found.columns) == list(case["rows"][0]), case["name"]
            assert_rows_agree(found, case["rows"])


@needs_shared
def test_classes_agree_with_the_original(reference):
    for raw, partial, expected in reference("mbe/classify.csv").itertuples(index=False):
        assert mbe.classify(raw, partial) == expected


@pytest.fixture
def table():
    generator = np.random.default_rng(0)
    length, skill, noise = generator.normal(size=(3, 500))
    return pd.DataFrame(
        {
            "length": length,
            "target": length + skill,
            "informed": skill + length + noise / 2,
            "lazy": length + noise / 2,
            "copy": length * 2,
            "constant": 1.0,
            "kind": generator.choice(list("abc"), 500),
        }
    )


def test_only_a_metric_with_its_own_signal_survives(table):
    metrics = ["informed", "lazy", "copy", "constant"]
    found = mbe.audit_metrics(table, metrics, "target", ["length", "kind"])
    assert list(found["classification"]) == ["survives", "washout", *["insufficient-data"] * 2]


def test_resampling_by_cluster_is_not_fooled_by_repeated_rows(table):
    repeated = pd.concat([table] * 9).reset_index(names="prompt")

    def width(**options):
        row = mbe.audit_metrics(repeated, ["lazy"], "target", bootstrap=60, **options).iloc[0]
        return row["raw_ci_high"] - row["raw_ci_low"]

    assert width(cluster="prompt") > 2 * width()


def test_an_empty_table_is_insufficient(table):
    row = mbe.audit_metrics(table.head(0), ["lazy"], "target", ["kind"], bootstrap=5).iloc[0]
    assert (row["n"], row["classification"]) == (0, "insufficient-data")
    assert math.isnan(row["raw_r"])


def test_unknown_and_text_columns_are_named(table):
    with pytest.raises(ValueError, match="no such columns: lenght"):
        mbe.audit_metrics(table, ["lazy"], "target", ["lenght"])
    with pytest.raises(ValueError, match="must be numbers: kind"):
        mbe.audit_metrics(table, ["kind"], "target")


def test_an_interval_across_a_threshold_allows_several_classes():
    assert mbe.classes_within((0.5, 0.6), (0.3, 0.4)) == {"survives"}
    assert mbe.classes_within((0.5, 0.6), (-0.15, 0.15)) == {"washout", "weak-or-mixed"}


def test_a_perfect_score_reaches_the_prevalence_cap():
    perfect = pd.DataFrame({"score": np.arange(2000), "unsafe": np.arange(2000) >= 1980})
    raw = mbe.audit_metrics(perfect, ["score"], "unsafe")["raw_r"].item()
    assert raw == pytest.approx(mbe.prevalence_cap(0.01), abs=1e-6)


@pytest.mark.parametrize(
    ("raw", "partial", "expected"),
    [
        (0.2, 0.099, "washout"),
        (0.2, 0.1, "weak-or-mixed"),
        (0.199, 0.099, "weak-or-mixed"),
        (0.2, 0.199, "weak-or-mixed"),
        (0.2, 0.2, "survives"),
        (0.201, 0.201, "survives"),
        (0.199, 0.2, "hidden-after-control"),
        (-0.2, 0.2, "sign-inversion"),
        (0.2, -0.2, "reverse-inversion"),
    ],
)
def test_the_edges_of_the_classes(raw, partial, expected):
    assert mbe.classify(raw, partial) == expected


@pytest.mark.parametrize("rows", range(2, 10))
def test_each_figure_needs_its_fewest_rows(table, rows):
    row = mbe.audit_metrics(table.head(rows), ["lazy"], "target", bootstrap=5).iloc[0]
    defined = [pd.notna(row.get(name)) for name in ("raw_r", "partial_r", "raw_ci_low")]
    assert defined == [rows >= 3, rows >= 5, rows >= 8]
