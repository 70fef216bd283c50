"""`serve` looks at runs while they grow."""

import os
from itertools import pairwise

import pytest
import zstandard

from crossfoot.alerts.notifier import Notifier
from crossfoot.releases.status import Status
from crossfoot.reports.model import Progress
from crossfoot.service.early import EarlyLooks, Look
from crossfoot.service.sweep import FolderSweep
from support.inspect_logs import InspectLog, sample, samples
from support.operations import check, new_run

FULL_SIZE = 12_000  # items


class GrowingRun:
    """Writes a finished run's journal bit by bit into the watched folder."""

    def __init__(self, tmp_path, *faults, **shape):
        self._source = new_run(tmp_path / "whole", *faults, **{"items_per_test": 100} | shape)
        self._text = zstandard.open(self._source).read()
        self.journal = tmp_path / "runs/journals" / self._source.name.removesuffix(".zst")
        self.journal.parent.mkdir(parents=True)

    def grow_to(self, share):
        self.journal.write_bytes(self._text[: int(share * len(self._text))])

    def finish(self):
        self.grow_to(1)
        os.rename(self._source.parents[1] / "records", self.journal.parents[1] / "records")


@pytest.fixture
def after(tmp_path, settings, store, client, clock):
    """Sweeps and looks after each of some waits, and returns the runs under way on the board."""
    (tmp_path / "runs").mkdir()
    sweep = FolderSweep(str(tmp_path / "runs"), settings, store, client, clock)
    looks = EarlyLooks(store, lambda: sweep.unchecked, clock)

    def after_(*waits):
        for seconds in waits:
            clock.now += seconds
            sweep.once()
            looks.once(settings)
        Notifier(settings, store.files).deliver()
        return Status(store, settings).board().running

    after_(0)
    return after_


def test_a_doomed_run_gets_one_early_alert_and_its_end_tells_nothing_twice(
    after, tmp_path, webhook, settings, store, client
):
    run = GrowingRun(tmp_path, blank_rate=1.0)
    for share in 0.001, 0.3, 0.6, 0.9:  # it never stands still for a sweep
        run.grow_to(share)
        under_way = after(1)
    [early] = webhook.received
    assert ("EARLY" in early["title"], "SIGTERM" in early["message"]) == (True, True)
    assert under_way[0].problem
    assert (Status(store, settings).board().rows, client.read_flow_runs()) == ([], [])

    run.finish()
    after(1, 1)
    assert check(run.journal, settings) == "error"
    assert after(3) == []
    assert sum("EARLY" in each["title"] for each in webhook.received) == 1


def test_a_healthy_run_shows_its_progress_and_raises_nothing(after, tmp_path, webhook, settings):
    run, done = GrowingRun(tmp_path), []
    for share in 0, 0.1, 0.33, 0.9:
        run.grow_to(share)
        done += [each.progress.done for each in after(1, 1)]
    assert 0 < done[-3] < done[-2] < done[-1] < 200
    run.finish()
    after(1, 1)
    assert (check(run.journal, settings), after(3), webhook.received) == ("pass", [], [])


@pytest.mark.parametrize(("reply", "alerts"), [(None, 0), ("", 1)])
def test_a_growing_inspect_log_is_watched_too(after, tmp_path, webhook, client, reply, alerts):
    whole = InspectLog.of([*samples(20), *(sample(id, reply=reply) for id in range(21, 201))])
    whole.header["eval"]["scorers"] = [{"name": "match"}]
    for count in 10, 60, 150:
        log = InspectLog(None, whole.samples[:count], None, None, whole.start)
        path = log.write(tmp_path / "runs")
        content = path.read_bytes()
        path.write_bytes(content[:-100])  # its zip directory is half written
        after(1, 1, 15)
        path.write_bytes(content)
        [under_way] = after(1, 61)
        assert (under_way.progress.done, under_way.progress.total) == (count, 200)
    assert ["EARLY" in each["title"] for each in webhook.received] == [True] * alerts
    assert client.read_flow_runs() == []

    whole.write(tmp_path / "runs")
    after(1, 1)
    assert [each.parameters["run"] for each in client.read_flow_runs()] == [str(path)]


def test_a_run_that_stalls_is_still_reported_as_dead(after, tmp_path, settings, client):
    run = GrowingRun(tmp_path)
    run.grow_to(0.5)
    assert len(after(1, 1, 1700)) == 1
    after(200)
    assert [each.parameters["run"] for each in client.read_flow_runs()] == [str(run.journal)]
    assert (check(run.journal, settings), after(3)) == ("error", [])


def test_a_run_that_is_deleted_leaves_the_board(after, tmp_path):
    run = GrowingRun(tmp_path)
    run.grow_to(0.5)
    assert len(after(1, 1)) == 1
    run.journal.unlink()
    assert after(1) == []


def test_a_run_that_arrives_whole_gets_no_early_alert(after, tmp_path, webhook):
    new_run(tmp_path / "runs", blank_rate=1.0)
    assert (after(1, 1, 1), webhook.received) == ([], [])


def looks_at_a_full_size_run(seconds):
    """Gives the items at each look, and the CPU time of all, if one at the end costs 3.3 s."""
    last, items, cpu = Look(), [], 0
    for now in range(1, seconds):
        size = FULL_SIZE * now // seconds
        if last.is_outdated(size, now):
            last = last.next(size, now, 0.3 + 3 * size / FULL_SIZE, Progress(size, FULL_SIZE))
            items.append(size)
            cpu += last.cpu_seconds
    return items, cpu


@pytest.mark.parametrize("hours", [1, 4, 24])
def test_looks_are_close_together_and_cost_under_a_twentieth_of_a_core(hours):
    items, cpu = looks_at_a_full_size_run(hours * 3600)
    assert max(later - earlier for earlier, later in pairwise([0, *items])) < 0.03 * FULL_SIZE
    assert cpu < 0.05 * hours * 3600


@pytest.mark.parametrize("minutes", [3, 5, 10, 15])
def test_even_a_very_fast_run_is_looked_at_early_and_often(minutes):
    items, _ = looks_at_a_full_size_run(minutes * 60)
    assert sum(each < 0.04 * FULL_SIZE for each in items) >= 3
    assert max(later - earlier for earlier, later in pairwise(items)) < 0.03 * FULL_SIZE
