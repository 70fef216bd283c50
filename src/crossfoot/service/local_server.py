"""Starts a Prefect server of our own on loopback, in another process.

Prefect's temporary server would be open to all, keep its caller waiting, and outlive a killed one.
Nothing here imports Prefect, so that a command and its server can import it at the same time.
"""

import atexit
import json
import os
import select
import socket
import subprocess
import sys
from contextlib import suppress
from functools import cache
from typing import Literal

from crossfoot.errors import CrossfootError, UsageError

# What a server holds: Prefect's API; the API, the UI and the stored pages; or the pages alone.
Contents = Literal["api", "all", "pages"]

HOST = "127.0.0.1"
DEFAULT_PORT = 4200
START_SECONDS = 300
STOP_SECONDS = 15

# Defaults for the settings that begin with PREFECT_SERVER_.
_SERVER_SETTINGS = {
    "UI_API_URL": "/api",
    "UI_SHOW_PROMOTIONAL_CONTENT": "false",
    # By default each change of a task's state is a transaction, and a check has about seventy.
    "SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "1000",  # at a stop, one batch is still written
    "SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",  # rounded down, and at 0 it takes a core
    "SERVICES_EVENT_PERSISTER_BATCH_SIZE": "200",
    # Crossfoot's flows need none of these, and by default each runs every 5 to 20 seconds.
    "SERVICES_CANCELLATION_CLEANUP_LOOP_SECONDS": "120",
    "SERVICES_CLEANUP_RECONCILER_LOOP_SECONDS": "120",
    "SERVICES_FOREMAN_LOOP_SECONDS": "120",
    "SERVICES_LATE_RUNS_LOOP_SECONDS": "120",
    "SERVICES_PAUSE_EXPIRATIONS_LOOP_SECONDS": "120",
    "SERVICES_REPOSSESSOR_LOOP_SECONDS": "120",
}
# A server that lives for one command has nobody looking at it, and starts nothing.
_WITHOUT_UI = {
    "REGISTER_BLOCKS_ON_START": "false",
    "EVENTS_STREAM_OUT_ENABLED": "false",
    "SERVICES_EVENT_PERSISTER_ENABLED": "false",
    "SERVICES_TRIGGERS_ENABLED": "false",
}


class LocalServer:
    """A server's process, which ends when this one does. It serves nothing before `open`."""

    def __init__(self, contents: Contents, port: int = 0) -> None:
        try:
            listener = socket.create_server((HOST, port))
        except OSError as error:
            reason = os.strerror(error.errno or 0)
            raise UsageError(f"Cannot listen on port {port}: {reason}. Try --port.") from None
        self.address = f"http://{HOST}:{listener.getsockname()[1]}"
        self.has_ui = contents == "all"
        self._is_open = self._is_up = False
        defaults = _SERVER_SETTINGS | {"CORS_ALLOWED_ORIGINS": self.address}
        program = "crossfoot.service.site"
        if contents == "api":
            defaults, program = defaults | _WITHOUT_UI, "crossfoot.service.server_process"
        with listener:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", program, str(listener.fileno()), contents],
                env={f"PREFECT_SERVER_{name}": it for name, it in defaults.items()} | os.environ,
                pass_fds=[listener.fileno()],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                process_group=0,  # Ctrl-C does not reach it, so it is the last to go
            )
        atexit.register(self.stop)  # by then Prefect has sent the logs and events that it buffers

    def open(self, password: str) -> None:
        """Has the server answer those who give this password. Only the first call counts."""
        assert self.process.stdin
        if not self._is_open:
            self._is_open = True
            with suppress(BrokenPipeError):  # `wait` then says that it did not start
                self.process.stdin.write(f"{json.dumps(password)}\n".encode())

    def wait(self) -> None:
        """Returns once the server answers."""
        output = self.process.stdout
        assert output
        if not self._is_up and select.select([output], [], [], START_SECONDS)[0]:
            self._is_up = bool(output.readline())
        if not self._is_up:
            raise CrossfootError("The local server did not start.")

    def stop(self) -> None:
        atexit.unregister(self.stop)
        assert self.process.stdin
        assert self.process.stdout
        self.process.stdin.close()
        if self._is_up:  # the server stops when its input ends, and then closes its output
            select.select([self.process.stdout], [], [], STOP_SECONDS)
        self.process.kill()
        self.process.wait()


@cache
def own_server(contents: Contents, port: int) -> LocalServer:
    """Starts one server for all the checks that a process makes."""
    return LocalServer(contents, port)
