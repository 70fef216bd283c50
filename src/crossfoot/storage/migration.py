"""Fills in what a report stored by Crossfoot 0.1.0 lacks. The stored file stays as it is."""

from msgspec.structs import replace

from crossfoot.reports.model import Attempt, RunReport
from crossfoot.reports.wording import stated


def from_release_0_1(run: RunReport, trial: bool) -> RunReport:
    """It did not say which SUT a finding is about, so each attempt gets the run's verdict."""
    is_calibration = any(check.reason == "calibration writes no record" for check in run.checks)
    sampled = any(finding.check == "whole-prompt-set-used" for finding in run.findings)
    scores = {(row["sut"], row["benchmark"]): stated(row) for row in run.tables.benchmark}
    attempts = [
        Attempt(
            sut=sut,
            benchmark=benchmark,
            verdict=run.verdict,
            findings=list(range(len(run.findings))),
            sampled=sampled,
            score=score,
            grade=grade,
        )
        for sut in run.suts
        for benchmark in run.benchmarks
        for score, grade in [scores.get((sut, benchmark), (None, None))]
    ]
    return replace(run, trial=trial, attempts=[] if is_calibration else attempts)
