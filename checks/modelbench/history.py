"""The run's answers are its own."""

import numpy as np
from pandas import DataFrame

from crossfoot.checks import Evidence, Skip, check, offences
from crossfoot.checks.modelbench.views.item_counts import TRANSLATED, ItemCounts
from crossfoot.checks.modelbench.views.items import chosen
from crossfoot.history import changes, phrases
from crossfoot.history.past import Past
from crossfoot.history.snapshot import Snapshot
from crossfoot.policy import Policy


@check(severity="warning")
def answers_not_shared(
    past: Past, policy: Policy, snapshot: Snapshot, item_counts: ItemCounts, items: DataFrame
) -> Evidence:
    """A SUT's long answers are not, word for word, those of another SUT in an earlier run.

    A cache whose key lacks the SUT gives one model another's answers, and so its grades. Stock
    answers do not count. The limits are `long_answer_chars`, `shared_answer_share` and
    `shared_answer_items`.

    Next: Clear `sut_cache` and run again. Check that the two uids are not one model.
    """
    if not any(other != sut for sut in snapshot.suts for other in past.latest):
        raise Skip("there is no earlier run of another SUT to compare with")
    examined, found = 0, []
    for sut, performance in snapshot.suts.items():
        own = changes.long_answers(performance, policy.thresholds)
        unreported, most_compared = np.ones(len(items), bool), 0
        for other, earlier in past.latest.items():
            if other != sut:
                same, compared = changes.shared_answers(own, earlier.suts[other], policy.thresholds)
                where = np.isin(items.index, same) & unreported
                problem = phrases.shared(other, earlier.name)
                found += offences(chosen(items, where, item_counts.lines[TRANSLATED]), problem)
                unreported, most_compared = unreported & ~where, max(most_compared, compared)
        examined += most_compared
    return Evidence(examined, found, "long answers")
