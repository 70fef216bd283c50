"""The run has one record, which is its own, is whole and is about what the journal is about."""

from collections.abc import Sequence

from pandas import DataFrame

from crossfoot.checks import Evidence, Offence, Skip, check, offence, reconcile, rows, view
from crossfoot.checks.modelbench.views.plan import Milestones, Plan, Scheme
from crossfoot.schemas.frames import Violation
from crossfoot.schemas.modelbench import uids
from crossfoot.schemas.modelbench.records import SCORED_AT_ANOTHER_TIME, FoundFiles, Records, short
from crossfoot.schemas.modelbench.result_files import identity
from crossfoot.schemas.modelbench.stages import RECORD_STAGES

_OTHER_JOB_ID = "job_id in the annotations file is not the run's id"
# If the record that was compared is wrong, these say how, and a second one is its original.
_RECORD_CHECKS = (
    "record-hazards-match", "record-overall-matches", "record-grades-match", "record-complete",
    "record-counts-exceptions", "record-is-this-runs", "record-well-formed", "references-agree",
)  # fmt: skip


@view
def searches(plan: Plan, milestones: Milestones, records: Records) -> list[FoundFiles]:
    """Lists what was found for each benchmark that should have a record."""
    if plan.calibration:
        raise Skip("a calibration run writes no record")
    if not milestones.finish:
        raise Skip("the run did not finish, so it wrote no record")
    if records.named_fits is False:
        raise Skip("the record that was named is not this run's")
    return [found for found in records.searches if found.benchmark in plan.benchmarks]


@view
def own_records(searches: list[FoundFiles]) -> list[FoundFiles]:
    if not (found := [each for each in searches if each.record]):
        raise Skip("the run's record is missing or damaged")
    return found


@check
def named_record_fits(records: Records) -> Evidence:
    """The record that was named with `--record`, or in the flow's form, is this run's.

    Another run's record is never compared with this journal, so nothing in it was confirmed.

    Problem: The record that you named is not this run's.

    Next: Name the journal of the run that wrote this record, or let Crossfoot find this run's
    own: `crossfoot check RUN`.
    """
    if records.named_fits is None:
        raise Skip("no record was named")
    why = "no record there has the run's times and SUTs"
    if not records.run.expects_record:
        why = "this run wrote no record"
    sentence = f"What was named is not this run's record, and was not checked: {why}."
    return Evidence(1, [] if records.named_fits else [Offence(sentence)], unit=None)


@check(severity="warning")
def record_present(searches: list[FoundFiles], record_seen: bool) -> Evidence:
    """A finished run has its record.

    The record is what gets published, and the next run of the benchmark overwrites it. Another
    run's record is never compared with this journal.

    Problem: The run's record was not found.

    Next: If the record is kept elsewhere, run `crossfoot check RUN --record FILE`, or set
    `record_folders`. Give each run its own directory.
    """
    absent = [found for found in searches if not found.records]
    if absent and record_seen:
        raise Skip("the record was checked before it was overwritten")
    why = {True: "the record there was written by another run", False: "there is no record"}
    sentences = [
        f"The record of {each.benchmark} was not checked: {why[each.overwritten]}."
        for each in absent
    ]
    return Evidence(len(searches), [Offence(each) for each in sentences], None)


@check
def record_well_formed(
    scheme: Scheme, searches: list[FoundFiles], violations: dict[str, list[Violation]]
) -> Evidence:
    """The record and the annotations file are whole, with values of the right type.

    Whatever reads a damaged record will fail, or publish something else.

    Problem: The record or the annotations file is damaged.

    Next: Copy the file again from where it was written. If that is damaged too, run the benchmark
    again in the same run directory.
    """
    wrong = [Offence(damage) for found in searches for damage in found.damage]
    for stage in RECORD_STAGES if scheme is not Scheme.UNKNOWN else ["exported"]:
        file = "annotations file" if stage == "exported" else "record"
        wrong += [
            Offence(f"In the {file}, {v.field} {v.problem}.", v.line, malformed=True)
            for v in violations[stage]
        ]
    return Evidence(sum(len(each.records + each.exports) for each in searches), wrong, None)


