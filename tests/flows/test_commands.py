"""The commands `run`, `submit` and `serve`, with a server that is configured."""

import json
import os
import socket

import pytest
from click.testing import CliRunner
from prefect.settings import temporary_settings

from crossfoot.cli import main
from support.operations import Api, new_run, run_module
from support.receivers import SECRET, free_port


@pytest.fixture
def crossfoot(webhook, api, client, monkeypatch):
    """Runs a command in this process."""
    monkeypatch.setenv("PREFECT_API_URL", api.url)
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)))


def server_that_is_down():
    return temporary_settings({"api.url": Api(free_port()).url})


def reports(result):
    """Only `run` has a store, so its checks that look at earlier runs are not skipped."""
    return [
        run | {"checks": [check["id"] for check in run["checks"]]}
        for run in json.loads(result.stdout)["runs"]
    ]


@pytest.mark.e2e
def test_run_gives_the_report_that_check_gives(crossfoot, tmp_path, webhook, api):
    """Here a file names the server, so `run` has started one of its own, which must stay unused."""
    # Each is of another benchmark, so that none is the history of the next.
    for locale, *faults in ["en_us"], ["fr_fr", "warm-cache"], ["zh_cn", "killed"]:
        new_run(tmp_path / "runs" / locale, *faults, locales=(locale,))
    (tmp_path / "prefect.toml").write_text(f'api.url = "{api.url}"')
    env = {name: value for name, value in os.environ.items() if name != "PREFECT_API_URL"}
    ran = run_module("crossfoot", "run", "runs", "--format", "json", env=env, cwd=tmp_path)
    checked = crossfoot("check", "runs", "--format", "json")
    assert (ran.returncode, reports(ran)) == (1, reports(checked))
    assert len(reports(ran)) == len(api.flow_runs("check-run")) == 3
    assert sorted(webhook.headings()) == [("errors", "ERROR"), ("warnings", "WARNING")]
    assert SECRET not in ran.stderr
    assert "zh_cn" in (tmp_path / ".crossfoot/reports/index.html").read_text()
    assert not (tmp_path / "prefect/prefect.db").exists()


def test_run_fails_on_an_undelivered_alert_and_the_next_run_sends_it(crossfoot, tmp_path, webhook):
    webhook.down.add("warnings")
    assert crossfoot("run", new_run(tmp_path / "monday", "warm-cache")).exit_code == 3
    webhook.down.clear()
    assert crossfoot("run", new_run(tmp_path / "tuesday")).exit_code == 0
    assert webhook.headings("monday") == [("warnings", "WARNING")]


def test_run_still_checks_and_alerts_when_the_server_is_down(crossfoot, tmp_path, webhook):
    with server_that_is_down():
        result = crossfoot("run", new_run(tmp_path, "flipped-measurement"))
    assert result.exit_code == 3
    assert result.stderr.endswith("does not answer.\n")
    assert "Traceback" not in result.stderr
    assert "measurement-follows-votes" in result.stdout
    assert webhook.headings("measurement-follows-votes") == [("errors", "CHECKER FAILED")]


def test_submit_fails_loudly_while_the_server_is_down(crossfoot, tmp_path, api):
    journal = new_run(tmp_path / "run")
    with server_that_is_down():
        down = crossfoot("submit", "run")
    assert (down.exit_code, down.stdout) == (3, "")
    assert down.stderr.startswith("crossfoot: Not queued. The Prefect server at 127.0.0.1")

    up = crossfoot("submit", "run")
    [flow_run] = api.checks(journal)
    assert up.exit_code == 0
    assert flow_run["id"] in up.stdout
    assert "nothing is serving" in up.stderr


def test_serve_refuses_what_could_never_work(crossfoot):
    missing = crossfoot("serve", "--watch", "nowhere")
    assert (missing.exit_code, "Cannot watch" in missing.stderr) == (2, True)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = crossfoot("serve", "--port", taken.getsockname()[1])
    assert (busy.exit_code, "Try --port" in busy.stderr) == (2, True)
