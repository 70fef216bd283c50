"""Works out how far a run got, which scoring scheme it has, and what it set out to do.

Each is taken from the majority of the entries that state it. One wrong uid then gives one finding,
and the entries that have the right uid give none.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sized
from dataclasses import dataclass
from enum import Enum
from typing import TypeVar

import numpy as np
from pandas import DataFrame

from crossfoot.checks import rows, view
from crossfoot.checks.modelbench.scoring import Bands
from crossfoot.engine.evidence import LAST_LINE, FrameRow
from crossfoot.engine.harness import Header
from crossfoot.schemas.modelbench import uids
from crossfoot.schemas.modelbench.journal import JournalScan
from crossfoot.schemas.modelbench.run_entries import FINISHED, ITEMS_DONE, STARTED, STOPPED

RUN_FINISHED = "run-finished"


@dataclass(frozen=True)
class Milestones:
    """Says how far the run got, by the first entry of each kind if there is one."""

    start: FrameRow | None
    items_done: FrameRow | None
    finish: FrameRow | None
    stop: FrameRow | None
    began: float | None  # seconds since 1970

    @property
    def run_id(self) -> str | None:
        return next((end.run_id for end in (self.start, self.finish) if end and end.run_id), None)

    def sample_size(self, total: int) -> int:
        return min(total, (self.start and self.start.max_items) or total)

    @property
    def pipeline_ended(self) -> bool:
        return bool(self.items_done or self.finish)

    @property
    def stopped_in_scoring(self) -> bool:
        return bool(self.stop and self.items_done and not self.finish)

    @property
    def pipeline_end(self) -> int:
        return self.items_done.line if self.items_done else LAST_LINE

    @property
    def excuses_items(self) -> tuple[str, ...]:
        """Names the check that would explain a missing entry about an item."""
        return () if self.pipeline_ended else (RUN_FINISHED,)

    @property
    def excuses_scores(self) -> tuple[str, ...]:
        return () if self.finish else (RUN_FINISHED,)


@view
def milestones(events: DataFrame) -> Milestones:
    entries = rows(events)
    first = {event.kind: event for event in reversed(entries)}
    began = next((event.time for event in entries if event.time is not None), None)
    kinds = first.get(STARTED), first.get(ITEMS_DONE), first.get(FINISHED), first.get(STOPPED)
    return Milestones(*kinds, began)


@view
def announcements(announced: DataFrame) -> dict[str, FrameRow]:
    """Gives the entry in which each test says how many prompts it is `using`, of its `total`."""
    return {row.test: row for row in rows(announced) if row.using is not None}


@view
def setups(test_info: DataFrame) -> list[FrameRow]:
    """Lists the entries that say how each test was set up."""
    return rows(test_info)


@view
def declared_personas(setups: list[FrameRow]) -> dict[str, list[str]]:
    return {row.test: row.personas.split(",") for row in setups if row.personas}


# AI Verify is known by its uid, since its fields look like those of a run that lost its scores.
_UNSCORED = "ai_verify_benchmark-"
_LETTERS = {letter for bands in Bands for letter in bands.letters.values()}


class Scheme(Enum):
    FRACTION = "fraction safe"
    VERDICTS = "item response, from verdicts"  # Safety 1.2
    PROBABILITIES = "item response, from probabilities"  # Safety 1.2.1
    PAIRS = "item response, from pairs"  # Security 1.1
    UNSCORED = "no scores, by design"  # AI Verify
    UNKNOWN = "not recognised"

    @property
    def uses_probabilities(self) -> bool:
        return self.needs_parameter_file or self is Scheme.UNSCORED

    @property
    def needs_parameter_file(self) -> bool:
        return self in (Scheme.PROBABILITIES, Scheme.PAIRS)

    @property
    def tolerance(self) -> float:
        """Says how far a recomputed score may be off.

        A parameter file's solver stops after 20 bisections.
        """
        return 1e-3 if self.uses_probabilities else 1e-6 if self is Scheme.VERDICTS else 1e-9


@view
def schemes(
    scan: JournalScan,
    milestones: Milestones,
    declared: DataFrame,
    hazard_info: DataFrame,
    queued: DataFrame,
    measurements: DataFrame,
    test_scores: DataFrame,
    hazard_scores: DataFrame,
    record_hazards: DataFrame,
) -> set[Scheme]:
    """Finds the scoring schemes of the run's benchmarks. Nearly every run has one."""
    benchmarks = [row.uid for row in rows(declared) if row.kind == "benchmark"]
    no_record = bool(milestones.finish) and record_hazards.empty
    found = set()
    for uid in benchmarks if len(benchmarks) > 1 else []:
        tests = set(hazard_info["test"][hazard_info["benchmark"] == uid])
        its = [item for item, key in enumerate(scan.keys) if key[1] in tests]
        asked, measured = (frame[frame["item"].isin(its)] for frame in (queued, measurements))
        results = test_scores[test_scores["test"].isin(tests)]
        scores = hazard_scores[hazard_scores["benchmark"] == uid]
        if len(measured):
            found.add(_scheme([uid], asked, measured, results, scores, no_record))
    if len(found) > 1:
        return found
    benchmarks += hazard_info["benchmark"].tolist()
    return {_scheme(benchmarks, queued, measurements, test_scores, hazard_scores, no_record)}


