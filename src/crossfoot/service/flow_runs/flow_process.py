"""The process of one flow run under `serve`. If interrupted, it leaves the state to the runner."""

import multiprocessing
import os
import signal
import sys
import threading
from uuid import UUID

from prefect.context import SyncClientContext
from prefect.exceptions import Abort, TerminationSignal
from prefect.flow_engine import run_flow
from prefect.flows import load_flow_from_entrypoint

from crossfoot.logs import log
from crossfoot.service.failures import presentable
from crossfoot.service.server.local import send_what_is_buffered


def run(entrypoint: str, flow_run_id: UUID, is_job: bool) -> None:
    """A benchmark job goes on if the runner is killed. Anything else is run again, so it ends."""
    try:
        signal.signal(signal.SIGINT, _abort)
        if not is_job:
            threading.Thread(target=_end_with_runner, daemon=True).start()
        with SyncClientContext.get_or_create() as context:
            flow_run = context.client.read_flow_run(flow_run_id)
            run_flow(load_flow_from_entrypoint(entrypoint), flow_run, return_type="state")
        send_what_is_buffered()
    except (Abort, TerminationSignal):
        pass
    except Exception as error:
        log.error(str(presentable(error)))
        raise SystemExit(1) from None


def _abort(*_: object) -> None:
    """A signal to the whole group comes with the runner's own. Only one may end the flow run."""
    for stop_signal in signal.SIGINT, signal.SIGTERM:
        signal.signal(stop_signal, lambda *_: None)
    if not isinstance(sys.exception(), TerminationSignal):
        raise Abort


def _end_with_runner() -> None:
    if runner := multiprocessing.parent_process():
        runner.join()
        os._exit(1)