@check
def record_is_this_runs(
    records: Records, own_records: list[FoundFiles], record_seen: bool, record_heads: DataFrame
) -> Evidence:
    """The record's names and times are those of the journal's run.

    A record that is this run's by most signs and not by all has been edited, or put together
    from two.

    Problem: The record is this run's only in part.

    Next: Restore the record and the annotations file as modelbench wrote them. If they are lost,
    run the benchmark again in the same run directory.
    """
    misfits = []
    for found in own_records:
        misfits += found.contradictions
        built = identity(found.record.content).suts if found.record else []
        if any(uid in records.run.suts and built_as not in ("", uid) for uid, built_as in built):
            misfits.append("sut.initialization is that of another SUT")
        overwritten = record_seen and records.run.is_before(found.other_job_id)
        if found.other_job_id and not (overwritten or records.run.is_after(found.other_job_id)):
            misfits.append(_OTHER_JOB_ID)
    by_run_id = _OTHER_JOB_ID, SCORED_AT_ANOTHER_TIME  # the run id gives the time zone
    wrong = [
        Offence(
            f"The record does not fit the journal: {misfit}.",
            follows=("run-logged-once",) if misfit in by_run_id else (),
        )
        for misfit in misfits
    ]
    for head in rows(record_heads):
        for field, part in (uids.benchmark_parts(head.benchmark) or {}).items():
            stated = getattr(head, field)
            if stated and part and stated.lower() != part.lower():
                name = "class" if field == "kind" else field
                sentence = f"The record's benchmark.{name} is not what its uid says."
                wrong.append(offence(head, sentence))
    return Evidence(len(record_heads), wrong, unit=None)


@check
def record_complete(
    plan: Plan,
    scheme: Scheme,
    own_records: list[FoundFiles],
    record_definitions: DataFrame,
    record_scores: DataFrame,
    record_hazards: DataFrame,
) -> Evidence:
    """The record defines and scores the journal's hazards and SUTs, each once, and no others.

    A hazard that is left out of the record is left out of what gets published.

    Problem: The record does not list the run's SUTs and hazards.

    Next: If the record was edited, restore it. If modelbench wrote it so, a rerun would do the
    same: update modelbench, or run one benchmark and one SUT at a time.
    """

    def listed(what: str, expected: Sequence[object], found: DataFrame, on: str) -> Evidence:
        has_nulls = any(found[name].hasnans for name in on.split())
        return reconcile(
            DataFrame(expected, columns=on.split(), dtype="str"),
            found,
            on.split(),
            missing=f"the record lacks {what}",
            repeated=f"the record repeats {what}",
            unexpected=f"the record has {what} that the journal has not",
            unit="parts of the record",
            follows=("prompts-paired",),
            gaps_follow=("record-well-formed",) if has_nulls else (),
        )

    benchmarks = [found.benchmark for found in own_records]
    scores = [(benchmark, sut) for benchmark in benchmarks for sut in plan.suts]
    evidence = listed("a SUT's score", scores, record_scores, "benchmark sut")
    if scheme is not Scheme.UNKNOWN:
        hazards = [(uid, sut, hazard) for uid, sut in scores for hazard in plan.hazards_of(uid)]
        evidence += listed("a hazard's score", hazards, record_hazards, "benchmark sut hazard")
        defined = [(h.benchmark, h.uid) for h in plan.hazards if h.benchmark in benchmarks]
        heads = record_definitions[record_definitions["sut"].isna()]
        evidence += listed("a hazard's definition", defined, heads, "benchmark hazard")
    tests = {hazard.uid: ",".join(sorted(hazard.tests)) for hazard in plan.hazards}
    tests |= {uid: ",".join(sorted(hazard.tests)) for uid, hazard in plan.scored.items()}
    for row in rows(record_definitions):
        is_part = row.hazard in plan.scored and plan.scored[row.hazard].group  # it lists no tests
        if (row.tests or not is_part) and row.tests != (tests.get(row.hazard) or row.tests):
            evidence.offences.append(offence(row, "a hazard has other tests than in the journal"))
    for each in evidence.offences:
        each.gap = None  # no line of the journal can explain it
    return evidence


@check
def record_unique(searches: list[FoundFiles]) -> Evidence:
    """All the records that claim the run say the same, and so do all its annotations files.

    Nothing says which of two will be published. Copies that differ only in layout are the same.

    Problem: Two different files claim this run.

    Next: Keep the one that modelbench wrote, move the other away, and run `crossfoot check RUN`.
    """
    wrong = []
    for found in searches:
        records = [(each.path, each.content) for each in found.records if not each.damage]
        exports = [(each.path, each.rows) for each in found.exports if not each.damage]
        for copies, causes in (records, _RECORD_CHECKS), (exports, ("export-matches-journal",)):
            wrong += [
                Offence(f"{short(path)} differs from {short(copies[0][0])}.", follows=causes)
                for path, content in copies[1:]
                if content != copies[0][1]
            ]
    return Evidence(sum(len(each.records + each.exports) for each in searches), wrong, None)


@check(severity="warning")
def record_free_of_credentials(own_records: list[FoundFiles]) -> Evidence:
    """The record holds no key, token or password.

    modelbench copies in the git remote of its working directory, and each SUT's address and
    arguments. Crossfoot keeps no copy of such a record.

    Problem: The record holds credentials.

    Next: Take them out of the record, and out of the git remote or the SUT's definition, so that
    the next record is clean. Replace any that others may have seen.
    """
    records = [record for found in own_records for record in found.records]
    wrong = [
        Offence(f"{short(record.path)} has {each.sort} in {each.place}.")
        for record in records
        for each in record.credentials
    ]
    return Evidence(len(records), wrong, unit=None)
