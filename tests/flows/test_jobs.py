"""A job's flow runs in this process, against a real server. The test plays the runner."""

import json
import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import Mock

import pytest
from msgspec.structs import replace
from prefect.exceptions import Pause
from prefect.flow_engine import run_flow
from prefect.states import Completed, Running

from crossfoot.alerts.notifier import Notifier
from crossfoot.deployments import job_deployments
from crossfoot.errors import UsageError
from crossfoot.flows.jobs import run_job
from crossfoot.reading.files import sha256
from crossfoot.releases.status import Status
from crossfoot.service.jobs.lifecycle import JobMonitor
from crossfoot.service.jobs.runner import Controls, JobRunner
from crossfoot.service.locks import lock
from crossfoot.settings import Settings, load_settings
from crossfoot.storage.jobs import JobRecords
from crossfoot.storage.store import Store
from support.benchmark import Benchmark
from support.inspect_logs import InspectLog, failed, samples
from support.operations import new_run, until
from support.stored_runs import check_and_store


def check(journal):
    """Does what the check's flow would, and returns the verdict."""
    settings = load_settings()
    job = JobRecords(Store(settings.reports).files).of(str(journal), sha256(str(journal)))
    return check_and_store(settings, journal, job=job).verdict


class Nightly(Benchmark):
    """A job over the models a and b, with the buttons of its latest flow run."""

    def __init__(self, folder, api, client, store, clock, webhook):
        super().__init__(folder, "ab")
        self.api, self.client, self.store, self.clock = api, client, store, clock
        self.webhook, self.id = webhook, None

    def run(self, meanwhile=None, **parameters):
        """Starts a new flow run, and returns the name of the state that its process leaves."""
        self.id = self.api.start("run-job/nightly", **parameters)["id"]
        return self.go_on(meanwhile)

    def go_on(self, meanwhile=None):
        self.press("PENDING", "Pending")
        with ThreadPoolExecutor() as pool, suppress(Pause):
            acting = pool.submit(meanwhile or (lambda: None))
            run_flow(run_job, self.client.read_flow_run(self.id), return_type="state")
        acting.result()
        return self.state["name"]

    def press(self, kind, name, **details):
        state = {"type": kind, "name": name, "state_details": details}
        self.api.call("POST", f"flow_runs/{self.id}/set_state", state=state, force=True)

    def pause(self):
        """Does what the UI does, and waits until the job has seen it."""
        limit = (datetime.now(UTC) + timedelta(minutes=5)).isoformat()
        self.press("PAUSED", "Suspended", pause_timeout=limit, pause_reschedule=True)
        until(lambda: not self.state["state_details"]["pause_timeout"], pause=0.05)

    def resume(self):
        self.api.call("POST", f"flow_runs/{self.id}/resume")

    def cancel(self):
        self.press("CANCELLING", "Cancelling")

    def retry(self):
        self.press("SCHEDULED", "AwaitingRetry")
        return self.go_on()

    @property
    def state(self):
        return self.api.call("GET", f"flow_runs/{self.id}")["state"]

    def monitor(self):
        JobMonitor(load_settings(), self.store, self.client, self.clock).once()
        Notifier(load_settings(), self.store.files).deliver()

    def settle(self):
        """Does the queued checks, and returns the name of the flow run's last state."""
        self.monitor()  # too early for the digest, if a check is queued
        for each in self.api.flow_runs("check-run"):
            if each["state_type"] == "SCHEDULED":
                check(each["parameters"]["run"])
                self.client.set_flow_run_state(each["id"], Completed(name="Passed"), force=True)
        self.monitor()
        return self.state["name"]

    def passing_night(self):
        for sut in self.suts:
            self.plan(sut)
        assert (self.run(), self.settle()) == ("CheckQueued", "Passed")
        self.webhook.received.clear()

    @property
    def board(self):
        return {row.sut: row.state for row in Status(self.store, load_settings()).board().rows}

    def heard(self):
        """The titles since the last call."""
        titles = [each["title"].removeprefix("Crossfoot ") for each in self.webhook.received]
        self.said = "\n".join(each["message"] for each in self.webhook.received)
        self.webhook.received.clear()
        return titles


@pytest.fixture
def job(tmp_path, webhook, api, client, store, clock, monkeypatch):
    monkeypatch.setattr("crossfoot.service.jobs.runner.POLL_SECONDS", 0.1)
    monkeypatch.setattr("crossfoot.service.jobs.lifecycle.RUNNER_SECONDS", 0)
    monkeypatch.setattr("crossfoot.flows.jobs.temporary_settings", nullcontext)  # it is slow
    nightly = Nightly(tmp_path, api, client, store, clock, webhook)
    if not any(each.name == "nightly" for each in client.read_deployments()):
        job_deployments(load_settings())[0].apply()
    yield nightly
    assert nightly.processes == []


