import itertools
import json
import os
import shutil
import time
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import Mock

import psutil
import pytest
from prefect.states import Completed, Crashed, Running

from crossfoot.alerts.notifier import Notifier
from crossfoot.deployments.catalog import job_deployments
from crossfoot.errors import UsageError
from crossfoot.flows.jobs import run_job
from crossfoot.releases.board import Status
from crossfoot.releases.runs import RunReader
from crossfoot.service.flow_runs.supervisor import Supervisor
from crossfoot.service.jobs.monitor import JobMonitor
from crossfoot.service.jobs.runner import JobRunner
from crossfoot.service.locks import lock
from crossfoot.service.sweep.sweep import Sweep
from crossfoot.settings import Settings, load_settings
from crossfoot.simulator import Shape, simulate
from support.checks import check
from support.operations import new_run, until

# Stands for a benchmark: copies what the test has prepared for the model, and exits as told.
COPY = ["sh", "-c", 'cp -R "next/$0/." "$1"; exit $(cat "$1/code")', "{sut}", "{run_directory}"]
seeds = itertools.count()


def configure(script, more=""):
    command = json.dumps(["sh", "-c", script] if isinstance(script, str) else script)
    job = f'[jobs.nightly]\ncommand = {command}\nrun_directory = "run"\n{more}'
    Path("crossfoot.toml").write_text(job)
    return load_settings()


@pytest.fixture
def run(webhook, client):
    def run_(script, more="", **parameters):
        configure(script, more)
        return run_job("nightly", **parameters, return_state=True)

    return run_


@pytest.fixture
def monitor(store, client, clock):
    def once():
        JobMonitor(load_settings(), store, client, clock).once()
        Notifier(load_settings(), store.files).deliver()

    return once


@pytest.fixture
def night(run, client, monitor, tmp_path):
    """Runs the job for models a and b, each with its (exit code, faults), and checks the runs."""

    def night_(plans, **parameters):
        shutil.rmtree("next", ignore_errors=True)
        for sut, (code, *faults) in plans.items():
            (tmp_path / "next" / sut).mkdir(parents=True)
            (tmp_path / "next" / sut / "code").write_text(str(code))
            if faults != ["no run"]:
                shape = Shape(suts=(sut,), hazards=2, seed=next(seeds), start=datetime.now(UTC))
                simulate(tmp_path / "next" / sut, shape, faults)
        state = run(COPY, 'suts = ["a", "b"]', **parameters)
        monitor()  # too early for the digest
        for flow_run in client.read_flow_runs():
            if flow_run.state.is_scheduled():
                check(flow_run.parameters["run"], load_settings())
                client.set_flow_run_state(flow_run.id, Completed(name="Passed"), force=True)
        monitor()
        return state

    return night_


def states(store):
    board = Status(store, RunReader(store.reports)).board(load_settings(), None)
    return {row.sut: row.state for row in board.rows}


@pytest.mark.parametrize(("code", "name"), [(0, "CheckQueued"), (2, "CommandFailed")])
def test_the_new_journal_is_queued_however_the_command_exits(run, api, tmp_path, code, name):
    older, newer = new_run(tmp_path / "run"), new_run(tmp_path / "next")
    state = run(f"cp -R next/. run; exit {code}")
    [queued] = api.flow_runs("check-run")
    assert (state.name, queued["parameters"]["run"]) == (name, str(older.with_name(newer.name)))
    [link] = api.of_flow_run("artifacts", state.state_details.flow_run_id)
    assert f"/flow-run/{queued['id']}" in link["data"]


def test_a_job_that_leaves_no_journal_alerts_each_time_without_its_output(run, webhook, tmp_path):
    new_run(tmp_path / "run")
    assert run("echo a hazardous prompt >&2; exit 1").name == "NoJournal"
    assert run(["no-such-command"]).name == "NoJournal"
    assert webhook.headings("job nightly left no") == [("errors", "ERROR")] * 2
    exited, unstarted = (each["message"] for each in webhook.received)
    assert "exited with code 1" in exited
    assert "hazardous" not in exited
    assert "did not start (No such file or directory)" in unstarted
    logs = {file.read_text(): file for file in (tmp_path / ".crossfoot/logs").glob("*.log")}
    assert any("be on the PATH" in text and str(logs[text]) in unstarted for text in logs)
    assert str(logs["a hazardous prompt\n"]) in exited
    assert logs["a hazardous prompt\n"].stat().st_mode & 0o077 == 0


