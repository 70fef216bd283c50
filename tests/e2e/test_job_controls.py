"""One job over three models, taken through every way to stop it, under the unit's command."""

import configparser
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from importlib.resources import files
from pathlib import Path

import psutil
import pytest

from support.benchmark import Benchmark
from support.operations import PASSWORD, Api, Background, until
from support.receivers import free_port

pytestmark = pytest.mark.e2e

UNIT = files("crossfoot.deployments").joinpath("crossfoot.service").read_text()
CONFIRMATIONS = {"Pause": "Pause Flow Run", "Cancel": "Cancel Flow Run"}


def test_systemd_takes_the_unit(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not installed")
    unit = tmp_path / "crossfoot.service"
    unit.write_text(UNIT.replace("/srv/crossfoot/.venv", sys.prefix))
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (done.returncode, "crossfoot.service" in done.stderr) == (0, False), done.stderr


def test_pause_resume_cancel_time_out_sigterm_and_kill(tmp_path, new_environment, webhook, page):
    job, api = Benchmark(tmp_path, "abc"), Api(free_port())
    env, unit = new_environment(tmp_path, **webhook.environment), configparser.ConfigParser()
    unit.read_string(UNIT)
    page.add_init_script(f"localStorage.setItem('prefect-password', btoa({PASSWORD!r}))")
    program, *arguments = shlex.split(unit["Service"]["ExecStart"])

    def start_serve(*command):
        serve = stack.enter_context(Background(*command, "--port", api.port, env=env, cwd=tmp_path))
        serve.wait_for("Prefect UI")
        return serve

    def press(button):
        page.goto(f"{api.ui}/v2/runs/flow-run/{flow_run}")
        page.get_by_role("button", name="Open menu").first.click()
        page.get_by_role("menuitem", name=button, exact=True).click()
        dialog = page.get_by_role("dialog").or_(page.get_by_role("alertdialog"))
        with page.expect_response(lambda answer: answer.url.endswith(("/set_state", "/resume"))):
            dialog.get_by_role("button", name=CONFIRMATIONS.get(button, button), exact=True).click()
        page.goto("about:blank")  # an open page keeps the server busy

    def set_state(kind):
        api.call("POST", f"flow_runs/{flow_run}/set_state", state={"type": kind}, force=True)

    def await_state(name, words):
        def state():
            return api.call("GET", f"flow_runs/{flow_run}")["state"]

        until(lambda: (now := state())["name"] == name and words in (now["message"] or ""))

    def expect(*titles):
        """Waits for just these messages, by which time the command has left no process."""
        until(lambda: len(webhook.received) >= len(titles))
        assert [each["title"].removeprefix("Crossfoot ") for each in webhook.received] == [*titles]
        webhook.received.clear()
        until(lambda: not job.processes)

    b_is_blocked = "DIGEST: job nightly: 2 ready, 0 to review, 1 blocked"
    with ExitStack() as stack:
        serve = start_serve(Path(program).name, *arguments)

        # Pause lets model a end, and starts no other.
        job.plan("a", hold=True)
        flow_run = api.start("run-job/nightly")["id"]
        job.await_starts("a")
        press("Pause")
        await_state("Suspended", "It stops when the current model has ended")
        job.release("a")
        await_state("Suspended", "Resume goes on with the next model")

        # Resume goes on with b, and Cancel ends it halfway.
        job.plan("b", "killed", hold=True)
        press("Resume")
        job.await_starts("a b")
        press("Cancel")
        expect(
            "ERROR: b: A person cancelled the run.",
            "DIGEST: job nightly: 1 ready, 0 to review, 1 blocked, 1 not run",
        )
        await_state("Cancelled", "A person cancelled the job. 1 ready")

        # Retry leaves a alone. Model b runs out of time, and c passes.
        job.configure(timeout_seconds=3)
        job.plan("b", run=False, hold=True)
        job.plan("c")
        press("Retry")
        expect("ERROR: job nightly for b left no run", b_is_blocked)
        await_state("NoJournal", "2 ready")
        job.configure()

        # The job outlives a killed serve, and Cancel still reaches it through the next one.
        set_state("SCHEDULED")
        job.await_starts("a b b c b")
        serve.process.kill()
        until(lambda: not api.is_up())  # its server does not stay behind on the port
        serve = start_serve("brisk_serve")
        assert len(job.processes) == 2
        set_state("CANCELLING")
        expect("WARNING: a person cancelled job nightly for b", b_is_blocked)
        await_state("Cancelled", "A person cancelled the job. 2 ready")

        # The job's own process is killed. The command's keeper and its copy are below it.
        set_state("SCHEDULED")
        job.await_starts("a b b c b b")
        flow_process = psutil.Process(job.processes[-1]).parents()[2]
        assert flow_process in psutil.Process(serve.process.pid).children(recursive=True)
        flow_process.kill()
        expect("ERROR: job nightly for b did not finish", b_is_blocked)
        await_state("CutShort", "the job's process died")

        # SIGTERM goes to the main process alone, as with KillMode=mixed.
        set_state("SCHEDULED")
        job.await_starts("a b b c b b b")
        serve.process.send_signal(signal.SIGTERM)
        assert serve.process.wait(unit["Service"].getint("TimeoutStopSec")) == 0
        assert job.processes == []
        expect("ERROR: job nightly for b did not finish")  # the digest waits for the next serve

    assert job.starts == "a b b c b b b"
    assert [len(job.folders(sut)) for sut in "abc"] == [1, 1, 1]
