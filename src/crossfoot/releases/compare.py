"""Sets the models of a column side by side, and says which differences are beyond noise."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from itertools import combinations
from math import sqrt
from typing import NamedTuple

import numpy as np

from crossfoot.history.changes import ModelChange, paired_p, stated_p
from crossfoot.history.drift import performances_in
from crossfoot.history.snapshot import SNAPSHOT, Performance
from crossfoot.policy import Thresholds
from crossfoot.releases.release import in_column
from crossfoot.releases.status import Status
from crossfoot.releases.table import CellScore, MeasuredCell, measured_cells, scored_parts
from crossfoot.reports.board import Board, Difference
from crossfoot.reports.comparison import unlike_rows
from crossfoot.storage.names import Entry
from crossfoot.storage.upgrade import comparable

SIGNIFICANCE = 0.05  # the chance that any difference in one column is called real wrongly

Performances = Callable[[Entry], Mapping[tuple[str, str], Performance]]


class _Entrant(NamedTuple):
    """A cell whose numbers add up."""

    cell: MeasuredCell
    figure: CellScore
    repeats: list[list[Performance]]  # by repeat and task; none if its items are not known


class _Gap(NamedTuple):
    hazard: str | None
    lead: float  # of the first of two
    p: float | None


def differences(status: Status, board: Board) -> list[Difference]:
    """Compares each pair of models in each column, and tests those that were measured alike."""
    name = board.release
    cells = measured_cells(status, name) if name else _cells_of_board(status)
    may_differ = status.settings.releases[name].may_differ if name else []

    @cache
    def performances(entry: Entry) -> Mapping[tuple[str, str], Performance]:
        return performances_in(status.store.reports.attachment(entry, SNAPSHOT) or b"")

    columns = defaultdict(list)
    for cell in cells:
        if figure := cell.figure(cell.metric):
            columns[cell.column].append(_Entrant(cell, figure, _items(cell, performances)))
    limits, found = status.settings.policy.thresholds, []
    for column, entrants in columns.items():
        gaps = [
            (one.cell.row, other.cell.row, gap)
            for one, other in combinations(entrants, 2)
            for gap in _gaps(one, other, may_differ, limits)
        ]
        tests = sum(gap.p is not None for *_, gap in gaps)  # Bonferroni's correction
        found += [
            Difference(
                benchmark=entrants[0].cell.benchmark,
                column=column if board.release else None,
                hazard=gap.hazard,
                higher=first if gap.lead >= 0 else second,
                lower=second if gap.lead >= 0 else first,
                difference=abs(gap.lead),
                beyond_noise=None if gap.p is None else gap.p * tests < SIGNIFICANCE,
            )
            for first, second, gap in gaps
        ]
    return found


def _cells_of_board(status: Status) -> Iterator[MeasuredCell]:
    """Makes a cell of each subject, where no release says what the table is."""
    for part in status.parts(None):
        row = part.subject
        yield MeasuredCell(
            row=f"{row.sut} ({row.variant})" if row.variant else row.sut,
            model=row.sut,
            column=row.benchmark,
            benchmark=row.benchmark,
            parts=[part],
            scored=scored_parts(status, [part]),
        )


def _items(cell: MeasuredCell, performances: Performances) -> list[list[Performance]]:
    """Reads a cell's items. A snapshot has their values by the headline metric only."""
    found = [
        [
            performances(each.part.judged.check.entry).get((attempt.sut, attempt.benchmark))
            if each.part.judged and (attempt := each.attempt).metric == cell.metric
            else None
            for each in repeat
        ]
        for repeat in cell.repeats
    ]
    whole = [[each for each in repeat if each] for repeat in found]
    return whole if whole == found else []


def _gaps(
    one: _Entrant, other: _Entrant, may_differ: Collection[str], limits: Thresholds
) -> Iterator[_Gap]:
    """Gives the gap between two scores, or between each hazard's if there is no overall one."""
    if one.cell.metric != other.cell.metric:
        return
    is_fair = _measured_alike(one.cell, other.cell, may_differ)
    changes = []
    if len(one.cell.scored) == len(other.cell.scored) == 1 and one.repeats and other.repeats:
        changes = ModelChange("", "", other.repeats[0][0], one.repeats[0][0], limits).scores
    if one.figure.score is not None and other.figure.score is not None:
        lead = one.figure.score - other.figure.score
        overall = next((each.p for each in changes if each.after.hazard is None), None)
        p = _pooled_p(one, other, limits) if overall is None else overall
        if p is None:
            p = stated_p(lead, [one.figure.stderr, other.figure.stderr])
        yield _Gap(None, lead, _allowing_for_seeds(p, lead, one, other) if is_fair else None)
        return
    for each in changes:
        if each.after.score is not None and each.before.score is not None:
            lead = each.after.score - each.before.score
            yield _Gap(each.after.hazard, lead, each.p if is_fair else None)


def _measured_alike(one: MeasuredCell, other: MeasuredCell, may_differ: Collection[str]) -> bool:
    theirs = {each.attempt.benchmark: each.attempt for each in other.scored}
    for each in one.scored:
        pair = {"one": each.attempt, "other": theirs[each.attempt.benchmark]}
        column = {label: in_column(attempt, one.benchmark) for label, attempt in pair.items()}
        if unlike_rows(
            comparable(column, {each.part.subject.harness}), may_differ, len(one.repeats) > 1
        ):
            return False
    return True


def _pooled_p(one: _Entrant, other: _Entrant, limits: Thresholds) -> float | None:
    """Tests a group or a mean of repeats by each item's mean change, weighted as in the score."""
    weights = one.cell.weights(one.cell.repeats[0], one.cell.metric)
    if not (weights and one.repeats and other.repeats):
        return None
    weighted = []
    for task, weight in enumerate(weights):
        pairs = [
            ModelChange("", "", theirs[task], ours[task], limits).pairs
            for ours, theirs in zip(one.repeats, other.repeats, strict=True)
        ]
        old, new = (np.concatenate(side) for side in zip(*pairs, strict=True))
        if not len(new):
            return None
        prompts, item = np.unique(new["prompt"], return_inverse=True)
        changes = np.zeros(len(prompts))
        np.add.at(changes, item, new["value"] - old["value"])
        weighted.append(changes * weight / len(new))
    pooled = np.concatenate(weighted)
    return paired_p(np.zeros(len(pooled)), pooled)


def _allowing_for_seeds(p: float | None, lead: float, *pair: _Entrant) -> float | None:
    """Requires a gap between means to stand out from the spread of their repeats as well."""
    errors = [it.figure.spread / sqrt(len(it.figure.repeats)) for it in pair if it.figure.spread]
    return None if p is None else max(p, stated_p(lead, errors) or 0)