def test_a_check_that_dies_names_the_job_of_its_run(run, webhook, client, store, monitor, tmp_path):
    new_run(tmp_path / "next")
    run("cp -R next/. run; exit 4")
    [queued] = [each for each in client.read_flow_runs() if each.state.is_scheduled()]
    for state in Running(), Crashed():
        client.set_flow_run_state(queued.id, state, force=True)
    Supervisor(load_settings(), store, client).once()
    monitor()
    told = webhook.headings("Job nightly: the command exited with code 4. Its log is")
    assert told == [("errors", "CHECKER FAILED")]


def test_a_command_can_begin_with_variables(run):
    run(["KEY=a b=c", "sh", "-c", 'echo "$KEY" > seen'])
    assert Path("seen").read_text() == "a b=c\n"


def test_each_attempt_gets_a_fresh_folder_and_a_failure_stops_no_other(night, webhook, tmp_path):
    for _ in range(2):
        assert night({"a": [1, "no run"], "b": [0]}).name == "NoJournal"
    assert [len(os.listdir(tmp_path / "run" / sut)) for sut in "ab"] == [2, 2]
    assert webhook.headings() == [("errors", "ERROR"), ("warnings", "DIGEST")] * 2
    assert "1 ready, 0 to review, 1 blocked" in webhook.received[-1]["title"]


def test_the_digest_waits_for_runs_that_the_job_could_not_queue(night, webhook, monkeypatch):
    monkeypatch.setattr("crossfoot.service.jobs.runner.submit", Mock(side_effect=ConnectionError))
    night({"a": [0], "b": [0]})
    assert webhook.headings() == webhook.headings("2 ready") == [("warnings", "DIGEST")]


def test_a_failed_command_is_a_warning_though_its_run_passes(night, webhook, store, tmp_path):
    night({"a": [3]}, suts=["a"])
    [log] = (tmp_path / ".crossfoot/logs").glob("*.log")
    assert webhook.headings() == [("warnings", "WARNING")]
    for part in "nightly", "exited with code 3", str(log):
        assert part in webhook.received[0]["message"]
    assert webhook.received[0]["message"].count("crossfoot accept /") == 1
    assert states(store) == {"a": "review"}
    [moved] = Path(shutil.move("run", tmp_path / "archive")).rglob("journal-*")
    assert check(moved, load_settings()) == "warning"


def test_a_run_that_dies_unnamed_is_its_models_attempt_and_is_resumed(night, webhook, store):
    night({"a": [0], "b": [0]})
    night({"a": [137, "empty-journal"], "b": [0]})
    assert states(store) == {"a": "blocked", "b": "ready"}
    night({"a": [0]}, resume=True)
    assert states(store) == {"a": "ready", "b": "ready"}
    assert sorted(len(list(each.glob("journals/*"))) for each in Path("run/a").iterdir()) == [1, 2]
    headings = [heading for _, heading in webhook.headings()]
    assert headings == ["DIGEST", "ERROR", "DIGEST", "RECOVERED"]


@pytest.mark.parametrize(
    ("parameters", "said"),
    [
        ({"suts": ["a", "--flag"]}, "no model '--flag'. It has: a, b."),
        ({"suts": ["a"], "resume": True}, "a has no failed attempt"),
        ({"resume": True}, "has no failed attempt"),
    ],
)
def test_a_request_that_makes_no_sense_runs_nothing(run, parameters, said):
    assert said in run(COPY, 'suts = ["a", "b"]', **parameters).message
    assert not Path("run").exists()


