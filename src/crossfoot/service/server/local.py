"""Which Prefect server a command uses: the configured one, or one of our own on loopback.

Prefect's temporary server would be open to all, keep its caller waiting, and outlive a killed one.
"""

import os
import select
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal
from urllib.parse import urlsplit

from prefect.settings import get_current_settings, temporary_settings

from crossfoot.errors import CrossfootError, UsageError
from crossfoot.service.server.password import password

# What a server holds: Prefect's API; the API, the UI and the stored pages; or the pages alone.
Contents = Literal["api", "all", "pages"]

HOST = "127.0.0.1"
DEFAULT_PORT = 4200
START_SECONDS = 300
STOP_SECONDS = 15


class LocalServer:
    """Starts at once, in a process that ends when this one does."""

    def __init__(self, contents: Contents, port: int = 0) -> None:
        try:
            listener = socket.create_server((HOST, port))
        except OSError as error:
            reason = os.strerror(error.errno or 0)
            raise UsageError(f"Cannot listen on port {port}: {reason}. Try --port.") from None
        self.address = f"http://{HOST}:{listener.getsockname()[1]}"
        self.has_ui = contents == "all"
        self._is_up = False
        program = [sys.executable, "-P", "-m", "crossfoot.service.server.process"]
        with listener:
            self._process = subprocess.Popen(
                [*program, contents, str(listener.fileno())],
                env={
                    "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": self.address,  # not any web page
                    **os.environ,
                    "PREFECT_SERVER_API_AUTH_STRING": password(),
                },
                pass_fds=[listener.fileno()],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                process_group=0,  # Ctrl-C does not reach it, so it is the last to go
            )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def wait(self) -> None:
        """Returns once the server answers."""
        output = self._process.stdout
        assert output
        if not self._is_up and select.select([output], [], [], START_SECONDS)[0]:
            self._is_up = bool(output.readline())
        if not self._is_up:
            raise CrossfootError("The local server did not start.")

    def __enter__(self) -> "LocalServer":
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.communicate(timeout=STOP_SECONDS)  # this closes its input
        self._process.kill()
        self._process.wait()


@contextmanager
def prefect_server(contents: Contents = "api", port: int = 0) -> Iterator[LocalServer | None]:
    """Points Prefect at a local server, which may still be starting, unless one is configured."""
    settings = get_current_settings()
    if settings.api.url:
        with running_server():
            yield None
        return
    with LocalServer(contents, port) as server:
        ui_url = (settings.ui_url or f"{server.address}/v2") if server.has_ui else ""
        with _signed_in(f"{server.address}/api", password(), ui_url):
            try:
                yield server
            finally:
                send_what_is_buffered()


@contextmanager
def running_server() -> Iterator[None]:
    """Points Prefect at the configured server, or else at that of `serve` on its usual port."""
    settings = get_current_settings()
    url = settings.api.url or f"http://{HOST}:{DEFAULT_PORT}/api"
    is_signed_in = settings.api.auth_string or settings.api.key
    is_here = urlsplit(url).hostname in (HOST, "localhost")  # our password goes nowhere else
    with _signed_in(url, password() if is_here and not is_signed_in else None, settings.ui_url):
        yield


@contextmanager
def _signed_in(url: str, secret: str | None, ui_url: str | None) -> Iterator[None]:
    unproxied = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    if not {HOST, "*"} & set(unproxied.split(",")):  # a proxy would be sent the password
        os.environ["no_proxy"] = f"{unproxied},{HOST},localhost".lstrip(",")
    updates: dict[Any, str | None] = {"api.url": url, "api.auth_string": secret, "ui_url": ui_url}
    with temporary_settings({key: value for key, value in updates.items() if value is not None}):
        yield


def send_what_is_buffered() -> None:
    """Prefect would do so at exit, find the server gone, and print tracebacks."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=STOP_SECONDS)
    EventsWorker.drain_all(timeout=STOP_SECONDS)
