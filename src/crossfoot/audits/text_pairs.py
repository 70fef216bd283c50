"""Reads some responses from the journal again, raw and translated. No text leaves the audit."""

import numpy as np

from crossfoot.checks.modelbench.views.item_counts import (
    ANSWERED,
    TRANSLATED,
    item_counts as item_counts_view,
)
from crossfoot.engine.run import Run
from crossfoot.harnesses.modelbench.journal import JournalScan
from crossfoot.harnesses.modelbench.texts import read_texts
from crossfoot.schemas.modelbench import provenance
from crossfoot.stats.rules.search import spread


def changed_items(run: Run) -> list[int]:
    """Those whose translation is not in their raw response."""
    assert isinstance(run.scan, JournalScan)
    return [each.item for each in run.scan.mismatches if each.link == provenance.TRANSLATED]


def response_pairs(run: Run, most: int) -> dict[int, tuple[str, str]]:
    """By item. Of a larger run, up to half the sample goes to responses that were changed."""
    tally = run[item_counts_view]
    items = np.flatnonzero(tally.regular)
    if not len(items):
        return {}
    if len(items) > most:
        changed = spread(np.intersect1d(items, changed_items(run)).astype(np.int64), most // 2)
        items = np.union1d(changed, spread(np.setdiff1d(items, changed), most - len(changed)))
    raw_lines, text_lines = (tally.lines[step, items].tolist() for step in (ANSWERED, TRANSLATED))
    texts = read_texts(run.scan.journal, {*raw_lines, *text_lines})
    pairs = {}
    for item, raw_line, text_line in zip(items.tolist(), raw_lines, text_lines, strict=True):
        found = dict(texts[raw_line] + texts[text_line])
        if "response" in found:
            pairs[item] = found["received"], found["response"]
    return pairs
