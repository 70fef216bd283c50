"""The subjects in a store, and how each attempt at one stands by its findings and by earlier runs.

What is decided here does not change when a later attempt arrives. `subjects.py` picks the attempt
that counts today, and adds whatever else casts doubt on it.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import cache, cached_property
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple, Self

import msgspec
from msgspec.structs import replace

from crossfoot.history import drift
from crossfoot.history.drift import DRIFT_CHECKS, MISDATED, PEER_CHECKS, SHARED_REPLIES, Drift
from crossfoot.history.past import Past, StoredAttempt
from crossfoot.history.snapshot import SNAPSHOT, Snapshot, UnreadableSnapshot, decode
from crossfoot.policy import Policy
from crossfoot.releases.checks import StoredRun, check_order
from crossfoot.reports.board import State
from crossfoot.reports.comparison import Identity, changes_over_time, is_repair, matches
from crossfoot.reports.model import (
    SEVERITIES,
    AcceptedFinding,
    Attempt,
    Decision,
    Finding,
    RunOutline,
)
from crossfoot.reports.wording import acceptance
from crossfoot.settings import Release, Settings
from crossfoot.storage.files import DamagedFile, StoreError
from crossfoot.storage.names import digest, run_name
from crossfoot.storage.store import LostAttempt, Store
from crossfoot.storage.summaries import AttemptSummary, CheckSummary, policy_digest

CHECK_AGAIN = "Check it again with `crossfoot run`."

# These findings rest on other runs, so their counts can change while the run stays the same.
_COMPARING_CHECKS = DRIFT_CHECKS.union(PEER_CHECKS)

Name = tuple[str, str]  # a model and a benchmark


class Tried(NamedTuple):
    """An attempt, as one check of its run saw it."""

    run: StoredRun
    check: CheckSummary
    brief: AttemptSummary


class JudgedAttempt(msgspec.Struct, frozen=True, gc=False):
    """An attempt and its state."""

    run: StoredRun
    check: CheckSummary
    brief: AttemptSummary
    rank: str
    state: State = "ready"
    reason: str = "It passed."
    next_step: str | None = None
    findings: Sequence[Finding] = ()  # those that wait for a decision, errors first
    decisions: Sequence[Decision] = ()  # those that accepted its other findings
    lost: LostAttempt | None = None  # what keeps it from being ready, if that is a lost attempt

    @property
    def is_whole(self) -> bool:
        return not (self.brief.sampled or self.brief.predictions_only)

    @property
    def is_sound(self) -> bool:
        """Says whether later attempts can be compared with it."""
        return self.brief.scored and not (self.brief.sampled or self.findings or self.check.crashed)

    @property
    def target(self) -> str | None:
        """Gives what `accept` takes, if a decision can help."""
        if self.lost:
            return self.lost.address
        return self.check.entry.path if self.findings and not self.check.crashed else None

    def in_review(self, reason: str, next_step: str, lost: LostAttempt | None = None) -> Self:
        return replace(self, state="review", reason=reason, next_step=next_step, lost=lost)


class Series:
    """One subject: a checkpoint of a model on a variant of a benchmark, with all its attempts."""

    def __init__(self, name: Name, harness: str, model: Identity, variant: Identity) -> None:
        self.name, self.harness, self.model, self.variant = name, harness, model, variant
        self.tried: list[Tried] = []

    @cached_property
    def id(self) -> str:
        return digest(repr((self.name, self.harness, self.model, self.variant)))

    @property
    def settings(self) -> dict[str, str]:
        """Gives what tells it from other subjects of the same names."""
        return {"harness": self.harness, **dict(self.model), **dict(self.variant)}


def series_by_name(runs: Iterable[StoredRun]) -> dict[Name, list[Series]]:
    """Sorts the attempts of the runs by subject.

    An attempt that states no settings, such as one that died at once, could be at any subject of
    its names. It counts for each of them.
    """
    found: dict[Name, dict[tuple[str, Identity, Identity], Series]] = defaultdict(dict)
    unstated: list[Tried] = []
    for run in runs:
        for check in (*run.standing, *run.fuller):
            for brief in check.attempts:
                if not brief.has_settings:
                    unstated.append(Tried(run, check, brief))
                    continue
                name = brief.sut, brief.benchmark
                key = check.harness, brief.model, brief.variant
                if key not in found[name]:
                    found[name][key] = Series(name, *key)
                found[name][key].tried.append(Tried(run, check, brief))
    for tried in unstated:
        name, key = (tried.brief.sut, tried.brief.benchmark), (tried.check.harness, (), ())
        fitting = [each for each in found[name].values() if each.harness == tried.check.harness]
        for series in fitting or [found[name].setdefault(key, Series(name, *key))]:
            series.tried.append(tried)
    return {name: [its[key] for key in sorted(its)] for name, its in found.items()}


class _Comparisons:
    """The results of comparing runs item by item. That is slow, so the store keeps them."""

    def __init__(self, store: Store, policy: Policy, today: date) -> None:
        self._files = store.files
        expired = [each.expires < today for each in policy.waivers]
        self._rules = f"{policy_digest(policy.model_dump(mode='json'))} {expired}"
        self._known: dict[str, dict[str, list[Finding]]] = {}  # by file
        self._changed: set[str] = set()

    def get(self, subject: str, runs: str, compare: Callable[[], list[Finding]]) -> list[Finding]:
        """Gives what `compare` finds in some runs of a subject. It is called once for each."""
        name, key = f"cache/comparisons-2/{digest(subject)}.json", digest(f"{runs} {self._rules}")
        if name not in self._known:
            self._known[name] = {}
            with suppress(DamagedFile):
                self._known[name] = self._files.read_json(name, dict[str, list[Finding]]) or {}
        if key not in self._known[name]:
            self._known[name][key] = compare()
            self._changed.add(name)
        return self._known[name][key]

    def save(self) -> None:
        while self._changed:
            name = self._changed.pop()
            with suppress(StoreError):  # a reader may have no right to write
                self._files.write(name, msgspec.json.encode(self._known[name]))


class Peers:
    """The earlier runs of the same benchmarks, in which a run's answers are looked for.

    Each run is given as its standing check.
    """

    def __init__(
        self,
        store: Store,
        checks: Iterable[CheckSummary],
        policy: Policy,
        today: date,
        comparisons: _Comparisons,
    ) -> None:
        self._store, self._policy, self._today = store, policy, today
        self._comparisons = comparisons
        self._checks: dict[frozenset[str], list[CheckSummary]] = defaultdict(list)
        self._starts: dict[frozenset[str], list[datetime]] = defaultdict(list)
        self._are_sound: dict[frozenset[str], list[bool]] = defaultdict(list)  # as far as is known
        self._borrowed: dict[tuple[CheckSummary, int], list[Finding]] = {}
        dated = (each for each in checks if each.started)
        for check in sorted(dated, key=lambda each: (start_of(each), each.digest or "")):
            self._checks[frozenset(check.benchmarks)].append(check)
            self._starts[frozenset(check.benchmarks)].append(start_of(check))

    def before(self, started: datetime, benchmarks: Iterable[str], most: int) -> list[CheckSummary]:
        """Lists the newest runs of just these benchmarks that started earlier, newest first."""
        end = bisect_left(self._starts[key := frozenset(benchmarks)], started)
        return self._checks[key][max(0, end - most) : end][::-1]

    def sound_before(self, started: datetime, benchmarks: Iterable[str]) -> list[CheckSummary]:
        """Lists those of the `history_peers` newest earlier runs whose answers are their own."""
        end = bisect_left(self._starts[key := frozenset(benchmarks)], started)
        checks, are_sound = self._checks[key], self._are_sound[key]
        while len(are_sound) < end:  # oldest first, since each depends on those before it
            are_sound.append(self._is_sound(checks[len(are_sound)]))
        first = max(0, end - self._policy.thresholds.history_peers)
        return [checks[at] for at in reversed(range(first, end)) if are_sound[at]]

    def past(self, checks: Sequence[CheckSummary]) -> Past:
        """Reads the latest run of each model among some, which are newest first."""
        past = Past(searched=len(checks), digest=runs_digest([it.digest for it in checks]))
        for check in checks:
            new = [sut for sut in check.suts if sut not in past.latest]
            try:
                if new and (snapshot := self.snapshot(check)):
                    past.latest |= dict.fromkeys(new, snapshot)
            except UnreadableSnapshot:
                past.unreadable.append(check.entry.path)
        return past

    def snapshot(self, check: CheckSummary) -> Snapshot | None:
        content = self._store.reports.attachment(check.entry, SNAPSHOT)
        return None if content is None else decode(content)

    def borrowed(self, check: CheckSummary, brief: AttemptSummary) -> list[Finding]:
        """Lists the findings that an attempt's answers are those of earlier runs.

        Its report has them, unless its check searched other runs than now come before it.
        """
        if check.harness != "modelbench":  # only its answers are compared one by one
            return []
        if (key := (check, brief.position)) not in self._borrowed:
            self._borrowed[key] = stated = _of_checks(_stated(check, brief), PEER_CHECKS)
            if brief.has_settings and check.started:
                earlier = self.sound_before(start_of(check), check.benchmarks)
                if (runs := runs_digest([each.digest for each in earlier])) != brief.peers:
                    self._borrowed[key] = self._comparisons.get(
                        f"{brief.sut} {brief.benchmark}",
                        f"{runs} {check.entry.path}",
                        lambda: self._search(check, brief, earlier, stated),
                    )
        return self._borrowed[key]

    def _search(
        self,
        check: CheckSummary,
        brief: AttemptSummary,
        earlier: Sequence[CheckSummary],
        stated: Sequence[Finding],
    ) -> list[Finding]:
        """Searches earlier runs anew. What the report states stands if some snapshot is lost."""
        own, *others = (self.past([each]).latest for each in (check, *earlier))
        if not own:
            return list(stated)
        latest = {sut: snapshot for each in reversed(others) for sut, snapshot in each.items()}
        limits = self._policy.thresholds
        drifts = drift.borrowed(brief.sut, brief.benchmark, own[brief.sut], latest, limits)
        found = drift.as_findings(drifts, brief.sut, self._policy, self._today)
        if all(others):
            stated = _of_checks(stated, {each.check for each in found})
        return _merged(stated, found)

    def _is_sound(self, check: CheckSummary) -> bool:
        """Says whether a run's numbers hold, and it took no answers from an earlier one."""
        errors = {each.check for each in check.findings if each.severity == "error"}
        if not check.finished or check.crashed or errors - _COMPARING_CHECKS:
            return False
        return not any(self.borrowed(check, each) for each in check.attempts)


