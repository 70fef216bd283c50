"""The process of a `LocalServer`. As a program it serves only Prefect's API, and site.py the rest.

It reads the password from its input, prints a line once it answers, and ends when its input does.
"""

import json
import logging
import os
import select
import signal
import socket
import sys
import threading
from collections.abc import Callable

import uvicorn
from prefect.context import refresh_global_settings_context
from prefect.settings import get_current_settings
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect

from crossfoot.service.local_server import STOP_SECONDS
from crossfoot.service.locks import lock
from crossfoot.service.prefect_internals import server_app


def serve(make_app: Callable[[str], Starlette]) -> None:
    """Serves on the socket in the first argument. `make_app` is given the password."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # the flows that are being stopped still need it
    parent = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # only that one line goes to the parent
    if not (line := sys.stdin.readline()):
        return
    password = os.environ["PREFECT_SERVER_API_AUTH_STRING"] = json.loads(line)
    refresh_global_settings_context()

    app = make_app(password)
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=3))
    for name in "prefect.server", "uvicorn.error":
        logging.getLogger(name).addFilter(_is_not_a_disconnection)
    listener = socket.socket(fileno=int(sys.argv[1]))
    thread = threading.Thread(target=server.run, args=([listener],))
    # Two first starts at once would both create Prefect's tables.
    with lock(get_current_settings().home / "crossfoot.lock", wait=True):
        thread.start()
        while thread.is_alive() and not server.started:
            thread.join(0.02)
    try:
        if server.started:
            os.write(parent, b"\n")
        while thread.is_alive() and not select.select([sys.stdin], [], [], 1)[0]:
            pass
    finally:
        logging.disable()  # Prefect's services log tracebacks when they are cancelled
        signal.alarm(STOP_SECONDS)  # the parent may be gone, and then cannot kill a hung server
        server.should_exit = True
        thread.join()
        os.close(parent)  # all is written, so the parent need not wait for Python to exit


def _is_not_a_disconnection(record: logging.LogRecord) -> bool:
    """Drops the traceback of a request whose client has gone, as a stopped flow run's has."""
    return not (record.exc_info and isinstance(record.exc_info[1], ClientDisconnect))


if __name__ == "__main__":
    serve(lambda _password: server_app(with_ui=False))
