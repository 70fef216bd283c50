"""Every figure in the record is the journal's, and the one that the items give.

Where the items give none, as in a scheme that is not recognised, it must still be the journal's.
"""

from pandas import DataFrame

from crossfoot.checks import Comparison, Evidence, check
from crossfoot.checks.grades import compare_grades
from crossfoot.checks.views.books import Books
from crossfoot.checks.views.keys import Keys
from crossfoot.checks.views.scheme import Scheme
from crossfoot.checks.views.tally import Tally, count


@check
def record_hazards_match(books: Books) -> Evidence:
    """Each hazard's score, interval and counts in the record are right.

    They are compared with the items and with the journal. The interval is 95% Clopper-Pearson.

    Next: Do not publish this record. Run the benchmark again; the cache keeps every answer.
    """
    figures = Comparison(books.excuses)
    for key, row in books.recorded.hazards.items():
        if standing := books.standings.get(key):
            books.compare_hazard(figures, row, standing)
        elif None not in (row.score, logged := books.in_journal(row).score):
            figures.expect(row, "score", logged)
    return figures.evidence


@check
def record_overall_matches(books: Books) -> Evidence:
    """Each SUT's overall score and counts in the record are right.

    In the current benchmarks the journal has no overall score, so it is made from the hazards'.

    Next: Do not publish this record. Run the benchmark again; the cache keeps every answer.
    """
    figures = Comparison(books.excuses)
    for key, row in books.recorded.benchmarks.items():
        if standing := books.standings.get(key):
            books.compare_overall(figures, row, standing)
        elif None not in (row.score, logged := books.in_journal(row).frac_safe):
            figures.expect(row, "score", logged)
    return figures.evidence


@check
def record_grades_match(scheme: Scheme, books: Books) -> Evidence:
    """Every grade in the record is the one that was earned and journaled.

    These are the grades that get published.

    Next: Do not publish this record. Run the benchmark again; the cache keeps every answer.
    """
    figures, grading = Comparison(), books.grading
    for key, row in books.recorded.graded.items():
        logged, standing = books.in_journal(row), books.standings.get(key)
        if not standing or (scheme is Scheme.FRACTION and grading.references[row.uid] is None):
            for field in ("numeric_grade", "text_grade"):
                if None not in (getattr(row, field), getattr(logged, field)):
                    figures.expect(row, field, getattr(logged, field), at_stake=True)
            continue
        moved = row.numeric_grade if standing.is_far_from(row.score) else None
        carried = [logged.numeric_grade, grading.grade(row.uid, row.score), moved]
        if scheme is not Scheme.FRACTION:  # these state the grade a second time
            name = "the grade beside the score"
            figures.expect(
                row, "inner_grade", standing.grade, name=name, carried=carried, at_stake=True
            )
        may_lack = scheme is Scheme.VERDICTS and key in books.recorded.hazards
        if row.numeric_grade or not may_lack:
            compare_grades(figures, grading, row, standing.grade, carried)
    return figures.evidence


@check
def record_counts_exceptions(
    scheme: Scheme, books: Books, keys: Keys, tally: Tally, exceptions: DataFrame
) -> Evidence:
    """The record's count of exceptions is the number of items that failed.

    Before June 2026 it is always 0, and for two weeks it left out SUT errors. So it is compared
    only if the record has a count above 0 somewhere.

    Next: Take the number of lost items from this report, and not from the record.
    """
    hazards = [row for row in books.recorded.hazards.values() if row.exceptions is not None]
    if not any(row.exceptions for row in hazards):
        return Evidence(len(hazards), [], "figures")
    at_sut = count(exceptions, tally.size, (exceptions["stage"] == "sut").to_numpy()) > 0
    failed = (tally.failed > 0) & ~tally.stray
    readings = []
    for counted in (failed, failed & ~at_sut) if scheme is Scheme.FRACTION else (failed,):
        figures, per_test = Comparison(), keys.per_cell(counted)
        for row in hazards:
            tests = books.grading.plan.scored[row.uid].tests
            due = sum(per_test.get((row.sut, test), 0) for test in tests)
            with figures.explained_if(books.slack.exists, row.sut, tests):
                figures.expect(row, "exceptions", due, at_stake=False)
        readings.append(figures.evidence)
    return min(readings, key=lambda evidence: len(evidence.offences))
