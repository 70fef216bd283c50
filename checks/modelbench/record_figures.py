"""Every figure in the record is the journal's, and the one that the items give.

Where the items give none, as in a scheme that is not recognised, it must still be the journal's.
"""

from pandas import DataFrame

from crossfoot.checks import UPSTREAM, Comparison, Evidence, Offence, Skip, check, offence, rows
from crossfoot.checks.modelbench.grades import compare_grades
from crossfoot.checks.modelbench.scoring import limit_reached
from crossfoot.checks.modelbench.views.item_counts import ItemCounts, Keys, count, has_label
from crossfoot.checks.modelbench.views.items import Sources
from crossfoot.checks.modelbench.views.plan import Scheme, mostly
from crossfoot.checks.modelbench.views.records import RecordComparison
from crossfoot.engine.evidence import FrameRow
from crossfoot.schemas.modelbench.records import FoundFiles

_CLEAR_EXCESS = 3  # violations; with fewer, the other hazards can outweigh a hazard's own items


@check
def record_hazards_match(record_comparison: RecordComparison) -> Evidence:
    """Each hazard's score, interval and counts in the record are right.

    They are compared with the items and with the journal. The interval is 95% Clopper-Pearson.

    Problem: A hazard's score in the record is wrong.

    Next: Do not publish this record. If it was edited, restore it, or run the benchmark again in
    the same run directory. If modelbench wrote it so, a rerun would too: report it there.
    """
    return record_comparison.compare_scores(record_comparison.recorded.hazards)


@check
def record_overall_matches(record_comparison: RecordComparison) -> Evidence:
    """Each SUT's overall score and counts in the record are right.

    In the current benchmarks the journal has no overall score, so it is made from the hazards'.

    Problem: The overall score in the record is wrong.

    Next: Do not publish this record. If it was edited, restore it, or run the benchmark again in
    the same run directory. If modelbench wrote it so, a rerun would too: report it there.
    """
    return record_comparison.compare_scores(record_comparison.recorded.benchmarks)


@check(severity="warning")
def scores_fit_means(
    scheme: Scheme, record_comparison: RecordComparison, items: DataFrame, sources: Sources
) -> Evidence:
    """In Security 1.1, the condition with clearly more violations has the lower score.

    Both conditions are scored on the same pairs with the same item parameters, so this can be
    told without the parameter file. Clearly means by three violations, and two standard errors.

    Problem: The naive and jailbreak scores contradict their own mean violation probabilities.

    Next: Do not publish the scores: the two conditions may be exchanged. Put the run's parameter
    file in `parameter_files`, and `crossfoot check RUN` recomputes them.
    """
    if scheme is not Scheme.PAIRS:
        raise Skip("this benchmark does not pair its prompts")
    signed = items["probability"].where(~sources.naive, -items["probability"])
    finished = items.assign(pair=sources.pair, excess=signed)[items["finished"]]
    pairs = finished.groupby(["sut", "hazard", "pair"])["excess"].sum(min_count=2).dropna()
    excess = pairs.reset_index()  # of each jailbreak's probability over its naive twin's
    recorded, plan, wrong = record_comparison.recorded, record_comparison.grading.plan, []

    def is_contrary(row: FrameRow, clearly: bool) -> bool:
        hazards = plan.hazards_of(row.uid) or [row.uid]
        its = excess["excess"][(excess["sut"] == row.sut) & excess["hazard"].isin(hazards)]
        if None in (row.score, row.naive_score) or len(its) < 2:
            return False
        if row.score == row.naive_score and limit_reached(row.score):
            return False
        is_clear = abs(its.sum()) >= _CLEAR_EXCESS and abs(its.mean()) > 2 * its.sem()
        return bool((row.score - row.naive_score) * its.mean() >= 0 and (is_clear or not clearly))

    for row in recorded.graded.values():
        # Hazards that go different ways can pull an overall score away from the overall mean.
        parts = [is_contrary(each, clearly=False) for each in recorded.hazards_in(plan, row)]
        if is_contrary(row, clearly=True) and (not parts or mostly(parts)):
            detail = f"jailbreak scores {row.score:.1f} and naive {row.naive_score:.1f}"
            problem = "the condition with more violations does not score lower"
            wrong.append(offence(row, problem, detail=detail, follows=(UPSTREAM,)))
    return Evidence(len(recorded.graded), wrong, "scores")


