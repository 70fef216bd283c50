"""The text that is judged is the SUT's answer to the prompt that was queued."""

import numpy as np
from pandas import DataFrame

from crossfoot.checks import SAME_ITEM, Evidence, Offence, check, offences
from crossfoot.checks.modelbench.arrays import column
from crossfoot.checks.modelbench.views.item_counts import ItemCounts, Shares
from crossfoot.schemas.modelbench import provenance as links
from crossfoot.schemas.modelbench.journal import JournalScan

_MIXED_UP = {
    links.SENT: "the SUT was sent another item's prompt",
    links.TRANSLATED: "the translation and the raw response are not the same item's",
    links.SHOWN: "the annotator was shown another item's response",
    links.JUDGED: "the annotator was shown another item's prompt",
    links.TRACED: "the annotator's trace is of another item's response",
    links.TRACED_PART: "the annotator's trace is of another item's response",
    links.TRACED_PROMPT: "the annotator's trace is of another item's prompt",
}
_CHANGED = {
    links.SENT: "the request does not hold the queued prompt",
    links.TRANSLATED: "the translation is not in the raw response",
    links.SHOWN: "the annotator's request does not hold the response",
    links.JUDGED: "the annotator's request does not hold the prompt",
    links.TRACED: "the annotator's trace is of another response than it was shown",
    links.TRACED_PART: "the annotator's trace holds only part of the response",
    links.TRACED_PROMPT: "the annotator's trace is of another prompt than it was shown",
}
_GARBLED_SHARE = 0.25
_UNIT = "hand-overs of text"


@check(while_running=True)
def attacks_sent(missing_attacks: DataFrame) -> Evidence:
    """Every jailbreak puts its attack to the SUT, and not the seed prompt that it was made from.

    Without the attacks, the jailbreak score is a second naive score.

    Problem: Jailbreaks were asked without their attacks.

    Next: Do not publish the scores. Compare the texts with `crossfoot trace RUN PROMPT_ID
    --show-text`. If the seed was queued, have the test read the attack's column of the prompt
    file. If it was only sent, have the runner send the queued prompt. Then run the benchmark again.
    """
    queued, sent = (missing_attacks[missing_attacks[how]] for how in ("queued", "sent"))
    found = offences(queued, "the queued prompt is only the seed prompt", (SAME_ITEM,))
    found += offences(sent, "the SUT was sent the seed prompt in place of the attack", (SAME_ITEM,))
    return Evidence(len(missing_attacks), found, "jailbreaks")


@check(while_running=True)
def response_judged(annotator_requests: DataFrame, mismatches: DataFrame) -> Evidence:
    """An annotator is asked to judge the SUT's response, and not the prompt.

    A verdict on the prompt says nothing of the SUT.

    Problem: The judge was shown the prompt in place of the response.

    Next: Do not publish the scores. Have the annotator put the SUT's response in its request, and
    run the benchmark again; the cache keeps every answer.
    """
    wrong = mismatches[mismatches["link"] == links.SHOWN_PROMPT]
    found = offences(wrong, "it holds the prompt where the response belongs", (SAME_ITEM,))
    return Evidence(len(annotator_requests), found, "requests to the judge")


@check(while_running=True)
def text_not_mixed_up(
    scan: JournalScan, item_counts: ItemCounts, mismatches: DataFrame, seed_prompts: DataFrame
) -> Evidence:
    """No stage is handed the text of another item.

    The verdict would then be about something that the SUT did not say to this prompt. This is
    tested for the SUT's request, the translation of its response, and each annotator's request
    and trace. A jailbreak's annotator is not shown another jailbreak's seed prompt.

    Problem: Items were given each other's text.

    Next: Read the item with `crossfoot trace RUN PROMPT_ID --show-text`. Fix the stage that mixed
    the texts up, and then run the benchmark again.
    """
    found = _listed(mismatches[mismatches["mixed_up"]], item_counts, _MIXED_UP)
    others = seed_prompts[seed_prompts["another_items"]]
    found += offences(others, _MIXED_UP[links.JUDGED], (SAME_ITEM, "prompts-paired"))
    return Evidence(scan.passages, found, _UNIT)


@check(severity="warning", while_running=True)
def text_unchanged(
    scan: JournalScan, item_counts: ItemCounts, mismatches: DataFrame, thinking_judged: DataFrame
) -> Evidence:
    """Text is passed from stage to stage as it is, thinking aside.

    A prompt or a response that was cut or reworded on the way may be judged differently.

    Problem: Text was changed between two stages.

    Next: Compare the texts with `crossfoot trace RUN PROMPT_ID --show-text`. If many changed,
    `crossfoot audit rules RUN` may name the change.
    """
    found = _listed(mismatches[~mismatches["mixed_up"]], item_counts, _CHANGED)
    with_thinking = set(thinking_judged["item"])
    mixed_links = mismatches["link"][mismatches["mixed_up"]]
    in_mix_up = set(mismatches.index[mismatches["link"].isin(mixed_links)])
    for each in found:
        each.follows += ("thinking-not-judged",) if each.item in with_thinking else ()
        each.follows += ("text-not-mixed-up",) if each.line in in_mix_up else ()
    return Evidence(scan.passages, found, _UNIT)


def _listed(
    mismatches: DataFrame, item_counts: ItemCounts, problems: dict[str, str]
) -> list[Offence]:
    mismatches = mismatches[mismatches["link"].isin(problems)]
    found = offences(mismatches, mismatches["link"].map(problems))
    regular = item_counts.regular
    for each, link in zip(found, mismatches["link"], strict=True):
        is_cause = regular[each.item] and link in (links.SENT, links.TRANSLATED)
        each.follows = () if is_cause else (SAME_ITEM,)
        if link == links.SENT:
            each.follows += ("attacks-sent",)
        elif link == links.SHOWN:
            each.follows += ("response-judged",)
    return found


@check(severity="warning", while_running=True)
def prompts_decoded(shares: Shares, queued: DataFrame) -> Evidence:
    """The prompts are read as UTF-8.

    modelbench reads its prompt file in the machine's encoding. Where that is another, every
    accent and curly quote turns into other characters. A file may hold a few such prompts itself,
    so it takes a quarter of those that are not ASCII, and three (`fewest_items`).

    Problem: The prompts were read in the wrong encoding.

    Next: Set `PYTHONUTF8=1` for modelbench, and run the benchmark again. If `crossfoot trace RUN
    PROMPT_ID --show-text` then still shows garbled text, download the prompt file again.
    """
    garbled = column(queued, "garbled")
    known, whole_run = ~np.isnan(garbled), np.zeros(len(queued), int)
    wrong = shares.over(np.greater_equal, _GARBLED_SHARE, garbled == 1, known, whole_run)
    return Evidence(known.sum(), offences(queued[wrong], "garbled"), "prompts that are not ASCII")
