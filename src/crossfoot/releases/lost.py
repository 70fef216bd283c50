"""The attempts that have no usable report, and the subjects that each of them holds back."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from functools import cached_property
from itertools import takewhile
from posixpath import basename, dirname
from typing import NamedTuple

from crossfoot.releases.attempts import JudgedAttempt, Series
from crossfoot.releases.checks import StoredRun, check_order, time_of_check
from crossfoot.reports.model import Decision
from crossfoot.storage.names import Entry, task_in_name, time_in_name
from crossfoot.storage.reports import Listing
from crossfoot.storage.store import LostAttempt
from crossfoot.storage.summaries import CheckSummary, JobStart

REPORT_GONE = "Its report is damaged, or gone from the store."

_WIDEST_TIME_ZONES = timedelta(hours=26)


class _TriedByJob(NamedTuple):
    start: JobStart
    series: Series
    is_sampled: bool


class Losses:
    """A lost attempt is open until it is checked after all, or a person accepts the loss."""

    def __init__(
        self,
        recorded: Sequence[LostAttempt],
        listing: Listing,
        runs: Collection[StoredRun],
        series: Sequence[Series],
        decisions: Mapping[str | None, list[Decision]],
    ) -> None:
        self._checks = [check for run in runs for check in run.checks]
        self._series = series
        self._subjects: dict[LostAttempt, set[Series]] = {}
        self.all = [*recorded, *map(self._unreadable, listing.unreadable), *_refused(runs)]
        self.unchecked = [each for each in self.all if not self._was_checked_since(each)]
        self.unchecked.sort(key=lambda each: (each.started, each.address), reverse=True)
        self.open = [each for each in self.unchecked if each.key not in decisions]

    def after(self, series: Series, judged: JudgedAttempt) -> list[LostAttempt]:
        """Lists those that may be later attempts at a subject, the latest first."""
        later = takewhile(lambda each: each.started >= judged.rank, self.unchecked)
        return [it for it in later if series in self.subjects(it) and self.follows(it, judged)]

    def follows(self, lost: LostAttempt, judged: JudgedAttempt) -> bool:
        """Says whether a lost attempt may have begun after another attempt."""
        is_earlier = not judged.run.is_misdated and _came_before(lost, judged.check)
        return lost.started >= judged.rank and not is_earlier

    def subjects(self, lost: LostAttempt) -> set[Series]:
        """Tells which subjects it was at: by its job, header, name, folder or else its harness."""
        if lost not in self._subjects:
            self._subjects[lost] = set(self._attributed(lost))
        return self._subjects[lost]

    def of_job(self, job: str, sut: str | None) -> set[Series]:
        """Gives the subjects that a job has tried, for one of its models or else for all."""
        return {tried.series for tried in self._tried_by(job, sut)}

    def _attributed(self, lost: LostAttempt) -> Iterable[Series]:
        if lost.job and (by_job := self._tried_by(lost.job.job, lost.job.sut)):
            return _due_at(lost.job, [each for each in by_job if not each.is_sampled])
        possible = [
            each
            for each in self._series
            if (not lost.suts or each.name[0] in lost.suts)
            and (not lost.benchmarks or each.name[1] in lost.benchmarks)
        ]
        if lost.suts:
            return possible
        if of_task := self._of_task.get(task_in_name(lost.journal or "") or ""):
            possible = [each for each in possible if each in of_task]
        folder = dirname(lost.journal or "")
        names = set(folder.split("/"))
        nearby = self._in_folder[folder] | self._in_folder[lost.place]
        by_folder = [it for it in possible if it in nearby or names & _folder_names(it.name[0])]
        return by_folder or [
            it for it in possible if it.harness in (lost.harnesses or [it.harness])
        ]

    def _tried_by(self, job: str, sut: str | None) -> list[_TriedByJob]:
        return [each for each in self._by_job[job] if sut in (None, each.start.sut)]

    @cached_property
    def _by_job(self) -> dict[str, list[_TriedByJob]]:
        found = defaultdict(list)
        for series in self._series:
            for run, _, brief in series.tried:
                for start in filter(None, (each.circumstances.job for each in run.checks)):
                    found[start.job].append(_TriedByJob(start, series, brief.sampled))
        return found

    @cached_property
    def _in_folder(self) -> dict[str, set[Series]]:
        """Gives the subjects that have had a run in each folder, and at each place."""
        found: dict[str, set[Series]] = defaultdict(set)
        for series in self._series:
            for check in (each for tried in series.tried for each in tried.run.checks):
                found[dirname(check.journal)].add(series)
                found[check.place].add(series)
        return found

    @cached_property
    def _of_task(self) -> dict[str | None, set[Series]]:
        """Gives the subjects by the task that their runs' files were named after."""
        found = defaultdict(set)
        for series in self._series:
            for tried in series.tried:
                found[task_in_name(tried.check.journal)].add(series)
        return found

    @cached_property
    def _checks_by(self) -> dict[str, list[CheckSummary]]:
        """Gives the checks by their place, and by the name and the digest of their main file."""
        found = defaultdict(list)
        for check in self._checks:
            for key in check.place, basename(check.journal), *check.files[:1]:
                found[key].append(check)
        return found

    def _was_checked_since(self, lost: LostAttempt) -> bool:
        """Says whether a report stands for it: of the same bytes, its place or a whole copy."""
        journal = lost.journal or ""
        if any(each.fits_name(journal) for each in self._checks_by.get(lost.sha256 or "", [])):
            return True
        if any(_takes_its_place(each, lost) for each in self._checks_by.get(lost.place, [])):
            return True
        alike = self._checks_by.get(basename(journal), []) if time_in_name(journal) else []
        copies = (each for each in alike if each.place != lost.place)
        copied = {(it.sut, it.benchmark) for each in copies for it in each.attempts}
        return bool(copied and copied & {each.name for each in self.subjects(lost)})

    def _unreadable(self, entry: Entry) -> LostAttempt:
        alike = (each for each in self._checks if each.entry.benchmark_key == entry.benchmark_key)
        return LostAttempt(
            reason=REPORT_GONE,
            started=min(entry.started, time_of_check(entry)),  # "unknown" sorts after any time
            place=entry.place,
            after=entry.checked,
            benchmarks=next((each.benchmarks for each in alike), ()),
            address=entry.path,
        )


