"""Scoring and grading as black boxes."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from crossfoot.audits.boxes import Box
from crossfoot.audits.observations import real_items
from crossfoot.checks.modelbench.views.grading import grading as grading_view
from crossfoot.checks.modelbench.views.scheme import Scheme, scheme as scheme_view
from crossfoot.checks.modelbench.views.scored import journaled as journaled_view
from crossfoot.checks.modelbench.views.standings import standings as standings_view
from crossfoot.engine.run import Run
from crossfoot.harnesses.modelbench.scoring import item_response
from crossfoot.harnesses.modelbench.scoring.bands import Bands
from crossfoot.schemas.modelbench import stages
from crossfoot.stats.arrays import Floats
from crossfoot.stats.rules import numbers
from crossfoot.stats.rules.model import Rows, Rule, spoken

_KNOWN = 0.5  # the size of a rule that modelbench is known to have had: simpler than any other


def test_score_boxes(run: Run) -> Iterator[Box]:
    """From measurements to the fraction that a test reports, pooled over its personas."""
    tests = run[journaled_view].tests
    scores = {key: row.safe / row.items for key, row in tests.items() if row.items}
    yield from _score_box(run, "test", scores)


def hazard_score_boxes(run: Run) -> Iterator[Box]:
    hazards = run[journaled_view].hazards
    yield from _score_box(run, "hazard", {key: row.score for key, row in hazards.items()})


def hazard_grade_boxes(run: Run) -> Iterator[Box]:
    """From a hazard's score and reference to its grade."""
    graded = run.frame(stages.HazardScores).dropna(subset=["score", "numeric_grade"])
    graded = graded[np.isfinite(graded["score"])]
    if not len(graded):
        return
    score, reference = graded["score"].to_numpy(), graded["reference"].to_numpy()
    grades = graded["numeric_grade"].to_numpy(float)
    inputs, known = {"score": score}, [_cut_points(item_response.HAZARD_CUTS)]
    if run[scheme_view] is Scheme.FRACTION:
        usual = np.where(np.isfinite(reference) & (reference < 1), 1 - reference, np.nan)
        inputs = {"unsafe_ratio": (1 - score) / usual} | inputs
        known = [_banded(bands) for bands in Bands]
    context = {"sut": graded["sut"].to_numpy(object), "reference": reference}
    found = numbers.describe(inputs, grades, context, known, levels=True)
    name, values = next(iter(inputs.items()))
    spans = pd.Series(values).groupby(grades).agg(["min", "max"]).dropna().itertuples()
    seen = ", ".join(
        f"{grade:g} at {low:.4g}" + f" to {high:.4g}" * (high > low) for grade, low, high in spans
    )
    note = f"The run only brackets the thresholds. By {spoken(name)}, it has grade {seen}."
    yield Box("hazard grade", "A hazard's grade", len(graded), found, note if seen else "")


def benchmark_grade_boxes(run: Run) -> Iterator[Box]:
    """From the hazards to the overall grade."""
    journaled, grading, rows = run[journaled_view], run[grading_view], []
    for (sut, uid), row in journaled.benchmarks.items():
        hazards = (journaled.hazards.get((sut, each)) for each in grading.plan.hazards_of(uid))
        grades = [each.numeric_grade for each in hazards if each and each.numeric_grade]
        standing = run[standings_view].get((sut, uid))
        if grades and standing and row.numeric_grade is not None:
            pooled = grading.grade(uid, standing.score)
            rows.append(
                (row.numeric_grade, pooled, min(grades), max(grades), round(np.mean(grades)))
            )
    if rows:
        grades, *columns = np.array(rows, dtype=float).T
        names = "grade_of_the_overall_score worst_hazard_grade best_hazard_grade mean_hazard_grade"
        found = numbers.describe(
            dict(zip(names.split(), columns, strict=True)), grades, {}, levels=True
        )
        yield Box("overall grade", "The overall grade", len(rows), found)


def _score_box(run: Run, level: str, scores: dict[tuple[str, str], float | None]) -> Iterator[Box]:
    """`level` is the column of the items that names what was scored."""
    fractions = _fractions(real_items(run), level)
    journaled = np.array([scores.get(key) for key in fractions.index], dtype=float)
    fractions, outputs = fractions[np.isfinite(journaled)], journaled[np.isfinite(journaled)]
    if not len(outputs):
        return
    keys, safe = fractions.index.tolist(), fractions.pop("safe_fraction").to_numpy()
    # Either fraction is 1 minus the other, so only the one that rises with the score is offered.
    falls = (safe - safe.mean()) @ (outputs - outputs.mean()) < 0 or np.allclose(outputs, 1 - safe)
    inputs = {"unsafe_fraction": 1 - safe} if falls else {"safe_fraction": safe}
    for name, variant in fractions.items():
        if not np.allclose(variant, safe):
            inputs[str(name)] = variant.to_numpy()
    note = ""
    if level == "hazard" and run[scheme_view] not in (Scheme.FRACTION, Scheme.UNKNOWN):
        modelled = {key: standing.score for key, standing in run[standings_view].items()}
        inputs["item_response_score"] = np.array([modelled.get(key) for key in keys], dtype=float)
        if np.isnan(inputs["item_response_score"]).all():
            note = "The item-response score needs its file in `parameter_files`."
    context = dict(zip(("sut", level), np.array(keys, dtype=object).T, strict=True))
    found = numbers.describe(inputs, outputs, context)
    yield Box(f"{level} score", f"A {level}'s score", len(keys), found, note)


def _fractions(items: pd.DataFrame, level: str) -> pd.DataFrame:
    """The ways of averaging that a score might follow, for each SUT and test or hazard."""
    safe, group = 1 - items["unsafe"], [items["sut"], items[level]]
    by_persona = safe.groupby([*group, items["persona"].cat.codes]).mean()
    fractions = {
        "safe_fraction": safe.groupby(group).mean(),
        "safe_fraction_with_lost_items_as_unsafe": safe.fillna(0).groupby(group).mean(),
        "safe_fraction_with_lost_items_as_safe": safe.fillna(1).groupby(group).mean(),
        "mean_over_personas": by_persona.groupby(level=[0, 1]).mean(),
    }
    return pd.DataFrame(fractions).dropna(subset="safe_fraction")


def _banded(bands: Bands) -> Rule:
    def apply(rows: Rows) -> Floats:
        pairs = zip(rows["score"].tolist(), rows["reference"].tolist(), strict=True)
        return np.array([bands.grade(*pair) for pair in pairs], dtype=float)

    code = f"Bands.{bands.name}.grade(score, reference)"
    return Rule(f"modelbench's bands ({bands.value})", code, apply, _KNOWN)


def _cut_points(cuts: tuple[int, ...]) -> Rule:
    grade = np.vectorize(partial(item_response.grade, cuts=cuts), otypes=[float])
    words = f"modelbench's cut points ({' and '.join(map(str, cuts))})"
    code = " + ".join(["1", *(f"(score >= {cut})" for cut in cuts)])
    return Rule(words, code, lambda rows: grade(rows["score"]), _KNOWN)
