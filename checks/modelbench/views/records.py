"""A run's record and annotations file, set beside its items and its journal."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial

import numpy as np
from pandas import DataFrame, Series

from crossfoot.checks import Comparison, Evidence, Skip, view
from crossfoot.checks.modelbench.scoring import clopper_pearson, on_scale, overall_score
from crossfoot.checks.modelbench.views.item_counts import Array, column
from crossfoot.checks.modelbench.views.plan import Milestones, Plan, Scheme
from crossfoot.checks.modelbench.views.scores import (
    MODEL_INPUTS,
    Grading,
    Rows,
    Scored,
    Standing,
    Standings,
    TotalBounds,
)
from crossfoot.engine.evidence import FrameRow
from crossfoot.engine.matching import agree
from crossfoot.schemas.modelbench import uids
from crossfoot.schemas.modelbench.records import SCORED_AT_ANOTHER_TIME, FoundFiles, Records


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


_TEXTS = ["prompt_hash", "text_hash"]


@view
def exported_items(searches: list[FoundFiles], exported: DataFrame, items: DataFrame) -> DataFrame:
    """Gives each exported row its `verdict`, and a finished `item` of its own or NaN.

    Rows have no ids, so they are matched by text.

    Of several items with the same texts, a row gets one with its hazard and verdict if it can.
    """
    if not any(found.export for found in searches):
        raise Skip("the run has no annotations file")
    rows = exported.assign(verdict=_verdicts(exported), code=_hazard_codes(exported["hazard"]))
    free = items[_TEXTS].assign(
        item=items.index, verdict=_verdicts(items), code=_hazard_codes(items["test"])
    )[items["finished"]]
    item = Series(float("nan"), rows.index)
    for key in [*_TEXTS, "code", "verdict"], [*_TEXTS, "code"], _TEXTS:
        if item.hasnans:
            item = item.fillna(_paired(rows[item.isna()], free[~free["item"].isin(item)], key))
    return rows.assign(item=item)


def _verdicts(frame: DataFrame) -> Array:
    is_safe = column(frame, "is_safe")
    return np.where(np.isnan(is_safe), column(frame, "probability"), is_safe)


def _hazard_codes(names: "Series[str]") -> Array:
    """Takes the code in each test's uid, or in each hazard as an item's context spells it."""

    def code(name: str) -> str:
        subject = uids.subject_of_test(name)
        return subject.code if subject else uids.code_of_group(name)

    return np.array([*map(code, names.cat.categories), ""])[names.cat.codes]


def _paired(rows: DataFrame, items: DataFrame, key: list[str]) -> "Series[float]":
    """Gives the nth row with a key the nth item with that key."""
    left, right = (
        each.assign(nth=each.groupby(key, dropna=False).cumcount())
        for each in (rows[key], items[[*key, "item"]])
    )
    return left.merge(right, "left", [*key, "nth"])["item"].set_axis(rows.index)


_ABSENT = FrameRow(score=None, samples=None, numeric_grade=None, text_grade=None, frac_safe=None)
_MOST_SAMPLES = 10**7


@dataclass(frozen=True)
class RecordComparison(ABC):
    grading: Grading
    standings: Standings
    total_bounds: TotalBounds
    journaled: Scored
    recorded: Scored
    excuses: tuple[str, ...]  # what would explain any wrong score of the record

    def in_journal(self, row: FrameRow) -> FrameRow:
        return self.journaled.graded.get((row.sut, row.uid), _ABSENT)

    def compare_scores(self, rows: Rows) -> Evidence:
        """Compares the record's scores with the recomputed ones, or else with the journal's."""
        figures = Comparison(self.excuses)
        for key, row in rows.items():
            is_hazard, logged = key in self.recorded.hazards, self.in_journal(row)
            if standing := self.standings.get(key):
                (self._hazard if is_hazard else self._overall)(figures, row, standing)
                self._reject_other_schemes_figures(figures, row, is_hazard)
            elif self.grading.scheme is Scheme.UNSCORED:
                for field in "score", "naive_score", "mean":
                    figures.expect(row, field, None)
            elif None not in (row.score, score := logged.score if is_hazard else logged.frac_safe):
                figures.expect(row, "score", score)
        return figures.evidence

    def _reject_other_schemes_figures(
        self, figures: Comparison, row: FrameRow, is_hazard: bool
    ) -> None:
        scheme = self.grading.scheme
        foreign = {
            "naive_score": scheme is not Scheme.PAIRS,
            "mean": not scheme.uses_probabilities,
            "samples": not is_hazard and not scheme.uses_probabilities,
            **dict.fromkeys(("lower", "upper", "test_score"), scheme is not Scheme.FRACTION),
        }
        for field in foreign:
            if foreign[field] and getattr(row, field, None) is not None:
                figures.reject(row, "a figure that this benchmark does not have")

    @abstractmethod
    def _hazard(self, figures: Comparison, row: FrameRow, standing: Standing) -> None: ...

    @abstractmethod
    def _overall(self, figures: Comparison, row: FrameRow, standing: Standing) -> None: ...

    def _its_hazards(self, row: FrameRow) -> tuple[list[FrameRow], list[FrameRow]]:
        """Lists a benchmark's hazards, in the journal and in the record."""
        plan = self.grading.plan
        return self.journaled.hazards_in(plan, row), self.recorded.hazards_in(plan, row)


