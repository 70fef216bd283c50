"""Runs the command of a benchmark job. Nothing here quotes the command, which can hold keys."""

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from crossfoot.reading.files import reason
from crossfoot.settings import Job

_STOP_SECONDS = 10  # from asking a command to stop to killing it
_NOT_STARTED = (
    "crossfoot: The command did not start. Its `working_directory` must exist, and its program "
    "must be executable, and have a full path or be on the PATH."
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")


def run_command(job: Job, arguments: Sequence[str], output: Path) -> tuple[bool, str]:
    """Returns whether it succeeded, and words that complete "The command …".

    Its output can quote prompts and tokens, so it goes to a private file and not to the log.
    """
    # A command that uses Prefect itself must not take itself for this flow run.
    environment = {key: value for key, value in os.environ.items() if "PREFECT__" not in key}
    assignments = list(takewhile(_ASSIGNMENT.match, arguments[:-1]))
    environment |= dict(each.split("=", 1) for each in assignments)
    try:
        output.touch(0o600)
        with output.open("ab") as file:
            process = subprocess.Popen(
                arguments[len(assignments) :],
                cwd=job.working_directory,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
    except (OSError, ValueError) as error:
        with suppress(OSError):  # the alert sends people here
            output.write_text(f"{_NOT_STARTED}\nPATH is {os.environ.get('PATH')}\n")
        return False, f"did not start ({reason(error)})"
    try:
        code = process.wait(job.timeout_seconds)
    except subprocess.TimeoutExpired:
        return False, f"was stopped after {job.timeout_seconds:g} seconds"
    finally:
        if process.poll() is None:  # out of time, or the flow run was cancelled
            _stop(process)
    return code == 0, f"exited with code {code}" if code >= 0 else f"was killed by signal {-code}"


def prune_logs(folder: Path, keep_days: float) -> None:
    for file in folder.glob("*.log"):
        with suppress(OSError):  # another job may be pruning too
            if time.time() - file.stat().st_mtime > keep_days * 86400:
                file.unlink()


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Stops its children too, or a wrapper script would leave the benchmark running."""
    if sys.platform == "win32":
        process.kill()
        return
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_STOP_SECONDS)
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
