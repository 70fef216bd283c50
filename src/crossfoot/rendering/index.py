"""A page over the stored reports: each SUT's verdicts and score trend, by benchmark."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple
from urllib.parse import quote

from crossfoot.rendering import pages
from crossfoot.rendering.trend_figure import Night, trend
from crossfoot.reports.model import RunReport, Verdict
from crossfoot.reports.wording import first_cause, named_grade, stated
from crossfoot.storage.files import StoreError
from crossfoot.storage.reports import Entry, Reports, latest_per_journal

INDEX = "index.html"  # in the store's root, from where its links start
PAGE = "report.html"  # the attachment that holds a run's HTML report


class Listed(NamedTuple):
    """One SUT's part in one run."""

    name: str
    started: str | None
    verdict: Verdict
    cause: str
    link: str
    score: float | None
    grade: str | None
    hazards: dict[str, float]


def render(reports: Reports, entries: Iterable[Entry]) -> str:
    """`entries` are those of `latest`. A report that cannot be read is named, and stops nothing."""
    series: dict[str, dict[str, list[Listed]]] = defaultdict(lambda: defaultdict(list))
    verdicts, unreadable = [], []
    for entry in entries:
        try:
            stored = reports.load(entry)
        except StoreError as error:
            unreadable.append(str(error))
            continue
        link = quote(entry.attachment_path(PAGE) if PAGE in stored.attachments else entry.path)
        verdicts.append(stored.run.verdict)
        for benchmark, sut, listed in _parts(stored.run, link):
            series[benchmark][sut].append(listed)
    return pages.fill(
        "index.html",
        series=series,
        verdicts=verdicts,
        unreadable=unreadable,
        trend=lambda runs: trend(list(_nights(runs))),
    )


def latest(reports: Reports) -> list[Entry]:
    """The latest report of each journal, newest run first."""
    return latest_per_journal(reports.entries())


def _parts(run: RunReport, link: str) -> Iterator[tuple[str, str, Listed]]:
    overall = {(row["benchmark"], row["sut"]): row for row in run.tables.benchmark}
    head = run.run_id or run.journal, run.started, run.verdict, first_cause(run), link
    for benchmark in run.benchmarks or [""]:
        for sut in run.suts or [""]:
            whole = overall.get((benchmark, sut))
            score, grade = stated(whole) if whole else (None, None)
            hazards = {
                row["hazard"]: its
                for row in run.tables.hazard
                if (row["benchmark"], row["sut"]) == (benchmark, sut)
                and (its := stated(row)[0]) is not None
            }
            yield (
                benchmark,
                sut,
                Listed(*head, score, named_grade(whole, grade) if whole else None, hazards),
            )


def _nights(runs: list[Listed]) -> Iterator[Night]:
    for run in reversed(runs):
        scores = [*run.hazards.values(), *([] if run.score is None else [run.score])]
        # A wrong score can be any number, and would squash the rest of the trend.
        if run.started and scores and all(0 <= score <= 100 for score in scores):
            yield Night(datetime.fromisoformat(run.started), run.verdict, run.score, run.hazards)
