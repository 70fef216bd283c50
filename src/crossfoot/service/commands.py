"""Runs the command of a benchmark job."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from crossfoot.settings import Job

_STOP_SECONDS = 10  # from asking a command to stop to killing it


def run_command(job: Job, output: Path) -> tuple[bool, str]:
    """Returns whether it succeeded, and a sentence on how it ended.

    Its output can quote prompts and tokens, so it goes to a private file and not to the log.
    """
    # A command that uses Prefect itself must not take itself for this flow run.
    environment = {key: value for key, value in os.environ.items() if "PREFECT__" not in key}
    try:
        output.touch(0o600)
        with output.open("ab") as file:
            process = subprocess.Popen(
                job.command,
                cwd=job.working_directory,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
    except OSError as error:
        return False, f"The command did not start: {error.strerror}: {error.filename}."
    try:
        ending = f"exited with code {process.wait(job.timeout_seconds)}"
    except subprocess.TimeoutExpired:
        ending = f"was stopped after {job.timeout_seconds:g} seconds"
    finally:
        succeeded = process.poll() == 0
        if process.returncode is None:  # out of time, or the flow run was cancelled
            _stop(process)
    return succeeded, f"The command {ending}. Its output is in {output}."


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
