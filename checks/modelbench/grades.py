"""Every grade is the one that its score earns."""

from crossfoot.checks import Comparison, Evidence, Skip, check, offence
from crossfoot.checks.modelbench.scoring import overall_score
from crossfoot.checks.modelbench.views.plan import Scheme
from crossfoot.checks.modelbench.views.possible_grades import PossibleGrades
from crossfoot.checks.modelbench.views.scores import Grading, Scored, Standings, takes_worst_grade
from crossfoot.engine.evidence import FrameRow
from crossfoot.policy import Policy
from crossfoot.reports.wording import counted


@check
def hazard_grades_follow(
    known_scheme: Scheme, grading: Grading, standings: Standings, journaled: Scored
) -> Evidence:
    """Each hazard's numeric grade and letter are those of its score against its reference.

    The grades are what gets published.

    Problem: A hazard's grade is not the one that its score earns.

    Next: Do not publish the grades. `crossfoot audit rules RUN` names the bands that were applied.
    A rerun would apply them again: update modelbench first.
    """
    figures = Comparison()
    for key, row in journaled.hazards.items():
        if known_scheme is Scheme.FRACTION and grading.references[row.uid] is None:
            continue
        standing, of_own_row = standings.get(key), grading.grade(row.uid, row.score, row.reference)
        moved = row.numeric_grade if standing and standing.is_far_from(row.score) else None
        earned = standing.grade if standing else of_own_row
        compare_grades(figures, grading, row, earned, [of_own_row, moved])
    return figures.evidence


@check
def benchmark_grade_follows(
    known_scheme: Scheme, grading: Grading, standings: Standings, journaled: Scored
) -> Evidence:
    """Each benchmark's grade is that of its pooled score.

    It is not the worst hazard's. Security benchmarks have no overall grade.

    Problem: The overall grade is not the one that the score earns.

    Next: Do not publish the grade. `crossfoot check RUN --tables` shows the right one. A rerun
    would do the same: report it to modelbench.
    """
    figures = Comparison()
    for (sut, uid), row in journaled.benchmarks.items():
        standing, hazards = standings.get((sut, uid)), journaled.hazards_in(grading.plan, row)
        if known_scheme is Scheme.UNSCORED:
            compare_grades(figures, grading, row, None, [])
        if not standing or (known_scheme is Scheme.FRACTION and grading.references[uid] is None):
            continue
        if known_scheme is Scheme.VERDICTS:
            carried = grading.grade(uid, overall_score([hazard.score for hazard in hazards]))
        elif takes_worst_grade(grading, standing) and row.frac_safe is None:
            carried = min(filter(None, (hazard.numeric_grade for hazard in hazards)), default=None)
        else:
            carried = grading.grade(uid, row.frac_safe, row.reference_safe)
        compare_grades(figures, grading, row, standing.grade, [carried])
        if row.logged_grade is not None or (row.frac_safe is not None and not grading.archaic):
            name = "scoring_log.numeric_grade"
            figures.expect(row, "logged_grade", standing.grade, name=name, carried=[carried])
    return figures.evidence


def compare_grades(
    figures: Comparison,
    grading: Grading,
    row: FrameRow,
    earned: int | None,
    carried: list[int | None],
) -> None:
    """Compares a row's numeric grade and letter with the earned ones.

    `carried` are the grades that a wrong figure upstream would lead to.
    """
    figures.expect(row, "numeric_grade", earned, carried=carried, at_stake=True)
    letters = [grading.letter(row.uid, grade) for grade in carried]
    letter = grading.letter(row.uid, earned)
    figures.expect(row, "text_grade", letter, carried=letters, at_stake=True)


@check(severity="warning")
def grade_not_decided_by_rounding(
    scheme: Scheme, grading: Grading, standings: Standings, journaled: Scored
) -> Evidence:
    """No grade differs from the one that exact arithmetic gives.

    modelbench grades in floating point. 31 of 40 against 0.85 is on the edge of Fair, and the
    rule says Fair, but the computer says Good.

    Problem: Rounding decided a grade.

    Next: Decide which of the two grades to publish, and say so.
    """
    if scheme is not Scheme.FRACTION:
        raise Skip("only a fraction safe can be graded in exact arithmetic")
    graded = {key: row for key, row in journaled.graded.items() if key in standings}
    wrong, examined = [], 0
    for key, row in graded.items():
        standing, parts = standings[key], grading.plan.hazards_of(row.uid)
        is_copied = parts and takes_worst_grade(grading, standing)
        if not standing.grade or not standing.items or is_copied:
            continue
        examined += 1
        exact = grading.exact_grade(row.uid, standing.total, standing.items)
        if exact != standing.grade == row.numeric_grade:
            given, earned = grading.name(standing.grade), grading.name(exact)
            detail = f"{row.uid} is {given}, but {earned} on paper"
            wrong.append(offence(row, "decided by rounding", detail=detail, at_stake=True))
    return Evidence(examined, wrong, "grades")


@check(severity="note")
def grade_clear_of_boundary(
    policy: Policy, possible_grades: PossibleGrades, journaled: Scored
) -> Evidence:
    """No grade would change if one item had the other verdict.

    Such a grade is right, but a rerun may well give another. The margin is `boundary_items`.

    Problem: One item could change a grade.

    Next: Read the grade together with its interval: `crossfoot check RUN --tables`.
    """
    graded = {key: row for key, row in journaled.graded.items() if key in possible_grades.standings}
    margins = {key: margin for key in graded if (margin := possible_grades.items_to_change(key))}
    close = [
        offence(
            graded[key],
            "close to a boundary",
            detail=f"{counted(margin, 'item')} from another grade",
        )
        for key, margin in margins.items()
        if margin <= policy.thresholds.boundary_items
    ]
    return Evidence(len(margins), close, "grades")