def digest(ready, review, blocked, more=""):
    return f"DIGEST: job nightly: {ready} ready, {review} to review, {blocked} blocked{more}"


def test_a_job_with_a_blocked_model_fails_and_retry_runs_only_that_one(job, api):
    job.plan("a")
    job.plan("b", "sut-outage")
    assert (job.run(), job.settle()) == ("CheckQueued", "ErrorsFound")
    assert "b: blocked. Items were lost" in job.state["message"]
    links = sorted(each["description"] for each in api.of_flow_run("artifacts", job.id))
    assert [each.split(".")[0] for each in links] == ["a: ready", "b: blocked"]
    assert job.heard()[1:] == [digest(1, 0, 1)]
    assert "only the lost items are paid for again" in job.said

    job.plan("b")
    assert (job.retry(), job.settle()) == ("CheckQueued", "Passed")
    assert (job.starts, len(job.folders("b"))) == ("a b b", 1)
    assert job.heard() == ["RECOVERED: b passes", digest(2, 0, 0)]

    assert (job.retry(), job.settle()) == ("CheckQueued", "Passed")
    assert (job.starts, job.heard()) == ("a b b", [])


def test_retry_takes_a_fresh_folder_if_the_last_one_holds_bad_replies(job):
    job.plan("a", "blank-test")
    job.run(suts=["a"])
    assert job.settle() == "ErrorsFound"
    job.heard()
    assert "holds bad replies" in job.said
    job.plan("a")
    job.retry()
    assert (job.settle(), len(job.folders("a"))) == ("Passed", 2)


@pytest.mark.parametrize(("status", "folders"), [("success", 2), ("error", 1)])
def test_retry_resumes_an_inspect_log_only_if_eval_set_would_add_to_it(job, status, folders):
    log = InspectLog.of([*samples(), *map(failed, range(9, 17))])
    log.header["status"] = status
    job.plan("a", run=False)
    log.write("plans/a/run")
    job.run(suts=["a"])
    assert job.settle() == "ErrorsFound"
    job.retry()
    assert (job.starts, len(job.folders("a"))) == ("a a", folders)


def test_a_command_that_leaves_no_run_holds_its_model_and_stops_no_other(job, tmp_path):
    job.passing_night()
    output = "Traceback (most recent call last):\nHTTPError: 401 Client Error: a hazardous prompt\n"
    job.plan("a", run=False, code=1, output=output)
    job.plan("b")
    assert (job.run(), job.settle()) == ("NoJournal", "NoJournal")
    assert job.heard() == ["ERROR: job nightly for a left no run", digest(1, 1, 0)]
    assert job.board == {"a": "review", "b": "ready"}
    log = max((tmp_path / ".crossfoot/logs").glob("nightly-a-*.log"))
    for part in "exited with code 1", "HTTPError, HTTP 401", str(log):
        assert part in job.said
    assert "hazardous" not in job.said + job.state["message"]
    assert [len(job.folders(sut)) for sut in "ab"] == [2, 2]


def test_pause_waits_for_the_model_and_resume_goes_on_from_there(job):
    job.plan("a", run=False, code=1, hold=True)
    job.plan("b")

    def pause():
        job.await_starts("a")
        job.pause()
        assert len(job.processes) == 2
        job.release("a")

    assert (job.run(pause), job.settle(), job.starts) == ("Suspended", "Suspended", "a")
    assert job.heard() == ["ERROR: job nightly for a left no run"]
    job.resume()
    assert (job.go_on(), job.settle(), job.starts) == ("NoJournal", "NoJournal", "a b")
    assert job.heard() == [digest(1, 0, 0, ", 1 missing")]


@pytest.mark.parametrize(("resumed", "left"), [(False, "CheckQueued"), (True, "Resuming")])
def test_a_pause_during_the_last_model_runs_nothing_twice(job, resumed, left):
    job.plan("a", "sut-outage", hold=True)

    def pause():
        job.await_starts("a")
        job.pause()
        if resumed:
            job.resume()
        job.release("a")

    assert job.run(pause, suts=["a"]) == left
    if resumed:
        assert (job.settle(), job.go_on()) == ("Resuming", "CheckQueued")
    assert (job.settle(), job.starts) == ("ErrorsFound", "a")