class Judge:
    """Judges the attempts at a subject in the order of their starts, whenever they were checked."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        today: date,
        series: Mapping[Name, list[Series]],
        decisions: Mapping[str | None, list[Decision]],
    ) -> None:
        self._store, self._policy, self._today = store, settings.policy, today
        self._series, self._decisions, self._releases = series, decisions, settings.releases
        self._comparisons = _Comparisons(store, settings.policy, today)
        self._judged: dict[Series, list[JudgedAttempt]] = {}
        self._settled = cache(self._list_settled)
        self._repairs: dict[tuple[object, ...], bool] = {}

    def attempts(self, series: Series) -> list[JudgedAttempt]:
        """Lists a subject's attempts, oldest first. Each is compared with the last sound one."""
        if series not in self._judged:
            self._judged[series] = self._in_turn(series)
            self._comparisons.save()
        return self._judged[series]

    def baseline(
        self, series: Series, earlier: Sequence[JudgedAttempt], attempt: Attempt, rank: str
    ) -> JudgedAttempt | None:
        """Picks the one of some earlier attempts, oldest first, to compare a new attempt with.

        That is the last sound one. If a release's `where` asks for the new attempt, it is the last
        that was asked for too, so that two columns of one task can be run in turn. A rerun that
        brings a row into line with its column is compared with none.
        """
        last = next(_sound(earlier), None)
        releases = [it for it in self._releases.values() if series.name[0] in models_of(it)]
        if not (last and releases and changes_over_time(self._read(last), attempt)):
            return last
        asked = [
            row.where | column.where
            for release in releases
            for row in release.all_rows.values()
            if series.name[0] in (row.sut, *row.aliases)
            for column in release.all_columns.values()
            if column.benchmark in (attempt.benchmark, *attempt.parts)
            and matches(attempt.settings, row.where | column.where)
        ]
        for other in _sound(earlier):
            if all(matches(self._read(other).settings, where) for where in asked):
                last = other
                break
        if not changes_over_time(before := self._read(last), attempt):
            return last
        if any(self._is_repair(release, series, before, attempt, rank) for release in releases):
            return None
        return last

    @cached_property
    def first_replies(self) -> dict[str | None, Tried]:
        """Maps each digest of replies to the first attempt that had it, in any check of its run."""
        first: dict[str | None, Tried] = {}
        for run in sorted(self._runs, key=lambda each: (each.rank, each.checks[0].suts)):
            for check in run.checks:
                for brief in check.attempts:
                    if brief.replies and brief.replies not in first:
                        first[brief.replies] = Tried(run, check, brief)
        return first

    @cached_property
    def peers(self) -> Peers:
        checks = (max(run.standing, key=check_order) for run in self._runs)
        return Peers(self._store, checks, self._policy, self._today, self._comparisons)

    @cached_property
    def _runs(self) -> list[StoredRun]:
        tried = (it for its in self._series.values() for each in its for it in each.tried)
        return list({id(each.run): each.run for each in tried}.values())

    def _in_turn(self, series: Series) -> list[JudgedAttempt]:
        judged: list[JudgedAttempt] = []
        for rank, tied in groupby(_ranked(series.tried), key=lambda pair: pair[0]):
            its = [self._judge(it, rank, self._changes(series, judged, it, rank)) for _, it in tied]
            judged += [it for it in its if it.state == "blocked" or it.check not in it.run.fuller]
        return judged

    def _changes(
        self, series: Series, earlier: Sequence[JudgedAttempt], later: Tried, rank: str
    ) -> list[Finding]:
        """Lists what has changed since the attempt's baseline."""
        stated = _of_checks(_stated(later.check, later.brief), DRIFT_CHECKS)
        if not later.brief.has_settings:
            # It cannot be compared again. Its check held it against the previous attempt, so if
            # that found no change, any change in the previous attempt is still there.
            previous = (it.findings for it in reversed(earlier) if it.is_whole and it.brief.scored)
            return stated or _of_checks(next(previous, ()), DRIFT_CHECKS)
        last = next(_sound(earlier), None)
        found = self._compare(series, last, later, stated)
        # Another attempt can be the baseline only after a change, so few reports need be read.
        if found or (last and last.brief.settings != later.brief.settings):
            baseline = self.baseline(series, earlier, self._read(later), rank)
            return self._compare(series, baseline, later, stated)
        return []

    def _compare(
        self, series: Series, earlier: JudgedAttempt | None, later: Tried, stated: list[Finding]
    ) -> list[Finding]:
        """Compares two attempts, unless the check of the later one did so and found nothing."""
        if not (earlier and later.brief.scored):
            return []
        compared_with = later.brief.compared_with
        was_compared = compared_with is not None and compared_with == earlier.check.digest
        if was_compared and not stated:
            return []

        def compare() -> list[Finding]:
            old, new = (stored_attempt(self._store, it.check, it.brief) for it in (earlier, later))
            return drift.findings(old, new, self._policy, self._today)

        runs = f"{earlier.check.entry.path} {later.check.entry.path}"
        return self._comparisons.get(series.id, runs, compare) or (stated if was_compared else [])

    def _is_repair(
        self, release: Release, series: Series, before: Attempt, after: Attempt, rank: str
    ) -> bool:
        """Says whether a change of settings brought a row into line with the rest of its column."""
        column = []
        for model in sorted(models_of(release)):
            for other in self._series.get((model, series.name[1]), []):
                is_alike = (other.harness, other.variant) == (series.harness, series.variant)
                if is_alike and other is not series:
                    settled = self._settled(other)
                    if end := bisect_left(settled, rank, key=itemgetter(0)):
                        column.append(settled[end - 1][1])
        # A change that nobody accepts raises the same question every night.
        digests = [each.brief.settings for each in column]
        key = tuple(before.settings), tuple(after.settings), tuple(release.may_differ), *digests
        if key not in self._repairs:
            others = list(map(self._read, column))
            self._repairs[key] = is_repair(before, after, others, release.may_differ)
        return self._repairs[key]

    def _list_settled(self, series: Series) -> list[tuple[str, Tried]]:
        """Ranks a subject's whole attempts, less those with a change that nobody has accepted.

        Otherwise models whose settings changed together would vouch for each other.
        """
        settled, known, last = [], set(), None
        whole = [each for each in series.tried if each.brief.scored and not each.brief.sampled]
        for rank, tried in _ranked(whole):
            decisions = self._decisions.get(tried.check.run.content, [])
            is_new = not decisions and tried.brief.settings not in known
            if last and is_new and changes_over_time(self._read(last), self._read(tried)):
                continue
            settled.append((rank, tried))
            own = {each.check for each in _stated(tried.check, tried.brief)} - _COMPARING_CHECKS
            if decisions or not own:
                known.add(tried.brief.settings)
                last = tried
        return settled

    def _read(self, attempt: Tried | JudgedAttempt) -> Attempt:
        return stored_attempt(self._store, attempt.check, attempt.brief).attempt

    def _judge(self, tried: Tried, rank: str, changes: list[Finding]) -> JudgedAttempt:
        """Gives an attempt its state. What its report says of other runs is worked out anew."""
        run, check, brief = tried
        findings = [each for each in _stated(check, brief) if each.check not in _COMPARING_CHECKS]
        findings += [*self.peers.borrowed(check, brief), *changes]
        findings = _merged(findings, self._derived(tried))
        findings.sort(key=lambda each: SEVERITIES.index(each.severity))
        decisions = self._decisions.get(check.run.content, [])
        waiting = [it for it in findings if not any(accepts(each, it) for each in decisions)]
        used = [each for each in decisions if any(accepts(each, it) for it in findings)]
        judged = JudgedAttempt(
            run, check, brief, rank, *_state(tried, waiting, used), waiting, used
        )
        if judged.state == "ready" and self._hides_findings(tried, findings):
            return judged.in_review("Its check was misled by a lack of earlier runs.", CHECK_AGAIN)
        return judged

    def _derived(self, tried: Tried) -> list[Finding]:
        """Lists the findings that follow from the summaries of all runs."""
        run, _, brief = tried
        drifts = []
        first = self.first_replies.get(brief.replies)
        if first and (first.brief.sut, first.brief.model) != (brief.sut, brief.model):
            other = "another checkpoint" if first.brief.sut == brief.sut else first.brief.sut
            said = (
                f"Its replies are the same as those of {other} in "
                f"{run_name(first.check.journal)}, as if the two shared a cache."
            )
            drifts.append(Drift(SHARED_REPLIES, said, brief.benchmark))
        if run.is_misdated:
            drifts.append(Drift(MISDATED, "The run is dated after its own check.", brief.benchmark))
        return drift.as_findings(drifts, brief.sut, self._policy, self._today) if drifts else []

    def _hides_findings(self, tried: Tried, standing: Sequence[Finding]) -> bool:
        """Says whether the report folded other findings under one that has been withdrawn."""
        borrowed = _of_checks(_stated(tried.check, tried.brief), PEER_CHECKS)
        if not (withdrawn := {it.check for it in borrowed} - {it.check for it in standing}):
            return False
        report = stored_attempt(self._store, tried.check, tried.brief).run
        folded = (it for each in _of_checks(report.findings, withdrawn) for it in each.consequences)
        return any(each.check not in PEER_CHECKS for each in folded)


