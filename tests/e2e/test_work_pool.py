"""prefect.yaml on a server with PostgreSQL: two workers, with the runs and the reports in MinIO."""

import re
from contextlib import ExitStack
from importlib.resources import files
from unittest.mock import patch

import httpx
import pytest

from crossfoot.storage.store import Store
from support.minio import minio
from support.operations import Api, Background, environment, new_run, run_module, until
from support.postgres import postgres
from support.receivers import free_port
from support.site import form_of, words

pytestmark = pytest.mark.e2e

RUNS, FAULTY = 2, 1  # with the later one, more than the workers can take at once


def test_two_workers_check_each_run_once(tmp_path, webhook):
    api = Api(free_port())
    with ExitStack() as started:
        s3 = started.enter_context(minio())
        bucket = s3.new_bucket()
        env = environment(
            tmp_path,
            **webhook.environment,
            **s3.environment,
            CROSSFOOT_REPORTS=f"{bucket}/reports",
            PREFECT_API_URL=api.url,
            PREFECT_SERVER_DATABASE_CONNECTION_URL=started.enter_context(postgres()),
            PREFECT_SERVER_REGISTER_BLOCKS_ON_START="false",
            PREFECT_WORKER_QUERY_SECONDS="1",
        )

        def start(*arguments):
            return started.enter_context(Background(*arguments, env=env, cwd=tmp_path))

        def run(*arguments):
            result = run_module(*arguments, env=env, cwd=tmp_path)
            assert result.returncode == 0, result.stdout + result.stderr

        def upload(folder, *faults):
            new_run(tmp_path / folder, *faults, suts=(folder.replace("/", "-"),))
            s3.filesystem.put(str(tmp_path / folder), f"{bucket}/{folder}", recursive=True)

        start("prefect", "server", "start", "--no-ui", "--port", api.port)
        for number in range(RUNS):
            upload(f"runs/{number}", *(["flipped-measurement"] if number < FAULTY else []))
        until(api.is_up)
        sweep = start(
            "crossfoot", "serve", "--sweep-only", "--watch", f"{bucket}/later", "--port", 0
        )
        worker = ("prefect", "worker", "start", "--pool", "crossfoot", "--type", "process")
        workers = []
        for name in "one", "two":
            workers.append(start(*worker, "--name", name, "--limit", 1))
            workers[-1].wait_for("started")
        declared = files("crossfoot.deployments") / "prefect.yaml"
        run("prefect", "deploy", "--all", "--prefect-file", declared)
        sweep.wait_for("Prefect UI")

        api.start("queue-checks/queue-checks", path=f"{bucket}/runs")
        run("crossfoot", "submit", f"{bucket}/runs")
        upload("later/0", "warm-cache")

        def ended():
            flow_runs = api.flow_runs("check-run") + api.flow_runs("queue-checks")
            return len(flow_runs) > RUNS + 1 and all(each["end_time"] for each in flow_runs)

        until(ended, pause=1)
        checks = api.flow_runs("check-run")
        assert [each["run_count"] for each in checks] == [1] * (RUNS + 1)
        assert all(any(each["id"] in worker.output for each in checks) for worker in workers)

        # A worker's alert leads to the sweeping machine's page, behind the server's password.
        link = re.search(r"http\S*report\.html", webhook.about("later-0")[0]["message"])[0]
        assert httpx.get(link, trust_env=False).status_code == 401
        page = api.http.get(link).text
        assert "later-0" in page
        decision = form_of(page, by="Ada", reason="Known")
        done = api.http.post(link, data=decision, follow_redirects=True)
        assert "Your decision is recorded" in words(done.text)
        assert f"{RUNS + 1} subjects" in words(api.http.get(link.partition("runs/")[0]).text)

        with patch.dict("os.environ", env, clear=True):
            reports = Store(f"{bucket}/reports").reports
            verdicts = [reports.load(entry).run.verdict for entry in reports.entries()]

    assert sorted(verdicts) == ["error"] * FAULTY + ["pass"] * (RUNS - FAULTY) + ["warning"]
    assert sorted(webhook.headings()) == [("errors", "ERROR")] * FAULTY + [
        ("warnings", "RECOVERED"),
        ("warnings", "WARNING"),
    ]
