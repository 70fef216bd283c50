"""What follows the last item: the counts, the scores and the journal's last lines."""

from collections import defaultdict
from dataclasses import dataclass, field
from hashlib import sha256

from crossfoot.simulator.caches import cache_entries
from crossfoot.simulator.entries import entry, stamp, stopping_entries
from crossfoot.simulator.fraction_scores import result_of_test, score_fractions
from crossfoot.simulator.item_response import parameter_file
from crossfoot.simulator.kinds import Era
from crossfoot.simulator.percentile_scores import (
    score_graded_safety,
    score_nothing,
    score_safety,
    score_security,
)
from crossfoot.simulator.plan import Plan, ScoringBug
from crossfoot.simulator.scoring import Scoring, ScoringStopped
from crossfoot.simulator.vendors import Json

_SECONDS_PER_ENTRY = 0.002


@dataclass
class Ending:
    plan: Plan
    entries: list[Json] = field(default_factory=list)
    scores: dict[str, list[Json]] = field(default_factory=dict)  # by benchmark; none if stopped
    parameters: str | None = None  # the text of the item-response parameter file

    @property
    def seconds(self) -> float:
        return self.plan.pipeline_end + len(self.entries) * _SECONDS_PER_ENTRY

    def log(self, entries: list[Json]) -> None:
        for unstamped in entries:
            self.entries.append(stamp(unstamped, self.plan.time(self.seconds)))


def end_run(plan: Plan) -> Ending:
    ending = Ending(plan)
    ending.log(_counts_and_test_scores(plan))
    try:
        ending.scores = _score_benchmarks(ending)
    except ScoringStopped as stop:
        ending.log(stopping_entries(*stop.args))
        return ending
    ending.log([entry("finished run", run_id=plan.run_id), *cache_entries(plan)])
    if plan.shape.traits.era >= Era.AUG_2025:
        ending.log([entry("closing journal")])
    return ending


def _counts_and_test_scores(plan: Plan) -> list[Json]:
    asked = plan.by_sut_and_test()
    finished = {
        (sut, test): [item for item in asked[sut, test] if item.finished]
        for test in plan.prompts
        for sut in plan.shape.suts
    }
    tests = defaultdict(list)
    for (sut, test), items in finished.items():
        if items:
            tests[sut].append(test)
    # modelbench counts tests where it means to count items.
    counts = {sut: dict.fromkeys(uids, len(uids)) for sut, uids in tests.items()}
    total = sum(sum(by_test.values()) for by_test in counts.values())
    seconds = plan.pipeline_end - plan.queued_at(0)
    return [
        entry("finished pipeline", time=seconds, total_finished=total, finished_counts=counts),
        *(
            entry(
                "test scored",
                sut=sut,
                test=test,
                items_finished=len(items),
                result=result_of_test(plan.shape.traits, items),
            )
            for (sut, test), items in finished.items()
        ),
    ]


def _score_benchmarks(ending: Ending) -> dict[str, list[Json]]:
    plan, scores = ending.plan, defaultdict(list)
    items = plan.by_sut_and_test()
    for benchmark in plan.benchmarks:
        for sut in plan.shape.suts:
            its = {hazard.test: items[sut, hazard.test] for hazard in benchmark.hazards}
            scoring = Scoring(plan, benchmark, sut, its)
            try:
                _score(scoring, ending)
            finally:
                ending.log(scoring.entries)
            end_time = plan.local_time(ending.seconds - 1.5 * _SECONDS_PER_ENTRY)
            args = [sut, plan.endpoints.get(sut, f"https://{sut}.example")]
            made = {"module": "simulated", "class_name": "Sut", "args": args, "kwargs": {}}
            who = {"uid": sut, "initialization": made}
            scores[benchmark.uid].append({"sut": who, "end_time": str(end_time), **scoring.record})
    return scores


def _score(scoring: Scoring, ending: Ending) -> None:
    kind = scoring.kind
    if kind.scores_fractions:
        score_fractions(scoring)
    elif not kind.scored:
        score_nothing(scoring)
    elif not kind.gives_probabilities:
        score_graded_safety(scoring)
    else:
        prompts = [prompt for prompts in ending.plan.prompts.values() for prompt in prompts]
        ending.parameters = parameter_file(prompts, kind.security)
        digest = sha256(ending.parameters.encode()).hexdigest()
        expected = [] if ScoringBug.NO_COVERAGE_RULE in scoring.plan.scoring_bugs else prompts
        (score_security if kind.security else score_safety)(scoring, expected, digest)