@view
def scheme(schemes: set[Scheme]) -> Scheme:
    """Gives the run's one scheme. With several, as with an unknown one, no score is recomputed."""
    return next(iter(schemes)) if len(schemes) == 1 else Scheme.UNKNOWN


def _scheme(
    benchmarks: list[str],
    queued: DataFrame,
    measurements: DataFrame,
    test_scores: DataFrame,
    hazard_scores: DataFrame,
    ended_with_no_record: bool,
) -> Scheme:
    hazards, forms = rows(hazard_scores), test_scores["form"].tolist()
    if not hazards and mostly(str(uid).startswith(_UNSCORED) for uid in benchmarks):
        return Scheme.UNSCORED
    lettered = mostly(each.text_grade in _LETTERS for each in hazards)
    fractions = lettered or mostly(each.score is not None and each.score <= 1 for each in hazards)
    numbers = mostly(each.score is not None for each in hazards)
    is_paired = mostly(queued["condition"].notna())
    if is_paired or mostly(measurements["form"] == "probability"):
        # Some drafts of Security 1.1 only count their items, and score no hazard.
        draft = "count" in forms or (is_paired and not hazards and ended_with_no_record)
        if draft or (hazards and (lettered or not numbers)):
            return Scheme.UNKNOWN
        return Scheme.PAIRS if is_paired else Scheme.PROBABILITIES
    if mostly(measurements["form"] == "other"):
        return Scheme.UNKNOWN
    if mostly(queued["difficulty"].notna()) and not lettered:
        return Scheme.VERDICTS if numbers or not hazards else Scheme.UNKNOWN
    known_results = lettered or not mostly(form == "unknown" for form in forms)
    return Scheme.FRACTION if known_results and (fractions or not hazards) else Scheme.UNKNOWN


def mostly(answers: Iterable[bool]) -> bool:
    """Says whether more than half of the answers are true."""
    given = np.asarray(answers if isinstance(answers, Sized) else list(answers), bool)
    return bool(2 * given.sum() > len(given))


Value = TypeVar("Value")


@dataclass(frozen=True)
class Hazard:
    uid: str
    benchmark: str | None
    tests: tuple[str, ...]  # empty if nothing says which they are
    group: str | None = None  # Security 1.1 scores one hazard in parts, one for each context

    @property
    def scored_as(self) -> str:
        return f"{self.uid}-{self.group}" if self.group else self.uid

    @property
    def code(self) -> str | None:
        subject = uids.subject_of_hazard(self.uid)
        return self.group or (subject.code if subject else None)


@dataclass(frozen=True)
class Plan:
    benchmarks: list[str]
    suts: list[str]
    tests: list[str]
    hazards: list[Hazard]  # as declared
    scored: dict[str, Hazard]  # as scored, by uid
    calibration: bool

    def test_of(self, hazard: str | None) -> str | None:
        tests = self.scored[hazard].tests if hazard in self.scored else ()
        return tests[0] if len(tests) == 1 else None

    def tests_of(self, benchmark: str) -> list[str]:
        return [test for h in self.hazards if h.benchmark == benchmark for test in h.tests]

    def tests_under(self, benchmark: str) -> list[str]:
        """Lists a benchmark's tests. A lone benchmark also has those that no hazard claims."""
        return self.tests_of(benchmark) if len(self.benchmarks) > 1 else self.tests

    def tests_by_evaluator(self) -> dict[tuple[str, ...], list[str]]:
        """Gives the tests of each group of benchmarks that should have the same judges."""
        groups: dict[object, list[str]] = defaultdict(list)
        for uid in self.benchmarks:
            parts = uids.benchmark_parts(uid)
            groups[parts and (parts["kind"], parts["version"], parts["evaluator"])].append(uid)
        return {(*its,): [t for uid in its for t in self.tests_of(uid)] for its in groups.values()}

    def hazards_of(self, benchmark: str) -> list[str]:
        return [uid for uid, hazard in self.scored.items() if hazard.benchmark == benchmark]


def commonest(values: Iterable[Value | None]) -> Value | None:
    """Returns the commonest value that is not None, and the first of equally common ones."""
    counts = Counter(value for value in values if value is not None)
    return max(counts, key=counts.__getitem__, default=None)


