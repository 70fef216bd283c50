"""The process of a `LocalServer`. It prints a line once it answers, and ends with its input."""

import gc
import logging
import os
import select
import signal
import socket
import sys
import threading

import uvicorn
from starlette.types import ASGIApp

from crossfoot.service.locks import lock

_START_SECONDS = 300
_STOP_SECONDS = 15

_DEFAULTS = {
    "UI_API_URL": "/api",
    "UI_SHOW_PROMOTIONAL_CONTENT": "false",
    # By default each change of a task's state is a transaction, and a check has about seventy.
    "SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "1000",  # at a stop, one batch is still written
    "SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",  # rounded down, and at 0 it takes a core
    "SERVICES_EVENT_PERSISTER_BATCH_SIZE": "200",
    # Crossfoot's flows need none of these, and by default each runs every 5 to 20 seconds.
    **{
        f"SERVICES_{name}_LOOP_SECONDS": "120"
        for name in (
            "CANCELLATION_CLEANUP",
            "CLEANUP_RECONCILER",
            "FOREMAN",
            "LATE_RUNS",
            "PAUSE_EXPIRATIONS",
            "REPOSSESSOR",
        )
    },
}
# A server that lives for one command has nobody looking at it, and starts nothing.
_WITHOUT_UI = {
    "REGISTER_BLOCKS_ON_START": "false",
    "EVENTS_STREAM_OUT_ENABLED": "false",
    "SERVICES_EVENT_PERSISTER_ENABLED": "false",
    "SERVICES_TRIGGERS_ENABLED": "false",
}


def main(contents: str, descriptor: str) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # the flows that are being stopped still need it
    for name, value in (_DEFAULTS | (_WITHOUT_UI if contents == "api" else {})).items():
        os.environ.setdefault(f"PREFECT_SERVER_{name}", value)
    parent = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # only that one line goes to the parent

    gc.disable()  # these imports make a great many objects and no garbage
    from prefect.settings import get_current_settings

    config = uvicorn.Config(
        _app(contents),
        log_level="error",
        timeout_graceful_shutdown=3,
        ws_per_message_deflate=False,  # on loopback, compressing each event only costs time
    )
    gc.freeze()
    gc.enable()

    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([socket.socket(fileno=int(descriptor))],))
    # Two first starts at once would both create Prefect's tables.
    with lock(get_current_settings().home / "crossfoot.lock", _START_SECONDS):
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
        server.should_exit = True
        thread.join(_STOP_SECONDS)
        os._exit(0)  # tearing down the interpreter would take most of a second


def _app(contents: str) -> ASGIApp:
    from starlette.applications import Starlette

    if contents == "pages":
        app = Starlette()
    else:
        from prefect.server.api.server import create_app

        from crossfoot.service.server.database import queue_writers

        queue_writers()
        app = create_app(ephemeral=contents == "api")
    if contents != "api":
        from crossfoot.service.server.pages import pages
        from crossfoot.service.server.password import password
        from crossfoot.settings import load_settings

        app.router.routes[:0] = pages(load_settings(), password())  # the UI takes any other path
    return app


if __name__ == "__main__":
    main(*sys.argv[1:])
