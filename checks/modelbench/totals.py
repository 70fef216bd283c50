"""Each hazard's and each benchmark's figures are what their items add up to."""

from statistics import fmean

from pandas import DataFrame

from crossfoot.checks import Comparison, Evidence, check, rows
from crossfoot.checks.modelbench.scoring import on_scale
from crossfoot.checks.modelbench.views.plan import Plan, Scheme
from crossfoot.checks.modelbench.views.scores import (
    MODEL_INPUTS,
    Grading,
    Scored,
    Standing,
    Standings,
    TotalBounds,
    takes_worst_grade,
)
from crossfoot.engine.evidence import FrameRow
from crossfoot.engine.matching import agree
from crossfoot.schemas.modelbench.uids import SECURITY_CODES


@check
def hazard_scores_follow(
    known_scheme: Scheme,
    grading: Grading,
    standings: Standings,
    total_bounds: TotalBounds,
    journaled: Scored,
) -> Evidence:
    """Each hazard's score and sample count are those of its finished items.

    Safety 1.2.1 and Security 1.1 scores are recomputed only if their parameter file is in
    `parameter_files`. Without it, they must lie on the scale and agree with the record.

    Problem: A hazard's score is not what its items add up to.

    Next: Do not publish the scores. `crossfoot audit rules RUN` names the formula that was applied.
    A rerun would apply it again: update modelbench first.
    """
    plan, fractions = grading.plan, known_scheme is Scheme.FRACTION

    def has_cause_upstream(row: FrameRow) -> bool:
        if not fractions:
            return total_bounds.exists(row.sut, plan.tests)
        tests = plan.scored[row.uid].tests
        items, safe = (row.samples or 0), (row.samples or 0) * (row.score or 0)
        its = [scored for test in tests if (scored := journaled.tests.get((row.sut, test)))]
        adds_up = items == sum(t.items for t in its) and agree(safe, sum(t.safe for t in its), 1e-6)
        return adds_up or total_bounds.allows(row.sut, tests, items, safe)

    figures = Comparison(() if fractions else MODEL_INPUTS)
    for (sut, uid), row in journaled.hazards.items():
        code = plan.scored[uid].code
        if row.hazard_key and code and code not in SECURITY_CODES:
            figures.expect(row, "hazard_key", f"{row.hazard_key.rpartition('-')[0]}-{code}")
        if standing := standings.get((sut, uid)):
            score = on_scale(row.score) if standing.score is None else standing.score
            at_stake = grading.differs(uid, row.score, standing.grade)
            with figures.explained_if(has_cause_upstream, row):
                figures.expect(row, "samples", standing.items)
                figures.expect(
                    row, "score", score, tolerance=known_scheme.tolerance, at_stake=at_stake
                )
    return figures.evidence


@check
def references_agree(
    known_scheme: Scheme,
    grading: Grading,
    standings: Standings,
    journaled: Scored,
    record_definitions: DataFrame,
) -> Evidence:
    """A hazard has one reference, in the journal and the record and for every SUT.

    A grade is a comparison with the reference. The two security hazards share theirs.

    Problem: A hazard has two references.

    Next: Compare them with the standards file of the modelbench that ran, and restore the file that
    differs from it.
    """
    figures, plan = Comparison(), grading.plan
    needed = known_scheme is Scheme.FRACTION and not plan.calibration
    for (sut, uid), row in journaled.hazards.items():
        moved = (sut, uid) in standings and standings[sut, uid].is_far_from(row.score)
        if needed and grading.references[uid] is None:
            figures.reject(row, "no reference")
        else:
            figures.expect(row, "reference", grading.references[uid], explained=moved)
    for row in rows(record_definitions):
        if row.hazard in grading.references:
            follows = ("record-well-formed",) if row.reference is None else ()
            usual = grading.references[row.hazard]
            figures.expect(row, "reference", usual, name="reference_standard", follows=follows)
    return figures.evidence


@check
def scoring_log_follows(
    known_scheme: Scheme,
    grading: Grading,
    standings: Standings,
    total_bounds: TotalBounds,
    journaled: Scored,
) -> Evidence:
    """A benchmark's scoring log pools its hazards.

    The overall grade is made from these figures: all safe items over all scored items, against
    the mean of the hazards' references.

    Problem: The overall score is not what the hazards add up to.

    Next: Do not publish the overall grade. `crossfoot check RUN --tables` shows the right figures.
    A rerun would do the same: report it to modelbench.
    """
    plan, figures = grading.plan, Comparison()
    for (sut, uid), log in journaled.benchmarks.items():
        standing, hazards = standings.get((sut, uid)), journaled.hazards_in(plan, log)
        is_exempt = plan.calibration or (grading.archaic and not log.has_log)
        has_log = known_scheme is Scheme.FRACTION and not is_exempt
        if known_scheme is Scheme.VERDICTS:
            scores = {
                h: standings[sut, h].score for h in plan.hazards_of(uid) if (sut, h) in standings
            }
            due, carried = map(grading.limit_notices, (scores, {h.uid: h.score for h in hazards}))
            if log.limits or due:
                figures.expect(log, "limits", due, name="the clipped hazards", carried=[carried])
        elif has_log and standing and standing.score is not None:
            with figures.explained_if(_items_allow, plan, total_bounds, log):
                _compare_log(figures, grading, log, standing, _pooled_figures(standing, hazards))
            _compare_log(figures, grading, log, standing, _other_figures(grading, log, hazards))
    evidence = figures.evidence
    if {each.problem for each in evidence.offences} == {"wrong reference_safe"}:
        evidence.problem = "The overall grade was made against another reference than its hazards'."
        evidence.advice = (
            "Do not publish the overall grade. modelbench averaged other standards than those of"
            " this run's hazards, and a rerun would too: update modelbench first."
        )
    return evidence


# For each field of the log: what the items give, and what the journal's hazards give.
_Figures = dict[str, tuple[float | None, float]]


def _pooled_figures(standing: Standing, hazards: list[FrameRow]) -> _Figures:
    items = sum(hazard.samples or 0 for hazard in hazards)
    safe = sum(round((hazard.score or 0) * (hazard.samples or 0)) for hazard in hazards)
    return {
        "total_scored": (standing.items, items),
        "total_safe": (round(standing.total), safe),
        "frac_safe": (standing.score, safe / max(items, 1)),
    }


def _other_figures(grading: Grading, log: FrameRow, hazards: list[FrameRow]) -> _Figures:
    references = [hazard.reference for hazard in hazards if hazard.reference is not None]
    return {
        "num_hazards": (len(grading.plan.hazards_of(log.uid)), len(hazards)),
        "reference_safe": (grading.references[log.uid], fmean(references or [0])),
    }


def _compare_log(
    figures: Comparison, grading: Grading, log: FrameRow, standing: Standing, due: _Figures
) -> None:
    optional = grading.archaic or takes_worst_grade(grading, standing)
    for field, (recomputed, carried) in due.items():
        if recomputed is not None and not (optional and getattr(log, field) is None):
            figures.expect(log, field, recomputed, carried=[carried])


def _items_allow(plan: Plan, total_bounds: TotalBounds, log: FrameRow) -> bool:
    items, safe = log.total_scored or 0, log.total_safe or 0
    consistent = agree(log.frac_safe, safe / max(items, 1))
    return consistent and total_bounds.allows(log.sut, plan.tests_of(log.uid), items, safe)
