"""Two processes that accept and check at once lose nothing."""

import os
import subprocess
import sys

import pytest

from crossfoot.settings import load_settings
from crossfoot.storage.store import Store
from support.minio import minio
from support.shared import ROOT

ROUNDS = 3
SCRIPT = f"""
import sys
from crossfoot.recording import accept
from crossfoot.settings import load_settings
from support.stored_runs import check_and_store

settings, run, name = load_settings(), *sys.argv[1:]
check_and_store(settings, run)
print(flush=True), input()  # both are ready
for number in range({ROUNDS}):
    accept(settings, run, name, str(number))
    check_and_store(settings, run)
"""


@pytest.fixture(params=["folder", pytest.param("minio", marks=pytest.mark.e2e)])
def store(request, team, monkeypatch):
    if request.param == "folder":
        yield Store(load_settings().reports)
        return
    with minio() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        team.configure(f"reports = '{server.new_bucket()}/reports'")
        yield Store(load_settings().reports)


def test_every_report_and_every_decision_is_kept(team, store):
    run = team.simulate("a", "warm-cache")
    path = os.pathsep.join(filter(None, [str(ROOT / "tests"), os.environ.get("PYTHONPATH")]))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    both = [
        subprocess.Popen(
            [sys.executable, "-c", SCRIPT, run, name],
            env=os.environ | {"PYTHONPATH": path},
            **pipes,
        )
        for name in ("Ada", "Ben")
    ]
    for process in both:
        process.stdout.readline()
    for process in both:
        process.stdin.write(b"\n")
    assert [(process.communicate(), process.returncode)[1] for process in both] == [0, 0]

    reports = [store.reports.load(entry).run for entry in store.reports.entries()]
    decisions = {(each.by, each.reason) for each in store.decisions.of(reports[0])}
    assert (len(reports), len(decisions)) == (2 * (ROUNDS + 1), 2 * ROUNDS)
    assert team("status", "--export", "out").exit_code == 0
    assert team.refusal(team.record(team.folder / "out")) is None
