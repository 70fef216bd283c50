import os
import time
from unittest.mock import patch

import pytest
from prefect import get_client
from prefect.settings import temporary_settings

from crossfoot.service.local_server import LocalServer
from crossfoot.settings import load_settings
from crossfoot.storage.store import Store
from support.operations import PASSWORD, Api, copy_prefect_home, environment, send_what_is_buffered
from support.receivers import Webhook


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    """One real Prefect server, with the deployments and with nothing that runs them."""
    keeps_events = {"PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED": "true"}
    folder = tmp_path_factory.mktemp("server")
    copy_prefect_home(tmp_path_factory, folder)
    env = environment(folder, **keeps_events)
    with patch.dict(os.environ, env, clear=True):
        server = LocalServer("api")
    server.open(PASSWORD)
    server.wait()
    yield Api(int(server.address.rpartition(":")[2]))
    server.stop()


@pytest.fixture
def client(api):
    from crossfoot.deployments import check_deployments

    updates = {"api.url": api.url, "api.auth_string": PASSWORD, "ui_url": api.ui}
    with temporary_settings(updates), get_client(sync_client=True) as client:
        if not client.read_deployments():
            for deployment in check_deployments():
                deployment.apply()
        yield client
        send_what_is_buffered()
        for flow_run in client.read_flow_runs():
            client.delete_flow_run(flow_run.id)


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
