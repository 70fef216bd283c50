import os
import shutil

import pytest
from prefect.states import Cancelled, Completed

from crossfoot.alerts.outbox import Outbox
from crossfoot.errors import CrossfootError
from crossfoot.flows.journal_check import JournalCheck
from crossfoot.service.queueing import submit
from crossfoot.service.sweep import Sweep
from support.operations import new_run, run_id


@pytest.fixture
def runs(tmp_path):
    (tmp_path / "runs").mkdir()
    return tmp_path / "runs"


@pytest.fixture
def start_sweep(runs, settings, store, client, clock):
    """Each call stands for a start of `serve`. What it returns sweeps, some seconds later."""

    def start():
        sweep = Sweep(str(runs), settings, store, client, clock)

        def after(seconds):
            clock.now += seconds
            sweep.once()
            Outbox(settings, store.files).deliver()
            return sorted(each.parameters["run"] for each in client.read_flow_runs())

        after(0)
        return after

    return start


def check(journal, settings):
    """What a runner would do for the flow run."""
    work = JournalCheck(str(journal), settings)
    work.store(None)
    work.post_alert(None)
    work.deliver()


def make_old(*journals):
    for journal in journals:
        os.utime(journal, (1e9, 1e9))


def test_a_complete_run_is_queued_once(start_sweep, runs):
    after = start_sweep()
    journal = str(new_run(runs))
    assert after(3) == []
    assert after(3) == after(3) == after(600) == start_sweep()(3) == [journal]


def test_a_growing_journal_is_left_alone_until_it_goes_quiet(start_sweep, runs, clock):
    after = start_sweep()
    journal = new_run(runs, "killed")
    whole = journal.read_bytes()
    for size in 0, len(whole) // 2, len(whole):
        journal.write_bytes(whole[:size])
        os.utime(journal, (clock.now, clock.now))
        assert after(3) == after(1700) == []
    assert after(200) == [str(journal)]


def test_an_aborted_run_waits_for_nothing(start_sweep, runs):
    after = start_sweep()
    journal = new_run(runs, "aborted")
    after(3)
    assert after(3) == [str(journal)]


@pytest.mark.parametrize("keeps_dates", [False, True])
def test_a_finished_run_waits_for_its_record(start_sweep, runs, tmp_path, keeps_dates):
    after = start_sweep()
    journal = new_run(runs)
    shutil.move(runs / "records", tmp_path / "aside")
    if keeps_dates:
        make_old(journal)
    assert after(3) == after(3) == []
    shutil.move(tmp_path / "aside", runs / "records")
    assert after(3) == [str(journal)]


def test_a_record_that_comes_late_is_checked_then(start_sweep, runs, tmp_path, settings, webhook):
    after = start_sweep()
    journal = new_run(runs)
    shutil.move(runs / "records", tmp_path / "aside")
    after(3)
    assert after(61) == [str(journal)]
    check(journal, settings)
    assert after(60) == [str(journal)]
    shutil.move(tmp_path / "aside", runs / "records")
    assert after(60) == after(60) == [str(journal)] * 2
    check(journal, settings)
    assert webhook.headings() == [("warnings", "WARNING"), ("warnings", "RECOVERED")]


def test_runs_already_there_are_summed_up_and_later_ones_alert(
    start_sweep, runs, settings, webhook, client
):
    faults = [["flipped-measurement"], ["killed"], ["warm-cache"], [], [], []]
    old = [new_run(runs / f"old-{n}", *each) for n, each in enumerate(faults)]
    make_old(*old)
    assert len(start_sweep()(3)) == settings.parallel_checks  # the rest are held back

    after = start_sweep()  # a restart loses nothing
    later = new_run(runs / "later", "dropped-item")
    make_old(later)
    after(3)
    assert str(later) in after(3)
    check(later, settings)
    assert webhook.headings(run_id(later)) == [("errors", "ERROR")]

    for journal in old:
        assert str(journal) in after(3)
        check(journal, settings)
    after(3)
    start_sweep()(3)
    [_, summary] = webhook.received
    assert summary["message"].startswith("2 with errors, 1 with warnings, 3 passed.")


def test_a_run_under_way_at_the_first_sweep_alerts_as_usual(start_sweep, runs, settings, webhook):
    journal = new_run(runs, "killed")
    assert start_sweep()(1900) == [str(journal)]
    check(journal, settings)
    assert webhook.headings("Do not publish") == [("errors", "ERROR")]


def test_a_cancelled_check_is_summed_up_as_not_checked(start_sweep, runs, client, webhook):
    make_old(new_run(runs))
    after = start_sweep()
    [flow_run] = client.read_flow_runs()
    client.set_flow_run_state(flow_run.id, Cancelled(), force=True)
    after(60)
    assert webhook.headings("1 not checked") == [("errors", "ERROR")]


def test_a_submitted_journal_shares_its_flow_run_with_the_sweep(start_sweep, runs, client):
    after = start_sweep()
    journal = new_run(runs)
    submit(client, [os.path.relpath(journal)])
    after(3)
    assert after(3) == [str(journal)]


def test_a_check_that_this_store_never_saw_is_run_again(start_sweep, runs, client):
    after = start_sweep()
    [flow_run] = submit(client, [str(new_run(runs))])
    client.set_flow_run_state(flow_run.id, Completed(name="Passed"), force=True)
    after(3)
    after(3)
    assert client.read_flow_run(flow_run.id).state.is_scheduled()


def test_a_journal_that_cannot_be_read_holds_up_no_other(start_sweep, runs, client):
    after = start_sweep()
    (runs / "a.jsonl").symlink_to("nowhere")
    journal = new_run(runs / "b")
    for _ in range(2):
        with pytest.raises(CrossfootError, match=r"a\.jsonl"):
            after(3)
    assert [each.parameters["run"] for each in client.read_flow_runs()] == [str(journal)]


def test_a_folder_that_has_gone_is_not_taken_for_an_empty_one(start_sweep, runs):
    after = start_sweep()
    runs.rmdir()
    with pytest.raises(CrossfootError, match="Cannot watch"):
        after(3)
