"""The subjects in a store, and how each attempt at one stands by its own findings.

What is decided here does not change when a later attempt arrives. `status.py` picks the attempt
that counts today, and adds whatever else casts doubt on it.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import msgspec

from crossfoot.errors import CrossfootError
from crossfoot.history import drift
from crossfoot.history.drift import DRIFT_CHECKS, MISDATED, SHARED_REPLIES, Drift
from crossfoot.history.past import Past, StoredAttempt
from crossfoot.history.snapshot import SNAPSHOT, Snapshot, UnreadableSnapshot, decode
from crossfoot.policy import Policy
from crossfoot.releases.checks import StoredRun, check_order
from crossfoot.reports.board import State
from crossfoot.reports.comparison import Identity, changes_over_time, is_repair
from crossfoot.reports.model import (
    SEVERITIES,
    AcceptedFinding,
    Attempt,
    Decision,
    Finding,
    RunOutline,
)
from crossfoot.reports.wording import acceptance
from crossfoot.settings import Settings
from crossfoot.storage.files import DamagedFile, StoreError
from crossfoot.storage.names import digest, run_name
from crossfoot.storage.store import LostAttempt, Store
from crossfoot.storage.summaries import AttemptSummary, CheckSummary, policy_digest

CHECK_AGAIN = "Check it again with `crossfoot run`."

# These findings rest on other runs, so their counts can change while the run stays the same.
_COMPARING_CHECKS = drift.DRIFT_CHECKS.union(drift.PEER_CHECKS)
_SETTING_CHECKS = set(drift.SETTING_CHECKS.values())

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
        """Whether later attempts can be compared with it."""
        return self.brief.scored and not (self.brief.sampled or self.findings or self.check.crashed)

    @property
    def target(self) -> str | None:
        """What `accept` takes, if a decision can help."""
        if self.lost:
            return self.lost.address
        return self.check.entry.path if self.findings and not self.check.crashed else None

    def in_review(
        self, reason: str, next_step: str, lost: LostAttempt | None = None
    ) -> "JudgedAttempt":
        return msgspec.structs.replace(
            self, state="review", reason=reason, next_step=next_step, lost=lost
        )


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
        """What tells it from other subjects of the same names."""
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
                name, key = (
                    (brief.sut, brief.benchmark),
                    (check.harness, brief.model, brief.variant),
                )
                if key not in found[name]:
                    found[name][key] = Series(name, *key)
                found[name][key].tried.append(Tried(run, check, brief))
    for tried in unstated:
        name, key = (tried.brief.sut, tried.brief.benchmark), (tried.check.harness, (), ())
        fitting = [each for each in found[name].values() if each.harness == tried.check.harness]
        for series in fitting or [found[name].setdefault(key, Series(name, *key))]:
            series.tried.append(tried)
    return {name: [its[key] for key in sorted(its)] for name, its in found.items()}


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
        self._judged: dict[Series, list[JudgedAttempt]] = {}

    def attempts(self, series: Series) -> list[JudgedAttempt]:
        """Lists a subject's attempts, oldest first. Each is compared with the last sound one."""
        if series not in self._judged:
            self._judged[series] = self._in_turn(series)
        return self._judged[series]

    def is_repair(
        self, series: Series, earlier: JudgedAttempt, attempt: Attempt, rank: str
    ) -> bool:
        """Says whether a rerun changed its settings to those of the other rows of a release.

        The earlier attempt was then never ready in that release, and is nothing to compare with.
        """
        sut, benchmark = series.name
        for release in self._releases.values():
            if sut not in (suts := {row.sut for row in release.all_rows.values()}):
                continue
            before = stored_attempt(self._store, earlier.check, earlier.brief).attempt
            if not changes_over_time(before, attempt):
                return False
            peers = []
            for other in (it for name in suts for it in self._series.get((name, benchmark), [])):
                is_alike = (other.harness, other.variant) == (series.harness, series.variant)
                whole = (it for it in other.tried if it.brief.scored and not it.brief.sampled)
                tried = _ranked([each for each in whole if each.run.rank < rank])
                if is_alike and tried and other is not series:
                    _, (_, check, brief) = tried[-1]
                    peers.append(stored_attempt(self._store, check, brief).attempt)
            if is_repair(before, attempt, peers, release.may_differ):
                return True
        return False

    def first_to_give(self, brief: AttemptSummary) -> Tried | None:
        """Finds the attempt of another model that first gave this one's replies, if any."""
        first = self._first_replies.get((brief.benchmark, brief.replies))
        is_own = first and (first.brief.sut, first.brief.model) == (brief.sut, brief.model)
        return None if is_own else first

    @cached_property
    def peers(self) -> "Peers":
        tried = (it for its in self._series.values() for each in its for it in each.tried)
        runs = {id(each.run): each.run for each in tried}.values()
        return Peers(self._store, (max(run.standing, key=check_order) for run in runs))

    @cached_property
    def _first_replies(self) -> dict[tuple[str, str | None], Tried]:
        first: dict[tuple[str, str | None], Tried] = {}
        for tried in (it for its in self._series.values() for each in its for it in each.tried):
            if tried.brief.replies:
                known = first.setdefault(key := (tried.brief.benchmark, tried.brief.replies), tried)
                if (tried.run.rank, tried.brief.sut) < (known.run.rank, known.brief.sut):
                    first[key] = tried
        return first

    def _in_turn(self, series: Series) -> list[JudgedAttempt]:
        comparisons = _Comparisons(self._store, series, self._policy, self._today)
        has_peers = series.harness == "modelbench"  # only its answers are compared one by one
        judged: list[JudgedAttempt] = []
        earlier = previous = None  # the last sound attempt, and the last with a whole score
        for rank, tied in groupby(_ranked(series.tried), key=lambda pair: pair[0]):
            its = []
            for _, tried in tied:
                changes = comparisons.findings(earlier, previous, tried)
                if (
                    earlier
                    and self._releases
                    and any(it.check in _SETTING_CHECKS for it in changes)
                ):
                    attempt = stored_attempt(self._store, tried.check, tried.brief).attempt
                    changes = [] if self.is_repair(series, earlier, attempt, rank) else changes
                borrowed = comparisons.borrowed(tried, self.peers) if has_peers else []
                its.append(self._judge(tried, rank, changes, borrowed))
            its = [it for it in its if it.state == "blocked" or it.check not in it.run.fuller]
            judged += its
            if its and all(each.is_sound for each in its):
                earlier = its[-1]
            previous = next((it for it in its if it.is_whole and it.brief.scored), previous)
        comparisons.save()
        return judged

    def _judge(
        self, tried: Tried, rank: str, changes: list[Finding], borrowed: list[Finding]
    ) -> JudgedAttempt:
        run, check, brief = tried
        stored = [check.findings[at] for at in brief.findings]
        stored += [it for it in borrowed if all(each.check != it.check for each in stored)]
        derived = [*changes, *self._derived(tried, stored)]
        if (
            not (stored or derived or check.crashed or brief.sampled)
            and brief.scored
            and check.files
        ):
            return JudgedAttempt(run, check, brief, rank)
        replaced = drift.DRIFT_CHECKS | {each.check for each in derived}
        findings = [*(each for each in stored if each.check not in replaced), *derived]
        findings.sort(key=lambda each: SEVERITIES.index(each.severity))
        decisions = self._decisions.get(check.run.content, [])
        waiting = [it for it in findings if not any(accepts(each, it) for each in decisions)]
        used = [each for each in decisions if any(accepts(each, it) for it in findings)]
        return JudgedAttempt(run, check, brief, rank, *_state(tried, waiting, used), waiting, used)

    def _derived(self, tried: Tried, stored: Sequence[Finding]) -> list[Finding]:
        """Lists the findings that depend on the rest of the store, and that a report may lack."""
        problems = {}
        if tried.brief.replies and (first := self.first_to_give(tried.brief)):
            other = "another checkpoint" if first.brief.sut == tried.brief.sut else first.brief.sut
            problems[SHARED_REPLIES] = (
                f"Its replies are the same as those of {other} in "
                f"{run_name(first.check.journal)}, as if the two shared a cache."
            )
        if tried.run.is_misdated and all(each.check != MISDATED for each in stored):
            problems[MISDATED] = "The run is dated after its own check."
        if not problems:
            return []
        drifts = [Drift(check, said, tried.brief.benchmark) for check, said in problems.items()]
        return drift.as_findings(drifts, tried.brief.sut, self._policy, self._today)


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


