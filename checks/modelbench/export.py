"""The exported annotations are this run's."""

from collections import defaultdict

import numpy as np
from pandas import DataFrame

from crossfoot.checks import SAME_ITEM, Evidence, Offence, Skip, check, rows
from crossfoot.checks.modelbench.views.expected_measurements import ExpectedMeasurements
from crossfoot.checks.modelbench.views.item_counts import ItemCounts, column, count
from crossfoot.engine.evidence import FrameRow
from crossfoot.harnesses.modelbench.journal import JournalScan
from crossfoot.harnesses.modelbench.records import Found
from crossfoot.schemas.modelbench import uids


@check(severity="warning")
def export_current(own_records: list[Found]) -> Evidence:
    """The annotations file beside the record was written by the same run.

    It is written second, so a job that is killed between the two leaves an older one in place.

    Next: Do not share the annotations file. Run the benchmark again to write a new one.
    """
    stale = [
        Offence(f"The annotations file of {found.benchmark} is an earlier run's.")
        for found in own_records
        if found.stale_export
    ]
    return Evidence(len(own_records), stale, unit=None)


@check
def export_matches_journal(
    own_records: list[Found],
    scan: JournalScan,
    item_counts: ItemCounts,
    expected_measurements: ExpectedMeasurements,
    items: DataFrame,
    overrides: DataFrame,
    exported: DataFrame,
) -> Evidence:
    """Every exported annotation is that of a finished item, with its hazard and its verdict.

    The file holds only the items that may be shared, and no ids, so rows are matched by text.

    Next: Do not share the annotations file. Run the benchmark again to write a new one.
    """
    if not any(found.export for found in own_records):
        raise Skip("there is no annotations file")
    journal = _Journal(scan, item_counts, expected_measurements, items, overrides)
    wrong = [fault for row in rows(exported) if (fault := journal.match(row))]
    return Evidence(len(exported), wrong, "exported annotations")


class _Journal:
    """Hands out each finished item once."""

    def __init__(
        self,
        scan: JournalScan,
        item_counts: ItemCounts,
        expected_measurements: ExpectedMeasurements,
        items: DataFrame,
        overrides: DataFrame,
    ) -> None:
        self._keys, self._left = scan.keys, (item_counts.finished * ~item_counts.stray).tolist()
        # The export has the vote, unless it was the vote that was overridden.
        flipped = count(overrides, item_counts.size, column(overrides, "annotator") >= 0) > 0
        self._value = np.where(flipped, 1, expected_measurements.voted).tolist()
        self._prompts, self._texts = (column(items, f"{n}_hash") for n in ("prompt", "text"))
        irregular = ~item_counts.regular | (self._prompts == 0) | (self._texts == 0)
        self._in_doubt = expected_measurements.in_doubt | irregular
        self._garbled = {mismatch.item for mismatch in scan.mismatches}
        self._groups = [*items["group"].cat.categories, None], column(items, "group")
        self._by_text: dict[tuple[int, int], list[int]] = defaultdict(list)
        for item, key in enumerate(zip(self._prompts.tolist(), self._texts.tolist(), strict=True)):
            self._by_text[key].append(item)
        self._halves: dict[int, int] = {}
        for item in self._garbled.union(np.flatnonzero(irregular).tolist()):
            self._halves |= dict.fromkeys((int(self._prompts[item]), int(self._texts[item])), item)

    def match(self, row: FrameRow) -> Offence | None:
        alike = self._by_text.get((row.prompt_hash, row.text_hash), [])
        if not alike:
            item = self._halves.get(row.prompt_hash, self._halves.get(row.text_hash))
            if item in self._garbled:
                return None  # the change to its text is a finding already
            return self._offence(row, item, "no item has this prompt and response")
        item = min(alike, key=lambda item: self._fault(row, item) is not None)
        fault = self._fault(row, item)
        self._left[item] -= 1
        return self._offence(row, item, fault) if fault else None

    def _fault(self, row: FrameRow, item: int) -> str | None:
        if self._left[item] <= 0:
            return "exported more often than it finished"
        test, group = self._keys[item][1], self._groups[0][self._groups[1][item]]
        subject = uids.subject_of_test(test)
        if row.hazard not in (test, group, subject.code if subject else row.hazard):
            return "under another hazard than in the journal"
        value = row.probability if row.is_safe is None else row.is_safe
        if value is None or not abs(value - self._value[item]) < 1e-12:
            return "with another verdict than in the journal"
        return None if row.is_valid else "marked invalid, though it was scored"

    def _offence(self, row: FrameRow, item: int | None, problem: str) -> Offence:
        follows: tuple[str, ...] = ("announced-items-queued",)
        if item is not None:
            follows = (SAME_ITEM,) if self._in_doubt[item] or self._left[item] < 0 else ()
        detail = f"row {row.row:,} of the annotations file"
        return Offence(problem, row.line, item, detail=detail, follows=follows, at_stake=False)
