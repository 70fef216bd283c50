import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from crossfoot.service.jobs.commands import Command, Ending, cause_in
from support.operations import until

# Each child notes its process id. They leave the group, the session and their parent behind.
CHILDREN = """
sleep 600 & echo $! >> pids
timeout 600 sh -c 'echo $$ >> pids; exec sleep 600' &
(setsid env -i sh -c 'echo $$ >> pids; exec sleep 600' &)
until [ $(wc -l < pids) = 3 ]; do sleep 0.05; done; touch started
"""


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def command(*arguments):
    return Command(arguments, ".", Path("output.log"))


def living():
    return [pid for pid in map(int, Path("pids").read_text().split()) if psutil.pid_exists(pid)]


@pytest.mark.parametrize(
    ("arguments", "ending"),
    [
        (["true"], Ending("exited with code 0", succeeded=True)),
        (["sh", "-c", "exit 3"], Ending("exited with code 3")),
        (["sh", "-c", "kill -9 0"], Ending("was killed by signal 9")),
        (["no-such-command"], Ending("did not start (No such file or directory)")),
        (["true", "\0"], Ending("did not start (ValueError)")),
    ],
)
def test_it_says_how_the_command_ended(arguments, ending):
    with command(*arguments) as started:
        assert started.wait(60) == ending


def test_a_command_can_begin_with_variables_and_its_output_is_private():
    with command("KEY=a b=c", "sh", "-c", 'echo "$KEY"; echo more >&2') as started:
        started.wait(60)
    assert Path("output.log").read_text() == "a b=c\nmore\n"
    assert Path("output.log").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("last", ["sleep 600", "exit 0"])
def test_all_that_the_command_started_ends_with_it_and_nothing_else_does(last):
    with subprocess.Popen(["sleep", "600"]) as bystander:
        with command("sh", "-c", CHILDREN + last):
            until(Path("started").exists, pause=0.02)
        survived = bystander.poll() is None
        bystander.kill()
    assert (living(), survived) == ([], True)


def test_a_child_that_ignores_sigterm_is_killed(monkeypatch):
    monkeypatch.setattr("crossfoot.service.jobs.commands.STOP_SECONDS", 0.3)
    with command("sh", "-c", "trap '' TERM; echo $$ > pids; touch started; exec sleep 600"):
        until(Path("started").exists, pause=0.02)
    assert living() == []


def test_the_command_ends_when_its_flow_run_is_killed():
    script = (
        "import pathlib, sys; from crossfoot.service.jobs.commands import Command; "
        "Command(sys.argv[1:], '.', pathlib.Path('output.log')).wait(600)"
    )
    arguments = [sys.executable, "-c", script, "sh", "-c", CHILDREN + "sleep 600"]
    with subprocess.Popen(arguments) as flow_run:
        until(Path("started").exists, pause=0.02)
        assert len(living()) == 3
        os.kill(flow_run.pid, signal.SIGKILL)
    until(lambda: not living(), pause=0.02)


@pytest.mark.parametrize("killed", [0, 1], ids=["the keeper", "its copy"])
def test_nothing_is_left_when_a_process_above_the_command_is_killed(killed):
    with command("sh", "-c", f"echo $$ > shell; {CHILDREN} sleep 600") as started:
        until(Path("started").exists, pause=0.02)
        psutil.Process(int(Path("shell").read_text())).parents()[killed].kill()
        if killed == 0:
            assert started.wait(60) == Ending("was killed")
    assert living() == []


TRACEBACK = 'Traceback (most recent call last):\n  File "api.py", line 500, in call\n    post()\n'


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (
            f"{TRACEBACK}requests.exceptions.HTTPError: 401 Client Error: Unauthorized for url: x",
            "HTTPError, HTTP 401",
        ),
        (
            f"{TRACEBACK}aiohttp.client_exceptions.ClientResponseError: 429, message='sk-1'\n"
            f"{TRACEBACK}tenacity.RetryError: RetryError[<Future at 0x7f state=finished>]",
            "RetryError, HTTP 429",
        ),
        (
            "╭─ Traceback (most recent call last) ─╮\n"
            "│ AuthenticationError: Error code: 401 - {'message': 'sk-1'} │",
            "AuthenticationError, HTTP 401",
        ),
        (f"HTTP 503, trying again\n{TRACEBACK}KeyError: 'a prompt'", "KeyError"),
        ("curl: (22) HTTP/1.1 403 Forbidden", "HTTP 403"),
        ("The model said:\nSecretRecipeError: 404 eggs", None),
    ],
)
def test_the_cause_is_a_class_and_a_status_and_no_quotation(output, cause):
    Path("output.log").write_bytes(b"\xff" * 300_000 + f"\n{output}\n".encode())
    assert cause_in(Path("output.log")) == cause
