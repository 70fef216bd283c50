import shutil
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from prefect.states import Completed

from crossfoot.alerts.notifier import Notifier
from crossfoot.deployments import job_deployments
from crossfoot.errors import CrossfootError
from crossfoot.releases.status import Status
from crossfoot.service.serving import DeploymentRunner, Maintenance
from crossfoot.settings import Settings, load_settings
from crossfoot.storage.store import Store
from support.operations import check, new_run
from support.receivers import SECRET


@pytest.fixture
def folders(tmp_path):
    """They are out of reach until they are made."""
    return [tmp_path / "a", tmp_path / "b"]


@pytest.fixture
def start(webhook, client, clock, folders, monkeypatch):
    def start_(**changes):
        for name, value in changes.items():
            monkeypatch.setenv(f"CROSSFOOT_{name.upper()}", value)
        changed = load_settings()
        store = Store(changed.reports)
        maintenance = Maintenance(changed, list(map(str, folders)), store, client, clock)

        def after(*waits):
            for seconds in waits:
                clock.now += seconds
                maintenance.once()
            with suppress(CrossfootError):  # a store that is down
                Notifier(changed, store.files).deliver()

        return after

    return start_


def make(folders):
    for folder in folders:
        folder.mkdir()


@pytest.mark.parametrize(("seconds", "alerts"), [(59, 0), (60, 2), (61, 2)])
def test_a_short_outage_wakes_nobody(start, folders, webhook, clock, seconds, alerts):
    clock.now = int(clock.now)
    after = start()
    after(0, seconds)
    make(folders)
    after(50, 50)
    assert len(webhook.received) == alerts


def test_a_long_outage_is_told_once_and_so_is_its_end(start, folders, webhook):
    start()(0, 61, 61)
    after = start()  # across a restart too
    after(0, 61)
    make(folders)
    after(3, 3)
    assert webhook.headings() == [("errors", "CHECKER FAILED"), ("errors", "RECOVERED")]
    assert all(f"Cannot watch {each}" in webhook.received[0]["message"] for each in folders)


def test_an_outage_is_told_even_if_the_store_is_down(
    start, folders, webhook, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    make(folders)
    (tmp_path / "file").touch()
    after = start(reports=str(tmp_path / "file/store"))
    after(0, 61, 61)
    (tmp_path / "file").unlink()
    after(10, 10)
    assert webhook.headings() == [("errors", "CHECKER FAILED"), ("errors", "RECOVERED")]


def test_the_heartbeat_is_sent_each_minute_while_the_sweeps_succeed(start, folders):
    pings = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            pings.append(self.path)
            self.send_response(200)
            self.end_headers()

    make(folders)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        after = start(heartbeat_url=f"http://127.0.0.1:{server.server_port}/{SECRET}")
        after(0, 59)
        assert pings == [f"/{SECRET}"]
        after(2)
        shutil.rmtree(folders[0])
        after(61, 61)
        assert len(pings) == 2
        folders[0].mkdir()
        after(1)
        server.shutdown()
    assert len(pings) == 3


def queued(client):
    return [each.parameters["run"] for each in client.read_flow_runs()]


def test_a_change_of_policy_has_the_runs_that_count_checked_again(
    start, folders, client, store, webhook
):
    make(folders)
    for name in "replaced", "latest":
        check(new_run(folders[0] / name, "warm-cache"), load_settings())
    after = start()
    after(0, 3, 3)
    shutil.move(folders[0] / "latest", folders[0] / "moved")
    after(3, 3, 3)
    assert queued(client) == []

    Path("crossfoot.toml").write_text('[policy.severity]\nresponses-fresh = "note"')
    after(3, 3, 3, 60, 60)
    [moved] = folders[0].glob("moved/journals/*")
    assert queued(client) == [str(moved)]
    check(moved, load_settings())
    assert Status(store, load_settings()).board().ready
    assert webhook.headings()[-1] == ("warnings", "RECOVERED")


def test_a_policy_that_comes_back_has_the_runs_checked_again(start, folders, client, store):
    make(folders)
    journal = new_run(folders[0], "warm-cache")
    check(journal, load_settings())
    after = start()
    lenient = '[policy.severity]\nresponses-fresh = "note"'
    for policy in lenient, "", lenient:
        Path("crossfoot.toml").write_text(policy)
        after(3, 3)
        for each in client.read_flow_runs():
            if each.state.is_scheduled():
                check(journal, load_settings())
                client.set_flow_run_state(each.id, Completed(name="Passed"), force=True)
    assert Status(store, load_settings()).board().ready


def test_a_folder_that_is_added_to_the_settings_is_swept(start, folders, client, tmp_path):
    make(folders)
    after = start()
    after(0)
    journal = new_run(tmp_path / "more")
    Path("crossfoot.toml").write_text('watch = ["more"]')
    after(3, 3, 3)
    assert queued(client) == [str(journal)]


def test_settings_that_turn_bad_are_an_alert_and_the_sweeps_go_on(start, folders, client, webhook):
    make(folders)
    after = start()
    after(0)
    Path("crossfoot.toml").write_text("wacth = []")
    journal = new_run(folders[0])
    after(3, 3, 61)
    assert queued(client) == [str(journal)]
    assert webhook.headings("wacth is not a setting") == [("errors", "CHECKER FAILED")]


def test_the_deployments_follow_the_jobs_in_the_settings(client, webhook):
    runner = DeploymentRunner(client, limit=None)

    def schedules_with(**crons):
        jobs = {n: {"command": "x", "run_directory": n, "cron": cron} for n, cron in crons.items()}
        runner.serve(job_deployments(Settings(jobs=jobs)))
        ours = (each for each in client.read_deployments() if each.name in ("kept", "dropped"))
        return {each.name: each.schedules[0].schedule.cron for each in ours}

    both = {"kept": "0 1 * * *", "dropped": "0 2 * * *"}
    assert schedules_with(**both) == both
    assert schedules_with(kept="0 3 * * *") == {"kept": "0 3 * * *"}
    assert schedules_with() == {}
