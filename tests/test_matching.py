"""`reconcile`, which plugins also call."""

import pandas as pd
import pytest

from crossfoot.checks import reconcile


def frame(keys, dtype, first_line):
    lines = pd.RangeIndex(first_line, first_line + len(keys), name="line")
    return pd.DataFrame({"key": pd.Series(keys, lines, dtype)})


@pytest.mark.parametrize(
    ("dtype", "a", "b", "c"),
    [("category", *"abc"), ("str", *"abc"), ("Int64", 1, 2, 3), ("float64", 1, 2, 3)],
)
def test_keys_are_paired_in_order_and_a_null_is_a_key(dtype, a, b, c):
    expected = frame([a, a, b, None], dtype, 1)
    assert reconcile(expected, frame([None, b, a, a], dtype, 11), ["key"]).offences == []
    evidence = reconcile(expected, frame([c, None, b, a, b], dtype, 11), ["key"])
    found = [(each.problem, each.line) for each in evidence.offences]
    assert (evidence.examined, found) == (6, [("missing", 2), ("repeated", 15), ("unexpected", 11)])


def test_empty_frames_agree():
    evidence = reconcile(frame([], "category", 1), frame([], "category", 1), ["key"])
    assert (evidence.examined, evidence.offences) == (0, [])