class _Comparisons:
    """Compares the attempts at one subject, and keeps the results in the store.

    Comparing two runs item by item is slow, and the result never changes.
    """

    def __init__(self, store: Store, series: Series, policy: Policy, today: date) -> None:
        self._store, self._series, self._policy, self._today = store, series, policy, today
        self._is_changed = False

    def findings(
        self, earlier: JudgedAttempt | None, previous: JudgedAttempt | None, later: Tried
    ) -> list[Finding]:
        """Lists what has changed since `earlier`, the last sound attempt."""
        stated = _changes(later.check.findings[at] for at in later.brief.findings)
        if not later.brief.has_settings:
            # It cannot be compared again. Its check held it against the previous attempt, so if
            # that found no change, any change in the previous attempt is still there.
            return stated or _changes(previous.findings if previous else ())
        if not (earlier and later.brief.scored):
            return []
        was_compared = (
            bool(earlier.check.digest) and later.brief.compared_with == earlier.check.digest
        )
        if was_compared and not stated:
            return []
        key = digest(f"{earlier.check.entry.path} {later.check.entry.path} {self._rules}")
        if key not in self._known:
            before, after = (
                stored_attempt(self._store, it.check, it.brief) for it in (earlier, later)
            )
            self._known[key] = drift.findings(before, after, self._policy, self._today)
            self._is_changed = True
        return self._known[key] or (stated if was_compared else [])

    def borrowed(self, later: Tried, peers: "Peers") -> list[Finding]:
        """Lists what an attempt has taken from earlier runs, unless its check saw just those."""
        _, check, brief = later
        if not (brief.has_settings and brief.scored and check.started):
            return []
        limits = self._policy.thresholds
        earlier = peers.before(start_of(check), check.benchmarks, limits.history_peers)
        if (runs := runs_digest([each.digest for each in earlier])) == brief.peers:
            return []
        key = digest(f"{runs} {check.entry.path} {self._rules}")
        if key not in self._known:
            try:
                own = peers.snapshot(check)
            except UnreadableSnapshot:
                own = None
            drifts = (
                drift.borrowed(brief.sut, brief.benchmark, own, peers.past(earlier).latest, limits)
                if own
                else ()
            )
            self._known[key] = drift.as_findings(drifts, brief.sut, self._policy, self._today)
            self._is_changed = True
        return self._known[key]

    def save(self) -> None:
        if self._is_changed:
            with suppress(StoreError):  # a reader may have no right to write
                self._store.files.write(self._name, msgspec.json.encode(self._known))

    @property
    def _name(self) -> str:
        return f"cache/comparisons-1/{self._series.id}.json"

    @cached_property
    def _rules(self) -> str:
        expired = [each.expires < self._today for each in self._policy.waivers]
        return f"{policy_digest(self._policy.model_dump(mode='json'))} {expired}"

    @cached_property
    def _known(self) -> dict[str, list[Finding]]:
        with suppress(DamagedFile):
            return self._store.files.read_json(self._name, dict[str, list[Finding]]) or {}
        return {}


