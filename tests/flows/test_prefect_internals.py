"""What Crossfoot needs of Prefect's insides. Run these before widening its range of versions."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import httpx
import pytest
from prefect.client.orchestration import PrefectClient
from websockets import InvalidStatus
from websockets.sync.client import connect

from crossfoot.service.prefect_internals import next_due
from crossfoot.service.serving import DeploymentRunner


def test_the_server_application_answers_and_asks_for_the_password(api):
    assert httpx.post(f"{api.url}/flow_runs/filter", trust_env=False).status_code == 401
    assert api.call("POST", "flow_runs/filter") == []


def test_its_websockets_ask_for_the_password_too(api):
    with pytest.raises(InvalidStatus):
        connect(f"ws://127.0.0.1:{api.port}/api/events/in", proxy=None)


def test_the_form_is_never_refused_while_others_write(client, api):
    deployment = api.deployment("check-run/check-run")["id"]

    def press(number):
        url = f"{api.url}/deployments/{deployment}/create_flow_run"
        return api.http.post(url, json={"parameters": {"run": f"/runs/{number}"}}).status_code

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(press, range(24))) == {201}


def test_a_runner_goes_on_whatever_the_server_answers(client, monkeypatch):
    stopping, polls = threading.Event(), []
    request = httpx.Request("POST", "http://127.0.0.1/")
    refusal = httpx.HTTPStatusError("", request=request, response=httpx.Response(403))

    async def fail(*_, **__):
        polls.append(None)
        if len(polls) == 6:
            stopping.set()
        raise refusal if len(polls) == 1 else httpx.ConnectError("refused")

    monkeypatch.setattr(PrefectClient, "get_scheduled_flow_runs_for_deployments", fail)
    monkeypatch.setattr("crossfoot.service.serving._POLL_SECONDS", 0.05)
    DeploymentRunner(client, limit=None).run_until(stopping)
    assert len(polls) >= 6


def test_a_schedule_falls_due_by_its_own_time_zone():
    due = next_due("0 2 * * *", "Europe/Berlin", datetime(2026, 7, 1, tzinfo=UTC))
    assert due == datetime(2026, 7, 2, tzinfo=UTC)
