from copy import copy
from dataclasses import replace
from datetime import timedelta

import pytest

from crossfoot import pipeline
from crossfoot.engine import conclusion
from crossfoot.engine.harness import Inputs
from crossfoot.history.snapshot import SNAPSHOT, encode
from crossfoot.recording import StoredHistory
from crossfoot.releases.status import Status
from crossfoot.schemas.discovery import scan_run
from crossfoot.settings import Settings
from crossfoot.simulator import Shape, build, draw_plan, render
from crossfoot.storage.store import Store

USUAL = Shape(hazards=3, items_per_test=40)


class Nights:
    """Simulates one run a night, and checks and stores each as the flow does."""

    def __init__(self, folder):
        self.folder, self.count = folder, 0
        self.store = Store(str(folder / "reports"))
        self.settings = Settings()
        self.families = None  # naming some saves the time of the other checks

    def write(self, faults=(), edit_plan=None, edit_files=None, **changes):
        self.count += 1
        night = {"seed": self.count, "start": USUAL.start + timedelta(days=self.count)}
        shape = replace(USUAL, **night | changes)
        if edit_plan:
            edit_plan(plan := draw_plan(shape))
        run = render(plan) if edit_plan else build(shape, faults)
        if edit_files:
            edit_files(run)
        return str(run.write(self.folder / f"night-{self.count}"))

    def check(self, journal):
        scan = scan_run(journal)
        history = StoredHistory(Status(self.store, self.settings), scan.harness)
        run = pipeline.read(journal, Inputs(self.settings, history=history), scan)
        if self.families:
            checks, run.catalogue = run.catalogue.checks, copy(run.catalogue)
            run.catalogue.checks = {k: v for k, v in checks.items() if v.family in self.families}
        report = conclusion.report(run)  # the audits take time, and explain no history check
        self.entry = self.store.reports.add(report, {SNAPSHOT: encode(run[run.harness.snapshot])})
        assert not report.crashed
        return report

    def run(self, **changes):
        return self.check(self.write(**changes))


@pytest.fixture
def nights(tmp_path):
    return Nights(tmp_path)