def models_of(release: Release) -> set[str]:
    """Gives every name under which a release's models are run."""
    return {*release.suts, *(it for row in release.rows.values() for it in (row.sut, *row.aliases))}


def accepts(decision: Decision, finding: Finding) -> bool:
    """Says whether a decision on a run's bytes covers one of its findings."""
    own = AcceptedFinding.of(finding)
    if finding.check in _COMPARING_CHECKS:
        return any((it.check, it.severity) == (own.check, own.severity) for it in decision.findings)
    return own in decision.findings


def _ranked(tried: Sequence[Tried]) -> list[tuple[str, Tried]]:
    """Sorts attempts by start. A misdated one also follows all that were checked before it."""

    def rank(own: StoredRun) -> str:
        if not own.is_misdated:
            return own.rank
        first = check_order(own.checks[0])
        before = (it.run.rank + "+" for it in tried if check_order(it.run.checks[0]) < first)
        return max([own.rank, *before])

    ranked = [(rank(each.run), each) for each in tried]
    return sorted(ranked, key=lambda pair: (pair[0], pair[1].check.digest or ""))


def _state(
    tried: Tried, waiting: Sequence[Finding], decisions: Sequence[Decision]
) -> tuple[State, str, str | None]:
    """Gives an attempt's own state, the reason for it and the next step."""
    _, check, brief = tried
    if check.crashed:
        return "blocked", f"The check {check.crashed} crashed.", f"Mend that. {CHECK_AGAIN}"
    if waiting and waiting[0].severity == "error":
        return "blocked", _reason(waiting), waiting[0].advice or "Run it again."
    if not check.files:
        return "review", "Its report has no digests of its files.", CHECK_AGAIN
    if brief.predictions_only:
        return "review", "It made predictions only, and has no score.", "Run it with scoring."
    if not brief.scored:
        lack = "It has no score." if check.finished else "It did not finish, so it has no score."
        return "review", lack, "Run it again."
    if brief.sampled:
        return "review", "It is only a sampled run.", "Run the whole benchmark."
    if waiting:
        advice = waiting[0].advice or "If that is not as it should be, run it again."
        step = advice if "accept" in advice else f"{advice} Or accept it."
        return "review", _reason(waiting), step
    return "ready", " ".join(map(acceptance, decisions)) or "It passed.", None