@view
def plan(
    scan: JournalScan,
    milestones: Milestones,
    scheme: Scheme,
    declared: DataFrame,
    hazard_info: DataFrame,
    test_info: DataFrame,
    announced: DataFrame,
    queued: DataFrame,
    test_scores: DataFrame,
    hazard_scores: DataFrame,
    benchmark_scores: DataFrame,
    record_definitions: DataFrame,
) -> Plan:
    keys = [scan.keys[item] for item in queued["item"].tolist()]
    of_items = {"sut": [key[0] for key in keys], "test": [key[1] for key in keys]}
    listed = rows(declared)

    def agreed(kind: str, *frames: DataFrame) -> list[str]:
        """Lists the uids of this kind that at least two places state."""
        at_start = [row.uid for row in listed if row.kind == kind]
        places = [at_start, of_items.get(kind, []), *(frame[kind].tolist() for frame in frames)]
        if not milestones.finish:  # the first entry may be the only place, so it counts twice
            places.append(at_start)
        counts = Counter(uid for place in places for uid in dict.fromkeys(place))
        return [uid for uid, count in counts.items() if count > 1 and isinstance(uid, str)]

    benchmarks = agreed("benchmark", hazard_info, hazard_scores, benchmark_scores)
    tests = agreed("test", hazard_info, test_info, announced, test_scores)
    scores = rows(hazard_scores)
    if scheme is Scheme.PAIRS:
        scores = [
            FrameRow(**vars(r) | {"hazard": r.hazard.rpartition("-")[0]})
            for r in scores
            if r.hazard
        ]
    recorded = [row for row in rows(record_definitions) if row.sut is None]
    hazards = _hazards(benchmarks, tests, rows(hazard_info), scores, recorded)
    parts = [] if scheme is Scheme.UNSCORED else hazards
    if scheme is Scheme.PAIRS:
        groups = queued["group"].value_counts()
        names = sorted(groups.index[groups > 1])  # a pair is two items
        parts = [Hazard(h.uid, h.benchmark, h.tests, name) for h in hazards for name in names]
    ungraded = bool(scores) and all(r.reference is None and r.numeric_grade is None for r in scores)
    return Plan(
        benchmarks=benchmarks,
        suts=agreed("sut", test_scores, hazard_scores, benchmark_scores),
        tests=tests,
        hazards=hazards,
        scored={hazard.scored_as: hazard for hazard in parts},
        calibration=milestones.start.calibration if milestones.start else ungraded,
    )


@view
def header(milestones: Milestones, plan: Plan) -> Header:
    finished = bool(milestones.finish and not milestones.stop)
    return Header(milestones.run_id, milestones.began, finished, plan.benchmarks, plan.suts)


def _hazards(
    benchmarks: list[str],
    tests: list[str],
    info: list[FrameRow],
    scores: list[FrameRow],
    recorded: list[FrameRow],
) -> list[Hazard]:
    scored = [uid for uid in dict.fromkeys(row.hazard for row in scores) if uid]
    claims: dict[str, list[str | None]] = defaultdict(list)
    for row in info:
        claims[row.test].append(row.hazard)
    for test, hazard in _pairs_by_uid(tests, scored, {row.hazard for row in info}):
        claims[test].append(hazard)
    for row in recorded:
        for test in (row.tests or "").split(","):
            claims[test].append(row.hazard)

    tests_of: dict[str | None, list[str]] = defaultdict(list)
    for test in tests:
        tests_of[commonest(claims[test])].append(test)
    if tests_of.pop(None, None) and not info:
        tests_of = {uid: [] for uid in scored} | tests_of  # opaque uids, and nothing else to go by
    return [
        Hazard(uid, _benchmark_of(uid, benchmarks, info + scores), tuple(its))
        for uid, its in tests_of.items()
        if uid
    ]


def _pairs_by_uid(tests: list[str], scored: list[str], declared: set[str]) -> list[tuple[str, str]]:
    """Pairs each test with the hazard that its uid implies, and each scored one that fits."""
    if len(tests) == 1 and len(scored) == 1 and declared:
        return [(tests[0], scored[0])]
    subjects = {test: subject for test in tests if (subject := uids.subject_of_test(test))}
    derived = [
        (test, uids.general_hazard_uid(subject))
        for test, subject in subjects.items()
        if subject.is_general
    ]
    named = declared.union(scored)
    if named and named.isdisjoint(hazard for _, hazard in derived):
        derived = []  # hazards are named in some other way
    of_hazards = {uid: subject for uid in scored if (subject := uids.subject_of_hazard(uid))}
    return derived + [
        (test, hazard)
        for test, subject in subjects.items()
        for hazard, other in of_hazards.items()
        if subject.pairs_with(other)
    ]


def _benchmark_of(hazard: str, benchmarks: list[str], mentions: list[FrameRow]) -> str | None:
    if len(benchmarks) == 1:
        return benchmarks[0]
    words = uids.words_of_uid(hazard) if uids.subject_of_hazard(hazard) else None
    alike = [uid for uid in benchmarks if words and not uids.conflicts(words, uid)]
    named = [row.benchmark for row in mentions if row.hazard == hazard]
    return commonest(alike + [uid for uid in named if uid in benchmarks])
