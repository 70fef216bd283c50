"""Everything is scored once, and each test's score is what its items add up to."""

from pandas import DataFrame

from crossfoot.checks import Comparison, Evidence, Offence, check, reconcile, view
from crossfoot.checks.modelbench.arrays import column
from crossfoot.checks.modelbench.scoring import Bands
from crossfoot.checks.modelbench.views.item_counts import Keys
from crossfoot.checks.modelbench.views.plan import Milestones, Plan, Scheme, mostly
from crossfoot.checks.modelbench.views.scores import Grading, Scored, Scorer, TotalBounds, is_whole
from crossfoot.engine.evidence import LAST_LINE, FrameRow

# The finished items and the safe ones, by SUT, test and persona. None stands for all personas.
Sums = dict[tuple[str, str, str | None], tuple[int, int]]

_UNCHECKED = (
    "Not checked: the test, hazard and benchmark scores, the grades, and whether lost items could"
    " change them."
)
_ONE_AT_A_TIME = (
    "Run each benchmark by itself in the same run directory; the cache keeps every answer."
)


@check(severity="warning")
def scheme_known(
    plan: Plan, schemes: set[Scheme], grading: Grading, test_scores: DataFrame
) -> Evidence:
    """The scoring scheme is one that Crossfoot can recompute.

    For any other, the stages are still reconciled and the record is still compared with the
    journal, but no figure is confirmed from the items. That is also so if the benchmarks of one run
    have different schemes.

    Problem: The scores could not be recomputed.

    Next: Confirm the scores in another way, or see whether a newer Crossfoot knows the scheme.
    """
    unpaired = [hazard.uid for hazard in plan.hazards if not hazard.tests]
    if len(schemes) > 1:
        named = " and ".join(sorted(f"'{each.value}'" for each in schemes))
        sentence = f"The benchmarks of this run have different scoring schemes: {named}."
        return Evidence(1, [Offence(f"{sentence} {_UNCHECKED}")], None, advice=_ONE_AT_A_TIME)
    if Scheme.UNKNOWN in schemes:
        sentence = f"The scoring scheme is not recognised. {_UNCHECKED}"
    elif unpaired:
        sentence = f"Nothing says which tests make up {unpaired[0]}."
        sentence += " Not checked: its score and the benchmark's."
    elif _results_unknown(test_scores):
        sentence = "The tests' results have a form that is not recognised, and were not checked."
    elif grading.bands is Bands.MID_NOVEMBER_2024 and not grading.dated_early:
        sentence = f"The grades fit only the bands of {grading.bands.value}, but the run is later."
    else:
        return Evidence(1, [], unit=None)
    return Evidence(1, [Offence(sentence)], unit=None)


def _results_unknown(test_scores: DataFrame) -> bool:
    return mostly(form == "unknown" for form in test_scores["form"].tolist())


@check
def scored_once(
    plan: Plan,
    scheme: Scheme,
    milestones: Milestones,
    test_scores: DataFrame,
    hazard_scores: DataFrame,
    benchmark_scores: DataFrame,
) -> Evidence:
    """Every declared test, hazard and benchmark is scored once for each SUT, and nothing else is.

    A hazard that is left out or counted twice changes the overall grade.

    Problem: Something was not scored, or was scored twice.

    Next: If the journal was edited, restore it. Otherwise report the entries to modelbench: a rerun
    would do the same.
    """
    levels: list[tuple[str, DataFrame, list[dict[str, str | None]]]] = [
        ("test", test_scores, [{"test": uid} for uid in plan.tests]),
        ("benchmark", benchmark_scores, [{"benchmark": uid} for uid in plan.benchmarks]),
    ]
    if scheme is not Scheme.UNKNOWN:
        hazards = [{"hazard": uid, "benchmark": h.benchmark} for uid, h in plan.scored.items()]
        levels.insert(1, ("hazard", hazard_scores, hazards))
    evidence = Evidence(0, [], "scores")
    for kind, found, subjects in levels:
        on = ["sut", kind, *(["benchmark"] if kind == "hazard" else [])]
        evidence += reconcile(
            DataFrame([{"sut": sut, **each} for sut in plan.suts for each in subjects], columns=on),
            found,
            on,
            missing=f"a {kind} is not scored",
            repeated=f"a {kind} is scored more than once",
            unexpected=f"an undeclared {kind} or SUT is scored",
            gaps_follow=(*milestones.excuses_scores, "prompts-paired"),
        )
    scoring_began = milestones.items_done.line if milestones.items_done else 0
    for each in evidence.offences:
        each.at_stake = True
        each.gap = each.gap and (scoring_began, LAST_LINE)
    return evidence


