import pytest

import crossfoot
from support.lm_eval_runs import SECRET


@pytest.fixture
def check(tmp_path):
    """The report of a run in memory, or of a path. No check crashes, and no text is shown."""

    def checked(run):
        report = crossfoot.check(run.write(tmp_path) if hasattr(run, "write") else run)
        assert SECRET not in report.to_json()
        (only,) = report.runs
        assert only.crashed == []
        return only

    return checked


@pytest.fixture
def found(check):
    """The severity of each finding, by check."""
    return lambda run: {each.check: each.severity for each in check(run).findings}