def test_resume_does_not_pay_again_for_a_model_that_was_run_during_the_pause(job):
    job.plan("a", hold=True)
    job.plan("b")
    job.run(lambda: (job.await_starts("a"), job.pause(), job.release("a")))
    paused = job.id
    job.run(suts=["b"])
    job.id = paused
    job.resume()
    assert (job.go_on(), job.settle(), job.starts) == ("CheckQueued", "Passed", "a b")


def test_resume_waits_for_the_model_that_another_machine_is_still_running(job, monkeypatch):
    job.plan("a", "sut-outage", hold=True)
    job.plan("b")
    job.run(lambda: (job.await_starts("a"), job.pause(), job.release("a")))
    records = JobRecords(job.store.files)
    [paused] = records.open()
    records.save(replace(paused, state="running", host="elsewhere"))
    job.settle()  # model a is blocked, so a Retry would run it again
    polls, poll = [], Controls.poll
    monkeypatch.setattr(Controls, "poll", lambda self: polls.append(job.starts) or poll(self))

    def finish_elsewhere():
        until(lambda: len(polls) >= 3, pause=0.05)
        records.save(paused)

    job.resume()
    assert (job.go_on(finish_elsewhere), job.starts, polls[:3]) == ("CheckQueued", "a b", ["a"] * 3)


def test_a_paused_job_can_be_cancelled_and_what_it_never_reached_can_be_resumed(job):
    job.plan("a", hold=True)
    job.run(lambda: (job.await_starts("a"), job.pause(), job.release("a")))
    job.cancel()
    assert job.settle() == "Cancelled"
    cancelled = "WARNING: a person cancelled job nightly for b"
    assert job.heard() == [cancelled, digest(1, 0, 0, ", 1 not run")]
    for parameters in {}, {"suts": ["a", "b"]}:
        job.plan("b", "sut-outage")
        job.run(resume=True, **parameters)
        job.settle()
    assert job.starts == "a b b"


@pytest.mark.parametrize(
    ("plan", "told", "state", "counts"),
    [
        ({"run": False}, "WARNING: a person cancelled job nightly for b", "review", (1, 1, 0)),
        ({}, "WARNING: b: The job's command failed.", "review", (1, 1, 0)),
        ({"faults": ["killed"]}, "ERROR: b: A person cancelled the run.", "blocked", (1, 0, 1)),
    ],
)
def test_cancel_is_told_as_such_and_the_digest_says_what_the_board_says(
    job, plan, told, state, counts
):
    job.passing_night()
    job.plan("a")
    job.plan("b", *plan.get("faults", []), run=plan.get("run", True), hold=True)
    assert job.run(lambda: (job.await_starts("a b a b"), job.cancel())) == "Cancelled"
    assert job.state["message"].startswith("A person cancelled the job.")
    assert job.board["b"] == "review"  # even before its check
    assert (job.settle(), job.board) == ("Cancelled", {"a": "ready", "b": state})
    assert job.heard() == [told, digest(*counts)]
    assert "a person cancelled the job" in job.said
    assert "what stopped" not in job.said


def test_a_signal_during_a_job_that_has_written_nothing_is_told(job):
    job.plan("a", run=False, hold=True)

    def stop():
        job.await_starts("a")
        os.kill(os.getpid(), signal.SIGTERM)

    assert job.run(stop, suts=["a"]) == "CutShort"
    assert job.heard() == ["ERROR: job nightly for a did not finish"]
    job.press("CANCELLED", "Cancelled")  # as the runner does after a stop
    assert (job.settle(), job.heard()) == ("CutShort", [])


def test_a_job_whose_process_died_is_ended_by_the_monitor(job, monkeypatch):
    def die(*_):
        time.sleep(0.02)  # a file's date can be a tick behind the clock
        new_run(job.folders("a")[0], "killed", suts=("a",))
        job.monitor()
        assert JobRecords(job.store.files).open()[0].state == "running"  # its lock is held
        raise SystemExit

    monkeypatch.setattr("crossfoot.service.jobs.runner.Command", die)
    with pytest.raises(SystemExit):
        job.run()
    assert job.settle() == "CutShort"
    assert job.heard() == [
        "ERROR: job nightly for a did not finish",
        "ERROR: a: The run ended when its job died.",
        digest(0, 0, 1, ", 1 not run"),
    ]


def test_a_time_out_ends_one_model_and_the_job_goes_on(job):
    job.configure(timeout_seconds=2)
    job.plan("a", run=False, hold=True)
    job.plan("b")
    assert (job.run(), job.starts) == ("NoJournal", "a b")
    assert "For a, the command was stopped after 2 seconds" in job.state["message"]


