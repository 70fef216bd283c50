"""Runs Crossfoot and Prefect as an operator would: as processes, here on loopback ports."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count

import httpx
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker

from crossfoot import pipeline, recording
from crossfoot.alerts.notifier import Notifier
from crossfoot.reports.context import Links
from crossfoot.schemas.discovery import scan_run
from crossfoot.service.locks import lock
from crossfoot.simulator import Shape, simulate
from crossfoot.storage.store import Store

DEADLINE = 240  # seconds; only a failing test waits this long
PASSWORD = "tester:pa55-w0rd"
PASSWORDS = ("PREFECT_SERVER_API_AUTH_STRING", "PREFECT_API_AUTH_STRING")
_nights = count()


def environment(folder, **variables):
    """None of the developer's own servers, stores or alert URLs."""
    foreign = ("PREFECT_", "CROSSFOOT_", "AWS_", "FSSPEC_")
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith(foreign)},
        "PREFECT_HOME": str(folder / "prefect"),
        "XDG_CACHE_HOME": str(folder / "cache"),
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "DO_NOT_TRACK": "1",
        **dict.fromkeys(PASSWORDS, PASSWORD),
        **variables,
    }


def copy_prefect_home(tmp_path_factory, folder):
    """Gives a folder a Prefect home whose tables exist. They are made once for all the workers."""
    base = tmp_path_factory.getbasetemp()
    first = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "first-prefect-home"
    with lock(first / "lock", wait=True):
        if not (first / "made").exists():
            upgrade = ("prefect", "server", "database", "upgrade", "--yes")
            run_module(*upgrade, env=environment(first), cwd=first).check_returncode()
            (first / "made").touch()
    shutil.copytree(first / "prefect", folder / "prefect")


def new_run(directory, *faults, **shape):
    """Returns the journal of a small run with a run id of its own."""
    start = datetime(2026, 9, 1, 2, tzinfo=UTC) + timedelta(hours=next(_nights))
    return simulate(directory, Shape(start=start, **{"hazards": 2} | shape), faults)


def check(journal, settings):
    """Checks a run as its flow run would, without Prefect. Returns the verdict."""
    journal, store = str(journal), Store(settings.reports)
    scan = scan_run(journal)
    run = pipeline.read(journal, recording.inputs_for(store, settings, scan), scan)
    report = pipeline.evaluate(run)
    entry = recording.store_report(store, run, report)
    recording.queue_alerts(store, settings, entry, Links(), summed_up=store.backlogs.holds(journal))
    Notifier(settings, store.files).deliver(journal)
    return report.verdict


def edit_score(record):
    content = json.loads(record.read_text())
    content["scores"][0]["hazard_scores"][0]["num_scored_items"] += 1
    record.write_text(json.dumps(content))


def run_id(journal):
    return journal.name.removeprefix("journal-").partition(".")[0]


def until(condition, seconds=DEADLINE, pause=0.25):
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(pause)
    return value


def send_what_is_buffered():
    """Sends this process's logs and events now. Prefect would otherwise do it at exit."""
    APILogWorker.drain_all(timeout=DEADLINE)
    EventsWorker.drain_all(timeout=DEADLINE)


def run_module(*arguments, env, cwd):
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.run(
        command, env=env, cwd=cwd, capture_output=True, text=True, timeout=DEADLINE, check=False
    )


class Background:
    """`python -m …` in a process group of its own, which ends with the `with` block.

    Its output stays in a .log file in `cwd`.
    """

    def __init__(self, *arguments, env, cwd):
        self._log = cwd / f"{arguments[0]}-{time.monotonic_ns()}.log"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", *map(str, arguments)],
                env=env,
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def output(self):
        return self._log.read_text()

    def wait_for(self, text):
        until(lambda: text in self.output or self.process.poll() is not None)
        assert text in self.output

    def signal_group(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)
        return self.process.wait(DEADLINE)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.signal_group(signal.SIGKILL)


class Api:
    """A Prefect server, seen through its REST interface."""

    def __init__(self, port, password=PASSWORD):
        self.port = port
        self.http = httpx.Client(auth=tuple(password.split(":")), timeout=60, trust_env=False)
        self.ui = f"http://127.0.0.1:{port}"
        self.url = f"{self.ui}/api"

    def call(self, method, path, **body):
        response = self.http.request(method, f"{self.url}/{path}", json=body or None)
        return response.raise_for_status().content and response.json()

    def is_up(self):
        with suppress(httpx.TransportError):
            return self.call("GET", "health")

    def flow_runs(self, flow, **parameters):
        found = self.call("POST", "flow_runs/filter", flows={"name": {"any_": [flow]}})
        return [each for each in found if parameters.items() <= each["parameters"].items()]

    def checks(self, journal):
        return self.flow_runs("check-run", run=str(journal))

    def await_checks(self, journal, *state_names):
        """Waits until the journal's flow runs are in just these states."""
        until(lambda: sorted(each["state_name"] for each in self.checks(journal)) == [*state_names])
        return self.checks(journal)

    def of_flow_run(self, kind, flow_run_id):
        return self.call("POST", f"{kind}/filter", flow_runs={"id": {"any_": [str(flow_run_id)]}})

    def logs(self, flow_run_id):
        found = self.call("POST", "logs/filter", logs={"flow_run_id": {"any_": [str(flow_run_id)]}})
        return [each["message"] for each in found]

    def deployment(self, name):
        return self.call("GET", f"deployments/name/{name}")

    def start(self, deployment, key=None, **parameters):
        path = f"deployments/{self.deployment(deployment)['id']}/create_flow_run"
        return self.call("POST", path, parameters=parameters, idempotency_key=key)

    def queue(self, journal):
        """A check that nobody is looking at, as if Crossfoot had queued it."""
        return self.start("check-run/check-run", f"crossfoot:{journal}", run=str(journal))
