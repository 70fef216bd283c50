"""Makes up for what the reports of earlier releases lack, as they are read. No file is changed."""

from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from crossfoot.reports.model import Attempt, MetricValue, RunReport, Setting
from crossfoot.reports.wording import stated
from crossfoot.storage.files import DamagedFile, Files
from crossfoot.storage.names import UNKNOWN_START, Entry, journal_version, sortable
from crossfoot.storage.summaries import CheckSummary

_NO_METRIC = "bypass"  # lm-eval's stand-in for a metric under --predict_only


class _Receipt(msgspec.Struct):
    """What 0.2.0 noted of the last check at a place."""

    checked: datetime
    is_copy: bool = False


def upgraded(run: RunReport, has_overrides: bool) -> RunReport:
    """Gives a report of Crossfoot 0.1.0 or 0.2.0 in today's form."""
    if not run.crossfoot_version:
        return replace(run, trial=has_overrides, attempts=_attempts_of_0_1(run))
    return replace(run, attempts=[_attempt_of_0_2(run, each) for each in run.attempts])


def is_upgraded(check: CheckSummary) -> bool:
    """Says whether an earlier release made a check, so that a new one would store more."""
    return not check.circumstances.number


def comparable(column: Mapping[str, Attempt], harnesses: Set[str | None]) -> Mapping[str, Attempt]:
    """Lets a column of modelbench attempts be compared, if 0.2.0 checked them all.

    It kept a hash of each topic and no settings. Only modelbench's cover the whole protocol.
    """
    if harnesses != {"modelbench"} or any(each.settings for each in column.values()):
        return column

    def settings(attempt: Attempt) -> list[Setting]:
        hashes = attempt.setup or {"setup": ""}
        return [Setting(name, f"#{digest[:8]}", "protocol") for name, digest in hashes.items()]

    return {label: replace(each, settings=settings(each)) for label, each in column.items()}


def saw_more_files(check: CheckSummary, other: CheckSummary) -> bool:
    """Says whether a check of 0.1.0, which kept no digests, faulted a record that is now gone."""
    return check.record_agreed is False and other.record_agreed is None


def saw_these_bytes(check: CheckSummary, journal: str) -> bool:
    """Says whether a file was last written before a check of 0.1.0, which kept no digests."""
    written = datetime.fromtimestamp(journal_version(journal).modified, UTC)
    return sortable(written) <= check.entry.checked


def checks_without_reports(files: Files, places: Iterable[str]) -> list[Entry]:
    """Lists the checks of which 0.2.0 left only a receipt. `places` are those with reports."""
    receipted = {name.removesuffix(".json") for name in files.names("receipts/places")}
    found = []
    for place in sorted(receipted.difference(places)) if receipted else ():
        with suppress(DamagedFile):
            receipt = files.read_json(f"receipts/places/{place}.json", _Receipt)
            if receipt and not receipt.is_copy:
                found.append(Entry(UNKNOWN_START, place, sortable(receipt.checked), "lost"))
    return found


def _attempts_of_0_1(run: RunReport) -> list[Attempt]:
    """Gives each model all the findings, since 0.1.0 did not say which one a finding is about."""
    if any(check.reason == "calibration writes no record" for check in run.checks):
        return []
    sampled = any(finding.check == "whole-prompt-set-used" for finding in run.findings)
    scores = {(row["sut"], row["benchmark"]): stated(row) for row in run.tables.benchmark}
    return [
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


def _attempt_of_0_2(run: RunReport, attempt: Attempt) -> Attempt:
    """Takes the attempt's metrics from the report's table, where 0.2.0 kept them."""
    if (attempt.metric or "").partition(",")[0] == _NO_METRIC:
        return replace(attempt, predictions_only=True, score=None)
    names = [attempt.benchmark, *attempt.parts]
    rows = [
        row
        for row in run.tables.metric
        if row["sut"] == attempt.sut and row["benchmark"] in names and row["score"] is not None
    ]
    rows.sort(key=lambda row: (names.index(row["benchmark"]), not row["headline"]))
    metrics = [MetricValue(it["benchmark"], it["metric"], it["score"], it["stderr"]) for it in rows]
    return replace(attempt, metrics=metrics)
