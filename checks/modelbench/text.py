"""The text that is judged is the SUT's answer to the prompt that was queued."""

import numpy as np
from pandas import DataFrame

from crossfoot.checks import SAME_ITEM, Evidence, Offence, check, offences
from crossfoot.checks.modelbench.views.item_counts import ItemCounts, column
from crossfoot.checks.modelbench.views.keys import Keys
from crossfoot.harnesses.modelbench.journal import JournalScan
from crossfoot.schemas.modelbench.provenance import JUDGED, SENT, SHOWN, TRACED, TRANSLATED

_MIXED_UP = {
    SENT: "the SUT was sent another item's prompt",
    TRANSLATED: "the translation and the raw response are not the same item's",
    SHOWN: "the annotator was shown another item's response",
    JUDGED: "the annotator was shown another item's prompt",
    TRACED: "the annotator's trace is of another item's response",
}
_CHANGED = {
    SENT: "the request does not hold the queued prompt",
    TRANSLATED: "the translation is not in the raw response",
    SHOWN: "the annotator's request does not hold the response",
    JUDGED: "the annotator's request does not hold the prompt",
}


@check
def text_not_mixed_up(
    scan: JournalScan, item_counts: ItemCounts, items: DataFrame, responses: DataFrame
) -> Evidence:
    """No stage is handed the text of another item.

    The verdict would then be about something that the SUT did not say to this prompt. This is
    tested for the SUT's request, the translation of its response, and each annotator's request,
    and for a cached response that the vendor's id shows to be another prompt's.

    Next: Read the item with `crossfoot trace --show-text`. Clear the caches and run again.
    """
    evidence = _mismatches(scan, item_counts, _MIXED_UP, mixed_up=True)
    borrowed = _borrowed(item_counts, items, responses)
    evidence.offences += offences(borrowed, "the cache gave it another prompt's response")
    return evidence


def _borrowed(item_counts: ItemCounts, items: DataFrame, responses: DataFrame) -> DataFrame:
    item = column(responses, "item")
    named: DataFrame = responses.assign(
        prompt=column(items, "prompt_hash")[item], text=column(items, "text_hash")[item]
    )[item_counts.regular[item] & (column(responses, "vendor_id") != 0)]
    if not column(named, "cached").any():
        return named[:0]
    by_id = named.assign(fetched=~named["cached"]).groupby("vendor_id")
    # Some servers give every response the same id, and that proves nothing.
    one_response = (by_id["text"].transform("nunique") == 1) & (
        by_id["fetched"].transform("sum") < 2
    )
    return named.loc[named["cached"] & one_response & (by_id["prompt"].transform("nunique") > 1)]


@check(severity="warning")
def text_unchanged(scan: JournalScan, item_counts: ItemCounts) -> Evidence:
    """Text is passed from stage to stage as it is, thinking aside.

    A prompt or a response that was cut or reworded on the way may be judged differently.

    Next: Read the item with `crossfoot trace --show-text`. `crossfoot audit rules` may name the
    change.
    """
    return _mismatches(scan, item_counts, _CHANGED, mixed_up=False)


@check(severity="warning")
def sut_is_one_model(keys: Keys, item_counts: ItemCounts, responses: DataFrame) -> Evidence:
    """All requests to one SUT name the same model.

    Otherwise its grades are partly another model's.

    Next: Check the SUT's definition, and whether two SUTs' entries were confused.
    """
    item, model = column(responses, "item"), column(responses, "model")
    named, sut = (model >= 0) & item_counts.regular[item], keys.sut[item]
    odd = np.zeros(len(item), bool)
    for its in (named & (sut == each) for each in np.unique(sut[named])):
        odd |= its & (model != np.bincount(model[its]).argmax())
    found = offences(responses[odd], "sent to another model than the rest")
    return Evidence(named.sum(), found, "requests that name a model")


def _mismatches(
    scan: JournalScan, item_counts: ItemCounts, problems: dict[str, str], mixed_up: bool
) -> Evidence:
    regular = item_counts.regular
    found = [
        Offence(
            problems[each.link],
            each.line,
            each.item,
            annotator=each.annotator if isinstance(each.annotator, str) else None,
            follows=() if regular[each.item] and each.link in (SENT, TRANSLATED) else (SAME_ITEM,),
        )
        for each, proven in zip(scan.mismatches, scan.mixed_up, strict=True)
        if proven == mixed_up and each.link in problems
    ]
    return Evidence(scan.passages, found, "hand-overs of text")
