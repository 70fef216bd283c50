"""Few items are lost, and too few to matter."""

import numpy as np
from pandas import DataFrame

from crossfoot.checks import SAME_ITEM, Evidence, check, offences, rows, view
from crossfoot.checks.modelbench.views.item_counts import Array, column
from crossfoot.checks.modelbench.views.items import chosen
from crossfoot.checks.modelbench.views.keys import Keys
from crossfoot.checks.modelbench.views.possible_grades import PossibleGrades
from crossfoot.checks.modelbench.views.progress import Progress
from crossfoot.policy import Policy

_PLACES = {"sut": "at the SUT", "annotator": "at an annotator", "annotation": "in measuring"}


class Losses:
    """Items with a logged failure, and items that were scored with too few valid votes."""

    def __init__(
        self,
        policy: Policy,
        keys: Keys,
        possible_grades: PossibleGrades,
        items: DataFrame,
        exceptions: DataFrame,
    ) -> None:
        self._grades, self._items, self._keys = possible_grades, items, keys
        self.lost: Array = column(items, "failed") | column(items, "too_few_votes")
        self._real = ~column(items, "stray")
        self._first_exception = {row.item: row for row in reversed(rows(exceptions))}
        self._ranges = possible_grades.ranges(self.lost)
        unsettled = {sut for (sut, _), each in self._ranges.items() if len(each.grades) > 1}
        self._at_stake = np.array([sut in unsettled for sut in keys.suts], bool)[keys.sut]
        self._share = keys.share(keys.sut, self.lost, self._real)
        self._limit = policy.thresholds.lost_share
        self.serious: Array = self._at_stake | (self._share > self._limit)

    def evidence(self, among: Array) -> Evidence:
        lost = self.lost & among
        found = offences(chosen(self._items, lost), "failed")
        too_few = column(self._items, "too_few_votes")
        for each in found:
            each.at_stake = bool(self._at_stake[each.item]) if self._grades.graded else None
            if too_few[each.item]:
                each.problem, each.follows = "scored with too few valid votes", ("votes-valid",)
            elif exception := self._first_exception.get(each.item):
                cause = [exception.error, exception.status and f"HTTP {exception.status:.0f}"]
                each.problem = f"failed {_PLACES[exception.stage]}"
                each.problem += f" ({', '.join(filter(None, cause))})" if any(cause) else ""
                each.line, each.annotator = exception.line, exception.annotator
            each.follows = (SAME_ITEM, *each.follows)
        return Evidence(self._real.sum(), found, remark=self._remark(lost) if found else "")

    def _remark(self, lost: Array) -> str:
        suts = {self._keys.suts[sut] for sut in np.unique(self._keys.sut[lost])}
        ranges = {key: each for key, each in self._ranges.items() if key[0] in suts}
        share = self._share[lost].max()
        over = f"That is {share:.1%} of a SUT's items, and the limit is {self._limit:.1%}. "
        return ((over if share > self._limit else "") + self._grades.with_them(ranges)).strip()


@view
def losses(
    policy: Policy,
    keys: Keys,
    possible_grades: PossibleGrades,
    items: DataFrame,
    exceptions: DataFrame,
) -> Losses:
    return Losses(policy, keys, possible_grades, items, exceptions)


@check
def losses_tolerable(progress: Progress, losses: Losses) -> Evidence:
    """At most 1% of a SUT's items are lost, and they could not change any grade.

    An item is lost if it failed, or was scored with too few valid votes. modelbench grades on
    what is left, however little. The limit is `lost_share`.

    Next: Run the benchmark again; the cache keeps the rest. `crossfoot audit losses` shows what
    the losses depend on.
    """
    evidence = losses.evidence(losses.serious)
    if progress.stop and progress.pipeline_ended:
        evidence.remark += " The run then stopped, with no overall score and no record."
    return evidence


@check(severity="warning")
def no_items_lost(losses: Losses) -> Evidence:
    """No item is lost at all.

    These losses are few and cannot change a grade, but the scores leave them out.

    Next: For complete scores, run the benchmark again; the cache keeps the rest.
    """
    return losses.evidence(~losses.serious)
