import json

import pandas as pd
import pytest

from support.shared import SHARED


@pytest.fixture(scope="session")
def reference():
    """Loads an output of a method's original implementation."""

    def load(name):
        path = SHARED / "stats" / "reference" / name
        if path.suffix == ".json":
            return json.loads(path.read_text())
        return pd.read_csv(path)

    return load


@pytest.fixture(scope="session")
def assert_rows_agree():
    """Compares a frame with reference rows, in which null is undefined."""

    def compare(frame, expected_rows):
        for found, expected in zip(frame.to_dict("records"), expected_rows, strict=True):
            for name, value in expected.items():
                if value is None:
                    assert pd.isna(found[name]), name
                elif name == "p" or name.endswith("_p"):
                    assert found[name] == pytest.approx(value, rel=1e-6, abs=0), name
                else:
                    assert found[name] == pytest.approx(value, abs=1e-9), name

    return compare
