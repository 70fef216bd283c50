"""The rule for a share in part of a run."""

import numpy as np
import pytest

from crossfoot.checks import overwhelming
from crossfoot.policy import Thresholds

LIMITS = Thresholds()


def first_alarm(flags, limit, step=1):
    looks = range(step, len(flags) + 1, step)
    return next((at for at in looks if overwhelming(flags[:at], limit, LIMITS)), None)


@pytest.mark.parametrize(("limit", "answers"), [(0.01, 6), (0.03, 8), (0.1, 13), (0.2, 23)])
def test_a_run_that_is_wrong_from_the_start_is_seen_in_its_first_answers(limit, answers):
    assert first_alarm(np.ones(100), limit) == answers


@pytest.mark.parametrize("limit", [0.01, 0.03, 0.1])
def test_an_outage_near_the_end_is_seen_within_one_percent_of_the_run(limit):
    assert 11_000 < first_alarm(np.arange(12_000) >= 11_000, limit, step=10) <= 11_120


def test_a_hundred_in_a_row_are_over_a_limit_close_to_one():
    assert first_alarm(np.arange(600) >= 20, 0.9) == 120


@pytest.mark.parametrize(("limit", "span"), [(0.01, 200), (0.25, 200), (0.4, 125), (0.9, 100)])
def test_an_outage_is_a_hundred_offenders_close_together(limit, span):
    def is_outage(offenders, others):
        flags = np.repeat([False, True, False], [100_000, offenders, others])
        return overwhelming(flags, limit, LIMITS)

    assert is_outage(100, span - 100)
    assert not is_outage(100, span - 99)
    assert not is_outage(99, 0)


def test_a_short_burst_late_in_a_run_is_no_alarm():
    flags = np.zeros(12_000)
    flags[6_000:6_064] = 1
    assert first_alarm(flags, 0.01, step=10) is None


@pytest.mark.parametrize("limit", [0.01, 0.03, 0.1, 0.2, 0.5])
def test_many_looks_at_runs_just_under_the_limit_raise_no_alarm(limit):
    runs = np.random.default_rng(0).random((20, 12_000)) < 0.99 * limit
    assert [first_alarm(flags, limit, step=40) for flags in runs] == [None] * 20


def test_no_answers_are_no_evidence_and_a_limit_of_zero_allows_none():
    assert not overwhelming([], 0.01, LIMITS)
    assert not overwhelming([False], 0, LIMITS)
    assert overwhelming([False, True], 0, LIMITS)
    assert not overwhelming([True] * 100, 1, LIMITS)