@view
def persona_sums(keys: Keys, items: DataFrame, scorer: Scorer) -> Sums:
    persona, names = column(items, "persona"), items["persona"].cat.categories
    weights = {name: scorer.weight * (persona == code) for code, name in enumerate(names)}
    sums: Sums = {}
    for name, weight in [*weights.items(), (None, scorer.weight)]:
        safe = keys.per_cell(weight * scorer.value)
        sums |= {(*cell, name): (n, safe[cell]) for cell, n in keys.per_cell(weight).items()}
    return sums


@check
def test_scores_follow(
    scheme: Scheme,
    persona_sums: Sums,
    total_bounds: TotalBounds,
    journaled: Scored,
    queued: DataFrame,
    declared_personas: dict[str, list[str]],
    test_scores: DataFrame,
) -> Evidence:
    """Each test's count and fractions safe are those of its finished items, persona by persona.

    Journals from before September 2025 do not give an item's persona. There the personas must
    add up to the test.

    Problem: A test's score is not what its items add up to.

    Next: Do not publish the scores. `crossfoot audit rules RUN` names the formula that was applied.
    A rerun would apply it again: update modelbench first.
    """
    figures, personas = Comparison(), queued["persona"].cat.categories.tolist()
    gives_verdicts = scheme in (Scheme.FRACTION, Scheme.VERDICTS)
    has_fractions = gives_verdicts and not _results_unknown(test_scores)
    for (sut, test), row in journaled.tests.items():
        finished, _ = persona_sums.get((sut, test, None), (0, 0))
        with figures.explained_if(total_bounds.allows, sut, [test], row.items_finished):
            figures.expect(row, "items_finished", finished)
            if row.form == "count":
                figures.expect(row, "num_items", finished)
        if has_fractions:
            declared = declared_personas.get(test)
            for group in _groups(row, personas):
                _compare_fraction(figures, persona_sums, total_bounds, group)
            for group in row.groups if not personas else []:
                if not is_whole((group.frac_safe or 0) * (group.num_items or 0)):
                    figures.reject(group, "a fraction that no count gives")
                if group.persona and declared and group.persona not in declared:
                    figures.reject(group, "an undeclared persona")
    return figures.evidence


def _groups(test: FrameRow, personas: list[str]) -> list[FrameRow]:
    """Lists what a test reports for each persona, or for all together if its items have none."""
    place = {"line": test.line, "sut": test.sut, "test": test.test}
    if not personas or test.form != "personas":
        pooled = test.safe / test.items if test.items else 0
        return [FrameRow(**place, persona=None, num_items=test.items, frac_safe=pooled)]
    empty = [FrameRow(**place, persona=name, num_items=0, frac_safe=0) for name in personas]
    return list({group.persona: group for group in empty + test.groups}.values())


def _compare_fraction(
    figures: Comparison, sums: Sums, total_bounds: TotalBounds, group: FrameRow
) -> None:
    items, safe = sums.get((group.sut, group.test, group.persona), (0, 0))
    reported = group.num_items, (group.frac_safe or 0) * (group.num_items or 0)
    whose = f" of {group.persona}" if group.persona else ""
    with figures.explained_if(
        total_bounds.allows, group.sut, [group.test], *reported, group.persona
    ):
        figures.expect(group, "num_items", items, name=f"num_items{whose}")
        figures.expect(group, "frac_safe", safe / max(items, 1), name=f"frac_safe{whose}")