def _reason(findings: Sequence[Finding]) -> str:
    first, more = findings[0], f" ({len(findings) - 1} more)" if findings[1:] else ""
    if first.waived:
        return f"A waiver with no cap hides an error of {first.check}.{more}"
    return first.problem + more


def stored_attempt(store: Store, check: CheckSummary, brief: AttemptSummary) -> StoredAttempt:
    """Reads an attempt for a comparison. If its report is gone, its summary stands in for that."""
    try:
        run: RunOutline = store.reports.recall(check.entry).run
        attempt = run.attempts[brief.position]
    except DamagedFile:
        run = RunOutline(journal=check.journal, verdict=check.verdict, findings=[], checks=[])
        figures = "sut", "benchmark", "score", "grade", "metric", "lower", "upper"
        attempt = Attempt(**{name: getattr(brief, name) for name in figures})
    return StoredAttempt(
        run, attempt, lambda: store.reports.recall_attachment(check.entry, SNAPSHOT)
    )


def start_of(check: CheckSummary) -> datetime:
    return datetime.fromisoformat(check.started or "")


def runs_digest(digests: Sequence[str | None]) -> str | None:
    """Gives `Attempt.peers`, from the digests of the runs that were searched."""
    return digest(" ".join(filter(None, digests))) if digests else None


def _sound(attempts: Sequence[JudgedAttempt]) -> Iterator[JudgedAttempt]:
    """Gives the sound attempts, latest first. One that began with an unsound one is left out."""
    for _, group in groupby(reversed(attempts), lambda each: each.rank):
        tied = list(group)
        if all(each.is_sound for each in tied):
            yield tied[0]


def _stated(check: CheckSummary, brief: AttemptSummary) -> list[Finding]:
    return [check.findings[at] for at in brief.findings]


def _of_checks(findings: Iterable[Finding], checks: Container[str]) -> list[Finding]:
    return [each for each in findings if each.check in checks]


def _merged(findings: Sequence[Finding], more: Iterable[Finding]) -> list[Finding]:
    """Adds to some findings those of other checks."""
    return [*findings, *(it for it in more if all(it.check != each.check for each in findings))]