def test_a_killed_job_keeps_its_run_waiting_until_that_is_known(
    webhook, client, store, clock, monitor, tmp_path, monkeypatch
):
    settings = configure(COPY, 'suts = ["a", "b"]')
    (tmp_path / "run").mkdir()
    sweep = Sweep(str(tmp_path / "run"), settings, store, client, clock)
    sweep.once()

    def killed(_job, arguments, _log):
        time.sleep(0.02)  # a file's date can be a tick behind the clock
        new_run(arguments[-1], suts=("a",))
        raise SystemExit

    monkeypatch.setattr("crossfoot.service.jobs.runner.run_command", killed)
    flow_run = client.create_flow_run_from_deployment(job_deployments(settings)[0].apply())
    runner = JobRunner("nightly", settings, client)
    with pytest.raises(SystemExit):
        runner.attempt(runner.begin(["a", "b"], flow_run, None), "a", resume=False)
    for step in sweep.once, sweep.once, monitor:
        step()
    assert len(client.read_flow_runs()) == 1

    client.set_flow_run_state(flow_run.id, Crashed(), force=True)
    monitor()
    sweep.once()
    [queued] = [each for each in client.read_flow_runs() if each.id != flow_run.id]
    assert check(queued.parameters["run"], settings) == "warning"
    assert webhook.headings("was cut short") == [("warnings", "WARNING")]
    assert webhook.headings("2 missing") == [("warnings", "DIGEST")]


@pytest.mark.parametrize(("late", "alerts"), [(899, 0), (900, 1), (86400 * 3, 1)])
def test_a_scheduled_job_that_has_not_run_is_told_once(run, monitor, clock, webhook, late, alerts):
    schedule = 'cron = "0 2 * * *"\ntimezone = "Europe/Paris"'
    configure("true", schedule)
    due = datetime(2026, 7, 1, tzinfo=UTC).timestamp()
    for clock.now in due - 3600, due + late, due + late:
        monitor()
    assert webhook.headings("did not start on time") == [("errors", "ERROR")] * alerts
    run("true", schedule)
    clock.now = time.time()
    monitor()
    assert webhook.headings("runs again") == [("errors", "RECOVERED")] * alerts
    assert len(webhook.about("did not start on time")) == alerts


def test_old_logs_are_pruned(run, tmp_path):
    (logs := tmp_path / ".crossfoot/logs").mkdir(parents=True)
    for name, days in ("old.log", 30.01), ("recent.log", 29.99), ("notes.txt", 99):
        (logs / name).touch()
        os.utime(logs / name, (time.time() - days * 86400,) * 2)
    run("true")
    assert sorted(each.name for each in logs.glob("[!n]*.log")) == ["recent.log"]
    assert (logs / "notes.txt").exists()


def test_a_job_out_of_time_is_stopped_with_its_children(run):
    state = run("sleep 600 & echo $! > child; wait", "timeout_seconds = 1")
    assert "was stopped after 1 seconds" in state.message
    child = int(Path("child").read_text())
    until(lambda: not psutil.pid_exists(child) or psutil.Process(child).status() == "zombie")


def test_a_job_that_is_still_running_is_not_started_again(run, tmp_path):
    with lock(tmp_path / ".crossfoot/logs/nightly.lock"):
        assert run("touch ran").name == "Skipped"
    assert not (tmp_path / "ran").exists()


def test_a_parameter_is_a_name_and_never_a_command(webhook, client, tmp_path):
    state = run_job("touch ran", return_state=True)
    assert "no job 'touch ran'" in state.message
    assert not (tmp_path / "ran").exists()


def nightly(**fields):
    settings = Settings(jobs={"nightly": {"command": "x", "run_directory": "r", **fields}})
    return job_deployments(settings)[0]


@pytest.mark.parametrize("fields", [{"cron": "nightly"}, {"cron": "0 2 * * *", "timezone": "Mars"}])
def test_a_wrong_schedule_names_its_job(fields):
    with pytest.raises(UsageError, match=r"jobs\.nightly"):
        nightly(**fields)


def test_the_schedule_follows_the_settings(client):
    deployment_id = nightly(cron="0 2 * * *", timezone="Europe/Paris").apply()
    [schedule] = client.read_deployment(deployment_id).schedules
    assert (schedule.schedule.cron, schedule.schedule.timezone) == ("0 2 * * *", "Europe/Paris")
    assert client.read_deployment(nightly().apply()).schedules == []