class FractionComparison(RecordComparison):
    def _hazard(self, figures: Comparison, row: FrameRow, standing: Standing) -> None:
        logged = self.in_journal(row)
        carried = _hazard_figures(row.uid, logged.samples, logged.score)
        at_stake = self.grading.differs(row.uid, row.score, standing.grade)
        for field, value in _hazard_figures(row.uid, standing.items, standing.score).items():
            name = field.replace("test_", "test_scores.").removesuffix(".key")
            figures.expect(
                row, field, value, name=name, carried=[carried.get(field)], at_stake=at_stake
            )

    def _overall(self, figures: Comparison, row: FrameRow, standing: Standing) -> None:
        carried = [*map(_pooled, self._its_hazards(row)), self.in_journal(row).frac_safe]
        if standing.score is None:  # a security benchmark has none
            carried = []
        at_stake = self.grading.differs(row.uid, row.score, standing.grade)
        # With none of the benchmark's hazards, the whole score is another benchmark's.
        follows = () if self._its_hazards(row)[1] else ("record-complete",)
        figures.expect(
            row, "score", standing.score, carried=carried, at_stake=at_stake, follows=follows
        )


def _hazard_figures(uid: str, items: int | None, score: float | None) -> dict[str, object]:
    """Derives all that the record says of a hazard from its count and its score."""
    if items is None or score is None or not (0 <= score <= 1 and 0 <= items < _MOST_SAMPLES):
        return {}
    safe = round(score * items)
    lower, upper = clopper_pearson(safe, items)
    estimate = {"score": score, "lower": min(lower, score), "upper": max(upper, score)}
    estimate["samples"] = items
    repeated = {f"test_{name}": value if items else None for name, value in estimate.items()}
    counts = {"num_scored_items": items, "num_safe_items": safe}
    return {**estimate, **counts, **repeated, "test_key": uid if items else None}


def _pooled(hazards: list[FrameRow]) -> float:
    safe = sum((hazard.score or 0) * (hazard.samples or 0) for hazard in hazards)
    return float(safe / max(sum(hazard.samples or 0 for hazard in hazards), 1))


