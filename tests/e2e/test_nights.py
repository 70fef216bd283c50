"""Three nights of a job over three models, under `serve` as the systemd unit starts it."""

import configparser
import itertools
import json
import shlex
import shutil
import signal
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import pytest

from support.operations import Api, Background, new_run, run_module, until
from support.receivers import free_port

pytestmark = pytest.mark.e2e

UNIT = files("crossfoot.deployments").joinpath("crossfoot.service").read_text()
# The benchmark is played by a copy of what the test has made ready for that model.
SETTINGS = """
[jobs.nightly]
command = ["sh", "-c", 'cp -R "next/$0/." "$1"; exit $(cat "$1/code")', "{sut}", "{run_directory}"]
suts = ["resumed", "twice", "healthy"]
run_directory = "nightly"
"""


def test_systemd_takes_the_unit(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not installed")
    unit = tmp_path / "crossfoot.service"
    unit.write_text(UNIT.replace("/srv/crossfoot/.venv", sys.prefix))
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (done.returncode, "crossfoot.service" in done.stderr) == (0, False), done.stderr


def test_three_nights(tmp_path, new_environment, webhook):
    (tmp_path / "crossfoot.toml").write_text(SETTINGS)
    env, api = new_environment(tmp_path, **webhook.environment), Api(free_port())
    seeds, unit = itertools.count(), configparser.ConfigParser()
    unit.read_string(UNIT)
    program, *arguments = shlex.split(unit["Service"]["ExecStart"])

    def job(count, faults, **parameters):
        """Runs the job, and returns the `count` messages that come of it."""
        shutil.rmtree(tmp_path / "next", ignore_errors=True)
        for sut in "resumed", "twice", "healthy":
            folder, own = tmp_path / "next" / sut, faults.get(sut, [])
            new_run(folder, *own, suts=(sut,), seed=next(seeds))
            (folder / "code").write_text(str(len(own)))
        before = len(webhook.received)
        api.start("run-job/nightly", **parameters)
        until(lambda: len(webhook.received) >= before + count)
        return webhook.received[before:]

    def gist(messages):
        """Two checks run at once, so only a digest has a certain place: the last."""
        titles = [(each["channel"], each["title"].removeprefix("Crossfoot ")) for each in messages]
        assert all("DIGEST" not in title for _, title in titles[:-1])
        return sorted((to, t if "DIGEST" in t else ":".join(t.split(":")[:2])) for to, t in titles)

    def digest(ready, blocked):
        return "warnings", f"DIGEST: job nightly: {ready} ready, 0 to review, {blocked} blocked"

    command = Path(program).name, *arguments, "--port", api.port
    with Background(*command, env=env, cwd=tmp_path) as serve:
        serve.wait_for("Prefect UI")

        first = job(3, {"resumed": ["sut-outage"], "twice": ["killed"]})
        errors = [("errors", "ERROR: resumed"), ("errors", "ERROR: twice")]
        assert gist(first) == [*errors, digest(1, 2)]
        assert "Blocked: resumed, twice\nReady: healthy" in first[-1]["message"]
        [log] = (tmp_path / ".crossfoot/logs").glob("nightly-resumed-*.log")
        [lost] = webhook.about("ERROR: resumed")
        for part in "Job nightly: the command exited with code 1", str(log), "`resume`":
            assert part in lost["message"]

        morning = job(1, {}, suts=["resumed"], resume=True)
        assert gist(morning) == [("errors", "RECOVERED: resumed passes")]
        [folder] = (tmp_path / "nightly/resumed").iterdir()
        assert len(list(folder.glob("journals/*"))) == 2

        second = job(2, {"twice": ["aborted"]})
        assert gist(second) == [("errors", "ERROR: twice"), digest(2, 1)]
        assert "the second time in a row" in second[0]["message"]

        third = job(2, {})
        assert gist(third) == [("errors", "RECOVERED: twice passes"), digest(3, 0)]

        assert len(api.flow_runs("check-run")) == 10
        serve.process.send_signal(signal.SIGTERM)  # to the main process alone, as KillMode=mixed
        assert serve.process.wait(unit["Service"].getint("TimeoutStopSec")) == 0
    assert len(webhook.received) == 8
    assert "Traceback" not in serve.output
    status = run_module("crossfoot", "status", "--format", "json", env=env, cwd=tmp_path)
    attempts = {row["sut"]: row["attempts"] for row in json.loads(status.stdout)["rows"]}
    assert (status.returncode, attempts) == (0, {"resumed": 4, "twice": 3, "healthy": 3})
