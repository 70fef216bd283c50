"""`run`, `submit` and `serve` as whole processes."""

import json
import os
import socket

import pytest

from support.operations import Api, Background, new_run, run_module
from support.receivers import SECRET, free_port

pytestmark = pytest.mark.e2e


@pytest.fixture
def crossfoot(tmp_path, webhook, api, client):
    def run(*arguments, **variables):
        env = {**os.environ, "PREFECT_API_URL": api.url, **variables}
        return run_module("crossfoot", *arguments, env=env, cwd=tmp_path)

    return run


def reports(result):
    """Only `run` has a store, so its checks that look at earlier runs are not skipped."""
    return [
        run | {"checks": [check["id"] for check in run["checks"]]}
        for run in json.loads(result.stdout)["runs"]
    ]


def test_run_gives_the_report_that_check_gives(crossfoot, tmp_path, webhook, api):
    # Each is of another benchmark, so that none is the history of the next.
    for locale, *faults in ["en_us"], ["fr_fr", "warm-cache"], ["zh_cn", "killed"]:
        new_run(tmp_path / "runs" / locale, *faults, locales=(locale,))
    checked, ran = (crossfoot(command, "runs", "--format", "json") for command in ("check", "run"))
    assert (ran.returncode, reports(ran)) == (1, reports(checked))
    assert len(reports(ran)) == len(api.flow_runs("check-run")) == 3
    assert sorted(webhook.headings()) == [("errors", "ERROR"), ("warnings", "WARNING")]
    assert SECRET not in ran.stderr
    assert "zh_cn" in (tmp_path / ".crossfoot/reports/index.html").read_text()


def test_run_fails_on_an_undelivered_alert_and_the_next_run_sends_it(crossfoot, tmp_path, webhook):
    webhook.down.add("warnings")
    assert crossfoot("run", new_run(tmp_path / "monday", "warm-cache")).returncode == 3
    webhook.down.clear()
    assert crossfoot("run", new_run(tmp_path / "tuesday")).returncode == 0
    assert webhook.headings("monday") == [("warnings", "WARNING")]


def test_run_still_checks_and_alerts_when_the_server_is_down(crossfoot, tmp_path, webhook):
    journal = new_run(tmp_path, "flipped-measurement")
    result = crossfoot("run", journal, PREFECT_API_URL=Api(free_port()).url)
    assert result.returncode == 3
    assert "does not answer" in result.stderr
    assert "Traceback" not in result.stderr
    assert "measurement-follows-votes" in result.stdout
    assert webhook.headings("measurement-follows-votes") == [("errors", "CHECKER FAILED")]


def test_submit_fails_loudly_while_the_server_is_down(crossfoot, tmp_path, api):
    journal = new_run(tmp_path / "run")
    down = crossfoot("submit", "run", PREFECT_API_URL=Api(free_port()).url)
    assert (down.returncode, down.stdout) == (3, "")
    assert down.stderr.startswith("crossfoot: Not queued. The Prefect server at 127.0.0.1")

    up = crossfoot("submit", "run")
    [flow_run] = api.checks(journal)
    assert up.returncode == 0
    assert flow_run["id"] in up.stdout
    assert "nothing is serving" in up.stderr


def test_serve_refuses_what_could_never_work(crossfoot):
    missing = crossfoot("serve", "--watch", "nowhere")
    assert (missing.returncode, "Cannot watch" in missing.stderr) == (2, True)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = crossfoot("serve", "--port", taken.getsockname()[1], PREFECT_API_URL="")
    assert (busy.returncode, "Try --port" in busy.stderr) == (2, True)


def test_serve_says_at_once_if_warnings_go_nowhere(tmp_path, webhook, api):
    env = {**os.environ, "PREFECT_API_URL": api.url, "CROSSFOOT_WARNING_URLS": ""}
    with Background("crossfoot", "serve", "--sweep-only", "--port", 0, env=env, cwd=tmp_path) as it:
        it.wait_for("Prefect UI")
        assert "CROSSFOOT_WARNING_URLS is not set" in it.output
