"""Runs a job's command, and ends it together with every process that it started.

A small keeper process, which is this file run as a script, stands between the flow run and the
command. On Linux it adopts the command's orphans, so all that the command starts stays among its
descendants, even in a new process group or session. It signals no other process. It ends them when
the command exits or its own input closes, and that input also closes if the flow run is killed.
The keeper runs under a copy of itself, which ends those processes if the keeper is killed.

Nothing here quotes the command or its output, which can hold keys and prompts.
"""

import ctypes
import json
import os
import re
import select
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, Self

import psutil

STOP_SECONDS = 10  # from asking the processes to stop to killing them
_KILL_SECONDS = 3  # how long to go on killing; a process of another user cannot be killed
_TICK_SECONDS = 0.1
_TAIL_BYTES = 200_000
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36  # see prctl(2)

_NOT_STARTED = (
    "crossfoot: The command did not start. Its `working_directory` must exist, and its program "
    "must be executable, and have a full path or be on the PATH."
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
# The last line of a traceback, which Rich may have put in a box.
_EXCEPTION = re.compile(
    r"^[│ ]*(?:\w+\.)*([A-Z][A-Za-z]{0,50}(?:Error|Exception|Timeout|Interrupt))\b(?=:|\(| *│?$)",
    re.ASCII | re.MULTILINE,
)
# A status, as requests, httpx, aiohttp and the vendors' clients write it.
_STATUS = re.compile(
    r"""(?: HTTP(?:/[\d.]+)?\ (?:Error\ )? | [Ee]rror\ code:\  | [Ss]tatus(?:[ _]code)?[=: ]+
          | (?:Client|Server)\ error\ ' | (?:HTTP|Response)Error:\ )([45]\d\d)\b""",
    re.VERBOSE,
)


class Ending(NamedTuple):
    words: str  # these complete "The command …"
    succeeded: bool = False


class Command:
    """A command under way. Leaving its `with` block ends it."""

    def __init__(self, arguments: Sequence[str], folder: str, output: Path) -> None:
        # A command that uses Prefect itself must not take itself for this flow run.
        environment = {key: value for key, value in os.environ.items() if "PREFECT__" not in key}
        assignments = list(takewhile(_ASSIGNMENT.match, arguments[:-1]))
        environment |= dict(each.split("=", 1) for each in assignments)
        request = json.dumps([arguments[len(assignments) :], folder, environment, STOP_SECONDS])
        output.touch(0o600)
        with output.open("ab") as file:
            self._keeper = subprocess.Popen(
                [sys.executable, "-P", __file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=file,
                text=True,
                start_new_session=True,
            )
        assert self._keeper.stdin
        print(request, file=self._keeper.stdin, flush=True)

    @property
    def has_ended(self) -> bool:
        assert self._keeper.stdout
        return bool(select.select([self._keeper.stdout], [], [], 0)[0])

    def wait(self, seconds: float) -> Ending | None:
        """Returns how the command ended, or None if it is still running after `seconds`."""
        assert self._keeper.stdout
        if not select.select([self._keeper.stdout], [], [], seconds)[0]:
            return None
        answer = self._keeper.stdout.readline()
        return Ending(*json.loads(answer)) if answer else Ending("was killed")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._keeper.communicate()


def cause_in(output: Path) -> str | None:
    """Finds the class and HTTP status of the last exception in a command's output."""
    try:
        with output.open("rb") as file:
            file.seek(max(0, output.stat().st_size - _TAIL_BYTES))
            tail = file.read().decode(errors="replace")
    except OSError:
        return None
    tracebacks = tail.partition("Traceback (most recent call last)")[2]
    classes = _EXCEPTION.findall(tracebacks)[-1:]
    statuses = [f"HTTP {status}" for status in _STATUS.findall(tracebacks or tail)[-1:]]
    return ", ".join(classes + statuses) or None


def _keep() -> None:
    """Does the work of the keeper and of its copy. Each ends whatever is left below it."""
    arguments, folder, environment, stop_seconds = json.loads(sys.stdin.readline())
    signal.signal(signal.SIGTERM, lambda *_: None)  # they must outlive the command
    keeper = os.fork()
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    try:
        if keeper:
            os.waitpid(keeper, 0)
        else:
            _run(arguments, folder, environment)
    finally:
        _end_descendants(stop_seconds)


def _run(arguments: list[str], folder: str, environment: dict[str, str]) -> None:
    """Starts the command, and says how it ended. Returns sooner if the keeper's input closes."""
    try:
        command = subprocess.Popen(
            arguments,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,
            process_group=0,
            preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),
        )
    except (OSError, ValueError) as error:
        print(f"{_NOT_STARTED}\nPATH is {environment.get('PATH')}", file=sys.stderr)
        why = error.strerror if isinstance(error, OSError) else type(error).__name__
        _answer(Ending(f"did not start ({why})"))
        return
    while not select.select([sys.stdin], [], [], _TICK_SECONDS)[0]:
        if (code := _reap().get(command.pid)) is not None:
            words = f"exited with code {code}" if code >= 0 else f"was killed by signal {-code}"
            _answer(Ending(words, succeeded=code == 0))
            return


def _answer(ending: Ending) -> None:
    print(json.dumps(ending), flush=True)


def _end_descendants(stop_seconds: float) -> None:
    """Sends SIGTERM, and later SIGKILL. SIGINT would not do, since modelbench goes on spending."""
    _signal(_descendants(), signal.SIGTERM)
    kill_at = time.monotonic() + stop_seconds
    while (living := _descendants()) and time.monotonic() < kill_at + _KILL_SECONDS:
        if time.monotonic() >= kill_at:
            _signal(living, signal.SIGKILL)
        time.sleep(_TICK_SECONDS)


def _descendants() -> list[psutil.Process]:
    """Lists this process's descendants, and its session's orphans where it cannot adopt them."""
    _reap()
    found = psutil.Process().children(recursive=True)
    if sys.platform != "linux":
        session = os.getsid(0)
        known = {session, os.getpid(), *(each.pid for each in found)}
        for process in psutil.process_iter():
            with suppress(OSError):
                if os.getsid(process.pid) == session and process.pid not in known:
                    found.append(process)
    return found


def _signal(processes: Sequence[psutil.Process], number: int) -> None:
    """Signals each process. psutil skips one that has ended, even if another now has its id."""
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)


def _reap() -> dict[int, int]:
    """Collects the exit codes of the children that have ended, by process id."""
    codes = {}
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            codes[ended[0]] = os.waitstatus_to_exitcode(ended[1])
    return codes


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value))


if __name__ == "__main__":
    _keep()