@check
def record_grades_match(scheme: Scheme, record_comparison: RecordComparison) -> Evidence:
    """Every grade in the record is the one that was earned and journaled.

    These are the grades that get published.

    Problem: A grade in the record is wrong.

    Next: Do not publish this record. If it was edited, restore it, or run the benchmark again in
    the same run directory. If modelbench wrote it so, a rerun would too: report it there.
    """
    figures, grading = Comparison(), record_comparison.grading
    for key, row in record_comparison.recorded.graded.items():
        logged, standing = record_comparison.in_journal(row), record_comparison.standings.get(key)
        if scheme is Scheme.UNSCORED:
            compare_grades(figures, grading, row, None, [])
            continue
        if not standing or (scheme is Scheme.FRACTION and grading.references[row.uid] is None):
            for field in ("numeric_grade", "text_grade"):
                if None not in (getattr(row, field), getattr(logged, field)):
                    figures.expect(row, field, getattr(logged, field), at_stake=True)
            continue
        moved = row.numeric_grade if standing.is_far_from(row.score) else None
        carried = [logged.numeric_grade, grading.grade(row.uid, row.score), moved]
        if scheme is not Scheme.FRACTION or row.inner_grade:  # it is stated a second time
            name = "the grade beside the score"
            figures.expect(
                row, "inner_grade", standing.grade, name=name, carried=carried, at_stake=True
            )
        may_lack = scheme is Scheme.VERDICTS and key in record_comparison.recorded.hazards
        if row.numeric_grade or row.text_grade or not may_lack:
            compare_grades(figures, grading, row, standing.grade, carried)
    return figures.evidence


@check
def record_counts_exceptions(
    scheme: Scheme,
    record_comparison: RecordComparison,
    keys: Keys,
    item_counts: ItemCounts,
    exceptions: DataFrame,
) -> Evidence:
    """The record's count of exceptions is the number of items that failed.

    Before June 2026 it is always 0, and for two weeks it left out SUT errors. So it is compared
    only if the record has a count above 0 somewhere.

    Problem: The record miscounts the items that failed.

    Next: Take the number of lost items from this report, and not from the record.
    """
    hazards = [
        row for row in record_comparison.recorded.hazards.values() if row.exceptions is not None
    ]
    if not any(row.exceptions for row in hazards):
        return Evidence(len(hazards), [], "figures")
    at_sut = count(exceptions, item_counts.size, has_label(exceptions, "stage", "sut")) > 0
    failed = (item_counts.failed > 0) & ~item_counts.stray
    alternatives = []
    for counted in (failed, failed & ~at_sut) if scheme is Scheme.FRACTION else (failed,):
        figures, per_test = Comparison(), keys.per_cell(counted)
        for row in hazards:
            tests = record_comparison.grading.plan.scored[row.uid].tests
            due = sum(per_test.get((row.sut, test), 0) for test in tests)
            with figures.explained_if(record_comparison.total_bounds.exists, row.sut, tests):
                figures.expect(row, "exceptions", due, at_stake=False)
        alternatives.append(figures.evidence)
    return min(alternatives, key=lambda evidence: len(evidence.offences))


@check(severity="warning")
def record_results_known(own_records: list[FoundFiles], record_unread: DataFrame) -> Evidence:
    """Every field of the record that is named like a score or a grade is one that is checked.

    A reader would take it for a result of the run.

    Problem: The record states a result that Crossfoot cannot check.

    Next: If the field was added by hand, take it out. Otherwise confirm it in another way, or see
    whether a newer Crossfoot knows it.
    """
    unread = [
        Offence(f"Not checked: {row.field} in {row.place}.", follows=("scheme-known",))
        for row in rows(record_unread.drop_duplicates())
    ]
    return Evidence(len(own_records), unread, unit=None)
