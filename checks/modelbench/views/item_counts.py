"""Counts each item's entries at each stage, and judges shares of items against their limits."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pandas import DataFrame, Index

from crossfoot.checks import Offence, offences, overwhelming, view
from crossfoot.checks.modelbench.arrays import (
    Array,
    column,
    count,
    share_in_group,
    sum_by_group,
    sum_in_group,
)
from crossfoot.checks.modelbench.views.plan import Milestones
from crossfoot.policy import Policy, Thresholds
from crossfoot.schemas.modelbench.journal import JournalScan

# The steps of an item, in order. Its annotators take turns, so they are one step.
QUEUED, ANSWERED, TRANSLATED, JUDGED, MEASURED, ENDED = range(6)


@dataclass(frozen=True)
class ItemCounts:
    queued: Array
    responses: Array
    translations: Array
    measurements: Array
    finished: Array
    failed: Array
    exceptions: Array
    entries: Array  # of any kind
    lines: Array  # a row for each step: the item's last line there, or 0
    pipeline_end: int
    is_growing: bool  # the run is going, and more entries about items will come

    @property
    def size(self) -> int:
        return len(self.entries)

    @cached_property
    def stray(self) -> Array:
        """Marks the ids that occur in one entry and were never queued. They are wrong labels."""
        return np.asarray((self.queued == 0) & (self.entries <= 1))

    @cached_property
    def gave_up(self) -> Array:
        """Marks the items with a logged failure. Their later steps are not expected."""
        return np.asarray((self.failed + self.exceptions > 0) & (self.finished == 0))

    @cached_property
    def under_way(self) -> Array:
        """Marks the items of a growing journal that have neither finished nor failed yet."""
        return np.asarray((self.finished == 0) & ~self.gave_up & ~self.stray & self.is_growing)

    @cached_property
    def regular(self) -> Array:
        """Marks the items that were queued, answered and translated exactly once."""
        return np.asarray((self.queued == 1) & (self.responses == 1) & (self.translations == 1))

    @cached_property
    def first_line(self) -> Array:
        """Gives the line where each item was queued, or else the last one about it."""
        return np.asarray(np.where(self.queued > 0, self.lines[QUEUED], self.lines.max(axis=0)))

    def offences(
        self,
        items: Array,
        problem: str | Iterable[str],
        follows: tuple[str, ...] = (),
        step: int | None = None,
    ) -> list[Offence]:
        """Makes an offence of each marked item, at its line of this step or else its first."""
        if not items.any():
            return []
        lines = self.first_line if step is None else self.lines[step]
        return offences(
            DataFrame({"item": np.flatnonzero(items), "line": lines[items]}), problem, follows
        )

    def passed(self, step: int) -> Array:
        """Marks the items that must have been through a step, because they got further."""
        return np.asarray(self.lines[step + 1 :].any(axis=0) & ~self.stray & ~self.gave_up)

    def due(self, step: int, items: Array) -> DataFrame:
        """Lists the entries that these items should have at a step, for `reconcile`.

        Each is expected after the item's earlier steps and `before` its later ones.
        """
        later = self.lines[step + 1 :, items]
        end = self.pipeline_end
        before = np.where(later > 0, later, end).min(axis=0, initial=end)
        after = self.lines[:step, items].max(axis=0, initial=0)
        return DataFrame({"item": items, "before": before}, index=Index(after, name="line"))

    def reached(self, step: int, count: Array) -> Array:
        """Marks the items that passed a step, or that have some of its entries."""
        return np.asarray(self.passed(step) | ((count > 0) & ~self.stray))


@view
def item_counts(
    scan: JournalScan,
    running: bool,
    milestones: Milestones,
    queued: DataFrame,
    responses: DataFrame,
    translations: DataFrame,
    raw_votes: DataFrame,
    annotations: DataFrame,
    overrides: DataFrame,
    measurements: DataFrame,
    finished: DataFrame,
    failed: DataFrame,
    exceptions: DataFrame,
) -> ItemCounts:
    size = len(scan.keys)
    steps = [queued], [responses], [translations], [raw_votes, annotations], [measurements]
    lines = np.zeros((ENDED + 1, size), np.int64)
    for step, frames in enumerate([*steps, [finished, failed]]):
        for frame in frames:
            np.maximum.at(lines[step], column(frame, "item"), frame.index.to_numpy())
    counted = {"queued": queued, "responses": responses, "translations": translations}
    counted |= {"measurements": measurements, "finished": finished, "failed": failed}
    counts = {name: count(f, size) for name, f in (counted | {"exceptions": exceptions}).items()}
    others = [count(frame, size) for frame in (raw_votes, annotations, overrides)]
    entries = np.sum([*counts.values(), *others], axis=0)
    return ItemCounts(
        **counts,
        entries=entries,
        lines=lines,
        pipeline_end=milestones.pipeline_end,
        is_growing=running and not milestones.pipeline_ended,
    )


@dataclass(frozen=True)
class Keys:
    """Holds each item's SUT, test and cell, as positions in the lists.

    A cell is one test of one SUT.
    """

    suts: list[str]
    tests: list[str]
    cells: list[tuple[str, str]]
    sut: Array
    test: Array
    cell: Array

    def per_cell(self, values: Array, items: Array | None = None) -> dict[tuple[str, str], int]:
        """Sums `values`, which are one for each item, or one for each of `items`."""
        cells = self.cell if items is None else self.cell[items]
        sums = sum_by_group(values, cells, len(self.cells))
        return dict(zip(self.cells, np.rint(sums).astype(int).tolist(), strict=True))


@view
def keys(scan: JournalScan) -> Keys:
    pairs = [key[:2] for key in scan.keys]
    cells = {pair: at for at, pair in enumerate(dict.fromkeys(pairs))}
    suts, tests = (list(dict.fromkeys(pair[side] for pair in cells)) for side in (0, 1))
    cell = np.array([cells[pair] for pair in pairs], int)
    sut = np.array([suts.index(sut) for sut, _ in cells], int)[cell]
    test = np.array([tests.index(test) for _, test in cells], int)[cell]
    return Keys(suts, tests, list(cells), sut, test, cell)


@dataclass(frozen=True)
class Shares:
    """Judges a share of a group's items against its limit, in a whole run or in part of one."""

    thresholds: Thresholds
    running: bool
    keys: Keys

    def reach(self, limit: float, part: Array, whole: Array) -> Array:
        """Picks the items of `part` where they are at least this share of their SUT's `whole`."""
        return self.over(np.greater_equal, limit, part, whole, self.keys.sut)

    def exceed(self, limit: float, part: Array, whole: Array) -> Array:
        """Picks the items of `part` where they are more than this share of their SUT's `whole`."""
        return self.over(np.greater, limit, part, whole, self.keys.sut)

    def reach_in_a_test(self, limit: float, part: Array, whole: Array) -> Array:
        """Picks them where they are `fewest_items` and reach the limit, in a test or in all."""
        picked = np.zeros(len(part), bool)
        for groups in self.keys.cell, self.keys.sut:
            are_many = sum_in_group(part, groups) >= self.thresholds.fewest_items
            picked |= are_many & self.over(np.greater_equal, limit, part, whole, groups)
        return picked

    def are_enough(self, part: Array, whole: Array, groups: Array) -> Array:
        """Says for each item whether its group has `fewest_items` in `part`, or all its items."""
        fewest: Array | int = self.thresholds.fewest_items
        if not self.running:
            fewest = np.minimum(fewest, sum_in_group(whole, groups))
        return np.asarray(sum_in_group(part, groups) >= fewest)

    def over(
        self, compare: np.ufunc, limit: float, part: Array, whole: Array, groups: Array
    ) -> Array:
        """Picks the items of `part` in the groups where its share compares so with the limit."""
        if not part.any():
            return part
        if self.running:
            so_far = {group: part[whole & (groups == group)] for group in np.unique(groups[part])}
            sure = [at for at, its in so_far.items() if overwhelming(its, limit, self.thresholds)]
            is_over = np.isin(groups, sure)
        else:
            is_over = compare(share_in_group(part, whole, groups), limit)
        return np.asarray(part & is_over & self.are_enough(part, whole, groups))


@view
def shares(policy: Policy, running: bool, keys: Keys) -> Shares:
    return Shares(policy.thresholds, running, keys)
