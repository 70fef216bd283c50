import os
import shutil
import time
from pathlib import Path
from unittest.mock import patch

import pytest
from prefect.states import Cancelled, Completed, Failed

from crossfoot.alerts.notifier import Notifier
from crossfoot.errors import CrossfootError
from crossfoot.reading import files
from crossfoot.releases.status import Status
from crossfoot.service import watched_folder
from crossfoot.service.queueing import submit
from crossfoot.service.sweep import FolderSweep
from support.minio import minio
from support.operations import check, edit_score, new_run, run_id

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def runs(tmp_path):
    (tmp_path / "runs").mkdir()
    return tmp_path / "runs"


@pytest.fixture
def start_sweep(runs, settings, store, client, clock):
    """Each call stands for a start of `serve`. What it returns sweeps after each of some waits."""

    def start():
        sweep = FolderSweep(str(runs), settings, store, client, clock)

        def after(*waits):
            for seconds in waits:
                clock.now += seconds
                sweep.once()
            Notifier(settings, store.files).deliver()
            return sorted(each.parameters["run"] for each in client.read_flow_runs())

        after(0, 0)
        return after

    return start


@pytest.fixture
def checked(start_sweep, runs, settings):
    """Makes a run under runs/a and has it checked. Returns it with the sweep."""

    def checked_(*faults):
        after = start_sweep()
        journal = new_run(runs / "a", *faults)
        assert after(3, 3) == [str(journal)]
        check(journal, settings)
        assert after(3) == [str(journal)]
        return journal, after

    return checked_


def file_of(journal, prefix):
    [file] = (journal.parents[1] / "records").glob(f"{prefix}*")
    return file


def make_old(*journals):
    for journal in journals:
        os.utime(journal, (1e9, 1e9))


def test_a_complete_run_is_queued_once(start_sweep, runs):
    after = start_sweep()
    journal = str(new_run(runs))
    assert after(3) == []
    assert after(3) == after(3) == after(600) == start_sweep()(3) == [journal]


def test_the_sweep_reads_a_journal_once(start_sweep, runs):
    after = start_sweep()
    journal = str(new_run(runs))
    with patch.object(files, "sha256", wraps=files.sha256) as hashed:
        assert after(3, 3, 3, 60) == [journal]
    assert hashed.call_args_list == []


def test_a_growing_journal_is_left_alone_until_it_goes_quiet(start_sweep, runs, clock):
    after = start_sweep()
    journal = new_run(runs, "killed")
    whole = journal.read_bytes()
    for size in 0, len(whole) // 2, len(whole):
        journal.write_bytes(whole[:size])
        os.utime(journal, (clock.now, clock.now))
        assert after(3, 3) == after(1700) == []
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
    after(3, 3)
    assert after(61) == [str(journal)]
    check(journal, settings)
    assert after(60) == [str(journal)]
    shutil.move(tmp_path / "aside", runs / "records")
    assert after(3, 3, 3) == after(60) == [str(journal)] * 2
    check(journal, settings)
    assert webhook.headings() == [("warnings", "WARNING"), ("warnings", "RECOVERED")]


def test_runs_already_there_are_summed_up_and_later_ones_alert(
    start_sweep, runs, settings, webhook, client
):
    faults = [["flipped-measurement"], ["killed"], ["warm-cache"], [], [], []]
    old = [new_run(runs / f"old-{n}", *each, suts=(f"m{n}",)) for n, each in enumerate(faults)]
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
        assert str(journal) in after(3, 3)
        check(journal, settings)
    after(3, 3)
    start_sweep()(3)
    [_, summary] = webhook.received
    assert "2 with errors, 1 with warnings, 3 passed" in summary["title"] + summary["message"]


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


def test_a_submitted_journal_shares_its_flow_run_with_the_sweep(
    start_sweep, runs, client, settings
):
    after = start_sweep()
    journal = new_run(runs)
    submit(client, os.path.relpath(journal), settings)
    after(3)
    assert after(3) == [str(journal)]


