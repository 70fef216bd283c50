"""`crossfoot serve`, or a check, dies in mid-check."""

import os
import signal
import sqlite3
from contextlib import ExitStack, closing

import psutil
import pytest

from support.operations import DEADLINE, Api, Background, new_run, run_id, run_module, until
from support.receivers import Webhook, free_port

pytestmark = pytest.mark.e2e

SETTINGS = 'plugins = ["gate.py"]'
# Holds a flow run in mid-check, and gives its process id.
GATE = """
import os, pathlib, time
from crossfoot.checks import Evidence, check

@check
def gate(queued):
    "Waits."
    if pathlib.Path("hold").exists():
        pathlib.Path("hold").unlink()
        pathlib.Path("held").write_text(str(os.getpid()))
        time.sleep(600)
    return Evidence(1, [])
"""


class Site:
    """Each test leaves `serve` running for the next, since starting it is most of the cost."""

    def __init__(self, root, env, webhook, started):
        self.root, self.env, self.webhook, self.started = root, env, webhook, started
        self.api = Api(free_port())
        self.start()

    def start(self):
        arguments = ("brisk_serve", "--port", self.api.port)
        self.serve = self.started.enter_context(Background(*arguments, env=self.env, cwd=self.root))
        self.serve.wait_for("Prefect UI")

    def hold_a_check(self, name):
        """Returns the id of its process."""
        held = self.root / "held"
        held.write_text("")
        (self.root / "hold").touch()
        self.journal = new_run(self.root / name, "flipped-measurement", suts=(name,))
        self.flow_run = self.api.queue(self.journal)
        return int(until(held.read_text))

    def assert_clean_stop(self):
        """The server is gone, and has the check queued for the next start."""
        assert self.serve.process.wait(DEADLINE) == 0
        assert not self.api.is_up()
        assert "Traceback" not in self.serve.output
        assert self.webhook.about(run_id(self.journal)) == []
        with closing(sqlite3.connect(self.root / "prefect/prefect.db")) as database:
            query = "SELECT state_name FROM flow_run WHERE id = ?"
            assert database.execute(query, [self.flow_run["id"]]).fetchall() == [("Requeued",)]

    def heard_in_the_end(self):
        self.api.await_checks(self.journal, "ErrorsFound")
        return [heading for _, heading in self.webhook.headings(run_id(self.journal))]


@pytest.fixture(scope="module")
def site(tmp_path_factory, new_environment):
    root = tmp_path_factory.mktemp("restarts")
    (root / "gate.py").write_text(GATE)
    (root / "crossfoot.toml").write_text(SETTINGS)
    with Webhook() as webhook, ExitStack() as started:
        yield Site(root, new_environment(root, **webhook.environment), webhook, started)


def test_a_second_serve_on_the_store_is_refused(site):
    second = run_module("crossfoot", "serve", "--port", 0, env=site.env, cwd=site.root)
    assert (second.returncode, "Another `crossfoot serve`" in second.stderr) == (2, True)


def test_a_check_that_is_killed_alerts_and_runs_again(site):
    os.kill(site.hold_a_check("killed"), signal.SIGKILL)
    assert site.heard_in_the_end() == ["CHECKER FAILED", "ERROR"]


def test_a_check_that_is_cancelled_ends_and_wakes_nobody(site):
    check = site.hold_a_check("cancelled")
    path = f"flow_runs/{site.flow_run['id']}/set_state"
    site.api.call("POST", path, state={"type": "CANCELLING"})
    site.api.await_checks(site.journal, "Cancelled")
    until(lambda: not psutil.pid_exists(check))
    assert site.webhook.about(run_id(site.journal)) == []


def test_serve_says_so_if_its_server_dies_and_repeats_the_check_at_its_next_start(site):
    check = site.hold_a_check("outlived")
    [server] = [
        each for each in psutil.Process(site.serve.process.pid).children() if each.pid != check
    ]
    server.kill()
    os.kill(check, signal.SIGKILL)
    assert site.serve.process.wait(DEADLINE) == 3
    assert site.webhook.headings("server has died") == [("errors", "CHECKER FAILED")]
    site.start()
    assert site.heard_in_the_end() == ["CHECKER FAILED", "ERROR"]


def test_sigterm_loses_no_check_and_wakes_nobody(site):
    site.hold_a_check("sigterm")
    site.serve.process.terminate()
    site.assert_clean_stop()
    site.start()
    assert site.heard_in_the_end() == ["ERROR"]


def test_ctrl_c_does_the_same(site):
    site.hold_a_check("ctrl-c")
    site.serve.signal_group(signal.SIGINT)
    site.assert_clean_stop()