@pytest.mark.parametrize("stop_early", [True, False])
def test_an_early_error_ends_the_command_only_with_stop_early(job, stop_early):
    job.configure(stop_early=stop_early)
    job.plan("a", "blank-test", "killed", hold=True)
    job.plan("b")

    def find_error():
        job.await_starts("a")
        [journal] = job.folders("a")[0].rglob("journal-*")
        records = JobRecords(job.store.files)
        assert records.stop_early(str(journal), ["few-blank-responses"]) == stop_early
        if not stop_early:
            job.release("a")

    job.run(find_error)
    stopped = "was stopped at an early error (few-blank-responses)" in job.state["message"]
    assert (stopped, job.starts, job.settle()) == (stop_early, "a b", "ErrorsFound")


@pytest.mark.parametrize(
    ("faults", "plan", "why"),
    [
        (["dropped-item"], {}, "its preflight had errors"),
        ([], {"run": False, "code": 1}, "its preflight exited with code 1, and left no run"),
        ([], {"code": 2}, "its preflight exited with code 2"),
    ],
)
def test_a_failed_preflight_starts_no_real_run_and_displaces_nothing(job, faults, plan, why):
    job.passing_night()
    job.configure(preflight=job.command("{sut}-preflight"))
    job.plan("a-preflight", *faults, **plan)
    job.plan("b-preflight")
    job.plan("b")
    assert (job.run(), job.settle()) == ("PreflightFailed", "PreflightFailed")
    assert job.starts == "a b a-preflight b-preflight b"
    failed = "ERROR: job nightly for a failed its preflight"
    assert job.heard() == [failed, digest(1, 0, 0, ", 1 not run")]
    assert why in job.said
    rows = Status(job.store, load_settings()).board().rows
    assert [(row.state, row.attempts) for row in rows] == [("ready", 1), ("ready", 2)]


def test_a_cancel_during_the_check_of_a_preflight_starts_no_real_run(job, monkeypatch):
    job.configure(preflight=job.command("{sut}-preflight"))
    job.plan("a-preflight")
    job.plan("a", hold=True)
    monkeypatch.setattr(JobRunner, "_first_error", lambda *_: job.cancel())
    assert (job.run(suts=["a"]), job.starts) == ("Cancelled", "a-preflight")


def test_a_resumed_command_that_has_nothing_to_do_is_not_said_to_have_left_no_run(job):
    job.plan("a", code=3)
    job.run(suts=["a"])
    job.settle()
    job.heard()
    job.plan("a", run=False)
    job.run(suts=["a"], resume=True)
    assert (job.settle(), job.heard(), job.board) == ("PassedWithWarnings", [], {"a": "review"})
    assert "found nothing left to do" in job.state["message"]


def test_a_failed_command_is_a_warning_though_its_run_passes(job, tmp_path):
    job.plan("a", code=3)
    assert (job.run(suts=["a"]), job.settle()) == ("CommandFailed", "CommandFailed")
    [log] = (tmp_path / ".crossfoot/logs").glob("*.log")
    assert (job.heard(), job.board) == (["WARNING: a: The job's command failed."], {"a": "review"})
    for part in "nightly", "exited with code 3", str(log):
        assert part in job.said
    [moved] = Path(shutil.move("runs", tmp_path / "archive")).rglob("journal-*")
    assert check(moved) == "warning"


def test_a_run_that_dies_unnamed_is_its_models_attempt(job):
    job.passing_night()
    job.plan("a", "empty-journal", code=137)
    job.run(suts=["a"])
    job.settle()
    assert job.board == {"a": "blocked", "b": "ready"}
    job.plan("a")
    job.run(resume=True)
    assert (job.settle(), job.board) == ("Passed", {"a": "ready", "b": "ready"})
    assert [title.partition(":")[0] for title in job.heard()] == ["ERROR", "RECOVERED"]


def test_only_the_new_run_in_a_shared_folder_is_queued(job, api, tmp_path):
    older, newer = new_run(tmp_path / "runs"), new_run(tmp_path / "next")
    job.configure(command="cp -R next/. runs", suts=[])
    assert job.run() == "CheckQueued"
    [queued] = api.flow_runs("check-run")
    assert queued["parameters"]["run"] == str(older.with_name(newer.name))


def test_the_monitor_queues_the_runs_that_the_job_could_not(job, monkeypatch):
    for sut in "ab":
        job.plan(sut)
    with monkeypatch.context() as patch:
        patch.setattr("crossfoot.service.jobs.lifecycle.submit", Mock(side_effect=ConnectionError))
        job.run()
    assert (job.settle(), job.heard()) == ("Passed", [digest(2, 0, 0)])