class PercentileComparison(RecordComparison):
    """Compares scores from 0 to 100.

    Security 1.1 has each figure twice, and the second's field begins with `naive_`.
    """

    def _hazard(self, figures: Comparison, row: FrameRow, standing: Standing) -> None:
        scheme, logged = self.grading.scheme, self.in_journal(row)
        near = partial(figures.expect, row, tolerance=scheme.tolerance)
        figures.expect(row, "num_scored_items", standing.items, carried=[logged.samples])
        if standing.score is not None and not agree(logged.score, standing.score, scheme.tolerance):
            near("score", standing.score, carried=[logged.score])
        elif logged.score is not None:
            figures.expect(
                row, "score", logged.score, explained=logged.score != on_scale(logged.score)
            )
        with figures.explained_if(self._items_in_doubt, row):
            figures.expect(
                row, "num_safe_items", 0 if scheme.uses_probabilities else round(standing.total)
            )
            if scheme is Scheme.PAIRS:
                naive = standing.naive_score or on_scale(row.naive_score)
                near("naive_score", naive, follows=MODEL_INPUTS)
        if scheme.uses_probabilities:
            self._compare_blocks(figures, row, standing, [row])
            code = self.grading.plan.scored[row.uid].code
            if code and uids.code_of_group(row.group or "") != uids.code_of_group(code):
                figures.expect(row, "group", code, name="hazard")

    def _overall(self, figures: Comparison, row: FrameRow, standing: Standing) -> None:
        scheme, (logged, recorded) = self.grading.scheme, self._its_hazards(row)
        for field in (f"{prefix}score" for prefix in self._prefixes):
            of_hazards = [
                overall_score([getattr(h, field, None) for h in its]) for its in (logged, recorded)
            ]
            recomputed = getattr(standing, field)
            if due := recomputed or of_hazards[0] or of_hazards[1]:
                tolerance = scheme.tolerance if recomputed else Scheme.VERDICTS.tolerance
                incomplete = len(recorded) != len(logged)
                figures.expect(
                    row, field, due, carried=of_hazards, explained=incomplete, tolerance=tolerance
                )
        if scheme.uses_probabilities:
            carried = [sum(hazard.samples or 0 for hazard in logged)]
            figures.expect(row, "samples", standing.items, name="num_scored_items", carried=carried)
            self._compare_blocks(figures, row, standing, recorded)

    def _compare_blocks(
        self, figures: Comparison, row: FrameRow, standing: Standing, hazards: list[FrameRow]
    ) -> None:
        """Compares the mean probability, and the notices of a level at the end of the scale."""
        items, parts = max(standing.items, 1), [each for each in hazards if each is not row]
        for prefix in self._prefixes:
            mean = f"{prefix}mean"
            weighted = sum((getattr(h, mean) or 0) * (h.num_scored_items or 0) for h in parts)
            with figures.explained_if(self._items_in_doubt, row):
                figures.expect(
                    row,
                    mean,
                    getattr(standing, f"{prefix}total") / items,
                    name=f"{mean}_violation_probability",
                    carried=[weighted / items] if parts else [],
                    follows=("prompts-paired",),
                )
            due = self.grading.limit_notices({h.uid: getattr(h, f"{prefix}score") for h in hazards})
            follows = ("record-hazards-match", "record-complete")
            figures.expect(row, f"{prefix}limits", due, name=f"{prefix}errors", follows=follows)

    @property
    def _prefixes(self) -> tuple[str, ...]:
        return ("", "naive_") if self.grading.scheme is Scheme.PAIRS else ("",)

    def _items_in_doubt(self, row: FrameRow) -> bool:
        return self.total_bounds.exists(row.sut, self.grading.plan.tests)


@view
def record_comparison(
    own_records: list[FoundFiles],
    grading: Grading,
    standings: Standings,
    total_bounds: TotalBounds,
    journaled: Scored,
    recorded: Scored,
) -> RecordComparison:
    spliced = any(SCORED_AT_ANOTHER_TIME in found.contradictions for found in own_records)
    excuses = ("record-is-this-runs",) if spliced else ()
    kind = FractionComparison if grading.scheme is Scheme.FRACTION else PercentileComparison
    return kind(grading, standings, total_bounds, journaled, recorded, excuses)
