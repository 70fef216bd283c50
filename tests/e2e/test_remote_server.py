"""`crossfoot serve` runs a job while the server that it was given refuses it, and then is gone."""

import socket
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from unittest.mock import patch

import pytest

from crossfoot.service.local_server import LocalServer
from support.benchmark import Benchmark
from support.operations import DEADLINE, PASSWORD, Api, Background, until

pytestmark = pytest.mark.e2e

POLL = b"get_scheduled_flow_runs"
REFUSAL = b"HTTP/1.1 401 Unauthorized\r\nContent-Length: 2\r\nConnection: close\r\n\r\n{}"


class Relay(ThreadingTCPServer):
    """Stands between `serve` and its server. Its `mood` is "well", "refusing" or "down"."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), Relayed)
        self.target, self.mood, self.refused_polls = ("127.0.0.1", port), "well", 0
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()


class Relayed(BaseRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection(self.server.target) as target:
            threading.Thread(target=self.answer, args=(target,), daemon=True).start()
            while (data := self.request.recv(65536)) and self.server.mood == "well":
                target.sendall(data)
            if self.server.mood == "refusing":
                self.server.refused_polls += POLL in data
                self.request.sendall(REFUSAL)
            target.shutdown(socket.SHUT_RDWR)

    def answer(self, target):
        with suppress(OSError):
            while data := target.recv(65536):
                self.request.sendall(data)


@pytest.fixture
def api(tmp_path, new_environment):
    (home := tmp_path / "server").mkdir()
    with patch.dict("os.environ", new_environment(home), clear=True):
        server = LocalServer("api")
    server.open(PASSWORD)
    server.wait()
    yield Api(int(server.address.rpartition(":")[2]))
    server.stop()


def test_a_job_outlasts_refusals_and_sigterm_ends_it_with_no_server(
    tmp_path, api, new_environment, webhook
):
    job = Benchmark(tmp_path, "ab")
    job.plan("a", run=False, hold=True)
    with Relay(api.port) as relay:
        env = new_environment(tmp_path, CROSSFOOT_ERROR_URLS=webhook.url("errors"))
        env["PREFECT_API_URL"] = Api(relay.server_address[1]).url
        env["PREFECT_CLIENT_MAX_RETRIES"] = "0"  # they would only make the stop take a minute
        with Background("brisk_serve", "--port", 0, env=env, cwd=tmp_path) as serve:
            serve.wait_for("Prefect UI")
            assert "CROSSFOOT_WARNING_URLS is not set" in serve.output
            api.start("run-job/nightly")
            job.await_starts("a")

            relay.mood = "refusing"
            until(lambda: relay.refused_polls >= 8)
            assert len(job.processes) == 2

            relay.mood = "down"
            serve.process.terminate()
            assert serve.process.wait(DEADLINE) == 0
            assert (job.processes, job.starts) == ([], "a")
        relay.shutdown()
    assert webhook.headings("job nightly for a did not finish") == [("errors", "ERROR")]