def stored_attempt(store: Store, check: CheckSummary, brief: AttemptSummary) -> StoredAttempt:
    """Reads an attempt for a comparison. If its report is gone, its summary stands in for that."""
    try:
        run: RunOutline = store.reports.recall(check.entry).run
        attempt = run.attempts[brief.position]
    except DamagedFile:
        run = RunOutline(journal=check.journal, verdict=check.verdict, findings=[], checks=[])
        figures = "sut", "benchmark", "score", "grade", "metric", "lower", "upper"
        attempt = Attempt(**{name: getattr(brief, name) for name in figures})
    return StoredAttempt(run, attempt, lambda: store.reports.attachment(check.entry, SNAPSHOT))


def _changes(findings: Iterable[Finding]) -> list[Finding]:
    return [each for each in findings if each.check in drift.DRIFT_CHECKS]


class Peers:
    """The stored runs by their benchmarks and their starts. Each is given as its standing check."""

    def __init__(self, store: Store, checks: Iterable[CheckSummary]) -> None:
        self._store = store
        self._checks: dict[frozenset[str], list[CheckSummary]] = defaultdict(list)
        dated = (each for each in checks if each.started)
        for check in sorted(dated, key=lambda each: (start_of(each), each.digest or "")):
            self._checks[frozenset(check.benchmarks)].append(check)

    def before(self, started: datetime, benchmarks: Iterable[str], most: int) -> list[CheckSummary]:
        """Lists the newest runs of just these benchmarks that started earlier, newest first."""
        checks = self._checks[frozenset(benchmarks)]
        end = bisect_left(checks, started, key=start_of)
        return checks[max(0, end - most) : end][::-1]

    def past(self, checks: Sequence[CheckSummary]) -> Past:
        """Reads the latest sound run of each model among some, which are newest first."""
        past = Past(searched=len(checks), digest=runs_digest([it.digest for it in checks]))
        for check in checks:
            new = [sut for sut in check.suts if sut not in past.latest]
            try:
                if new and _is_sound(check) and (snapshot := self.snapshot(check)):
                    past.latest |= dict.fromkeys(new, snapshot)
            except CrossfootError:
                past.unreadable.append(check.entry.path)
        return past

    def snapshot(self, check: CheckSummary) -> Snapshot | None:
        content = self._store.reports.attachment(check.entry, SNAPSHOT)
        return None if content is None else decode(content)


def start_of(check: CheckSummary) -> datetime:
    return datetime.fromisoformat(check.started or "")


def runs_digest(digests: Sequence[str | None]) -> str | None:
    """Gives `Attempt.peers`, from the digests of the runs that were searched."""
    return digest(" ".join(filter(None, digests))) if digests else None


def _is_sound(check: CheckSummary) -> bool:
    """Whether a run's own numbers hold. How it compared with other runs does not count."""
    errors = {each.check for each in check.findings if each.severity == "error"}
    return check.finished and not check.crashed and errors <= DRIFT_CHECKS | {SHARED_REPLIES}
