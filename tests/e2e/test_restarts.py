"""`crossfoot serve`, or a check, dies in mid-check."""

import os
import signal
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from support.operations import DEADLINE, Api, Background, new_run, run_id, run_module, until
from support.receivers import free_port

pytestmark = pytest.mark.e2e

# Holds a flow run in mid-check, and gives its process id.
GATE = """
import os, pathlib, time
from crossfoot.checks import Evidence, check

@check
def gate(queued):
    "Waits."
    if pathlib.Path("hold").exists():
        pathlib.Path("held").write_text(str(os.getpid()))
        time.sleep(600)
    return Evidence(1, [])
"""


@pytest.fixture
def site(tmp_path, new_environment, webhook):
    """`serve` is running, and in the middle of checking a submitted run."""
    api, env = Api(free_port()), new_environment(tmp_path, **webhook.environment)
    (tmp_path / "gate.py").write_text(GATE)
    (tmp_path / "crossfoot.toml").write_text('plugins = ["gate.py"]\n[sweep]\ninterval_seconds = 1')
    (tmp_path / "hold").touch()
    journal = new_run(tmp_path / "run", "flipped-measurement")

    with ExitStack() as started:

        def start():
            serve = Background("crossfoot", "serve", "--port", api.port, env=env, cwd=tmp_path)
            started.enter_context(serve).wait_for("Prefect UI")
            return serve

        serve = start()
        submitting = env | {"PREFECT_API_URL": api.url}
        run_module("crossfoot", "submit", journal, env=submitting, cwd=tmp_path).check_returncode()
        check = int(until(lambda: (tmp_path / "held").exists() and (tmp_path / "held").read_text()))
        (tmp_path / "hold").unlink()
        yield SimpleNamespace(api=api, journal=journal, serve=serve, start=start, check=check)


def heard_in_the_end(site, webhook):
    site.api.await_checks(site.journal, "ErrorsFound")
    return [heading for _, heading in webhook.headings(run_id(site.journal))]


def test_a_check_that_is_killed_alerts_and_runs_again(site, webhook):
    os.kill(site.check, signal.SIGKILL)
    assert heard_in_the_end(site, webhook) == ["CHECKER FAILED", "ERROR"]


def test_serve_is_killed_and_started_again(site, webhook):
    site.serve.process.kill()
    os.kill(site.check, signal.SIGKILL)
    until(lambda: not site.api.is_up())  # its server does not stay behind on the port
    site.start()
    assert heard_in_the_end(site, webhook) == ["CHECKER FAILED", "ERROR"]


@pytest.mark.parametrize("how", ["kill", "ctrl-c"])
def test_a_clean_stop_loses_no_check_and_wakes_nobody(site, webhook, how):
    if how == "kill":
        site.serve.process.terminate()
    else:
        site.serve.signal_group(signal.SIGINT)
    assert site.serve.process.wait(DEADLINE) == 0
    assert not site.api.is_up()
    # Ctrl-C also reaches the check's own process, where Prefect may print the KeyboardInterrupt.
    assert how == "ctrl-c" or "Traceback" not in site.serve.output
    site.start()
    assert heard_in_the_end(site, webhook) == ["ERROR"]
