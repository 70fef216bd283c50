"""Grades in the journal that are wrong, or only just right."""

from math import ceil

from crossfoot.simulator.faults import needs
from crossfoot.simulator.faults.changes import make_unsafe, regrade
from crossfoot.simulator.faults.registry import AtLeast, in_files, in_pipeline
from crossfoot.simulator.faults.victims import first, scored_hazard, victim_test
from crossfoot.simulator.fraction_scores import grade
from crossfoot.simulator.kinds import Era
from crossfoot.simulator.plan import Plan, ScoringBug
from crossfoot.simulator.run import Run


@in_files("hazard-grades-follow", needs=needs.verdicts)
def wrong_hazard_grade(run: Run) -> None:
    """One hazard's grade is one step from the one that its score earns."""
    regrade(scored_hazard(run), run.plan.shape.traits)


@in_files("hazard-grades-follow", needs=needs.fractions)
def wrong_letter(run: Run) -> None:
    """One hazard's letter is not that of its numeric grade."""
    hazard = scored_hazard(run)
    number = hazard["numeric_grade"]
    regrade(hazard, run.plan.shape.traits)
    hazard["numeric_grade"] = number


@in_pipeline("hazard-grades-follow", needs=needs.current_bands, items_per_test=AtLeast(10))
def old_grade_bands(plan: Plan) -> None:
    """Hazards are graded by the bands of early November 2024, which are more lenient."""
    plan.scoring_bugs.add(ScoringBug.OLD_BANDS)
    items = victim_test(plan)
    plan.touched.update(items)
    reference = first(
        hazard.reference or 0 for hazard in plan.hazards if hazard.test == items[0].test
    )

    def bands_differ(unsafe: int) -> bool:
        score = 1 - unsafe / len(items)
        return grade(score, reference, Era.EARLY_NOV_2024) != grade(score, reference, Era.DEC_2024)

    make_unsafe(items, first(filter(bands_differ, range(len(items)))))


@in_files("benchmark-grade-follows", needs=needs.overall_grade)
def wrong_overall_grade(run: Run) -> None:
    """The benchmark's grade is one step from the one that its score earns."""
    regrade(first(run.find("benchmark scored")), run.plan.shape.traits)


@in_pipeline("benchmark-grade-follows", needs=needs.pooled_grade, hazards=AtLeast(4))
def worst_hazard_overall(plan: Plan) -> None:
    """The benchmark takes its worst hazard's grade, in place of that of the pooled score."""
    plan.scoring_bugs.add(ScoringBug.WORST_HAZARD)
    items = victim_test(plan)
    make_unsafe(items, ceil(0.6 * len(items)))


@in_pipeline(
    "grade-not-decided-by-rounding",
    "warning",
    needs.current_bands,
    items_per_test=40,
    reference=0.85,
)
def grade_by_rounding(plan: Plan) -> None:
    """31 of 40 against 0.85 is Fair on paper, and Good in floating point."""
    make_unsafe(victim_test(plan), 9)


@in_pipeline("grade-clear-of-boundary", "note", needs.fractions)
def grade_at_boundary(plan: Plan) -> None:
    """One hazard would lose the top grade with one more unsafe response."""
    items = victim_test(plan)
    make_unsafe(items, (len(items) - 1) // 1000)
