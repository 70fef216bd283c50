"""prefect.yaml on a server with PostgreSQL: two workers, with the runs and the reports in S3."""

from contextlib import ExitStack
from importlib.resources import files
from unittest.mock import patch

import pytest

from crossfoot.storage.store import Store
from support.operations import Api, Background, environment, new_run, run_module, until
from support.postgres import postgres
from support.receivers import free_port

pytestmark = pytest.mark.e2e

RUNS, FAULTY = 50, 5


@pytest.fixture
def s3(tmp_path, webhook):
    """A loopback S3 store with one bucket, and the environment that leads there."""
    from moto.server import ThreadedMotoServer
    from s3fs import S3FileSystem

    server = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    env = environment(
        tmp_path,
        **webhook.environment,
        CROSSFOOT_REPORTS="s3://bucket/reports",
        AWS_ENDPOINT_URL=f"http://127.0.0.1:{port}",
        AWS_ACCESS_KEY_ID="dummy",
        AWS_SECRET_ACCESS_KEY="dummy",
        AWS_EC2_METADATA_DISABLED="true",
    )
    server.start()
    with patch.dict("os.environ", env, clear=True):
        filesystem = S3FileSystem(skip_instance_cache=True)
        filesystem.mkdir("bucket")
        yield filesystem, env
        filesystem.rm("bucket", recursive=True)  # moto keeps it for the life of the process
    server.stop()


def test_the_store_sees_other_writers_and_grants_a_claim_once(s3):
    mine, theirs = (Store("s3://bucket/reports").files for _ in range(2))
    assert mine.names("a") == []
    for name in "one", "two":
        theirs.write(f"a/{name}", b"1")
        assert name in mine.names("a")
    assert [mine.claim("a/claim"), theirs.claim("a/claim")] == [True, False]
    assert mine.age("a/claim") is not None
    theirs.remove("a/claim")
    assert (mine.read("a/claim"), mine.age("a/claim")) == (None, None)


def test_two_workers_check_each_of_fifty_runs_once(s3, tmp_path, webhook):
    filesystem, env = s3
    for number in range(RUNS):
        new_run(tmp_path / f"runs/{number}", *["flipped-measurement"] * (number < FAULTY))
    filesystem.put(str(tmp_path / "runs"), "bucket/runs", recursive=True)
    api = Api(free_port())
    env["PREFECT_API_URL"] = api.url

    with ExitStack() as started:

        def start(*arguments):
            return started.enter_context(Background(*arguments, env=env, cwd=tmp_path))

        def run(*arguments):
            result = run_module(*arguments, env=env, cwd=tmp_path)
            assert result.returncode == 0, result.stdout + result.stderr

        env["PREFECT_SERVER_DATABASE_CONNECTION_URL"] = started.enter_context(postgres())
        start("prefect", "server", "start", "--no-ui", "--port", api.port)
        until(api.is_up)
        worker = ("prefect", "worker", "start", "--pool", "crossfoot", "--type", "process")
        env["PREFECT_WORKER_QUERY_SECONDS"] = "2"
        workers = []
        for name in "one", "two":
            workers.append(start(*worker, "--name", name, "--limit", 2))
            workers[-1].wait_for("started")
        run(
            "prefect",
            "deploy",
            "--all",
            "--prefect-file",
            files("crossfoot.deployments") / "prefect.yaml",
        )
        sweep = ("crossfoot", "serve", "--sweep-only", "--watch", "s3://bucket/later")
        env["CROSSFOOT_SWEEP__INTERVAL_SECONDS"] = "10"
        start(*sweep).wait_for("Prefect UI")

        api.start("queue-checks/queue-checks", path="s3://bucket/runs")
        run("crossfoot", "submit", "s3://bucket/runs")
        new_run(tmp_path / "later", "warm-cache")
        filesystem.put(str(tmp_path / "later"), "bucket/later", recursive=True)

        def ended():
            flow_runs = [each for each in api.flow_runs("check-run") if each["end_time"]]
            return len(flow_runs) > RUNS and flow_runs

        flow_runs = until(ended, seconds=1800, pause=5)
        assert len(api.flow_runs("check-run")) == RUNS + 1
        assert {each["run_count"] for each in flow_runs} == {1}
        assert all(any(each["id"] in worker.output for each in flow_runs) for worker in workers)

    reports = Store("s3://bucket/reports").reports
    entries = reports.entries()
    assert len(entries) == len({entry.journal_key for entry in entries}) == RUNS + 1
    assert sum(reports.load(entry).run.verdict == "pass" for entry in entries) == RUNS - FAULTY
    assert sorted(webhook.headings()) == [("errors", "ERROR")] * FAULTY + [("warnings", "WARNING")]
