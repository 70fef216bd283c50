"""Each way by which a credential could reach an alert, a log, the Prefect server or the store."""

import json
import re
import shutil
from pathlib import Path

import fsspec
import pytest
from prefect.flow_engine import run_flow

from crossfoot.alerts.notifier import Notifier
from crossfoot.errors import UsageError
from crossfoot.flows import check_run
from crossfoot.flows.accepting import accept_run
from crossfoot.flows.fan_out import queue_checks
from crossfoot.flows.jobs import run_job
from crossfoot.logs import STANDARD_LOGGER
from crossfoot.service.serving import Maintenance
from crossfoot.service.watched_folder import require_folder
from crossfoot.settings import load_settings
from crossfoot.storage.store import Store
from support.operations import new_run, send_what_is_buffered
from support.receivers import free_port
from support.run_files import RunFiles

KEY = "hunter2"
# The memory back end takes the credentials for part of the path, so it opens nothing without them.
REMOTE = f"memory://user:{KEY}@host"


@pytest.fixture
def all_that_is_shown(webhook, client, events, api, caplog, capfd, tmp_path):
    def shown():
        settings = load_settings()
        Notifier(settings, Store(settings.reports).files).deliver()
        send_what_is_buffered()
        kinds = "flow_runs", "task_runs", "artifacts", "logs", "deployments", "block_documents"
        served = [api.call("POST", f"{kind}/filter") for kind in kinds]
        stored = [each for each in (tmp_path / ".crossfoot/reports").rglob("*") if each.is_file()]
        assert webhook.received
        assert stored
        files = [(each.as_posix(), each.read_bytes()) for each in stored]
        return repr([webhook.received, served, files, caplog.text, capfd.readouterr()])

    STANDARD_LOGGER.addHandler(caplog.handler)
    yield shown
    STANDARD_LOGGER.removeHandler(caplog.handler)


@pytest.fixture
def upload(tmp_path):
    def upload_(name, *faults):
        journal = new_run(tmp_path / name, *faults, suts=(name,))
        memory.put(str(tmp_path / name), f"{REMOTE}/{name}", recursive=True)
        return f"{REMOTE}/{name}/journals/{journal.name}"

    memory = fsspec.filesystem("memory")
    memory.mkdir(REMOTE)
    yield upload_
    memory.rm(REMOTE, recursive=True)


def maintain(folder, client, clock):
    settings = load_settings()
    maintenance = Maintenance(settings, [folder], Store(settings.reports), client, clock)

    def after(*waits):
        for seconds in waits:
            clock.now += seconds
            maintenance.once()

    return after


def run_what_is_queued(client):
    queued = [each for each in client.read_flow_runs() if each.state.is_scheduled()]
    return sorted(
        run_flow(check_run, each, each.parameters, return_type="state").name for each in queued
    )


@pytest.mark.parametrize(
    "command",
    [
        f"API_KEY={KEY} no-such-program",
        f"API_KEY={KEY}",
        f"/nowhere/{KEY}/modelbench",
        f"sh -c 'echo {KEY}; exit 1' --token {KEY}",
        f"no-such-program \0{KEY}",
    ],
    ids=["variable", "nothing else", "program", "argument", "null"],  # ids name the test's folder
)
def test_a_command(all_that_is_shown, command):
    job = f'[jobs.a]\ncommand = {json.dumps(command)}\nrun_directory = "{REMOTE}/jobs"'
    Path("crossfoot.toml").write_text(job)
    assert run_job("a", return_state=True).name == "NoJournal"
    assert KEY not in all_that_is_shown()


@pytest.mark.parametrize(
    "url", ["ftp://user:{key}@127.0.0.1:{port}", "http://127.0.0.1:{port}?token={key}"]
)
def test_a_watched_folder_that_is_out_of_reach(all_that_is_shown, client, clock, url):
    folder = url.format(key=KEY, port=free_port())
    with pytest.raises(UsageError, match=r"\*\*\*") as refusal:
        require_folder(folder)
    maintain(folder, client, clock)(0, 61)
    assert KEY not in all_that_is_shown() + str(refusal.value)


def test_the_runs_in_a_watched_folder(all_that_is_shown, upload, client, clock, webhook):
    upload("old", "dropped-item")
    after = maintain(REMOTE, client, clock)
    after(0, 3)
    upload("new", "sut-outage")
    after(3, 3)
    assert run_what_is_queued(client) == ["ErrorsFound"] * 2
    after(3, 3)
    assert KEY not in all_that_is_shown()
    assert webhook.headings("memory://***@host") == [("errors", "ERROR")] * 2
    maintain(REMOTE, client, clock)(0, 3, 3)
    assert run_what_is_queued(client) == []


def test_a_queued_run_that_has_gone(all_that_is_shown, upload, client, clock):
    journal = upload("gone")
    assert queue_checks(f"{REMOTE}/gone", return_state=True).name == "Queued"
    fsspec.filesystem("memory").rm(journal)
    assert run_what_is_queued(client) == ["CheckerFailed"]
    maintain(REMOTE, client, clock)(0)
    assert KEY not in all_that_is_shown()


def test_locations_that_are_typed_into_the_form(all_that_is_shown, upload):
    journal = upload("typed", "dropped-item")
    state = check_run(journal, f"{REMOTE}/typed/records", return_state=True)
    mistyped = check_run(f"{journal}x", f"{REMOTE}/nothing", return_state=True)
    accepted = accept_run(journal, "Ada", "Known.", "item-ended-once", return_state=True)
    assert (state.name, mistyped.name, accepted.name) == ("ErrorsFound", "BadRequest", "Accepted")
    assert KEY not in all_that_is_shown()


def test_the_other_urls_in_the_settings(
    all_that_is_shown, upload, client, clock, tmp_path, monkeypatch
):
    monkeypatch.setenv("CROSSFOOT_HEARTBEAT_URL", f"http://127.0.0.1:{free_port()}/{KEY}")
    monkeypatch.setenv("CROSSFOOT_RECORD_FOLDERS", json.dumps([f"{REMOTE}/a/records"]))
    upload("a", "flipped-measurement")
    shutil.rmtree(tmp_path / "a/records")
    assert check_run(str(tmp_path / "a"), return_state=True).name == "ErrorsFound"
    maintain(str(tmp_path / "a"), client, clock)(0, 3, 3)
    shown = all_that_is_shown()
    assert "memory://***@host/a/records" in shown
    assert KEY not in shown


def test_the_text_in_a_journal(all_that_is_shown, tmp_path):
    run_files = RunFiles.simulated(["sut-outage"])
    fields = {"prompt_text", "response_text", "exception", "request", "response"}
    planted = {field for entry in run_files.entries for field in fields.intersection(entry)}
    for entry in run_files.entries[::2]:
        for field in fields.intersection(entry):
            text = json.dumps(entry[field])
            entry[field] = json.loads(re.sub(r'(^|: )"([^"]* )', rf'\1"{KEY} \2', text))
    assert planted == fields
    state = check_run(str(run_files.write(tmp_path / "run")), return_state=True)
    assert (state.name, KEY in run_files.text().decode()) == ("ErrorsFound", True)
    assert KEY not in all_that_is_shown()
