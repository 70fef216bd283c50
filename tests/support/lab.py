"""A store that is filled with small reports made by hand, so that each rule can be tried alone."""

from datetime import UTC, datetime

from msgspec.structs import replace

from crossfoot.releases.status import Status
from crossfoot.reports.model import (
    AcceptedFinding,
    Attempt,
    CheckedFile,
    CheckResult,
    Decision,
    Setting,
    worst,
)
from crossfoot.settings import Settings
from crossfoot.storage.names import place_of, sortable
from crossfoot.storage.store import LostAttempt, Store
from crossfoot.storage.summaries import Circumstances, JobStart
from support.sample_reports import finding, report

ERROR, WARNING = finding("error", "wrong"), finding("warning", "odd")
CRASHED = [CheckResult("ours", "crashed", 0)]
OTHER_POLICY = {"thresholds": {"lost_share": 0.5}}
PLAIN = [Setting("shots", 0, "variant")]


def at(day):
    return datetime(2026, 9, day, 2, tzinfo=UTC)


def path(day, folder="runs"):
    return f"/{folder}/results_2026-09-{day:02}T02-00-00.json"


def attempt(sut="a", benchmark="t", **fields):
    return Attempt(sut=sut, benchmark=benchmark, **{"score": 0.5, "settings": PLAIN} | fields)


class Lab:
    """A store, filled with reports whose files are named by letters: the main file first.

    R and S are modelbench's result files.
    """

    def __init__(self, location):
        self.store, self.release = Store(location), {"suts": ["a"], "benchmarks": ["t"]}
        self.policy = {}

    def add(self, day, *findings, attempts=None, files="m", folder="runs", job=None, **fields):
        """`fields` are those of the report, or `attachments`, `copies` and `circumstances`."""
        known = Circumstances(job=job and JobStart("nightly", job, sortable(at(day))))
        beside = {"attachments": None, "copies": None, "circumstances": known}
        beside = {name: fields.pop(name, value) for name, value in beside.items()}
        everything = list(range(len(findings)))
        attempts = [attempt()] if attempts is None else attempts
        own = {
            "journal": path(day, folder),
            "started": at(day).isoformat(),
            "finished": True,
            "harness": "lm-eval",
            "crossfoot_version": "1",
            "suts": sorted({each.sut for each in attempts}),
            "benchmarks": sorted({each.benchmark for each in attempts}),
            "attempts": [replace(it, findings=it.findings or everything) for it in attempts],
        }
        names = [CheckedFile("results", it, f"{it}{day}{own['suts']}") for it in files]
        own["files"] = [replace(it, role="record") if it.path in "RS" else it for it in names]
        run = report(*findings, **own | fields)
        run = replace(run, verdict="error" if run.crashed else worst(f.severity for f in findings))
        return self.store.reports.add(run, **beside)

    def lose(self, day, folder="elsewhere", job=None, **fields):
        own = {
            "reason": "It failed.",
            "started": sortable(at(day)),
            "journal": path(day, folder),
            "number": self.store.reports.next_number(),
            "job": job and JobStart(*job, sortable(at(day))),
        } | fields
        self.store.lost.add(LostAttempt(place=place_of(own["journal"]), **own))

    def accept(self, entry, *findings):
        accepted = list(map(AcceptedFinding.of, findings))
        content = self.status.check(entry).run.content
        self.store.decisions.add(
            Decision(by="Ada", reason="x", decided="2026-10-01", digest=content, findings=accepted)
        )

    def delete(self, entry):
        self.store.files.remove(entry.path)

    @property
    def status(self):
        return Status(self.store, Settings(releases={"r": self.release}, policy=self.policy))

    def rows(self, release=None):
        return self.status.board(release).rows

    def states(self, release=None):
        return " ".join(row.state for row in self.rows(release))

    def standing(self, entry):
        return self.status.standing(entry).state

    def is_dealt_with(self, entry, journal=None):
        check = self.status.check(entry)
        return bool(self.status.dealt_with(journal or check.journal, check.files))


def protocol(value, shots=0):
    return [Setting("shots", shots, "variant"), Setting("top_p", value, "protocol")]