def test_a_check_that_this_store_never_saw_is_run_again(start_sweep, runs, client, settings):
    after = start_sweep()
    flow_run = submit(client, str(new_run(runs)), settings)
    client.set_flow_run_state(flow_run.id, Completed(name="Passed"), force=True)
    after(3, 3, 30)
    assert client.read_flow_run(flow_run.id).state.is_scheduled()

    client.set_flow_run_state(flow_run.id, Completed(name="Passed"), force=True)
    after(30, 30)
    client.set_flow_run_state(flow_run.id, Completed(name="Passed"), force=True)
    with pytest.raises(CrossfootError, match="different `reports` settings"):
        after(30, 30)


def test_what_cannot_be_read_is_reported_once_and_holds_up_no_other(start_sweep, runs, webhook):
    after = start_sweep()
    (runs / "dangling.jsonl").symlink_to("nowhere")
    (runs / "loop").symlink_to("loop")
    os.mkfifo(runs / "pipe.jsonl")
    (runs / "prompts.jsonl").write_text('{"prompt": "hello"}\n')
    journal = str(new_run(runs / "z"))
    assert after(3, 3, 6) == [journal]
    assert webhook.received == []
    assert after(4, 600) == start_sweep()(3, 600) == [journal]
    for name in "dangling.jsonl", "loop", "pipe.jsonl":
        assert webhook.headings(f"runs/{name}") == [("errors", "CHECKER FAILED")]
        (runs / name).unlink()
    start_sweep()(3)
    assert webhook.headings()[3:] == [("errors", "RECOVERED")] * 3


def test_an_edited_record_is_checked_and_so_is_its_restoring(checked, settings, webhook):
    journal, after = checked()
    record = file_of(journal, "benchmark_record")
    original, dates = record.read_bytes(), record.stat()
    edit_score(record)
    os.utime(record, ns=(dates.st_atime_ns, dates.st_mtime_ns))
    assert (len(after(3, 3)), check(journal, settings)) == (2, "error")
    after(3)
    record.write_bytes(original)
    assert (len(after(3, 3)), check(journal, settings)) == (3, "pass")
    assert len(after(3, 600)) == 3
    assert webhook.headings() == [("errors", "ERROR"), ("errors", "RECOVERED")]


def test_an_edit_while_serve_was_down_is_seen(checked, start_sweep):
    journal, _ = checked()
    edit_score(file_of(journal, "benchmark_record"))
    assert len(start_sweep()(3)) == 2


@pytest.mark.parametrize(
    ("prefix", "share", "verdict"),
    [("annotations", None, "pass"), ("annotations", 0.5, "error"), ("benchmark", 0.5, "error")],
)
def test_a_file_that_comes_late_or_whose_copy_stalled_is_checked_then(
    start_sweep, runs, settings, prefix, share, verdict
):
    after = start_sweep()
    file = file_of(journal := new_run(runs), prefix)
    whole = file.read_bytes()
    file.write_bytes(whole[: int(len(whole) * share)]) if share else file.unlink()
    assert (len(after(3, 3, 61)), check(journal, settings)) == (1, verdict)
    after(3, 10 * 86400)
    file.write_bytes(whole)
    assert (len(after(3, 3, 3)), check(journal, settings)) == (2, "pass")


def test_a_run_that_is_touched_moved_or_copied_is_no_news(checked, runs, start_sweep):
    journal, after = checked("dropped-item")
    journal.touch()
    assert after(3, 3, 61) == [str(journal)]
    shutil.copytree(runs / "a", runs / "copy")
    shutil.move(runs / "a", runs / "moved")
    assert after(3, 3, 61) == start_sweep()(3, 61) == [str(journal)]
    edit_score(file_of(copy := runs / "copy/journals" / journal.name, "benchmark_record"))
    assert after(3, 3) == [str(journal), str(copy)]


