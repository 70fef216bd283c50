"""Picks the attempt that counts for each subject today, and withdraws `ready` at any doubt."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import cached_property
from itertools import groupby
from shlex import quote

from msgspec.structs import replace

from crossfoot.releases.attempts import CHECK_AGAIN, Judge, JudgedAttempt, Series, series_by_name
from crossfoot.releases.checks import Rules, stored_runs
from crossfoot.releases.lost import REPORT_GONE, Losses
from crossfoot.reports.board import STATES
from crossfoot.reports.comparison import SUBJECT_KINDS, identity
from crossfoot.reports.model import Attempt
from crossfoot.reports.wording import acceptance
from crossfoot.settings import Settings
from crossfoot.storage.files import DamagedFile
from crossfoot.storage.names import Entry, sortable
from crossfoot.storage.store import LostAttempt, Store
from crossfoot.storage.summaries import CheckSummary


class Subjects:
    """The subjects of a store, each by itself. `Status` adds the releases and the runs."""

    def __init__(self, store: Store, settings: Settings, today: date | None = None) -> None:
        self.store, self.settings, self.today = store, settings, today or date.today()
        self.rules = Rules.of(settings, self.today)
        self.listing = store.reports.listing()
        self.decisions = store.decisions.all()
        clock_seconds = settings.policy.thresholds.clock_seconds
        self._runs = stored_runs(self.listing.checks, self.listing.gone, self.rules, clock_seconds)
        self.series = series_by_name(self._runs.values())
        self.judge = Judge(store, settings, self.today, self.series, self.decisions)
        self._all = [each for its in self.series.values() for each in its]
        self._latest: dict[Series, JudgedAttempt] = {}
        self._current: dict[Series, JudgedAttempt] = {}

    def latest(self, series: Series, attempts: Sequence[JudgedAttempt]) -> JudgedAttempt:
        """Picks the attempt that counts among some at one subject, and gives its state today.

        It is the latest, never the best. A sample displaces no whole attempt, and predictions
        displace nothing. Of attempts that began at once, the worst counts.
        """
        whole = (each for each in reversed(attempts) if each.is_whole)
        not_predictions = (each for each in reversed(attempts) if not each.brief.predictions_only)
        passed_over: list[JudgedAttempt] = []
        for pool in whole, not_predictions, reversed(attempts):
            for _, group in groupby(pool, lambda each: each.rank):
                tied = list(group)
                if judged := self.worst(tied):
                    return self._with_later_losses(series, judged, passed_over)
                passed_over += tied
        return replace(attempts[-1], findings=()).in_review(REPORT_GONE, "Run it again.")

    def worst(self, attempts: Iterable[JudgedAttempt]) -> JudgedAttempt | None:
        """Picks the attempt that stands worst today. One whose loss was accepted is left out."""
        standing = map(self.as_of_today, attempts)
        left = [each for each in standing if not (each.lost and each.lost.key in self.decisions)]
        return max(left, key=badness, default=None)

    def has_report(self, judged: JudgedAttempt) -> bool:
        """Says whether an attempt's report is in the store and can be read."""
        return self._attempts_in(judged.check.entry) is not None

    def as_of_today(self, judged: JudgedAttempt) -> JudgedAttempt:
        """Withdraws an attempt's state if its report is gone or its check no longer counts."""
        check = judged.check
        if not self.has_report(judged):
            if judged.state == "blocked" and judged.run.standing[1:]:
                return judged  # or accepting the loss would let a check with fewer files stand
            lost = _lost_report(judged)
            step = f"{CHECK_AGAIN} {_how_to_accept(lost)}"
            return replace(judged, findings=()).in_review(REPORT_GONE, step, lost)
        if (objection := self.rules.objection(check)) and check not in judged.run.fuller:
            return judged.in_review(objection, CHECK_AGAIN)
        if judged.state != "ready":
            return judged
        if check.lacks_copy:
            reason = "Its result file cannot go out, since it is damaged or holds a credential."
            return judged.in_review(reason, f"Mend the file. {CHECK_AGAIN}")
        if not all(map(self.store.reports.has_copy, check.copies)):
            return judged.in_review("The store has lost its copy of the result file.", CHECK_AGAIN)
        return judged

    def current(self, series: Series) -> JudgedAttempt:
        """Gives a subject's state, with the attempt that it rests on."""
        if series not in self._current:
            judged = self._latest_of_all(series)
            if judged.check.copies:
                others = map(self._latest_of_all, self.series_of(judged.check))
                judged = unless_file_is_shared(judged, others)
            self._current[series] = judged
        return self._current[series]

    def beside_current(self, series: Series) -> JudgedAttempt | None:
        """Gives an attempt that changes no state and may still be news.

        That is a later sample, or the latest of those that a misdated run hides.
        """
        current, attempts = self.current(series), self.judge.attempts(series)
        if current.run.is_misdated:
            others = [it for it in attempts if not it.run.is_misdated]
        else:
            others = [it for it in attempts if it.rank > current.rank]
        return self.worst(it for it in others if it.rank == others[-1].rank)

    def sharing_replies(self, check: CheckSummary) -> list[Series]:
        """Lists the subjects of other models that have given the replies of this run."""
        replies = {(each.benchmark, each.replies) for each in check.attempts if each.replies}
        benchmarks = {benchmark for benchmark, _ in replies}
        return [
            series
            for series in self._all
            if series.name[1] in benchmarks
            and series.name[0] not in check.suts
            and any((series.name[1], it.brief.replies) in replies for it in series.tried)
        ]

    def series_of(self, check: CheckSummary) -> list[Series]:
        """Lists the subjects that a run was an attempt at."""
        return [
            series
            for brief in check.attempts
            for series in self.series.get((brief.sut, brief.benchmark), [])
            if series.harness == check.harness
            and (
                not brief.has_settings
                or (series.model, series.variant) == (brief.model, brief.variant)
            )
        ]

    def history(self, subject_id: str) -> list[JudgedAttempt]:
        """Lists a subject's attempts, oldest first, each in its own state."""
        series = self.by_id.get(subject_id)
        return self.judge.attempts(series) if series else []

    def lost(self, subject_id: str) -> list[LostAttempt]:
        """Lists the lost attempts that may have been at a subject, oldest first."""
        series = self.by_id.get(subject_id)
        return [it for it in reversed(self.losses.unchecked) if series in self.losses.subjects(it)]

    def attempt(self, judged: JudgedAttempt) -> Attempt:
        """Reads an attempt from its report. If that is gone, the attempt has only its names."""
        check, brief = judged.check, judged.brief
        attempts = self._attempts_in(check.entry)
        if attempts is None:
            return Attempt(sut=brief.sut, benchmark=brief.benchmark)
        return attempts[brief.position]

    def baseline(self, harness: str, attempt: Attempt, started: datetime) -> JudgedAttempt | None:
        """Finds the last sound attempt at the same subject that began before a new one."""
        subject = tuple(identity(attempt.settings, [kind]) for kind in SUBJECT_KINDS)
        named = self.series.get((attempt.sut, attempt.benchmark), [])
        named = [each for each in named if each.harness == harness]
        own = next((each for each in named if (each.model, each.variant) == subject), None)
        if own:
            attempts = self.judge.attempts(own)
        else:  # an attempt that states no settings may be at this subject
            attempts = [it for each in named for it in self.judge.attempts(each)]
            attempts = [each for each in attempts if not each.brief.has_settings]
        start = sortable(started)
        earlier = [it for it in attempts if it.rank < start and it.check.entry.started != start]
        return self.judge.baseline(own or named[0], earlier, attempt, start) if earlier else None

    @cached_property
    def losses(self) -> Losses:
        runs = self._runs.values()
        return Losses(self.store.lost.all(), self.listing, runs, self._all, self.decisions)

    @cached_property
    def by_id(self) -> dict[str, Series]:
        return {each.id: each for each in self._all}

    def held_by(self, lost: LostAttempt) -> list[Series]:
        """Lists the subjects that have had no attempt since a lost one."""
        subjects = sorted(self.losses.subjects(lost), key=lambda each: each.name)
        return [it for it in subjects if self.losses.follows(lost, self._latest_of_all(it))]

    def read_ahead(self, series: Iterable[Series]) -> None:
        """Reads the latest reports and copies of these subjects at once, for a remote store."""
        checks = {self.judge.attempts(each)[-1].check for each in series}
        read_each = self.store.files.read_each
        read_each(self._attempts_in, [each.entry for each in checks])
        read_each(self.store.reports.has_copy, {it for each in checks for it in each.copies})

    def _latest_of_all(self, series: Series) -> JudgedAttempt:
        if series not in self._latest:
            self._latest[series] = self.latest(series, self.judge.attempts(series))
        return self._latest[series]

    def _with_later_losses(
        self, series: Series, judged: JudgedAttempt, gone: list[JudgedAttempt]
    ) -> JudgedAttempt:
        """Withdraws `ready` if a later attempt is lost, or else names who accepted each loss.

        `gone` are later attempts whose reports are gone, and whose loss was accepted.
        """
        if judged.state != "ready":
            return judged
        later = self.losses.after(series, judged)
        if lost := next((each for each in later if each.key not in self.decisions), None):
            reason = f"A later attempt has no usable report. {lost.reason}"
            step = f"Check or run that one again. {_how_to_accept(lost)}"
            return judged.in_review(reason, step, lost)
        later += [_lost_report(each) for each in gone]
        if not later:
            return judged
        decisions = [self.decisions[each.key][0] for each in later]
        reason = f"{judged.reason} A later attempt was lost. {acceptance(decisions[0])}"
        return replace(judged, reason=reason, decisions=[*judged.decisions, *decisions])

    def _attempts_in(self, entry: Entry) -> list[Attempt] | None:
        with suppress(DamagedFile):
            return None if entry in self.listing.gone else self.store.reports.attempts(entry)
        return None


