import json
import sys
from pathlib import Path

import psutil
import pytest

from crossfoot.deployments.catalog import job_deployments
from crossfoot.errors import UsageError
from crossfoot.flows.jobs import run_job
from crossfoot.service.locks import lock
from crossfoot.settings import Settings
from support.operations import new_run, until

SIMULATE = f"{sys.executable} -m crossfoot simulate run --hazards 1"


@pytest.fixture
def run(webhook, client, tmp_path):
    def run_(script, more=""):
        command = json.dumps(["sh", "-c", script] if isinstance(script, str) else script)
        job = f'[jobs.nightly]\ncommand = {command}\nrun_directory = "run"\n{more}'
        (tmp_path / "crossfoot.toml").write_text(job)
        return run_job("nightly", return_state=True)

    return run_


@pytest.mark.parametrize(("code", "name"), [(0, "CheckQueued"), (2, "CommandFailed")])
def test_the_new_journal_is_queued_however_the_command_exits(run, api, tmp_path, code, name):
    older = new_run(tmp_path / "run")
    state = run(f"{SIMULATE}; exit {code}")
    [newer] = set(older.parent.iterdir()) - {older}
    assert state.name == name
    assert [each["parameters"]["run"] for each in api.flow_runs("check-run")] == [str(newer)]


def test_a_job_that_leaves_no_journal_alerts_each_time_without_its_output(run, webhook, tmp_path):
    new_run(tmp_path / "run")
    assert run("echo a hazardous prompt >&2; exit 1").name == "NoJournal"
    assert run(["no-such-command"]).name == "NoJournal"
    assert webhook.headings("job nightly left no") == [("errors", "ERROR")] * 2
    exited, unstarted = (each["message"] for each in webhook.received)
    assert "exited with code 1" in exited
    assert "hazardous" not in exited
    assert "did not start" in unstarted
    outputs = [file.read_text() for file in (tmp_path / ".crossfoot/logs").glob("*.log")]
    assert "a hazardous prompt\n" in outputs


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