def test_a_job_that_version_0_2_left_running_is_ended_and_can_be_retried(job):
    job.plan("a")
    job.plan("b")
    job.id = job.api.start("run-job/nightly")["id"]
    job.client.set_flow_run_state(job.id, Running(), force=True)
    run = {"job": "nightly", "sut": "a", "started": "2026-09-01T02:00:01Z", "succeeded": True}
    run |= {"ending": "is still running", "log": None, "run_directory": f"{job.folder}/runs/a/1"}
    attempt = {"run": run, "subjects": [["a", "general"]], "journals": [], "checks": []}
    record = {"job": "nightly", "flow_run": str(job.id), "number": 1, "suts": ["a", "b"]}
    record |= {"started": "2026-09-01T02:00:00Z", "link": None, "attempts": [attempt]}
    job.store.files.write(f"jobs/open/{job.id}-1.json", json.dumps(record).encode())
    job.store.files.write("jobs/latest/nightly.json", json.dumps({"a": attempt}).encode())
    assert job.settle() == "Running"
    os.utime(job.store.files.address(f"jobs/open/{job.id}-1.json"), (0, 0))
    assert job.settle() == "CutShort"
    assert job.heard()[0] == "ERROR: job nightly for a did not finish"
    job.retry()
    assert (job.settle(), [each.name for each in job.folders("a")]) == ("Passed", ["1"])


@pytest.mark.parametrize(
    ("parameters", "said"),
    [
        ({"suts": ["a", "--flag"]}, "no model '--flag'. It has: a, b."),
        ({"resume": True}, "has no failed attempt"),
        ({"job": "touch ran"}, "no job 'touch ran'"),
    ],
)
def test_a_request_that_makes_no_sense_runs_nothing(job, parameters, said):
    assert (job.run(**parameters), job.starts) == ("BadRequest", "")
    assert said in job.state["message"]


def test_a_job_that_is_still_running_is_not_started_again(job, tmp_path):
    with lock(tmp_path / ".crossfoot/logs/nightly.lock"):
        assert (job.run(), job.starts) == ("Skipped", "")


def test_a_retry_waits_for_the_jobs_other_run_and_can_be_cancelled_meanwhile(job, tmp_path):
    job.plan("a", run=False)
    job.run(suts=["a"])

    def cancel():
        until(lambda: job.state["name"] == "Running", pause=0.05)
        job.cancel()

    job.press("SCHEDULED", "AwaitingRetry")
    with lock(tmp_path / ".crossfoot/logs/nightly.lock"):
        assert (job.go_on(cancel), job.starts) == ("Cancelled", "a")


@pytest.mark.parametrize(("late", "alerts"), [(899, 0), (900, 1), (86400 * 3, 1)])
def test_a_scheduled_job_that_has_not_run_is_told_once(job, clock, webhook, late, alerts):
    job.configure(command="true", suts=[], cron="0 2 * * *", timezone="Europe/Paris")
    due = datetime(2026, 7, 1, tzinfo=UTC).timestamp()
    for clock.now in due - 3600, due + late, due + late:
        job.monitor()
    assert webhook.headings("did not start on time") == [("errors", "ERROR")] * alerts
    job.run()
    clock.now = time.time()
    job.monitor()
    assert webhook.headings("runs again") == [("errors", "RECOVERED")] * alerts
    assert len(webhook.about("did not start on time")) == alerts


def test_old_logs_are_pruned(job, tmp_path):
    (logs := tmp_path / ".crossfoot/logs").mkdir(parents=True, exist_ok=True)
    for name, days in ("old.log", 30.01), ("recent.log", 29.99), ("notes.txt", 99):
        (logs / name).touch()
        os.utime(logs / name, (time.time() - days * 86400,) * 2)
    job.configure(command="true", suts=[])
    job.run()
    assert sorted(each.name for each in logs.glob("[!n]*.log")) == ["recent.log"]
    assert (logs / "notes.txt").exists()


def nightly(**fields):
    settings = Settings(jobs={"nightly": {"command": "x", "run_directory": "r", **fields}})
    return job_deployments(settings)[0]


@pytest.mark.parametrize("fields", [{"cron": "nightly"}, {"cron": "0 2 * * *", "timezone": "Mars"}])
def test_a_wrong_schedule_names_its_job(fields):
    with pytest.raises(UsageError, match=r"jobs\.nightly"):
        nightly(**fields)


def test_the_schedule_follows_the_settings(client):
    deployment_id = nightly(cron="0 2 * * *", timezone="Europe/Paris").apply()
    [schedule] = client.read_deployment(deployment_id).schedules
    assert (schedule.schedule.cron, schedule.schedule.timezone) == ("0 2 * * *", "Europe/Paris")
    assert client.read_deployment(nightly().apply()).schedules == []