def unless_file_is_shared(
    judged: JudgedAttempt, shown: Iterable[JudgedAttempt], board: str = ""
) -> JudgedAttempt:
    """Withdraws `ready` if the result file to export also holds a score that cannot go out.

    `shown` are the attempts on the board. Only the result files that the store keeps are exported.
    """
    check = judged.check
    if judged.state != "ready" or not check.copies:
        return judged
    states = {(it.brief.sut, it.brief.benchmark): it.state for it in shown if it.check is check}
    for other in check.attempts:
        if (state := states.get((other.sut, other.benchmark))) != "ready":
            absent = f"is not what {board} publishes" if board else "a later attempt has replaced"
            how = f"is {'waiting for review' if state == 'review' else state}" if state else absent
            return judged.in_review(
                f"Its result file also holds the score of {other.sut} on {other.benchmark}, "
                f"which {how}.",
                f"Run {judged.brief.sut} again by itself, or have both scores go out together.",
            )
    return judged


def _lost_report(judged: JudgedAttempt) -> LostAttempt:
    return LostAttempt(
        reason=REPORT_GONE,
        started=judged.run.rank,
        place=judged.check.run.key,
        address=judged.check.entry.path,
    )


def _how_to_accept(lost: LostAttempt) -> str:
    command = f"crossfoot accept {quote(lost.journal or lost.address)} --by NAME --reason TEXT"
    return f"Or accept the loss, so that the attempt before it counts: `{command}`"


def badness(judged: JudgedAttempt) -> tuple[int, int]:
    """Sorts attempts by state. Of a run's ready copies, that with the fewest findings is last."""
    return STATES.index(judged.state), -len(judged.check.findings)
