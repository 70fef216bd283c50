import os
import signal
import time
from pathlib import Path
from unittest.mock import patch

import certifi
import pytest
from prefect import get_client
from prefect.context import get_settings_context
from prefect.settings import temporary_settings

from crossfoot.deployments import check_deployments
from crossfoot.service.local_server import LocalServer
from crossfoot.settings import load_settings
from crossfoot.storage.store import Store
from support.operations import PASSWORD, Api, copy_prefect_home, environment, send_what_is_buffered
from support.receivers import Webhook

LAST_LINE = "-----END CERTIFICATE-----\n"


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    keeps_events = {"PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED": "true"}
    folder = tmp_path_factory.mktemp("server")
    copy_prefect_home(tmp_path_factory, folder)
    env = environment(folder, **keeps_events)
    with patch.dict(os.environ, env, clear=True):
        server = LocalServer("api")
    server.open(PASSWORD)
    server.wait()
    yield server
    server.process.send_signal(signal.SIGCONT)
    server.stop()


@pytest.fixture(scope="module")
def api(server):
    """One real Prefect server, with the deployments and with nothing that runs them.

    It is suspended between the files that use it, since even an idle one takes some CPU.
    """
    server.process.send_signal(signal.SIGCONT)
    yield Api(int(server.address.rpartition(":")[2]))
    server.process.send_signal(signal.SIGSTOP)


@pytest.fixture(scope="session")
def prefect_settings(server, tmp_path_factory):
    """Settings that lead to the server. Making them takes a tenth of a second."""
    # Each client loads the authorities that it trusts, which is slow if there are a hundred.
    authorities = tmp_path_factory.mktemp("tls") / "one.pem"
    authorities.write_text("".join(Path(certifi.where()).read_text().partition(LAST_LINE)[:2]))
    updates = {
        "api.url": f"{server.address}/api",
        "api.auth_string": PASSWORD,
        "ui_url": server.address,
    }
    with temporary_settings(updates | {"api.ssl_cert_file": str(authorities)}):
        return get_settings_context()


@pytest.fixture
def client(api, prefect_settings, request, monkeypatch):
    if "events" not in request.fixturenames:
        monkeypatch.setattr("prefect.events.utilities.should_emit_events", lambda: False)
    with prefect_settings, get_client(sync_client=True) as client:
        if not client.read_deployments(limit=1):
            for deployment in check_deployments():
                deployment.apply()
        yield client
        send_what_is_buffered()
        for flow_run in client.read_flow_runs():
            client.delete_flow_run(flow_run.id)


@pytest.fixture
def events():
    """Has Prefect send its events, from which the server learns of tasks. They double the cost."""


@pytest.fixture
def webhook(tmp_path, monkeypatch):
    """Also makes `tmp_path` the working directory, so the store and the settings are there."""
    monkeypatch.chdir(tmp_path)
    with (
        Webhook() as receiver,
        patch.dict(os.environ, environment(tmp_path, **receiver.environment), clear=True),
    ):
        yield receiver


@pytest.fixture
def settings(webhook):
    return load_settings()


@pytest.fixture
def store(settings):
    return Store(settings.reports)


class Clock:
    def __init__(self):
        self.now = time.time()

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()