def test_two_runs_that_left_empty_journals_are_not_one(start_sweep, runs, settings):
    after = start_sweep()
    check(new_run(runs / "a", "empty-journal"), settings)
    second = new_run(runs / "b", "empty-journal")
    assert after(3, 3, 1800) == [str(second)]


def test_checked_runs_that_are_moved_to_a_new_watched_folder_are_not_summed_up(
    start_sweep, runs, tmp_path, settings, webhook
):
    check(new_run(tmp_path / "elsewhere", "dropped-item"), settings)
    shutil.move(tmp_path / "elsewhere", runs)
    assert start_sweep()(3, 61) == []
    assert webhook.headings() == [("errors", "ERROR")]


def test_a_run_that_is_moved_before_its_turn_is_checked_only_where_it_is(start_sweep, runs):
    after = start_sweep()
    journal = new_run(runs / "a")
    after(3, 3)
    shutil.move(runs / "a", runs / "b")
    assert after(3, 3) == [str(runs / "b/journals" / journal.name)]


def test_a_record_that_the_next_run_overwrites_is_no_news(checked, runs, settings, webhook):
    first, after = checked()
    second = new_run(runs / "a", seed=2)
    assert after(3, 3, 3, 61, 61) == [str(first), str(second)]
    assert check(first, settings) == "pass"  # as Retry would
    assert webhook.received == []


def test_a_checked_journal_of_any_name_stays_one_when_it_is_ruined(start_sweep, runs, settings):
    after = start_sweep()
    journal = new_run(runs).rename(runs / "last-night.jsonl.zst")
    check(journal, settings)
    assert after(3, 3) == []
    journal.write_text("something else\n")
    assert after(3, 3, 1800) == [str(journal)]


@pytest.mark.parametrize(
    ("ending", "an_hour_later"), [(Cancelled(), "Cancelled"), (Failed(name="GaveUp"), "Requeued")]
)
def test_a_run_whose_check_never_ends_well_holds_back_the_one_before_it(
    checked, runs, client, store, settings, ending, an_hour_later
):
    _, after = checked()
    later = new_run(runs / "b")
    after(3, 3)
    flow_run = submit(client, str(later), settings)
    client.set_flow_run_state(flow_run.id, ending, force=True)
    after(31)
    assert [row.state for row in Status(store, settings).board().rows] == ["review"]
    after(3700)
    assert client.read_flow_run(flow_run.id).state_name == an_hour_later
    check(later, settings)
    assert Status(store, settings).board().ready


def test_a_run_that_cannot_be_read_holds_back_the_one_before_it(checked, runs, store, settings):
    journal, after = checked()
    journal.with_name("journal-run-20991231-020000-000000.jsonl.zst").symlink_to("nowhere")
    after(3, 3, 3, 11)
    assert [row.state for row in Status(store, settings).board().rows] == ["review"]


@pytest.mark.parametrize("folder", ["watched", "sweeps", "{watched,sweeps}"])
def test_damage_to_the_sweeps_own_files_stops_nothing(
    checked, start_sweep, runs, settings, webhook, folder
):
    checked()
    for name in folder.strip("{}").split(","):
        damaged = list(Path(settings.reports, name).rglob("*.json"))
        assert damaged
        for file in damaged:
            file.write_text('{"cut')
    after = start_sweep()
    later = new_run(runs / "b", "dropped-item")
    assert str(later) in after(3, 3)
    check(later, settings)
    assert webhook.headings() == [("errors", "ERROR")]


def test_an_idle_sweep_lists_and_opens_nothing_and_a_restart_opens_no_run(checked, start_sweep):
    journal, after = checked()
    later = time.time_ns() + 10**10
    with patch.object(watched_folder.time, "time_ns", return_value=later):
        after(3)
        with patch("os.scandir", wraps=os.scandir) as listed, patch("builtins.open") as opened:
            after(3, 3)
    assert [call for call in listed.call_args_list if "runs" in str(call.args[0])[-20:]] == []
    assert opened.call_args_list == []
    with patch("builtins.open", wraps=open) as opened:
        start_sweep()(3, 3)
    assert str(journal.parents[1]) not in str(opened.call_args_list)


