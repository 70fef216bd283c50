"""The state of every subject, from the store, the settings in force and the date.

`Status` is the one place that says what is ready. The board, the table, the export, `verify`,
`accept`, the pages and the alerts all ask it. It decides in four steps:

1. `checks.py` picks the checks that stand for each run.
2. `attempts.py` judges each attempt by its findings and by the last sound attempt before it.
3. `subjects.py` picks the attempt that counts, and withdraws `ready` at any doubt.
4. `release.py` sets the subjects of a release side by side.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from functools import cached_property
from typing import Literal, NamedTuple

from crossfoot.errors import UsageError
from crossfoot.releases import release as releases
from crossfoot.releases.attempts import CHECK_AGAIN, JudgedAttempt, Name, Series, accepts
from crossfoot.releases.checks import StoredRun, check_order
from crossfoot.releases.lost import REPORT_GONE
from crossfoot.releases.release import Part, Pick
from crossfoot.releases.subjects import Subjects, badness
from crossfoot.reports.board import Board, Running, State, Subject
from crossfoot.reports.model import Decision, Finding
from crossfoot.reports.wording import acceptance
from crossfoot.settings import Settings
from crossfoot.storage import upgrade
from crossfoot.storage.names import Entry, place_of
from crossfoot.storage.store import LostAttempt, Store
from crossfoot.storage.summaries import CheckSummary


class RunStanding(NamedTuple):
    """How a run stands as a whole, which is whether its files can go out."""

    state: State | Literal["replaced", "trial"]
    reason: str
    rows: Sequence[Subject] = ()  # of those of its attempts that count
    replaced_by: Entry | None = None
    findings: Sequence[Finding] = ()  # those that wait for a decision
    decisions: Sequence[Decision] = ()
    target: str | None = None  # what `accept` takes, if a decision can help

    @property
    def refusal(self) -> str | None:
        """Completes "The run is …", unless it is ready."""
        if self.state == "ready":
            return None
        if self.state == "replaced":
            return self.reason[0].lower() + self.reason[1:]
        return f"{'waiting for review' if self.state == 'review' else self.state}: {self.reason}"


class Status(Subjects):
    """The store as it is now. To see changes, make a new one with the same `Store`."""

    def __init__(self, store: Store, settings: Settings, today: date | None = None) -> None:
        super().__init__(store, settings, today)
        self._picks: dict[str, list[Pick]] = {}  # by release

    # Boards

    def board(self, release: str | None = None) -> Board:
        """Lists the subjects of a release, or else every subject in the store."""
        rows = [each.subject for each in self.parts(release)]
        ready = bool(rows) and all(row.state == "ready" for row in rows)
        suts = {row.sut for row in rows}
        running = [
            run
            for run in self.store.running.all()
            if (release is None or suts.intersection(run.suts)) and not self.has_ended(run)
        ]
        return Board(ready=ready, rows=rows, release=release, running=running)

    def parts(self, release: str | None) -> list[Part]:
        """Lists the rows of a board, each with the attempt that it rests on."""
        if release is None:
            picks = self._current_picks(sorted(self._all, key=lambda each: each.name[::-1]))
        else:
            picks = self._picks_of(release)
        return [Part(releases.row(self, each), each.judged) for each in picks]

    def of_job(self, job: str, sut: str | None) -> list[Subject]:
        """Gives the rows of the subjects that a job has run for one of its models."""
        held = [
            series
            for lost in self.losses.open
            if lost.job and (lost.job.job, lost.job.sut) == (job, sut)
            for series in self.losses.subjects(lost)
        ]
        return self._rows(sorted({*self.losses.of_job(job, sut), *held}, key=lambda it: it.name))

    def earlier_in_releases(self, series: Series) -> list[JudgedAttempt]:
        """Lists a subject's attempts that a release shows although a later one counts.

        Those are its earlier repeats, and those that a `where` asks for.
        """
        keys = self._runs_in_releases.get(series, set()) - {self.current(series).check.run.key}
        attempts = self.judge.attempts(series)
        worst = (
            self.worst(it for it in attempts if it.check.run.key == key) for key in sorted(keys)
        )
        return list(filter(None, worst))

    # Runs

    def runs(self) -> list[CheckSummary]:
        """Lists a standing check of each run, oldest first."""
        runs = sorted(self._runs.values(), key=lambda run: run.rank)
        return [max(run.standing, key=check_order) for run in runs]

    def trials(self) -> list[CheckSummary]:
        return sorted((each for each in self.listing.checks if each.trial), key=check_order)

    def run_of(self, check: CheckSummary) -> StoredRun:
        return self._runs[check.run.key]

    def check(self, entry: Entry) -> CheckSummary | None:
        return self._by_entry.get(entry)

    def standing(self, entry: Entry) -> RunStanding:
        """Says how the files that a stored report is about stand now."""
        if not (check := self.check(entry)):
            return RunStanding("review", REPORT_GONE, target=entry.path)
        if check.trial:
            return RunStanding("trial", "It is a trial, which changes no state.")
        return self._standing(check, None)

    def standing_check(self, check: CheckSummary) -> CheckSummary | None:
        """Finds the check that stands for the files of this one, unless the run now has others."""
        run = self.run_of(check)
        if fuller := [each for each in run.fuller if set(check.files) <= set(each.files)]:
            return fuller[0]
        its = [each for each in run.standing if set(check.files) <= set(each.files)]
        return min(its, key=lambda each: len(each.files), default=None)

    def has_ended(self, run: Running) -> bool:
        """Says whether a run that was under way has had its final check."""
        here = self.checks_by.get(place_of(run.journal), [])
        return any(each.started == run.started for each in here)

    def record_agreed(self, journal: str, sha256: str) -> bool:
        """Says whether this main file was last seen with a record in which no error was found."""
        unhashed = [each for each in self.checks_by.get(place_of(journal), []) if not each.files]
        checks = [*unhashed, *self.checks_by.get(sha256, [])]
        said = (it.record_agreed for it in reversed(checks) if it.record_agreed is not None)
        return next(said, False)

    def of_journal(self, journal: str) -> RunStanding | None:
        """Says how the run that was last checked at this path stands, if one was."""
        here = self.checks_by.get(place_of(journal))
        return self._standing(here[-1], None) if here else None

    def refusal(self, sha256: str, release: str | None = None) -> str | None:
        """Says why the file with this digest cannot go out, or returns None if it can.

        With no `release`, a score that is in some releases must be ready in one of them.
        """
        if release is not None:
            self._picks_of(release)  # an unknown name is a usage error, whatever the file
        checks = self.checks_by.get(sha256, [])
        if its := [each for each in checks if each in self.run_of(each).standing]:
            refusals = [
                self._standing(check, release).refusal or (None if release else self._held(check))
                for check in its
            ]
            return None if None in refusals else refusals[-1]
        if checks:
            why = "blocked: it had errors, and" if checks[-1].verdict == "error" else "replaced:"
            return f"{why} the check that stands for its run is of other files."
        if any(sha256 in each.files for each in self.trials()):
            return "never checked, except in a trial."
        return "never checked: no stored report has a file with these bytes."

    def counting(self, check: CheckSummary, release: str | None = None) -> list[Pick]:
        """Lists the attempts of a check that count: in this release, or else anywhere."""
        if release is not None:
            return [it for it in self._picks_of(release) if it.judged and it.judged.check is check]
        found: dict[Name, Pick] = {}
        for series in self.series_of(check):
            if (judged := self.current(series)).check is check:
                found[series.name] = Pick(series.name, series, judged)
        if len(found) != len(check.attempts):  # a release may pick one that is not the latest
            picked = [it for name in self.settings.releases for it in self.counting(check, name)]
            ready = [it for it in picked if it.judged and it.judged.state == "ready"]
            for pick in *ready, *picked:
                found.setdefault(pick.name, pick)
        return list(found.values())

    def dealt_with(self, journal: str, sha256s: Sequence[str]) -> CheckSummary | None:
        """Finds the check that makes another of these files needless, if there is one.

        `sha256s` are the digests of the run's files as they are now, the main file first. The check
        saw at least these files, its alert is queued, and it still counts or no longer matters.
        """
        place = place_of(journal)
        if any(each.place == place and not each.content for each in self.losses.open):
            return None  # the last check there failed
        fitting = [
            each
            for each in self.checks_by.get(sha256s[0], [])
            if set(sha256s) <= set(each.files) and each.fits_name(journal)
        ]
        # If the files there have changed, even back to known ones, a check must say so.
        for last in self.checks_by.get(place, [])[-1:]:
            is_unchanged = last in fitting if last.files else upgrade.saw_these_bytes(last, journal)
            fitting = [last] if is_unchanged else []
        if not fitting or fitting[-1].entry.checked in self._untold:
            return None
        return None if self._needs_check(fitting[-1]) else fitting[-1]

    def to_check_again(self) -> list[str]:
        """Lists the runs that count for some subject, and whose own checks no longer do."""
        doubted = (run for run in self._runs.values() if self._needs_check(run.standing[0]))
        return sorted({check.journal for run in doubted for check in run.checks})

    @cached_property
    def checks_by(self) -> dict[str, list[CheckSummary]]:
        """Lists the checks but for trials, in order, by place and by the digest of each file."""
        found = defaultdict(list)
        for check in sorted(self.listing.checks, key=check_order):
            if not check.trial:
                for key in check.place, *check.files:
                    found[key].append(check)
        return dict(found)

    def _standing(self, asked: CheckSummary, release: str | None) -> RunStanding:
        """Says how a check's files stand, which is as the worst of their scores does."""
        if not (check := self.standing_check(asked)):
            reason = "Replaced by a check of its run with other files."
            return RunStanding("replaced", reason, replaced_by=self.run_of(asked).standing[0].entry)
        if not check.attempts:
            return self._standing_without_attempts(check)
        picks = self.counting(check, release)
        if release and not picks:
            return self._standing_outside(check, release)
        standing = self._standing_if_ready(check, picks)
        worst = max((each.judged for each in picks if each.judged), key=badness, default=None)
        if worst and worst.state != "ready":
            subject = f"{worst.brief.sut} on {worst.brief.benchmark}. "
            reason = subject + worst.reason if check.attempts[1:] else worst.reason
            return standing._replace(state=worst.state, reason=reason)
        names = {each.name for each in picks}
        for series in (each for each in self.series_of(check) if each.name not in names):
            if objection := self._objection_to_replaced(check, series, stands_alone=not picks):
                state, reason, replaced_by = objection
                return standing._replace(state=state, reason=reason, replaced_by=replaced_by)
        return standing

    def _held(self, check: CheckSummary) -> str | None:
        """Says why a score of a run is held back by every release that has it, if one is."""
        run, objections = self.run_of(check), defaultdict(list)
        for name in self.settings.releases:
            for pick in self._picks_of(name):
                if pick.judged and pick.judged.run is run:
                    objections[pick.name].append((name, pick.judged))
        for its in objections.values():
            if all(judged.state != "ready" for _, judged in its):
                name, judged = its[0]
                return RunStanding(judged.state, f"In release {name}: {judged.reason}").refusal
        return None

    def _standing_outside(self, check: CheckSummary, release: str) -> RunStanding:
        """Says how a check stands that no row of the release rests on. A copy of one can go out."""
        standing, run = self._standing(check, None), self.run_of(check)
        if standing.state != "ready":
            return standing
        picked = (each.judged for each in self._picks_of(release) if each.judged)
        if worst := max((it for it in picked if it.run is run), key=badness, default=None):
            return standing._replace(state=worst.state, reason=worst.reason)
        return RunStanding("replaced", f"Not what release {release} publishes.")

    def _standing_if_ready(self, check: CheckSummary, picks: Sequence[Pick]) -> RunStanding:
        """Gathers a check's rows, its decisions and the findings that wait for one."""
        beside = filter(None, map(self.beside_current, self.series_of(check)))
        watched = [each.judged for each in picks if each.judged]
        watched += [each for each in beside if each.check is check]
        if any(each.has_doubts for each in check.attempts):  # a column can ask for such a metric
            watched += [each for each in self._picked_by_releases() if each.check is check]
        findings = {(it.check, it.message): it for each in watched for it in each.findings}
        decisions = self.decisions.get(check.run.content, [])
        return RunStanding(
            "ready",
            " ".join(map(acceptance, decisions)) or "It passed.",
            [releases.row(self, each) for each in picks],
            findings=list(findings.values()),
            decisions=decisions,
            target=next(filter(None, (each.target for each in watched)), None),
        )

    def _objection_to_replaced(
        self, check: CheckSummary, series: Series, stands_alone: bool
    ) -> tuple[State | Literal["replaced"], str, Entry | None] | None:
        """Says why a file cannot go out that holds a score which another check now gives.

        It can if that score was sound and its subject is ready, as long as the file also holds a
        score that counts, or is a copy of the run that does.
        """
        current = self.current(series)
        is_copy = current.run is self.run_of(check)
        if is_copy and current.state != "ready":
            return current.state, _whose(current.check, check) + current.reason, None
        for own in (each for each in self.judge.attempts(series) if each.check is check):
            is_sound = self.as_of_today(own).state == current.state == "ready"
            is_needed = not stands_alone or (is_copy and own.brief.score == current.brief.score)
            if not (is_sound and is_needed):
                return "replaced", _why_replaced(own, current), current.check.entry
        return None

    def _standing_without_attempts(self, check: CheckSummary) -> RunStanding:
        """Says how a run stands that was refused, or that scores no model."""
        decisions = self.decisions.get(check.run.content, [])
        lost = next((it for it in self.losses.all if it.address == check.entry.path), None)
        if not lost:
            waiting = [it for it in check.findings if not any(accepts(d, it) for d in decisions)]
            return RunStanding(
                "blocked" if check.verdict == "error" else "review",
                "It has no score.",
                findings=waiting,
                decisions=decisions,
                target=check.entry.path if waiting and not check.crashed else None,
            )
        if not self.is_pending(lost):
            reason = f"No longer holding any score back. {lost.reason}"
            return RunStanding("replaced", reason, decisions=decisions)
        rows = self._rows(self.held_by(lost))
        state: State = "review" if rows else "blocked"
        return RunStanding(state, lost.reason, rows, findings=check.findings, target=lost.address)

    def is_pending(self, lost: LostAttempt) -> bool:
        """Says whether a lost attempt is open, and later attempts have not made up for it."""
        if lost not in self.losses.open:
            return False
        if self.held_by(lost) or not self.losses.subjects(lost):
            return True
        return any(each.lost is lost for each in self._picked_by_releases())

    def _picked_by_releases(self) -> Iterator[JudgedAttempt]:
        picks = (pick for name in self.settings.releases for pick in self._picks_of(name))
        return (pick.judged for pick in picks if pick.judged)

    def _needs_check(self, check: CheckSummary) -> bool:
        """Says whether a run counts for some subject, and only a new check can make it ready."""
        for each in self.run_of(check).standing:
            if self.rules.objection(each) or each.entry in self.listing.gone:
                if self.counting(each):
                    return True
            elif upgrade.is_upgraded(each) and each.entry in self._lacking_facts:
                return True
        return False

    @cached_property
    def _lacking_facts(self) -> set[Entry]:
        """Gives the reports that hold a row back because they hold too little."""
        shown = [*map(self.current, self._all), *self._picked_by_releases()]
        return {each.check.entry for each in shown if each.next_step == CHECK_AGAIN}

    def _current_picks(self, series: Sequence[Series]) -> list[Pick]:
        self.read_ahead(series)
        return [Pick(each.name, each, self.current(each)) for each in series]

    def _rows(self, series: Sequence[Series]) -> list[Subject]:
        return [releases.row(self, each) for each in self._current_picks(series)]

    def _picks_of(self, name: str) -> list[Pick]:
        if name not in (known := self.settings.releases):
            names = f" They have {', '.join(known)}." if known else ""
            raise UsageError(f"The settings have no [releases.{name}].{names}")
        if name not in self._picks:
            self._picks[name] = releases.picks(self, known[name])
        return self._picks[name]

    @cached_property
    def _runs_in_releases(self) -> dict[Series | None, set[str]]:
        """Gives the keys of each subject's runs in those releases that can show earlier ones."""
        found = defaultdict(set)
        for name, release in self.settings.releases.items():
            has_where = any(it.where for it in release.rows.values())
            if has_where or any(it.where or it.repeats > 1 for it in release.columns.values()):
                for pick in self._picks_of(name):
                    if pick.judged:
                        found[pick.series].add(pick.judged.check.run.key)
        return dict(found)

    @cached_property
    def _by_entry(self) -> dict[Entry, CheckSummary]:
        return {each.entry: each for each in self.listing.checks}

    @cached_property
    def _untold(self) -> set[str]:
        return self.store.reports.untold()


def _whose(counting: CheckSummary, check: CheckSummary) -> str:
    """Introduces the reason of one check of a run, where it is given for another."""
    if counting.place != check.place:
        return f"Its copy {counting.journal}: "
    return "A check with more of its files: " if counting is not check else ""


def _why_replaced(judged: JudgedAttempt, current: JudgedAttempt) -> str:
    subject = f"{judged.brief.sut} on {judged.brief.benchmark}"
    by = "a whole run" if current.is_whole and not judged.is_whole else "a later attempt"
    return f"Replaced by {by} at {subject}: {current.check.journal}"