def _refused(runs: Collection[StoredRun]) -> Iterator[LostAttempt]:
    """Gives the runs whose checks found errors, and no attempt to which to give them."""
    for run in runs:
        for check in run.standing:
            if check.verdict == "error" and not (check.attempts or (check.finished and check.suts)):
                problem = check.findings[0].problem if check.findings else "Its check crashed."
                last = max(run.checks, key=check_order)
                yield LostAttempt(
                    reason=problem,
                    started=run.rank,
                    place=last.place,
                    number=last.circumstances.number and last.circumstances.number + 1,
                    after=last.entry.checked,
                    harnesses=check.circumstances.harnesses or (check.harness,),
                    journal=last.journal,
                    suts=check.suts,
                    benchmarks=check.benchmarks,
                    job=check.circumstances.job,
                    address=check.entry.path,
                    content=check.run.content,
                )


def _due_at(lost: JobStart, tried: Sequence[_TriedByJob]) -> set[Series]:
    """Tells which of a job's subjects one of its starts would have tried.

    That can be any of them, until the job has run again. After that, a checkpoint or a task that
    it has moved on from is no longer held back.
    """
    due = set()
    for sut in {each.start.sut for each in tried}:
        its = [each for each in tried if each.start.sut == sut]
        since = {each.series for each in its if each.start.started > lost.started}
        before = [each for each in its if each.start.started <= lost.started]
        if since:
            starts = {each.start.started for each in before} - {lost.started}
            last = max(starts, default="")
            names = {each.name for each in since}
            before = [
                it for it in before if it.start.started >= last and it.series.name not in names
            ]
        due |= since | {each.series for each in before}
    return due


def _takes_its_place(check: CheckSummary, lost: LostAttempt) -> bool:
    """Says whether a check at a lost attempt's place came later, and is not of another model."""
    is_of_another = bool(lost.suts and check.suts) and set(lost.suts).isdisjoint(check.suts)
    if is_of_another and not lost.job:  # a job can have a name of its own for a model
        return False
    if lost.number:
        return check.circumstances.number >= lost.number
    return check.entry.checked > lost.after


def _came_before(lost: LostAttempt, check: CheckSummary) -> bool:
    """Says whether a run is known to be no earlier than a lost one, whatever their dates say."""
    if lost.job and (job := check.circumstances.job) and job.job == lost.job.job:
        return job.started >= lost.job.started
    if lost.started == check.entry.started:
        return lost.place != check.place
    return _is_named_earlier(lost.journal or "", check.journal)


def _is_named_earlier(journal: str, other: str) -> bool:
    """Compares the times in two files' names. Folders of one name are taken to share a clock."""
    own, its = time_in_name(journal), time_in_name(other)
    if not (own and its):
        return False
    is_alike = basename(dirname(journal)) == basename(dirname(other))
    has_same_clock = own.zone == its.zone and (own.zone or is_alike)
    return its.time - own.time > (timedelta() if has_same_clock else _WIDEST_TIME_ZONES)


def _folder_names(model: str) -> set[str]:
    """Gives the names that a folder of this model's runs is likely to have."""
    return {model.replace("/", "__"), basename(model)} - {""}