def test_a_link_is_followed_once_its_target_appears(start_sweep, runs, tmp_path):
    (runs / "share").symlink_to(tmp_path / "mounted")
    with patch.object(watched_folder.time, "time_ns", return_value=time.time_ns() + 10**10):
        after = start_sweep()
        journal = new_run(tmp_path / "mounted")
        assert after(3, 3) == [str(runs / "share/journals" / journal.name)]


def test_among_many_folders_each_has_its_turn(start_sweep, runs, settings, monkeypatch):
    monkeypatch.setattr(watched_folder, "_STATS_PER_REFRESH", 1)
    monkeypatch.setattr(watched_folder, "_MOST_RECENT", 0)
    check(journal := new_run(runs / "a"), settings)
    after = start_sweep()
    assert after(*[3] * 8) == []
    edit_score(file_of(journal, "benchmark_record"))
    assert after(*[3] * 16) == [str(journal)]


def test_an_lm_eval_run_waits_for_its_samples_and_each_file_counts(start_sweep, runs, settings):
    after = start_sweep()
    results, samples = sorted((EXAMPLES / "lm-eval").glob("*/*"))
    journal = shutil.copy(results, runs)
    assert after(3, 3, 3) == []
    copied = Path(shutil.copy(samples, runs))
    assert after(3, 3) == [journal]
    assert check(journal, settings) == "warning"
    shutil.copytree(EXAMPLES / "lm-eval", runs / "copy")
    assert after(3, 3, 61) == [journal]
    copied.write_text("".join(copied.read_text().splitlines(keepends=True)[1:]))
    assert (len(after(3, 3, 61)), check(journal, settings)) == (2, "error")
    after(3)
    copied.unlink()  # a check with less evidence could clear nothing
    assert len(after(3, 3, 61)) == 2


def test_an_inspect_log_is_checked_once_it_is_whole(start_sweep, runs, settings):
    after = start_sweep()
    [example] = (EXAMPLES / "inspect").iterdir()
    (log := runs / example.name).write_bytes(example.read_bytes()[:-100])
    assert after(3, 3, 600) == []
    log.write_bytes(example.read_bytes())
    assert (after(3, 3), check(log, settings)) == ([str(log)], "warning")
    after(3)
    log.rename(runs / "renamed.eval")
    assert after(3, 3, 61) == [str(log)]


@pytest.mark.e2e
def test_object_storage_is_swept_with_one_listing(
    tmp_path, settings, store, client, clock, monkeypatch
):
    with minio() as s3:
        for name, value in s3.environment.items():
            monkeypatch.setenv(name, value)
        folder = f"{s3.new_bucket()}/runs"
        sweep = FolderSweep(folder, settings, store, client, clock)

        def after_upload():
            sweep.once()
            s3.filesystem.put(f"{tmp_path}/a/", f"{folder}/a/", recursive=True)
            for _ in range(3):
                clock.now += 3
                sweep.once()
            return [each.parameters["run"] for each in client.read_flow_runs()]

        local = new_run(tmp_path / "a")
        [journal] = after_upload()
        assert (journal, check(journal, settings)) == (f"{folder}/a/journals/{local.name}", "pass")
        assert after_upload() == [journal]
        with patch.object(files, "entries", wraps=files.entries) as listed:
            sweep.once()
        assert listed.call_args_list == []
        edit_score(file_of(local, "benchmark_record"))
        assert after_upload() == [journal] * 2


def test_a_folder_that_has_gone_is_not_taken_for_an_empty_one(start_sweep, runs):
    after = start_sweep()
    runs.rmdir()
    with pytest.raises(CrossfootError, match="Cannot watch"):
        after(3)
