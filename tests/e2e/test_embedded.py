"""`crossfoot run` and the flow, on a machine with no Prefect server and no settings."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from support.operations import PASSWORDS, environment, new_run, run_module
from support.receivers import free_port

pytestmark = pytest.mark.e2e


CALLER = """
import httpx
from prefect.settings import get_current_settings
from crossfoot.flows import check_run

@check_run.on_running
def knock(*_, **__):
    print(httpx.post(f"{get_current_settings().api.url}/flows/filter").status_code)

print(check_run("run").verdict)
"""


def test_the_command_and_a_python_caller_each_start_a_server_for_the_first_time(tmp_path):
    new_run(tmp_path / "run")
    (tmp_path / "caller.py").write_text(CALLER)
    commands = [
        ["caller"],
        ["crossfoot", "run", new_run(tmp_path / "k", "killed"), "--format=json"],
    ]
    env = environment(
        tmp_path,
        **dict.fromkeys(PASSWORDS, ""),
        http_proxy=f"http://127.0.0.1:{free_port()}",
        no_proxy="a",
    )
    with ThreadPoolExecutor() as pool:
        healthy, killed = pool.map(lambda each: run_module(*each, env=env, cwd=tmp_path), commands)

    assert (healthy.returncode, healthy.stdout.split(), killed.returncode) == (
        0,
        ["401", "pass"],
        1,
    )
    assert json.loads(killed.stdout)["runs"][0]["verdict"] == "error"
    assert "CROSSFOOT_ERROR_URLS is not set" in killed.stderr
    assert "Do not publish" in killed.stderr
    for unwanted in "Traceback", "Warning:", "http://":
        assert unwanted not in healthy.stderr + killed.stderr
    assert (tmp_path / "prefect/crossfoot-password").stat().st_mode & 0o777 == 0o600
    with closing(sqlite3.connect(tmp_path / "prefect/prefect.db")) as database:
        query = "SELECT state_name FROM task_run WHERE name = 'publish'"
        assert database.execute(query).fetchall() == [("Completed",)] * 2
