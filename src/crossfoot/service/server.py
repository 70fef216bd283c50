"""A Prefect server of our own, on the loopback address, for when none is configured.

Prefect's temporary server would keep its caller waiting, has no UI, and outlives a killed parent.
"""

import gc
import logging
import multiprocessing
import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING

from crossfoot.errors import CrossfootError, UsageError
from crossfoot.service.locks import lock

if TYPE_CHECKING:
    from uvicorn import Server

HOST = "127.0.0.1"
_START_SECONDS = 300
_STOP_SECONDS = 15


class LocalServer:
    """Starts at once, in a process that ends when this one does."""

    def __init__(self, port: int, *, with_ui: bool) -> None:
        try:
            listener = socket.create_server((HOST, port))
        except OSError as error:
            reason = os.strerror(error.errno or 0)
            raise UsageError(f"Cannot listen on port {port}: {reason}. Try --port.") from None
        self.address = f"http://{HOST}:{listener.getsockname()[1]}"
        self._is_up = False
        context = multiprocessing.get_context("spawn")
        self._line, theirs = context.Pipe()
        arguments = (listener, theirs, self.address, with_ui)
        self._process = context.Process(target=_serve, args=arguments)
        with listener, theirs:
            self._process.start()

    @property
    def is_starting(self) -> bool:
        return not self._is_up and not self._line.poll()

    @property
    def is_alive(self) -> bool:
        return self._process.is_alive()

    def wait(self) -> None:
        """Returns once the server answers."""
        with suppress(EOFError):
            self._is_up = self._is_up or (self._line.poll(_START_SECONDS) and self._line.recv())
        if not self._is_up:
            raise CrossfootError("The local Prefect server did not start.")

    def stop(self) -> None:
        self._line.close()
        self._process.join(_STOP_SECONDS)  # a start is let finish, since it may be migrating
        self._process.kill()


@contextmanager
def prefect_server(port: int = 0, *, with_ui: bool = False) -> Iterator[LocalServer | None]:
    """Points Prefect at a local server, which may still be starting, unless one is configured."""
    from prefect import settings

    if settings.get_current_settings().api.url:
        yield None
        return
    unproxied = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if unproxied != "*":
        os.environ["no_proxy"] = f"{unproxied},{HOST}" if unproxied else HOST
    server = LocalServer(port, with_ui=with_ui)
    try:
        ui_url = settings.get_current_settings().ui_url or f"{server.address}/v2"
        with settings.temporary_settings(
            {"api.url": f"{server.address}/api", "ui_url": ui_url if with_ui else ""}
        ):
            try:
                yield server
            finally:
                send_what_is_buffered()
    finally:
        server.stop()


def send_what_is_buffered() -> None:
    """Prefect would do so at exit, find the server gone, and print tracebacks."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=_STOP_SECONDS)
    EventsWorker.drain_all(timeout=_STOP_SECONDS)


def _serve(listener: socket.socket, parent: Connection, address: str, with_ui: bool) -> None:
    """The server's process. Only the closing of `parent` stops it, so it is the last to go."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.environ.setdefault("PREFECT_SERVER_CORS_ALLOWED_ORIGINS", address)  # not any web page
    os.environ.setdefault("PREFECT_SERVER_UI_API_URL", "/api")
    os.environ.setdefault("PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT", "false")
    os.environ.setdefault("PREFECT_SERVER_REGISTER_BLOCKS_ON_START", str(with_ui))
    # By default each change of a task's state is a transaction, and a check has over a hundred.
    os.environ.setdefault("PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE", "200")
    os.environ.setdefault("PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL", "0.5")
    os.environ.setdefault("PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE", "200")
    server = _build(with_ui)
    thread = threading.Thread(target=server.run, args=([listener],))

    from prefect.settings import get_current_settings

    # Two first starts at once would both create Prefect's tables.
    with lock(get_current_settings().home / "crossfoot.lock", _START_SECONDS):
        thread.start()
        while thread.is_alive() and not server.started:
            thread.join(0.02)
    with suppress(EOFError, OSError):
        parent.send(server.started)
        while thread.is_alive() and not parent.poll(1):
            pass
    logging.disable()  # Prefect's services log tracebacks when they are cancelled
    server.should_exit = True
    thread.join(_STOP_SECONDS)
    os._exit(0)  # tearing down the interpreter would take most of a second


def _build(with_ui: bool) -> "Server":
    gc.disable()  # these imports make a great many objects and no garbage
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=not with_ui)
    gc.freeze()
    gc.enable()
    return uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=3))
