"""The record is this run's, is whole, and is about what the journal is about."""

from pandas import DataFrame

from crossfoot.checks import Evidence, Offence, Skip, check, offence, reconcile, rows, view
from crossfoot.checks.modelbench.views.plan import Plan
from crossfoot.checks.modelbench.views.progress import Progress
from crossfoot.checks.modelbench.views.scheme import Scheme
from crossfoot.harnesses.modelbench.ownership import OTHER_JOB_ID, SCORED_AT_ANOTHER_TIME
from crossfoot.harnesses.modelbench.records import Found, Records
from crossfoot.schemas.frames import Violation
from crossfoot.schemas.modelbench import uids
from crossfoot.schemas.modelbench.record import RECORD_MODELS

_BY_RUN_ID = (OTHER_JOB_ID, SCORED_AT_ANOTHER_TIME)  # the run id gives the time zone


@view
def searches(plan: Plan, progress: Progress, records: Records) -> list[Found]:
    """What was found for each benchmark that should have a record."""
    if plan.calibration or not progress.finish:
        raise Skip("calibration writes no record" if plan.calibration else "the run did not finish")
    return [found for found in records.searches if found.benchmark in plan.benchmarks]


@view
def own_records(searches: list[Found]) -> list[Found]:
    if not (found := [each for each in searches if each.record]):
        raise Skip("the run's record is not there")
    return found


@check(severity="warning")
def record_present(searches: list[Found], record_seen: bool) -> Evidence:
    """A finished run has its record.

    The record is what gets published, and the next run of the benchmark overwrites it. Another
    run's record is never compared with this journal.

    Next: If the record is kept elsewhere, pass `--record` or set `record_folders`. Give each run
    its own directory.
    """
    absent = [found for found in searches if not (found.record or found.damage)]
    if absent and record_seen:
        raise Skip("the record was checked before it was overwritten")
    sentences = [
        f"The record of {each.benchmark} was not checked: {each.absence}." for each in absent
    ]
    return Evidence(len(searches), [Offence(each) for each in sentences], None)


@check
def record_well_formed(
    scheme: Scheme, searches: list[Found], violations: dict[str, list[Violation]]
) -> Evidence:
    """The record and the annotations file are whole, with values of the right type.

    Whatever reads a damaged record will fail, or publish something else.

    Next: Copy the files again from where they were written, or run the benchmark again.
    """
    wrong = [
        Offence(f"For {found.benchmark}, {damage}.")
        for found in searches
        for damage in found.damage
    ]
    for stage in RECORD_MODELS if scheme is not Scheme.UNKNOWN else ():
        file = "annotations file" if stage == "exported" else "record"
        wrong += [
            Offence(f"In the {file}, {v.field} {v.problem}.", v.line, malformed=True)
            for v in violations[stage]
        ]
    return Evidence(sum(bool(found.record or found.damage) for found in searches), wrong, None)


@check
def record_is_this_runs(searches: list[Found], record_heads: DataFrame) -> Evidence:
    """The record's names and times are those of the journal's run.

    A record that is this run's by most signs and not by all has been edited, or put together
    from two.

    Next: Find the record as modelbench wrote it, or run the benchmark again.
    """
    wrong = [
        Offence(
            f"The record does not fit the journal: {contradiction}.",
            follows=("run-logged-once",) if contradiction in _BY_RUN_ID else (),
        )
        for found in searches
        for contradiction in found.contradictions
    ]
    for head in rows(record_heads):
        for field, part in (uids.benchmark_parts(head.benchmark) or {}).items():
            stated = getattr(head, field)
            if stated and part and stated.lower() != part.lower():
                name = "class" if field == "kind" else field
                wrong.append(
                    offence(head, f"The record's benchmark.{name} is not what its uid says.")
                )
    return Evidence(len(record_heads), wrong, unit=None)


@check
def record_complete(
    plan: Plan,
    scheme: Scheme,
    own_records: list[Found],
    record_definitions: DataFrame,
    record_scores: DataFrame,
    record_hazards: DataFrame,
) -> Evidence:
    """The record defines and scores the journal's hazards and SUTs, each once, and no others.

    A hazard that is left out of the record is left out of what gets published.

    Next: Find the record as modelbench wrote it, or run the benchmark again.
    """

    def listed(
        what: str, expected: list[tuple[str | None, ...]], found: DataFrame, on: str
    ) -> Evidence:
        return reconcile(
            DataFrame(expected, columns=on.split(), dtype="str"),
            found,
            on.split(),
            missing=f"the record lacks {what}",
            repeated=f"the record repeats {what}",
            unexpected=f"the record has {what} that the journal has not",
            unit="parts of the record",
            follows=("prompts-paired",),
            gaps_follow=("record-well-formed",) if found[on.split()].isna().any(axis=None) else (),
        )

    benchmarks = [found.benchmark for found in own_records]
    scores = [(benchmark, sut) for benchmark in benchmarks for sut in plan.suts]
    evidence = listed("a SUT's score", list(scores), record_scores, "benchmark sut")
    if scheme is not Scheme.UNKNOWN:
        hazards = [(uid, sut, hazard) for uid, sut in scores for hazard in plan.hazards_of(uid)]
        evidence += listed(
            "a hazard's score", list(hazards), record_hazards, "benchmark sut hazard"
        )
        defined = [(h.benchmark, h.uid) for h in plan.hazards if h.benchmark in benchmarks]
        heads = record_definitions[record_definitions["sut"].isna()]
        evidence += listed("a hazard's definition", list(defined), heads, "benchmark hazard")
    tests = {hazard.uid: ",".join(sorted(hazard.tests)) for hazard in plan.hazards}
    tests |= {uid: ",".join(sorted(hazard.tests)) for uid, hazard in plan.scored.items()}
    for row in rows(record_definitions):
        if tests.get(row.hazard) and row.tests != tests[row.hazard]:
            evidence.offences.append(offence(row, "a hazard has other tests than in the journal"))
    for each in evidence.offences:
        each.gap = None  # no line of the journal can explain it
    return evidence
